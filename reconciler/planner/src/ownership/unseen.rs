//! Recording what a command may have left where no read can find it.

use quittance_ledger::{Address, Place, Time, kind};
use quittance_replay::{Resource, Stamp, Standing, State, Step};

use crate::context::{Planner, Progress};
use crate::ownership;
use crate::world::Sighting;

fn address(name: String) -> Address {
    Address::new(kind::UNSEEN, &Place::Ledger, name)
}

/// Returns the address of the entry for a cleanup that has not passed.
pub(crate) fn cleanup_of(step: &Step) -> Address {
    address(format!("cleanup-of-{}", step.spec.id))
}

pub(crate) fn is_entry(resource: &Resource) -> bool {
    resource.is(kind::UNSEEN)
}

pub(crate) fn is_waived(state: &State, entry: &Address) -> bool {
    state.at(entry).any(|it| it.standing == Standing::Waived)
}

pub(crate) fn record(p: &mut Planner, processes: &Resource, entry: Address, why: &str) -> Progress {
    let identity = entry.name.clone();
    ownership::report(p, Some(processes), &Sighting::new(entry, identity, None), why)
}

/// Records the entry `WHAT-of-STEP`, for the step of `near`.
pub(crate) fn record_of_step(p: &mut Planner, near: &Resource, what: &str, why: &str) -> Progress {
    let entry = address(format!("{what}-of-{}", p.state.step_name(near)));
    // A waiver only covers what had happened by then, and a lost request can arrive late.
    let arrived_by = if near.unanswered > 0 { near.deadline } else { Time::default() };
    let is_earlier = |at: Stamp| at < near.recorded || at.at < arrived_by;
    let waivers = p.state.at(&entry).filter(|it| it.standing == Standing::Waived);
    let identity = match waivers.filter(|it| it.settled.is_none_or(is_earlier)).count() {
        0 => entry.name.clone(),
        waived => format!("{} {}", entry.name, waived + 1),
    };
    ownership::report(p, Some(near), &Sighting::new(entry, identity, None), why)
}

/// Records that the command asked for something that makes no object at `target`.
pub(crate) fn record_call(p: &mut Planner, processes: &Resource, target: &Address) -> Progress {
    let Address { kind, place, .. } = target;
    let why = format!(
        "the command sent a {kind} to {place}, and what that does cannot be listed or deleted"
    );
    record_of_step(p, processes, kind, &why)
}

/// Records that the command could reach `server` without the gateway.
pub(crate) fn record_login(p: &mut Planner, processes: &Resource, server: &str) -> Progress {
    let why = format!(
        "the command added {server} to its kubeconfig, and what it did there was not tracked; next time, log in before the run, or in a step with `track: false`"
    );
    record_of_step(p, processes, "login", &why)
}
