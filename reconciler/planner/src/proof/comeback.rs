//! What comes back just after it was deleted: a last read of each name that the run cleared.

use std::time::Duration;

use quittance_ledger::{Proof, Tie, Time, fact};
use quittance_replay::{Resource, Standing};

use crate::context::{Freshness, Halt, Lookup, Planner, Progress, all, at_rest};
use crate::ownership;
use crate::ownership::derivation::{CLOCK_SLACK, record_remains};
use crate::ownership::settling::{is_cleared_name, tolerate, was_deleted};
use crate::world::object;
use crate::world::{Phase, members};

/// Long enough for a controller that watches, and short enough for every run to pay.
const MOMENT: Duration = Duration::from_secs(1);

/// Waits once, for all steps together, and then reads. `meanwhile` is called during the wait, unless
/// something is expected to turn up.
pub(crate) fn await_among(
    p: &mut Planner,
    is_included: impl Fn(&Resource) -> bool,
    meanwhile: impl FnOnce(&mut Planner),
) -> Progress {
    let state = p.state;
    let absent = state.resources.iter().filter(|resource| {
        resource.standing == Standing::Absent
            && !state.waived_places.contains(&resource.address.place)
            && is_included(resource)
    });
    let late: Vec<_> = absent.clone().filter(|it| fact::LATE_RELATIVES.of(it)).collect();
    let cleared: Vec<_> = absent.filter(|it| could_come_back(p, it)).collect();
    let Some(quiet) = late.iter().chain(&cleared).map(|it| quiet_after(p, it)).max() else {
        return Ok(());
    };
    if p.pause_until(quiet).is_err() {
        if !late.iter().chain(&cleared).any(|it| is_expected(p, it)) {
            meanwhile(p);
        }
        let waiting = Halt::waiting("a last look, in case something comes back");
        return p.report("run", Err(waiting));
    }
    // What derives from a resource is the run's to delete, so that is sought first.
    all(late.into_iter().map(|resource| {
        let read = record_remains(p, resource, quiet);
        at_rest(tolerate(p, &resource.address, read))
    }))?;
    all(cleared.into_iter().map(|resource| {
        let read = report_comeback(p, resource, quiet);
        at_rest(tolerate(p, &resource.address, read))
    }))
}

fn quiet_after(p: &Planner, resource: &Resource) -> Time {
    let settle = p.policy().settle;
    let settled = resource.settled.unwrap_or_default().at.max(p.state.clock_changed);
    settled + if is_expected(p, resource) { settle } else { settle.min(MOMENT) }
}

fn is_expected(p: &Planner, resource: &Resource) -> bool {
    fact::LATE_RELATIVES.of(resource)
        || fact::CONTESTED.of(resource)
        || is_remade_member(p, resource)
}

fn could_come_back(p: &Planner, resource: &Resource) -> bool {
    let container_is_gone = || {
        let container = object::namespace_of(&resource.address);
        container.is_some_and(|namespace| {
            p.state.at(&namespace).next().is_some_and(|it| it.standing == Standing::Absent)
        })
    };
    let replaced = resource.absence.is_some_and(|(proof, _)| proof == Proof::Replaced);
    let member = is_remade_member(p, resource) || replaced && went_with_its_stack(p, resource);
    (member || is_cleared_name(p, resource))
        && resource.absence.is_some_and(|(proof, _)| proof != Proof::Container)
        && !container_is_gone()
}

fn is_remade_member(p: &Planner, resource: &Resource) -> bool {
    p.rules(resource).properties().is_made_on_demand && went_with_its_stack(p, resource)
}

/// Says whether the run deleted the stack that deleted this member.
fn went_with_its_stack(p: &Planner, member: &Resource) -> bool {
    let stack_of = |resource: &&Resource| {
        let goes_along = resource.tie() == Some(Tie::Member) && !members::is_retained(*resource);
        Some(p.state.resource(resource.parent().filter(|_| goes_along)?))
    };
    fact::UNIDENTIFIED.of(member).is_none()
        && p.rules(member).properties().lookup == Lookup::Name
        && std::iter::successors(Some(member), stack_of).skip(1).any(was_deleted)
}

fn report_comeback(p: &mut Planner, resource: &Resource, from: Time) -> Progress {
    let settled = resource.settled.unwrap_or_default();
    let presence = p.presence(resource, Freshness::after(settled).asked_from(from))?;
    let Some(namesake) = presence.sighting().filter(|it| it.phase != Phase::Ended) else {
        return Ok(());
    };
    let ended = resource.absence.map(|(_, ended)| ended).unwrap_or_default();
    // A deletion that was timed by another machine's clock cannot be dated.
    let sent =
        p.state.lineage(resource).find_map(|it| it.request.as_ref()).map_or(settled, |it| it.sent);
    let just_after = match namesake.created {
        _ if p.state.clock_changes.iter().any(|seq| (sent.seq..settled.seq).contains(seq)) => true,
        Some(created) => created <= ended + p.policy().settle + CLOCK_SLACK,
        None => settled > p.state.attached,
    };
    if !just_after || ownership::marked_for_another(p, namesake).is_some() {
        return Ok(());
    }
    let why = "it came back just after it was deleted, so something makes it again";
    ownership::report(p, Some(resource), namesake, why)
}
