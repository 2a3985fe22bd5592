//! What `keep`, `shared` and waivers have promised, and which deletions would break that.

use quittance_ledger::Place;
use quittance_ledger::fact::{self, Policy};
use quittance_replay::{Resource, Standing};

use super::Along;
use crate::context::{Planner, is_holder};
use crate::keep_and_shared::keep::kept_by;
use crate::keep_and_shared::shared;
use crate::world::eks;
use crate::world::object;

/// Says by which promise the resource stays, in words that follow "which".
pub(crate) fn promise_of(p: &Planner, resource: &Resource) -> Option<String> {
    match resource.standing {
        Standing::Waived => Some("is waived".into()),
        Standing::Owned | Standing::Excepted => kept_by(p, resource)
            .map(|key| format!("is kept by `{key}`"))
            .or_else(|| hosts_a_waived_holder(p, resource)),
        _ => None,
    }
}

/// A cluster takes all of its objects along.
fn hosts_a_waived_holder(p: &Planner, host: &Resource) -> Option<String> {
    let state = p.state;
    let hosted = p.index().exceptions.iter().find(|object| {
        let place = &object.address.place;
        matches!(host.address.place, Place::Region(_))
            && object.is_waived_object()
            && !state.waived_places.contains(place)
            && is_holder(p.kinds, &object.address, **object)
            && eks::host_of(state, place).as_ref() == Some(&host.address)
    })?;
    Some(format!("has the waived {}", hosted.address))
}

/// Says which promise would be broken by deleting `resource`, with which `along` would go.
pub(crate) fn broken_promise(p: &Planner, resource: &Resource, along: &[Along]) -> Option<String> {
    let promised = |&Along { sighting, record, is_contained }: &Along| {
        let address = &sighting.address;
        // With a policy of `Snapshot`, what `keep` keeps is the snapshot.
        let leaves_a_snapshot = fact::DELETION_POLICY.of(sighting) == Some(Policy::Snapshot);
        let record = record.filter(|it| it.standing == Standing::Waived || !leaves_a_snapshot);
        let is_shared = is_contained
            && object::namespace_of(address).as_ref() == Some(&resource.address)
            && shared::is_shared_in_place(p, address, record);
        let promise =
            record.and_then(|it| promise_of(p, it)).or(is_shared.then(|| "is shared".into()))?;
        Some(format!("{address}, which {promise}, would go with it"))
    };
    let hosted = hosts_a_waived_holder(p, resource).map(|what| format!("it {what}"));
    hosted.or_else(|| along.iter().find_map(promised))
}
