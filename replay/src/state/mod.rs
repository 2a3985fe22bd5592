//! What a journal says is the case: the result of folding its events.

mod decisions;
mod fold;
mod fold_data;
mod fold_decision;
mod fold_gates;
mod fold_loss;
mod fold_resource;
mod fold_revision;
mod fold_tools;
mod policy;
mod readiness;
mod resource;
mod revision;
mod standing;
mod step;
mod supposing;
mod unmask;
mod verdict;
mod writers;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::HashMap;
use quittance_ledger::{
    Actor, Address, Evidence, Head, Opening, Place, PublicKey, ResourceId, Rules, RunState,
    Salvage, Scan, StepId, Time, Verdict,
};

pub use decisions::{Review, SignOff, Waiver};
pub use fold::Impossible;
pub use fold_data::Discard;
pub use fold_gates::{Act, Gate};
pub use resource::{Approval, Claim, Preparation, Problem, Request, Resource, Standing};
pub use revision::{Extension, Retry, RevisionRecord};
pub use standing::RunStanding;
pub(crate) use step::has_change_sets;
pub use step::{AttemptRecord, Finish, Step};
pub use verdict::{checkout_of, commit_of};
pub use writers::{Gap, Writer};

/// A stamp says when an event was recorded. Stamps are ordered by `seq`, since clocks can differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// This is the event's number in the journal, counted from 1.
    pub seq: u64,
    /// This is the time by its writer's clock.
    pub at: Time,
}

/// This says how much of a run is to be taken down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Teardown {
    /// Only the steps marked [`Step::dismantled`] are taken down, and the run stays held.
    Partial,
    /// Every step is taken down, and a verdict then ends the run.
    Full,
}

/// This is one run as of its latest event. Only [`State::apply`] changes it.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// This is the run's opening, to which the pins of clusters that were reached later have been
    /// added. Its inputs and its policy are those of the latest revision and extension.
    pub opening: Opening,
    /// The run's first event has this time.
    pub opened: Time,
    /// The latest event that was folded in has this place in the chain.
    pub head: Head,
    /// The run's latest event has this time.
    pub last_event: Time,
    /// This writer attached first, and a summary names it as the run's author.
    pub first_actor: Option<Actor>,
    /// This writer attached last. It may have stopped since.
    pub actor: Option<Actor>,
    /// The latest writer that looks at the cloud attached at this event.
    pub attached: Stamp,
    /// Each step is at the position that its [`StepId`] gives.
    pub steps: Vec<Step>,
    /// Each resource is at the position that its [`ResourceId`] gives. None is ever removed.
    pub resources: Vec<Resource>,
    /// If a teardown has started, this has the extent and start of the latest one.
    pub teardown: Option<(Teardown, Stamp)>,
    /// An exclusive account or cluster held these identities before the first change.
    pub baseline: HashSet<String>,
    /// Each exclusive cluster is here by name, with the patterns of what may be new in it.
    pub exclusive_clusters: BTreeMap<String, Vec<String>>,
    /// The clusters that became part of the scope after the opening.
    pub joined_clusters: BTreeSet<String>,
    /// How long AWS's listings may lag, where that is longer than `settle`.
    pub listing_lag: Duration,
    /// The changes that steps have made, or may have, oldest first.
    pub acts: Vec<Act>,
    /// The baseline scan of each of these places finished.
    pub baselined: Vec<Place>,
    /// This has the fingerprint that each stack under `protect` had before the first change.
    pub protected: BTreeMap<Address, Evidence>,
    /// This is the latest event that could have changed what a scan finds.
    pub changed: Stamp,
    /// Only these scans count for a verdict: those since `changed`, by the latest writer that
    /// looks.
    pub scans: Vec<(Time, Scan)>,
    /// Until this time, a writer that was taken over may still send a request.
    pub predecessor_deadline: Time,
    /// The run last moved to another machine's clock at this time.
    pub clock_changed: Time,
    /// The sequence number of each event at which it did.
    pub clock_changes: Vec<u64>,
    /// This says how the run last stopped. It is `Interrupted` if a writer was replaced before it
    /// stopped.
    pub rest: Option<RunState>,
    /// The latest stop stated this verdict. It is cleared when a writer that looks attaches.
    pub verdict: Option<Verdict>,
    /// The run's own writers signed with these keys, which therefore cannot approve.
    pub run_keys: Vec<PublicKey>,
    /// The next event is checked under this version of the rules.
    pub rules: Rules,
    /// If this is set, some events were set aside, so the run may have made things that it has no
    /// record of.
    pub lost_events: bool,
    /// This run has taken over these damaged runs, latest first.
    pub salvaged: Vec<Salvage>,
    /// These regions and clusters are no longer looked at.
    pub waived_places: Vec<Place>,
    /// `up` opened the run under this name, and so it can be revised.
    pub environment: Option<String>,
    /// An environment's revisions are listed here, oldest first. Another run has none.
    pub revisions: Vec<RevisionRecord>,
    /// People asked for these retries, oldest first.
    pub retries: Vec<Retry>,
    /// People moved the expiry in these ways, oldest first.
    pub extensions: Vec<Extension>,
    /// Each use of `--discard`, oldest first.
    pub discards: Vec<Discard>,
    /// The patterns of those that are still in force.
    pub discarding: Vec<String>,
    /// The run has been held or revised, so people may have put data in what it deployed.
    pub was_held: bool,
    /// Every process that has attached is listed here, oldest first.
    pub writers: Vec<Writer>,
    /// Steps have put these before their approvers, oldest first.
    pub reviews: Vec<Review>,
    /// People have waived these resources and places, oldest first.
    pub waivers: Vec<Waiver>,
    /// People have signed the run off in these ways, oldest first.
    pub sign_offs: Vec<SignOff>,
    /// The run closed at this time, and no later look has found residue.
    pub closed: Option<Time>,
    /// This many stops in a row were because the steps could not go on.
    pub(crate) stalls: u32,
    last_host: String,
    writing: bool,
    just_stopped: bool,
    latest_by_address: HashMap<u64, ResourceId>,
}

impl State {
    /// Returns the step with this id, and panics if the run has none.
    pub fn step(&self, id: StepId) -> &Step {
        &self.steps[id.0 as usize]
    }

    /// Finds a step by the id that the run file gives it.
    pub fn step_named(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.spec.id == name)
    }

    /// Returns the resource with this id, and panics if the run has none.
    pub fn resource(&self, id: ResourceId) -> &Resource {
        &self.resources[id.0 as usize]
    }

    /// Returns the id of the step that a resource belongs to, or an empty text if there is none.
    pub fn step_name(&self, resource: &Resource) -> &str {
        resource.step.map_or("", |step| &self.step(step).spec.id)
    }

    /// Yields every resource ever recorded at `address`, newest first.
    pub fn at<'a>(&'a self, address: &Address) -> impl Iterator<Item = &'a Resource> {
        let latest = self.latest_by_address.get(&self.address_key(address));
        let previous =
            |resource: &&Resource| resource.previous_at_address.map(|id| self.resource(id));
        std::iter::successors(latest.map(|id| self.resource(*id)), previous)
            .filter(move |resource| resource.address == *address)
    }

    /// Finds the record of the very thing that has `identity`, rather than of a namesake.
    pub fn known(&self, address: &Address, identity: &str) -> Option<&Resource> {
        self.at(address).find(|resource| resource.identity.as_deref() == Some(identity))
    }

    /// Yields the resources that were derived directly from `parent`.
    pub fn children<'a>(&'a self, parent: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        parent.children.iter().map(|id| self.resource(*id))
    }

    /// Yields the resources of every attempt of `step`, oldest first.
    pub fn resources_of<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Resource> {
        step.resources.iter().map(|id| self.resource(*id))
    }

    /// Tells whether `step` needs `other`, directly or through other steps.
    pub fn depends_on(&self, step: StepId, other: StepId) -> bool {
        self.step(step).ancestors.get(other.0 as usize) == Some(&true)
    }

    /// Yields the resource, and then each that it derives from.
    pub fn lineage<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        std::iter::successors(Some(resource), |it| it.parent().map(|parent| self.resource(parent)))
    }

    /// Returns the state to show, given whether a process holds the run now.
    pub fn run_state(&self, live: bool) -> RunState {
        match (self.writing, live) {
            (true, true) => RunState::Running,
            (true, false) => RunState::Interrupted,
            (false, _) => self.rest.unwrap_or(RunState::Interrupted),
        }
    }

    /// Returns the places that a proof must scan: the pinned ones that are not waived, and the
    /// ledger if the run may have children.
    pub fn places(&self) -> Vec<Place> {
        let scope = &self.opening.scope;
        let regions = scope.aws.iter().flat_map(|aws| &aws.regions).cloned().map(Place::Region);
        let pinned = scope.clusters.iter().filter(|(_, cluster)| cluster.pin.is_some());
        let unrecorded = self.lost_events && self.steps.iter().any(|step| step.spec.open_claim);
        let children = (self.has_open_claims() || unrecorded).then_some(Place::Ledger);
        regions
            .chain(pinned.map(|(name, _)| Place::Cluster(name.clone())))
            .chain(children)
            .filter(|place| !self.waived_places.contains(place))
            .collect()
    }

    /// Returns the rules of the writer that opened the run, whose defaults its run file keeps.
    pub fn opened_under(&self) -> Rules {
        self.writers.first().map_or(self.rules, |writer| writer.rules)
    }

    /// Tells whether a step that hands its mark to someone else has started.
    pub fn has_open_claims(&self) -> bool {
        self.steps.iter().any(Step::had_an_open_claim)
    }

    /// Hashes an address for the index, so that the fold need not copy each one. `at` filters out
    /// collisions.
    fn address_key(&self, address: &Address) -> u64 {
        self.latest_by_address.hasher().hash_one(address)
    }
}
