//! What goes into a plan and what comes out of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use quittance_ledger::{
    Address, Event, Evidence, Outcome, Place, Purpose, ResourceId, RunState, StepId, Time,
};
use quittance_replay::{Stamp, State, Step};

use crate::context::{Halt, Observations, Planner, Progress, Queries};
use crate::kinds::Kinds;
use crate::steps::{attempts, external};
use crate::world::{Refusal, Request, Target, ToolRequest};
use crate::{proof, teardown, tracking};

/// A writer attaches to a run in order to achieve this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Run the remaining steps, and then tear down and prove unless the run is to be kept.
    Run,
    /// Do as for `Run`, but give up the remaining steps.
    Abort,
    /// Stop as soon as no request is under way.
    Suspend,
    /// Take down the whole run, and prove it.
    Teardown,
    /// Take down one step and what depends on it.
    TeardownStep(StepId),
    /// Find out what is left, and change nothing.
    Prove,
    /// Start an attempt of an engine's step.
    Claim(StepId),
    /// End the attempt of an engine's step.
    Finish(StepId, Outcome),
    /// Wait for the engine's next call.
    Hold,
}

/// Decides what resuming the run means now. A kept or closed run is left alone, except that a
/// closed proof of an account is repeated, and so is a pruning that was stuck.
pub fn resumption(state: &State) -> Option<(Purpose, Goal)> {
    let opening = &state.opening;
    match state.run_state(false) {
        RunState::Closed if opening.policy.account_wide => Some((Purpose::Prove, Goal::Prove)),
        RunState::Held if state.is_pruning() => Some((Purpose::Run, Goal::Run)),
        RunState::Held | RunState::Closed => None,
        // The steps cannot go on, and only a person ends a run that is meant to stay up.
        _ if !state.waived_places.is_empty() && stays_up(state) && !state.is_torn_down() => None,
        _ if !state.waived_places.is_empty() => Some((Purpose::Teardown, Goal::Teardown)),
        _ if opening.policy.engine_driven && state.teardown.is_none() => {
            Some((Purpose::Run, Goal::Hold))
        }
        _ => Some((Purpose::Run, Goal::Run)),
    }
}

/// Says whether the run is held when its steps are given up, instead of being torn down.
pub fn stays_up(state: &State) -> bool {
    let policy = &state.opening.policy;
    policy.keep || policy.keep_on_failure && (state.was_held || state.has_failed())
}

/// This is all that the planner is given.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    /// The journal says this.
    pub state: &'a State,
    /// These are the answers that this writer has had.
    pub observations: &'a Observations,
    /// These are the rules of each kind of resource.
    pub kinds: &'a Kinds,
    /// These resources have a request under way.
    pub busy: &'a HashSet<ResourceId>,
    /// The writer is there for this.
    pub goal: Goal,
    /// The writer's clock shows this time.
    pub now: Time,
}

/// This is what to do next. If there are appends, nothing else counts, since they change the state
/// that the rest was decided on.
#[derive(Default)]
pub struct Plan {
    /// These go into the journal.
    pub appends: Vec<Append>,
    /// These are sent, each once its intent is durable.
    pub orders: Vec<Order>,
    /// These requests of tracked commands are turned down.
    pub refusals: Vec<(Arc<ToolRequest>, Refusal)>,
    /// These are asked.
    pub queries: Queries,
    /// The next plan is due then, even if nothing has answered.
    pub wake: Option<Time>,
    /// This tells the user what each step is waiting for.
    pub waits: BTreeMap<String, String>,
    /// The writer has gone as far as it can.
    pub stop: Option<Stop>,
    /// These go into [`Observations::cleared`].
    pub cleared: Vec<(StepId, Stamp)>,
}

/// This is to be added to the journal.
#[derive(Debug)]
pub enum Append {
    /// The event is complete.
    Event(Event),
    /// This becomes a `Claimed` event once it has a nonce, which a pure function cannot draw.
    Claim {
        /// This step claims.
        step: StepId,
        /// It claims this address.
        address: Address,
        /// Others may use the claim's mark from these times on, each by its server's clock.
        open_since: Vec<(Place, Time)>,
        /// These are recorded with the claim.
        facts: Evidence,
    },
}

/// This request is to be sent.
#[derive(Debug)]
pub struct Order {
    /// The request changes this resource.
    pub resource: ResourceId,
    /// The driver needs this much of the resource.
    pub target: Target,
    /// This is the change.
    pub request: Request,
    /// The request has a time limit of its own, so `request_timeout` does not cut it short.
    pub has_own_limit: bool,
}

/// The writer stops like this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    /// The run rests in this state, unless a verdict ends it.
    pub state: RunState,
    /// The stop states a verdict.
    pub with_verdict: bool,
}

impl Stop {
    pub(crate) const KEPT: Self = Self { state: RunState::Held, with_verdict: false };
    pub(crate) const SUSPENDED: Self = Self { state: RunState::Interrupted, with_verdict: false };
    /// The run can be resumed, and has not been shown to be clean.
    pub(crate) const UNPROVEN: Self = Self { state: RunState::Interrupted, with_verdict: true };
}

/// Decides what to do next.
pub fn plan(situation: Situation) -> Plan {
    let mut planner = Planner::new(situation);
    // A command that is being stopped may still tidy up, so it is served whatever the goal.
    tracking::serve_all(&mut planner);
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
        Goal::TeardownStep(step) => teardown::start_at_step(p, step),
        _ if state.teardown.is_some() => teardown::continue_partial(p),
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
