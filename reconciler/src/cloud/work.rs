//! What one attempt of a step is to do, with every reference filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::{Address, Evidence, Place};
use serde_json::Value;

#[derive(Debug)]
pub enum Work {
    Stacks {
        stacks: Vec<Arc<StackWork>>,
        /// Uploads `assets` before any stack is prepared.
        publish: Option<Arc<CommandWork>>,
        assets: Vec<Address>,
        /// Inputs that are only known now.
        pins: Evidence,
    },
    /// Objects come in the order of their waves.
    Objects {
        objects: Vec<ObjectWork>,
        wait: bool,
    },
    Queue {
        record: ObjectWork,
        wait: bool,
        worker_copies_marks: bool,
    },
    Command(Arc<CommandWork>),
    Check(Arc<CheckWork>),
}

#[derive(Debug)]
pub struct StackWork {
    pub address: Address,
    /// Goes before the names of its outputs.
    pub output_prefix: String,
    /// The positions of the stacks of the same step that must be deployed first.
    pub after: Vec<usize>,
    pub template: Template,
    pub template_digest: String,
    pub parameters: Evidence,
    pub tags: Evidence,
    pub capabilities: Vec<String>,
    pub execution_role: Option<String>,
    pub facts: Evidence,
}

#[derive(Debug)]
pub enum Template {
    Inline(String),
    /// `bucket/key`, published with the step's assets.
    Published(String),
    /// Uploaded first, as a claimed object.
    Staged(ObjectWork),
}

/// Something that one conditional request creates.
#[derive(Debug)]
pub struct ObjectWork {
    pub address: Address,
    pub body: Arc<Value>,
    pub facts: Evidence,
    /// The file and line that ask for it.
    pub source: String,
    pub turn: Turn,
}

/// When a Kubernetes object is sent within its step.
#[derive(Debug, Default)]
pub struct Turn {
    /// The objects of one wave are sent together, once all earlier waves exist.
    pub wave: usize,
    /// It tests the others, so they must be ready.
    pub is_test: bool,
    /// The names of the step's Deployments behind a webhook that names the object's group.
    pub servers: Vec<String>,
    /// Those behind a webhook for any group. They are only waited for after a refusal.
    pub possible_servers: Vec<String>,
}

#[derive(Debug)]
pub struct CommandWork {
    pub step: String,
    pub argv: Vec<String>,
    pub folder: PathBuf,
    pub env: Evidence,
    pub cluster: Option<String>,
    pub produces: Vec<String>,
    pub timeout: Duration,
}

#[derive(Debug)]
pub struct CheckWork {
    pub source: Source,
    pub assertions: Vec<String>,
    /// `vars`, `steps`, `run` and `aws`.
    pub variables: BTreeMap<&'static str, Value>,
}

#[derive(Debug)]
pub enum Source {
    /// `sigv4` is a service and a region.
    Http { url: String, headers: Evidence, sigv4: Option<(String, String)>, json: bool },
    Objects {
        place: Place,
        kind: String,
        namespace: Option<String>,
        name: Option<String>,
        labels: Evidence,
    },
}

/// A Kubernetes object's part in its step. Roles are deleted in the reverse of this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Namespace,
    Definition,
    /// Configuration, access rules, Services and storage.
    Support,
    Workload,
    /// It routes API requests to a workload, so it must not outlive that.
    Hook,
    /// Its operator must still be there to finalize it.
    Custom,
}

impl Role {
    /// `kind` is `Kind.group`, or `Kind` alone in the core group.
    pub fn of(kind: &str) -> Self {
        let (name, group) = kind.split_once('.').unwrap_or((kind, ""));
        match (name, group) {
            ("Namespace", "") => Self::Namespace,
            (_, "apiextensions.k8s.io") => Self::Definition,
            ("ControllerRevision", "apps") => Self::Support,
            ("Pod" | "ReplicationController", "") | (_, "apps" | "batch") => Self::Workload,
            (_, "admissionregistration.k8s.io" | "apiregistration.k8s.io") => Self::Hook,
            // An ingress controller finalizes these as an operator does.
            ("Ingress", "networking.k8s.io") => Self::Custom,
            (
                _,
                ""
                | "autoscaling"
                | "policy"
                | "certificates.k8s.io"
                | "coordination.k8s.io"
                | "discovery.k8s.io"
                | "flowcontrol.apiserver.k8s.io"
                | "networking.k8s.io"
                | "node.k8s.io"
                | "rbac.authorization.k8s.io"
                | "resource.k8s.io"
                | "scheduling.k8s.io"
                | "storage.k8s.io",
            ) => Self::Support,
            _ => Self::Custom,
        }
    }
}
