//! What a journal records.
//!
//! bincode has no field names: a released event never changes shape, and variants are only added
//! at the end.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::stored::{ExclusiveCluster, StepOptions, StepSpec};
use crate::{
    Actor, Address, Answer, ChangeSet, Cluster, ClusterPin, Consent, Evidence, Opening, Operation,
    Origin, Outcome, Place, PlaceWaiver, Proof, Proposal, Revision, Rules, RunState, Salvage, Scan,
    Signature, Time, Verdict, When,
};

/// A step's position among the run's steps, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(pub u32);

/// A resource's position among the run's `Claimed`, `Found` and `PlaceWaived` events, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ResourceId(pub u32);

/// The body of one frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry<E = Event> {
    /// By the writer's clock.
    pub at: Time,
    /// An [`Event`] in a journal, or a [`Registration`](crate::Registration) in the register.
    pub event: E,
}

/// One fact in a run's journal. `quittance-replay` decides which can follow which.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Always the first event.
    Opened(Box<Opening>),
    /// A process became the run's writer.
    Attached(Box<Actor>),
    /// The writer found an unfinished last commit and moved it out of the journal.
    TailSetAside {
        bytes: u64,
        /// Their SHA-256, whose start is in the name of the file that keeps them.
        digest: String,
    },
    /// The writer waited out the lease of another, `from`, which may only be paused.
    TakenOver {
        from: String,
    },
    /// The run reached a cluster for the first time, and is tied to that very cluster from now on.
    ClusterPinned {
        /// Its name in the run file.
        cluster: String,
        pin: ClusterPin,
    },
    /// What an exclusive account or cluster held before the first change, and so is never residue.
    /// There may be several such events.
    Baselined {
        identities: Vec<String>,
    },
    /// The fingerprint of a stack under `protect`, before the first change.
    Protected {
        address: Address,
        /// A digest of each part of the stack that must stay unchanged.
        fingerprint: Evidence,
    },
    /// A workflow engine added a step, which takes the next [`StepId`].
    StepAdded(Box<StepSpec>),
    /// An attempt began. No other attempt of the step is running.
    StepStarted {
        step: StepId,
    },
    /// A step read inputs that did not exist, or could not be read, when the run opened.
    InputsPinned {
        step: StepId,
        /// The SHA-256 of each, as in [`Opening::inputs`].
        digests: Evidence,
    },
    Checked {
        step: StepId,
        assertion: String,
        passed: bool,
        saw: String,
    },
    /// A step's latest attempt ended.
    StepFinished {
        step: StepId,
        outcome: Outcome,
        /// Why it did not pass. May be empty.
        reason: String,
        /// Values that later steps can refer to.
        outputs: Evidence,
    },
    /// The run announced an address before making anything there. A claim alone owns nothing.
    Claimed {
        /// The step whose running attempt, or cleanup, makes the claim.
        step: StepId,
        address: Address,
        /// The claim's random mark, by which what it made is recognised.
        nonce: String,
        /// Each server's own time for an open claim, whose mark others may use. Empty if exact.
        open_since: Vec<(Place, Time)>,
        facts: Evidence,
    },
    /// The writer is about to send a request. Durable before the request leaves.
    Intended {
        resource: ResourceId,
        operation: Operation,
        /// The latest time at which the request may leave, by the writer's clock.
        deadline: Time,
        evidence: Evidence,
    },
    /// The latest request about a resource came to an end.
    Answered {
        resource: ResourceId,
        operation: Operation,
        answer: Answer,
        evidence: Evidence,
    },
    /// A claim now stands for one immutable identity, and the run owns that thing.
    Bound {
        resource: ResourceId,
        /// What tells it from its namesakes, such as a UID or a stack's ARN.
        identity: String,
        /// By its server's clock, if the server says.
        created: Option<Time>,
        /// Added to the facts of the claim.
        facts: Evidence,
    },
    /// The run came across a resource that no exact claim names.
    Found {
        origin: Origin,
        address: Address,
        identity: String,
        /// By its server's clock, if the server says.
        created: Option<Time>,
        facts: Evidence,
    },
    /// The run learnt facts on which a later decision may rest.
    Noted {
        resource: ResourceId,
        /// Each replaces any earlier fact of the same name.
        facts: Evidence,
    },
    /// A change set on a stack that the run owns is ready to be approved or executed.
    Prepared {
        resource: ResourceId,
        change_set: Box<ChangeSet>,
    },
    /// A person allowed a prepared change set to be executed.
    Approved {
        /// Its ARN.
        change_set: String,
        name: String,
        ticket: String,
        /// By one of the step's approvers, over
        /// [`Statement::approval`](crate::Statement::approval).
        signature: Signature,
    },
    /// The stack is as `step` wants it: its latest change set succeeded, or had nothing to change.
    Applied {
        resource: ResourceId,
        step: StepId,
        outputs: Evidence,
    },
    /// Nothing at the resource's address is the run's, so nothing is deleted for it.
    Released {
        resource: ResourceId,
        reason: String,
    },
    Absent {
        resource: ResourceId,
        proof: Proof,
        /// When its life is taken to have ended, by its server's clock.
        ended: Time,
        /// Details of the look. A `note` among them is shown as the reason.
        evidence: Evidence,
    },
    /// A later look found an absent or excepted resource, which is unsettled again.
    Reappeared {
        resource: ResourceId,
    },
    /// The writer gave up on a resource. A later writer tries again.
    Unresolved {
        resource: ResourceId,
        /// True if it was seen, and false if nobody could tell whether it is there.
        remains: bool,
        reason: String,
    },
    /// The resource stays, on purpose or by its service's rules.
    Excepted {
        resource: ResourceId,
        reason: String,
    },
    /// A person accepted that a resource stays.
    Waived {
        resource: ResourceId,
        reason: String,
        name: String,
        ticket: String,
        /// Over [`Statement::waiver`](crate::Statement::waiver).
        signature: Option<Signature>,
    },
    /// Teardown began, and no further step will start.
    TeardownStarted {
        /// If set, only these steps are taken down, and the run stays held.
        only: Option<Vec<StepId>>,
    },
    /// The writer searched one place for things that concern the run.
    Scanned(Box<Scan>),
    /// The writer finished and let go of the run. The fold checks each field against the earlier
    /// events.
    Stopped {
        /// The run's state until another writer attaches.
        state: RunState,
        /// `None` while steps may still run.
        outcome: Option<Outcome>,
        /// `None` if the writer stopped without a proof.
        verdict: Option<Verdict>,
    },
    /// The writer signed the hash of the frame before, which is a `Stopped`.
    Signed(Signature),
    /// The fold applies these rules from here on, so that a stricter rule rejects no older event.
    RulesAdopted(Rules),
    /// A person accepted that a whole region or cluster can no longer be looked at.
    PlaceWaived(Box<PlaceWaiver>),
    /// The events that follow are copied from the sound part of a damaged journal.
    Salvaged(Box<Salvage>),
    /// Options that the opening has no field for. Comes before any step starts.
    StepConfigured(Box<StepOptions>),
    /// Nobody else is expected to create anything in a cluster. Comes before any step starts.
    ClusterExclusive(Box<ExclusiveCluster>),
    /// A step's `when`, if it is not the default. Comes before any step starts.
    StepConditioned {
        step: StepId,
        when: When,
    },
    /// The run can be revised, and its opening is revision 1. Comes before any step starts.
    EnvironmentOpened {
        /// The run's id is this name, a hyphen and a number.
        name: String,
    },
    /// An environment got new inputs, and its steps are due again.
    Revised(Box<Revision>),
    /// A person asked for a held run's steps to go on after a failure.
    Retried {
        /// Due again, each with all of its `retries`.
        steps: Vec<StepId>,
    },
    Extended {
        /// When `reap` may take the run down. `None` is never.
        expires: Option<Time>,
    },
    /// A `once` step counts as passed in this revision, since it passed in an earlier one.
    StepCarried {
        step: StepId,
    },
    /// A resource, with all that derives from it, moves to a step of the passed revision. Its old
    /// step is dropped, or has no more use for it.
    Reassigned {
        resource: ResourceId,
        step: StepId,
    },
    /// No step of the passed revision uses a resource. It is to be pruned, with all that derives
    /// from it.
    Dropped {
        resource: ResourceId,
    },
    /// The revision passed, and the teardown of its dropped steps and resources began.
    PruningStarted {
        revision: u32,
    },
    /// All that was dropped is settled, which completes the revision.
    Pruned {
        revision: u32,
    },
    /// Ends each commit of a writer that has a key, unless the commit ends in `Signed`.
    Sealed {
        /// In hexadecimal, by the key of the writer's `Attached`, over
        /// [`Statement::commit`](crate::Statement::commit) of the frame before.
        signature: String,
    },
    /// A step put what it is about to do before its approvers.
    Proposed(Box<Proposal>),
    StepApproved {
        digest: String,
        /// Signed over [`Statement::step_approval`](crate::Statement::step_approval).
        consent: Box<Consent>,
    },
    /// A person signed off the run. The signature covers
    /// [`Statement::sign_off`](crate::Statement::sign_off) of the frame before its `Attached`.
    SignedOff(Box<Consent>),
    /// A pruning or a retry left a resource in place, since data would have gone with it. It stays
    /// owned, with all that derives from it.
    Spared {
        resource: ResourceId,
        /// What would have been lost.
        reason: String,
    },
    /// A person let holders of data go. That lasts until the run is next held, revised or retried,
    /// or gets its final verdict.
    Discarded {
        /// Each is `KIND` or `KIND/name`, where `*` matches anything.
        patterns: Vec<String>,
    },
    /// A cluster that the opening does not have became part of the scope.
    ClusterJoined {
        name: String,
        cluster: Box<Cluster>,
        /// The time by its own clock, from which the open claims are dated there.
        time: Time,
    },
    /// AWS's listings may lag by more than `settle`. Comes before any step starts.
    ListingsLag {
        /// How long after a command's end a listing shows all that it made.
        lag: Duration,
    },
    /// A revision asks for approval to delete what was deployed under one.
    PruningProposed {
        /// The step whose approvers are asked. It may have been dropped.
        step: StepId,
        resources: Vec<ResourceId>,
    },
    /// A region that the opening does not have became part of the scope. The first one pins the
    /// account, and any other must be of that account.
    RegionJoined {
        partition: String,
        account: String,
        region: String,
        /// The time by its own clock, from which the open claims are dated there.
        time: Time,
    },
}
