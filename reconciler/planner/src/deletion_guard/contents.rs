//! What lies in the run's containers, and whose it is. Anyone can put something in a namespace.

use std::collections::BTreeSet;

use foldhash::HashMap;
use quittance_ledger::fact::{Flag, List};
use quittance_ledger::{Address, Origin, Tie, Time};
use quittance_replay::{Resource, Stamp, Standing};

use super::Along;
use crate::context::records::{self, owned};
use crate::context::{Freshness, Planner, Progress, all, is_holder, secrets};
use crate::evidence::volume_claims;
use crate::keep_and_shared::discard::{discard_flag, discarding};
use crate::ownership::dependants::was_adopted;
use crate::ownership::{self, claims, marked_for_another};
use crate::world::object::NAMESPACE;
use crate::world::{Cause, Inventory, Query, Sighting, Survey, volumes};

/// The identities of the objects that appeared in the namespace while an untracked command ran.
const OF_COMMANDS: List = List::words("made_by_commands");
/// The holder is on record because a command has changed it, which does not make its data the run's.
pub(crate) const ONLY_CHANGED: Flag = Flag("only_changed");

/// Asks for every object in the Namespace at this address, or for the claim that is bound to the
/// PersistentVolume there.
#[derive(Debug)]
pub struct ListContents(pub Address);

impl Query for ListContents {
    type Subject = Address;
    type Answer = Inventory;

    fn messages(inventory: &mut Inventory) -> Vec<&mut Cause> {
        Survey::messages(inventory)
    }
}

/// Returns what is in `resource`, if it is a container.
pub(super) fn of<'a>(p: &mut Planner<'a>, resource: &Resource) -> Progress<Option<&'a Inventory>> {
    if !resource.is(NAMESPACE) && !resource.is(volumes::VOLUME) {
        return Ok(None);
    }
    let step = resource.step.and_then(|step| p.state.step(step).last_finish());
    let since =
        resource.touched.max(p.phase_began()).max(step.map(|it| it.stamp).unwrap_or_default());
    // What has gone from it since an earlier listing must not hold it back.
    let inside = p
        .state
        .resources
        .iter()
        .filter(|it| it.address.namespace() == Some(&resource.address.name));
    let emptied =
        inside.filter(|it| it.standing == Standing::Absent).filter_map(|it| it.settled).max();
    list(p, &resource.address, p.recent(since.max(emptied.unwrap_or_default()))).map(Some)
}

fn list<'a>(p: &mut Planner<'a>, container: &Address, fresh: Freshness) -> Progress<&'a Inventory> {
    secrets::require_secrets_for(&container.name)?;
    p.observe(container.clone(), fresh, |_| ListContents(container.clone()))
}

/// Names a kind that `container` may have instances of, and that could not be listed.
pub(super) fn unseen(p: &mut Planner, container: &Resource) -> Progress<Option<String>> {
    Ok(of(p, container)?.and_then(|contents| contents.unlisted(|_| false).into_iter().next()))
}

/// The objects of one listing by identity, for following owner references.
struct Owners<'a>(HashMap<&'a str, &'a Sighting>);

impl<'a> Owners<'a> {
    fn among(objects: impl Iterator<Item = &'a Sighting>) -> Self {
        Self(objects.map(|object| (&*object.identity, object)).collect())
    }

    /// Returns the identities of the object and of all its owners, at any height. A StatefulSet
    /// counts as the owner of the claims that it has made.
    fn ancestry(&self, object: &'a Sighting) -> BTreeSet<&'a str> {
        let (mut ancestry, mut unvisited) = (BTreeSet::new(), vec![&*object.identity]);
        while let Some(identity) = unvisited.pop() {
            if ancestry.insert(identity) {
                let Some(object) = self.0.get(identity) else { continue };
                unvisited.extend(object.owners.iter().map(String::as_str));
                if object.address.kind == volumes::VOLUME_CLAIM {
                    let makers =
                        self.0.values().filter(|set| volume_claims::is_made_by(set, object));
                    unvisited.extend(makers.map(|set| &*set.identity));
                }
            }
        }
        ancestry
    }
}

/// Says what `container` would take along that belongs to another run.
fn of_another_run(p: &Planner, along: &[Along]) -> Option<String> {
    let unowned = along.iter().filter(|item| {
        item.is_contained && item.record.is_none_or(|it| it.standing != Standing::Owned)
    });
    // A controller copies labels from its template, and its owner is judged in its place.
    unowned.filter(|it| !it.sighting.controlled).find_map(|Along { sighting, .. }| {
        let other = marked_for_another(p, sighting)?;
        Some(format!("{}, which is marked for {other}, would go with it", sighting.address))
    })
}

/// Says what `container` would take along that is another run's, or holds someone else's data.
pub(crate) fn foreign(p: &Planner, container: &Resource, along: &[Along]) -> Option<String> {
    // A volume's claim has its own finalizer, and its own maker answers for it.
    if container.is(volumes::VOLUME) {
        return None;
    }
    of_another_run(p, along).or_else(|| {
        let owners = Owners::among(along.iter().map(|it| it.sighting));
        let is_strangers = |holder: &&Sighting| {
            let namespace = records::owned_container(p, &holder.address);
            let is_ours = |identity: &str| {
                owned(p, identity).is_some_and(|it| !ONLY_CHANGED.of(it))
                    || namespace.is_some_and(|it| OF_COMMANDS.of(it).any(|id| id == identity))
            };
            // A controller's own custom resource goes the way of its owner.
            let stands_alone = holder.address.kind == volumes::VOLUME_CLAIM || !holder.controlled;
            stands_alone
                && (was_adopted(p, holder) || !owners.ancestry(holder).into_iter().any(is_ours))
                && holder.marks.run != p.state.opening.uid
                && discarding(p.state, &holder.address, *holder).is_none()
        };
        let address = &contained_holders(p, along).find(is_strangers)?.address;
        Some(format!(
            "{address}, which is not this run's and holds data, would go with it; remove that, or let it go with {}",
            discard_flag(address)
        ))
    })
}

fn contained_holders<'a>(p: &Planner, along: &[Along<'a>]) -> impl Iterator<Item = &'a Sighting> {
    let contained = along.iter().filter(|it| it.is_contained).map(|it| it.sighting);
    // An instance outside the run's namespaces blocks its definition whatever it holds.
    contained.filter(|object| {
        is_holder(p.kinds, &object.address, *object)
            && records::owned_container(p, &object.address).is_some()
    })
}

/// Puts each holder that is about to go with `container` on record, so that the journal names it.
pub(super) fn record_holders(p: &mut Planner, container: &Resource, along: &[Along]) -> Progress {
    let origin = Origin::Derived { parent: container.id, tie: Tie::Follower };
    let holders = Vec::from_iter(contained_holders(p, along));
    all(holders.into_iter().map(|holder| ownership::found(p, origin, holder)))
}

/// An untracked command leaves no marks, so what has appeared in the run's own namespaces between
/// its start and its end is taken for its work. The start is its `claim`, unless this writer has
/// `started` it since.
pub(crate) fn note_work_of(
    p: &mut Planner,
    claim: &Resource,
    started: Option<Time>,
    ended: Stamp,
) -> Progress {
    let state = p.state;
    let namespaces =
        state.resources.iter().filter(|it| it.is(NAMESPACE) && it.standing == Standing::Owned);
    all(namespaces.map(|namespace| {
        let place = &namespace.address.place;
        let started = started.map(|it| p.server_time(place, it)).transpose()?;
        let opened = claims::opened_in(claim, place).max(started);
        let objects = &list(p, &namespace.address, Freshness::after(ended))?.sightings;
        let made = objects.iter().filter(|object| {
            let Sighting { address, identity, created, .. } = object;
            (address.kind == volumes::STATEFUL_SET || is_holder(p.kinds, address, *object))
                && created.zip(opened).is_some_and(|(made, opened)| made.no_earlier_than(opened))
                && owned(p, identity).is_none_or(|it| ONLY_CHANGED.of(it))
        });
        let known = BTreeSet::from_iter(OF_COMMANDS.of(namespace));
        let all = BTreeSet::from_iter(known.iter().copied().chain(made.map(|it| &*it.identity)));
        p.note(namespace, (all != known).then(|| OF_COMMANDS.is(all)))
    }))
}
