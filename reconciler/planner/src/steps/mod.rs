//! How each kind of step advances, given its work.

mod approval;
pub(crate) mod attempts;
mod cdk;
pub mod check;
mod command;
pub mod drift;
pub(crate) mod external;
pub(crate) mod fence;
pub mod kubernetes;
pub mod object_update;
pub(crate) mod queue;
pub mod reuse;
pub mod shared_objects;
pub mod slots;
mod stack;
pub(crate) mod stack_update;
mod step_attempt;

use quittance_ledger::Evidence;
use quittance_replay::Step;

use self::approval::Details;
use crate::context::attempt::work;
use crate::context::{Planner, Progress};
use crate::ownership::open_claims;
use crate::world::Work;

trait StepRules {
    /// Takes the running attempt one move further, and returns its outputs once it has passed.
    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence>;

    /// Says what the step will do, for its approvers. The recorder masks the run's secrets in it.
    fn details(&self) -> Details;
}

fn rules(work: &Work) -> &dyn StepRules {
    match work {
        Work::Stack(work) => work,
        Work::Cdk(work) => work,
        Work::Kubernetes(work) => work,
        Work::Queue(work) => work,
        Work::Command(work) => work,
        Work::Check(work) => work,
    }
}

pub(crate) fn advance<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
    // The work can contain the open claim's mark, so the claim comes first.
    let claim = step.spec.open_claim.then(|| open_claims::claim(p, step)).transpose()?;
    rules(work(p, step, claim, step.started)?).advance(p, step)
}
