//! The first event of a run: everything that teardown and proof obey.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::stored::StepSpec;
use crate::{Evidence, StepId, Time};

/// A lower-case DNS label, short enough to fit in stack and namespace names.
pub fn is_run_id(id: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=40).contains(&id.len()) && id.bytes().all(allowed) && id.trim_matches('-') == id
}

/// Returns the id of the run that salvages `run`. The digest keeps it apart from the ids that
/// people pick.
pub fn salvage_id(run: &str) -> String {
    let stem: String = run.chars().take(25).collect();
    format!("{stem}-salvage-{}", &crate::digest(run)[..6])
}

/// All that teardown and proof obey, so that they need no run file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    /// The id that people use. [`is_run_id`] must accept it.
    pub run: String,
    /// Random. The value of the run's mark, and also in the journal's header.
    pub uid: String,
    /// The run file's name for what is being released.
    pub name: String,
    pub home: Home,
    pub parent: Option<Parent>,
    /// Its absolute path on the machine that opened the run. For a one-line run, the folder's.
    pub run_file: String,
    /// The SHA-256 of each input before interpolation, by its path from the run file's folder.
    pub inputs: Evidence,
    /// With any overrides from the command line.
    pub vars: Evidence,
    /// Names of environment variables. Their values are never recorded.
    pub secrets: Vec<String>,
    pub policy: Policy,
    pub scope: Scope,
    /// Indexed by [`StepId`].
    pub steps: Vec<StepSpec>,
}

impl Opening {
    /// The key among the inputs of a command that was given on the command line.
    pub const COMMAND_LINE: &str = "(command line)";

    /// Whether the run has a single command in place of a run file.
    pub fn is_one_line(&self) -> bool {
        self.inputs.contains_key(Self::COMMAND_LINE)
    }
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

/// The run whose command started another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub run: String,
    /// The nonce of the open claim under which the child was started.
    pub claim: String,
}

/// The timings and choices that are fixed when a run opens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// When `reap` may take the run down. `None` is never.
    pub expires: Option<Time>,
    /// How long to wait for something that may still arrive late.
    pub settle: Duration,
    pub request_timeout: Duration,
    pub teardown_timeout: Duration,
    /// Hold the run after its steps instead of tearing it down.
    pub keep: bool,
    /// Hold a run that fails instead of tearing it down.
    pub keep_on_failure: bool,
    /// The first signal leaves the run resumable instead of tearing it down.
    pub suspend_on_signal: bool,
    /// A workflow engine adds the steps as it goes.
    pub engine_driven: bool,
    /// The proof answers for every run's marks, not only this one's.
    pub account_wide: bool,
}

/// The only regions and clusters in which a run may act or own anything. Its proof scans them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub aws: Option<AwsScope>,
    /// By name in the run file.
    pub clusters: BTreeMap<String, Cluster>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AwsScope {
    /// As ARNs spell it, such as `aws` or `aws-cn`.
    pub partition: String,
    pub account: String,
    /// The first is the default.
    pub regions: Vec<String>,
    /// Anything new since the baseline is residue, whether or not it has a mark.
    pub exclusive: bool,
    /// Names, ARNs or types that may be new in an exclusive account. `*` matches anything.
    pub ignore: Vec<String>,
    /// The types that a scan for open claims or of the whole account searches. Empty means all.
    pub kinds: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub access: ClusterAccess,
    /// Unless empty, the run is confined to these.
    pub namespaces: Vec<String>,
    /// The kinds that scans search for the run's marks. If empty, an open claim has all searched.
    pub kinds: Vec<String>,
    /// Steps that must pass before the cluster's name is known.
    pub after: Vec<StepId>,
    /// `None` until the run first reaches the cluster.
    pub pin: Option<ClusterPin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterAccess {
    /// A context of the kubeconfig.
    Context(String),
    InCluster,
    /// Reached with the run's AWS credentials.
    Eks {
        name: String,
        region: String,
    },
}

/// Lets a later writer tell that it has reached the same cluster, and not a namesake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterPin {
    pub access: ClusterAccess,
    /// The UID of `kube-system`, or of each namespace that the run is confined to.
    pub namespace_uids: Evidence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    #[default]
    Stack,
    Cdk,
    Kubernetes,
    /// Writes a record to a DynamoDB table, and waits for a worker to finish it.
    Queue,
    Command,
    /// Tests assertions and changes nothing.
    Check,
    /// Carried out by a workflow engine, between `claim` and `finish`.
    External,
}
