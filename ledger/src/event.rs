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

/// A step is identified by its position among the run's steps, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(pub u32);

/// A resource is identified by its position among the run's `Claimed`, `Found` and `PlaceWaived`
/// events, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ResourceId(pub u32);

/// An entry is the body of one frame: an event and its time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry<E = Event> {
    /// The event was recorded at this time, by the writer's clock.
    pub at: Time,
    /// A journal holds [`Event`]s, and the register holds [`Registration`](crate::Registration)s.
    pub event: E,
}

/// An event is one fact in a run's journal. `quittance-replay` decides which can follow which.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The run began. This is always the first event.
    Opened(Box<Opening>),
    /// A process became the run's writer.
    Attached(Box<Actor>),
    /// The writer found an unfinished last commit and moved it out of the journal.
    TailSetAside {
        /// This many bytes were moved.
        bytes: u64,
        /// This is their SHA-256, whose start is in the name of the file that keeps them.
        digest: String,
    },
    /// The writer waited for the lease of another to run out. That one may only be paused.
    TakenOver {
        /// This names the writer that held the lease.
        from: String,
    },
    /// The run reached a cluster for the first time, and is tied to that very cluster from now on.
    ClusterPinned {
        /// This is the cluster's name in the run file.
        cluster: String,
        /// Later writers recognise the cluster by this.
        pin: ClusterPin,
    },
    /// An exclusive account or cluster held these things before the first change. There may be
    /// several such events.
    Baselined {
        /// None of these counts as residue in a later scan.
        identities: Vec<String>,
    },
    /// A stack under `protect` had this fingerprint before the first change.
    Protected {
        /// The protected stack is at this address.
        address: Address,
        /// This has a digest of each part of the stack that must stay unchanged.
        fingerprint: Evidence,
    },
    /// A workflow engine added a step, which takes the next [`StepId`].
    StepAdded(Box<StepSpec>),
    /// An attempt of a step began.
    StepStarted {
        /// This step has no other attempt running.
        step: StepId,
    },
    /// A step read inputs that did not exist, or could not be read, when the run opened.
    InputsPinned {
        /// This running step read them.
        step: StepId,
        /// This has the SHA-256 of each input, as [`Opening::inputs`] does.
        digests: Evidence,
    },
    /// A step tested one assertion.
    Checked {
        /// This running step made the check.
        step: StepId,
        /// This says what was expected.
        assertion: String,
        /// This is true if the assertion held.
        passed: bool,
        /// This says what was observed, so that a failure can be understood.
        saw: String,
    },
    /// An attempt of a step ended.
    StepFinished {
        /// The attempt was this step's latest.
        step: StepId,
        /// A step that did not pass may have another attempt.
        outcome: Outcome,
        /// This says why the attempt did not pass, and may be empty.
        reason: String,
        /// Later steps can refer to these values.
        outputs: Evidence,
    },
    /// The run announced an address before making anything there. A claim alone owns nothing.
    Claimed {
        /// The claim belongs to the running attempt of this step, or to its cleanup.
        step: StepId,
        /// The run means to make something at this address.
        address: Address,
        /// This random value is the claim's mark, by which what it made is recognised.
        nonce: String,
        /// An open claim, whose mark others may use, has each server's own time here. An exact
        /// claim has none.
        open_since: Vec<(Place, Time)>,
        /// These are kept for later decisions about the resource.
        facts: Evidence,
    },
    /// The writer is about to send a request. This event is durable before the request leaves.
    Intended {
        /// The request acts on this resource.
        resource: ResourceId,
        /// The request asks for this.
        operation: Operation,
        /// The request may leave only until this time, by the writer's clock.
        deadline: Time,
        /// This has details of the request, such as the `change_set` that it executes.
        evidence: Evidence,
    },
    /// The latest request about a resource came to an end.
    Answered {
        /// The request acted on this resource.
        resource: ResourceId,
        /// This is the operation of the intent that is answered.
        operation: Operation,
        /// This says whether the request was applied.
        answer: Answer,
        /// This has details of the reply, such as a command's exit.
        evidence: Evidence,
    },
    /// A claim now stands for one immutable identity, and the run owns that thing.
    Bound {
        /// This claim had no identity until now.
        resource: ResourceId,
        /// This tells the thing from any other that has had its name, as a UID or a stack's ARN
        /// does.
        identity: String,
        /// The thing was made at this time by its server's clock, if the server says.
        created: Option<Time>,
        /// These are added to the facts of the claim.
        facts: Evidence,
    },
    /// The run came across a resource that no exact claim names.
    Found {
        /// This says why it concerns the run, and so whether the run owns it.
        origin: Origin,
        /// It was found at this address.
        address: Address,
        /// This tells the thing from any other that has had its name.
        identity: String,
        /// The thing was made at this time by its server's clock, if the server says.
        created: Option<Time>,
        /// These are kept for later decisions about the resource.
        facts: Evidence,
    },
    /// The run learnt facts on which a later decision may rest.
    Noted {
        /// The facts are about this resource.
        resource: ResourceId,
        /// Each replaces any earlier fact of the same name.
        facts: Evidence,
    },
    /// A change set is ready to be approved or executed.
    Prepared {
        /// The change set is on this stack, which the run owns.
        resource: ResourceId,
        /// This says what executing it would do.
        change_set: Box<ChangeSet>,
    },
    /// A person allowed a prepared change set to be executed.
    Approved {
        /// This is the change set's ARN.
        change_set: String,
        /// The approver gave this name.
        name: String,
        /// The approver gave this reference, which may be empty.
        ticket: String,
        /// One of the step's approvers made this over
        /// [`Statement::approval`](crate::Statement::approval).
        signature: Signature,
    },
    /// The stack is as `step` wants it.
    Applied {
        /// This is the stack that was brought up to date.
        resource: ResourceId,
        /// This step's latest change set succeeded, or had nothing to change.
        step: StepId,
        /// The stack had these outputs afterwards.
        outputs: Evidence,
    },
    /// Nothing at this address is the run's.
    Released {
        /// The run gives up this claim or resource, and deletes nothing for it.
        resource: ResourceId,
        /// This says why, for people to read.
        reason: String,
    },
    /// A resource was proven to be gone.
    Absent {
        /// This resource is settled, unless it reappears.
        resource: ResourceId,
        /// The absence was shown in this way.
        proof: Proof,
        /// The resource's life is taken to have ended at this time, by its server's clock.
        ended: Time,
        /// This has details of the look. A `note` among them is shown as the reason.
        evidence: Evidence,
    },
    /// A later look found what an earlier one had missed.
    Reappeared {
        /// This resource was absent or excepted, and is now unsettled again.
        resource: ResourceId,
    },
    /// The writer gave up on a resource. A later writer tries again.
    Unresolved {
        /// This resource stays unsettled.
        resource: ResourceId,
        /// This is true if the resource was seen, and false if nobody could tell whether it is
        /// there.
        remains: bool,
        /// This says what stood in the way, for people to read.
        reason: String,
    },
    /// The resource stays, on purpose or by its service's rules.
    Excepted {
        /// This resource no longer stands in the way of a clean verdict.
        resource: ResourceId,
        /// This says why it stays, for people to read.
        reason: String,
    },
    /// A person accepted that a resource stays.
    Waived {
        /// This resource no longer stands in the way of a clean verdict.
        resource: ResourceId,
        /// The person gave this reason.
        reason: String,
        /// The person gave this name.
        name: String,
        /// The person gave this reference, which may be empty.
        ticket: String,
        /// If there is one, it covers [`Statement::waiver`](crate::Statement::waiver).
        signature: Option<Signature>,
    },
    /// Teardown began, and no further step will start.
    TeardownStarted {
        /// If this is set, only these steps are taken down, and the run stays held.
        only: Option<Vec<StepId>>,
    },
    /// The writer searched one place for things that concern the run.
    Scanned(Box<Scan>),
    /// The writer finished and let go of the run. The fold checks each field against the earlier
    /// events.
    Stopped {
        /// The run rests in this state until another writer attaches.
        state: RunState,
        /// This is `None` while steps may still run.
        outcome: Option<Outcome>,
        /// This is `None` if the writer stopped without a proof.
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
    /// A step has options that its definition has no field for. This comes before any step starts.
    StepConfigured(Box<StepOptions>),
    /// Nobody else is expected to create anything in a cluster. This comes before any step starts.
    ClusterExclusive(Box<ExclusiveCluster>),
    /// A step does not simply run while all goes well. This comes before any step starts.
    StepConditioned {
        /// The condition is this step's.
        step: StepId,
        /// The step runs on this condition.
        when: When,
    },
    /// The run can be revised, and its opening is revision 1. This comes before any step starts.
    EnvironmentOpened {
        /// The run's id is this name, a hyphen and a number.
        name: String,
    },
    /// An environment got new inputs, and its steps are due again.
    Revised(Box<Revision>),
    /// A person asked for a held run's steps to go on after a failure.
    Retried {
        /// These steps are due again, each with all of its `retries`.
        steps: Vec<StepId>,
    },
    /// The run's expiry moved.
    Extended {
        /// From this time on, `reap` may take the run down. With `None` it never expires.
        expires: Option<Time>,
    },
    /// A `once` step counts as passed in this revision, since it passed in an earlier one.
    StepCarried {
        /// This step does not run again.
        step: StepId,
    },
    /// A resource now belongs to another step, with all that derives from it.
    Reassigned {
        /// The step that it belonged to is dropped, or has no more use for it.
        resource: ResourceId,
        /// This step of the passed revision uses it.
        step: StepId,
    },
    /// No step of the passed revision has any use for a resource.
    Dropped {
        /// This resource is to be pruned, with all that derives from it.
        resource: ResourceId,
    },
    /// The teardown of the dropped steps and resources began.
    PruningStarted {
        /// This revision has passed.
        revision: u32,
    },
    /// All that was dropped is settled.
    Pruned {
        /// This revision is now complete.
        revision: u32,
    },
    /// A writer that has a key ends each commit with this, unless the commit ends in `Signed`.
    Sealed {
        /// The key of the writer's `Attached` made this, in hexadecimal, over
        /// [`Statement::commit`](crate::Statement::commit) of the frame before.
        signature: String,
    },
    /// A step put what it is about to do before its approvers.
    Proposed(Box<Proposal>),
    /// A person allowed what a step proposes.
    StepApproved {
        /// The proposal has this digest.
        digest: String,
        /// Its signature covers [`Statement::step_approval`](crate::Statement::step_approval).
        consent: Box<Consent>,
    },
    /// A person signed off the run. The signature covers
    /// [`Statement::sign_off`](crate::Statement::sign_off) of the frame before its `Attached`.
    SignedOff(Box<Consent>),
    /// A pruning or a retry left a resource in place, since data would have gone with it.
    Spared {
        /// It stays owned, with all that derives from it.
        resource: ResourceId,
        /// What would have been lost, for people to read.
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
        /// The run's name for it.
        name: String,
        /// The cluster, with its pin.
        cluster: Box<Cluster>,
        /// The time by its own clock, from which the open claims are dated there.
        time: Time,
    },
    /// AWS's listings may lag by more than `settle`. This comes before any step starts.
    ListingsLag {
        /// How long after a command's end a listing shows all that it made.
        lag: Duration,
    },
    /// A revision asks for approval to delete what was deployed under one.
    PruningProposed {
        /// The step whose approvers are asked. It may have been dropped.
        step: StepId,
        /// The resources that would go.
        resources: Vec<ResourceId>,
    },
}
