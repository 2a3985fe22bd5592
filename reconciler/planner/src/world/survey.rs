//! Queries that go through a whole place.

use std::collections::BTreeSet;

use quittance_ledger::{Address, Evidence, Place, Time};

use super::{Cause, Marks, Query, Sighting};

/// Asks for what a place holds.
#[derive(Clone, Debug)]
pub struct Survey {
    /// This place is gone through.
    pub place: Place,
    /// Each kind is listed in one namespace, or in all that the run may see. `None` is every kind.
    pub kinds: Option<BTreeSet<(String, Option<String>)>>,
    /// Only what this admits is returned.
    pub select: Select,
    /// In a region, where marks cost a call for each resource, this says which are read.
    pub extent: Extent,
    /// These nonces have been handed out, each since this time. What carries one may be bound, so
    /// it matters whether a stack made it.
    pub open_claims: Vec<(String, Time)>,
    /// A kind that the role may not list is a blind spot, and no gap.
    pub may_be_denied: bool,
}

/// A survey of a region reads the marks of these.
#[derive(Clone, Debug)]
pub enum Extent {
    /// It reads all of the listed kinds, and asks no index of tags.
    Listed,
    /// It reads all of the listed kinds, and what an index of tags puts forward.
    All,
    /// It reads what is newer than this, and what an index of tags puts forward.
    NewSince(Horizon),
}

/// Nothing that was in a place before this moment can be the run's.
#[derive(Clone, Debug)]
pub struct Horizon {
    /// The place's own clock showed this time.
    pub time: Time,
    /// For kinds that are listed without a date, these are the tokens of the names there then.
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
    /// This cluster is searched.
    pub place: Place,
    /// These are the owners' identities.
    pub owners: BTreeSet<String>,
    /// The owners are in these namespaces. `None` stands for an owner outside any namespace.
    pub namespaces: BTreeSet<Option<String>>,
}

impl Query for Search {
    type Subject = Place;
    type Answer = Inventory;

    fn messages(inventory: &mut Inventory) -> Vec<&mut Cause> {
        Survey::messages(inventory)
    }
}

/// This narrows a survey by marks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Select {
    /// It admits what carries the mark of the run with this unique id.
    Run(String),
    /// It admits what carries the mark of any run.
    AnyRun,
    /// It admits everything.
    Everything,
}

impl Select {
    /// Says whether something with `marks` is selected.
    pub fn admits(&self, marks: &Marks) -> bool {
        match self {
            Self::Run(uid) => marks.run == *uid,
            Self::AnyRun => marks.show_a_run(),
            Self::Everything => true,
        }
    }
}

/// This is what a survey or a search found, and how far it got.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// These were found.
    pub sightings: Vec<Sighting>,
    /// These were listed, and their marks could not be read. Each note names the call that failed.
    pub unreadable: Vec<Sighting>,
    /// This tells a reader of the verdict what was gone through.
    pub covered: String,
    /// These could not be listed. The rest can be acted on, but the scan has not finished.
    pub gaps: Vec<String>,
    /// The role may not search these. The scan finishes, and the verdict names them.
    pub blind_spots: Vec<String>,
    /// These API groups could not be listed at all.
    pub unavailable: Vec<Unavailable>,
}

/// An API group did not answer.
#[derive(Clone, Debug)]
pub struct Unavailable {
    /// This is its `group/version`.
    pub version: String,
    /// The object at this address registers it with the cluster.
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
