//! Recording what a command may have left where no read can find it.

use quittance_ledger::{Address, Place, kind};
use quittance_replay::{Resource, Standing, State, Step};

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

/// Records that the command asked for something that makes no object at `target`.
pub(crate) fn record_call(p: &mut Planner, processes: &Resource, target: &Address) -> Progress {
    let (step, Address { kind, place, .. }) = (p.state.step_name(processes), target);
    let why = format!(
        "the command sent a {kind} to {place}, and what that does cannot be listed or deleted"
    );
    record(p, processes, address(format!("{kind}-of-{step}")), &why)
}

/// Records that the command could reach `server` without the gateway.
pub(crate) fn record_login(p: &mut Planner, processes: &Resource, server: &str) -> Progress {
    let why = format!(
        "the command added {server} to its kubeconfig, and what it did there was not tracked; next time, log in before the run, or in a step with `track: false`"
    );
    let entry = address(format!("login-of-{}", p.state.step_name(processes)));
    record(p, processes, entry, &why)
}
