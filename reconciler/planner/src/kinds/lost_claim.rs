//! Something that a lost event may have claimed. No read can find it, so only a waiver settles it.

use quittance_ledger::{Time, fact};
use quittance_replay::Resource;

use crate::context::{Halt, Kind, Planner, Progress};

pub(crate) struct LostClaim;

impl Kind for LostClaim {
    fn is_read_again(&self) -> bool {
        false
    }

    fn settle<'a>(&self, _: &mut Planner<'a>, lost: &'a Resource, _: Time) -> Progress {
        Err(Halt::unaccounted(fact::WHY.of(lost).unwrap_or_default()))
    }
}
