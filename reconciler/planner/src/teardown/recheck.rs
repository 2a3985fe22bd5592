//! What is still owed once a resource is settled: a second read, and the removal of what it left.

use quittance_ledger::{Proof, Tie, Time};
use quittance_replay::{Resource, Standing};

use super::removal::{exception, remove};
use crate::context::{Freshness, Planner, Progress, all};
use crate::keep_and_shared::shared;
use crate::ownership::derivation::record_remains;
use crate::ownership::settling::{except, reappeared, tolerate};
use crate::ownership::{claims, is_ours};
use crate::world::{Phase, Sighting, members};

pub(super) fn follow_up<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    deadline: Time,
) -> Progress {
    let children = p.state.children(resource);
    if p.state.waived_places.contains(&resource.address.place) {
        return all(children.map(|child| remove(p, child, deadline)));
    }
    let stays = resource.standing.is_exception();
    let read = match stays {
        true => recheck_exception(p, resource),
        false => recheck(p, resource).and_then(|()| record_remains(p, resource, Time::default())),
    };
    tolerate(p, &resource.address, read)?;
    all(children.map(|child| {
        match stays && child.standing == Standing::Owned && child.tie() != Some(Tie::Inside) {
            true => except(p, child, &format!("it stays with {}", resource.address)),
            false => remove(p, child, deadline),
        }
    }))
}

/// Reads once more what an earlier writer settled, since a later read overrides an earlier one.
fn recheck(p: &mut Planner, resource: &Resource) -> Progress {
    let settled_earlier = resource.settled.is_some_and(|settled| settled < p.state.attached);
    let was_asked_for = resource.identity.is_some() || resource.request.is_some();
    let given_away = resource.standing == Standing::Released && resource.identity.is_some();
    if !settled_earlier || !was_asked_for || given_away || shared::is_record(resource) {
        return Ok(());
    }
    let on_trust = resource.absence.is_some_and(|(proof, _)| proof == Proof::StackEvent);
    if on_trust
        || !members::is_recognisable(resource)
        || p.rules(resource).properties().is_read_once
    {
        return Ok(());
    }
    // A name holds one thing at a time, so the run's next one there has shown that this had gone.
    let is_successor = |other: &Resource| {
        other.was_owned()
            && Some(other.recorded) > resource.settled
            && members::is_identified(other)
    };
    if resource.identity.is_some() && p.state.at(&resource.address).any(is_successor) {
        return Ok(());
    }
    let sighting = p.presence(resource, Freshness::after(p.state.attached))?.sighting();
    // What nothing can confirm does not override what was shown.
    let is_confirmed = |it: &&Sighting| !matches!(it.phase, Phase::Ended | Phase::Unconfirmed);
    match sighting.filter(is_confirmed).filter(|it| is_ours(p, resource, it)) {
        Some(sighting) if resource.identity.is_none() => claims::bind(p, resource, sighting),
        Some(_) => reappeared(p, resource),
        None => Ok(()),
    }
}

/// A scheduled deletion can be cancelled, and the grounds for the exception go with it.
fn recheck_exception(p: &mut Planner, resource: &Resource) -> Progress {
    let earlier =
        resource.standing == Standing::Excepted && resource.settled < Some(p.state.attached);
    let stays_with_parent =
        resource.parent().is_some_and(|it| p.state.resource(it).standing.is_exception());
    if !earlier || !p.rules(resource).properties().can_be_restored || stays_with_parent {
        return Ok(());
    }
    match p.presence(resource, Freshness::after(p.state.attached))?.sighting() {
        Some(sighting)
            if is_ours(p, resource, sighting) && exception(p, resource, sighting).is_none() =>
        {
            reappeared(p, resource)
        }
        _ => Ok(()),
    }
}
