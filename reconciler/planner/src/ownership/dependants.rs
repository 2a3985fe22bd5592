//! What names the run's resources as its owners. One search of a cluster serves all of them.

use quittance_ledger::{Origin, Place, Tie};
use quittance_replay::{Resource, Stamp, State};

use super::{has_foreign_owner, marked_for_another};
use crate::context::records::owned;
use crate::context::{Freshness, Halt, Planner, Progress, all, at_rest, is_holder, secrets};
use crate::keep_and_shared::discard::discarding;
use crate::keep_and_shared::shared;
use crate::ownership;
use crate::world::{Inventory, Search, Sighting};

/// Records dependants while they can still be traced. A search that fails blocks nothing, since
/// the one in the final scan decides the verdict.
pub(crate) fn trace<'a>(p: &mut Planner<'a>, owner: &'a Resource) -> Progress {
    trace_since(p, owner, traced_since(p, owner))
}

/// Returns the moment after which a search must have left, to count for the deletion of `owner`.
pub(crate) fn traced_since(p: &Planner, owner: &Resource) -> Stamp {
    let step = owner.step.map(|step| p.state.step(step));
    let finished = step.and_then(|step| step.last_finish()).map(|it| it.stamp);
    let cleaned_up = step.and_then(|step| p.state.resource(step.cleanup?).settled);
    // A search only asks about the owners whose identities are known by then.
    p.phase_began().max(owner.bound).max(finished.max(cleaned_up).unwrap_or_default())
}

/// Like [`trace`], by a search that left after `since`.
pub(crate) fn trace_since<'a>(p: &mut Planner<'a>, owner: &'a Resource, since: Stamp) -> Progress {
    for dependant in record_place(p, &owner.address.place, p.recent(since))? {
        let (address, mut owners) = (&dependant.address, dependant.owners.iter());
        let is_below = |direct| p.state.lineage(direct).any(|it| it.id == owner.id);
        if !owners.any(|identity| owned(p, identity).is_some_and(is_below)) {
            continue;
        }
        let is_adopted = was_adopted(p, dependant);
        let is_at_stake = is_adopted && is_holder(p.kinds, address, dependant);
        if is_at_stake && discarding(p.state, address, dependant).is_some()
            || !is_at_stake && ownership::is_in_our_container(p, address)?
        {
            continue;
        }
        let whose = match shared::was_written(p.state, address) {
            true => "shared",
            false if is_adopted => {
                "older, and not this run's; delete the owner yourself with `--cascade=orphan`"
            }
            false => "marked for another run",
        };
        return Err(Halt::Failed(format!(
            "the cluster would delete {address} with it, which is {whose}"
        )));
    }
    Ok(())
}

/// Records all dependants in `place`, and returns those that are not the run's to take along.
pub(crate) fn record_place<'a>(
    p: &mut Planner<'a>,
    place: &Place,
    fresh: Freshness,
) -> Progress<Vec<&'a Sighting>> {
    if !matches!(place, Place::Cluster(_)) {
        return Ok(Vec::new());
    }
    let inventory = match search(p, place, fresh) {
        Ok(inventory) => inventory,
        Err(halt) => return at_rest(Err(halt)).map(|()| Vec::new()),
    };
    if !p.traced.contains_key(place) {
        let recorded = record_all(p, inventory);
        let foreign = inventory.sightings.iter().filter(|it| is_someone_elses(p, it));
        let traced = recorded.map(|()| foreign.collect());
        p.traced.insert(place.clone(), traced);
    }
    p.traced[place].clone()
}

/// Records `dependant` of `owner`, unless someone else has a share in it.
pub(super) fn record(p: &mut Planner, owner: &Resource, dependant: &Sighting) -> Progress {
    if has_foreign_owner(p, dependant) || is_someone_elses(p, dependant) {
        return Ok(());
    }
    // A controller copies labels from its template, so the marks alone do not make it another's.
    let marked = marked_for_another(p, dependant).is_some();
    let tie = if marked { Tie::Follower } else { Tie::Dependant };
    ownership::found(p, Origin::Derived { parent: owner.id, tie }, dependant)
}

/// Says whether `dependant` has only owners of ours, although it is shared or not the run's.
fn is_someone_elses(p: &Planner, dependant: &Sighting) -> bool {
    let another_runs = !dependant.controlled && marked_for_another(p, dependant).is_some();
    (another_runs || shared::was_written(p.state, &dependant.address) || was_adopted(p, dependant))
        && !has_foreign_owner(p, dependant)
}

/// A controller takes over what fits its selector or its names, even if that was there before. The
/// run may have caused it unawares, so unless it holds data it must be older than all of the run's.
pub(crate) fn was_adopted(p: &Planner, dependant: &Sighting) -> bool {
    let (state, Sighting { address, identity, created, .. }) = (p.state, dependant);
    let is_younger = |it: &Resource| created.zip(it.created).is_some_and(|(it, of)| it < of);
    let mut made = owners_in(state, &address.place).filter(|it| it.claim.is_some());
    let mut owners = dependant.owners.iter().filter_map(|it| owned(p, it));
    // An operator may replace what it has made, so an owner's predecessors count too.
    owners.any(|owner| state.at(&owner.address).filter(|it| it.was_owned()).all(is_younger))
        && dependant.marks.run != state.opening.uid
        && state.known(address, identity).is_none_or(Resource::is_sighted)
        && (is_holder(p.kinds, address, dependant) || made.all(is_younger))
}

pub(crate) fn record_all(p: &mut Planner, inventory: &Inventory) -> Progress {
    all(inventory.sightings.iter().map(|sighting| {
        let owner = sighting.owners.first().and_then(|identity| owned(p, identity));
        owner.map_or(Ok(()), |owner| record(p, owner, sighting))
    }))
}

pub(crate) fn owners_in<'a>(
    state: &'a State,
    place: &'a Place,
) -> impl Iterator<Item = &'a Resource> {
    state.resources.iter().filter(move |it| it.address.place == *place && it.was_owned())
}

pub(crate) fn search<'a>(
    p: &mut Planner<'a>,
    place: &Place,
    fresh: Freshness,
) -> Progress<&'a Inventory> {
    secrets::require_secrets_in(p, place)?;
    p.observe(place.clone(), fresh, |p| {
        let namespace = |owner: &Resource| owner.address.namespace().map(String::from);
        Search {
            place: place.clone(),
            owners: owners_in(p.state, place).filter_map(|owner| owner.identity.clone()).collect(),
            namespaces: owners_in(p.state, place).map(namespace).collect(),
        }
    })
}
