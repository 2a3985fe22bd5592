//! A StatefulSet's volume claims, and the volumes that were provisioned for claims.

use kube::core::params::ListParams;
use quittance_ledger::Time;
use quittance_planner::evidence::volume_claims;
use quittance_planner::world::object::Live;
use quittance_planner::world::volumes::{VOLUME, Volume};
use serde_json::{Value, json};

use super::connection::Connection;
use super::discovery::Api;
use super::{Cluster, text};
use crate::cloud::{Class, Fault, Relation, Relative, Sighting, Target};

fn is_named_after(set: &Target, claim: &str) -> bool {
    volume_claims::is_named_after(set, set.address.local_name(), claim)
}

/// Adds the claim's labels and field managers, which show who made it.
pub(super) fn with_metadata(sighting: Sighting, claim: &Value) -> Sighting {
    sighting.with_detail(Live { object: json!({"metadata": claim["metadata"]}) })
}

impl Cluster {
    pub(super) async fn claims_of(
        &self,
        connection: &Connection,
        api: &Api,
        stateful_set: &Target,
    ) -> Result<Vec<Sighting>, Fault> {
        let keep = |claim: Value| {
            is_named_after(stateful_set, text(&claim["metadata"]["name"]))
                .then(|| with_metadata(self.sight(api, &claim), &claim))
        };
        let (namespace, whole) = (stateful_set.address.namespace(), !api.needs_only_metadata());
        connection.list(api, namespace, &ListParams::default(), whole, keep).await
    }

    /// Finds the volumes of the StatefulSet's claims that are not among the `living` ones.
    pub(super) async fn volumes_of_lost_claims(
        &self,
        connection: &Connection,
        stateful_set: &Target,
        living: &[Sighting],
    ) -> Result<Vec<Relative>, Fault> {
        let is_lost = |claim: &Value| {
            claim["namespace"].as_str() == stateful_set.address.namespace()
                && is_named_after(stateful_set, text(&claim["name"]))
                && living.iter().all(|it| claim["uid"] != it.identity)
        };
        self.volumes_by_name(connection, None, is_lost).await
    }

    /// Finds the volumes of claims that are only known by name.
    pub(super) async fn volumes_by_name(
        &self,
        connection: &Connection,
        since: Option<Time>,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Relative>, Fault> {
        let volumes = match self.volumes(connection, since, wanted).await {
            // The search for dependants is denied too, so the verdict names volumes as not seen.
            Err(fault) if fault.class == Class::Denied => Vec::new(),
            volumes => volumes?,
        };

        Ok(Relation::ProvisionedIn.of(volumes))
    }

    /// Finds the volumes that were provisioned for the claims that `wanted` accepts, given a
    /// reference to each, and those from before `since` that would go with one. A confined run cannot
    /// see volumes.
    pub(super) async fn volumes(
        &self,
        connection: &Connection,
        since: Option<Time>,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Sighting>, Fault> {
        let api = connection.api(VOLUME, None).await?.filter(|_| self.namespaces.is_empty());
        let Some(api) = api else { return Ok(Vec::new()) };
        let keep = |volume: Value| {
            if !wanted(&volume["spec"]["claimRef"]) {
                return None;
            }
            let provisioned =
                volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"].is_string();
            let goes_with_its_claim = volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
            let (sighting, is_bound) =
                (self.sight(&api, &volume), volume["status"]["phase"] == "Bound");
            let is_older = is_bound && sighting.created.zip(since).is_some_and(|(it, of)| it < of);
            (provisioned || is_older && goes_with_its_claim)
                .then(|| sighting.with_detail(Volume { goes_with_its_claim, is_older }))
        };
        connection.list(&api, None, &ListParams::default(), true, keep).await
    }
}
