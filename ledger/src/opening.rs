//! The first event of a run: everything that teardown and proof obey.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::stored::StepSpec;
use crate::{Evidence, StepId, Time};

/// Tells whether `id` is a lower-case DNS label, short enough to fit in stack and namespace names.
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

/// An opening records all that teardown and proof obey, so that they need no run file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    /// People name the run by this id, which [`is_run_id`] must accept.
    pub run: String,
    /// This random id is the value of the run's mark, and is also in the journal's header.
    pub uid: String,
    /// The run file gives this name to what is being released.
    pub name: String,
    /// Only this home accepts the run's appends.
    pub home: Home,
    /// This is set if another run's command started this one.
    pub parent: Option<Parent>,
    /// This is the absolute path that the run file had on the machine that opened the run.
    pub run_file: String,
    /// This has the SHA-256 of each input before interpolation, by its path from the run file's
    /// folder.
    pub inputs: Evidence,
    /// These are the run's variables, with any overrides from the command line.
    pub vars: Evidence,
    /// These environment variables hold secrets. Their values are never recorded.
    pub secrets: Vec<String>,
    /// Every writer of the run obeys these timings and choices.
    pub policy: Policy,
    /// The run owns nothing in a region or cluster outside this scope.
    pub scope: Scope,
    /// A step's position here is its [`StepId`].
    pub steps: Vec<StepSpec>,
}

/// A home is the one place that accepts a run's appends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Home {
    /// The run is written to a ledger folder on the local file system.
    #[default]
    Folder,
    /// The run is written to the DynamoDB table with this ARN.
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

/// This names the run whose command started another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    /// This is the parent's run id.
    pub run: String,
    /// This is the nonce of the open claim under which the child was started.
    pub claim: String,
}

/// A policy holds the timings and choices that are fixed when a run opens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// From this time on, `reap` may take the run down. With `None` it never expires.
    pub expires: Option<Time>,
    /// The run waits this long for something that may still arrive late.
    pub settle: Duration,
    /// One call to the cloud may take this long.
    pub request_timeout: Duration,
    /// Each step's teardown may take this long.
    pub teardown_timeout: Duration,
    /// If this is set, the run is held after its steps instead of being torn down.
    pub keep: bool,
    /// If this is set, a run that fails is held instead of being torn down.
    pub keep_on_failure: bool,
    /// If this is set, the first signal leaves the run resumable instead of tearing it down.
    pub suspend_on_signal: bool,
    /// If this is set, a workflow engine adds the steps as it goes.
    pub engine_driven: bool,
    /// If this is set, the proof answers for every run's marks, not only this one's.
    pub account_wide: bool,
}

/// A scope lists the regions and clusters in which a run may act, and which its proof scans.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// This is `None` for a run that does not use AWS.
    pub aws: Option<AwsScope>,
    /// Each cluster is listed under its name in the run file.
    pub clusters: BTreeMap<String, Cluster>,
}

/// This is the part of one AWS account in which a run may act.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AwsScope {
    /// This is the partition as ARNs spell it, such as `aws` or `aws-cn`.
    pub partition: String,
    /// The run is pinned to the account with this id.
    pub account: String,
    /// The run may act in these regions, of which the first is the default.
    pub regions: Vec<String>,
    /// If this is set, anything new since the baseline is residue, whether or not it has a mark.
    pub exclusive: bool,
    /// These names, ARNs or types may be new in an exclusive account. `*` matches anything.
    pub ignore: Vec<String>,
    /// A scan for open claims or of the whole account searches these types, or every type if the
    /// list is empty.
    pub kinds: Vec<String>,
}

/// This describes a Kubernetes cluster in which a run may act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    /// The run file says to reach the cluster in this way.
    pub access: ClusterAccess,
    /// If this is not empty, the run is confined to these namespaces.
    pub namespaces: Vec<String>,
    /// Scans search these kinds for the run's marks. If the list is empty, an open claim has every
    /// kind searched.
    pub kinds: Vec<String>,
    /// These steps must pass before the cluster's name is known.
    pub after: Vec<StepId>,
    /// This is `None` until the run first reaches the cluster.
    pub pin: Option<ClusterPin>,
}

/// This says where a cluster's address and credentials come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterAccess {
    /// They come from this context of the kubeconfig.
    Context(String),
    /// They come from the service account of the pod that the writer runs in.
    InCluster,
    /// They come from EKS, with the run's AWS credentials.
    Eks {
        /// EKS knows the cluster by this name.
        name: String,
        /// The cluster is in this region.
        region: String,
    },
}

/// A pin lets a later writer tell that it has reached the same cluster, and not a namesake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterPin {
    /// The cluster was reached in this way when it was pinned.
    pub access: ClusterAccess,
    /// This has the UID of `kube-system`, or of each namespace that the run is confined to.
    pub namespace_uids: Evidence,
}

/// This says what sort of work a step does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// The step deploys one CloudFormation template.
    #[default]
    Stack,
    /// The step deploys the stacks of a CDK assembly.
    Cdk,
    /// The step creates or updates the objects of Kubernetes manifests.
    Kubernetes,
    /// The step writes a record to a DynamoDB table, and waits for a worker to finish it.
    Queue,
    /// The step runs a local command.
    Command,
    /// The step tests assertions and changes nothing.
    Check,
    /// A workflow engine carries the step out, between `claim` and `finish`.
    External,
}
