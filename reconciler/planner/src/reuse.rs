//! What an attempt does with the things that an earlier revision, or an earlier try, has left.

use quittance_ledger::{Address, Answer, Operation, Outcome, StepKind};
use quittance_replay::{Resource, Standing, State, Step};

use crate::kinds::{Kinds, processes};
use crate::observe::Freshness;
use crate::progress::{all, at_rest};
use crate::requests::{quiet_from, sent_since};
use crate::steps::command::CUT_SHORT;
use crate::world::{Absence, Phase, Presence, Sighting};
use crate::{Halt, Planner, Progress, attempts, members, ownership, removal};

/// Says whether the run has been left alone and taken up again, so that its record may be stale.
pub(crate) fn applies(state: &State) -> bool {
    state.environment.is_some() || !state.retries.is_empty()
}

/// Returns the latest attempt whose work the next one builds on. Later ones are cleared away.
///
/// An attempt that failed by itself in an earlier revision counts, since the environment has lived
/// with its work, and a tool knows how to go on from its own failure. A cut-off one does not.
pub(crate) fn established_through(state: &State, step: &Step) -> u32 {
    let cut_short = |number| {
        processes::of(state, step).any(|it| it.attempt == number && CUT_SHORT.of(it).is_some())
    };
    let mut attempts = (1..=step.attempt).rev().zip(step.history.iter().rev());
    let established = attempts.find(|(number, attempt)| match attempt.outcome() {
        Some(Outcome::Passed) => true,
        _ if attempt.revision == state.revision() => false,
        outcome => {
            *number < step.attempt || outcome == Some(Outcome::Failed) && !cut_short(*number)
        }
    });
    established.map_or(0, |(number, _)| number)
}

/// Returns the resource as it is now. If it has gone, that is recorded, and the step makes another.
pub(crate) fn look<'a>(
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
            removal::gone(p, resource, presence).and(Err(Halt::Pending))
        }
    }
}

/// Records which of these members have gone. Nothing is deleted, and teardown takes up the rest.
pub(crate) fn record_departures<'a>(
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
    removal::absent(p, member, &absence, absence.ended.unwrap_or(ended))
}

/// Says why the resource may not be deleted in order to make it again.
pub fn obstacle_to_replacing(state: &State, kinds: &Kinds, resource: &Resource) -> Option<String> {
    let maker = resource.step.map(|step| state.step(step));
    if resource.parent().is_some() || maker.is_none_or(|it| it.spec.kind == StepKind::Command) {
        return Some("no manifest made it".into());
    }
    kinds.of(&resource.address).data_held(resource).map(String::from)
}

/// Deletes the resource, so that the step then makes it again.
pub(crate) fn replace<'a, T>(p: &mut Planner<'a>, step: &Step, old: &'a Resource) -> Progress<T> {
    removal::remove(p, old, attempts::deadline(p, step)).and(Err(Halt::Pending))
}

/// Is done once all has gone that goes with a resource which this attempt has deleted.
pub(crate) fn finish_replacing(p: &mut Planner, step: &Step, address: &Address) -> Progress {
    let deleted = |it: &&Resource| sent_since(it, Operation::Delete, step.started.seq).is_some();
    match p.state.at(address).next().filter(deleted) {
        Some(old) => removal::remove(p, old, attempts::deadline(p, step)),
        None => Ok(()),
    }
}
