//! What the run file lets stay. The loop, `plan` and `teardown --dry-run` all ask here.

use quittance_replay::{Resource, State};

use crate::{Planner, fact, members};

/// Returns the run-file key that spares the resource, if one does.
pub(crate) fn kept_by(p: &Planner, resource: &Resource) -> Option<&'static str> {
    is_kept(p.state, resource).then_some("keep").or(p.rules(resource).kept_by(p.state, resource))
}

/// Says whether a `keep` names the member, or the nested stack that it stays with.
pub(crate) fn is_kept(state: &State, resource: &Resource) -> bool {
    let Some(logical_id) = fact::LOGICAL_ID.of(resource) else { return false };
    let stack = resource.parent().map(|parent| state.resource(parent));
    let mut stack_names = Vec::from_iter(stack.into_iter().flat_map(|it| fact::ARTIFACT.of(it)));
    if stack_names.is_empty() {
        stack_names.extend(stack.and_then(|it| fact::LOGICAL_ID.of(it)));
    }
    let mut keep = state.keepers(resource).flat_map(|step| &step.keep);
    keep.any(|entry| names_member(entry, logical_id, &stack_names))
        || stack.is_some_and(|stack| members::is_retained(stack) && is_kept(state, stack))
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
