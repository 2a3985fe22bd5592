//! Kubernetes: any kind, through the dynamic API.

mod connection;
mod diagnosis;
mod discovery;
mod kin;
mod listing;
mod orphans;
mod readiness;
mod transport;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::{Address, Place};
use serde_json::Value;
use tokio::sync::Mutex;

use connection::Connection;
pub(crate) use connection::eks_credential;

use super::aws::Aws;
use crate::cloud::{Marks, Sighting};

/// The facts that only this driver reads.
const PLURAL: &str = "plural";
const DEFINES: &str = "defines";
const CLAIM_TEMPLATES: &str = "claim_templates";

pub(crate) struct Cluster {
    place: Place,
    namespaces: Vec<String>,
    kinds: Vec<String>,
    access: quittance_ledger::ClusterAccess,
    aws: Option<Arc<Aws>>,
    timeout: Duration,
    link: Mutex<Link>,
}

struct Link {
    pin: Option<quittance_ledger::ClusterPin>,
    connection: Option<Arc<Connection>>,
}

impl Cluster {
    pub fn new(
        name: &str,
        spec: &quittance_ledger::Cluster,
        aws: Option<Arc<Aws>>,
        timeout: Duration,
    ) -> Self {
        Self {
            place: Place::Cluster(name.into()),
            namespaces: spec.namespaces.clone(),
            kinds: spec.kinds.clone(),
            access: spec.access.clone(),
            aws,
            timeout,
            link: Mutex::new(Link { pin: spec.pin.clone(), connection: None }),
        }
    }

    fn address(&self, kind: &str, namespace: Option<&str>, name: &str) -> Address {
        Address::new(
            kind,
            &self.place,
            namespace.map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}")),
        )
    }

    fn sight(&self, api: &discovery::Api, object: &Value) -> Sighting {
        let metadata = &object["metadata"];
        let address =
            self.address(&api.kind, metadata["namespace"].as_str(), text(&metadata["name"]));
        let created = metadata["creationTimestamp"].as_str().and_then(|stamp| stamp.parse().ok());
        let mut sighting = Sighting::new(address, text(&metadata["uid"]), created);
        sighting.marks = Marks::read(Marks::LABELS, |label| metadata["labels"][label].as_str());
        sighting.owners =
            items(&metadata["ownerReferences"]).map(|owner| text(&owner["uid"]).into()).collect();
        (sighting.phase, sighting.note) = readiness::judge(&api.kind, object);
        let spec = &object["spec"];
        match api.kind.as_str() {
            "CustomResourceDefinition.apiextensions.k8s.io" => sighting.with_fact(
                DEFINES,
                format!("{}.{}", text(&spec["names"]["kind"]), text(&spec["group"])),
            ),
            "StatefulSet.apps" => {
                let templates: Vec<_> = items(&spec["volumeClaimTemplates"])
                    .map(|it| text(&it["metadata"]["name"]))
                    .collect();
                sighting.with_fact(CLAIM_TEMPLATES, templates.join(" "))
            }
            _ if api.is_custom() => sighting.with_fact(PLURAL, &api.plural),
            _ => sighting,
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}
