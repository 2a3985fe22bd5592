//! The step graph going forward: starting, timing, fencing and finishing attempts.

use quittance_ledger::{Address, Event, Evidence, Outcome, Place, RunState, Time};
use quittance_replay::{Resource, Standing, Step};

use crate::observe::Freshness;
use crate::progress::all;
use crate::world::{Class, Diagnose, Fault, PinCluster};
use crate::{Halt, Planner, Progress, Stop, fact, proof, requests, steps, teardown};

const MAX_DIAGNOSED: usize = 20;

pub(crate) fn run_steps(p: &mut Planner) -> Progress<Stop> {
    let (state, policy) = (p.state, p.policy());
    let failed = state.steps.iter().any(Step::failed_for_good);
    match all(state.steps.iter().map(|step| advance(p, step, failed))) {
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

/// Once a step has failed for good, those that are running finish and no other starts.
fn advance<'a>(p: &mut Planner<'a>, step: &'a Step, run_failed: bool) -> Progress {
    if step.is_running() {
        let progress = pin_clusters(p, step).and_then(|()| steps::advance(p, step));
        let progress = judge(p, step, progress);
        return p.report(&step.spec.id, progress);
    }
    let ready = step.spec.needs.iter().all(|need| p.state.step(*need).passed());
    if step.passed() || run_failed || !ready { Ok(()) } else { start(p, step) }
}

pub(crate) fn start<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress {
    if step.spec.once && step.attempt > 0 {
        return fail(p, step, "its outcome is unknown, and `once` forbids another try");
    }
    let fenced = fence(p, step);
    match p.report(&step.spec.id, fenced) {
        Ok(()) => p.record(Event::StepStarted { step: step.id }),
        Err(Halt::Stuck { what, remains: true }) => {
            fail(p, step, &format!("attempt {} could not be fenced off: {what}", step.attempt))
        }
        Err(Halt::Stuck { what, .. }) => Err(Halt::Unreadable(Fault::invalid(what))),
        Err(halt) => Err(halt),
    }
}

/// Proves that nothing of the last attempt can still do work, or be in the next one's way.
fn fence<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress {
    let Some(finish) = &step.finish else { return Ok(()) };
    let deadline = finish.stamp.at.max(p.state.attached.at) + step.spec.timeout;
    let must_go = |it: &&Resource| {
        it.parent().is_none()
            && (it.standing == Standing::Claimed || p.rules(it).goes_before_a_retry(step, it))
    };
    let resources = p.state.resources_of(step).filter(must_go).collect();
    teardown::remove_in_order(p, resources, deadline)
}

/// Pins the clusters that earlier steps made, if this step can reach into them.
fn pin_clusters(p: &mut Planner, step: &Step) -> Progress {
    let state = p.state;
    for (name, cluster) in &state.opening.scope.clusters {
        let reachable = cluster.after.iter().all(|maker| state.depends_on(step.id, *maker));
        let used = step.spec.open_claim || step.spec.cluster.as_ref() == Some(name);
        if cluster.pin.is_none() && reachable && used {
            let query =
                |_: &Planner| PinCluster { cluster: name.clone(), outputs: steps::outputs(state) };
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
pub(crate) fn pin_inputs(p: &mut Planner, step: &Step, digests: &Evidence) -> Progress {
    if digests.iter().all(|(name, digest)| step.pinned_inputs.get(name) == Some(digest)) {
        return Ok(());
    }
    p.record(Event::InputsPinned { step: step.id, digests: digests.clone() })
}

/// Returns when the attempt's time is up. A resumed step gets its whole time again.
pub(crate) fn deadline(p: &Planner, step: &Step) -> Time {
    step.started.at.max(p.state.attached.at) + step.spec.timeout
}

/// Turns an attempt's progress into its end, if it has come to one.
fn judge(p: &mut Planner, step: &Step, progress: Progress<Evidence>) -> Progress {
    let reason = match progress {
        Ok(outputs) => return finish(p, step, Outcome::Passed, "", outputs),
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
    let telling = |it: &&Resource| {
        it.standing == Standing::Owned
            && p.rules(it).reports_readiness(it)
            && (it.step == Some(step.id) || fact::UPDATED_BY.of(it, &step.spec.id).is_some())
    };
    let suspects = p.state.resources.iter().rev().filter(telling).take(MAX_DIAGNOSED);
    let targets: Vec<_> = suspects.map(|resource| requests::target(p, resource)).collect();
    if targets.is_empty() {
        return Ok(String::new());
    }
    Ok(p.observe(step.id, Freshness::after(step.started), |_| Diagnose(targets))?.to_string())
}

fn fail<T>(p: &mut Planner, step: &Step, reason: &str) -> Progress<T> {
    finish(p, step, Outcome::Failed, reason, Evidence::new())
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
