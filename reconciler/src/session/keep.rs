//! Refusing a `keep` that could not be honoured, before anything is made.

use quittance_ledger::fact::Policy;
use quittance_planner::keep_and_shared::keep::{declared_members, names_a_record};
use quittance_planner::world::Work;
use quittance_replay::State;

use crate::Error;
use crate::runfile::{Blueprint, suggest};
use quittance_planner::preview::in_order;

/// Fails unless each entry of each `keep` means a member that its stack leaves behind. `works` are
/// the steps' trials, and `revised` is the environment that they would revise.
pub(super) fn require_keepable(
    blueprint: &Blueprint,
    works: &[Work],
    revised: Option<&State>,
) -> Result<(), Error> {
    let steps = &blueprint.steps;
    let stacks =
        Vec::from_iter(in_order(steps.iter()).into_iter().flat_map(|step| works[step].stacks()));
    for (step, work) in steps.iter().zip(works) {
        let own = work.stacks();
        // Another step may deploy the same stack, and the last template decides.
        let versions = stacks.iter().filter(|it| own.iter().any(|own| own.address == it.address));
        let could_hide = own.is_empty()
            || versions.clone().any(|it| it.declared.has_more() || !it.declared.is_read);
        for entry in &step.keep {
            let policies = Vec::from_iter(own.iter().filter_map(|stack| {
                let same = versions.clone().filter(|it| it.address == stack.address);
                same.flat_map(|it| declared_members(entry, it))
                    .last()
                    .map(|(_, member)| member.deletion_policy)
            }));
            let why = if policies.contains(&Policy::Delete) {
                "which its stack would delete; give it `DeletionPolicy: Retain` and `UpdateReplacePolicy: Retain` in the template".into()
            } else if policies.is_empty()
                && !could_hide
                && !revised.is_some_and(|state| names_a_record(state, entry))
            {
                let members = versions.clone().flat_map(|it| it.declared.members.keys());
                format!(
                    "which is the logical id of no member; {}",
                    suggest(entry, members.map(String::as_str))
                )
            } else {
                continue;
            };
            let place = blueprint.position_of(&format!("id: {}", step.id));
            let mistake = format!("{place}: `keep` of step {} names {entry}, {why}", step.id);
            return Err(Error::Input(blueprint.secrets().mask_name(&mistake)));
        }
    }
    Ok(())
}
