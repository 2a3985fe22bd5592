//! What the planner asks and learns about a change set.

use quittance_ledger::{Address, Change, Evidence, ResourceId, StepId};

use super::{Cause, Presence, Query, ReadPresence, Target};

/// Asks for a change set, and then for its stack, so that the stack's state is never the older.
#[derive(Debug)]
pub struct ReadChangeSet {
    pub stack: Target,
    /// The change set's ARN or name.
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

#[derive(Clone, Debug)]
pub struct ChangeSetView {
    pub arn: String,
    pub stack_arn: String,
    pub phase: ChangeSetPhase,
    pub changes: Vec<Change>,
    /// By logical id, what becomes of the old resource, such as `ReplaceAndDelete`.
    pub policy_actions: Evidence,
    /// The logical ids of the nested stacks that it changes without saying how.
    pub unexplained: Vec<String>,
    /// What its members would change outside the stack, as a queue's policy changes its queue.
    pub attachments: Vec<Address>,
    pub reason: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeSetPhase {
    Preparing,
    /// The stack is already as wanted.
    NoChanges,
    /// It failed to be prepared, or can no longer be executed.
    Unusable,
    Available,
    Executing,
    /// Its execution has ended, and the stack's state says how.
    Executed,
    ExecutionFailed,
}
