//! The values that events carry. Like the events, a released one never changes shape.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Evidence, Place, PublicKey, ResourceId, Signature, StepId, StepKind, When, fact};

/// This names a version of the fold's rules. A journal that names none follows version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rules {
    /// Within one journal, the version only ever rises.
    pub version: u32,
}

impl Rules {
    /// This version of Quittance follows these rules.
    pub const CURRENT: Self = Self { version: 4 };
    /// From these rules on, commands are tracked by default, and approvals follow their resources.
    pub const SAFE_DEFAULTS: Self = Self { version: 4 };
}

impl Default for Rules {
    fn default() -> Self {
        Self { version: 1 }
    }
}

/// With this, a person states that a region or cluster can no longer be looked at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaceWaiver {
    /// Every unsettled resource in this place is waived with it.
    pub place: Place,
    /// The person gave this reason.
    pub reason: String,
    /// The person gave this name.
    pub name: String,
    /// The person gave this reference, which may be empty.
    pub ticket: String,
    /// If there is one, it covers [`Statement::place_waiver`](crate::Statement::place_waiver).
    pub signature: Option<Signature>,
}

impl PlaceWaiver {
    /// Builds a waiver that has no signature yet.
    pub fn new(place: Place, reason: &str, name: &str, ticket: &str) -> Self {
        let (reason, name, ticket) = (reason.into(), name.into(), ticket.into());
        Self { place, reason, name, ticket, signature: None }
    }
}

/// This says which damaged run a new one takes over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Salvage {
    /// This is the id of the damaged run.
    pub run: String,
    /// This says what was wrong with its journal.
    pub damage: String,
    /// This many of the events after this one are copies.
    pub copied: u64,
}

impl Salvage {
    /// Describes a salvage that copies `copied` events from the damaged `run`.
    pub fn new(run: &str, damage: &str, copied: u64) -> Self {
        Self { run: run.into(), damage: damage.into(), copied }
    }

    /// Returns the number of the last copy. The opening and this event come before the copies.
    pub fn last_copy(&self) -> u64 {
        self.copied + 2
    }
}

/// An actor says who wrote the events that follow, where, and to what end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    /// The purpose limits which events the writer may append.
    pub purpose: Purpose,
    /// The writer ran on this machine, whose clock gave the times of its events.
    pub host: String,
    /// The writer signs with this key, if it has one.
    pub key: Option<PublicKey>,
    /// The keys are `user`, `caller_arn`, `cluster_user/<name>`, `ci_job`, `commit`, `dirty`,
    /// `changes`, `untracked_inputs` and `version`.
    pub details: Evidence,
}

impl Actor {
    /// Returns the best name on record: the AWS caller, a cluster's user, the local user or the
    /// host.
    pub fn who(&self) -> &str {
        let cluster_user = self.details.iter().find(|(key, _)| key.starts_with("cluster_user/"));
        (fact::CALLER_ARN.of(self))
            .or(cluster_user.map(|(_, user)| user.as_str()))
            .or(fact::USER.of(self))
            .unwrap_or(&self.host)
    }
}

/// This says why a writer attached to a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The writer carries out steps, and may go on to teardown and proof.
    Run,
    /// The writer removes what the run owns.
    Teardown,
    /// The writer looks and records, but sends no request that changes anything.
    Prove,
    /// The writer only records approvals or a sign-off.
    Approve,
    /// The writer only records waivers.
    Waive,
}

impl Purpose {
    /// Tells whether the writer only records a person's decision, and neither looks at nor changes
    /// the cloud.
    pub fn is_clerical(self) -> bool {
        matches!(self, Self::Approve | Self::Waive)
    }
}

/// An operation is what a request asks to have done to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// Make the thing that a claim names.
    Create,
    /// Change something that the run owns.
    Update,
    /// Make a change set. For a new stack, that also makes an empty placeholder.
    Prepare,
    /// Execute a prepared change set.
    Execute,
    /// Start the processes of a command.
    Run,
    /// Withdraw a queue record that no worker has taken yet, or cancel a stack's update.
    Cancel,
    /// Remove one batch of what the resource holds.
    Empty,
    /// Remove the resource itself.
    Delete,
}

impl Operation {
    /// Tells whether a copy of the request that arrives late could bring something into being.
    pub fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Prepare | Self::Execute)
    }

    /// Tells whether the request takes something down, which is allowed only for what the run owns.
    pub fn removes(self) -> bool {
        matches!(self, Self::Cancel | Self::Empty | Self::Delete)
    }
}

/// An answer says what became of one request.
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

/// An origin says why a found resource concerns the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// It carries the mark of an open claim, and is no older than the claim.
    Marked {
        /// The mark is this claim's nonce.
        claim: ResourceId,
    },
    /// It is the run's because it came from something else that is.
    Derived {
        /// The run owns this resource, or once did.
        parent: ResourceId,
        /// The tie decides whether and when the derived resource is deleted.
        tie: Tie,
    },
    /// It is not the run's, so it is reported and never deleted.
    Sighted {
        /// It is reported under this step, if it concerns one.
        step: Option<StepId>,
    },
}

/// A tie says how a derived resource depends on its parent.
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

/// A proof says how an absence was shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// A direct read found that the thing is gone.
    Read,
    /// A read found something else under the name.
    Replaced,
    /// The type has no reader, so CloudFormation's own event is taken on trust.
    StackEvent,
    /// Its cluster, or its kind, is gone.
    Container,
}

/// This is what is recorded of a CloudFormation change set, and what an approver sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeSet {
    /// This step prepared the change set, and its approvers apply.
    pub step: StepId,
    /// Approvals and executions name the change set by this ARN.
    pub arn: String,
    /// This must be the identity to which the stack is bound.
    pub stack_arn: String,
    /// This is true if the change set makes the stack, and false if it updates it.
    pub creates: bool,
    /// This is the SHA-256 of the template, which an approval's signature covers.
    pub template_digest: String,
    /// If this is empty, the change set needs no execution.
    pub changes: Vec<Change>,
}

/// This is one line of a change set, in CloudFormation's own words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// This is a word such as `Add`, `Modify` or `Remove`.
    pub action: String,
    /// The template calls the resource by this id.
    pub logical_id: String,
    /// This is a CloudFormation type, such as `AWS::S3::Bucket`.
    pub resource_type: String,
    /// This says whether the resource is made anew: `True`, `Conditional`, `False` or empty.
    pub replacement: String,
}

/// A scan is one search of a place for things that concern the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    /// This is true if the scan was taken before the first change rather than for a verdict.
    pub baseline: bool,
    /// A clean verdict needs a finished scan of each pinned place.
    pub place: Place,
    /// This says what was searched, for people to read.
    pub covered: String,
    /// The scan had no means to read these kinds.
    pub blind_spots: Vec<String>,
    /// In a scan for a verdict, this counts the unsettled resources that were still there. Only
    /// their own events bear on the verdict.
    pub found: u64,
    /// If the scan did not finish, this says why.
    pub failure: Option<String>,
}

/// An outcome says how an attempt, or a run's steps as a whole, ended. It says nothing about what
/// is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The work was done.
    Passed,
    /// The work went wrong or ran out of time.
    Failed,
    /// The work was interrupted or given up before it could pass or fail.
    Aborted,
}

/// A verdict says whether a run left anything behind. The variants are ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Every resource is settled, and every pinned place was scanned after the last change.
    Clean,
    /// Nothing is known to remain, but a resource is unsettled or a scan is missing or unfinished.
    Unproven,
    /// Something that concerns the run is known to remain.
    Residue,
}

/// This says where a run stands, and so which command moves it on.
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
