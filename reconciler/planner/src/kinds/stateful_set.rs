//! A StatefulSet. Its volume claims are named after it, have no owner reference, and outlive it.

use quittance_ledger::fact::List;
use quittance_ledger::{Address, Tie};
use quittance_replay::Resource;

use super::object::{Live, ObjectKind};
use super::volume_claim::{self, HasVolumes};
use crate::context::{Meaning, Planner, Progress};
use crate::world::{Relation, Relative, Sighting};

/// An address names the kind like this.
pub const KIND: &str = "StatefulSet.apps";
/// A StatefulSet has volume claim templates of these names.
pub const CLAIM_TEMPLATES: List = List::words("claim_templates");
/// Its controller puts these labels, as `key=value`, on each claim that it makes.
pub const CLAIM_LABELS: List = List::words("claim_labels");
/// Its pods read the Secrets of these names.
pub const SECRETS: List = List::words("secrets");

/// Says whether the cluster deletes the StatefulSet's claims with it.
pub(crate) fn deletes_its_claims(stateful_set: &Sighting) -> bool {
    Live::of(stateful_set)["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"]
        == "Delete"
}

pub(super) struct StatefulSet;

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

/// Lists the addresses that the claims of the StatefulSet's pod with this `ordinal` have.
pub fn claims_of(set: &Resource, ordinal: &str) -> Vec<Address> {
    let Address { place, name, .. } = &set.address;
    let (namespace, name) = name.split_once('/').unwrap_or_default();
    let claim = |template| {
        Address::new(volume_claim::KIND, place, format!("{namespace}/{template}-{name}-{ordinal}"))
    };
    CLAIM_TEMPLATES.of(set).map(claim).collect()
}
