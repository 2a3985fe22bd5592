//! `plan`, `up --dry-run` and `teardown --dry-run`, which all get their answers from the loop's rules.
//!
//! A dry run has a state of its own. It folds in what the rules would record, and sends nothing.

mod deletions;
mod objects;
mod stacks;
mod steps;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use quittance_ledger::{Actor, Address, Event, ResourceId, StepDefinition, StepId, Time, evidence};
use quittance_replay::{Impossible, Stamp, State};

use self::steps::Deployment;
use crate::context::{
    Append, Goal, Halt, Kinds, Observations, Plan, Planner, Progress, Queries, Situation, at_rest,
};
use crate::steps::fence;
use crate::teardown::dry_run::SUPPOSED_CHANGED;
use crate::world::{Attempt, Fault, Work};

/// What would become of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Unchanged,
    /// A step would delete it and make it again.
    Replace,
    /// Another step would take it over.
    Move,
    /// A step would use it as it is, or create it if it is missing, and it would stay.
    Share,
    /// A step would fail, since a stranger has its name.
    Collides,
    Delete,
    /// Its stack would leave it, and the run would then delete it.
    Purge,
    /// Its stack would leave a snapshot of it as residue.
    Snapshot,
    /// It would outlive its stack as residue.
    Retain,
    /// It would stay as an exception.
    Keep,
    /// The files no longer have it, and it would stay until the end of the run.
    Spare,
    /// Its change or its deletion would be refused or held back.
    Blocked,
    /// It is a claim, which would be bound or released.
    Resolve,
    /// It is not the run's, and would be reported as residue.
    Report,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Its names and notes can hold secrets.
#[derive(Debug, Default)]
pub struct Forecast {
    /// Each step that is concerned, with what would become of which address.
    pub steps: BTreeMap<StepId, Vec<(Action, Address)>>,
    pub notes: Vec<String>,
}

impl Forecast {
    fn add(&mut self, step: StepId, action: Action, address: &Address) {
        self.steps.entry(step).or_default().push((action, address.clone()));
    }
}

#[derive(Debug)]
pub struct CannotForesee(pub String);

impl From<Impossible> for CannotForesee {
    fn from(impossible: Impossible) -> Self {
        Self(impossible.to_string())
    }
}

pub enum Next {
    Done(Forecast),
    /// The queries count as leaving after the event `seq`. With none, the dry run waits until `wake`.
    Ask {
        queries: Queries,
        seq: u64,
        wake: Option<Time>,
    },
}

pub struct DryRun {
    pub observations: Observations,
    state: State,
    kinds: Kinds,
    stage: Stage,
    /// What was settled up to this event is of no interest.
    since: u64,
    displaced: Vec<ResourceId>,
    forecast: Forecast,
}

#[derive(Clone, Copy)]
enum Stage {
    /// Clearing away what interrupted attempts have left.
    Fence {
        is_offline: bool,
    },
    Steps {
        is_offline: bool,
    },
    Deletions(Goal),
}

impl DryRun {
    /// In `state`, the run or its revision has begun and no step has. A step that is not among the
    /// `works` has files that cannot be read.
    pub fn of_steps(
        state: State,
        mut works: BTreeMap<StepId, Arc<Work>>,
        is_offline: bool,
    ) -> Self {
        let mut observations = Observations::default();
        for step in &state.steps {
            let work = works.remove(&step.id).ok_or_else(|| Fault::invalid("it has no files"));
            observations.begin::<Attempt>(step.id, Stamp { seq: u64::MAX, at: state.last_event });
            observations.end::<Attempt>(step.id, work, state.last_event);
        }
        Self { observations, ..Self::new(state, Stage::Fence { is_offline }) }
    }

    /// Of the whole run, or of the step `only` and those that need it.
    pub fn of_teardown(
        mut state: State,
        actor: Actor,
        only: Option<StepId>,
        discards: Vec<String>,
        now: Time,
    ) -> Result<Self, CannotForesee> {
        let events =
            state.arrival(actor).into_iter().chain([Event::Discarded { patterns: discards }]);
        { events }.try_for_each(|event| state.suppose(event, now))?;
        Ok(Self::new(state, Stage::Deletions(only.map_or(Goal::Teardown, Goal::TeardownStep))))
    }

    fn new(state: State, stage: Stage) -> Self {
        let (observations, displaced, forecast) = Default::default();
        Self {
            observations,
            since: state.head.seq,
            state,
            kinds: crate::kinds::built_in(),
            stage,
            displaced,
            forecast,
        }
    }

    /// The journal's clock never goes back, so the caller's starts no earlier than this.
    pub fn last_event(&self) -> Time {
        self.state.last_event
    }

    /// Goes as far as the observations allow.
    pub fn advance(&mut self, now: Time) -> Result<Next, CannotForesee> {
        loop {
            let (result, plan) = self.plan(now);
            self.observations.cleared.extend(plan.cleared);
            match (result, self.stage) {
                _ if !plan.appends.is_empty() => self.suppose(plan.appends, now)?,
                (Ok(_), Stage::Fence { is_offline }) => self.stage = Stage::Steps { is_offline },
                (Ok(Some(deployment)), _) if self.state.revision() > 1 => {
                    self.start_pruning(deployment, now)?
                }
                (Ok(Some(deployment)), _) => return Ok(Next::Done(deployment.forecast)),
                (Ok(None), _) => {
                    deletions::add_fates(&self.state, self.since, &mut self.forecast);
                    return Ok(Next::Done(std::mem::take(&mut self.forecast)));
                }
                (Err(Halt::Failed(why) | Halt::Stuck { what: why, .. }), _) => {
                    return Err(CannotForesee(why));
                }
                (Err(Halt::Unreadable(fault)), _) => return Err(CannotForesee(fault.to_string())),
                (Err(_), _) => {
                    return Ok(Next::Ask {
                        queries: plan.queries,
                        seq: self.state.head.seq,
                        wake: plan.wake,
                    });
                }
            }
        }
    }

    fn plan(&self, now: Time) -> (Progress<Option<Deployment>>, Plan) {
        let Self { state, observations, kinds, .. } = self;
        let busy = &Default::default();
        let mut planner =
            Planner::new(Situation { state, observations, kinds, busy, goal: Goal::Teardown, now });
        planner.is_dry_run = true;
        let p = &mut planner;
        let result = match self.stage {
            Stage::Fence { .. } => {
                at_rest(deletions::past_orders(p, fence::before_revision)).map(|()| None)
            }
            Stage::Steps { is_offline } => steps::foresee(p, is_offline).map(Some),
            Stage::Deletions(goal) => deletions::rehearse(p, goal, &self.displaced).map(|()| None),
        };
        (result, planner.plan)
    }

    fn suppose(&mut self, appends: Vec<Append>, now: Time) -> Result<(), CannotForesee> {
        appends.into_iter().try_for_each(|append| match append {
            Append::Event(event) => Ok(self.state.suppose(event, now)?),
            Append::Claim { address, .. } => {
                Err(CannotForesee(format!("a dry run claims {address}")))
            }
        })
    }

    fn start_pruning(&mut self, deployment: Deployment, now: Time) -> Result<(), CannotForesee> {
        let Deployment { forecast, written, of_commands, dropped, displaced, moved, .. } =
            deployment;
        for resource in written.into_iter().chain(of_commands) {
            let facts = evidence([SUPPOSED_CHANGED.set()]);
            self.state.suppose(Event::Noted { resource, facts }, now)?;
        }
        (self.forecast, self.displaced) = (forecast, displaced);
        self.stage = Stage::Deletions(Goal::Run);
        Ok(self.state.suppose_pruning(&dropped, &moved, now)?)
    }
}

/// Orders the steps' positions so that each follows all that it needs, and otherwise as written.
pub fn in_order<'a>(steps: impl Iterator<Item = &'a StepDefinition>) -> Vec<usize> {
    let steps = Vec::from_iter(steps);
    let (mut order, mut placed) = (Vec::new(), vec![false; steps.len()]);
    let is_ready = |placed: &[bool], index: &usize| {
        !placed[*index] && steps[*index].needs.iter().all(|it| placed[it.0 as usize])
    };
    while let Some(next) = (0..steps.len()).find(|index| is_ready(&placed, index)) {
        order.push(next);
        placed[next] = true;
    }
    order
}
