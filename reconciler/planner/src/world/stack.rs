//! What is known of a CloudFormation stack.

use quittance_ledger::fact::{Flag, List, Text};
use quittance_ledger::{Evidence, ResourceId};
use quittance_replay::Resource;

use super::{Cause, Marks, Query, Sighting, Target};
use quittance_ledger::Address;

/// The stack's software writes parameters below these paths.
pub const SSM_PATHS: List = List::lines("ssm_paths");
/// Writes to the stack are made under the role with this ARN.
pub const DEPLOY_ROLE: Text = Text("deploy_role");
/// The caller's own credentials may stand in for that role. Only a target has this, and no record.
pub const ROLE_IS_OPTIONAL: Flag = Flag("role_is_optional");
/// That role is assumed with this external id.
pub const EXTERNAL_ID: Text = Text("external_id");
/// That role is assumed with these further options, as JSON.
pub const ROLE_OPTIONS: Text = Text("role_options");
/// A person has said that the stack is to be deleted under the role with this ARN.
pub const DELETION_ROLE: Text = Text("deletion_role");
/// A person has allowed the members that fail the stack's deletion to be abandoned.
pub const MAY_ABANDON: Flag = Flag("may_abandon");
/// The members with these logical ids were abandoned.
pub const ABANDONED: List = List::words("abandoned");
/// The stack imports these outputs of the one that it is a relative of.
pub const IMPORTS: List = List::words("imports");
/// The name of every change set of ours starts with this.
pub const CHANGE_SET_START: &str = "quittance-";
/// The run has given the stack notification ARNs, so an update without any takes them off.
pub const NOTIFIES: Flag = Flag("notifies");

/// The driver adds this to a stack's sighting.
#[derive(Clone, Debug, Default)]
pub struct Detail {
    /// A placeholder has these change sets on it, oldest first. A built stack has `None`.
    pub in_review: Option<Vec<NamedChangeSet>>,
    /// The change set with this ARN was the last to be executed.
    pub last_change_set: Option<String>,
    /// The stack has these outputs.
    pub outputs: Evidence,
    /// It has these parameters. CloudFormation hides the value of some.
    pub parameters: Evidence,
    /// Its creation has failed, so that it can only be deleted.
    pub creation_failed: bool,
    /// Someone has turned on its termination protection.
    pub termination_protection: bool,
    /// It is being created, and no rollback has begun.
    pub creating: bool,
    /// It is being updated, and that can still be cancelled.
    pub updating: bool,
    /// An update has failed, and so has its rollback.
    pub rollback_failed: bool,
    /// These members failed its latest deletion. Each has its logical id and its type.
    pub undeleted: Vec<(String, String)>,
}

/// A listing shows this much of a change set.
#[derive(Clone, Debug)]
pub struct NamedChangeSet {
    /// Whoever made it chose this.
    pub name: String,
    /// CloudFormation gave it this.
    pub arn: String,
}

/// Reads a placeholder's marks from the name of its oldest change set.
pub fn placeholder_marks(change_sets: &[NamedChangeSet]) -> Marks {
    let rest = change_sets.first().and_then(|it| it.name.strip_prefix(CHANGE_SET_START));
    let nonce = rest.and_then(|rest| rest.split('-').next());
    nonce.map_or_else(Marks::default, |nonce| Marks { claim_only: true, ..Marks::new("", nonce) })
}

/// Asks for the failure that started a stack's trouble, and not the cascade after it.
#[derive(Debug)]
pub struct FindRootCause(pub Target);

impl Query for FindRootCause {
    type Subject = ResourceId;
    type Answer = Cause;

    fn messages(cause: &mut Cause) -> Vec<&mut Cause> {
        vec![cause]
    }
}

pub(crate) fn never_came_up(stack: &Resource) -> bool {
    stack.claim.is_some() && stack.preparations.iter().all(|it| it.outputs.is_none())
}

/// Says whether the stack's creation has failed or is still under way.
pub(crate) fn is_unbuilt(stack: &Resource, sighting: &Sighting) -> bool {
    sighting.detail::<Detail>().is_some_and(|it| it.creating || it.creation_failed)
        && never_came_up(stack)
}

/// Lists the logical ids of the members that the stack's next deletion is to leave behind.
pub(crate) fn to_abandon(stack: &Resource, sighting: &Sighting) -> Vec<String> {
    let allowed = undeleted(sighting).iter().filter(|_| MAY_ABANDON.of(stack));
    allowed.map(|(logical_id, _)| logical_id.clone()).collect()
}

pub(crate) fn undeleted(sighting: &Sighting) -> &[(String, String)] {
    sighting.detail::<Detail>().map_or(&[], |it| &it.undeleted)
}

pub(crate) fn change_sets_in_review(sighting: &Sighting) -> Option<&[NamedChangeSet]> {
    sighting.detail::<Detail>()?.in_review.as_deref()
}

pub(crate) fn is_placeholder(sighting: &Sighting) -> bool {
    change_sets_in_review(sighting).is_some()
}

/// Such a placeholder says nothing of whose it is, since a new change set can be invisible at first.
pub(crate) fn is_bare_placeholder(sighting: &Sighting) -> bool {
    change_sets_in_review(sighting).is_some_and(<[_]>::is_empty)
}

/// Says whether the software of `stack` writes parameters where `parameter` is.
pub(crate) fn writes_below(stack: &Resource, parameter: &Address) -> bool {
    let is_below = |path: &str| parameter.name.starts_with(path.trim_end_matches('/'));
    stack.address.place == parameter.place && SSM_PATHS.of(stack).any(is_below)
}
