//! Settings that the opening has no field for. They are recorded just after it, where they are set.

use serde::{Deserialize, Serialize};

use crate::StepId;

/// These are a step's options beyond its [`StepSpec`](crate::StepSpec).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepOptions {
    /// The options are those of this step.
    pub step: StepId,
    /// If this is set, the Kubernetes requests of the step's command go through the gateway.
    pub track: bool,
    /// If this is set, the run file has a command to run when the step is taken down. The command
    /// itself is never recorded.
    pub cleanup: bool,
    /// Objects that match one of these patterns are not the run's alone, and are never deleted.
    pub shared: Vec<String>,
}

impl StepOptions {
    /// Returns the options of a step that sets none.
    pub fn new(step: StepId) -> Self {
        Self { step, track: false, cleanup: false, shared: Vec::new() }
    }
}

/// A step runs on one of these conditions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    /// It runs unless a step has failed for good.
    #[default]
    Success,
    /// It only runs once a step has failed for good.
    Failure,
    /// It runs in either case.
    Always,
}

/// In this cluster, anything new since the baseline is residue, whether or not it has a mark.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExclusiveCluster {
    /// This is the cluster's name in the run file.
    pub cluster: String,
    /// These names or kinds may be new all the same. `*` matches anything.
    pub ignore: Vec<String>,
}

impl ExclusiveCluster {
    /// Declares `cluster` exclusive, but for what `ignore` matches.
    pub fn new(cluster: &str, ignore: Vec<String>) -> Self {
        Self { cluster: cluster.into(), ignore }
    }
}
