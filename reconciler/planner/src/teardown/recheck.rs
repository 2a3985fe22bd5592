//! What is still owed once a resource is settled: a second read, and a search for what it left.

use quittance_ledger::{Address, Event, Place, Proof, Tie, Time};
use quittance_replay::{Resource, Standing};

use super::removal::{except, remove};
use crate::context::{Freshness, Halt, Planner, Progress, all};
use crate::keeping::shared;
use crate::ownership::{claims, derivation, is_ours, members, snapshots};
use crate::world::{Class, Fault, Phase, Sighting};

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
    if on_trust || !members::is_recognisable(resource) || !p.rules(resource).is_read_again() {
        return Ok(());
    }
    // A name holds one thing at a time, so the run's next one there has shown that this had gone.
    let is_successor = |it: &Resource| {
        it.was_owned() && Some(it.recorded) > resource.settled && members::is_identified(it)
    };
    if resource.identity.is_some() && p.state.at(&resource.address).any(is_successor) {
        return Ok(());
    }
    let sighting = p.presence(resource, Freshness::after(p.state.attached))?.sighting();
    // What nothing can confirm does not override what was shown.
    let confirmed = |it: &&Sighting| !matches!(it.phase, Phase::Ended | Phase::Unconfirmed);
    match sighting.filter(confirmed).filter(|it| is_ours(p, resource, it)) {
        Some(sighting) if resource.identity.is_none() => claims::bind(p, resource, sighting),
        Some(_) => reappeared(p, resource),
        None => Ok(()),
    }
}

/// A scheduled deletion can be cancelled, and the grounds for the exception go with it.
fn recheck_exception(p: &mut Planner, resource: &Resource) -> Progress {
    let rules = p.rules(resource);
    let earlier =
        resource.standing == Standing::Excepted && resource.settled < Some(p.state.attached);
    let stays_with_parent =
        resource.parent().is_some_and(|it| p.state.resource(it).standing.is_exception());
    if !earlier || !rules.can_be_restored() || stays_with_parent {
        return Ok(());
    }
    match p.presence(resource, Freshness::after(p.state.attached))?.sighting() {
        Some(it) if is_ours(p, resource, it) && rules.exception(p, resource, it).is_none() => {
            reappeared(p, resource)
        }
        _ => Ok(()),
    }
}

pub(crate) fn reappeared(p: &mut Planner, resource: &Resource) -> Progress {
    p.record_on(resource, Event::Reappeared { resource: resource.id })
}

/// Records what an absent resource has left behind, by a query that left no earlier than `from`.
pub(crate) fn record_remains<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    from: Time,
) -> Progress {
    let went_with_its_place = resource.absence.is_none_or(|(proof, _)| proof == Proof::Container);
    if went_with_its_place || resource.identity.is_none() || resource.is_sighted() {
        return Ok(());
    }
    snapshots::report_all(p, resource)?;
    let fresh = Freshness::after(resource.settled.unwrap_or_default()).asked_from(from);
    match derivation::record_relatives(p, resource, fresh) {
        Err(Halt::Unreadable(fault)) if p.rules(resource).namesakes_need_purge() => {
            overlook_refusal(p, resource, "log groups", fault)
        }
        recorded => recorded.map(drop),
    }
}

/// A refused search for `what` a member may have left is named in the verdict, and does not spoil it.
pub(crate) fn overlook_refusal(
    p: &mut Planner,
    member: &Resource,
    what: &str,
    fault: Fault,
) -> Progress {
    if !matches!(fault.class, Class::Denied | Class::Invalid) {
        return Err(Halt::Unreadable(fault));
    }
    let Address { kind, place, .. } = &member.address;
    p.blind_spots
        .insert((place.clone(), format!("the {what} of each {kind} ({})", fault.in_brief())));
    Ok(())
}

/// A failed read of something settled cannot unsettle it, but it does spoil the proof.
pub(crate) fn tolerate(p: &mut Planner, address: &Address, read: Progress) -> Progress {
    let Err(Halt::Unreadable(fault)) = read else { return read };
    if place_is_gone(p, &address.place)? {
        return Ok(());
    }
    let what = format!("{address} cannot be read: {fault}");
    p.doubts.entry(address.place.clone()).or_insert_with(|| what.clone());
    Err(Halt::unaccounted(what))
}

/// Says whether `place` is itself a resource that the run made, and that is now absent.
pub(crate) fn place_is_gone(p: &mut Planner, place: &Place) -> Progress<bool> {
    let Some(address) = p.kinds.host_of(p.state, place) else {
        return Ok(false);
    };
    let ours = |it: &&Resource| it.parent().is_some() || it.standing != Standing::Residue;
    let Some(host) = p.state.at(&address).find(ours) else { return Ok(false) };
    if host.standing == Standing::Absent {
        return Ok(true);
    }
    match p.presence(host, p.current(host)) {
        Ok(presence) => Ok(presence.sighting().is_none_or(|it| !is_ours(p, host, it))),
        Err(Halt::Unreadable(_)) => Ok(false),
        Err(halt) => Err(halt),
    }
}
