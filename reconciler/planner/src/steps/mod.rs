//! How each kind of step advances, given its work.

pub(crate) mod approval;
pub(crate) mod attempts;
pub mod cdk;
pub mod check;
pub mod command;
pub mod drift;
pub(crate) mod external;
mod fence;
pub mod kubernetes;
pub mod queue;
pub mod reuse;
pub mod slots;
pub mod stack;
mod stack_update;
mod step_attempt;

use std::sync::Arc;

use quittance_ledger::{Address, Evidence, Rules, StepId};
use quittance_replay::{Outputs, Resource, Stamp, State, Step};
use serde_json::Value;

use self::approval::Details;
use crate::context::{Freshness, Planner, Progress};
use crate::kinds::open_claim;
use crate::ownership::claims;
use crate::world::{Cause, Marks, Query};

/// The work of each kind of step implements this.
pub trait StepRules {
    /// Takes the running attempt one move further, and returns its outputs once it has passed.
    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence>;

    /// Says what the step will do, for its approvers. The recorder masks the run's secrets in it.
    fn details(&self) -> Details;

    /// Lists the addresses that the step is known to claim, each with the facts that a read needs.
    fn claims(&self) -> Vec<(&Address, &Evidence)> {
        Vec::new()
    }

    /// Lists the stacks that the step deploys.
    fn stacks(&self) -> &[Arc<stack::StackWork>] {
        &[]
    }

    /// Returns the local program that the step starts.
    fn program(&self) -> Option<&command::CommandWork> {
        None
    }
}

/// One attempt of a step is to do this, with every reference filled in.
#[derive(Debug)]
pub enum Work {
    /// It deploys one stack.
    Stack(Arc<stack::StackWork>),
    /// It deploys the stacks of a CDK app.
    Cdk(cdk::CdkWork),
    /// It applies manifests.
    Kubernetes(kubernetes::KubernetesWork),
    /// It submits a record to a queue.
    Queue(queue::QueueWork),
    /// It runs a program.
    Command(Arc<command::CommandWork>),
    /// It reads something back.
    Check(Arc<check::CheckWork>),
}

impl Work {
    /// Returns the rules of the step's kind.
    pub fn rules(&self) -> &dyn StepRules {
        match self {
            Self::Stack(work) => work,
            Self::Cdk(work) => work,
            Self::Kubernetes(work) => work,
            Self::Queue(work) => work,
            Self::Command(work) => work,
            Self::Check(work) => work,
        }
    }
}

/// One conditional request creates this.
#[derive(Debug)]
pub struct Creation {
    /// It is created here.
    pub address: Address,
    /// The request carries this.
    pub body: Arc<Value>,
    /// These are recorded with its claim.
    pub facts: Evidence,
}

/// Asks for the work of this attempt, which follows from the run file and these.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// The attempt is one of this step.
    pub step: StepId,
    /// The run file knows the step by this id.
    pub id: String,
    /// It is the attempt of this number, counted from 1.
    pub number: u32,
    /// It started under these rules.
    pub rules: Rules,
    /// The steps that have passed gave these.
    pub outputs: Outputs,
    /// These are the run's marks, with the nonce of the attempt's open claim if it has one.
    pub marks: Marks,
    /// The run is an environment, so a later revision must be able to tell what has changed.
    pub revisable: bool,
    /// The run has pinned these inputs so far, each with its digest.
    pub pins: Vec<(String, String)>,
}

impl Attempt {
    /// Describes the step's latest attempt, as far as that can be done without its open claim.
    pub fn latest(state: &State, step: &Step) -> Self {
        let pins = state.steps.iter().flat_map(|it| &it.pinned_inputs).chain(&state.opening.inputs);
        Self {
            step: step.id,
            id: step.spec.id.clone(),
            number: step.attempt,
            revisable: state.environment.is_some(),
            rules: step.rules,
            outputs: outputs(state),
            marks: Marks::new(&state.opening.uid, ""),
            pins: pins.map(|(name, digest)| (name.clone(), digest.clone())).collect(),
        }
    }

    /// Describes the step's next attempt, supposing that the others give the outputs that they did.
    pub fn next(state: &State, step: &Step) -> Self {
        let (number, outputs) = (step.attempt + 1, outputs_of(state, Step::has_ever_passed));
        Self { number, rules: Rules::CURRENT, outputs, ..Self::latest(state, step) }
    }
}

impl Query for Attempt {
    type Subject = StepId;
    type Answer = Arc<Work>;

    fn messages(_: &mut Arc<Work>) -> Vec<&mut Cause> {
        Vec::new()
    }
}

pub(crate) fn advance<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
    // The work can contain the open claim's mark, so the claim comes first.
    let claim = step.spec.open_claim.then(|| open_claim::claim(p, step)).transpose()?;
    work(p, step, claim, step.started)?.rules().advance(p, step)
}

/// Returns the work of the step's latest attempt, as the run file gave it after `since`.
pub(crate) fn work<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    open_claim: Option<&Resource>,
    since: Stamp,
) -> Progress<&'a Arc<Work>> {
    p.observe(step.id, Freshness::after(since), |p| {
        let attempt = Attempt::latest(p.state, step);
        Attempt { marks: open_claim.map_or(attempt.marks, |it| claims::marks(p, it)), ..attempt }
    })
}

/// Returns the work that the step's next attempt would have, if the others gave their last outputs.
pub(crate) fn next_work<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    fresh: Freshness,
) -> Progress<&'a Arc<Work>> {
    p.observe(step.id, fresh, |p| Attempt {
        marks: Marks::new(&p.state.opening.uid, "not-known-yet"),
        ..Attempt::next(p.state, step)
    })
}

/// A teardown may follow a revision that never reached a step, whose earlier outputs then stand.
pub(crate) fn outputs(state: &State) -> Outputs {
    outputs_of(state, if state.teardown.is_some() { Step::has_ever_passed } else { Step::passed })
}

fn outputs_of(state: &State, counts: fn(&Step) -> bool) -> Outputs {
    let passed = state.current_steps().filter(|step| counts(step));
    passed.map(|step| (step.spec.id.clone(), step.outputs.clone())).collect()
}
