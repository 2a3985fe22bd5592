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
pub(crate) use resource::is_bookkeeping;
pub use resource::{Approval, Claim, Preparation, Problem, Request, Resource, Standing};
pub use revision::{Extension, Retry, RevisionRecord};
pub use standing::RunStanding;
pub(crate) use step::has_change_sets;
pub use step::{AttemptRecord, Finish, Step};
pub use verdict::{checkout_of, commit_of};
pub use writers::{Gap, Writer};

/// When an event was recorded. Ordered by `seq`, since clocks can differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// Counted from 1.
    pub seq: u64,
    /// By its writer's clock.
    pub at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Teardown {
    /// Only the steps marked [`Step::dismantled`] are taken down, and the run stays held.
    Partial,
    /// Every step is taken down, and a verdict then ends the run.
    Full,
}

/// One run as of its latest event. Only [`State::apply`] changes it.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// With the pins of clusters that were reached later. Its inputs and policy are those of the
    /// latest revision and extension.
    pub opening: Opening,
    pub opened: Time,
    pub head: Head,
    pub last_event: Time,
    /// The first writer, whom a summary names as the run's author.
    pub first_actor: Option<Actor>,
    /// The latest writer, which may have stopped since.
    pub actor: Option<Actor>,
    /// The `Attached` of the latest writer that looks at the cloud.
    pub attached: Stamp,
    /// Indexed by [`StepId`].
    pub steps: Vec<Step>,
    /// Indexed by [`ResourceId`]. None is ever removed.
    pub resources: Vec<Resource>,
    /// The extent and start of the latest teardown.
    pub teardown: Option<(Teardown, Stamp)>,
    /// The identities that an exclusive account or cluster held before the first change.
    pub baseline: HashSet<String>,
    /// By cluster name, the patterns of what may be new there.
    pub exclusive_clusters: BTreeMap<String, Vec<String>>,
    pub joined_clusters: BTreeSet<String>,
    /// The opening has no AWS account, and a tracked command has brought one in.
    pub joined_aws: bool,
    /// The calls of tracked commands whose results are not all on record yet.
    pub open_calls: BTreeSet<ResourceId>,
    /// How long AWS's listings may lag, where that is longer than `settle`.
    pub listing_lag: Duration,
    /// The changes that steps have made, or may have, oldest first.
    pub acts: Vec<Act>,
    pub baselined: Vec<Place>,
    /// The fingerprint that each stack under `protect` had before the first change.
    pub protected: BTreeMap<Address, Evidence>,
    /// The latest event that could have changed what a scan finds.
    pub changed: Stamp,
    /// The scans that count for a verdict: those since `changed`, by the latest writer that looks.
    pub scans: Vec<(Time, Scan)>,
    /// Until this time, a writer that was taken over may still send a request.
    pub predecessor_deadline: Time,
    /// When the run last moved to another machine's clock.
    pub clock_changed: Time,
    /// The sequence number of each event at which it did.
    pub clock_changes: Vec<u64>,
    /// How the run last stopped. `Interrupted` if a writer was replaced before it stopped.
    pub rest: Option<RunState>,
    /// As stated by the latest stop. Cleared when a writer that looks attaches.
    pub verdict: Option<Verdict>,
    /// The keys of the run's own writers, which therefore cannot approve.
    pub run_keys: Vec<PublicKey>,
    pub rules: Rules,
    /// Some events were set aside, so the run may have made things that it has no record of.
    pub lost_events: bool,
    /// The damaged runs that this one has taken over, latest first.
    pub salvaged: Vec<Salvage>,
    pub waived_places: Vec<Place>,
    /// The name under which `up` opened the run. Only such a run can be revised.
    pub environment: Option<String>,
    /// Oldest first. Empty unless the run is an environment.
    pub revisions: Vec<RevisionRecord>,
    pub retries: Vec<Retry>,
    pub extensions: Vec<Extension>,
    pub discards: Vec<Discard>,
    /// The `--discard` patterns that are still in force.
    pub discarding: Vec<String>,
    /// The run has been held or revised, so people may have put data in what it deployed.
    pub was_held: bool,
    pub writers: Vec<Writer>,
    pub reviews: Vec<Review>,
    pub waivers: Vec<Waiver>,
    pub sign_offs: Vec<SignOff>,
    /// When the run closed, unless a later look has found residue.
    pub closed: Option<Time>,
    /// Stops in a row at which the steps could not go on.
    pub(crate) stalls: u32,
    last_host: String,
    writing: bool,
    just_stopped: bool,
    latest_by_address: HashMap<u64, ResourceId>,
}

impl State {
    /// Panics if the run has no such step.
    pub fn step(&self, id: StepId) -> &Step {
        &self.steps[id.0 as usize]
    }

    /// Finds a step by the id that the run file gives it.
    pub fn step_named(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.spec.id == name)
    }

    /// Panics if the run has no such resource.
    pub fn resource(&self, id: ResourceId) -> &Resource {
        &self.resources[id.0 as usize]
    }

    /// The run file's id for the resource's step, or empty if it has none.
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

    pub fn children<'a>(&'a self, parent: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        parent.children.iter().map(|id| self.resource(*id))
    }

    /// Of every attempt, oldest first.
    pub fn resources_of<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Resource> {
        step.resources.iter().map(|id| self.resource(*id))
    }

    /// Whether `step` needs `other`, directly or through other steps.
    pub fn depends_on(&self, step: StepId, other: StepId) -> bool {
        self.step(step).ancestors.get(other.0 as usize) == Some(&true)
    }

    /// Yields the resource, and then each that it derives from.
    pub fn lineage<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        std::iter::successors(Some(resource), |it| it.parent().map(|parent| self.resource(parent)))
    }

    /// The state to show, given whether a process holds the run now.
    pub fn run_state(&self, live: bool) -> RunState {
        match (self.writing, live) {
            (true, true) => RunState::Running,
            (true, false) => RunState::Interrupted,
            (false, _) => self.rest.unwrap_or(RunState::Interrupted),
        }
    }

    /// The places that a proof must scan: the pinned ones that are not waived, and the ledger if
    /// the run may have children.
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

    /// The rules of the writer that opened the run, whose defaults its run file keeps.
    pub fn opened_under(&self) -> Rules {
        self.writers.first().map_or(self.rules, |writer| writer.rules)
    }

    pub fn has_open_claims(&self) -> bool {
        self.steps.iter().any(Step::had_an_open_claim)
    }

    /// Hashes an address for the index, so that the fold need not copy each one. `at` filters out
    /// collisions.
    fn address_key(&self, address: &Address) -> u64 {
        self.latest_by_address.hasher().hash_one(address)
    }
}
