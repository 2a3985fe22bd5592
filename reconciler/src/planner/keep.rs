//! What the run file lets stay. The loop and `teardown --dry-run` both ask here.

use quittance_ledger::{Tie, kind};
use quittance_replay::{Resource, State};

use crate::cloud::fact;

/// The run-file key that spares the resource, if one does.
pub(crate) fn kept_by(state: &State, resource: &Resource) -> Option<&'static str> {
    let mut steps = state.keepers(resource);
    match resource.address.kind.as_str() {
        _ if is_kept(state, resource) => Some("keep"),
        "AWS::EC2::Volume" if resource.tie() == Some(Tie::Named) => {
            steps.any(|step| step.keep_volumes).then_some("keep_volumes")
        }
        kind::QUEUE_RECORD => steps.next()?.keep_record.then_some("keep_record"),
        _ => None,
    }
}

/// Whether a `keep` names the member, or the nested stack that it stays with.
pub(super) fn is_kept(state: &State, resource: &Resource) -> bool {
    let Some(logical_id) = resource.fact(fact::LOGICAL_ID) else { return false };
    let stack = resource.parent().map(|parent| state.resource(parent));
    let names = stack.and_then(|it| it.fact(fact::ARTIFACT).or(it.fact(fact::LOGICAL_ID)));
    let qualified = |kept: &str| {
        // A CDK stack's own name may have slashes, and a path to a nested stack ends in its id.
        let in_stack = |(path, id): (&str, &str)| {
            let mut names = names.into_iter().flat_map(str::lines);
            id == logical_id && names.any(|it| it == path || path.rsplit('/').next() == Some(it))
        };
        kept.rsplit_once('/').is_some_and(in_stack)
    };
    let mut keep = state.keepers(resource).flat_map(|step| &step.keep);
    keep.any(|kept| kept == logical_id || qualified(kept))
        || stack.is_some_and(|stack| is_retained(stack) && is_kept(state, stack))
}

/// Whether CloudFormation leaves the member behind when it deletes the stack.
pub(crate) fn is_retained(member: &Resource) -> bool {
    member.fact(fact::DELETION_POLICY).is_some_and(|policy| policy.starts_with("Retain"))
}
