//! A queue behind an HTTP API. Its replies prove nothing, so the table stays the evidence.
//!
//! The API may take a request that it never answers, and may write the record much later. So a
//! submission that may have arrived is never repeated, and its claim is never released.

use std::sync::Arc;

use quittance_ledger::fact::Flag;
use quittance_ledger::{Operation, Time};
use quittance_replay::{Resource, Standing, Step};

use crate::context::requests::{self, not_refused, send};
use crate::context::{Halt, Planner, Progress, attempt};
use crate::ownership::{claims, open_claims};
use crate::world::{HttpCall, Request, Sighting, Work};

/// The record is submitted through the API.
pub const SUBMITS: Flag = Flag("api_submits");
/// The run file has a request that cancels the record.
pub const CANCELS: Flag = Flag("api_cancels");
const CANNOT_TELL: &str =
    "a record without the run's marks has its key, and the reply to the submission was lost";

pub(crate) fn submit(
    p: &mut Planner,
    step: &Step,
    claim: &Resource,
    call: &Arc<HttpCall>,
) -> Progress {
    if claim.standing == Standing::Owned {
        return Ok(());
    }
    not_refused(claim, step.started.seq)?;
    // The API may overwrite a stranger's record, so the key is read just before the request too.
    match (claims::sight_claimed(p, claim, Time::default())?, may_have_arrived(claim)) {
        (Some(other), true) if is_unmarked(other) => {
            Err(Halt::Failed(format!("{}: {CANNOT_TELL}", claim.address)))
        }
        (Some(_), _) => Err(claims::name_taken(p, claim)),
        (None, true) => p.watch(claim, format!("{} to appear in the table", claim.address)),
        (None, false) => send(p, claim, request(p, claim, call, Operation::Create)),
    }
}

/// Settles a claim whose submission may have arrived.
pub(super) fn resolve(p: &mut Planner, claim: &Resource) -> Progress {
    let advice = "try again later, or look for its work and `waive` it";
    match claims::sight_claimed(p, claim, Time::default())? {
        Some(other) if is_unmarked(other) => {
            Err(Halt::unaccounted(format!("{CANNOT_TELL}; {advice}")))
        }
        None if p.now < claim.deadline + p.policy().settle => {
            p.watch(claim, format!("it, since it has not appeared in the table; {advice}"))
        }
        _ => Err(Halt::unaccounted(format!(
            "it may have been submitted, and has not appeared in the table; {advice}"
        ))),
    }
}

pub(super) fn may_have_arrived(claim: &Resource) -> bool {
    was_accepted(claim) || SUBMITS.of(claim) && claim.unanswered > 0
}

pub(super) fn was_accepted(claim: &Resource) -> bool {
    SUBMITS.of(claim) && claim.request.as_ref().is_some_and(|it| it.accepted > 0)
}

/// Says whether the API has stored the run's record without its marks.
pub(super) fn lacks_marks(record: &Resource, sighting: &Sighting) -> bool {
    SUBMITS.of(record) && is_unmarked(sighting)
}

pub(super) fn is_unmarked(record: &Sighting) -> bool {
    record.marks.claim.is_empty() && !record.marks.show_a_run()
}

/// Returns the request that cancels the record, if the pinned run file is at hand and has one. Like
/// a `cleanup` it is never taken from the ledger, or whoever can append could be sent a secret.
pub(super) fn cancellation(p: &mut Planner, record: &Resource) -> Progress<Option<Request>> {
    let Some(step) = record.step.map(|it| p.state.step(it)).filter(|_| CANCELS.of(record)) else {
        return Ok(None);
    };
    let work = match attempt::work(p, step, open_claims::latest(p.state, step), p.phase_began()) {
        Err(Halt::Unreadable(_)) => return Ok(None),
        work => work?,
    };
    Ok(match &**work {
        Work::Queue(queue) if queue.record.address == record.address => {
            queue.cancel.as_ref().map(|call| request(p, record, call, Operation::Cancel))
        }
        _ => None,
    })
}

fn request(p: &Planner, record: &Resource, call: &Arc<HttpCall>, operation: Operation) -> Request {
    Request::Http { call: call.clone(), operation, marks: requests::marks(p, record) }
}
