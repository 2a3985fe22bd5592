//! What is on record about one resource.

use std::fmt;

use quittance_ledger::{
    Address, Answer, ChangeSet, Evidence, Operation, Origin, Place, Proof, PublicKey, ResourceId,
    StepId, Tie, Time, fact,
};
use serde::Serialize;

use super::{Act, Stamp};
use crate::text::with_key;

/// A standing says whether the run owns a resource, or how the resource was settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It is named but not yet bound. A claim alone owns nothing.
    Claimed,
    /// It is the run's. This is the only standing in which it may be deleted.
    Owned,
    /// It concerns the run, but is not the run's to delete.
    Residue,
    /// Nothing at its address turned out to be the run's.
    Released,
    /// It was proven to be gone.
    Absent,
    /// It stays, on purpose or by its service's rules.
    Excepted,
    /// A person has accepted that it stays.
    Waived,
}

impl Standing {
    /// Tells whether the run has nothing more to do about the resource.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Claimed | Self::Owned | Self::Residue)
    }

    /// Tells whether the resource is allowed to stay, which reports must point out.
    pub fn is_exception(self) -> bool {
        matches!(self, Self::Excepted | Self::Waived)
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// This is all that the journal says about one claim or find.
#[derive(Clone, Debug)]
pub struct Resource {
    /// Events name the resource by this number.
    pub id: ResourceId,
    /// The resource is taken down with this step. A sighting or a waived place may have none.
    pub step: Option<StepId>,
    /// This attempt of that step brought it about, or took it over. It is 0 for a sighting.
    pub attempt: u32,
    /// Other resources may have had the same address before or since.
    pub address: Address,
    /// This is set if the resource began as a claim. Exactly one of `claim` and `origin` is set.
    pub claim: Option<Claim>,
    /// This is set if the resource was found, and says why it concerns the run.
    pub origin: Option<Origin>,
    /// This tells the thing from its namesakes. A claim has none until it is bound, and it never
    /// changes.
    pub identity: Option<String>,
    /// The thing was made at this time by its server's clock, if the server says.
    pub created: Option<Time>,
    /// This has the latest value of each fact that was recorded about it.
    pub facts: Evidence,
    /// This says whether the run owns the resource, or how it was settled.
    pub standing: Standing,
    /// This says why it was settled in that way, or why it could not be.
    pub reason: Option<String>,
    /// This is set if a writer gave up on it.
    /// [`State::current_problem`](crate::State::current_problem) says whether that still counts.
    pub problem: Option<Problem>,
    /// This event claimed or found it.
    pub recorded: Stamp,
    /// The event that bound its claim, if one has.
    pub bound: Stamp,
    /// This is the latest event that makes an earlier look at it out of date.
    pub touched: Stamp,
    /// If it is settled now, this event settled it.
    pub settled: Option<Stamp>,
    /// This is its latest `Reappeared` event. The number is 0 if it has none.
    pub reappeared: Stamp,
    /// If it is absent, this says how that was shown, and when its life ended by its server's
    /// clock.
    pub absence: Option<(Proof, Time)>,
    /// These resources were derived directly from it.
    pub children: Vec<ResourceId>,
    /// This is the latest request about it, if there has been one.
    pub request: Option<Request>,
    /// This many requests could still create something, because no answer to them is recorded.
    pub unanswered: u32,
    /// This is the latest deadline of any request that creates it, by the current writer's clock.
    pub deadline: Time,
    /// If it is a stack, these change sets were prepared on it, oldest first.
    pub preparations: Vec<Preparation>,
    /// A step other than the one that brought it about has taken it over.
    pub reassigned: bool,
    /// A revision that passed has no use for it, or its pruning has turned it up.
    pub dropped: bool,
    /// It was dropped, and it is settled with all that derives from it.
    pub pruned: bool,
    /// It was due to go, and stays until the end of the run. `reason` says why.
    pub spared: bool,
    /// Its latest `Spared` event. The number is 0 if it has none.
    pub passed_over: Stamp,
    /// Its latest change by a step that had approvers.
    pub(super) approved: Option<Act>,
    pub(super) previous_at_address: Option<ResourceId>,
}

/// This is the mark by which the run recognises what a claim brought about.
#[derive(Clone, Debug)]
pub struct Claim {
    /// This random value is the mark.
    pub nonce: String,
    /// An open claim has each server's own time of its making here. An exact claim has none.
    pub open_since: Vec<(Place, Time)>,
}

impl Claim {
    /// Tells whether something in `place` that carries this claim's mark is new enough to be bound.
    pub fn covers(&self, place: &Place, created: Option<Time>) -> bool {
        let since = self.open_since.iter().find(|(open, _)| open == place);
        since.zip(created).is_some_and(|((_, since), created)| created.no_earlier_than(*since))
    }
}

/// A problem is what a resource's latest `Unresolved` event said.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    /// This is true if the resource was seen, and false if nobody could tell whether it is there.
    pub remains: bool,
    /// This is the event's number, which shows whether the current writer recorded it.
    pub seq: u64,
}

/// This is the latest intent about a resource, and what came of it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The request asked for this.
    pub operation: Operation,
    /// A tracked command asked for it, and the writer only passed it on.
    pub by_tool: bool,
    /// This event recorded the intent. The request itself left afterwards, if at all.
    pub sent: Stamp,
    /// The request could leave only until this time, by the clock of the writer that sent it.
    pub deadline: Time,
    /// This is `None` until an answer is recorded or the request's effect is seen.
    pub answer: Option<Answer>,
    /// The answer's evidence is kept only where it is the result, as with a command's exit or a
    /// change set's ARNs.
    pub evidence: Evidence,
    /// The same writer has asked for this operation this many times in a row.
    pub tries: u32,
    /// The server accepted this many of those tries.
    pub accepted: u32,
}

/// This is a prepared change set, and how far it has got.
#[derive(Clone, Debug)]
pub struct Preparation {
    /// This says what executing it would do.
    pub change_set: ChangeSet,
    /// This event recorded the change set.
    pub prepared: Stamp,
    /// Its step's approvers, or else those under whom the stack was last changed.
    pub approvers: Vec<PublicKey>,
    /// If it has approvers, it needs one of these before it is executed.
    pub approvals: Vec<Approval>,
    /// This is the first intent to execute it, if there has been one.
    pub executed: Option<Stamp>,
    /// These are the stack's outputs, once the change is known to have succeeded.
    pub outputs: Option<Evidence>,
}

/// This is an approval, whose signature the fold has checked.
#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    /// The approver gave this name. Only the key is verified.
    pub name: String,
    /// The approver gave this reference, which may be empty.
    pub ticket: String,
    /// This key signed, and is among the step's approvers.
    pub key: PublicKey,
    /// The approval was recorded at this time.
    pub at: Time,
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_key(&self.name, Some(&self.key)))
    }
}

impl fact::HasFacts for Resource {
    fn facts(&self) -> &Evidence {
        &self.facts
    }
}

impl Resource {
    /// Tells whether the resource is of this kind, such as
    /// [`kind::STACK`](quittance_ledger::kind::STACK).
    pub fn is(&self, kind: &str) -> bool {
        self.address.kind == kind
    }

    /// Returns the resource that this one is derived from, if it is derived.
    pub fn parent(&self) -> Option<ResourceId> {
        match self.origin {
            Some(Origin::Derived { parent, .. }) => Some(parent),
            _ => None,
        }
    }

    /// Tells whether the resource is only reported, and was never the run's.
    pub fn is_sighted(&self) -> bool {
        matches!(self.origin, Some(Origin::Sighted { .. }))
    }

    /// Tells whether the run owns the resource, or did until it went.
    pub fn was_owned(&self) -> bool {
        self.identity.is_some() && !self.is_sighted() && self.standing != Standing::Released
    }

    /// Tells whether the run made this Kubernetes object, and a waiver now keeps it. Steps may
    /// still update such an object.
    pub fn is_waived_object(&self) -> bool {
        self.standing == Standing::Waived
            && self.identity.is_some()
            && !self.is_sighted()
            && matches!(self.address.place, Place::Cluster(_))
    }

    /// Says how the resource depends on its parent, if it is derived.
    pub fn tie(&self) -> Option<Tie> {
        match self.origin {
            Some(Origin::Derived { tie, .. }) => Some(tie),
            _ => None,
        }
    }

    /// Yields the ways in which a person may refer to it: by name, identity or ARN.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = [self.address.name.as_str(), self.address.local_name()];
        names.into_iter().chain(self.identity.as_deref()).chain(fact::ARN.of(self))
    }
}
