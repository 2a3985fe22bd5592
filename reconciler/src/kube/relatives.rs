//! What an object owns or causes, and what a definition's deletion would take along.

use std::collections::BTreeSet;

use futures::future::{join_all, try_join_all};
use kube::core::params::ListParams;
use quittance_planner::kinds::{cluster_role, service};
use quittance_planner::world::object::{Live, NAMESPACE};
use quittance_planner::world::volumes;
use serde_json::{Value, json};

use super::connection::Connection;
use super::discovery::Api;
use super::{CLAIM_TEMPLATES, Cluster, DEFINES, items, text};
use crate::cloud::{Fault, Relation, Relative, Sighting, Target};

const AGGREGATION_CONTROLLER: &str = "clusterrole-aggregation-controller";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// Lists the kinds that the built-in controller of `kind` creates with an owner reference. These
/// are read as relatives, and `dependants.rs` searches all the others.
pub(super) fn dependant_kinds(kind: &str) -> &'static [&'static str] {
    match kind {
        "Deployment.apps" => &["ReplicaSet.apps"],
        "ReplicaSet.apps" | "ReplicationController" | "Job.batch" => &["Pod"],
        "StatefulSet.apps" | "DaemonSet.apps" => &["Pod", "ControllerRevision.apps"],
        "CronJob.batch" => &["Job.batch"],
        "Service" => &["EndpointSlice.discovery.k8s.io"],
        _ => &[],
    }
}

/// An object, and the references to its owners.
pub(super) struct Owned {
    pub sighting: Sighting,
    /// From [`owner_references`].
    pub references: Vec<Value>,
    /// If it has no owner, the names of the controllers that it descends from.
    pub former_owners: Vec<String>,
}

impl Cluster {
    /// Lists the relatives of each target. The targets must all be of one kind.
    pub async fn relatives(&self, targets: &[Target]) -> Result<Vec<Vec<Relative>>, Fault> {
        let connection = self.connect().await?;
        let kind = &targets[0].address.kind;
        let owned = match targets.iter().any(|target| target.identity.is_some()) {
            true => self.owned_objects(&connection, kind, targets, false).await?,
            false => Vec::new(),
        };
        let orphans = match targets.iter().any(|target| target.identity.is_none()) {
            true => Box::pin(self.orphans(&connection, targets)).await?,
            false => Vec::new(),
        };
        try_join_all(targets.iter().map(|target| async {
            if target.identity.is_none() {
                let left = orphans.iter().filter(|(maker, _)| *maker == target.address);
                return Ok(Relation::Orphan.of(left.map(|(_, it)| it.clone())));
            }
            let dependants = owned.iter().map(|it| &it.sighting);
            let dependants =
                dependants.filter(|it| it.owners.iter().any(|owner| owner == target.id()));
            let mut relatives = Relation::Dependant.of(dependants.cloned());
            let disowned = owned.iter().filter(|Owned { sighting, former_owners, .. }| {
                former_owners.iter().any(|it| it == target.address.local_name())
                    && sighting.address.namespace() == target.address.namespace()
                    && sighting.created >= target.created
            });
            relatives.extend(Relation::Orphan.of(disowned.map(|it| it.sighting.clone())));
            relatives.extend(Box::pin(self.other_relatives(&connection, target)).await?);
            Ok(relatives)
        }))
        .await
    }

    /// Lists the objects in the targets' namespaces that have or had an owner. It reads the kinds
    /// that `owner_kind` makes, or every kind if `all_kinds`.
    pub(super) async fn owned_objects(
        &self,
        connection: &Connection,
        owner_kind: &str,
        targets: &[Target],
        all_kinds: bool,
    ) -> Result<Vec<Owned>, Fault> {
        let mut apis: Vec<Api> =
            if all_kinds { connection.all_apis().await?.0 } else { Vec::new() };
        // A pod that was cut loose outlives a Deployment whose ReplicaSets were never on record.
        let pods = (owner_kind == "Deployment.apps").then_some(&"Pod");
        for kind in dependant_kinds(owner_kind).iter().chain(pods) {
            apis.extend(connection.api(kind, None).await?);
        }
        let namespaces: BTreeSet<_> =
            targets.iter().map(|target| target.address.namespace()).collect();
        let mut lists = Vec::new();
        for (api, namespace) in
            apis.iter().flat_map(|api| namespaces.iter().map(move |it| (api, *it)))
        {
            lists.extend(
                self.scopes(api, namespace)
                    .into_iter()
                    .filter(|_| api.namespaced || namespace.is_none())
                    .map(|it| (api, it)),
            );
        }
        let listings = join_all(lists.into_iter().map(|(api, namespace)| async move {
            let keep = |object: Value| {
                let references = owner_references(api, &object);
                let mut sighting = self.sight(api, &object);
                sighting.owners = references.iter().map(|it| text(&it["uid"]).into()).collect();
                let former_owners =
                    former_owners(owner_kind, &object).filter(|_| references.is_empty());
                let former_owners = former_owners.unwrap_or_default();
                let is_or_was_owned = !references.is_empty() || !former_owners.is_empty();
                is_or_was_owned.then_some(Owned { sighting, references, former_owners })
            };
            let whole = !api.needs_only_metadata() && api.kind != "Pod";
            match connection
                .list_if_served(api, namespace, &ListParams::default(), whole, keep)
                .await
            {
                // A run that says which kinds its operators make need not be able to
                // list the others.
                Err(fault) if all_kinds && api.is_out_of_reach(&fault) && self.rules_out(api) => {
                    Ok(Vec::new())
                }
                listed => listed,
            }
        }));
        Ok(listings
            .await
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    pub(super) fn rules_out(&self, api: &Api) -> bool {
        !self.kinds.is_empty() && !self.kinds.iter().any(|name| api.is_called(name))
    }

    /// Finds an aggregated role that its controller has made again, by applying rules
    /// to one that was just deleted.
    async fn recreated_role(
        &self,
        connection: &Connection,
        role: &Target,
    ) -> Result<Vec<Relative>, Fault> {
        let api = connection
            .api(cluster_role::KIND, None)
            .await?
            .ok_or_else(|| Fault::incomplete(cluster_role::KIND))?;
        let remade = connection.transport.find(&api.get_at(&role.address)?).await?.filter(|live| {
            let managers: Vec<_> = items(&live["metadata"]["managedFields"])
                .map(|entry| text(&entry["manager"]))
                .collect();
            // If it had no rules left to apply, the role is blank and names no manager.
            let parts =
                [&live["rules"], &live["metadata"]["labels"], &live["metadata"]["annotations"]];
            managers == [AGGREGATION_CONTROLLER]
                || managers.is_empty() && parts.iter().all(|part| part.is_null())
        });
        Ok(Relation::NamedAfter.of(remade.map(|it| self.sight(&api, &it))))
    }

    async fn other_relatives(
        &self,
        connection: &Connection,
        target: &Target,
    ) -> Result<Vec<Relative>, Fault> {
        let (namespace, name) = (target.address.namespace(), target.address.local_name());
        let all = |kind: &'static str| async move {
            connection.api(kind, None).await?.ok_or_else(|| Fault::incomplete(kind))
        };
        let mut lost = Vec::new();
        let named = match (target.address.kind.as_str(), DEFINES.of(target)) {
            (_, Some(kind)) => {
                let Some(api) = connection.api(kind, None).await? else { return Ok(Vec::new()) };
                let instances =
                    self.sightings(connection, &api, None, &ListParams::default()).await?;
                return Ok(Relation::User.of(instances));
            }
            (cluster_role::KIND, _) if cluster_role::AGGREGATED.of(target) => {
                return self.recreated_role(connection, target).await;
            }
            (volumes::VOLUME_CLAIM, _) => {
                let volumes = self
                    .volumes(connection, target.created, |claim| claim["uid"] == target.id())
                    .await?;
                return Ok(Relation::ProvisionedFor.of(volumes));
            }
            (NAMESPACE, _) => {
                return self
                    .volumes_by_name(connection, target.created, |claim| claim["namespace"] == name)
                    .await;
            }
            (service::KIND, _) => Vec::from_iter(
                self.read_one(connection, &all("Endpoints").await?, namespace, name).await?,
            ),
            (volumes::STATEFUL_SET, _) if CLAIM_TEMPLATES.of(target).next().is_some() => {
                let claims =
                    self.claims_of(connection, &all(volumes::VOLUME_CLAIM).await?, target).await?;
                lost = self.volumes_of_lost_claims(connection, target, &claims).await?;
                claims
            }
            _ => Vec::new(),
        };
        let successor = match connection.api(&target.address.kind, None).await? {
            Some(api) if !named.is_empty() => {
                self.read_one(connection, &api, namespace, name).await?
            }
            _ => None,
        };
        if let (Some(service), [endpoints]) = (&successor, &named[..])
            && service.identity == target.id()
            && were_there_before(endpoints, service)
        {
            return Ok(Relation::User.of(named));
        }
        let successor = successor.filter(|it| it.identity != target.id());
        Ok([Relation::NamedAfter.of(named), Relation::SameName.of(successor), lost].concat())
    }
}

/// The API server deletes the Endpoints of a Service's name along with it, whoever wrote them.
fn were_there_before(endpoints: &Sighting, service: &Sighting) -> bool {
    let mut managers = items(&Live::of(endpoints)["metadata"]["managedFields"]);
    service.address.kind == service::KIND
        && endpoints.created < service.created
        && endpoints.marks.run != service.marks.run
        && managers.all(|it| it["manager"] != CONTROLLER_MANAGER)
}

/// Returns an object's owner references. A Job that was deleted without propagation leaves its pods
/// with none, so one is rebuilt from their labels.
pub(super) fn owner_references(api: &Api, object: &Value) -> Vec<Value> {
    let references: Vec<_> = items(&object["metadata"]["ownerReferences"]).cloned().collect();
    let labels = &object["metadata"]["labels"];
    match labels["batch.kubernetes.io/controller-uid"].as_str() {
        Some(uid) if references.is_empty() && api.kind == "Pod" => {
            vec![json!({"kind": "Job", "name": labels["batch.kubernetes.io/job-name"], "uid": uid})]
        }
        _ => references,
    }
}

/// Returns the names of the workloads that made the object. `--cascade=orphan` and a change of
/// labels both take the owner reference off, but a controller names its work after itself.
fn former_owners(owner_kind: &str, object: &Value) -> Option<Vec<String>> {
    let metadata = &object["metadata"];
    let hashes = ["pod-template-hash", "controller-revision-hash", "controller.kubernetes.io/hash"];
    let hash = hashes.into_iter().find_map(|label| metadata["labels"][label].as_str());
    let scheduled = &metadata["annotations"]["batch.kubernetes.io/cronjob-scheduled-timestamp"];
    let adds_no_label = ["ReplicaSet.apps", "ReplicationController"].contains(&owner_kind);
    let without_hash = |name| str::rsplit_once(name, '-').filter(|it| Some(it.1) == hash);
    let name = text(&metadata["name"]);
    let owner = match metadata["generateName"].as_str() {
        Some(prefix) => prefix.strip_suffix('-').filter(|_| hash.is_some() || adds_no_label)?,
        None if scheduled.is_string() => name.rsplit_once('-')?.0,
        None => without_hash(name)?.0,
    };
    Some([owner].into_iter().chain(without_hash(owner).map(|it| it.0)).map(String::from).collect())
}
