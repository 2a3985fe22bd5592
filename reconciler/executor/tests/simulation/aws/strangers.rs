//! Other people in the same account, who keep clear of the windows that no API lets anyone close.

use std::time::Duration;

use quittance_executor::cloud::Marks;
use quittance_ledger::Address;

use super::sorts::Row;
use super::tool::What;
use super::{Deed, Sort};
use crate::world::World;

pub const THEIRS: &str = "theirs";
/// What is dated this long after a request was sent cannot be its work.
pub const WINDOW: Duration = Duration::from_secs(19);

impl World {
    pub fn add_older_strangers_in_aws(&mut self) {
        for sort in self.account.sorts {
            self.add_of_sort(*sort, THEIRS, &Marks::default()).foreign = true;
        }
    }

    /// A stranger takes a name that a tool has asked for. Only `between_writers` does it remove what
    /// is there.
    pub fn take_a_name_in_aws(&mut self, between_writers: bool) {
        let recent = self.account.asked.iter().rev().take(if between_writers { 3 } else { 1 });
        let Some(address) = self.rng.choice(recent).map(|it| it.0.clone()) else { return };
        let (sort, name) = (Sort::of(&address).unwrap(), &address.name);
        let old = self.namesake(sort, name).cloned();
        let is_free_to_take =
            old.as_ref().is_none_or(|it| between_writers && !it.foreign && !it.spared);
        if sort.same(name).is_none() || !is_free_to_take || !self.can_be_told_apart(sort, &address)
        {
            return;
        }
        old.iter().for_each(|it| self.remove_by_hand(it));
        let marks = match self.rng.u8(..4) {
            0 if sort.takes_tags() => Marks::new("another run", "its claim"),
            _ => Marks::default(),
        };
        // Without a date it may be the run's, with its marks taken off.
        let may_be_ours = !sort.is_dated() && self.things.iter().any(|it| it.address == address);
        let theirs = self.add_of_sort(sort, name, &marks);
        (theirs.foreign, theirs.needs_a_person) = (true, may_be_ours);
        self.meddled.push(address);
        self.reach(if old.is_some() { "a replaced result" } else { "a name taken from a call" });
    }

    fn can_be_told_apart(&self, sort: Sort, address: &Address) -> bool {
        let is_marked = self.gets_marks(sort);
        let is_a_creation = |it: &Deed| matches!(it.what, What::Create { .. });
        let mut asked = self.account.asked.iter().filter(|it| it.0 == *address);
        let is_in_a_window = asked.any(|(_, deed, at)| match deed.upgrade() {
            Some(deed) => !is_marked || !is_a_creation(&deed),
            None => !is_marked && self.now < *at + WINDOW,
        });
        self.row_of(sort) == Row::Right && !is_in_a_window && (is_marked || sort.is_dated())
    }
}
