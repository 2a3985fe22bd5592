//! A step that a workflow engine carries out, between its calls of `claim` and `finish`.
//!
//! It has no work, so the writer's goal moves it and not [`StepRules`](super::StepRules).

use quittance_ledger::{Evidence, Outcome};
use quittance_replay::Step;

use super::attempts;
use crate::context::{Freshness, Halt, Planner, Progress, Stop, at_rest, attempt};
use crate::deletion_guard::contents;
use crate::ownership::open_claims;
use crate::{proof, scans};

pub(crate) fn start<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress<Stop> {
    let attached = p.state.attached;
    let progress = match &step.finish {
        None if step.started > attached => open_claims::claim(p, step).map(drop),
        None if step.is_running() => {
            let reason = "the engine claimed it again";
            attempt::finish(p, step, Outcome::Aborted, reason, Evidence::new())
        }
        // This writer could not fence off the last attempt.
        Some(finish) if finish.outcome == Outcome::Failed && finish.stamp > attached => Ok(()),
        _ => attempts::start(p, step),
    };
    stop_after(p, progress)
}

pub(crate) fn finish(p: &mut Planner, step: &Step, outcome: Outcome) -> Progress<Stop> {
    if !step.is_running() {
        return Ok(Stop::KEPT);
    }
    let progress = open_claims::claim(p, step).and_then(|claim| {
        p.note(claim, [open_claims::HOLDER_ENDED.set()])?;
        at_rest(scans::sweep(p, Freshness::after(p.state.attached)))?;
        at_rest(contents::note_work_of(p, claim, None, p.state.attached))?;
        let reason = if outcome == Outcome::Passed { "" } else { "the engine said so" };
        attempt::finish(p, step, outcome, reason, Evidence::new())
    });
    stop_after(p, progress)
}

fn stop_after(p: &mut Planner, progress: Progress) -> Progress<Stop> {
    match progress {
        Ok(()) => Ok(Stop::KEPT),
        Err(Halt::Unreadable(fault)) => proof::stop_unproven(p, &fault.to_string()),
        Err(halt) => Err(halt),
    }
}
