//! Proving that nothing of an earlier attempt can still do work, or be in a later one's way.

use quittance_ledger::{Operation, Outcome, StepKind, Time};
use quittance_replay::{Resource, Standing, State, Step};

use super::attempts;
use crate::command_requests;
use crate::context::{DeletedBefore, Kind, Planner, Progress};
use crate::keep_and_shared::keep;
use crate::ownership::claims;
use crate::pruning::sits_out;
use crate::teardown::order;
use crate::world::object;
use crate::world::processes::{self, CUT_SHORT};

/// Clears what interrupted attempts have left, before the first step of a revision starts. New
/// files can give any of it to another step, so a step's own turn would be too late.
pub(crate) fn before_revision(p: &mut Planner) -> Progress {
    let state = p.state;
    let has_begun = |step: &Step| {
        step.history.last().is_some_and(|it| it.revision == state.revision())
            || step.finish.is_some()
    };
    if state.revision() == 1 || state.steps.iter().any(has_begun) {
        return Ok(());
    }
    let mut steps = Vec::from_iter(state.steps.iter().filter(|step| !step.pruned));
    steps.sort_by_key(|step| std::cmp::Reverse(step.started));
    steps.into_iter().try_for_each(|step| {
        let in_the_way = leftovers(p, step).filter(|resource| match step.dropped {
            // A stack is in nobody's way, since a step that wants its name takes it over.
            true => {
                keep::kept_by(p, resource).is_none()
                    && !(resource.standing == Standing::Owned && p.rules(resource).is_stack())
            }
            // No attempt follows here, so only what the ledger cannot account for is in the way.
            false if sits_out(state, step) => {
                resource.standing == Standing::Claimed && !claims::is_open(resource)
                    || processes::of(state, step).any(|other| other.id == resource.id)
            }
            false => true,
        });
        let fenced = remove(p, step, in_the_way.collect());
        attempts::judge_fence(p, step, fenced)
    })
}

/// Clears what the step's last attempt has left.
pub(super) fn before_attempt<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress {
    // What `before_revision` has settled may have a successor by now, with namesakes of its own.
    let is_cleared = step.history.last().is_some_and(|it| it.revision < p.state.revision());
    let in_the_way = leftovers(p, step).filter(|it| !is_cleared || !it.standing.is_settled());
    remove(p, step, in_the_way.collect())
}

fn remove<'a>(p: &mut Planner<'a>, step: &Step, resources: Vec<&'a Resource>) -> Progress {
    // What a call has made may be in the way too.
    command_requests::conclude_calls(p, step)?;
    let Some(finish) = step.last_finish().filter(|_| !resources.is_empty()) else { return Ok(()) };
    // In a revision, the step's turn may come long after its last attempt.
    let others = p.state.steps.iter().filter(|_| step.finish.is_none());
    let ends = others.filter_map(Step::last_finish).chain([finish]).map(|it| it.stamp.at);
    let deadline = ends.fold(p.state.attached.at, Time::max) + p.patience_of(step);
    order::remove_in_order(p, resources, deadline)
}

fn leftovers<'a>(p: &Planner<'a>, step: &'a Step) -> impl Iterator<Item = &'a Resource> {
    let established = established_through(p.state, step);
    let ended = step.last_finish().map(|finish| finish.stamp);
    let must_go = move |resource: &&Resource| {
        let (rules, unbound) = (p.rules(resource), resource.standing == Standing::Claimed);
        let is_taken_over = resource.request.as_ref().is_some_and(|request| {
            request.operation == Operation::Update && Some(request.sent) > ended
        });
        match resource.attempt > established {
            true => {
                let goes =
                    resource.is_made_by_a_call() || goes_before_a_retry(rules, step, resource);
                unbound || goes && !is_taken_over
            }
            // What an earlier revision deployed may go on using its open claim's mark.
            false if unbound => !claims::is_open(resource),
            false => {
                rules.properties().deleted_before == DeletedBefore::RetryOrRevision
                    && resource.settled.is_none_or(|settled| settled > p.state.attached)
                    && goes_before_a_retry(rules, step, resource)
            }
        }
    };
    p.state.resources_of(step).filter(|it| it.parent().is_none()).filter(must_go)
}

/// A retry updates what its manifests declare, but nothing says what a command will do next. A
/// tracked one starts afresh, since Helm and its like refuse to go on from half an install.
fn goes_before_a_retry(rules: &dyn Kind, step: &Step, resource: &Resource) -> bool {
    if let Some(stack) = rules.as_stack() {
        return stack.goes_before_a_retry(step, resource);
    }
    rules.properties().deleted_before != DeletedBefore::Nothing
        || object::role(&resource.address).is_some() && step.spec.track
        || step.spec.kind != StepKind::Kubernetes && object::is_workload(&resource.address)
}

/// Returns the latest attempt whose work the next one builds on. Later ones are cleared away.
///
/// An attempt that failed by itself in an earlier revision counts, since the environment has lived
/// with its work, and a tool knows how to go on from its own failure. A cut-off one does not.
fn established_through(state: &State, step: &Step) -> u32 {
    let cut_short = |number| {
        processes::of(state, step).any(|it| it.attempt == number && CUT_SHORT.of(it).is_some())
    };
    let mut attempts = (1..=step.attempt).rev().zip(step.history.iter().rev());
    let established = attempts.find(|(number, attempt)| match attempt.outcome() {
        Some(Outcome::Passed) => true,
        _ if attempt.revision == state.revision() => false,
        outcome => {
            *number < step.attempt || outcome == Some(Outcome::Failed) && !cut_short(*number)
        }
    });
    established.map_or(0, |(number, _)| number)
}
