//! What a driver reports about one resource: facts, never conclusions.

use std::any::Any;
use std::sync::Arc;

use quittance_ledger::fact::{self, HasFacts, Pair};
use quittance_ledger::{Address, Evidence, Proof, Time};

use super::Cause;

/// Which run, and which of its claims, made a resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// The run's unique id, or empty.
    pub run: String,
    /// The claim's nonce, or empty.
    pub claim: String,
    /// The resource has room for the nonce alone, so some run made it although `run` is empty.
    pub claim_only: bool,
}

impl Marks {
    /// The keys on a Kubernetes object.
    pub const LABELS: [&str; 2] = ["quittance/run", "quittance/claim"];
    /// The keys on an AWS resource.
    pub const TAGS: [&str; 2] = ["quittance:run", "quittance:claim"];
    /// The keys on a DynamoDB item.
    pub const ATTRIBUTES: [&str; 2] = ["quittance_run", "quittance_claim"];

    pub fn new(run: impl Into<String>, claim: impl Into<String>) -> Self {
        Self { run: run.into(), claim: claim.into(), claim_only: false }
    }

    pub fn read<'a>(keys: [&str; 2], value: impl Fn(&str) -> Option<&'a str>) -> Self {
        let [run, claim] = keys.map(|key| value(key).unwrap_or_default());
        Self::new(run, claim)
    }

    pub fn show_a_run(&self) -> bool {
        self.claim_only || !self.run.is_empty()
    }

    pub fn describe_run(&self) -> String {
        match self.claim_only {
            true => "the run that left this placeholder".into(),
            false => format!("the run {}", self.run),
        }
    }

    pub fn pairs(&self, [run, claim]: [&'static str; 2]) -> [(&'static str, &str); 2] {
        [(run, &self.run), (claim, &self.claim)]
    }

    /// Writes the marks as `key=value,key=value`.
    pub fn joined(&self, keys: [&'static str; 2]) -> String {
        self.pairs(keys).map(|(key, value)| format!("{key}={value}")).join(",")
    }
}

/// As much of a recorded resource as a driver needs.
#[derive(Clone, Debug)]
pub struct Target {
    pub address: Address,
    /// Tells it from its namesakes. `None` until it is bound.
    pub identity: Option<String>,
    /// By its server's clock.
    pub created: Option<Time>,
    pub facts: Evidence,
    /// It may be emptied, so the driver checks its contents, which takes more permissions.
    pub purge: bool,
    /// A step waits for its result, so the driver seeks that even if the resource has gone.
    pub awaited: bool,
    /// It is on record as gone, so nothing can be in it.
    pub is_absent: bool,
}

impl Target {
    /// For an address of which nothing is on record.
    pub fn at(address: Address) -> Self {
        let (facts, [purge, awaited, is_absent]) = (Evidence::new(), [false; 3]);
        Self { address, identity: None, created: None, facts, purge, awaited, is_absent }
    }

    pub fn id(&self) -> &str {
        self.identity.as_ref().unwrap_or(&self.address.name)
    }
}

impl HasFacts for Target {
    fn facts(&self) -> &Evidence {
        &self.facts
    }
}

#[derive(Clone, Debug)]
pub enum Presence {
    /// Something is at the address. It may not be what was asked about.
    Present(Box<Sighting>),
    /// What was asked about is not there.
    Absent(Absence),
}

impl Presence {
    /// From the result of a direct read.
    pub fn read(sighting: Option<Sighting>) -> Self {
        sighting.map_or(Self::Absent(Absence::by(Proof::Read)), |it| Self::Present(it.into()))
    }

    pub fn sighting(&self) -> Option<&Sighting> {
        match self {
            Self::Present(sighting) => Some(sighting),
            Self::Absent(_) => None,
        }
    }
}

/// How something that runs to an end has ended, if it has.
pub type Ending = Option<Result<(), Cause>>;

/// The grounds for saying that a resource is gone.
#[derive(Clone, Debug)]
pub struct Absence {
    /// How it ended before it was cleaned away.
    pub ending: Ending,
    pub proof: Proof,
    /// When it went, if its server remembers.
    pub ended: Option<Time>,
    /// Recorded with the absence.
    pub evidence: Evidence,
}

impl Absence {
    pub fn by(proof: Proof) -> Self {
        Self { proof, ending: None, ended: None, evidence: Evidence::new() }
    }

    /// For something whose name now belongs to `successor`.
    pub fn replaced_by(successor: &str) -> Self {
        let note = format!("its name now belongs to {successor}, which is left alone");
        Self::noting(Proof::Replaced, note)
    }

    /// The status shows the `note`.
    pub fn noting(proof: Proof, note: String) -> Self {
        Self { evidence: Evidence::from([fact::NOTE.is(note)]), ..Self::by(proof) }
    }
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub address: Address,
    /// Tells it from every namesake.
    pub identity: String,
    /// Nothing but its name suggests that it has that identity.
    pub identity_in_doubt: bool,
    /// By its server's clock.
    pub created: Option<Time>,
    pub marks: Marks,
    /// The identities of the owners that it names.
    pub owners: Vec<String>,
    /// One of its owners is its controller, and so made it.
    pub controlled: bool,
    /// How many programs other than Quittance apply it. An apply makes what is missing.
    pub appliers: usize,
    /// The digest of the manifest that an environment last wrote to it.
    pub manifest_digest: Option<Box<str>>,
    /// Its annotation, if any, that tells a deployment tool not to prune it.
    pub do_not_prune: Option<&'static str>,
    /// Its server reports its changes.
    pub watched: bool,
    /// Its controller, if it has one, has yet to report on its latest change.
    pub silent: bool,
    pub ending: Ending,
    pub phase: Phase,
    /// What it is doing or waiting for, for a person to read.
    pub note: Cause,
    /// It holds objects, images or recovery points. Only checked for a target with `purge`.
    pub holds_contents: bool,
    /// Recorded when it is bound or found.
    pub facts: Evidence,
    /// Data of a type that its kind's rules declare. Never recorded.
    pub detail: Option<Arc<dyn Any + Send + Sync>>,
}

impl Sighting {
    /// Starts out ready, unmarked and empty.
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
            holds_contents: false,
            facts: Evidence::new(),
            detail: None,
        }
    }

    pub fn with(mut self, facts: impl IntoIterator<Item = Pair>) -> Self {
        self.facts.extend(facts);
        self
    }

    pub fn with_detail(self, detail: impl Any + Send + Sync) -> Self {
        Self { detail: Some(Arc::new(detail)), ..self }
    }

    pub fn detail<T: Any>(&self) -> Option<&T> {
        self.detail.as_ref()?.downcast_ref()
    }
}

impl HasFacts for Sighting {
    fn facts(&self) -> &Evidence {
        &self.facts
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Ready,
    /// It is on its way to being ready.
    Busy,
    /// It will not become ready.
    Failed,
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

/// A resource that is related to the target of a query.
#[derive(Clone, Debug)]
pub struct Relative {
    pub relation: Relation,
    pub sighting: Sighting,
}

/// A relation as a service shows it. The target's rules say what it means for the run.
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
    pub fn of(self, sightings: impl IntoIterator<Item = Sighting>) -> Vec<Relative> {
        sightings.into_iter().map(|sighting| Relative { relation: self, sighting }).collect()
    }
}
