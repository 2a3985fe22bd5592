//! A PersistentVolumeClaim, and a Namespace, which can take claims along that nobody has recorded.
//! A volume that was provisioned for either is never ours to delete.

use quittance_ledger::Tie;
use quittance_replay::Resource;

use crate::context::{
    Blocker, Halt, Kind, Meaning, Namesakes, ObjectKind, Planner, Progress, records,
};
use crate::teardown::dry_run;
use crate::world::volumes::{ListMounts, VOLUME_CLAIM, Volume};
use crate::world::{Relative, Sighting};

pub(crate) struct HasVolumes;

impl Kind for HasVolumes {
    fn as_object(&self) -> Option<&dyn ObjectKind> {
        Some(self)
    }

    fn meaning(&self, relative: &Relative) -> Meaning {
        meaning_of_volume(relative).unwrap_or(Meaning::usual(Namesakes::Reported, relative))
    }
}

pub(super) fn meaning_of_volume(relative: &Relative) -> Option<Meaning> {
    let Volume { goes_with_its_claim, is_older } = relative.sighting.detail()?;
    Some(match goes_with_its_claim {
        true if *is_older => Meaning::Block(Blocker::OlderVolume),
        true => Meaning::Own(Tie::Follower),
        false => Meaning::Report,
    })
}

impl ObjectKind for HasVolumes {
    /// New files can go on mounting a claim that they no longer declare, such as a StatefulSet's.
    fn before_deletion(&self, p: &mut Planner, claim: &Resource, _: &Sighting) -> Progress {
        if !claim.is(VOLUME_CLAIM) || !p.state.is_pruning() && p.replacing != Some(claim.id) {
            return Ok(());
        }
        let users = p.observe(claim.id, p.current(claim), |_| ListMounts(claim.address.clone()))?;
        let stays = |user: &&Sighting| {
            records::owned(p, &user.identity).is_none_or(|it| dry_run::goes_on_using(p, it))
        };
        users
            .iter()
            .find(stays)
            .map_or(Ok(()), |user| Err(Halt::Failed(format!("{} still mounts it", user.address))))
    }
}
