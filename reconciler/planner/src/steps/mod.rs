//! How each kind of step advances, given its work.

mod approval;
pub(crate) mod attempts;
mod cdk;
pub mod check;
mod command;
pub mod drift;
pub(crate) mod external;
mod fence;
pub mod kubernetes;
mod queue;
pub mod reuse;
pub mod shared_objects;
pub mod slots;
mod stack;
mod stack_update;
mod step_attempt;

use std::sync::Arc;

use quittance_ledger::{Address, Evidence};
use quittance_replay::Step;

use self::approval::Details;
use crate::context::attempt::work;
use crate::context::{Planner, Progress};
use crate::ownership::open_claims;
use crate::world::{CommandWork, StackWork};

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
    fn stacks(&self) -> &[Arc<StackWork>] {
        &[]
    }

    /// Returns the local program that the step starts.
    fn program(&self) -> Option<&CommandWork> {
        None
    }
}

pub(crate) fn advance<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
    // The work can contain the open claim's mark, so the claim comes first.
    let claim = step.spec.open_claim.then(|| open_claims::claim(p, step)).transpose()?;
    work(p, step, claim, step.started)?.rules().advance(p, step)
}
