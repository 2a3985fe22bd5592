//! Where a resource is, and what is known about it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Named facts. They are strings, so that a new resource type needs no new event.
pub type Evidence = BTreeMap<String, String>;

pub fn evidence<K: Into<String>, V: Into<String>>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Evidence {
    // `collect` would compile a whole sort for each type of iterator.
    let mut evidence = Evidence::new();
    evidence.extend(pairs.into_iter().map(|(key, value)| (key.into(), value.into())));
    evidence
}

/// Kinds with rules of their own. Other AWS kinds go by their CloudFormation type, and Kubernetes
/// kinds by `Kind.group`.
pub mod kind {
    /// Only ever changed through a change set.
    pub const STACK: &str = "AWS::CloudFormation::Stack";
    /// A resource of its own only when the run has left it on someone else's stack.
    pub const CHANGE_SET: &str = "AWS::CloudFormation::ChangeSet";
    /// The record that a `queue` step writes for a worker to pick up.
    pub const QUEUE_RECORD: &str = "AWS::DynamoDB::Item";
    /// Hands the run's mark to someone else, so that what they make can be bound.
    pub const OPEN_CLAIM: &str = "Quittance::OpenClaim";
    /// All the local processes of one attempt of a command.
    pub const PROCESSES: &str = "Quittance::Processes";
    /// A run that was started under an open claim of this one.
    pub const CHILD_RUN: &str = "Quittance::Run";
    /// A stack under `protect` that no longer matches its fingerprint.
    pub const PROTECTED_STACK: &str = "Quittance::ProtectedStack";
    /// A region or cluster that was waived as a whole.
    pub const PLACE: &str = "Quittance::Place";
    /// Something that a lost event may have claimed, and that no scan can find.
    pub const LOST_CLAIM: &str = "Quittance::LostClaim";
    /// Something that a command may have left where no read can find it.
    pub const UNSEEN: &str = "Quittance::Unseen";
    /// One request of a tracked command to AWS. What it makes is recorded as found through it.
    pub const CALL: &str = "Quittance::Call";
}

/// Where a resource lives, and so whom to ask whether it exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A region of the pinned AWS account.
    Region(String),
    /// A pinned cluster, by its name in the run file.
    Cluster(String),
    /// The machine on which a command's processes run.
    Host(String),
    Ledger,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Region(region) => f.write_str(region),
            Self::Cluster(name) => write!(f, "cluster {name}"),
            Self::Host(name) => write!(f, "host {name}"),
            Self::Ledger => f.write_str("the ledger"),
        }
    }
}

/// A name in a place. Names get reused, so an address alone never justifies a deletion.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    /// A CloudFormation type, a Kubernetes `Kind.group`, or one of [`kind`].
    pub kind: String,
    pub place: Place,
    /// `namespace/name` for a namespaced Kubernetes object.
    pub name: String,
}

impl Address {
    pub fn new(kind: impl Into<String>, place: &Place, name: impl Into<String>) -> Self {
        Self { kind: kind.into(), place: place.clone(), name: name.into() }
    }

    pub fn namespace(&self) -> Option<&str> {
        let in_cluster = matches!(self.place, Place::Cluster(_));
        self.name.split_once('/').filter(|_| in_cluster).map(|(namespace, _)| namespace)
    }

    pub fn local_name(&self) -> &str {
        &self.name[self.namespace().map_or(0, |namespace| namespace.len() + 1)..]
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
