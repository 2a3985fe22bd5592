//! When a run is right to say that it cannot tell what a call has left, and what a person then does.

use quittance_ledger::{Event, fact, kind};
use quittance_replay::{Resource, Standing, State};

use super::Sort;
use super::sorts::Row;
use crate::world::{Thing, World};
use crate::writer::Simulation;

/// An entry is called `ACTION-of-STEP`, or `ACTION/NAME-of-STEP`.
struct Entry<'a> {
    sort: Sort,
    action: &'a str,
    name: Option<&'a str>,
    why: &'a str,
}

impl<'a> Entry<'a> {
    fn read(world: &World, entry: &'a Resource) -> Option<Self> {
        let (what, _) =
            entry.address.name.rsplit_once("-of-").filter(|_| entry.is(kind::UNSEEN))?;
        let (action, name) = what.split_once('/').map_or((what, None), |it| (it.0, Some(it.1)));
        let sort = *world.account.sorts.iter().find(|it| action.ends_with(&format!("{it:?}")))?;
        Some(Self { sort, action, name, why: fact::WHY.of(entry).unwrap_or_default() })
    }

    fn is_of_a_creation(&self) -> bool {
        self.action == self.sort.action("Create")
    }

    /// Returns the model's ground for the doubt, if it has one.
    fn ground(&self, world: &World, state: &State) -> Option<&'static str> {
        let sort = self.sort;
        let mut calls = state.resources.iter().filter(|it| it.is_a_call());
        // What a lost creation has made is not on record, so a change of it cannot be placed either.
        let creation = (!sort.has_a_checked_row()).then(|| sort.action("Create"));
        let is_it = |action| action == self.action || Some(action) == creation.as_deref();
        let was_lost = calls.any(|it| fact::ACTION.of(it).is_some_and(is_it) && it.unanswered > 0);
        // A change of what is missing may create it, and only a checked row is believed when it misses.
        let needs_its_reply = !self.is_of_a_creation()
            || !sort.has_a_checked_row()
            || !world.gets_marks(sort) && !sort.is_dated() && sort != Sort::AccessControl;
        let mut namesakes = world.things.iter().filter(|it| self.name.is_some() && self.covers(it));
        let was_deleted = namesakes.any(|it| it.is_a_tools && it.gone.is_some());
        // The result went before any read, or an unmarked request found the name taken and came late.
        let crossed_a_deletion = was_deleted
            && (self.why.ends_with("no read has found it") || was_lost && !world.gets_marks(sort));
        // The name was the run's own when the call was sent, and the tool then deleted that one.
        let has_crossed_a_deletion = state.resources.iter().any(|it| {
            fact::ACTION.of(it) == Some(self.action)
                && it.unanswered > 0
                && !it.facts.contains_key("was_free")
        });
        if world.row_of(sort) != Row::Right {
            Some("a doubt over a wrong row")
        } else if self.name.is_some_and(|it| world.meddled.contains(&sort.at(it))) {
            Some("a doubt over a taken name")
        } else if !self.is_of_a_creation() && world.account.crossed.contains(&sort) {
            Some("a doubt over a crossed creation")
        } else if crossed_a_deletion {
            Some("a doubt over a crossed deletion")
        } else {
            (was_lost && needs_its_reply
                || has_crossed_a_deletion && sort.same("").is_some() && !world.gets_marks(sort))
            .then_some("a doubt over a lost reply")
        }
    }

    fn covers(&self, thing: &Thing) -> bool {
        self.is_of_a_creation()
            && thing.address.kind == self.sort.kind()
            && self.name.is_none_or(|it| it == thing.address.name)
    }
}

impl World {
    /// A tool may build on what a step has made that a revision then drops. The pruning is right to
    /// stop at that, and a person deletes what is in its way.
    pub fn find_users_of_dropped_things(&mut self, state: &State) {
        let unsettled = state.resources.iter().filter(|it| !it.standing.is_settled());
        for resource in unsettled.filter(|_| state.is_pruning()) {
            let reason = resource.reason.as_deref().unwrap_or_default();
            for thing in &mut self.things {
                thing.needs_a_person |= thing.aws.built_on.contains(&resource.address)
                    && reason.contains(&format!("{} of step", thing.address));
            }
        }
    }
}

impl Simulation {
    /// Looks into each entry that has a ground, deletes what it stands for, and returns the waivers.
    pub fn look_into_calls(&self, world: &mut World) -> Vec<Event> {
        let (state, mut waivers) = (self.unmasked_state(), Vec::new());
        for resource in state.resources.iter().filter(|it| !it.standing.is_settled()) {
            let Some(entry) = Entry::read(world, resource) else { continue };
            let Some(ground) = entry.ground(world, &state) else {
                world.violations.push(format!("a read could have settled this: {}", entry.why));
                continue;
            };
            world.reach(ground);
            let is_on_record =
                |it: &Thing| state.at(&it.address).any(|it| it.standing == Standing::Owned);
            let left = world.leftovers().filter(|it| entry.covers(it) && !is_on_record(it));
            Vec::from_iter(left.cloned()).iter().for_each(|it| world.remove_by_hand(it));
            waivers.push(self.waive(world, resource));
        }
        waivers
    }
}
