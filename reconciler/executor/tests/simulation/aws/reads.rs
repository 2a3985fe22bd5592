//! What the driver of the catalog's rows would say of the model.

use quittance_executor::cloud::*;
use quittance_planner::evidence::cloud_control::Resolved;
use quittance_planner::world::aws::{Detail, Link, ListLinks, use_key};
use quittance_planner::world::calls::{By, Sought};

use super::Sort;
use super::sorts::Row;
use crate::cloud::Model;
use crate::reads::Known;
use crate::world::{Thing, World};

impl Known for Sought {
    fn answer(&self, _: &Model, world: &mut World) -> Vec<Sighting> {
        let sort = Sort::of(&self.address).unwrap();
        if world.row_of(sort) == Row::Blind {
            world.reach("a blind row");
            return Vec::new();
        }
        let of_the_sort = world.living().filter(|it| it.address.kind == sort.kind());
        let found = of_the_sort.filter(|it| match &self.by {
            By::Name => it.address == self.address,
            By::Lookup(keys) => it.aws.given_name == keys["Name"],
            By::Mark(_) => it.marks.claim == self.address.name,
        });
        let found = Vec::from_iter(found.map(|it| sight(world, sort, it)));
        if matches!(self.by, By::Mark(_)) && !found.is_empty() {
            world.reach("a result found by its mark");
        }
        found
    }

    fn failure(&self, world: &mut World, injected: Option<Class>) -> Option<Class> {
        let sort = Sort::of(&self.address).unwrap();
        match injected {
            None if world.row_of(sort) == Row::Failing => {
                world.reach("a failing row");
                Some(Class::Invalid)
            }
            // A generated row that is denied for long counts as a wrong one.
            Some(Class::Denied) if !sort.has_a_checked_row() => Some(Class::Unavailable),
            other => other,
        }
    }
}

impl Known for ListLinks {
    fn answer(&self, _: &Model, world: &mut World) -> Vec<Link> {
        let thing = world.at(&self.0.address).filter(|it| Sort::of(&it.address).is_some());
        let attachments = thing.map(|it| world.attachments(it)).unwrap_or_default();
        let link = |(role, policy): (&Thing, &Thing)| Link {
            name: link_name((role, policy)),
            other: Some(role.address.clone()).filter(|it| *it != self.0.address),
            takes_other_along: false,
            after_its_users: false,
            is_going: false,
        };
        attachments.into_iter().map(link).collect()
    }
}

pub(super) fn link_name((role, policy): (&Thing, &Thing)) -> String {
    format!("attachment of {} to {}", policy.id, role.id)
}

pub fn relatives(world: &World, target: &Target) -> Vec<Relative> {
    let inside = world.at(&target.address).into_iter().flat_map(|it| world.users_of(it));
    Relation::Inside.of(inside.map(|it| crate::reads::sight(world, it)))
}

pub fn presence(world: &mut World, sort: Sort, target: &Target) -> Presence {
    let Some(thing) = world.at(&target.address).filter(|_| world.row_of(sort) == Row::Right) else {
        return Presence::read(None);
    };
    let (id, mut sighting) = (thing.id.clone(), sight_as(world, thing, target));
    world.with_id(&id).unwrap().bound |= sighting.identity == target.id();
    if sort == Sort::Topic && sighting.identity != target.id() {
        (sighting.identity, sighting.identity_in_doubt) = (target.id().into(), true);
    }
    Presence::read(Some(sighting))
}

/// The driver asks this just before it changes anything.
pub(super) fn is_the_target(world: &World, thing: &Thing, target: &Target) -> bool {
    match Sort::of(&thing.address).unwrap() {
        sort if sort.has_a_checked_row() => sight_as(world, thing, target).identity == target.id(),
        sort => resolved(world, sort, thing).may_be_deleted_as(target),
    }
}

fn sight_as(world: &World, thing: &Thing, target: &Target) -> Sighting {
    let sort = Sort::of(&thing.address).unwrap();
    let sighting = sight(world, sort, thing);
    match sort == Sort::Topic && fact::MADE_IN.of(target) == Some(&thing.marks.run) {
        true => Sighting { identity: target.id().into(), ..sighting },
        false => sighting,
    }
}

fn resolved(world: &World, sort: Sort, thing: &Thing) -> Resolved {
    Resolved::new(&thing.address.name, thing.marks.clone(), None)
        .by_a_row(sort.is_dated().then(|| world.server_time(thing.created)), false)
        .with_a_generated_id(sort.is_named_by_the_server())
}

pub fn sight(world: &World, sort: Sort, thing: &Thing) -> Sighting {
    let Thing { address, marks, aws, .. } = thing;
    if !sort.has_a_checked_row() {
        return resolved(world, sort, thing).at(address);
    }
    let arn = format!("arn:{sort:?}:{}", address.name);
    // A topic has neither a unique id nor a date.
    let identity =
        if sort == Sort::Topic { format!("{arn}#{}", marks.claim) } else { thing.id.clone() };
    let created = sort.is_dated().then(|| world.server_time(thing.created));
    let uses = Vec::from_iter(aws.built_on.iter().map(|it| use_key(&it.kind, &it.name)));
    let sighting = Sighting::new(address.clone(), identity, created)
        .with([fact::ARN.is(arn)])
        .with((!uses.is_empty()).then(|| fact::BUILT_ON.is(uses.iter().map(String::as_str))))
        .with_detail(Detail { has_deletion_protection: aws.is_protected, ..Detail::default() });
    let phase = if thing.gone.is_some() { Phase::Deleting } else { Phase::Ready };
    Sighting { marks: marks.clone(), phase, ..sighting }
}
