//! What is known of a CloudFormation stack.

use quittance_ledger::fact::{Flag, List, Text};
use quittance_ledger::{Evidence, ResourceId};
use quittance_replay::Resource;

use super::{Cause, Marks, Query, Sighting, Target};
use quittance_ledger::Address;

/// The paths below which the stack's software writes parameters.
pub const SSM_PATHS: List = List::lines("ssm_paths");
/// The ARN of the role under which writes to the stack are made.
pub const DEPLOY_ROLE: Text = Text("deploy_role");
/// The caller's own credentials may stand in for that role. Set on targets, never recorded.
pub const ROLE_IS_OPTIONAL: Flag = Flag("role_is_optional");
/// The external id for assuming that role.
pub const EXTERNAL_ID: Text = Text("external_id");
/// Further options for assuming that role, as JSON.
pub const ROLE_OPTIONS: Text = Text("role_options");
/// The ARN of the role that a person has chosen for the stack's deletion.
pub const DELETION_ROLE: Text = Text("deletion_role");
/// A person has allowed the members that fail the stack's deletion to be abandoned.
pub const MAY_ABANDON: Flag = Flag("may_abandon");
/// The logical ids of the abandoned members.
pub const ABANDONED: List = List::words("abandoned");
/// On a relative, the outputs that it imports from the target stack.
pub const IMPORTS: List = List::words("imports");
/// The prefix of our change sets' names.
pub const CHANGE_SET_START: &str = "quittance-";
/// The run has given the stack notification ARNs, so an update without any takes them off.
pub const NOTIFIES: Flag = Flag("notifies");

#[derive(Clone, Debug, Default)]
pub struct Detail {
    /// A placeholder's change sets, oldest first. `None` for a built stack.
    pub in_review: Option<Vec<NamedChangeSet>>,
    /// The ARN of the change set that was executed last.
    pub last_change_set: Option<String>,
    pub outputs: Evidence,
    /// CloudFormation hides the value of some.
    pub parameters: Evidence,
    /// Its creation has failed, so that it can only be deleted.
    pub creation_failed: bool,
    pub termination_protection: bool,
    /// It is being created, and no rollback has begun.
    pub creating: bool,
    /// It is being updated, and that can still be cancelled.
    pub updating: bool,
    /// An update has failed, and so has its rollback.
    pub rollback_failed: bool,
    /// The logical id and type of each member that failed its latest deletion.
    pub undeleted: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct NamedChangeSet {
    pub name: String,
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

/// Such a placeholder does not show whose it is, since a new change set can be invisible at first.
pub(crate) fn is_bare_placeholder(sighting: &Sighting) -> bool {
    change_sets_in_review(sighting).is_some_and(<[_]>::is_empty)
}

/// Says whether the software of `stack` writes parameters where `parameter` is.
pub(crate) fn writes_below(stack: &Resource, parameter: &Address) -> bool {
    let is_below = |path: &str| parameter.name.starts_with(path.trim_end_matches('/'));
    stack.address.place == parameter.place && SSM_PATHS.of(stack).any(is_below)
}
