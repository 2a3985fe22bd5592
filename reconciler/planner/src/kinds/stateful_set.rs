//! A StatefulSet. Its volume claims are named after it, have no owner reference, and outlive it.

use quittance_ledger::Tie;
use quittance_replay::Resource;

use super::object::ObjectKind;
use super::volume_claim::HasVolumes;
use crate::context::{Meaning, Planner, Progress};
use crate::world::volumes::SECRETS;
use crate::world::{Relation, Relative, Sighting};

pub(crate) struct StatefulSet;

impl ObjectKind for StatefulSet {
    fn own_meaning(&self, relative: &Relative) -> Option<Meaning> {
        match relative.relation {
            Relation::NamedAfter => Some(Meaning::Own(Tie::Named)),
            // Someone may have deleted a claim before it was on record.
            _ => HasVolumes.own_meaning(relative),
        }
    }

    /// The claims that it leaves may be of no use without these Secrets.
    fn before_deletion(&self, p: &mut Planner, set: &Resource, sighting: &Sighting) -> Progress {
        let secrets = SECRETS.of(sighting);
        let is_news = !p.state.is_torn_down() && !secrets.clone().eq(SECRETS.of(set));
        p.note(set, is_news.then(|| SECRETS.is(secrets)))
    }

    fn leaves_namesakes(&self) -> bool {
        true
    }
}
