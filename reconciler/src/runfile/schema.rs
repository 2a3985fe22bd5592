//! The run file as people write it. The doc comments become the JSON Schema's descriptions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_saphyr::Spanned;

/// A scalar exactly as it was written, so that `1.10` and `012345678901` keep their text.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub value: String,
    pub line: u64,
}

pub type Texts = BTreeMap<String, Text>;

/// A Quittance run file.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunFile {
    #[serde(rename = "$schema")]
    pub _schema: Option<Text>,
    /// What is being released. It also starts a generated run id.
    pub name: Text,
    /// Values for `vars.X`. `--var` overrides them, and must supply those left empty.
    #[serde(default, deserialize_with = "or_empty")]
    pub vars: BTreeMap<String, Option<Text>>,
    /// When `reap` may take the run down, from its start, or `never`. Default 24h.
    pub expires_after: Option<Text>,
    /// How long to wait for late arrivals. Default 30s.
    pub settle: Option<Text>,
    /// The limit for one call to the cloud. Default 30s.
    pub request_timeout: Option<Text>,
    /// The limit for taking down each step. Default 2h.
    pub teardown_timeout: Option<Text>,
    /// What the first SIGINT, SIGTERM or SIGHUP does.
    pub on_signal: Option<OnSignal>,
    pub aws: Option<Aws>,
    /// By name. Without this, Kubernetes steps use the kubeconfig's current context.
    #[serde(default, deserialize_with = "or_empty")]
    pub clusters: BTreeMap<String, Cluster>,
    #[serde(default, deserialize_with = "or_empty")]
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnSignal {
    Teardown,
    Suspend,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Aws {
    /// The only account that the run may act in. Default: the one that the credentials belong to.
    pub account: Option<Text>,
    /// The first is the default. Default: the region of the AWS configuration.
    pub regions: Vec<Text>,
    /// Anything new since the baseline is residue, marked or not.
    pub exclusive: bool,
    /// Names, ARNs or types that may be new in an exclusive account. `*` matches anything.
    pub ignore: Vec<Text>,
    /// Refuse to start while another run's marks are in the scope.
    pub require_clean: bool,
    /// Stacks that must be unchanged at the end: `NAME` or `REGION/NAME`.
    pub protect: Vec<Text>,
    /// The CloudFormation types to scan for open claims. Default: all.
    pub kinds: Vec<Text>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cluster {
    /// A context of the kubeconfig. Default: the current one.
    pub context: Option<Text>,
    /// Use the pod's own service account.
    pub in_cluster: bool,
    /// The name of an EKS cluster, which may be a step's output.
    pub eks: Option<Text>,
    /// The EKS cluster's region.
    pub region: Option<Text>,
    /// Confines the run to these namespaces, which must exist.
    pub namespaces: Vec<Text>,
    /// The kinds to scan for open claims. Default: all.
    pub kinds: Vec<Text>,
}

/// One step, of exactly one kind.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: Text,
    /// The steps that must pass first. Default: the one above.
    pub needs: Option<Vec<Text>>,
    /// The limit for one attempt. Default 1h for stacks, 5m for checks, 30m otherwise.
    pub timeout: Option<Text>,
    /// Further attempts after a failure.
    #[serde(default)]
    pub retries: u32,
    /// An attempt whose outcome is unknown fails and is never repeated.
    #[serde(default)]
    pub once: bool,
    /// Which of several clusters the step works in.
    pub cluster: Option<Text>,
    pub stack: Option<Stack>,
    pub cdk: Option<Cdk>,
    pub kubernetes: Option<Kubernetes>,
    pub queue: Option<Queue>,
    pub command: Option<Command>,
    pub check: Option<Check>,
}

/// serde's `flatten` would lose positions and the check for unknown keys.
macro_rules! with_stack_options {
    ($(#[$doc:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($own)*
            /// One of `aws.regions`.
            pub region: Option<Text>,
            #[serde(default, deserialize_with = "or_empty")]
            pub parameters: Texts,
            #[serde(default, deserialize_with = "or_empty")]
            pub tags: Texts,
            pub capabilities: Option<Vec<Text>>,
            /// The ARN of the role that CloudFormation acts under.
            pub role: Option<Text>,
            /// Where to put a template of more than 51,200 bytes.
            pub template_bucket: Option<Text>,
            /// Empty the stack's buckets, repositories and vaults, and delete what it retains.
            #[serde(default)]
            pub purge: bool,
            /// Logical ids that may stay, as `LogicalId` or `Stack/LogicalId`.
            #[serde(default, deserialize_with = "or_empty")]
            pub keep: Vec<Text>,
            /// Let the CSI volumes of the stack's EKS cluster stay.
            #[serde(default)]
            pub keep_volumes: bool,
            /// Parameter paths that the stack's software writes to.
            #[serde(default, deserialize_with = "or_empty")]
            pub ssm_paths: Vec<Text>,
            /// Public key files. One of their holders must approve each change set.
            #[serde(default, deserialize_with = "or_empty")]
            pub approvers: Vec<Text>,
        }

        impl $name {
            pub fn options(&self) -> StackOptions<'_> {
                StackOptions {
                    region: self.region.as_ref(),
                    parameters: &self.parameters,
                    tags: &self.tags,
                    capabilities: self.capabilities.as_deref(),
                    role: self.role.as_ref(),
                    template_bucket: self.template_bucket.as_ref(),
                    purge: self.purge,
                    keep: &self.keep,
                    keep_volumes: self.keep_volumes,
                    ssm_paths: &self.ssm_paths,
                    approvers: &self.approvers,
                }
            }
        }
    };
}

#[derive(Clone, Copy)]
pub struct StackOptions<'a> {
    pub region: Option<&'a Text>,
    pub parameters: &'a Texts,
    pub tags: &'a Texts,
    pub capabilities: Option<&'a [Text]>,
    pub role: Option<&'a Text>,
    pub template_bucket: Option<&'a Text>,
    pub purge: bool,
    pub keep: &'a [Text],
    pub keep_volumes: bool,
    pub ssm_paths: &'a [Text],
    pub approvers: &'a [Text],
}

with_stack_options! {
    /// A CloudFormation stack, deployed through a change set.
    Stack {
        pub name: Text,
        /// The template's path. It is sent as it is written.
        pub template: Text,
    }
}

with_stack_options! {
    /// The stacks of a synthesized CDK app.
    Cdk {
        /// The cloud assembly's folder.
        pub assembly: Text,
        /// Names or patterns. What they depend on comes too. Default: all.
        #[serde(default, deserialize_with = "or_empty")]
        pub stacks: Vec<Text>,
        /// The bootstrap stack. Default CDKToolkit.
        pub bootstrap: Option<Text>,
        /// The CDK CLI, which only publishes assets. Default `[cdk]`.
        pub cli: Option<Vec<Text>>,
    }
}

/// Kubernetes objects of any kind.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    /// Files, or folders of `.yaml`, `.yml` and `.json` files.
    pub manifests: Vec<Text>,
    /// For objects that name none.
    pub namespace: Option<Text>,
    /// Wait until workloads are ready or complete. Default true.
    pub wait: Option<bool>,
    /// With false, the manifests are applied as written, `${{ }}` included. Default true.
    pub references: Option<bool>,
    pub cluster: Option<Text>,
}

/// A record in a DynamoDB job queue.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Queue {
    pub table: Text,
    /// The table's key attributes, as strings.
    pub key: Texts,
    #[serde(default, deserialize_with = "or_empty")]
    pub item: BTreeMap<String, Value>,
    /// Wait for a terminal status, and fail unless it is `succeeded`. Default true.
    pub wait: Option<bool>,
    pub region: Option<Text>,
    /// Where the worker creates its Job.
    pub cluster: Option<Text>,
    /// Leave the record in the table, as an exception.
    #[serde(default)]
    pub keep_record: bool,
    /// The worker copies the record's marks onto its Jobs as labels.
    #[serde(default)]
    pub worker_copies_marks: bool,
    #[serde(default)]
    pub attributes: QueueNames,
}

/// What the queue calls its attributes and statuses. Each defaults to its key here.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct QueueNames {
    pub status: String,
    pub claim_generation: String,
    pub k8s_job_name: String,
    pub k8s_job_namespace: String,
    pub k8s_job_uid: String,
    pub workload_not_created: String,
    pub queued: String,
    pub succeeded: String,
    pub failed: String,
    pub cancelled: String,
}

impl Default for QueueNames {
    fn default() -> Self {
        Self {
            status: "status".into(),
            claim_generation: "claim_generation".into(),
            k8s_job_name: "k8s_job_name".into(),
            k8s_job_namespace: "k8s_job_namespace".into(),
            k8s_job_uid: "k8s_job_uid".into(),
            workload_not_created: "workload_not_created".into(),
            queued: "queued".into(),
            succeeded: "succeeded".into(),
            failed: "failed".into(),
            cancelled: "cancelled".into(),
        }
    }
}

/// A local program. What it creates with its marks belongs to the run.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// A list is the program and its arguments. A string goes to `sh`.
    pub run: Invocation,
    #[serde(default, deserialize_with = "or_empty")]
    pub env: Texts,
    /// Paths that it writes and later steps read.
    #[serde(default, deserialize_with = "or_empty")]
    pub produces: Vec<Text>,
    /// Empty what it made before deleting that.
    #[serde(default)]
    pub purge: bool,
    pub cluster: Option<Text>,
}

#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum Invocation {
    Shell(String),
    Argv(Vec<Text>),
}

/// Reads something back until every assertion holds.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub http: Option<HttpSource>,
    pub kubernetes: Option<ObjectSource>,
    /// CEL expressions over `status` and `body`, or `items`; and `vars`, `steps`, `run` and `aws`.
    pub assert: Vec<Text>,
    pub cluster: Option<Text>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpSource {
    pub url: Text,
    /// The AWS service to sign the request for, such as `execute-api`.
    pub sigv4: Option<Text>,
    pub region: Option<Text>,
    #[serde(default, deserialize_with = "or_empty")]
    pub headers: Texts,
    /// With false, `body` is text. Default true.
    pub json: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObjectSource {
    /// `Kind`, or `Kind.group`.
    pub kind: Text,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    #[serde(default, deserialize_with = "or_empty")]
    pub labels: Texts,
    pub cluster: Option<Text>,
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<String>::deserialize(deserializer)?;
        Ok(Self { line: spanned.referenced.line(), value: spanned.value })
    }
}

impl JsonSchema for Text {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}

/// `untagged` would turn the argument `1.10` into a number first.
impl<'de> Deserialize<'de> for Invocation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Invocation;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a shell command, or a list of a program and its arguments")
            }

            fn visit_str<E>(self, script: &str) -> Result<Invocation, E> {
                Ok(Invocation::Shell(script.into()))
            }

            fn visit_bool<E>(self, program: bool) -> Result<Invocation, E> {
                Ok(Invocation::Shell(program.to_string()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, argv: A) -> Result<Invocation, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(argv)).map(Invocation::Argv)
            }
        }

        deserializer.deserialize_any(Either)
    }
}

/// A key whose entries are all commented out holds null.
fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
