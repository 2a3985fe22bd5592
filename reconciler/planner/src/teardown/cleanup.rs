//! A step's `cleanup` command, which runs before its teardown. One that passes proves nothing.

use std::sync::Arc;

use quittance_ledger::{Address, Evidence, Outcome, Place, Time, fact};
use quittance_replay::{Cleanup, Resource, Standing, State, Step};

use super::dry_run::SUPPOSED_GONE;
use super::removal::remove;
use crate::context::{Halt, Planner, Progress, all, at_rest, attempt, requests};
use crate::ownership::{claims, open_claims, unseen};
use crate::world::calls::has_called_aws;
use crate::world::processes::{self, CLEANUP, CUT_SHORT, USES_AWS};
use crate::world::{CommandWork, Request};

/// Runs the cleanup if one is due, and proves its processes gone. Returns the deadline for the rest
/// of the step's teardown, since a slow cleanup must not use that up.
pub(super) fn run<'a>(p: &mut Planner<'a>, step: &'a Step, deadline: Time) -> Progress<Time> {
    let state = p.state;
    let is_going =
        step.dismantled && (!step.pruned || state.is_torn_down() && is_owed(state, step));
    if !step.spec.cleanup || !is_going || !p.may_delete() || p.is_dry_run {
        return Ok(deadline);
    }
    let latest = step.cleanup.map(|it| state.resource(it));
    let Some(cleanup) = latest.filter(|it| it.recorded > state.attached) else {
        return if cleanup_is_due(state, step) { claim(p, step, deadline) } else { Ok(deadline) };
    };
    if cleanup.request.is_none() && !cleanup.standing.is_settled() {
        return start(p, step, cleanup);
    }
    if p.busy.contains(&cleanup.id) {
        p.plan.waits.insert(step.spec.id.clone(), "its cleanup to end".into());
    }
    let deadline = deadline.max(cleanup.touched.at + p.teardown_timeout());
    at_rest(remove(p, cleanup, deadline)).map(|()| deadline)
}

/// A cleanup that has not passed is tried by each teardown, for as long as it may be of use.
pub(crate) fn cleanup_is_due(state: &State, step: &Step) -> bool {
    let is_there = |it: &Resource| !it.standing.is_settled() || SUPPOSED_GONE.of(it);
    is_outstanding(state, step) && own_and_stepless(state, step).any(is_there)
        || is_owed(state, step)
}

fn is_outstanding(state: &State, step: &Step) -> bool {
    step.spec.cleanup
        && processes::of(state, step).any(|it| it.request.is_some())
        && !has_passed(state, step)
}

fn has_passed(state: &State, step: &Step) -> bool {
    Cleanup::of(state, step).is_some_and(|it| it.outcome == Outcome::Passed)
}

/// Says whether the run cannot be clean without the step's cleanup.
pub(crate) fn is_owed(state: &State, step: &Step) -> bool {
    // A step that only got a new id has left its cleanup to its successor.
    let inherits = |other: &Step| {
        written_cleanup(state, other).is_some()
            && written_cleanup(state, other) == written_cleanup(state, step)
    };
    let was_renamed = || step.dropped && state.current_steps().any(inherits);
    is_outstanding(state, step)
        && !was_watched(state, step)
        && !unseen::is_waived(state, &unseen::cleanup_of(step))
        && !was_renamed()
}

/// Says whether the gateway saw what the step made. A command that never came to it has done its
/// work elsewhere.
fn was_watched(state: &State, step: &Step) -> bool {
    let came_to_the_gateway = |command: &Resource| {
        step.is_of_an_attempt(command)
            && processes::has_ended(command)
            && !fact::GATEWAY_UNUSED.of(command)
    };
    let has_written = state
        .resources_of(step)
        .any(|it| it.is_a_call() || matches!(it.address.place, Place::Cluster(_)));
    let may_use_aws = state.opening.scope.aws.is_some() && !state.joined_aws
        || processes::of(state, step).any(|it| USES_AWS.of(it));
    step.definitions_run().all(|spec| spec.track)
        && !processes::of(state, step).any(|it| fact::ONLY_IN_AWS.of(it))
        && (!may_use_aws
            || has_called_aws(state, step) && processes::were_tracked_in_aws(state, step))
        && (has_written || processes::of(state, step).any(came_to_the_gateway))
}

/// Returns the digest of the step's cleanup, as the run file had it when the step last ran.
pub fn written_cleanup<'a>(state: &'a State, step: &'a Step) -> Option<&'a str> {
    processes::of(state, step).filter_map(|it| CLEANUP.of(it)).last()
}

/// Yields the step's resources, and those that a scan has put down to no step.
fn own_and_stepless<'a>(state: &'a State, step: &'a Step) -> impl Iterator<Item = &'a Resource> {
    state.resources.iter().filter(|it| it.step.is_none_or(|of| of == step.id))
}

/// Claims the cleanup's processes once all earlier ones of the step are gone. If those cannot be
/// stopped, the rest of the teardown says so.
fn claim<'a>(p: &mut Planner<'a>, step: &'a Step, deadline: Time) -> Progress<Time> {
    let state = p.state;
    match all(processes::of(state, step).map(|it| remove(p, it, deadline))) {
        Ok(()) => {}
        Err(halt) if halt.is_transient() => return Err(halt),
        Err(_) => return Ok(deadline),
    }
    let name = format!("{}#cleanup", step.spec.id);
    let address = Address { name, ..processes::address(state, step) };
    claims::add(p, step, &address, &Evidence::new(), Vec::new())
}

fn start<'a, T>(p: &mut Planner<'a>, step: &'a Step, cleanup: &Resource) -> Progress<T> {
    let state = p.state;
    let open_claim = open_claims::latest(state, step);
    let command = match program(p, step, open_claim)? {
        Ok(command) => command,
        Err(why) => return claims::release(p, cleanup, &why),
    };
    let marks = open_claim.map(|it| requests::marks(p, it)).unwrap_or_default();
    let number = state.resources_of(step).filter(|it| it.address.name == cleanup.address.name);
    let log_name = format!("{}-{}.cleanup-{}", state.opening.run, step.spec.id, number.count());
    let cluster =
        command.cluster.clone().or_else(|| only_cluster(state, step).filter(|_| command.track));
    let command = Arc::new(CommandWork {
        cluster,
        handed_out: open_claims::nonces(state, step),
        ..CommandWork::clone(&command)
    });
    claims::start_command(p, cleanup, Request::Run { command, marks, log_name })
}

/// A cleanup works where its step did, whichever context is current by now.
fn only_cluster(state: &State, step: &Step) -> Option<String> {
    let mut clusters =
        state.resources_of(step).filter_map(|resource| match &resource.address.place {
            Place::Cluster(name) => Some(name),
            _ => None,
        });
    clusters.next().filter(|first| clusters.all(|other| other == *first)).cloned()
}

/// Returns the command from the run file, or says why it is not to be run.
fn program(
    p: &mut Planner,
    step: &Step,
    open_claim: Option<&Resource>,
) -> Progress<Result<Arc<CommandWork>, String>> {
    if !p.state.salvaged.is_empty() {
        return Ok(Err("a salvage has another id than the run that the command is for".into()));
    }
    let cluster = step.spec.cluster.clone().map(Place::Cluster);
    let spared = own_and_stepless(p.state, step).find(|resource| {
        let place = &resource.address.place;
        let elsewhere = resource.step.is_none()
            && p.state.waived_places.contains(place)
            && Some(place) != cluster.as_ref();
        let could_be_cleaned_up =
            !unseen::is_entry(resource) || resource.address == unseen::cleanup_of(step);
        resource.standing == Standing::Waived && could_be_cleaned_up && !elsewhere
    });
    if let Some(spared) = spared {
        return Ok(Err(format!("{} is waived, and the command knows no waivers", spared.address)));
    }
    match attempt::work(p, step, open_claim, p.phase_began()) {
        Ok(work) => {
            let command = work.program().and_then(|it| it.cleanup.clone());
            Ok(command.ok_or_else(|| "the run file has none".into()))
        }
        Err(Halt::Unreadable(fault)) => Ok(Err(fault.to_string())),
        Err(halt) => Err(halt),
    }
}

/// Says whether a cleanup of the step was stopped, so that a request may still be on its way.
pub(crate) fn was_cut_short(state: &State, step: &Step) -> bool {
    let cleanups =
        processes::of(state, step).filter(|it| Some(it.recorded) > step.dismantled_since);
    let mut started = cleanups.filter_map(|it| Some((it, it.request.as_ref()?)));
    step.dismantled && started.any(|(it, run)| run.answer.is_none() || CUT_SHORT.of(it).is_some())
}
