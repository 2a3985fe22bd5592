//! The values that events carry. Like the events, a released one never changes shape.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Evidence, Place, PublicKey, ResourceId, Signature, StepId, StepKind, When, fact};

/// A version of the fold's rules. A journal that names none follows version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rules {
    /// Only ever rises within one journal.
    pub version: u32,
}

impl Rules {
    pub const CURRENT: Self = Self { version: 4 };
    /// From these rules on, commands are tracked by default, and approvals follow their resources.
    pub const SAFE_DEFAULTS: Self = Self { version: 4 };
}

impl Default for Rules {
    fn default() -> Self {
        Self { version: 1 }
    }
}

/// A person's statement that a region or cluster can no longer be looked at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaceWaiver {
    /// Every unsettled resource there is waived with it.
    pub place: Place,
    pub reason: String,
    pub name: String,
    pub ticket: String,
    /// Over [`Statement::place_waiver`](crate::Statement::place_waiver).
    pub signature: Option<Signature>,
}

impl PlaceWaiver {
    pub fn new(place: Place, reason: &str, name: &str, ticket: &str) -> Self {
        let (reason, name, ticket) = (reason.into(), name.into(), ticket.into());
        Self { place, reason, name, ticket, signature: None }
    }
}

/// The damaged run that a new one takes over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Salvage {
    pub run: String,
    pub damage: String,
    /// How many of the events that follow are copies.
    pub copied: u64,
}

impl Salvage {
    pub fn new(run: &str, damage: &str, copied: u64) -> Self {
        Self { run: run.into(), damage: damage.into(), copied }
    }

    /// The number of the last copy. The opening and this event come before the copies.
    pub fn last_copy(&self) -> u64 {
        self.copied + 2
    }
}

/// Who wrote the events that follow, where, and to what end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub purpose: Purpose,
    /// The machine whose clock dated the events.
    pub host: String,
    pub key: Option<PublicKey>,
    /// The keys are `user`, `caller_arn`, `cluster_user/<name>`, `ci_job`, `ci_actor`, `commit`,
    /// `dirty`, `changes`, `untracked_inputs`, `lacks_a_secret`, `teardown_timeout`, `delegation`
    /// and `version`.
    pub details: Evidence,
}

impl Actor {
    /// The best name on record: the AWS caller, a cluster's user, the local user or the host.
    pub fn who(&self) -> &str {
        let cluster_user = self.details.iter().find(|(key, _)| key.starts_with("cluster_user/"));
        (fact::CALLER_ARN.of(self))
            .or(cluster_user.map(|(_, user)| user.as_str()))
            .or(fact::USER.of(self))
            .unwrap_or(&self.host)
    }
}

/// Why a writer attached, which limits the events that it may append.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Carries out steps, and may go on to teardown and proof.
    Run,
    Teardown,
    /// Looks and records, but sends no request that changes anything.
    Prove,
    Approve,
    Waive,
}

impl Purpose {
    /// The writer only records a person's decision, and neither looks at nor changes the cloud.
    pub fn is_clerical(self) -> bool {
        matches!(self, Self::Approve | Self::Waive)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Create,
    Update,
    /// Make a change set. For a new stack, that also makes an empty placeholder.
    Prepare,
    Execute,
    /// Start the processes of a command.
    Run,
    /// Withdraw a queue record that no worker has taken yet, or cancel a stack's update.
    Cancel,
    /// Remove one batch of what the resource holds.
    Empty,
    Delete,
    /// Undo one attachment, association, rule or part of the resource, ahead of its deletion.
    Unlink,
}

impl Operation {
    /// Whether a late copy of the request could bring something into being.
    pub fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Prepare | Self::Execute)
    }

    /// Whether the request takes something down, which is allowed only for what the run owns.
    pub fn removes(self) -> bool {
        matches!(self, Self::Cancel | Self::Empty | Self::Delete | Self::Unlink)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// The server took the request, although its work may not be finished.
    Accepted,
    /// The request was not applied, and asking again will not help.
    Refused(String),
    /// The request was not applied for now: it was throttled, or overtaken by another change.
    Deferred(String),
    /// No clear reply came, so the request may or may not have been applied.
    Lost(String),
}

/// Why a found resource concerns the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// It carries the mark of an open claim, and is no older than the claim.
    Marked { claim: ResourceId },
    /// It came from something that the run owns, or once did.
    Derived { parent: ResourceId, tie: Tie },
    /// It is not the run's, so it is reported and never deleted.
    Sighted {
        /// The step to report it under, if it concerns one.
        step: Option<StepId>,
    },
    /// A tracked command's request made it.
    Created { call: ResourceId },
}

/// How a derived resource depends on its parent, which decides whether and when it is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tie {
    /// A stack created it. If it outlives the stack, only `purge` deletes it.
    Member,
    /// It names its parent by identity. It is deleted if it outlives the parent.
    Dependant,
    /// Its own service removes it after the parent. It is only waited for.
    Follower,
    /// Its name follows from the parent's, and it dates from the parent's lifetime.
    Named,
    /// It must go before the parent can.
    Inside,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Read,
    /// A read found something else under the name.
    Replaced,
    /// The type has no reader, so CloudFormation's own event is taken on trust.
    StackEvent,
    /// Its cluster, or its kind, is gone.
    Container,
}

/// What is recorded of a CloudFormation change set, and what an approver sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeSet {
    /// The step that prepared it, whose approvers apply.
    pub step: StepId,
    pub arn: String,
    /// Must be the identity to which the stack is bound.
    pub stack_arn: String,
    /// Whether it makes the stack, rather than updating it.
    pub creates: bool,
    /// SHA-256. An approval's signature covers it.
    pub template_digest: String,
    /// If empty, the change set needs no execution.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Such as `Add`, `Modify` or `Remove`.
    pub action: String,
    pub logical_id: String,
    pub resource_type: String,
    /// `True`, `Conditional`, `False` or empty.
    pub replacement: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    /// Taken before the first change, rather than for a verdict.
    pub baseline: bool,
    pub place: Place,
    /// What was searched, for people to read.
    pub covered: String,
    /// Kinds that the scan had no means to read.
    pub blind_spots: Vec<String>,
    /// In a scan for a verdict, the unsettled resources that were still there. Only their own
    /// events bear on the verdict.
    pub found: u64,
    pub failure: Option<String>,
}

/// How an attempt, or a run's steps as a whole, ended. It says nothing about what is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    /// Went wrong or ran out of time.
    Failed,
    /// Interrupted or given up before it could pass or fail.
    Aborted,
}

/// Whether a run left anything behind. Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Every resource is settled, and every pinned place was scanned after the last change.
    Clean,
    /// Nothing is known to remain, but a resource is unsettled or a scan is missing or unfinished.
    Unproven,
    Residue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// A live process is writing the run.
    Running,
    /// The writer died or stopped early, and the run can be resumed.
    Interrupted,
    /// A step needs an approval before the run can go on.
    Waiting,
    /// The run keeps its resources on purpose, until someone tears it down.
    Held,
    /// The whole run was torn down, but the verdict is not clean.
    Unresolved,
    /// The whole run was torn down, and the verdict is clean.
    Closed,
}

/// Implements `Display` through serde, so that text and JSON use the same word for each variant.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_serialized!(Operation, Outcome, Purpose, RunState, StepKind, Tie, Verdict, When);
