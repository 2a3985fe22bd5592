//! What is known of volumes, their claims, and the StatefulSets that make claims.

use quittance_ledger::fact::List;
use quittance_ledger::{Address, ResourceId};
use quittance_replay::Resource;
use serde_json::Value;

use super::object::{Live, items};
use super::{Cause, Query, Sighting};

pub const VOLUME_CLAIM: &str = "PersistentVolumeClaim";
pub const VOLUME: &str = "PersistentVolume";
pub const STATEFUL_SET: &str = "StatefulSet.apps";
/// The names of a StatefulSet's volume claim templates.
pub const CLAIM_TEMPLATES: List = List::words("claim_templates");
/// The labels, as `key=value`, that its controller puts on each claim that it makes.
pub const CLAIM_LABELS: List = List::words("claim_labels");
/// The names of the Secrets that its pods read.
pub const SECRETS: List = List::words("secrets");

/// The sighting detail of a claim's volume.
pub struct Volume {
    /// Its reclaim policy has the storage driver delete it once the claim is gone.
    pub goes_with_its_claim: bool,
    /// It was there before the claim or the namespace that it was sought for.
    pub is_older: bool,
}

/// Asks for the unfinished pods, workloads and custom resources that mount this claim.
#[derive(Debug)]
pub struct ListMounts(pub Address);

impl Query for ListMounts {
    type Subject = ResourceId;
    type Answer = Vec<Sighting>;

    fn messages(users: &mut Vec<Sighting>) -> Vec<&mut Cause> {
        users.iter_mut().map(|user| &mut user.note).collect()
    }
}

/// Says whether the cluster deletes the StatefulSet's claims with it.
pub(crate) fn deletes_its_claims(stateful_set: &Sighting) -> bool {
    Live::of(stateful_set)["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"]
        == "Delete"
}

/// Says whether the cluster deletes the claims of the pods that the StatefulSet no longer wants.
pub fn deletes_when_scaled(stateful_set: &Value) -> bool {
    stateful_set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
}

/// Says whether each of the workload's pods has a claim that goes with it.
pub(crate) fn has_ephemeral_claims(workload: &Sighting) -> bool {
    let spec = &Live::of(workload)["spec"];
    let templates = [&spec["template"], &spec["jobTemplate"]["spec"]["template"]];
    let mut volumes = templates.into_iter().flat_map(|it| items(&it["spec"]["volumes"]));
    volumes.any(|it| it["ephemeral"].is_object())
}

/// Lists the addresses that the claims of the StatefulSet's pod with this `ordinal` have.
pub fn claims_of(set: &Resource, ordinal: &str) -> Vec<Address> {
    let Address { place, name, .. } = &set.address;
    let (namespace, name) = name.split_once('/').unwrap_or_default();
    let claim = |template| {
        Address::new(VOLUME_CLAIM, place, format!("{namespace}/{template}-{name}-{ordinal}"))
    };
    CLAIM_TEMPLATES.of(set).map(claim).collect()
}
