//! What a service deletes together with a resource.

use foldhash::{HashMap, HashSet};
use quittance_ledger::fact::{self, HasFacts};
use quittance_ledger::{Place, Tie};
use quittance_replay::{Resource, Stamp, Standing, State};

use super::{contents, promises};
use crate::context::{Halt, Meaning, Planner, Progress};
use crate::ownership::derivation;
use crate::ownership::{self, dependants};
use crate::world::object::Role;
use crate::world::{Phase, Relation, Relative, Sighting, members, stack, volumes};

/// Something that a deletion would take along.
#[derive(Clone, Copy)]
pub(crate) struct Along<'a> {
    pub sighting: &'a Sighting,
    pub record: Option<&'a Resource>,
    /// It lies in the deleted namespace or is of the deleted kind, and so may be anyone's.
    pub is_contained: bool,
}

impl<'a> Along<'a> {
    fn of(p: &Planner<'a>, sighting: &'a Sighting, is_contained: bool) -> Self {
        Self {
            sighting,
            record: p.state.known(&sighting.address, &sighting.identity),
            is_contained,
        }
    }
}

/// What a caller needs to know of, so that nothing is read in vain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// A container's contents, and whatever was promised to stay.
    Promises,
    /// The run's own holders of data too.
    Data,
}

impl Scope {
    pub fn of(state: &State) -> Self {
        if state.is_torn_down() { Self::Promises } else { Self::Data }
    }
}

/// Lists what would go with `resource`.
pub(crate) fn taken_along<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    sighting: &Sighting,
    scope: Scope,
) -> Progress<Vec<Along<'a>>> {
    let place = &resource.address.place;
    if p.rules(resource).is_stack() {
        let abandoned = stack::to_abandon(resource, sighting);
        let goes = |member: &Sighting| {
            let is_abandoned =
                abandoned.iter().any(|id| Some(&**id) == fact::LOGICAL_ID.of(member));
            !members::is_retained(member) && !is_abandoned
        };
        return members_along(p, resource, scope, &goes);
    }
    if !matches!(place, Place::Cluster(_)) {
        return Ok(Vec::new());
    }
    let is_waived = |it: &&Resource| it.standing == Standing::Waived && it.address.place == *place;
    let matters = scope == Scope::Data || p.index().exceptions.iter().any(is_waived);
    let mut along = Vec::new();
    if matters || !resource.is(volumes::VOLUME) {
        let inside = contents::of(p, resource)?.into_iter().flat_map(|it| &it.sightings);
        along.extend(inside.map(|it| Along::of(p, it, true)));
    }
    if matters || Role::of(&resource.address.kind) == Role::Definition {
        let rules = p.rules(resource);
        for relative in p.relatives(resource, p.current(resource))? {
            let is_an_instance = relative.relation == Relation::User;
            let is_its_claim =
                relative.relation == Relation::NamedAfter && volumes::deletes_its_claims(sighting);
            if is_an_instance
                || is_its_claim
                || rules.meaning(relative) == Meaning::Own(Tie::Follower)
                    && !derivation::is_of_a_predecessor(resource, relative)
            {
                along.push(Along::of(p, &relative.sighting, is_an_instance));
            }
        }
    }
    if matters {
        let collected = garbage(p, resource, dependants::traced_since(p, resource))?;
        along.extend(collected.into_iter().map(|it| Along::of(p, it, false)));
    }
    // Nothing saves what is already going, but a promise about it still stands.
    along.retain(|item| {
        item.sighting.phase != Phase::Deleting
            || item.record.is_some_and(|it| it.standing.is_exception())
    });
    Ok(along)
}

/// Lists what the garbage collector would delete after `owner`, at any depth, by a search from
/// after `since`.
pub(super) fn garbage<'a>(
    p: &mut Planner<'a>,
    owner: &'a Resource,
    since: Stamp,
) -> Progress<Vec<&'a Sighting>> {
    let place = &owner.address.place;
    let found = dependants::search(p, place, p.recent(since))?;
    let by_owner = p.by_owner.entry(place.clone()).or_insert_with(|| {
        let mut by_owner = HashMap::<_, Vec<_>>::default();
        for dependant in &found.sightings {
            dependant
                .owners
                .iter()
                .for_each(|it| by_owner.entry(&**it).or_default().push(dependant));
        }
        by_owner
    });
    let (mut collected, mut seen) = (Vec::new(), HashSet::default());
    let mut owners = Vec::from_iter(owner.identity.as_deref());
    while let Some(owner) = owners.pop() {
        for dependant in by_owner.get(owner).into_iter().flatten() {
            if seen.insert(&dependant.identity) {
                owners.push(&dependant.identity);
                collected.push(*dependant);
            }
        }
    }
    Ok(collected)
}

/// Lists the members that `goes` picks and that are still there, with those of nested stacks.
pub(crate) fn members_along<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    scope: Scope,
    goes: &dyn Fn(&Sighting) -> bool,
) -> Progress<Vec<Along<'a>>> {
    let (fresh, mut along) = (p.current(stack), Vec::new());
    for Relative { relation, sighting } in p.relatives(stack, fresh)? {
        if *relation != Relation::Member || has_left(sighting) || !goes(sighting) {
            continue;
        }
        let records = p.state.at(&sighting.address).filter(|it| it.parent() == Some(stack.id));
        let is_same_member = |record: &&Resource| {
            !members::is_identified(sighting)
                || !members::is_identified(*record)
                || record.identity.as_ref() == Some(&sighting.identity)
        };
        let record = { records }.find(is_same_member).filter(|it| !it.is_sighted());
        if record.is_some_and(|it| it.standing == Standing::Absent) {
            continue;
        }
        let rules = p.kinds.of(&sighting.address);
        if let Some(nested) = record.filter(|_| rules.is_stack()) {
            along.extend(members_along(p, nested, scope, &|it| !members::is_retained(it))?);
        }
        let matters = scope == Scope::Data && rules.holds_data(&sighting.address)
            || record.is_some_and(|it| promises::promise_of(p, it).is_some());
        if matters && is_there(p, record, sighting)? {
            along.push(Along { sighting, record, is_contained: false });
        }
    }
    Ok(along)
}

fn has_left(member: &impl HasFacts) -> bool {
    fact::FORMER.of(member) || fact::MOVED.of(member)
}

/// A stack also lists the members that it has deleted, and those have no identity.
fn is_there(p: &mut Planner, record: Option<&Resource>, member: &Sighting) -> Progress<bool> {
    let Some(record) = record.filter(|_| !members::is_identified(member)) else { return Ok(true) };
    match p.presence(record, p.current(record)) {
        Err(Halt::Unreadable(_)) => Ok(true),
        presence => Ok(ownership::same(record, presence?).is_some()),
    }
}
