//! Tells, from the ledger's register, which run a mark belongs to.

use super::Drivers;
use crate::cloud::{Sighting, fact};

impl Drivers {
    /// Adds the run's id where the register has its mark. A register that cannot be read only costs
    /// the ids, since the mark itself is still shown.
    pub(super) async fn name_runs(&self, sightings: &mut [Sighting]) {
        if sightings.iter().all(|it| it.marks.run.is_empty()) {
            return;
        }
        let Ok(ids) = async { self.host.runs.store().await?.ids_by_mark().await }.await else {
            return;
        };
        for sighting in sightings {
            sighting.facts.extend(ids.get(&sighting.marks.run).map(|id| fact::RUN_ID.is(id)));
        }
    }
}
