//! A PersistentVolumeClaim, and a Namespace, which can take claims along that nobody has recorded.
//! A volume that was provisioned for either is never ours to delete.

use quittance_ledger::Tie;

use super::Meaning;
use super::object::ObjectKind;
use crate::world::Relative;

/// An address names the kind like this.
pub const KIND: &str = "PersistentVolumeClaim";

/// The driver adds this to the sighting of a claim's volume.
pub struct Volume {
    /// Its reclaim policy has the storage driver delete it once the claim is gone.
    pub goes_with_its_claim: bool,
}

pub(super) struct HasVolumes;

impl ObjectKind for HasVolumes {
    fn own_meaning(&self, relative: &Relative) -> Option<Meaning> {
        Some(match relative.sighting.detail::<Volume>()?.goes_with_its_claim {
            true => Meaning::Own(Tie::Follower),
            false => Meaning::Report,
        })
    }
}
