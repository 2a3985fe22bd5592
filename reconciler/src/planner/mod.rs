//! Decides what to do next from the state, the looks taken, the goal and the time. No I/O.

mod aftermath;
mod check;
mod comeback;
mod command;
mod dependants;
mod inventory;
mod keep;
mod kin;
mod looks;
mod masked;
mod members;
mod objects;
mod ownership;
mod progress;
mod proof;
mod queue;
mod removal;
mod requests;
mod stack;
mod steps;
mod teardown;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use quittance_ledger::{
    Address, Event, Evidence, Outcome, Place, ResourceId, RunState, StepId, Time,
};
use quittance_replay::{Resource, Stamp, State, Step};

pub(crate) use inventory::baseline_key;
pub(crate) use keep::{is_retained, kept_by};
pub(crate) use looks::{Looks, Topic};
use progress::{Halt, Progress};
pub(crate) use proof::{scan_of, unfinished};
pub(crate) use requests::{is_furnished, name_advice};
pub(crate) use steps::attempt_of;

use crate::cloud::{Question, Request, Sighting, Target};

/// What a writer is there to achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The remaining steps, then teardown and proof unless the run is to be kept.
    Run,
    /// As `Run`, but with the remaining steps given up.
    Abort,
    /// Stop as soon as no request is under way.
    Suspend,
    Teardown,
    /// Take down one step and what depends on it.
    TeardownStep(StepId),
    Prove,
    /// Start an attempt of an engine's step.
    Claim(StepId),
    Finish(StepId, Outcome),
    /// Wait for the engine's next call.
    Hold,
}

/// If there are records, nothing else in the plan counts: they change what is to be done.
#[derive(Default)]
pub(crate) struct Plan {
    pub records: Vec<Record>,
    pub orders: Vec<Order>,
    pub questions: Vec<(Topic, Question)>,
    /// When to plan again even if nothing has answered.
    pub wake: Option<Time>,
    /// What each step is waiting for.
    pub waits: BTreeMap<String, String>,
    pub stop: Option<Stop>,
    /// For [`Looks::cleared`].
    pub cleared: Vec<(StepId, Stamp)>,
}

pub(crate) enum Record {
    Event(Event),
    /// A claim that still needs its random nonce.
    Claim {
        step: StepId,
        address: Address,
        open_since: Vec<(Place, Time)>,
        facts: Evidence,
    },
}

pub(crate) struct Order {
    pub resource: ResourceId,
    pub target: Target,
    pub request: Request,
}

#[derive(Clone, Copy)]
pub(crate) struct Stop {
    /// Unless a verdict ends the run.
    pub state: RunState,
    pub with_verdict: bool,
}

/// What the planner is given.
#[derive(Clone, Copy)]
pub(crate) struct Situation<'a> {
    pub state: &'a State,
    pub looks: &'a Looks,
    /// The resources with a request under way.
    pub busy: &'a HashSet<ResourceId>,
    pub goal: Goal,
    pub now: Time,
}

struct Planner<'a> {
    state: &'a State,
    looks: &'a Looks,
    busy: &'a HashSet<ResourceId>,
    goal: Goal,
    now: Time,
    plan: Plan,
    /// When waiting for the resources at hand turns into giving up on them.
    limit: Time,
    removals: HashMap<ResourceId, Progress>,
    /// By step, how its teardown stands and when the last of it and its dependants was settled.
    dismantlings: Vec<Option<(Progress, Time)>>,
    /// By cluster, the dependants of the run's objects that are marked for another run.
    traced: HashMap<Place, Progress<Vec<&'a Sighting>>>,
    asked: HashSet<Topic>,
    /// The resources and addresses that this plan already has a record or an order for.
    handled: HashSet<ResourceId>,
    added: HashSet<(Address, String)>,
    /// Failed looks at things that are settled, which spoil the scan of their place.
    doubts: BTreeMap<Place, String>,
    index: OnceCell<ownership::Index<'a>>,
}

pub(crate) fn plan(Situation { state, looks, busy, goal, now }: Situation) -> Plan {
    let mut planner = Planner {
        state,
        looks,
        busy,
        goal,
        now,
        plan: Plan::default(),
        limit: now,
        removals: HashMap::default(),
        dismantlings: Vec::new(),
        traced: HashMap::default(),
        asked: HashSet::default(),
        handled: HashSet::default(),
        added: HashSet::default(),
        doubts: BTreeMap::new(),
        index: OnceCell::new(),
    };
    let stop = planner.pursue().ok();
    Plan {
        stop: stop.filter(|_| busy.is_empty() && planner.plan.orders.is_empty()),
        ..planner.plan
    }
}

impl Stop {
    const HELD: Self = Self { state: RunState::Held, with_verdict: false };
    const SUSPENDED: Self = Self { state: RunState::Interrupted, with_verdict: false };
    /// Resumable, and not shown to be clean.
    const BLOCKED: Self = Self { state: RunState::Interrupted, with_verdict: true };
}

impl<'a> Planner<'a> {
    fn pursue(&mut self) -> Progress<Stop> {
        let state = self.state;
        if self.goal == Goal::Suspend {
            return Ok(Stop::SUSPENDED);
        }
        let waited = self.pause_until(state.predecessor_deadline);
        self.report(
            "run",
            waited.map_err(|_| Halt::waiting("the last writer's requests to expire")),
        )?;
        let given_up =
            |step: &Step| step.finish.as_ref().is_some_and(|it| it.reason == teardown::GIVEN_UP);
        match self.goal {
            Goal::Hold => Ok(Stop::HELD),
            Goal::Prove => self.conclude(),
            Goal::Claim(step) => self.start_external(state.step(step)),
            Goal::Finish(step, outcome) => self.finish_external(state.step(step), outcome),
            _ if state.is_torn_down() => self.conclude(),
            Goal::Teardown => self.start_teardown(None),
            Goal::TeardownStep(step) => self.tear_down_step(step),
            _ if state.teardown.is_some() => self.tear_down_partly(),
            goal if goal == Goal::Abort || state.steps.iter().any(given_up) => {
                self.start_teardown(state.opening.policy.keep.then(Vec::new))
            }
            _ => self.run_steps(),
        }
    }

    fn record<T>(&mut self, event: Event) -> Progress<T> {
        self.plan.records.push(Record::Event(event));
        Err(Halt::Pending)
    }

    /// At most one event a plan concerns each resource, so that none rests on a stale state.
    fn record_on<T>(&mut self, resource: &Resource, event: Event) -> Progress<T> {
        if self.handled.insert(resource.id) { self.record(event) } else { Err(Halt::Pending) }
    }

    /// Records the facts that the resource does not have yet.
    fn note<const N: usize>(&mut self, resource: &Resource, facts: [(&str, &str); N]) -> Progress {
        if facts.iter().all(|(name, value)| resource.fact(name) == Some(value)) {
            return Ok(());
        }
        let facts = quittance_ledger::evidence(facts);
        self.record_on(resource, Event::Noted { resource: resource.id, facts })
    }

    fn pause_until(&mut self, time: Time) -> Progress {
        if self.now >= time {
            return Ok(());
        }
        self.plan.wake = Some(self.plan.wake.map_or(time, |wake| wake.min(time)));
        Err(Halt::Pending)
    }

    /// Shows the user what `who` is waiting for.
    fn report<T>(&mut self, who: &str, progress: Progress<T>) -> Progress<T> {
        if let Err(Halt::Waiting(reason)) = &progress {
            self.plan.waits.insert(who.into(), reason.clone());
        }
        progress
    }
}
