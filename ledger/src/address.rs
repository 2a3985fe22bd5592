//! Where a resource is, and what is known about it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Named facts. They are strings, so that a new resource type needs no new event.
pub type Evidence = BTreeMap<String, String>;

/// Builds [`Evidence`] from pairs.
pub fn evidence<K: Into<String>, V: Into<String>>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Evidence {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// The kinds that have rules of their own. Other AWS kinds go by their CloudFormation type, and
/// Kubernetes kinds by `Kind.group`.
pub mod kind {
    pub const STACK: &str = "AWS::CloudFormation::Stack";
    pub const CHANGE_SET: &str = "AWS::CloudFormation::ChangeSet";
    pub const QUEUE_RECORD: &str = "AWS::DynamoDB::Item";
    /// A mark handed to someone else.
    pub const OPEN_CLAIM: &str = "Quittance::OpenClaim";
    /// The local processes of one attempt of a command.
    pub const PROCESSES: &str = "Quittance::Processes";
    pub const CHILD_RUN: &str = "Quittance::Run";
    /// The fingerprint of a stack under `protect`.
    pub const PROTECTED_STACK: &str = "Quittance::ProtectedStack";
    /// A region or cluster that was waived as a whole.
    pub const PLACE: &str = "Quittance::Place";
    /// Something that a lost event may have claimed, and that no scan can find.
    pub const LOST_CLAIM: &str = "Quittance::LostClaim";
}

/// Who can say whether something exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A region of the pinned AWS account.
    Region(String),
    /// A pinned cluster, by its name in the run file.
    Cluster(String),
    Host(String),
    /// The run's own home.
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
    pub kind: String,
    pub place: Place,
    /// For a namespaced Kubernetes object, `namespace/name`.
    pub name: String,
}

impl Address {
    pub fn new(kind: impl Into<String>, place: &Place, name: impl Into<String>) -> Self {
        Self { kind: kind.into(), place: place.clone(), name: name.into() }
    }

    /// The namespace of a namespaced Kubernetes object.
    pub fn namespace(&self) -> Option<&str> {
        let in_cluster = matches!(self.place, Place::Cluster(_));
        self.name.split_once('/').filter(|_| in_cluster).map(|(namespace, _)| namespace)
    }

    /// The name without its namespace.
    pub fn local_name(&self) -> &str {
        &self.name[self.namespace().map_or(0, |namespace| namespace.len() + 1)..]
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
