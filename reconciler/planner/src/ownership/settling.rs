//! Recording that a resource is absent, is excepted or is back, and what a failed read of it means.

use quittance_ledger::{Address, Answer, Event, Operation, Place, Proof, Tie, Time, fact};
use quittance_replay::{Request as Sent, Resource, Standing};

use super::is_ours;
use crate::context::requests::quiet_from;
use crate::context::{Freshness, Halt, Lookup, Planner, Progress};
use crate::ownership;
use crate::world::Class;
use crate::world::eks;
use crate::world::{Absence, Fault, Presence};

/// Records the absence, with the time at which the resource's life is taken to have ended.
pub(crate) fn gone(p: &mut Planner, resource: &Resource, presence: &Presence) -> Progress {
    let absence = match presence {
        Presence::Absent(absence) => absence.clone(),
        Presence::Present(_) if fact::UNREAD.of(resource) => {
            Absence::noting(Proof::Replaced, "it can be read now, so its marks decide".into())
        }
        Presence::Present(other) => Absence::replaced_by(&other.identity),
    };
    let is_deletion = |it: &&Sent| it.operation == Operation::Delete;
    let deleted = resource.request.as_ref().filter(is_deletion);
    let stack =
        resource.parent().filter(|_| resource.tie() == Some(Tie::Member) && deleted.is_none());
    let stack = stack.map(|it| p.state.resource(it));
    let with_stack = stack.and_then(|it| it.absence).map(|(_, ended)| ended);
    // A stack's deletion that fails has still taken some of its members.
    let deleted = deleted.or(stack.and_then(|it| it.request.as_ref()).filter(is_deletion));
    // An absence that is seen late does not date the end: a stranger may have used the name since.
    let ours = match deleted {
        Some(request) if request.sent > p.state.attached && !request.by_tool => p.now,
        Some(request) => request.deadline.min(p.now),
        None => resource.touched.at,
    };
    let compared_with_others = fact::LATE_RELATIVES.of(resource)
        || p.rules(resource).has_namesakes(resource)
        || is_cleared_name(p, resource);
    let ended = match absence.ended.or(with_stack) {
        Some(ended) => ended,
        None if compared_with_others => {
            // Our time may be that of another machine's clock.
            p.server_time(&resource.address.place, ours)?.max(resource.created.unwrap_or_default())
        }
        None => ours,
    };
    absent(p, resource, &absence, ended)
}

pub(crate) fn absent(
    p: &mut Planner,
    resource: &Resource,
    absence: &Absence,
    ended: Time,
) -> Progress {
    let (proof, evidence) = (absence.proof, absence.evidence.clone());
    p.record_on(resource, Event::Absent { resource: resource.id, proof, ended, evidence })
}

pub(crate) fn except(p: &mut Planner, resource: &Resource, reason: &str) -> Progress {
    p.record_on(resource, Event::Excepted { resource: resource.id, reason: reason.into() })
}

/// Says whether the run itself deleted something that is read by a name which can be used again.
pub(crate) fn is_cleared_name(p: &Planner, resource: &Resource) -> bool {
    was_deleted(resource)
        && matches!(resource.address.place, Place::Region(_) | Place::Cluster(_))
        && p.rules(resource).properties().lookup == Lookup::Name
}

pub(crate) fn was_deleted(resource: &Resource) -> bool {
    resource.request.as_ref().is_some_and(|request| {
        let unanswered = matches!(request.answer, None | Some(Answer::Lost(_)));
        request.operation == Operation::Delete && (request.accepted > 0 || unanswered)
    })
}

/// Records the absence of an object that a tool has deleted, or whose owner it has, if a read shows
/// that it has gone.
pub(crate) fn confirm_deletion(p: &mut Planner, object: &Resource, fresh: Freshness) -> Progress {
    let request = object.request.as_ref();
    let deleted = request.is_some_and(|it| it.by_tool && it.operation == Operation::Delete);
    // Each upgrade deletes the last one's hooks, whose pods an environment would list for ever.
    let owner = object.parent().filter(|_| object.tie() == Some(Tie::Dependant));
    let orphaned = owner.is_some_and(|it| p.state.resource(it).standing == Standing::Absent);
    let may_have_gone = deleted || orphaned && p.state.environment.is_some();
    if !may_have_gone || object.standing != Standing::Owned || p.now < quiet_from(p, object) {
        return Ok(());
    }
    p.idle(object)?;
    let presence = p.presence(object, fresh)?;
    match ownership::same(object, presence) {
        Some(_) => Ok(()),
        None => gone(p, object, presence),
    }
}

pub(crate) fn reappeared(p: &mut Planner, resource: &Resource) -> Progress {
    p.record_on(resource, Event::Reappeared { resource: resource.id })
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

/// A refused search for `what` a member left is named in the verdict, and does not spoil it.
pub(super) fn overlook_refusal(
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

/// Says whether `place` is itself a resource that the run made, and that is now absent.
pub(crate) fn place_is_gone(p: &mut Planner, place: &Place) -> Progress<bool> {
    let Some(address) = eks::host_of(p.state, place) else {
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
