//! From a writer's goal to the rules that pursue it.

use quittance_ledger::{Outcome, Purpose};
use quittance_replay::{State, Step};

use crate::context::{
    Goal, Halt, Plan, Planner, Progress, Situation, Stop, all, at_rest, stays_up,
};
use crate::steps::{attempts, external};
use crate::teardown;
use crate::teardown::order::take_down_steps;
use crate::teardown::removal::remove;
use crate::world::processes;
use crate::{command_requests, proof, pruning};
use quittance_replay::RunStanding;

/// Decides what resuming the run means now. A kept or closed run is left alone, except that a
/// closed proof of an account is repeated, and so is a pruning that was stuck.
pub fn resumption(state: &State) -> Option<(Purpose, Goal)> {
    let opening = &state.opening;
    match state.standing() {
        RunStanding::Closed(_) if opening.policy.account_wide => {
            Some((Purpose::Prove, Goal::Prove))
        }
        RunStanding::StuckPruning => Some((Purpose::Run, Goal::Run)),
        RunStanding::Held(_) | RunStanding::Closed(_) => None,
        // The steps cannot go on, and only a person ends a run that is meant to stay up.
        _ if !state.waived_places.is_empty() && stays_up(state) && !state.is_torn_down() => None,
        _ if !state.waived_places.is_empty() => Some((Purpose::Teardown, Goal::Teardown)),
        _ if opening.policy.engine_driven && state.teardown.is_none() => {
            Some((Purpose::Run, Goal::Hold))
        }
        _ => Some((Purpose::Run, Goal::Run)),
    }
}

pub fn plan(situation: Situation) -> Plan {
    let mut planner = Planner::new(situation);
    // A command that is being stopped may still tidy up, so it is served whatever the goal.
    command_requests::serve_all(&mut planner);
    let stop = pursue(&mut planner).ok();
    let idle = situation.busy.is_empty() && planner.plan.orders.is_empty();
    Plan { stop: stop.filter(|_| idle), ..planner.plan }
}

fn pursue(p: &mut Planner) -> Progress<Stop> {
    let state = p.state;
    if p.goal == Goal::Suspend {
        return Ok(Stop::SUSPENDED);
    }
    let waited = p.pause_until(state.predecessor_deadline);
    p.report("run", waited.map_err(|_| Halt::waiting("the last writer's requests to expire")))?;
    let given_up = |step: &Step| step.finish.as_ref().is_some_and(|finish| finish.given_up);
    match p.goal {
        Goal::Hold => Ok(Stop::KEPT),
        Goal::Prove => proof::conclude(p),
        Goal::Claim(step) => external::start(p, state.step(step)),
        Goal::Finish(step, outcome) => external::finish(p, state.step(step), outcome),
        _ if state.is_torn_down() => proof::conclude(p),
        Goal::Teardown => teardown::start(p, None),
        Goal::TeardownStep(step) => {
            teardown::start_at_step(p, step).and_then(|()| continue_partial(p))
        }
        _ if state.teardown.is_some() => continue_partial(p),
        // A signal does not stop a pruning, any more than a teardown.
        _ if state.environment.is_some() && state.outcome() == Some(Outcome::Passed) => {
            attempts::run_steps(p)
        }
        goal if goal == Goal::Abort || state.steps.iter().any(given_up) => {
            teardown::start(p, stays_up(state).then(Vec::new))
        }
        _ => attempts::run_steps(p),
    }
}

fn continue_partial(p: &mut Planner) -> Progress<Stop> {
    all([take_down_steps(p), stop_commands(p)])?;
    if p.state.scans.is_empty() {
        if p.state.is_pruning() {
            pruning::conclude(p)?;
        }
        let doubts = proof::take_doubts(p);
        proof::record(p, doubts)?;
    }
    Ok(Stop::KEPT)
}

/// Only this machine can prove an interrupted command gone, and another may take the run up again.
fn stop_commands(p: &mut Planner) -> Progress {
    let (state, deadline) = (p.state, p.phase_began().at + p.teardown_timeout());
    let staying = state.steps.iter().filter(|step| !step.dismantled);
    let unsettled = staying.flat_map(|step| processes::of(state, step));
    let unsettled =
        unsettled.filter(|it| !it.standing.is_settled() && processes::are_here(state, it));
    all(unsettled.map(|processes| at_rest(remove(p, processes, deadline))))
}
