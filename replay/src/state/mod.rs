//! What a journal says is the case: the result of folding its events.

mod fold;
mod fold_loss;
mod fold_resource;
mod policy;
mod resource;
mod step;
mod unmask;
mod verdict;

use std::collections::{BTreeMap, HashSet};
use std::hash::BuildHasher;

use foldhash::HashMap;
use quittance_ledger::{
    Actor, Address, Evidence, Head, Opening, Place, PublicKey, ResourceId, Rules, RunState,
    Salvage, Scan, StepId, Time, Verdict,
};

pub use fold::Impossible;
pub use resource::{Approval, Claim, Preparation, Problem, Request, Resource, Standing};
pub use step::{Finish, Step};

/// When an event was recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub seq: u64,
    pub at: Time,
}

/// How much of a run is to be taken down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Teardown {
    /// Only the steps marked [`Step::dismantled`]. The run stays held.
    Partial,
    Full,
}

/// One run, as of its latest event. Only [`State::apply`] changes it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct State {
    /// With the pins of clusters that were first reached later.
    pub opening: Opening,
    pub opened: Time,
    pub head: Head,
    pub last_event: Time,
    pub first_actor: Option<Actor>,
    pub actor: Option<Actor>,
    /// When the latest writer that looks at the cloud attached.
    pub attached: Stamp,
    pub steps: Vec<Step>,
    pub resources: Vec<Resource>,
    pub teardown: Option<(Teardown, Stamp)>,
    /// What an exclusive account held before the first change.
    pub baseline: HashSet<String>,
    /// The places whose baseline scan finished.
    pub baselined: Vec<Place>,
    pub protected: BTreeMap<Address, Evidence>,
    /// The latest event that could have changed what a scan finds.
    pub changed: Stamp,
    /// The scans since then, by the latest writer that looks.
    pub scans: Vec<(Time, Scan)>,
    /// Until then, a writer that was taken over may still send.
    pub predecessor_deadline: Time,
    /// When the run last moved to another machine's clock.
    pub clock_changed: Time,
    /// How the run last stopped, or `Interrupted` if its writer did not say.
    pub rest: Option<RunState>,
    pub verdict: Option<Verdict>,
    /// The keys that the run's own writers signed with. They cannot approve.
    pub run_keys: Vec<PublicKey>,
    pub rules: Rules,
    /// Some events were set aside, so the run may have made things that it has no record of.
    pub lost_events: bool,
    /// The damaged runs that this one has taken over, latest first.
    pub salvaged: Vec<Salvage>,
    /// The regions and clusters that are no longer looked at.
    pub waived_places: Vec<Place>,
    last_host: String,
    writing: bool,
    just_stopped: bool,
    latest_by_address: HashMap<u64, ResourceId>,
}

impl State {
    pub fn step(&self, id: StepId) -> &Step {
        &self.steps[id.0 as usize]
    }

    pub fn step_named(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.spec.id == name)
    }

    pub fn resource(&self, id: ResourceId) -> &Resource {
        &self.resources[id.0 as usize]
    }

    /// The id of the step that a resource belongs to, or nothing.
    pub fn step_name(&self, resource: &Resource) -> &str {
        resource.step.map_or("", |step| &self.step(step).spec.id)
    }

    /// Every resource ever recorded at `address`, newest first.
    pub fn at<'a>(&'a self, address: &Address) -> impl Iterator<Item = &'a Resource> {
        let latest = self.latest_by_address.get(&self.address_key(address));
        let earlier = |resource: &&Resource| resource.earlier.map(|id| self.resource(id));
        std::iter::successors(latest.map(|id| self.resource(*id)), earlier)
            .filter(move |resource| resource.address == *address)
    }

    /// The record of exactly this thing, if there is one.
    pub fn known(&self, address: &Address, identity: &str) -> Option<&Resource> {
        self.at(address).find(|resource| resource.identity.as_deref() == Some(identity))
    }

    pub fn children<'a>(&'a self, parent: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        parent.children.iter().map(|id| self.resource(*id))
    }

    pub fn resources_of<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Resource> {
        step.resources.iter().map(|id| self.resource(*id))
    }

    /// Whether `step` needs `other`, directly or through other steps.
    pub fn depends_on(&self, step: StepId, other: StepId) -> bool {
        self.step(step).ancestors.get(other.0 as usize) == Some(&true)
    }

    /// The state to show, given whether a process holds the run now.
    pub fn run_state(&self, live: bool) -> RunState {
        match (self.writing, live) {
            (true, true) => RunState::Running,
            (true, false) => RunState::Interrupted,
            (false, _) => self.rest.unwrap_or(RunState::Interrupted),
        }
    }

    /// The pinned places that are not waived, each of which a proof must scan.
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

    pub fn has_open_claims(&self) -> bool {
        self.steps.iter().any(|step| step.spec.open_claim && step.attempt > 0)
    }

    /// Hashes stand in for addresses so that the fold does not copy each one.
    fn address_key(&self, address: &Address) -> u64 {
        self.latest_by_address.hasher().hash_one(address)
    }
}
