//! Queries that go through a whole place.

use std::collections::BTreeSet;

use quittance_ledger::{Address, Evidence, Place, Time};

use super::{Cause, Marks, Query, Sighting};

/// Asks for what a place holds.
#[derive(Clone, Debug)]
pub struct Survey {
    pub place: Place,
    /// Each kind is listed in one namespace, or in all that the run may see. `None` is every kind.
    pub kinds: Option<BTreeSet<(String, Option<String>)>>,
    pub select: Select,
    /// In a region, where marks cost a call for each resource, whose marks are read.
    pub extent: Extent,
    /// The nonces that have been handed out, and since when. What carries one may be bound, so it
    /// matters whether a stack made it.
    pub open_claims: Vec<(String, Time)>,
    /// A kind that the role may not list is a blind spot, and no gap.
    pub may_be_denied: bool,
}

/// Whose marks a survey of a region reads.
#[derive(Clone, Debug)]
pub enum Extent {
    /// All of the listed kinds, without asking an index of tags.
    Listed,
    /// All of the listed kinds, and what an index of tags returns.
    All,
    /// What is newer than the horizon, and what an index of tags returns.
    NewSince(Horizon),
}

/// Nothing that was in a place before this moment can be the run's.
#[derive(Clone, Debug)]
pub struct Horizon {
    /// By the place's own clock.
    pub time: Time,
    /// For kinds that are listed without a date, the tokens of the names that were there then.
    pub names: Evidence,
}

impl Query for Survey {
    type Subject = Place;
    type Answer = Inventory;

    fn messages(inventory: &mut Inventory) -> Vec<&mut Cause> {
        let sightings = inventory.sightings.iter_mut().chain(&mut inventory.unreadable);
        sightings.map(|sighting| &mut sighting.note).collect()
    }
}

/// Asks for all in one cluster, of any kind, that descends from the owners or has the run's mark.
#[derive(Clone, Debug)]
pub struct Search {
    pub place: Place,
    /// The owners' identities.
    pub owners: BTreeSet<String>,
    /// The owners' namespaces. `None` stands for an owner outside any namespace.
    pub namespaces: BTreeSet<Option<String>>,
}

impl Query for Search {
    type Subject = Place;
    type Answer = Inventory;

    fn messages(inventory: &mut Inventory) -> Vec<&mut Cause> {
        Survey::messages(inventory)
    }
}

/// Narrows a survey by marks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Select {
    /// Marked for the run with this unique id.
    Run(String),
    AnyRun,
    Everything,
}

impl Select {
    pub fn admits(&self, marks: &Marks) -> bool {
        match self {
            Self::Run(uid) => marks.run == *uid,
            Self::AnyRun => marks.show_a_run(),
            Self::Everything => true,
        }
    }
}

/// What a survey or a search found, and how far it got.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub sightings: Vec<Sighting>,
    /// Listed, but with marks that could not be read. Each note names the call that failed.
    pub unreadable: Vec<Sighting>,
    /// What was searched, for a reader of the verdict.
    pub covered: String,
    /// What could not be listed. The rest can be acted on, but the scan has not finished.
    pub gaps: Vec<String>,
    /// What the role may not search. The scan finishes, and the verdict names them.
    pub blind_spots: Vec<String>,
    /// API groups that could not be listed at all.
    pub unavailable: Vec<Unavailable>,
}

#[derive(Clone, Debug)]
pub struct Unavailable {
    /// `group/version`.
    pub version: String,
    /// The object that registers the API group with the cluster.
    pub registration: Address,
}

impl Inventory {
    /// Lists all that could not be listed, but for the API groups whose registration is `excused`.
    pub fn unlisted(&self, excused: impl Fn(&Address) -> bool) -> Vec<String> {
        let groups = self.unavailable.iter().filter(|group| !excused(&group.registration));
        let groups = groups.map(|it| format!("the API group {} (it is unavailable)", it.version));
        groups.chain(self.gaps.clone()).collect()
    }

    /// Says why a scan that could not list these has not finished.
    pub fn failure(unlisted: &[String]) -> Option<String> {
        let (first, more) = unlisted.split_first()?;
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        Some(format!("cannot list {first}{more}; `kinds` in the run file narrows the scan"))
    }
}

/// Shortens a name, for a list that must fit in one event.
pub fn name_token(name: &str) -> String {
    quittance_ledger::digest(name)[..8].to_owned()
}
