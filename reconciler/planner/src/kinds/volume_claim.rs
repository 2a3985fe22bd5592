//! A PersistentVolumeClaim, and a Namespace, which can take claims along that nobody has recorded.
//! A volume that was provisioned for either is never ours to delete.

use quittance_ledger::{Address, ResourceId, Tie};
use quittance_replay::Resource;

use super::object::ObjectKind;
use crate::context::{Halt, Meaning, Planner, Progress};
use crate::ownership;
use crate::world::{Cause, Query, Relative, Sighting};

/// An address names the kind like this.
pub const KIND: &str = "PersistentVolumeClaim";
/// The kind of a claim's volume.
pub const VOLUME: &str = "PersistentVolume";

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

pub(super) struct HasVolumes;

impl ObjectKind for HasVolumes {
    fn own_meaning(&self, relative: &Relative) -> Option<Meaning> {
        Some(match relative.sighting.detail::<Volume>()?.goes_with_its_claim {
            true => Meaning::Own(Tie::Follower),
            false => Meaning::Report,
        })
    }

    /// New files can go on mounting a claim that they no longer declare, such as a StatefulSet's.
    fn before_deletion(&self, p: &mut Planner, claim: &Resource, _: &Sighting) -> Progress {
        if !claim.is(KIND) || !p.state.is_pruning() && p.replacing != Some(claim.id) {
            return Ok(());
        }
        let users = p.observe(claim.id, p.current(claim), |_| ListMounts(claim.address.clone()))?;
        let stays = |user: &&Sighting| {
            ownership::owned(p, &user.identity).is_none_or(|it| !p.state.is_to_go(it))
        };
        users
            .iter()
            .find(stays)
            .map_or(Ok(()), |user| Err(Halt::Failed(format!("{} still mounts it", user.address))))
    }
}
