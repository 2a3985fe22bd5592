//! What a look at one resource shows.

use quittance_ledger::{Address, Evidence, Proof, Tie, Time};

use super::Cause;

/// The facts that pass between the planner, the drivers and the journal.
pub mod fact {
    pub const ARN: &str = "arn";
    /// The ARN of the stack that a resource is a member of.
    pub const STACK: &str = "stack";
    pub const LOGICAL_ID: &str = "logical_id";
    pub const DELETION_POLICY: &str = "deletion_policy";
    pub const REPLACE_POLICY: &str = "update_replace_policy";
    /// The value of a policy that could not be read from the template.
    pub const UNKNOWN_POLICY: &str = "Unknown";
    /// A custom resource's name in its API's paths.
    pub const PLURAL: &str = "plural";
    /// A ClusterRole whose rules a controller gathers from others.
    pub const AGGREGATED: &str = "aggregated";
    /// What the server warned of when it accepted a request.
    pub const WARNING: &str = "warning";
    /// When CloudFormation last reported on a member, in milliseconds.
    pub const REPORTED: &str = "reported";
    /// The stack that a resource's own tags name.
    pub const TAGGED_STACK: &str = "tagged_stack";
    /// Why a member's identity was not read from its own service, so that it cannot be deleted.
    pub const UNFENCED: &str = "unfenced";
    /// Names and ARNs, one a line, that must outlive the resource.
    pub const USES: &str = "uses";
    /// Something named after the resource may turn up after it is gone.
    pub const LATE_KIN: &str = "late_kin";
    /// What a person needs to recognise the resource.
    pub const DETAIL: &str = "detail";
    /// Why a sighted resource is residue.
    pub const WHY: &str = "why";
    /// Why a sighted resource may stay.
    pub const EXCEPTION: &str = "exception";
    pub const SSM_PATHS: &str = "ssm_paths";
    /// The role that writes are made under, and its external id.
    pub const DEPLOY_ROLE: &str = "deploy_role";
    pub const EXTERNAL_ID: &str = "external_id";
    /// The stack's name in its assembly, which `keep` refers to.
    pub const ARTIFACT: &str = "artifact";
    /// A queue record's key and attribute names, as JSON.
    pub const SHAPE: &str = "shape";
    /// The status that a queue record ended in.
    pub const TERMINAL: &str = "terminal";
    /// The prefix of a command's outputs in its answer.
    pub const OUTPUT: &str = "output.";
    /// The prefix of the digests of what a command produced.
    pub const PRODUCED: &str = "produced.";
    /// Why a command did not succeed.
    pub const FAILURE: &str = "failure";
    /// How a command was stopped before its own end: `signal` or `timeout`.
    pub const CUT_SHORT: &str = "cut_short";
}

/// A run's unique id and a claim's nonce. Either is empty where it is missing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub run: String,
    pub claim: String,
}

impl Marks {
    pub const LABELS: [&str; 2] = ["quittance/run", "quittance/claim"];
    pub const TAGS: [&str; 2] = ["quittance:run", "quittance:claim"];
    pub const ATTRIBUTES: [&str; 2] = ["quittance_run", "quittance_claim"];

    pub fn read<'a>(keys: [&str; 2], value: impl Fn(&str) -> Option<&'a str>) -> Self {
        let [run, claim] = keys.map(|key| value(key).unwrap_or_default().to_owned());
        Self { run, claim }
    }

    pub fn pairs(&self, [run, claim]: [&'static str; 2]) -> [(&'static str, &str); 2] {
        [(run, &self.run), (claim, &self.claim)]
    }

    /// As `k=v,k=v`.
    pub fn joined(&self, keys: [&'static str; 2]) -> String {
        self.pairs(keys).map(|(key, value)| format!("{key}={value}")).join(",")
    }
}

/// A recorded resource, as much of it as a driver needs.
#[derive(Clone, Debug)]
pub struct Target {
    pub address: Address,
    pub identity: Option<String>,
    pub created: Option<Time>,
    pub facts: Evidence,
    /// Whether to find out if it holds anything, which takes further permissions.
    pub purge: bool,
    /// Whether a step waits for its result, which is then sought even if it has gone.
    pub awaited: bool,
}

impl Target {
    pub fn at(address: Address) -> Self {
        let facts = Evidence::new();
        Self { address, identity: None, created: None, facts, purge: false, awaited: false }
    }

    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).map(String::as_str)
    }

    /// The identity if there is one, and otherwise the name.
    pub fn id(&self) -> &str {
        self.identity.as_ref().unwrap_or(&self.address.name)
    }
}

#[derive(Clone, Debug)]
pub enum Presence {
    /// Something is at the address. It may not be what was asked about.
    Present(Box<Sighting>),
    Absent(Absence),
}

impl Presence {
    /// The result of a direct read.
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

/// How a Job or a Pod ended, if it has.
pub type Ending = Option<Result<(), Cause>>;

#[derive(Clone, Debug)]
pub struct Absence {
    /// How it ended before it was cleaned away.
    pub ending: Ending,
    pub proof: Proof,
    /// When it went, if its server remembers.
    pub ended: Option<Time>,
    pub evidence: Evidence,
}

impl Absence {
    pub fn by(proof: Proof) -> Self {
        Self { proof, ending: None, ended: None, evidence: Evidence::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub address: Address,
    pub identity: String,
    pub created: Option<Time>,
    pub marks: Marks,
    /// The identities of what it names as its owners.
    pub owners: Vec<String>,
    /// One of its owners is its controller, and so made it.
    pub controlled: bool,
    /// Someone else applies it too, and an apply makes what is missing.
    pub contested: bool,
    /// Its server reports its changes, so it need hardly be polled.
    pub watched: bool,
    /// It may have a controller that has yet to say anything of its latest change.
    pub silent: bool,
    pub ending: Ending,
    pub phase: Phase,
    /// What it is doing, or waiting for.
    pub note: Cause,
    /// What forbids its deletion.
    pub shield: Option<String>,
    pub contents: Contents,
    /// Recorded when it is bound.
    pub facts: Evidence,
    pub detail: Detail,
}

impl Sighting {
    pub fn new(address: Address, identity: impl Into<String>, created: Option<Time>) -> Self {
        Self {
            address,
            identity: identity.into(),
            created,
            marks: Marks::default(),
            owners: Vec::new(),
            controlled: false,
            contested: false,
            watched: false,
            silent: false,
            ending: None,
            phase: Phase::Ready,
            note: Cause::default(),
            shield: None,
            contents: Contents::Nothing,
            facts: Evidence::new(),
            detail: Detail::None,
        }
    }

    pub fn with_fact(mut self, name: &str, value: impl Into<String>) -> Self {
        self.facts.insert(name.into(), value.into());
        self
    }

    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).map(String::as_str)
    }

    pub fn stack(&self) -> Option<&StackDetail> {
        match &self.detail {
            Detail::Stack(stack) => Some(stack),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Ready,
    /// On its way to being ready.
    Busy,
    Failed,
    Deleting,
    DeleteFailed,
    /// Its service will delete it on a date that cannot be brought forward.
    Doomed,
    /// Only an index lists it, and nothing can confirm or dismiss that.
    Unconfirmed,
    /// Only a record of it is left.
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Nothing,
    /// Objects, images or recovery points.
    Data,
    /// Memberships in things that may be strangers'.
    Links,
}

#[derive(Clone, Debug)]
pub enum Detail {
    None,
    Stack(Box<StackDetail>),
    Record(Box<Record>),
}

#[derive(Clone, Debug, Default)]
pub struct StackDetail {
    /// For a placeholder in review, the name and ARN of each change set on it, oldest first.
    pub in_review: Option<Vec<(String, String)>>,
    pub last_change_set: Option<String>,
    pub outputs: Evidence,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub status: String,
    pub stage: Stage,
    /// How often a worker has claimed it.
    pub claims: u64,
    /// The namespace, name and UID of the worker's Job, as far as they are written.
    pub job: [Option<String>; 3],
    pub workload_not_created: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Queued,
    Active,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug)]
pub struct Relative {
    pub bond: Bond,
    pub sighting: Sighting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bond {
    Tied(Tie),
    /// Deleting the target would break it, or take it along.
    User,
    /// It is inside the target, and may be anyone's.
    Occupant,
    /// It is inside the target, and its own service will remove it.
    Guest,
    /// It outlives the target by design.
    Survivor,
    /// It has the target's name now.
    Successor,
}
