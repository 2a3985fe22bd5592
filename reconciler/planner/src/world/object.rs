//! What is known of a Kubernetes object of any kind.

use std::collections::BTreeSet;

use quittance_ledger::fact::{Flag, Text};
use quittance_ledger::{Address, Place};
use quittance_replay::Resource;
pub use quittance_replay::{NAMESPACE, helm_release_of, namespace_of};
use serde_json::Value;

use super::Sighting;

/// A custom resource's name in its API's paths. No built-in kind has this fact.
pub const PLURAL: Text = Text("plural");
/// A pod controls it, so it is scratch space or a report about that pod, whatever its kind.
pub const OF_A_POD: Flag = Flag("of_a_pod");

/// The sighting detail of an object that was read by name.
#[derive(Debug, Default)]
pub struct Live {
    /// For most kinds that only configure, such as a Secret, just the metadata.
    pub object: Value,
}

impl Live {
    /// Returns the object behind `sighting`, or null if the driver did not keep it.
    pub fn of(sighting: &Sighting) -> &Value {
        sighting.detail::<Self>().map_or(&Value::Null, |live| &live.object)
    }
}

/// Collects the strings of an object, outside its metadata and status. Only an operator knows which
/// fields refer to other objects, so any of these may.
pub fn mentions(object: &Value) -> BTreeSet<&str> {
    let fields = object.as_object().into_iter().flatten();
    let content = fields
        .filter(|(key, _)| !["metadata", "kind", "apiVersion", "status"].contains(&key.as_str()));
    let (mut strings, mut unvisited) = (BTreeSet::new(), Vec::from_iter(content.map(|(_, it)| it)));
    while let Some(value) = unvisited.pop() {
        strings.extend(value.as_str());
        unvisited.extend(items(value));
        unvisited.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    strings
}

/// Says whether what the cluster deletes with the object can leave something, such as a volume.
pub(crate) fn may_have_lasting_dependants(object: &Resource, sighting: &Sighting) -> bool {
    let spec = &Live::of(sighting)["spec"];
    let mut volumes =
        pod_specs(Live::of(sighting)).into_iter().flat_map(|pod| items(&pod["volumes"]));
    let makes_claims =
        volumes.any(|it| it["ephemeral"].is_object()) || spec["volumeClaimTemplates"].is_array();
    makes_claims || !matches!(Role::of(&object.address.kind), Role::Support | Role::Workload)
}

/// Returns each place where a workload may describe its pods.
pub(crate) fn pod_specs(workload: &Value) -> [&Value; 3] {
    let spec = &workload["spec"];
    [spec, &spec["template"]["spec"], &spec["jobTemplate"]["spec"]["template"]["spec"]]
}

/// Says whether a namespace reports that objects in it still have finalizers.
pub(crate) fn awaits_finalizers(namespace: &Sighting) -> bool {
    let mut conditions = items(&Live::of(namespace)["status"]["conditions"]);
    conditions.any(|it| it["type"] == "NamespaceFinalizersRemaining" && it["status"] == "True")
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// An object's part in its step. Objects are deleted in the reverse of this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Namespace,
    Definition,
    /// Configuration, an access rule, a Service or storage.
    Support,
    Workload,
    /// It routes API requests to a workload, so it must not outlive that.
    Hook,
    /// Its operator must still be there to finalize it.
    Custom,
}

impl Role {
    pub(crate) fn turn_to_go(self) -> u8 {
        Self::Custom as u8 - self as u8
    }

    /// Returns the role of `kind`, which is `Kind.group`, or `Kind` alone in the core group.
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

/// The annotation that holds the digest of an environment object's manifest. It is not in the
/// ledger, where it would let a reader try guesses at the secrets in a manifest.
pub const MANIFEST_DIGEST: &str = "quittance/manifest";

/// `None` outside a cluster.
pub(crate) fn role(address: &Address) -> Option<Role> {
    matches!(address.place, Place::Cluster(_)).then(|| Role::of(&address.kind))
}

pub(crate) fn is_workload(address: &Address) -> bool {
    role(address) == Some(Role::Workload)
}

/// Says whether its status shows how far it is from being ready.
pub(crate) fn reports_readiness(address: &Address) -> bool {
    role(address) >= Some(Role::Workload)
}

/// Says whether Kubernetes puts such an object in every namespace.
pub(crate) fn is_provided(address: &Address) -> bool {
    matches!(
        (address.kind.as_str(), address.local_name()),
        ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
    )
}

/// Says whether a program that we know nothing of acts on it, and may make anything for it.
pub(crate) fn has_operator(object: &Resource) -> bool {
    PLURAL.of(object).is_some()
}

/// What to do if a stranger has the name, for an address of any kind.
pub fn name_advice(address: &Address) -> &'static str {
    match address.kind.split('.').next() {
        _ if is_provided(address) => {
            "Kubernetes puts it in every namespace, so only one in a Namespace that the run creates can be changed"
        }
        Some("CustomResourceDefinition" | "APIService") => {
            "its name is fixed, so list it under `shared` to use the one that is there"
        }
        _ => "put ${{ run.id }} in its name",
    }
}
