//! What an attempt does with the things that an earlier revision, or an earlier try, has left.

use quittance_ledger::{Address, Answer, Operation, StepKind};
use quittance_replay::{Resource, Standing, State, Step};

use crate::context::requests::{quiet_from, sent_since};
use crate::context::{Freshness, Halt, Kinds, Planner, Progress, all, at_rest, is_holder};
use crate::keep_and_shared::discard;
use crate::ownership::{self, settling};
use crate::teardown::removal::remove_for;
use crate::world::object::Role;
use crate::world::volumes::CLAIM_TEMPLATES;
use crate::world::{Absence, Phase, Presence, Sighting, members};

/// Says whether the run has been left alone and taken up again, so that its record may be stale.
pub(super) fn applies(state: &State) -> bool {
    state.environment.is_some() || !state.retries.is_empty()
}

/// Returns the resource as it is now. If it has gone, that is recorded, and the step makes another.
pub(super) fn look<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    resource: &'a Resource,
) -> Progress<&'a Sighting> {
    // A change or a deletion that an earlier attempt never heard back about may still land.
    let unanswered = resource
        .request
        .as_ref()
        .filter(|it| it.sent < step.started && matches!(it.answer, None | Some(Answer::Lost(_))));
    let latest = p.state.attached.at + p.policy().request_timeout;
    let quiet =
        unanswered.map(|it| it.deadline.min(latest.max(step.started.at))).unwrap_or_default();
    p.pause_until(quiet)?;
    let fresh = Freshness::after(step.started.max(resource.touched)).asked_from(quiet);
    let presence = p.presence(resource, fresh)?;
    match ownership::same(resource, presence) {
        Some(going) if going.phase == Phase::Deleting => {
            p.watch(resource, format!("{} to go, so that it can be made again", resource.address))
        }
        Some(sighting) => Ok(sighting),
        None => {
            p.pause_until(quiet_from(p, resource))?;
            record_departures(p, members::of(p.state, resource), fresh)?;
            settling::gone(p, resource, presence).and(Err(Halt::Pending))
        }
    }
}

/// Records which of these members have gone. Nothing is deleted, and teardown takes up the rest.
pub(super) fn record_departures<'a>(
    p: &mut Planner<'a>,
    candidates: impl Iterator<Item = &'a Resource>,
    fresh: Freshness,
) -> Progress {
    let readable = |it: &&Resource| it.standing == Standing::Owned && members::is_identified(it);
    all(candidates.filter(readable).map(|member| at_rest(record_departure(p, member, fresh))))
}

fn record_departure(p: &mut Planner, member: &Resource, fresh: Freshness) -> Progress {
    let absence = match p.presence(member, fresh)? {
        Presence::Absent(absence) => absence.clone(),
        Presence::Present(it) if member.identity.as_ref() == Some(&it.identity) => return Ok(()),
        Presence::Present(other) => Absence::replaced_by(&other.identity),
    };
    // Its stack held the name until just now, so what is named after it up to here is its own.
    let ended = p.server_time(&member.address.place, p.now)?;
    settling::absent(p, member, &absence, absence.ended.unwrap_or(ended))
}

/// Says why the object may not be deleted in order to make it again, as far as its record shows.
pub fn obstacle_to_replacing(state: &State, kinds: &Kinds, object: &Resource) -> Option<String> {
    let (address, maker) = (&object.address, object.step.map(|step| state.step(step)));
    let is_a_commands = maker.is_none_or(|it| it.spec.kind == StepKind::Command && !it.dropped);
    let why = match object.standing {
        Standing::Waived => return Some("it is waived".into()),
        _ if discard::discarding(state, address, object).is_some() => return None,
        _ if is_holder(kinds, address, object) => "it holds data",
        _ if object.parent().is_some() || is_a_commands => "no manifest made it",
        _ => what_else_would_go(object)?,
    };
    Some(format!(
        "{why}; give it another name, or let it go with {}",
        discard::discard_flag(address)
    ))
}

fn what_else_would_go(object: &Resource) -> Option<&'static str> {
    match Role::of(&object.address.kind) {
        Role::Namespace => Some("all that is in it would go too"),
        Role::Definition => Some("every object of its kind would go too"),
        // The claims would stay as they are, so the new object would not be what its manifest says.
        _ => CLAIM_TEMPLATES.of(object).next().map(|_| "its volume claims hold data"),
    }
}

/// Deletes the resource, so that the step can put another in its place.
pub(super) fn replace<'a, T>(p: &mut Planner<'a>, step: &Step, old: &'a Resource) -> Progress<T> {
    remove_for(p, step, old).and(Err(Halt::Pending))
}

/// Is done once all has gone that goes with a resource which this attempt has deleted.
pub(super) fn finish_replacing(p: &mut Planner, step: &Step, address: &Address) -> Progress {
    let deleted = |it: &&Resource| sent_since(it, Operation::Delete, step.started.seq).is_some();
    match p.state.at(address).next().filter(deleted) {
        Some(old) => remove_for(p, step, old),
        None => Ok(()),
    }
}
