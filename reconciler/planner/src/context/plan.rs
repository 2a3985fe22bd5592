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

/// Says whether the run is held when its steps are given up, instead of being torn down.
pub fn stays_up(state: &State) -> bool {
    let policy = &state.opening.policy;
    policy.keep || policy.keep_on_failure && (state.was_held || state.has_failed())
}
