//! Kubernetes: any kind, through the dynamic API.

mod connection;
mod dependants;
mod diagnosis;
mod discovery;
mod kin;
mod kubeconfig;
mod listing;
mod orphans;
mod readiness;
mod transport;
mod waiting;
mod watch;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::{Address, Opening, Place};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};

use connection::Connection;
pub(crate) use connection::eks_credential;

use super::aws::Aws;
use crate::cloud::{Marks, Sighting, fact};

const MANAGER: &str = "quittance";
const CLUSTER_ROLE: &str = "ClusterRole.rbac.authorization.k8s.io";

/// The facts that only this driver reads.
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
    /// The run's unique id.
    run: String,
    watches: watch::Watches,
}

struct Link {
    pin: Option<quittance_ledger::ClusterPin>,
    connection: Option<Arc<Connection>>,
}

impl Cluster {
    pub fn new(
        name: &str,
        opening: &Opening,
        aws: Option<Arc<Aws>>,
        changes: mpsc::UnboundedSender<Address>,
    ) -> Self {
        let (place, spec) = (Place::Cluster(name.into()), &opening.scope.clusters[name]);
        Self {
            watches: watch::Watches::new(&place, &opening.uid, changes),
            run: opening.uid.clone(),
            place,
            namespaces: spec.namespaces.clone(),
            kinds: spec.kinds.clone(),
            access: spec.access.clone(),
            aws,
            timeout: opening.policy.request_timeout,
            link: Mutex::new(Link { pin: spec.pin.clone(), connection: None }),
        }
    }

    fn address(&self, kind: &str, namespace: Option<&str>, name: &str) -> Address {
        address(kind, &self.place, namespace, name)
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
        sighting.ending = readiness::ending(&api.kind, object);
        sighting.silent = api.is_custom() && readiness::is_silent(object);
        sighting.controlled =
            items(&metadata["ownerReferences"]).any(|it| it["controller"] == true);
        sighting.contested = items(&metadata["managedFields"]).any(|it| {
            it["operation"] == "Apply" && it["manager"] != MANAGER && it["subresource"].is_null()
        });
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
            CLUSTER_ROLE if object["aggregationRule"].is_object() => {
                sighting.with_fact(fact::AGGREGATED, "true").with_fact(fact::LATE_KIN, "true")
            }
            _ if api.is_custom() => sighting.with_fact(fact::PLURAL, &api.plural),
            _ => sighting,
        }
    }
}

fn address(kind: &str, place: &Place, namespace: Option<&str>, name: &str) -> Address {
    let name = namespace.map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}"));
    Address::new(kind, place, name)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}
