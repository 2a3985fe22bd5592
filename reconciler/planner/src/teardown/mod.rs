//! Deleting what the run owns: in which order, after which checks, and how long to keep trying.

pub(crate) mod blockers;
pub mod cleanup;
pub(crate) mod dry_run;
mod links;
pub(crate) mod order;
mod protection;
mod recheck;
mod references;
pub(crate) mod removal;
pub(crate) mod stacks;
mod users;

use quittance_ledger::{Event, Outcome, StepId, evidence, fact};

use crate::context::{Planner, Progress, all, attempt};

/// Aborts the running steps, and starts the teardown of the steps in `only`, or of the whole run.
pub(crate) fn start<T>(p: &mut Planner, only: Option<Vec<StepId>>) -> Progress<T> {
    let running = p.state.steps.iter().filter(|step| step.is_running());
    all(running.map(|step| {
        attempt::finish(
            p,
            step,
            Outcome::Aborted,
            "it was given up",
            evidence([fact::GIVEN_UP.set()]),
        )
    }))?;
    p.record(Event::TeardownStarted { only })
}

/// Starts the teardown of a step and of all that need it, unless that has begun.
pub(crate) fn start_at_step(p: &mut Planner, id: StepId) -> Progress {
    let state = p.state;
    let affected = state.steps.iter().filter(|step| step.id == id || state.depends_on(step.id, id));
    match affected.clone().all(|step| step.dismantled) {
        true => Ok(()),
        false => start(p, Some(affected.map(|step| step.id).collect())),
    }
}
