//! An EBS volume.

use quittance_ledger::Tie;
use quittance_replay::{Resource, State};

use super::Kind;
use crate::world::Sighting;

/// An address names the kind like this.
pub const KIND: &str = "AWS::EC2::Volume";

/// The driver adds this to a volume's sighting.
pub struct Detail {
    /// It is attached to this instance.
    pub attached_to: Option<String>,
}

pub(super) struct Volume;

impl Kind for Volume {
    fn can_be_snapshotted(&self) -> bool {
        true
    }

    /// `keep_volumes` is about what a cluster's storage driver made, and not about a stack's own.
    fn kept_by(&self, state: &State, volume: &Resource) -> Option<&'static str> {
        let of_a_cluster = volume.tie() == Some(Tie::Named);
        (of_a_cluster && state.keepers(volume).any(|step| step.keep_volumes))
            .then_some("keep_volumes")
    }

    fn protection(&self, sighting: &Sighting) -> Option<String> {
        let instance = sighting.detail::<Detail>()?.attached_to.as_ref()?;
        Some(format!("it is attached to {instance}"))
    }
}
