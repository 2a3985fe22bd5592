//! What `keep` and other run-file keys let stay. The loop and the dry runs all ask here.

use std::sync::Arc;

use quittance_ledger::Place;
use quittance_ledger::fact::{self};
use quittance_replay::{Resource, State, Step};

use super::shared;
use crate::context::{Halt, Planner, Progress};
use crate::world::DeclaredMember;
use crate::world::{StackWork, members};

/// Returns the run-file key that spares the resource, if one does.
pub(crate) fn kept_by(p: &Planner, resource: &Resource) -> Option<&'static str> {
    let can_be_shared =
        matches!(resource.address.place, Place::Cluster(_)) || resource.is_made_by_a_call();
    let is_shared = || can_be_shared && shared::spares(p.state, resource);
    (is_kept(p.state, resource).then_some("keep"))
        .or_else(|| is_shared().then_some("shared"))
        .or_else(|| p.rules(resource).kept_by(p.state, resource))
}

/// Says whether a `keep` names the member, or the nested stack that it stays with.
pub(crate) fn is_kept(state: &State, resource: &Resource) -> bool {
    let stack = resource.parent().map(|parent| state.resource(parent));
    let mut keep = state.keepers(resource).flat_map(|step| &step.keep);
    fact::LOGICAL_ID.of(resource).is_some()
        && (keep.any(|entry| entry_matches(state, entry, resource))
            || stack.is_some_and(|stack| members::is_retained(stack) && is_kept(state, stack)))
}

fn entry_matches(state: &State, entry: &str, member: &Resource) -> bool {
    let stack = member.parent().map(|parent| state.resource(parent));
    let mut stack_names = Vec::from_iter(stack.into_iter().flat_map(|it| fact::ARTIFACT.of(it)));
    if stack_names.is_empty() {
        stack_names.extend(stack.and_then(|it| fact::LOGICAL_ID.of(it)));
    }
    fact::LOGICAL_ID.of(member).is_some_and(|id| names_member(entry, id, &stack_names))
}

/// Lists the members of the stack's template that an entry of a `keep` means.
pub fn declared_members<'a>(
    entry: &'a str,
    stack: &'a StackWork,
) -> impl Iterator<Item = (&'a String, &'a DeclaredMember)> {
    let stack_names = Vec::from_iter(fact::ARTIFACT.of(&stack.facts));
    stack.declared.members.iter().filter(move |(id, _)| names_member(entry, id, &stack_names))
}

/// Says whether an entry of a `keep` means something that one of the run's stacks has or has had.
pub fn names_a_record(state: &State, entry: &str) -> bool {
    state.resources.iter().any(|resource| entry_matches(state, entry, resource))
}

/// Fails if an entry of the step's `keep` means nothing, which a macro or a nested stack can hide
/// until `stacks` are deployed.
pub(crate) fn require_members(p: &Planner, step: &Step, stacks: &[Arc<StackWork>]) -> Progress {
    let could_hide =
        stacks.iter().any(|stack| stack.declared.has_more()) || !step.pinned_inputs.is_empty();
    let matches_nothing = |entry: &&String| {
        stacks.iter().all(|stack| declared_members(entry, stack).next().is_none())
            && !names_a_record(p.state, entry)
    };
    match step.spec.keep.iter().filter(|_| could_hide).find(matches_nothing) {
        Some(entry) => Err(Halt::Failed(format!(
            "`keep` names {entry}, and no stack has such a member; correct it"
        ))),
        None => Ok(()),
    }
}

/// Says whether one entry of a `keep` means this member of a stack that has these names.
pub(crate) fn names_member(entry: &str, logical_id: &str, stack_names: &[&str]) -> bool {
    // A CDK stack's own name may have slashes, and a path to a nested stack ends in its id.
    let is_stack = |path: &str| {
        stack_names.iter().any(|it| *it == path || path.rsplit('/').next() == Some(it))
    };
    entry == logical_id
        || entry.rsplit_once('/').is_some_and(|(path, id)| id == logical_id && is_stack(path))
}
