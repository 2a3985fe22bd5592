//! The first event of a run: everything that teardown and proof obey.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Evidence, PublicKey, StepId, Time};

/// A run id is a lower-case DNS label short enough to fit in stack and namespace names.
pub fn is_run_id(id: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=40).contains(&id.len()) && id.bytes().all(allowed) && id.trim_matches('-') == id
}

/// The id of the run that salvages `run`. The digest keeps it apart from the ids that people pick.
pub fn salvage_id(run: &str) -> String {
    let stem: String = run.chars().take(25).collect();
    format!("{stem}-salvage-{}", &crate::digest(run)[..6])
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub run: String,
    /// Random, and the value of the run's mark.
    pub uid: String,
    pub name: String,
    pub home: Home,
    pub parent: Option<Parent>,
    pub run_file: String,
    /// SHA-256 of each input before interpolation, by its path from the run file's folder.
    pub inputs: Evidence,
    pub vars: Evidence,
    /// The names of the environment variables that hold secrets.
    pub secrets: Vec<String>,
    pub policy: Policy,
    pub scope: Scope,
    pub steps: Vec<StepSpec>,
}

/// The one place that accepts a run's appends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Home {
    #[default]
    Folder,
    /// A DynamoDB table, by ARN.
    Table(String),
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder => f.write_str("a local folder"),
            Self::Table(arn) => write!(f, "the table {arn}"),
        }
    }
}

/// The run, and its open claim, whose command started this one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub run: String,
    pub claim: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub expires: Option<Time>,
    pub settle: Duration,
    pub request_timeout: Duration,
    pub teardown_timeout: Duration,
    pub keep: bool,
    pub keep_on_failure: bool,
    pub suspend_on_signal: bool,
    /// A workflow engine adds the steps as it goes.
    pub engine_driven: bool,
    /// The proof answers for every run's marks, not only this one's.
    pub account_wide: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub aws: Option<AwsScope>,
    pub clusters: BTreeMap<String, Cluster>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AwsScope {
    pub partition: String,
    pub account: String,
    /// The first is the default.
    pub regions: Vec<String>,
    pub exclusive: bool,
    pub ignore: Vec<String>,
    /// What to scan for open claims. Empty means every kind.
    pub kinds: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub access: ClusterAccess,
    /// If not empty, the run is confined to these.
    pub namespaces: Vec<String>,
    /// What to scan for open claims. Empty means every kind.
    pub kinds: Vec<String>,
    /// The steps that must pass before the cluster's name is known.
    pub after: Vec<StepId>,
    pub pin: Option<ClusterPin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterAccess {
    Context(String),
    InCluster,
    Eks { name: String, region: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterPin {
    pub access: ClusterAccess,
    /// The UID of `kube-system`, or of each namespace that the run is confined to.
    pub namespace_uids: Evidence,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepSpec {
    pub id: String,
    pub kind: StepKind,
    pub needs: Vec<StepId>,
    /// The cluster that it works in.
    pub cluster: Option<String>,
    pub timeout: Duration,
    pub retries: u32,
    pub once: bool,
    /// Each attempt hands a mark to someone else.
    pub open_claim: bool,
    pub purge: bool,
    pub keep: Vec<String>,
    pub keep_volumes: bool,
    pub keep_record: bool,
    pub approvers: Vec<PublicKey>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    #[default]
    Stack,
    Cdk,
    Kubernetes,
    Queue,
    Command,
    Check,
    /// Carried out by a workflow engine, between `claim` and `finish`.
    External,
}
