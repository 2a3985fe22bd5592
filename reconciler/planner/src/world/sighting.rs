//! What a driver reports about one resource. It says what is the case, and never what follows.

use std::any::Any;
use std::sync::Arc;

use quittance_ledger::fact::{self, HasFacts, Pair};
use quittance_ledger::{Address, Evidence, Proof, Time};

use super::Cause;

/// Marks say which run and which of its claims made a resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// This is the run's unique id, or empty.
    pub run: String,
    /// This is the claim's nonce, or empty.
    pub claim: String,
    /// The resource has room for the nonce alone, so some run made it although `run` is empty.
    pub claim_only: bool,
}

impl Marks {
    /// A Kubernetes object carries the marks under these labels.
    pub const LABELS: [&str; 2] = ["quittance/run", "quittance/claim"];
    /// An AWS resource carries the marks under these tags.
    pub const TAGS: [&str; 2] = ["quittance:run", "quittance:claim"];
    /// A DynamoDB item carries the marks under these attributes.
    pub const ATTRIBUTES: [&str; 2] = ["quittance_run", "quittance_claim"];

    /// Makes the marks of a run and one of its claims.
    pub fn new(run: impl Into<String>, claim: impl Into<String>) -> Self {
        Self { run: run.into(), claim: claim.into(), claim_only: false }
    }

    /// Reads the marks from whatever `value` looks `keys` up in.
    pub fn read<'a>(keys: [&str; 2], value: impl Fn(&str) -> Option<&'a str>) -> Self {
        let [run, claim] = keys.map(|key| value(key).unwrap_or_default());
        Self::new(run, claim)
    }

    /// Says whether any run has left its mark.
    pub fn show_a_run(&self) -> bool {
        self.claim_only || !self.run.is_empty()
    }

    /// Names that run for a person.
    pub fn describe_run(&self) -> String {
        match self.claim_only {
            true => "the run that left this placeholder".into(),
            false => format!("the run {}", self.run),
        }
    }

    /// Pairs each mark with its key.
    pub fn pairs(&self, [run, claim]: [&'static str; 2]) -> [(&'static str, &str); 2] {
        [(run, &self.run), (claim, &self.claim)]
    }

    /// Writes the marks as `key=value,key=value`.
    pub fn joined(&self, keys: [&'static str; 2]) -> String {
        self.pairs(keys).map(|(key, value)| format!("{key}={value}")).join(",")
    }
}

/// This is as much of a recorded resource as a driver needs.
#[derive(Clone, Debug)]
pub struct Target {
    /// The resource is here.
    pub address: Address,
    /// This tells it from its namesakes, once it is bound.
    pub identity: Option<String>,
    /// Its server says that it was created then.
    pub created: Option<Time>,
    /// These are on record about it.
    pub facts: Evidence,
    /// It may be emptied, so the driver finds out if it holds anything. That takes more permissions.
    pub purge: bool,
    /// A step waits for its result, so the driver seeks that even if the resource has gone.
    pub awaited: bool,
}

impl Target {
    /// Makes the target for an address of which nothing is on record.
    pub fn at(address: Address) -> Self {
        let facts = Evidence::new();
        Self { address, identity: None, created: None, facts, purge: false, awaited: false }
    }

    /// Returns the identity if there is one, and otherwise the name.
    pub fn id(&self) -> &str {
        self.identity.as_ref().unwrap_or(&self.address.name)
    }
}

impl HasFacts for Target {
    fn facts(&self) -> &Evidence {
        &self.facts
    }
}

/// This is what a read of one address shows.
#[derive(Clone, Debug)]
pub enum Presence {
    /// Something is at the address. It may not be what was asked about.
    Present(Box<Sighting>),
    /// What was asked about is not there.
    Absent(Absence),
}

impl Presence {
    /// Turns the result of a direct read into a presence.
    pub fn read(sighting: Option<Sighting>) -> Self {
        sighting.map_or(Self::Absent(Absence::by(Proof::Read)), |it| Self::Present(it.into()))
    }

    /// Returns what is at the address.
    pub fn sighting(&self) -> Option<&Sighting> {
        match self {
            Self::Present(sighting) => Some(sighting),
            Self::Absent(_) => None,
        }
    }
}

/// This says how something that runs to an end has ended, if it has.
pub type Ending = Option<Result<(), Cause>>;

/// These are the grounds for saying that a resource is gone.
#[derive(Clone, Debug)]
pub struct Absence {
    /// It ended like this before it was cleaned away.
    pub ending: Ending,
    /// The absence was shown in this way.
    pub proof: Proof,
    /// It went then, if its server remembers.
    pub ended: Option<Time>,
    /// This goes into the ledger with the absence.
    pub evidence: Evidence,
}

impl Absence {
    /// Makes an absence of which only the proof is known.
    pub fn by(proof: Proof) -> Self {
        Self { proof, ending: None, ended: None, evidence: Evidence::new() }
    }

    /// Makes the absence of something whose name now belongs to the resource `successor`.
    pub fn replaced_by(successor: &str) -> Self {
        let note = format!("its name now belongs to {successor}, which is left alone");
        Self::noting(Proof::Replaced, note)
    }

    /// Makes an absence with a note, which the status shows.
    pub fn noting(proof: Proof, note: String) -> Self {
        Self { evidence: Evidence::from([fact::NOTE.is(note)]), ..Self::by(proof) }
    }
}

/// A driver has seen this resource.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// The resource is here.
    pub address: Address,
    /// This tells it from every namesake.
    pub identity: String,
    /// Nothing but its name suggests that it has that identity.
    pub identity_in_doubt: bool,
    /// Its server says that it was created then.
    pub created: Option<Time>,
    /// It carries these.
    pub marks: Marks,
    /// It names the resources with these identities as its owners.
    pub owners: Vec<String>,
    /// One of its owners is its controller, and so made it.
    pub controlled: bool,
    /// This many programs other than Quittance apply it, and an apply makes what is missing.
    pub appliers: usize,
    /// An environment last wrote the manifest with this digest to it.
    pub manifest_digest: Option<Box<str>>,
    /// It has this annotation, by which a deployment tool is told not to prune it.
    pub do_not_prune: Option<&'static str>,
    /// Its server reports its changes.
    pub watched: bool,
    /// It may have a controller that has yet to say anything of its latest change.
    pub silent: bool,
    /// It has ended like this.
    pub ending: Ending,
    /// It is in this phase of its life.
    pub phase: Phase,
    /// This tells a person what it is doing, or waiting for.
    pub note: Cause,
    /// It holds this. A driver only finds out for a target with `purge`.
    pub contents: Contents,
    /// These are recorded when it is bound or found.
    pub facts: Evidence,
    /// Its kind's rules declare the type of this, which is never recorded.
    pub detail: Option<Arc<dyn Any + Send + Sync>>,
}

impl Sighting {
    /// Makes the sighting of something that is ready, unmarked and empty.
    pub fn new(address: Address, identity: impl Into<String>, created: Option<Time>) -> Self {
        Self {
            address,
            identity: identity.into(),
            identity_in_doubt: false,
            created,
            marks: Marks::default(),
            owners: Vec::new(),
            controlled: false,
            appliers: 0,
            manifest_digest: None,
            do_not_prune: None,
            watched: false,
            silent: false,
            ending: None,
            phase: Phase::Ready,
            note: Cause::default(),
            contents: Contents::Nothing,
            facts: Evidence::new(),
            detail: None,
        }
    }

    /// Adds facts.
    pub fn with(mut self, facts: impl IntoIterator<Item = Pair>) -> Self {
        self.facts.extend(facts);
        self
    }

    /// Adds what only its kind's rules understand.
    pub fn with_detail(self, detail: impl Any + Send + Sync) -> Self {
        Self { detail: Some(Arc::new(detail)), ..self }
    }

    /// Returns the detail, if it is a `T`.
    pub fn detail<T: Any>(&self) -> Option<&T> {
        self.detail.as_ref()?.downcast_ref()
    }
}

impl HasFacts for Sighting {
    fn facts(&self) -> &Evidence {
        &self.facts
    }
}

/// This is where a resource stands in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It is as it should be.
    Ready,
    /// It is on its way to being ready.
    Busy,
    /// It will not become ready.
    Failed,
    /// Its deletion has begun.
    Deleting,
    /// Its deletion began, and then failed.
    DeleteFailed,
    /// Its service will delete it on a date that cannot be brought forward.
    DeletionScheduled,
    /// Only an index lists it, and nothing can confirm or dismiss that.
    Unconfirmed,
    /// Only a record of it is left.
    Ended,
}

/// A service refuses to delete a resource that holds any of this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// It is empty.
    Nothing,
    /// It holds objects, images or recovery points.
    Data,
    /// It has memberships in things that may be strangers'.
    Links,
}

/// This resource has to do with the target of a query.
#[derive(Clone, Debug)]
pub struct Relative {
    /// It stands to the target in this way.
    pub relation: Relation,
    /// This is the resource.
    pub sighting: Sighting,
}

/// A service shows these relations. What one means for the run is for the target's rules to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// The target lists it as a member.
    Member,
    /// It names the target, by identity, as an owner.
    Dependant,
    /// A service made it for the target, and one of them holds the other's identity.
    ProvisionedFor,
    /// A service made it for something that the target held or made, and only knows that by name.
    ProvisionedIn,
    /// Its name, its path or one of its tags follows from the target's name.
    NamedAfter,
    /// It lies within the target.
    Inside,
    /// It imports from the target, or is an instance of it.
    User,
    /// Something of the target's name made it, and no longer holds it.
    Orphan,
    /// It has the target's name now.
    SameName,
}

impl Relation {
    /// Says of each of `sightings` that it has this relation.
    pub fn of(self, sightings: impl IntoIterator<Item = Sighting>) -> Vec<Relative> {
        sightings.into_iter().map(|sighting| Relative { relation: self, sighting }).collect()
    }
}
