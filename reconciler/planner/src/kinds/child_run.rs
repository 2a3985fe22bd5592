//! A run that one of this run's commands started. Deleting it means tearing it down.

use quittance_ledger::Address;
use quittance_replay::{Resource, Step};

use crate::context::{Kind, Rank};
use crate::world::Request;

pub(crate) struct ChildRun;

impl Kind for ChildRun {
    fn rank(&self, _: &Resource) -> Rank {
        Rank::ChildRun
    }

    /// It counts as empty unless it owns a holder of data.
    fn holds_data(&self, _: &Address) -> bool {
        true
    }

    fn goes_before_a_retry(&self, _: &Step, _: &Resource) -> bool {
        true
    }

    /// The child's own `teardown_timeout` bounds its teardown.
    fn has_own_limit(&self, _: &Request) -> bool {
        true
    }
}
