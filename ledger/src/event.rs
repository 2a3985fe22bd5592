//! What a journal records.
//!
//! bincode has no field names: a released event never changes shape, and variants are only added
//! at the end.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Address, ClusterPin, Evidence, Opening, Place, PublicKey, Signature, StepKind, StepSpec, Time,
};

/// A step's position among the run's steps, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(pub u32);

/// A resource's position among the run's `Claimed` and `Found` events, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ResourceId(pub u32);

/// The body of one frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry<E = Event> {
    /// By the writer's clock.
    pub at: Time,
    pub event: E,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    Opened(Box<Opening>),
    /// A process became the run's writer.
    Attached(Box<Actor>),
    /// The writer found an unfinished last commit and moved it out of the journal.
    TailSetAside {
        bytes: u64,
        digest: String,
    },
    /// The writer outwaited the lease of another, which may only be paused.
    TakenOver {
        from: String,
    },
    ClusterPinned {
        cluster: String,
        pin: ClusterPin,
    },
    /// Some of what an exclusive account held before the first change.
    Baselined {
        identities: Vec<String>,
    },
    Protected {
        address: Address,
        fingerprint: Evidence,
    },
    StepAdded(Box<StepSpec>),
    StepStarted {
        step: StepId,
    },
    /// Digests of inputs that did not exist, or could not be read, when the run opened.
    InputsPinned {
        step: StepId,
        digests: Evidence,
    },
    Checked {
        step: StepId,
        assertion: String,
        passed: bool,
        saw: String,
    },
    StepFinished {
        step: StepId,
        outcome: Outcome,
        reason: String,
        outputs: Evidence,
    },
    /// A claim on one address. With `open_since`, the servers' own times, others may use its mark.
    Claimed {
        step: StepId,
        address: Address,
        nonce: String,
        open_since: Vec<(Place, Time)>,
        facts: Evidence,
    },
    /// Durable before its request leaves, which it may do only until `deadline`.
    Intended {
        resource: ResourceId,
        operation: Operation,
        deadline: Time,
        evidence: Evidence,
    },
    Answered {
        resource: ResourceId,
        operation: Operation,
        answer: Answer,
        evidence: Evidence,
    },
    /// A claim now stands for one immutable identity.
    Bound {
        resource: ResourceId,
        identity: String,
        created: Option<Time>,
        facts: Evidence,
    },
    /// A resource that no exact claim names.
    Found {
        origin: Origin,
        address: Address,
        identity: String,
        created: Option<Time>,
        facts: Evidence,
    },
    /// Grounds for a later decision.
    Noted {
        resource: ResourceId,
        facts: Evidence,
    },
    Prepared {
        resource: ResourceId,
        change_set: Box<ChangeSet>,
    },
    Approved {
        change_set: String,
        name: String,
        ticket: String,
        signature: Signature,
    },
    /// The stack is as `step` wants it.
    Applied {
        resource: ResourceId,
        step: StepId,
        outputs: Evidence,
    },
    /// Nothing at this address is the run's.
    Released {
        resource: ResourceId,
        reason: String,
    },
    /// `ended` is when the resource's life is taken to have ended, by its server's clock.
    Absent {
        resource: ResourceId,
        proof: Proof,
        ended: Time,
        evidence: Evidence,
    },
    /// A later look found what an earlier one had missed.
    Reappeared {
        resource: ResourceId,
    },
    /// `remains` tells a resource that was seen from one that could not be.
    Unresolved {
        resource: ResourceId,
        remains: bool,
        reason: String,
    },
    /// The resource stays, on purpose or by its service's rules.
    Excepted {
        resource: ResourceId,
        reason: String,
    },
    Waived {
        resource: ResourceId,
        reason: String,
        name: String,
        ticket: String,
        signature: Option<Signature>,
    },
    /// No further step will start. `only` limits the teardown to some steps.
    TeardownStarted {
        only: Option<Vec<StepId>>,
    },
    Scanned(Box<Scan>),
    Stopped {
        state: RunState,
        outcome: Option<Outcome>,
        verdict: Option<Verdict>,
    },
    /// A signature over the hash of the frame before.
    Signed(Signature),
    /// The fold applies these rules from here on, so that a stricter rule rejects no older event.
    RulesAdopted(Rules),
    PlaceWaived(Box<PlaceWaiver>),
    /// The events that follow are copied from the sound part of a damaged journal.
    Salvaged(Box<Salvage>),
}

/// A version of the fold's rules. A journal that names none follows version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rules {
    pub version: u32,
}

impl Rules {
    /// The rules that this version of Quittance follows.
    pub const CURRENT: Self = Self { version: 2 };
}

impl Default for Rules {
    fn default() -> Self {
        Self { version: 1 }
    }
}

/// A person's word that a region or cluster can no longer be looked at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlaceWaiver {
    pub place: Place,
    pub reason: String,
    pub name: String,
    pub ticket: String,
    pub signature: Option<Signature>,
}

impl PlaceWaiver {
    /// An unsigned waiver.
    pub fn new(place: Place, reason: &str, name: &str, ticket: &str) -> Self {
        let (reason, name, ticket) = (reason.into(), name.into(), ticket.into());
        Self { place, reason, name, ticket, signature: None }
    }
}

/// Which damaged run this one takes over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Salvage {
    pub run: String,
    /// What was wrong with its journal.
    pub damage: String,
    /// How many of the events after this one are copies.
    pub copied: u64,
}

impl Salvage {
    pub fn new(run: &str, damage: &str, copied: u64) -> Self {
        Self { run: run.into(), damage: damage.into(), copied }
    }
}

/// Who wrote the events that follow, where, and to what end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub purpose: Purpose,
    pub host: String,
    pub key: Option<PublicKey>,
    /// `user`, `caller_arn`, `cluster_user/<name>`, `ci_job`, `commit`, `dirty` and `version`.
    pub details: Evidence,
}

impl Actor {
    /// The most telling name that was recorded.
    pub fn who(&self) -> &str {
        let cluster_user = self.details.iter().find(|(key, _)| key.starts_with("cluster_user/"));
        (self.details.get("caller_arn"))
            .or(cluster_user.map(|(_, user)| user))
            .or(self.details.get("user"))
            .unwrap_or(&self.host)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Run,
    Teardown,
    Prove,
    Approve,
    Waive,
}

impl Purpose {
    /// Whether the writer only adds a person's word, and neither looks at nor changes the cloud.
    pub fn is_clerical(self) -> bool {
        matches!(self, Self::Approve | Self::Waive)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Create,
    Update,
    Prepare,
    Execute,
    Run,
    Cancel,
    /// Remove one batch of what the resource holds.
    Empty,
    Delete,
}

impl Operation {
    /// Whether a copy of the request that arrives late could bring something into being.
    pub fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Prepare | Self::Execute)
    }

    pub fn removes(self) -> bool {
        matches!(self, Self::Cancel | Self::Empty | Self::Delete)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Accepted,
    /// Not applied, and asking again will not help.
    Refused(String),
    /// Not applied for now: throttled, or overtaken by another change.
    Deferred(String),
    /// It may or may not have been applied.
    Lost(String),
}

/// Why a found resource concerns the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// It carries the mark of an open claim, and is no older than the claim.
    Marked {
        claim: ResourceId,
    },
    Derived {
        parent: ResourceId,
        tie: Tie,
    },
    /// It is reported and never deleted.
    Sighted {
        step: Option<StepId>,
    },
}

/// How a derived resource hangs on its parent.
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

/// How an absence was shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Read,
    /// A read found something else under the name.
    Replaced,
    /// CloudFormation's own event, for a type without a reader.
    StackEvent,
    /// Its cluster, or its kind, is gone.
    Container,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeSet {
    pub step: StepId,
    pub arn: String,
    pub stack_arn: String,
    /// CREATE rather than UPDATE.
    pub creates: bool,
    pub template_digest: String,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub action: String,
    pub logical_id: String,
    pub resource_type: String,
    /// `True`, `Conditional`, `False` or empty.
    pub replacement: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    /// Taken before the first change rather than for a verdict.
    pub baseline: bool,
    pub place: Place,
    pub covered: String,
    /// What the scan had no means to read.
    pub blind_spots: Vec<String>,
    pub found: u64,
    /// Why the scan did not finish.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    Aborted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Clean,
    Unproven,
    Residue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    Interrupted,
    Waiting,
    Held,
    Unresolved,
    Closed,
}

/// Text and JSON use the same word for each of these.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_serialized!(Operation, Outcome, Purpose, RunState, StepKind, Tie, Verdict);
