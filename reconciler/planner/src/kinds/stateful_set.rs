//! A StatefulSet. Its volume claims are named after it, have no owner reference, and outlive it.

use quittance_replay::Resource;

use super::volume_claim::meaning_of_volume;
use crate::context::{Kind, Meaning, Namesakes, ObjectKind, Planner, Progress, Properties};
use crate::evidence::volume_claims;
use crate::world::volumes::SECRETS;
use crate::world::{Relative, Sighting};

pub(crate) struct StatefulSet;

impl Kind for StatefulSet {
    fn properties(&self) -> Properties {
        Properties { namesakes: Namesakes::Owned, dates_namesakes: true, ..Properties::default() }
    }

    fn as_object(&self) -> Option<&dyn ObjectKind> {
        Some(self)
    }

    /// Someone may have deleted a claim before it was on record, and left its volume.
    fn meaning(&self, relative: &Relative) -> Meaning {
        meaning_of_volume(relative).unwrap_or(Meaning::usual(Namesakes::Owned, relative))
    }
}

impl ObjectKind for StatefulSet {
    fn disowns(&self, set: &Resource, claim: &Sighting) -> bool {
        volume_claims::looks_hand_made(set, claim)
    }

    /// The claims that it leaves may be of no use without these Secrets.
    fn before_deletion(&self, p: &mut Planner, set: &Resource, sighting: &Sighting) -> Progress {
        let secrets = SECRETS.of(sighting);
        let is_news = !p.state.is_torn_down() && !secrets.clone().eq(SECRETS.of(set));
        p.note(set, is_news.then(|| SECRETS.is(secrets)))
    }
}
