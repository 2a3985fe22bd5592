//! A `cdk` step: publish the app's assets, and then deploy its stacks in their order.
//!
//! `cdk deploy` is never run, because it can delete a failed stack of the same name by itself.

use quittance_ledger::{Address, Evidence, Origin, fact};
use quittance_replay::Step;

use super::approval::Details;
use super::{StepRules, attempts, command, stack};
use crate::context::{Halt, Planner, Progress, all, attempt};
use crate::keep_and_shared::keep;
use crate::ownership;
use crate::teardown::removal;
use crate::world::{CdkWork, Marks, Sighting};

impl StepRules for CdkWork {
    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
        attempts::pin_inputs(p, step, &self.pins)?;
        if let Some(command) = &self.publish {
            all(self.assets.iter().map(|asset| except_asset(p, step, asset)))?;
            let marks = Marks::new(&p.state.opening.uid, "");
            if let Some(why) = fact::FAILURE.of(command::run(p, step, command, marks)?) {
                return Err(Halt::Failed(format!("publishing assets: {why}")));
            }
        }
        let (mut outputs, mut deployed) = (Evidence::new(), vec![false; self.stacks.len()]);
        all(self.stacks.iter().enumerate().map(|(index, work)| {
            if work.after.iter().all(|earlier| deployed[*earlier]) {
                outputs.extend(stack::deploy(p, step, work)?);
                deployed[index] = true;
            }
            Ok(())
        }))?;
        keep::require_members(p, step, &self.stacks).map(|()| outputs)
    }

    fn details(&self) -> Details {
        self.stacks.iter().flat_map(StepRules::details).collect()
    }
}

/// An asset stays, so it is on record as an exception before it is uploaded.
fn except_asset(p: &mut Planner, step: &Step, address: &Address) -> Progress {
    if let Some(asset) = p.state.known(address, &address.name) {
        return removal::remove(p, asset, attempt::deadline(p, step));
    }
    let why = "a published CDK asset, shared by content with other deployments";
    let asset = Sighting::new(address.clone(), &address.name, None).with([fact::EXCEPTION.is(why)]);
    ownership::found(p, Origin::Sighted { step: Some(step.id) }, &asset)
}
