//! Something that a lost event may have claimed. No read can find it, so only a waiver settles it.

use quittance_ledger::fact;
use quittance_replay::Resource;

use crate::context::{Halt, Kind, Planner, Progress, Properties};

pub(crate) struct LostClaim;

impl Kind for LostClaim {
    fn properties(&self) -> Properties {
        Properties { is_read_once: true, ..Properties::default() }
    }

    fn settle_unread(&self, _: &mut Planner, lost: &Resource) -> Option<Progress> {
        Some(Err(Halt::unaccounted(fact::WHY.of(lost).unwrap_or_default())))
    }
}
