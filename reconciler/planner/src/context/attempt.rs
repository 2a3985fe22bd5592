//! A step's attempt as any rule may need it: its work, its deadline and its end.

use std::sync::Arc;

use quittance_ledger::{Event, Evidence, Outcome, Time};
use quittance_replay::{Resource, Stamp, Step};

use super::{Freshness, Planner, Progress, requests};
use crate::world::{Attempt, Work};

/// Returns the work of the step's latest attempt, as the run file gave it after `since`.
pub(crate) fn work<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    open_claim: Option<&Resource>,
    since: Stamp,
) -> Progress<&'a Arc<Work>> {
    p.observe(step.id, Freshness::after(since), |p| {
        let attempt = Attempt::latest(p.state, step);
        Attempt { marks: open_claim.map_or(attempt.marks, |it| requests::marks(p, it)), ..attempt }
    })
}

/// Returns the work that the step's next attempt would have, if the others gave their last outputs.
pub(crate) fn next_work<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    fresh: Freshness,
) -> Progress<&'a Arc<Work>> {
    p.observe(step.id, fresh, |p| Attempt::next(p.state, step))
}

/// Returns when the attempt's time is up. A resumed step gets its whole time again.
pub(crate) fn deadline(p: &Planner, step: &Step) -> Time {
    step.started.at.max(p.state.attached.at) + step.spec.timeout
}

/// Ends the attempt, once none of its requests is under way.
pub(crate) fn finish<T>(
    p: &mut Planner,
    step: &Step,
    outcome: Outcome,
    reason: &str,
    outputs: Evidence,
) -> Progress<T> {
    p.state.resources_of(step).try_for_each(|resource| p.idle(resource))?;
    p.record(Event::StepFinished { step: step.id, outcome, reason: reason.into(), outputs })
}
