//! What is on record about one resource.

use std::fmt;

use quittance_ledger::{
    Address, Answer, ChangeSet, Evidence, Operation, Origin, Place, Proof, PublicKey, ResourceId,
    StepId, Tie, Time, fact, kind,
};
use serde::Serialize;

use super::{Act, Stamp};
use crate::text::with_key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Named but not yet bound. A claim alone owns nothing.
    Claimed,
    /// The only standing in which it may be deleted.
    Owned,
    /// It concerns the run, but is not the run's to delete.
    Residue,
    /// Nothing at its address turned out to be the run's.
    Released,
    Absent,
    /// It stays, on purpose or by its service's rules.
    Excepted,
    Waived,
}

impl Standing {
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Claimed | Self::Owned | Self::Residue)
    }

    /// Whether the resource is allowed to stay, which reports must point out.
    pub fn is_exception(self) -> bool {
        matches!(self, Self::Excepted | Self::Waived)
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub id: ResourceId,
    /// The step that it is taken down with. A sighting or a waived place may have none.
    pub step: Option<StepId>,
    /// The attempt that brought it about or took it over. 0 for a sighting.
    pub attempt: u32,
    /// Other resources may have had the same address before or since.
    pub address: Address,
    /// Exactly one of `claim` and `origin` is set.
    pub claim: Option<Claim>,
    pub origin: Option<Origin>,
    /// What tells it from its namesakes. A claim has none until it is bound. It never changes.
    pub identity: Option<String>,
    /// By its server's clock, if the server says.
    pub created: Option<Time>,
    pub facts: Evidence,
    pub standing: Standing,
    /// Why it was settled in that way, or why it could not be.
    pub reason: Option<String>,
    /// Set if a writer gave up on it. [`State::current_problem`](crate::State::current_problem)
    /// says whether that still counts.
    pub problem: Option<Problem>,
    /// The event that claimed or found it.
    pub recorded: Stamp,
    pub bound: Stamp,
    /// The latest event that makes an earlier look at it out of date.
    pub touched: Stamp,
    /// `None` unless it is settled now.
    pub settled: Option<Stamp>,
    /// Its latest `Reappeared` event. The number is 0 if it has none.
    pub reappeared: Stamp,
    /// How its absence was shown, and when its life ended by its server's clock.
    pub absence: Option<(Proof, Time)>,
    /// Direct children only.
    pub children: Vec<ResourceId>,
    pub request: Option<Request>,
    /// Requests that could still create something, because no answer to them is recorded.
    pub unanswered: u32,
    /// The latest deadline of any request that creates it, by the current writer's clock.
    pub deadline: Time,
    /// A stack's change sets, oldest first.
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

/// The mark by which the run recognises what a claim brought about.
#[derive(Clone, Debug)]
pub struct Claim {
    pub nonce: String,
    /// When an open claim was made, by each server's own clock. Empty for an exact claim.
    pub open_since: Vec<(Place, Time)>,
}

impl Claim {
    /// Whether something in `place` that carries this claim's mark is new enough to be bound.
    pub fn covers(&self, place: &Place, created: Option<Time>) -> bool {
        let since = self.open_since.iter().find(|(open, _)| open == place);
        since.zip(created).is_some_and(|((_, since), created)| created.no_earlier_than(*since))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Problem {
    /// True if it was seen, and false if nobody could tell whether it is there.
    pub remains: bool,
    /// The event's number, which shows whether the current writer recorded it.
    pub seq: u64,
}

/// The latest intent about a resource, and what came of it.
#[derive(Clone, Debug)]
pub struct Request {
    pub operation: Operation,
    /// A tracked command asked for it, and the writer only passed it on.
    pub by_tool: bool,
    /// What an `Unlink` undoes.
    pub link: Option<String>,
    /// The `Intended` event. The request itself left afterwards, if at all.
    pub sent: Stamp,
    /// The latest time at which it could leave, by its sender's clock.
    pub deadline: Time,
    /// `None` until an answer is recorded or the request's effect is seen.
    pub answer: Option<Answer>,
    /// The answer's evidence is kept only where it is the result, as with a command's exit or a
    /// change set's ARNs.
    pub evidence: Evidence,
    /// How many times in a row the same writer has asked for this operation.
    pub tries: u32,
    pub accepted: u32,
}

impl Request {
    /// No answer says that it was not applied.
    pub fn may_have_arrived(&self) -> bool {
        !matches!(self.answer, Some(Answer::Refused(_) | Answer::Deferred(_)))
    }
}

#[derive(Clone, Debug)]
pub struct Preparation {
    pub change_set: ChangeSet,
    pub prepared: Stamp,
    /// Its step's approvers, or else those under whom the stack was last changed.
    pub approvers: Vec<PublicKey>,
    /// With any approvers, one is needed before it is executed.
    pub approvals: Vec<Approval>,
    /// The first intent to execute it.
    pub executed: Option<Stamp>,
    /// The stack's outputs, once the change is known to have succeeded.
    pub outputs: Option<Evidence>,
}

/// An approval whose signature the fold has checked.
#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    /// As given. Only the key is verified.
    pub name: String,
    pub ticket: String,
    /// One of the step's approvers.
    pub key: PublicKey,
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
    pub fn is(&self, kind: &str) -> bool {
        self.address.kind == kind
    }

    pub fn parent(&self) -> Option<ResourceId> {
        match self.origin {
            Some(Origin::Derived { parent, .. }) => Some(parent),
            _ => None,
        }
    }

    /// Whether the resource is only reported, and was never the run's.
    pub fn is_sighted(&self) -> bool {
        matches!(self.origin, Some(Origin::Sighted { .. }))
    }

    pub fn is_a_call(&self) -> bool {
        self.is(kind::CALL)
    }

    /// Whether it only records how the run itself works.
    pub fn is_bookkeeping(&self) -> bool {
        is_bookkeeping(&self.address.kind)
    }

    /// Whether a tracked command made it by a call to AWS.
    pub fn is_made_by_a_call(&self) -> bool {
        matches!(self.origin, Some(Origin::Created { .. }))
    }

    pub fn was_owned(&self) -> bool {
        self.identity.is_some() && !self.is_sighted() && self.standing != Standing::Released
    }

    /// A Kubernetes object that the run made and a waiver now keeps. Steps may still update it.
    pub fn is_waived_object(&self) -> bool {
        self.standing == Standing::Waived
            && self.identity.is_some()
            && !self.is_sighted()
            && matches!(self.address.place, Place::Cluster(_))
    }

    pub fn tie(&self) -> Option<Tie> {
        match self.origin {
            Some(Origin::Derived { tie, .. }) => Some(tie),
            _ => None,
        }
    }

    /// All that a person may call it: its name, identity or ARN.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = [self.address.name.as_str(), self.address.local_name()];
        names.into_iter().chain(self.identity.as_deref()).chain(fact::ARN.of(self))
    }
}

pub(crate) fn is_bookkeeping(kind: &str) -> bool {
    [kind::PROCESSES, kind::OPEN_CLAIM, kind::CALL].contains(&kind)
}
