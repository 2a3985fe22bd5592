//! A PersistentVolumeClaim, and a Namespace, which can take claims along that nobody has recorded.
//! A volume that was provisioned for either is never ours to delete.

use quittance_ledger::{Address, ResourceId, Tie};
use quittance_replay::Resource;

use super::Meaning;
use super::object::ObjectKind;
use crate::world::{Cause, Query, Relative, Sighting};
use crate::{Halt, Planner, Progress, ownership};

/// An address names the kind like this.
pub const KIND: &str = "PersistentVolumeClaim";

/// The driver adds this to the sighting of a claim's volume.
pub struct Volume {
    /// Its reclaim policy has the storage driver delete it once the claim is gone.
    pub goes_with_its_claim: bool,
}

/// Asks for the pods that mount the claim at this address, and are neither over nor being deleted.
#[derive(Debug)]
pub struct ListMounts(pub Address);

impl Query for ListMounts {
    type Subject = ResourceId;
    type Answer = Vec<Sighting>;

    fn messages(pods: &mut Vec<Sighting>) -> Vec<&mut Cause> {
        pods.iter_mut().map(|pod| &mut pod.note).collect()
    }
}

pub(super) struct HasVolumes;

impl ObjectKind for HasVolumes {
    fn own_meaning(&self, relative: &Relative) -> Option<Meaning> {
        Some(match relative.sighting.detail::<Volume>()?.goes_with_its_claim {
            true => Meaning::Own(Tie::Follower),
            false => Meaning::Report,
        })
    }

    /// New files can go on mounting a claim that they no longer declare, such as a StatefulSet's.
    fn before_deletion(&self, p: &mut Planner, claim: &Resource) -> Progress {
        if !claim.is(KIND) || !p.state.is_pruning() {
            return Ok(());
        }
        let pods = p.observe(claim.id, p.current(claim), |_| ListMounts(claim.address.clone()))?;
        let stays = |pod: &&Sighting| {
            ownership::owned(p, &pod.identity).is_none_or(|it| !p.state.is_to_go(it))
        };
        pods.iter()
            .find(stays)
            .map_or(Ok(()), |pod| Err(Halt::Failed(format!("{} still mounts it", pod.address))))
    }
}
