//! Whether an object that a tool wants to change is the run's, although no claim may name it.

use quittance_ledger::{Origin, Tie};
use quittance_replay::{Resource, Standing};

use super::Case;
use crate::context::{Halt, Planner, Progress, is_holder, records};
use crate::deletion_guard::contents::ONLY_CHANGED;
use crate::ownership::derivation::derive_from_objects;
use crate::ownership::{self, binding, settling};
use crate::world::object;
use crate::world::{ReadAddress, Sighting, Verb};

/// Returns the record under which the run owns `sighting`, and makes one if a rule allows it.
pub(super) fn owned_record<'a>(
    p: &mut Planner<'a>,
    case: &Case,
    sighting: &Sighting,
) -> Progress<Option<&'a Resource>> {
    match binding::account_for(p, sighting)? {
        Some(known) if known.standing == Standing::Absent => {
            settling::reappeared(p, known).map(|()| None)
        }
        Some(known) if known.is_waived_object() && case.request.verb == Verb::Delete => {
            Err(Halt::Failed(format!("{} is waived, so it is not deleted", known.address)))
        }
        Some(known) => {
            Ok(Some(known).filter(|it| it.standing == Standing::Owned || it.is_waived_object()))
        }
        None => derive(p, case, sighting).map(|()| None),
    }
}

/// Tries each way in which the object can derive from something of the run's, the cheapest first.
fn derive(p: &mut Planner, case: &Case, sighting: &Sighting) -> Progress {
    let address = &sighting.address;
    // The container alone gives the right here, so it is read after the object was.
    let seen = p.asked_at::<ReadAddress>(address).at;
    if let Some(container) = records::owned_container(p, address)
        && ownership::is_in_our_container_as_of(p, address, seen)?
    {
        let is_a_changed_holder =
            case.request.verb != Verb::Delete && is_holder(p.kinds, address, sighting);
        if is_a_changed_holder {
            derive_from_objects(p, sighting, case.arrived)?;
        }
        let sighting = &sighting.clone().with(is_a_changed_holder.then(|| ONLY_CHANGED.set()));
        let stays = object::is_provided(address) && case.request.verb != Verb::Delete;
        let tie = if stays { Tie::Follower } else { Tie::Inside };
        return ownership::found(p, Origin::Derived { parent: container.id, tie }, sighting);
    }
    derive_from_objects(p, sighting, case.arrived)
}
