//! Whether a shared object is as a manifest states it. Nothing is written.

use kube::core::params::{Patch, PatchParams};
use quittance_ledger::Address;
use quittance_planner::steps::drift::contains;
use quittance_planner::world::object::MANIFEST_DIGEST;
use serde_json::Value;

use super::writes::{patch, served};
use super::{Cluster, items};
use crate::cloud::{Class, Fault, Target};

/// Keys that say which release last wrote an object, and so differ between runs that share it.
const BOOKKEEPING: [&str; 7] = [
    MANIFEST_DIGEST,
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/version",
    "helm.sh/chart",
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
];

impl Cluster {
    /// Lists the fields that `manifest` states and that the object has otherwise.
    pub async fn compare(&self, address: &Address, manifest: &Value) -> Result<Vec<String>, Fault> {
        let (connection, target) = (self.connect().await?, &Target::at(address.clone()));
        let api = served(&connection, target, manifest["apiVersion"].as_str()).await?;
        let Some(live) = connection.transport.find(&api.get_at(address)?).await? else {
            return Ok(Vec::new());
        };
        let stated = comparable_fields(manifest, &live);
        let differing = differences(&live, &stated, "");
        if differing.is_empty() {
            return Ok(differing);
        }
        // The server may spell a value otherwise, as `1` for `1000m`. A new manager removes nothing.
        let params = PatchParams::apply("quittance-dry-run").force().dry_run();
        match connection.transport.send(&patch(&api, target, &params, Patch::Apply(stated))?).await
        {
            Ok(applied) => Ok(differences(&live, &comparable_fields(&applied.body, &live), "")),
            Err(fault) if matches!(fault.class, Class::Invalid | Class::Denied) => Ok(differing),
            Err(fault) => Err(fault),
        }
    }
}

/// Leaves out of `object` what is no part of a release, or is left for a controller to fill in.
fn comparable_fields(object: &Value, live: &Value) -> Value {
    let mut object = object.clone();
    let is_scaled =
        items(&live["metadata"]["managedFields"]).any(|entry| entry["subresource"] == "scale");
    let mut retain = |pointer: &str, stays: &dyn Fn(&str, &Value) -> bool| {
        if let Some(fields) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
            fields.retain(|key, value| stays(key, value));
        }
    };
    retain("", &|key, value| key != "status" && value.as_array().is_none_or(|it| !it.is_empty()));
    retain("/spec", &|key, _| key != "replicas" || !is_scaled);
    retain("/metadata", &|key, _| ["name", "labels", "annotations"].contains(&key));
    retain("/metadata/labels", &|key, _| !BOOKKEEPING.contains(&key));
    retain("/metadata/annotations", &|key, _| !BOOKKEEPING.contains(&key));
    object
}

fn differences(live: &Value, stated: &Value, path: &str) -> Vec<String> {
    match stated.as_object() {
        Some(fields) => fields
            .iter()
            .flat_map(|(key, value)| differences(&live[key], value, &format!("{path}.{key}")))
            .collect(),
        None => Vec::from_iter((!contains(live, stated)).then(|| path.into())),
    }
}
