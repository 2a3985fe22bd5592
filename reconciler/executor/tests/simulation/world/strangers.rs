//! What other people and programs do meanwhile.
//!
//! They keep clear of the windows that docs/guarantees.md lists, which no API lets anyone close.

use std::time::Duration;

use quittance_executor::cloud::Marks;
use quittance_ledger::{Address, kind};
use quittance_planner::world::object::NAMESPACE;
use quittance_planner::world::volumes;

use super::stacks::{CUSTOM, LOG_GROUP};
use super::{Happening, Thing, World, cluster, region};

impl World {
    pub fn add_strangers(&mut self, address: &Address, marks: &Marks) -> &mut Thing {
        let thing = self.add(address, marks);
        thing.foreign = true;
        thing
    }

    fn pick(&mut self, fits: impl Fn(&Thing) -> bool) -> Option<Thing> {
        let ours = self.living().filter(|it| !it.foreign && !it.spared && it.gone.is_none());
        let ours = Vec::from_iter(ours.filter(|it| fits(it)).cloned());
        self.rng.choice(ours)
    }

    /// Ends the thing at once, even if its deletion was under way.
    pub fn remove_by_hand(&mut self, thing: &Thing) {
        let now = self.now;
        let with_it = |it: &Thing| {
            it.cause.as_ref() == Some(&thing.id) && it.address.kind == kind::CHANGE_SET
        };
        let going = self.things.iter_mut().filter(|it| it.id == thing.id || with_it(it));
        going.filter(|it| it.gone > Some(now)).for_each(|it| it.gone = Some(now));
        match thing.address.kind == kind::STACK {
            true => self.delete_stack(thing, &[], Duration::ZERO, false),
            false => self.remove(&thing.id, Duration::ZERO),
        }
        // Nothing shows when it went, so what is named after it may seem to have come later.
        self.dates_are_in_doubt = true;
        self.made.retain(|(address, _)| *address != thing.address);
        self.meddled.push(thing.address.clone());
    }

    /// Says whether the product may rightly leave the thing to a person.
    pub fn is_for_a_person(&self, thing: &Thing) -> bool {
        // These are told from a stranger's by their age.
        let is_dated = [LOG_GROUP, volumes::VOLUME_CLAIM].contains(&&*thing.address.kind)
            || thing.address.name.contains(&thing.marks.claim) && thing.marks.show_a_run();
        thing.needs_a_person
            || self.is_lookalike(thing)
            || self.keeps_its_protection(thing)
            || is_dated && !thing.foreign && self.dates_are_in_doubt
    }

    /// A stranger takes `address`, removing what is there. Marks are only copied once they have
    /// served their purpose, since before that nobody could tell the copy from the original.
    pub fn usurp(&mut self, address: &Address) {
        let old = self.at(address).cloned();
        let is_unbound_set =
            address.kind == volumes::STATEFUL_SET && old.as_ref().is_some_and(|it| !it.bound);
        if is_unbound_set || self.may_be_copied_late(address) {
            return;
        }
        old.iter().for_each(|old| self.remove_by_hand(old));
        self.meddled.push(address.clone());
        let marks =
            old.filter(|it| it.bound && self.rng.bool()).map(|it| it.marks).unwrap_or_default();
        match &*address.kind {
            kind::STACK if self.rng.bool() => self.add_strangers_placeholder(address, &marks),
            // Its volume claim would pass to a successor, so this stranger makes none.
            volumes::STATEFUL_SET => {}
            _ => _ = self.add_strangers(address, &marks),
        }
    }

    /// Such a copy of a workload is reported, but nothing follows its pods.
    fn may_be_copied_late(&self, address: &Address) -> bool {
        let is_for_it =
            |it: &Happening| matches!(it, Happening::Arrival(late) if late.0.address == *address);
        address.kind == volumes::STATEFUL_SET && self.agenda.iter().any(|(_, it)| is_for_it(it))
    }

    pub fn add_strangers_placeholder(&mut self, address: &Address, marks: &Marks) {
        let placeholder = self.add_strangers(address, marks);
        placeholder.stack.in_review = true;
        let id = placeholder.id.clone();
        self.prepare_as_a_stranger(&id);
    }

    fn prepare_as_a_stranger(&mut self, stack: &str) -> String {
        let address = Address::new(kind::CHANGE_SET, &region(), format!("theirs-{stack}"));
        let change_set = self.add_strangers(&address, &Marks::default());
        (change_set.cause, change_set.ready) = (Some(stack.into()), change_set.created);
        change_set.id.clone()
    }

    /// Does one of the things that can happen at any moment.
    pub fn meddle(&mut self, names: &[Address]) {
        let name = format!("ns/strangers-{}", self.things.len());
        let elsewhere = Address::new("ConfigMap", &cluster(), name);
        let is_config_map = |it: &Thing| it.address.kind == "ConfigMap" && it.bound;
        match self.rng.u8(..8) {
            0 => {
                let original = self.pick(is_config_map);
                original.iter().for_each(|it| _ = self.add_strangers(&elsewhere, &it.marks));
            }
            1 => {
                if let Some(ours) = self.pick(is_config_map) {
                    let owners = vec![ours.id, "another owner".into()];
                    self.add_strangers(&elsewhere, &Marks::default()).owners = owners;
                }
            }
            2 => self.delete_and_orphan(),
            3 => self.throttled_until = self.now + self.up_to(Duration::from_secs(150)),
            _ => self.rng.choice(names).iter().for_each(|name| self.usurp(name)),
        }
    }

    /// As `kubectl delete --cascade=orphan` does.
    fn delete_and_orphan(&mut self) {
        let is_workload = |it: &Thing| it.address.kind == volumes::STATEFUL_SET && it.bound;
        let Some(workload) =
            self.pick(is_workload).filter(|it| !self.may_be_copied_late(&it.address))
        else {
            return;
        };
        for pod in self.things.iter_mut().filter(|it| it.owners == [workload.id.clone()]) {
            (pod.owners, pod.needs_a_person) = (Vec::new(), true);
        }
        self.remove_by_hand(&workload);
    }

    /// Does what only a read after it can guard against, so no writer or request may be about.
    pub fn meddle_between_writers(&mut self) {
        if self.has_late_requests() {
            return;
        }
        if self.chance(15)
            && let Some(stack) = self.pick(|it| it.stack.in_review)
        {
            // As the AWS CLI's `deploy` does.
            let change_set = self.prepare_as_a_stranger(&stack.id);
            self.execute(&change_set).unwrap();
            self.meddled.push(stack.address);
        }
        if self.chance(10)
            && let Some(namespace) = self.pick(|it| it.address.kind == NAMESPACE)
        {
            let name = format!("{}/colleagues-{}", namespace.address.name, self.things.len());
            let claim = Address::new(volumes::VOLUME_CLAIM, &cluster(), name);
            let claim = self.add_strangers(&claim, &Marks::default());
            // What appears just before an untracked command begins is taken for its work.
            (claim.needs_a_person, claim.created) = (true, claim.created - Duration::from_secs(3));
        }
        if self.chance(10) {
            self.replace_a_member();
        }
        if self.chance(4)
            && let Some(ours) = self.pick(|it| it.address.kind == "ConfigMap")
        {
            let name = format!("ns/another-runs-{}", self.things.len());
            let address = Address::new("ConfigMap", &cluster(), name);
            let dependant = self.add_strangers(&address, &Marks::new("another run", "its claim"));
            (dependant.owners, dependant.needs_a_person) = (vec![ours.id], true);
        }
    }

    fn replace_a_member(&mut self) {
        let now = self.now;
        let Some(stack) = self.pick(|it| it.stack.was_built && it.ready < now) else { return };
        let members = stack.stack.roster.iter().filter(|it| {
            let long_ago = it.reported + Duration::from_secs(7) < now;
            long_ago
                && it.is_held()
                && self.at(&it.address).is_none_or(|it| !it.spared)
                && ![CUSTOM, super::stacks::FUNCTION].contains(&&*it.address.kind)
        });
        let members = Vec::from_iter(members);
        let Some(member) = self.rng.choice(members) else { return };
        self.at(&member.address).cloned().iter().for_each(|it| self.remove_by_hand(it));
        self.add_strangers(&member.address, &Marks::default()).needs_a_person = true;
    }

    /// A controller that watches the object makes it again as soon as the product's deletion ends.
    pub fn maybe_bring_back(&mut self, id: &str) {
        let now = self.now;
        let going = self.known(id).filter(|it| it.address.kind == "ConfigMap" && !it.foreign);
        if let Some((address, gone)) = going.and_then(|it| Some((it.address.clone(), it.gone?)))
            && gone >= now
            && self.chance(6)
        {
            let delay = self.up_to(Duration::from_millis(900));
            self.schedule(gone - now + delay, Happening::Comeback(address));
        }
    }

    pub(super) fn bring_back(&mut self, address: &Address) {
        if self.at(address).is_none() {
            self.add_strangers(address, &Marks::default()).came_back = true;
            self.meddled.push(address.clone());
        }
    }

    /// Says whether the journal's last commit may be lost. Without the record of a binding a copy
    /// passes for the original and a deleted StatefulSet's claim is missed, and without that of a deletion a comeback passes for a stranger.
    pub fn lose_events(&mut self) -> bool {
        self.things.iter_mut().for_each(|thing| thing.bound = false);
        let is_due = self.agenda.iter().any(|(_, it)| matches!(it, Happening::Comeback(_)));
        let lost_a_set = self.meddled.iter().any(|it| it.kind == volumes::STATEFUL_SET);
        !is_due && !lost_a_set && !self.living().any(|it| self.is_lookalike(it))
    }

    /// Says whether the product is right to report a stranger's thing: it has copied marks, or it
    /// took a name just after the product had deleted what was there.
    fn is_lookalike(&self, thing: &Thing) -> bool {
        thing.foreign && (thing.marks.show_a_run() || self.cleared.contains(&thing.address))
    }
}
