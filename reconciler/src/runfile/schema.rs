//! The run file as people write it. The doc comments become the JSON Schema's descriptions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::Spanned;

use super::steps::Step;

/// A scalar exactly as it was written, so that `1.10` and `012345678901` keep their text.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub value: String,
    pub line: u64,
}

pub type Texts = BTreeMap<String, Text>;

/// Any JSON value. A `serde_json::Value` would silently turn an infinite number into null.
#[derive(Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "a number is too large; put it in quotes if it is text")]
pub enum Json {
    Null,
    Boolean(bool),
    Number(serde_json::Number),
    Text(String),
    List(Vec<Json>),
    Map(BTreeMap<String, Json>),
}

/// A Quittance run file.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunFile {
    #[serde(rename = "$schema")]
    pub _schema: Option<Text>,
    /// What is being released. It also starts a generated run id.
    pub name: Text,
    /// Values for `vars.X`. `--var` overrides them, and must supply those left empty.
    #[serde(default, deserialize_with = "or_empty")]
    pub vars: BTreeMap<String, Option<Text>>,
    /// Environment variables that manifests may read as `secrets.X`, and that are masked.
    #[serde(default, deserialize_with = "or_empty")]
    pub secrets: Vec<Text>,
    /// When `reap` may take the run down, from its start or its latest `up`, or `never`. Default 24h.
    pub expires_after: Option<Text>,
    /// How long to wait for late arrivals. Default 30s, and longer for AWS listings that lag.
    pub settle: Option<Text>,
    /// The limit for one call to the cloud. Default 30s.
    pub request_timeout: Option<Text>,
    /// The limit for taking down each step. Default 2h.
    pub teardown_timeout: Option<Text>,
    /// What the first SIGINT, SIGTERM or SIGHUP does.
    pub on_signal: Option<OnSignal>,
    pub aws: Option<Aws>,
    /// By name. Without this, Kubernetes steps use the current context, and commands any.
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
    #[serde(deserialize_with = "or_empty")]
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
    /// The kinds to scan for open claims and `exclusive`. Default: all.
    pub kinds: Vec<Text>,
    /// Anything new since the baseline is residue, marked or not.
    pub exclusive: bool,
    /// Names, kinds or `KIND/name` that may be new in an exclusive cluster. `*` matches anything.
    #[serde(deserialize_with = "or_empty")]
    pub ignore: Vec<Text>,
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

/// Reads null as empty, since that is what a key holds when all its entries are commented out.
pub(crate) fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
