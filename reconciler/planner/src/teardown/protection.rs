//! Lifting the deletion protection that a tracked command put on its own resource.

use quittance_ledger::{Answer, Operation};
use quittance_replay::Resource;

use crate::context::requests::{not_refused, send, sent_since};
use crate::context::{Planner, Progress};
use crate::world::calls::PROTECTED_BY_TOOL;
use crate::world::{Request, Sighting};
use crate::{deletion_guard, ownership};

pub(super) fn will_be_lifted(p: &Planner, resource: &Resource) -> bool {
    PROTECTED_BY_TOOL.of(resource) == Some(true)
        && p.may_delete()
        && deletion_guard::is_at_its_end(p.state, resource)
}

/// Some types do not show their protection, so it is lifted once whatever a read says.
pub(super) fn lift(p: &mut Planner, resource: &Resource, sighting: &Sighting) -> Progress {
    let is_ours =
        !sighting.identity_in_doubt && ownership::marked_for_another(p, sighting).is_none();
    if !will_be_lifted(p, resource) || p.is_dry_run || !is_ours {
        return Ok(());
    }
    not_refused(resource, p.phase_began().seq)?;
    let sent = sent_since(resource, Operation::Unlink, p.phase_began().seq);
    match sent.filter(|it| it.answer == Some(Answer::Accepted)) {
        None => send(p, resource, Request::Unprotect),
        Some(sent) if p.rules(resource).protection(sighting).is_some() && p.now < sent.deadline => {
            p.watch(resource, "its deletion protection to go".into())
        }
        Some(_) => p.note(resource, [PROTECTED_BY_TOOL.is(false)]),
    }
}
