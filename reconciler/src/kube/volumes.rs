//! A StatefulSet's volume claims, and the volumes that were provisioned for claims.

use kube::core::params::ListParams;
use quittance_planner::world::volumes::{CLAIM_LABELS, CLAIM_TEMPLATES, VOLUME, Volume};
use serde_json::Value;

use super::connection::Connection;
use super::discovery::Api;
use super::{Cluster, items, text};
use crate::cloud::{Class, Fault, Relation, Relative, Sighting, Target, fact};

const MAX_ORDINAL_DIGITS: usize = 5;

fn is_named_after(stateful_set: &Target, claim: &str) -> bool {
    let name = stateful_set.address.local_name();
    let ordinal = |template| claim.strip_prefix(&format!("{template}-{name}-"));
    CLAIM_TEMPLATES.of(stateful_set).filter_map(ordinal).any(|it| it.parse::<u32>().is_ok())
}

/// A dated backup such as `data-db-20260101` has a name of the right form. The controller counts
/// plainly, labels its own claims, and is not kubectl.
fn looks_hand_made(stateful_set: &Target, claim: &Value) -> bool {
    let metadata = &claim["metadata"];
    let mut labels = CLAIM_LABELS.of(stateful_set).filter_map(|it| it.split_once('='));
    let made_it = |it: &&Value| it["fieldsV1"]["f:spec"]["f:accessModes"].is_object();
    let mut makers = items(&metadata["managedFields"]).filter(made_it);
    let ordinal = text(&metadata["name"]).rsplit('-').next().unwrap_or_default();
    ordinal.len() > MAX_ORDINAL_DIGITS
        || ordinal.len() > 1 && ordinal.starts_with('0')
        || labels.any(|(key, value)| metadata["labels"][key] != value)
        || makers.next().is_some_and(|it| text(&it["manager"]).starts_with("kubectl"))
}

pub(super) fn is_made_by(stateful_set: &Target, claim: &Value) -> bool {
    is_named_after(stateful_set, text(&claim["metadata"]["name"]))
        && !looks_hand_made(stateful_set, claim)
}

impl Cluster {
    pub(super) async fn claims_of(
        &self,
        connection: &Connection,
        api: &Api,
        stateful_set: &Target,
    ) -> Result<Vec<Sighting>, Fault> {
        let keep = |claim: Value| {
            is_named_after(stateful_set, text(&claim["metadata"]["name"])).then(|| {
                let doubt = looks_hand_made(stateful_set, &claim);
                self.sight(api, &claim).with(doubt.then(|| fact::LOOKS_HAND_MADE.set()))
            })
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
        self.volumes_since(connection, stateful_set, is_lost).await
    }

    /// Does as [`volumes`](Self::volumes), for those that are no older than `target`.
    pub(super) async fn volumes_since(
        &self,
        connection: &Connection,
        target: &Target,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Relative>, Fault> {
        let mut volumes = match self.volumes(connection, wanted).await {
            // The search for dependants is denied too, so the verdict names volumes as not seen.
            Err(fault) if fault.class == Class::Denied => Vec::new(),
            volumes => volumes?,
        };
        volumes.retain(|it| it.created >= target.created);
        Ok(Relation::ProvisionedIn.of(volumes))
    }

    /// Finds the volumes that were provisioned for the claims that `wanted` accepts, given a
    /// reference to each. A confined run cannot see volumes.
    pub(super) async fn volumes(
        &self,
        connection: &Connection,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Sighting>, Fault> {
        let api = connection.api(VOLUME, None).await?.filter(|_| self.namespaces.is_empty());
        let Some(api) = api else { return Ok(Vec::new()) };
        let keep = |volume: Value| {
            let provisioned =
                volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"].is_string();
            let goes_with_its_claim = volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
            (provisioned && wanted(&volume["spec"]["claimRef"]))
                .then(|| self.sight(&api, &volume).with_detail(Volume { goes_with_its_claim }))
        };
        connection.list(&api, None, &ListParams::default(), true, keep).await
    }
}
