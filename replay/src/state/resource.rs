//! What is on record about one resource.

use std::fmt;

use quittance_ledger::{
    Address, Answer, ChangeSet, Evidence, Operation, Origin, Place, Proof, PublicKey, ResourceId,
    StepId, Tie, Time,
};
use serde::Serialize;

use super::Stamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// Named, and not yet bound. A claim alone owns nothing.
    Claimed,
    Owned,
    /// It concerns the run, but is not the run's to delete.
    Residue,
    Released,
    Absent,
    Excepted,
    Waived,
}

impl Standing {
    /// Whether nothing more is owed for the resource.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Claimed | Self::Owned | Self::Residue)
    }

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
#[non_exhaustive]
pub struct Resource {
    pub id: ResourceId,
    pub step: Option<StepId>,
    /// The attempt of that step that brought it about.
    pub attempt: u32,
    pub address: Address,
    /// Exactly one of `claim` and `origin` is set.
    pub claim: Option<Claim>,
    pub origin: Option<Origin>,
    pub identity: Option<String>,
    /// By its server's clock.
    pub created: Option<Time>,
    pub facts: Evidence,
    pub standing: Standing,
    pub reason: Option<String>,
    pub problem: Option<Problem>,
    pub recorded: Stamp,
    /// The latest event that makes an earlier look at it out of date.
    pub touched: Stamp,
    pub settled: Option<Stamp>,
    /// The latest `Reappeared` event.
    pub reappeared: Stamp,
    /// How its absence was shown, and when its life ended by its server's clock.
    pub absence: Option<(Proof, Time)>,
    pub children: Vec<ResourceId>,
    pub request: Option<Request>,
    /// Requests that could still create something, because no answer to them is recorded.
    pub unanswered: u32,
    /// The latest deadline of any request that creates it, by the current writer's clock.
    pub deadline: Time,
    pub preparations: Vec<Preparation>,
    pub(super) earlier: Option<ResourceId>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Claim {
    pub nonce: String,
    /// For an open claim, each server's own time when it was made.
    pub open_since: Vec<(Place, Time)>,
}

impl Claim {
    /// Whether something in `place` that carries this claim's mark is new enough to be bound.
    pub fn covers(&self, place: &Place, created: Option<Time>) -> bool {
        let since = self.open_since.iter().find(|(open, _)| open == place);
        since.zip(created).is_some_and(|((_, since), created)| created.no_earlier_than(*since))
    }
}

/// The latest `Unresolved` event.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Problem {
    pub remains: bool,
    pub seq: u64,
}

/// The latest intent, and what came of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    pub operation: Operation,
    pub sent: Stamp,
    pub deadline: Time,
    pub answer: Option<Answer>,
    /// Kept only where the answer is the result: a command's exit, a change set's ARNs.
    pub evidence: Evidence,
    /// How often in a row this writer has asked the same, and how often the server agreed.
    pub tries: u32,
    pub accepted: u32,
}

/// A prepared change set, and how far it has got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preparation {
    pub change_set: ChangeSet,
    pub prepared: Stamp,
    pub approvals: Vec<Approval>,
    pub executed: Option<Stamp>,
    /// The stack's outputs, once the change is known to have succeeded.
    pub outputs: Option<Evidence>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Approval {
    pub name: String,
    pub ticket: String,
    pub key: PublicKey,
    pub at: Time,
}

impl Resource {
    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).map(String::as_str)
    }

    pub fn is(&self, kind: &str) -> bool {
        self.address.kind == kind
    }

    /// The resource that this one is derived from.
    pub fn parent(&self) -> Option<ResourceId> {
        match self.origin {
            Some(Origin::Derived { parent, .. }) => Some(parent),
            _ => None,
        }
    }

    pub fn tie(&self) -> Option<Tie> {
        match self.origin {
            Some(Origin::Derived { tie, .. }) => Some(tie),
            _ => None,
        }
    }

    /// The ways in which a person may refer to it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = [self.address.name.as_str(), self.address.local_name()];
        names.into_iter().chain(self.identity.as_deref()).chain(self.fact("arn"))
    }
}
