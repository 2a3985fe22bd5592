//! Kubernetes: any kind, through the dynamic API.

mod callers;
mod clusters;
mod comparison;
pub(crate) mod connection;
mod contents;
mod dependants;
mod diagnosis;
pub(crate) mod discovery;
mod field_owners;
mod helm;
pub(crate) mod kubeconfig;
pub(crate) mod kubeconfig_edits;
mod listing;
mod mounts;
mod oidc;
mod orphans;
mod readiness;
mod relatives;
mod secrets;
pub(crate) mod transport;
mod updates;
mod volumes;
mod waiting;
mod watch;
pub(crate) mod writes;

use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::fact::Text;
use quittance_ledger::{Address, Place, Time};
use quittance_planner::kinds::cluster_role;
use quittance_planner::scans::churn;
use quittance_planner::steps::drift::MANAGER;
use quittance_planner::world::object::{Live, MANIFEST_DIGEST, OF_A_POD, PLURAL, items};
use quittance_planner::world::volumes::{CLAIM_LABELS, CLAIM_TEMPLATES, SECRETS, STATEFUL_SET};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::aws::Aws;
use crate::cloud::{Marks, Sighting, fact};
pub(crate) use clusters::Clusters;
use connection::Connection;
pub(crate) use connection::eks_credential;

const AUTOMANAGED_LABEL: &str = "kube-aggregator.kubernetes.io/automanaged";

const DEFINITION: &str = "CustomResourceDefinition.apiextensions.k8s.io";
const API_SERVICE: &str = "APIService.apiregistration.k8s.io";

/// The kind that a CustomResourceDefinition defines.
const DEFINES: Text = Text("defines");

pub(crate) struct Cluster {
    place: Place,
    pub namespaces: Vec<String>,
    kinds: Vec<String>,
    access: quittance_ledger::ClusterAccess,
    aws: Option<Arc<Aws>>,
    timeout: Duration,
    pub link: Mutex<Link>,
    /// The run's unique id, which its objects carry in their mark.
    pub run: String,
    watches: watch::Watches,
    /// It only stands for a context that a command uses. It is no place of the run, so has no pin.
    pub is_bare_context: bool,
    /// Its entry for the scope and its clock reading, if this process was the first to reach it.
    pub arrival: Option<(quittance_ledger::Cluster, Time)>,
}

pub(crate) struct Link {
    pub pin: Option<quittance_ledger::ClusterPin>,
    pub connection: Option<Arc<Connection>>,
}

impl Cluster {
    pub(crate) fn address(&self, kind: &str, namespace: Option<&str>, name: &str) -> Address {
        address(kind, &self.place, namespace, name)
    }

    /// Makes a sighting that keeps the object, for the rules that look into it.
    fn sight_live(&self, api: &discovery::Api, object: Value) -> Sighting {
        self.sight(api, &object).with_detail(Live { object })
    }

    pub(crate) fn sight(&self, api: &discovery::Api, object: &Value) -> Sighting {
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
        let is_other_applier = |entry: &&Value| {
            entry["operation"] == "Apply"
                && entry["manager"] != MANAGER
                && entry["subresource"].is_null()
        };
        sighting.appliers = items(&metadata["managedFields"]).filter(is_other_applier).count();
        sighting.manifest_digest = metadata["annotations"][MANIFEST_DIGEST].as_str().map(Box::from);
        sighting.do_not_prune = do_not_prune(metadata);
        let is_owned_by_pod = items(&metadata["ownerReferences"])
            .any(|it| it["kind"] == "Pod" && it["apiVersion"] == "v1");
        let sighting = sighting.with(is_owned_by_pod.then(|| OF_A_POD.set()));
        let spec = &object["spec"];
        match api.kind.as_str() {
            DEFINITION => {
                let (kind, group) = (text(&spec["names"]["kind"]), text(&spec["group"]));
                sighting.with([DEFINES.is(format!("{kind}.{group}"))])
            }
            STATEFUL_SET => {
                let templates = items(&spec["volumeClaimTemplates"]);
                let secrets = crate::runfile::names_under(&spec["template"], &["secret"]);
                let selector = spec["selector"]["matchLabels"].as_object().into_iter().flatten();
                let labels =
                    Vec::from_iter(selector.map(|(key, it)| format!("{key}={}", text(it))));
                sighting
                    .with([CLAIM_TEMPLATES.is(templates.map(|it| text(&it["metadata"]["name"])))])
                    .with([CLAIM_LABELS.is(labels.iter().map(String::as_str))])
                    .with((!secrets.is_empty()).then(|| SECRETS.is(secrets)))
            }
            cluster_role::KIND if object["aggregationRule"].is_object() => {
                sighting.with([cluster_role::AGGREGATED.set(), fact::LATE_RELATIVES.set()])
            }
            API_SERVICE if metadata["labels"][AUTOMANAGED_LABEL].is_string() => {
                sighting.with([churn::AUTOMANAGED.set()])
            }
            _ if api.is_custom() => sighting.with([PLURAL.is(&api.resource.plural)]),
            _ => sighting,
        }
    }
}

pub(crate) fn address(kind: &str, place: &Place, namespace: Option<&str>, name: &str) -> Address {
    let name = namespace.map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}"));
    Address::new(kind, place, name)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the annotation or label by which Helm, Flux, Argo CD or kapp is told to leave the object.
fn do_not_prune(metadata: &Value) -> Option<&'static str> {
    const MARKERS: [&str; 5] = [
        "helm.sh/resource-policy: keep",
        "kustomize.toolkit.fluxcd.io/prune: disabled",
        "argocd.argoproj.io/sync-options: Prune=false",
        "argocd.argoproj.io/sync-options: Prune=confirm",
        "kapp.k14s.io/delete-strategy: orphan",
    ];
    MARKERS.into_iter().find(|marker| {
        let (key, value) = marker.split_once(": ").unwrap_or_default();
        let given = ["annotations", "labels"].map(|map| text(&metadata[map][key]));
        given.iter().flat_map(|it| it.split(',')).any(|it| it.trim().eq_ignore_ascii_case(value))
    })
}
