//! What the planner asks and learns about a change set.

use quittance_ledger::{Change, Evidence, ResourceId, StepId};

use super::{Cause, Presence, Query, ReadPresence, Target};

/// Asks for a change set, and then for its stack, so that the stack's state is never the older.
#[derive(Debug)]
pub struct ReadChangeSet {
    /// The change set is on this stack.
    pub stack: Target,
    /// It has this ARN, or this name.
    pub id: String,
}

impl Query for ReadChangeSet {
    type Subject = (ResourceId, StepId);
    type Answer = (Option<ChangeSetView>, Presence);

    fn messages((view, stack): &mut Self::Answer) -> Vec<&mut Cause> {
        view.iter_mut().map(|it| &mut it.reason).chain(ReadPresence::messages(stack)).collect()
    }

    fn is_rationed(_: &Self::Answer) -> bool {
        true
    }
}

/// CloudFormation describes a change set like this.
#[derive(Clone, Debug)]
pub struct ChangeSetView {
    /// It has this ARN.
    pub arn: String,
    /// It is on the stack with this ARN.
    pub stack_arn: String,
    /// It has got this far.
    pub phase: ChangeSetPhase,
    /// It would make these changes.
    pub changes: Vec<Change>,
    /// By logical id, what becomes of the old resource, such as `ReplaceAndDelete`.
    pub policy_actions: Evidence,
    /// The logical ids of the nested stacks that it changes without saying how.
    pub unexplained: Vec<String>,
    /// This explains its phase.
    pub reason: Cause,
}

/// A change set has got this far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeSetPhase {
    /// Its changes are being worked out.
    Preparing,
    /// The stack is already as wanted.
    NoChanges,
    /// It failed to be prepared, or can no longer be executed.
    Unusable,
    /// It can be executed.
    Available,
    /// It is being executed.
    Executing,
    /// Its execution has ended, and the stack's state says how.
    Executed,
    /// Its execution has failed.
    ExecutionFailed,
}
