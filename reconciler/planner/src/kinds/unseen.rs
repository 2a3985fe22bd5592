//! What a command may have left where no read can find it. Each keeps the verdict `unproven`.

use quittance_ledger::{Address, Place, Proof, Time, fact, kind};
use quittance_replay::{Resource, Standing, State, Step, shell_word};

use super::processes;
use crate::context::{Halt, Kind, Planner, Progress, all};
use crate::ownership;
use crate::steps::command::WENT_AROUND;
use crate::teardown::{cleanup, removal};
use crate::world::{Absence, Sighting};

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

fn record(p: &mut Planner, processes: &Resource, entry: Address, why: &str) -> Progress {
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

fn record_for(p: &mut Planner, step: &Step) -> Progress {
    let state = p.state;
    let Some(first) = processes::of(state, step).next() else { return Ok(()) };
    if let Some(server) = processes::of(state, step).flat_map(|it| WENT_AROUND.of(it)).next() {
        record_login(p, first, server)?;
    }
    match state.is_torn_down() && cleanup::is_owed(state, step) {
        true => record(
            p,
            first,
            cleanup_of(step),
            "the cleanup has not passed, so what the step made untracked may be left; `teardown` tries it again",
        ),
        false => Ok(()),
    }
}

pub(super) struct Unseen;

impl Kind for Unseen {
    fn is_read_again(&self) -> bool {
        false
    }

    fn is_found_by_nonce(&self) -> bool {
        true
    }

    fn settle<'a>(&self, p: &mut Planner<'a>, entry: &'a Resource, _: Time) -> Progress {
        let step = entry.step.map(|step| p.state.step(step));
        if step.is_some_and(|step| {
            entry.address == cleanup_of(step) && !cleanup::is_owed(p.state, step)
        }) {
            let absence = Absence::noting(Proof::Read, "the cleanup has passed since".into());
            return removal::absent(p, entry, &absence, p.now);
        }
        Err(Halt::unaccounted(format!(
            "{}; once you have checked by hand: `quittance waive {} {} --reason TEXT`",
            fact::WHY.of(entry).unwrap_or_default(),
            p.state.opening.run,
            shell_word(&entry.address.name)
        )))
    }

    fn final_check(&self, p: &mut Planner) -> Progress {
        all(p.state.steps.iter().map(|step| record_for(p, step)))
    }
}
