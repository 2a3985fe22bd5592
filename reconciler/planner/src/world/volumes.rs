//! What is known of volumes, their claims, and the StatefulSets that make claims.

use quittance_ledger::fact::List;
use quittance_ledger::{Address, ResourceId};
use quittance_replay::Resource;

use super::object::Live;
use super::{Cause, Query, Sighting};

/// An address names the kind like this.
pub const VOLUME_CLAIM: &str = "PersistentVolumeClaim";
/// The kind of a claim's volume.
pub const VOLUME: &str = "PersistentVolume";
/// An address names the kind like this.
pub const STATEFUL_SET: &str = "StatefulSet.apps";
/// A StatefulSet has volume claim templates of these names.
pub const CLAIM_TEMPLATES: List = List::words("claim_templates");
/// Its controller puts these labels, as `key=value`, on each claim that it makes.
pub const CLAIM_LABELS: List = List::words("claim_labels");
/// Its pods read the Secrets of these names.
pub const SECRETS: List = List::words("secrets");

/// The driver adds this to the sighting of a claim's volume.
pub struct Volume {
    /// Its reclaim policy has the storage driver delete it once the claim is gone.
    pub goes_with_its_claim: bool,
}

/// Asks for the pods, workloads and custom resources that mount the claim at this address, unless they are over.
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

/// Lists the addresses that the claims of the StatefulSet's pod with this `ordinal` have.
pub fn claims_of(set: &Resource, ordinal: &str) -> Vec<Address> {
    let Address { place, name, .. } = &set.address;
    let (namespace, name) = name.split_once('/').unwrap_or_default();
    let claim = |template| {
        Address::new(VOLUME_CLAIM, place, format!("{namespace}/{template}-{name}-{ordinal}"))
    };
    CLAIM_TEMPLATES.of(set).map(claim).collect()
}
