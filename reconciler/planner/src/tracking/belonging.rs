//! Whether an object that a tool wants to change is the run's, although no claim may name it.

use quittance_ledger::{Origin, Tie};
use quittance_replay::{Resource, Stamp, Standing};

use super::{Case, deletion};
use crate::context::{Freshness, Halt, Planner, Progress, all};
use crate::ownership::{self, dependants, derivation};
use crate::scans::findings;
use crate::teardown::recheck;
use crate::world::{ReadAddress, Sighting, Verb};

/// Returns the record under which the run owns `sighting`, and makes one if a rule allows it.
pub(super) fn owned_record<'a>(
    p: &mut Planner<'a>,
    case: &Case,
    sighting: &Sighting,
) -> Progress<Option<&'a Resource>> {
    match findings::account_for(p, sighting)? {
        Some(known) if known.standing == Standing::Absent => {
            recheck::reappeared(p, known).map(|()| None)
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
    if let Some(container) = ownership::owned_container(p, address)
        && ownership::is_in_our_container_as_of(p, address, seen)?
    {
        let stays = p.kinds.of(address).is_provided(address) && case.request.verb != Verb::Delete;
        let tie = if stays { Tie::Follower } else { Tie::Inside };
        return ownership::found(p, Origin::Derived { parent: container.id, tie }, sighting);
    }
    derive_from_objects(p, sighting, case.arrived)
}

/// Records `sighting` if an object of the run's owns it or has made it, by reads from after `since`.
pub(crate) fn derive_from_objects(p: &mut Planner, sighting: &Sighting, since: Stamp) -> Progress {
    let address = &sighting.address;
    let fresh = |after: Stamp| Freshness::after(after.max(since)).asked_from(since.at);
    if !sighting.owners.is_empty() {
        return dependants::record_place(p, &address.place, fresh(since)).map(drop);
    }
    let (state, kinds) = (p.state, p.kinds);
    let neighbours = state.resources.iter().filter(|it| {
        (&it.address.place, it.address.namespace()) == (&address.place, address.namespace())
            && kinds.of(&it.address).has_namesakes(it)
            && address.local_name().contains(it.address.local_name())
    });
    all(neighbours.map(|neighbour| {
        let fresh = fresh(neighbour.touched);
        deletion::confirm(p, neighbour, fresh)?;
        match neighbour.standing {
            Standing::Owned => derivation::record_living_namesake(p, neighbour, sighting, fresh),
            _ => recheck::record_remains(p, neighbour, since.at),
        }
    }))
}
