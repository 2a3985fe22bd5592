//! What goes into a plan and what comes out of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use quittance_ledger::{
    Address, Event, Evidence, Outcome, Place, ResourceId, RunState, StepId, Time,
};
use quittance_replay::{Stamp, State};

use super::{Kinds, Observations, Queries};
use crate::world::{Refusal, Request, Target, ToolRequest};

/// What a writer attaches to a run for.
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

/// All that the planner is given.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub state: &'a State,
    pub observations: &'a Observations,
    pub kinds: &'a Kinds,
    /// The resources with a request under way.
    pub busy: &'a HashSet<ResourceId>,
    pub goal: Goal,
    /// By the writer's clock.
    pub now: Time,
}

/// What to do next. If there are appends, nothing else counts, since they change the state that the
/// rest was decided on.
#[derive(Default)]
pub struct Plan {
    pub appends: Vec<Append>,
    /// Requests to send, each once its intent is durable.
    pub orders: Vec<Order>,
    /// Tracked commands' requests to turn down.
    pub refusals: Vec<(Arc<ToolRequest>, Refusal)>,
    /// Queries to start. Their answers reach a later plan.
    pub queries: Queries,
    /// When the next plan is due, even if nothing has answered.
    pub wake: Option<Time>,
    /// What each step is waiting for, to show the user.
    pub waits: BTreeMap<String, String>,
    /// What the user should be told about a resource, once.
    pub notices: BTreeMap<ResourceId, String>,
    /// Set once the writer has gone as far as it can.
    pub stop: Option<Stop>,
    /// Additions to [`Observations::cleared`].
    pub cleared: Vec<(StepId, Stamp)>,
}

#[derive(Debug)]
pub enum Append {
    Event(Event),
    /// Becomes a `Claimed` event once it has a nonce, which a pure function cannot draw.
    Claim {
        step: StepId,
        address: Address,
        /// From when others may use the claim's mark, by each server's clock.
        open_since: Vec<(Place, Time)>,
        facts: Evidence,
    },
}

#[derive(Debug)]
pub struct Order {
    pub resource: ResourceId,
    pub target: Target,
    pub request: Request,
    /// The request has a time limit of its own, so `request_timeout` does not cut it short.
    pub has_own_limit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    /// The state that the run rests in, unless a verdict ends it.
    pub state: RunState,
    pub with_verdict: bool,
}

impl Stop {
    pub(crate) const KEPT: Self = Self { state: RunState::Held, with_verdict: false };
    pub(crate) const SUSPENDED: Self = Self { state: RunState::Interrupted, with_verdict: false };
    /// The run can be resumed, and has not been shown to be clean.
    pub(crate) const UNPROVEN: Self = Self { state: RunState::Interrupted, with_verdict: true };
}

/// Says whether the run is held when its steps are given up, instead of being torn down.
pub fn stays_up(state: &State) -> bool {
    let policy = &state.opening.policy;
    policy.keep || policy.keep_on_failure && (state.was_held || state.has_failed())
}
