//! The step graph going forward: starting, timing and finishing attempts.

use quittance_ledger::{Address, Event, Evidence, Outcome, Place, RunState, When, fact};
use quittance_replay::{Resource, Standing, Step};

use super::{approval, fence};
use crate::context::attempt::{deadline, finish};
use crate::context::{Freshness, Halt, Planner, Progress, Stop, all, at_rest, requests};
use crate::ownership::derivation;
use crate::world::object;
use crate::world::{Class, Diagnose, Fault, PinCluster, outputs};
use crate::{proof, pruning, steps, teardown};

const MAX_DIAGNOSED: usize = 20;

pub(crate) fn run_steps(p: &mut Planner) -> Progress<Stop> {
    let (state, policy) = (p.state, p.policy());
    let failed = state.has_failed();
    let mut progress = fence::before_revision(p)
        .and_then(|()| all(state.current_steps().map(|step| advance(p, step, failed))));
    if failed && matches!(progress, Ok(()) | Err(Halt::Approval)) {
        let owed = state.owed_after_failure().filter(|step| !step.is_running());
        let next = owed.filter(|step| state.is_next_after_failure(step));
        progress = all([progress, all(next.map(|step| start(p, step)))]);
    }
    if progress.is_ok() && state.awaits_pruning() {
        progress = pruning::start(p);
    }
    match progress {
        Ok(()) if policy.keep || failed && policy.keep_on_failure => Ok(Stop::KEPT),
        Ok(()) => teardown::start(p, None),
        Err(Halt::Approval) if failed => {
            teardown::start(p, (policy.keep || policy.keep_on_failure).then(Vec::new))
        }
        Err(Halt::Approval) => Ok(Stop { state: RunState::Waiting, with_verdict: false }),
        Err(Halt::Unreadable(fault)) => proof::stop_unproven(p, &fault.to_string()),
        Err(halt) => Err(halt),
    }
}

/// Once a step has failed for good, those that are running finish. Only then do those start that a
/// failure calls for.
fn advance<'a>(p: &mut Planner<'a>, step: &'a Step, run_failed: bool) -> Progress {
    if step.is_running() {
        let progress = pin_clusters(p, step).and_then(|()| steps::advance(p, step));
        let progress = finish_if_ended(p, step, progress);
        return p.report(&step.spec.id, progress);
    }
    let due = !step.passed() && !run_failed && step.spec.when != When::Failure;
    if due && p.state.has_what_it_needs(step) { start(p, step) } else { Ok(()) }
}

pub(super) fn start<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress {
    if step.can_be_carried() {
        return p.record(Event::StepCarried { step: step.id });
    }
    if let Some(last) = step.history.last().filter(|_| step.spec.once) {
        let why = match last.outcome() {
            _ if step.undone => "it was taken down",
            Some(Outcome::Failed) => "it has failed",
            _ => "its outcome is unknown",
        };
        let advice = p.state.environment.as_ref().map(|_| "; under a new id it runs again");
        let advice = advice.unwrap_or_default();
        return fail(p, step, &format!("{why}, and `once` forbids another try{advice}"));
    }
    if step.needs_approval_to_start() {
        match pin_clusters(p, step).and_then(|()| approval::before_start(p, step)) {
            Err(Halt::Unreadable(fault)) if fault.class == Class::Invalid => {
                return fail(p, step, &fault.to_string());
            }
            approved => approved?,
        }
    }
    let fenced = fence::before_attempt(p, step);
    judge_fence(p, step, fenced)?;
    p.record(Event::StepStarted { step: step.id })
}

/// A step fails if something of its last attempt remains in the way.
pub(super) fn judge_fence(p: &mut Planner, step: &Step, fenced: Progress) -> Progress {
    match p.report(&step.spec.id, fenced) {
        Err(Halt::Stuck { what, .. }) if step.dropped => {
            Err(Halt::Unreadable(Fault::invalid(what)))
        }
        Err(Halt::Stuck { what, remains: true }) => fail(
            p,
            step,
            &format!("what attempt {} left is still in the way: {what}", step.attempt),
        ),
        Err(Halt::Stuck { what, .. }) => Err(Halt::Unreadable(Fault::invalid(what))),
        other => other,
    }
}

/// Pins the clusters that earlier steps made, if this step can reach into them.
fn pin_clusters(p: &mut Planner, step: &Step) -> Progress {
    let state = p.state;
    for (name, cluster) in &state.opening.scope.clusters {
        let reachable = cluster.after.iter().all(|maker| state.depends_on(step.id, *maker));
        let used = step.spec.open_claim || step.spec.cluster.as_ref() == Some(name);
        if cluster.pin.is_none() && reachable && used {
            let query = |_: &Planner| PinCluster { cluster: name.clone(), outputs: outputs(state) };
            let pin = p.observe(name.clone(), Freshness::after(step.started), query)?.clone();
            let place = Address::new("", &Place::Cluster(name.clone()), "");
            return match p.added.insert((place, String::new())) {
                true => p.record(Event::ClusterPinned { cluster: name.clone(), pin }),
                false => Err(Halt::Pending),
            };
        }
    }
    Ok(())
}

/// Records the digests of inputs that are only known now, unless they are on record.
pub(super) fn pin_inputs(p: &mut Planner, step: &Step, digests: &Evidence) -> Progress {
    if digests.iter().all(|(name, digest)| step.pinned_inputs.get(name) == Some(digest)) {
        return Ok(());
    }
    p.record(Event::InputsPinned { step: step.id, digests: digests.clone() })
}

/// Turns an attempt's progress into its end, if it has come to one.
fn finish_if_ended<'a>(
    p: &mut Planner<'a>,
    step: &'a Step,
    progress: Progress<Evidence>,
) -> Progress {
    let reason = match progress {
        Ok(outputs) => {
            at_rest(derivation::record_living_namesakes(p, step))?;
            return finish(p, step, Outcome::Passed, "", outputs);
        }
        Err(Halt::Failed(reason) | Halt::Stuck { what: reason, remains: true }) => reason,
        Err(Halt::Stuck { what, .. }) => return Err(Halt::Unreadable(Fault::invalid(what))),
        Err(Halt::Unreadable(fault)) if fault.class == Class::Invalid => fault.to_string(),
        Err(Halt::Waiting(what)) if p.pause_until(deadline(p, step)).is_ok() => {
            let timeout = humantime::format_duration(step.spec.timeout);
            format!("after {timeout} it is still waiting for {what}")
        }
        Err(halt) => return Err(halt),
    };
    match diagnose(p, step) {
        Ok(diagnosis) if !diagnosis.is_empty() => fail(p, step, &format!("{reason}; {diagnosis}")),
        Err(Halt::Pending) => Err(Halt::Pending),
        _ => fail(p, step, &reason),
    }
}

/// Reads the conditions and warnings of the step's resources, before teardown removes them.
fn diagnose(p: &mut Planner, step: &Step) -> Progress<String> {
    let is_worth_diagnosing = |resource: &&Resource| {
        resource.standing == Standing::Owned
            && object::reports_readiness(&resource.address)
            && (resource.step == Some(step.id)
                || fact::UPDATED_BY.of(resource, &step.spec.id).is_some())
    };
    let suspects = p.state.resources.iter().rev().filter(is_worth_diagnosing).take(MAX_DIAGNOSED);
    let targets: Vec<_> = suspects.map(|resource| requests::target(p, resource)).collect();
    if targets.is_empty() {
        return Ok(String::new());
    }
    Ok(p.observe(step.id, Freshness::after(step.started), |_| Diagnose(targets))?.to_string())
}

fn fail<T>(p: &mut Planner, step: &Step, reason: &str) -> Progress<T> {
    finish(p, step, Outcome::Failed, reason, Evidence::new())
}
