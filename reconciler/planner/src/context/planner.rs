//! The situation and the plan so far, which every rule is handed as `p`.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use quittance_ledger::fact::Pair;
use quittance_ledger::{Address, Event, Place, Policy, ResourceId, Time, evidence, fact};
use quittance_replay::{Resource, Stamp, State, Step};

use super::records::Index;
use super::{Append, Goal, Halt, Kind, Kinds, Observations, Plan, Progress, Situation};
use crate::world::Sighting;

/// A planner lives for one plan.
pub struct Planner<'a> {
    pub(crate) state: &'a State,
    pub(crate) observations: &'a Observations,
    pub(crate) kinds: &'a Kinds,
    pub(crate) busy: &'a HashSet<ResourceId>,
    pub(crate) goal: Goal,
    pub(crate) now: Time,
    pub(crate) plan: Plan,
    /// How each removal stands, so that a plan goes through each resource once.
    pub(crate) removals: HashMap<ResourceId, Progress>,
    /// By step, how its teardown stands, and when the last of it and of the steps that need it was
    /// settled.
    pub(crate) teardowns: Vec<Option<(Progress, Time)>>,
    /// The steps whose teardown this walk is in the middle of.
    pub(crate) steps_under_way: Vec<quittance_ledger::StepId>,
    /// By cluster, the dependants of the run's objects that are shared or another run's.
    pub(crate) traced: HashMap<Place, Progress<Vec<&'a Sighting>>>,
    /// The resources for which this plan already has an event or an order.
    pub(crate) handled: HashSet<ResourceId>,
    /// The addresses and identities that this plan already claims or records.
    pub(crate) added: HashSet<(Address, String)>,
    /// By place, why its scan is spoilt: a failed read of something that is settled.
    pub(crate) doubts: BTreeMap<Place, String>,
    /// What the role may not search, and where.
    pub(crate) blind_spots: BTreeSet<(Place, String)>,
    /// The resource that a step is deleting, so that another can take its place.
    pub(crate) replacing: Option<ResourceId>,
    /// By cluster and by an owner's identity, the objects that name that owner.
    pub(crate) by_owner: HashMap<Place, HashMap<&'a str, Vec<&'a Sighting>>>,
    /// Nothing that this plan orders will be sent.
    pub(crate) is_dry_run: bool,
    /// In a dry run, what the steps so far would have created.
    pub(crate) foreseen: HashSet<Address>,
    index: OnceCell<Index<'a>>,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(situation: Situation<'a>) -> Self {
        let Situation { state, observations, kinds, busy, goal, now } = situation;
        Self {
            state,
            observations,
            kinds,
            busy,
            goal,
            now,
            plan: Plan::default(),
            removals: HashMap::default(),
            teardowns: Vec::new(),
            steps_under_way: Vec::new(),
            traced: HashMap::default(),
            handled: HashSet::default(),
            added: HashSet::default(),
            doubts: BTreeMap::new(),
            blind_spots: BTreeSet::new(),
            replacing: None,
            by_owner: HashMap::default(),
            is_dry_run: false,
            foreseen: HashSet::default(),
            index: OnceCell::new(),
        }
    }

    pub(crate) fn rules(&self, resource: &Resource) -> &'a dyn Kind {
        self.kinds.of(&resource.address)
    }

    pub(crate) fn policy(&self) -> &'a Policy {
        &self.state.opening.policy
    }

    pub(crate) fn teardown_timeout(&self) -> Duration {
        let given = self.state.actor.as_ref().and_then(|actor| fact::TEARDOWN_TIMEOUT.of(actor));
        given.map_or(self.policy().teardown_timeout, Duration::from_secs)
    }

    /// How long the step waits for what is in its way, even if its own work has no limit.
    pub(crate) fn patience_of(&self, step: &Step) -> Duration {
        if self.state.opening.is_one_line() { self.teardown_timeout() } else { step.spec.timeout }
    }

    pub(crate) fn index(&self) -> &Index<'a> {
        self.index.get_or_init(|| Index::of(self.state, self.kinds))
    }

    pub(crate) fn may_delete(&self) -> bool {
        self.goal != Goal::Prove
    }

    /// Returns when the latest teardown started, or the beginning of time if none has.
    pub(crate) fn teardown_began(&self) -> Stamp {
        self.state.teardown.map(|(_, stamp)| stamp).unwrap_or_default()
    }

    /// Returns when this writer attached, or when its teardown started if that is later.
    pub(crate) fn phase_began(&self) -> Stamp {
        self.teardown_began().max(self.state.attached)
    }

    /// Halts while the resource has a request under way, or an event in this plan.
    pub(crate) fn idle(&self, resource: &Resource) -> Progress {
        let occupied = self.busy.contains(&resource.id) || self.handled.contains(&resource.id);
        if occupied { Err(Halt::Pending) } else { Ok(()) }
    }

    pub(crate) fn record<T>(&mut self, event: Event) -> Progress<T> {
        self.plan.appends.push(Append::Event(event));
        Err(Halt::Pending)
    }

    /// A plan has at most one event for each resource, so that none rests on a stale state.
    pub(crate) fn record_on<T>(&mut self, resource: &Resource, event: Event) -> Progress<T> {
        if self.handled.insert(resource.id) { self.record(event) } else { Err(Halt::Pending) }
    }

    /// Records the facts, unless the resource already has them all.
    pub(crate) fn note(
        &mut self,
        resource: &Resource,
        facts: impl IntoIterator<Item = Pair>,
    ) -> Progress {
        let facts = evidence(facts);
        if facts.iter().all(|(name, value)| resource.facts.get(name) == Some(value)) {
            return Ok(());
        }
        self.record_on(resource, Event::Noted { resource: resource.id, facts })
    }

    pub(crate) fn pause_until(&mut self, time: Time) -> Progress {
        if self.now >= time {
            return Ok(());
        }
        self.plan.wake = Some(self.plan.wake.map_or(time, |wake| wake.min(time)));
        Err(Halt::Pending)
    }

    /// Pauses until a request that is still under way, or a process that is ending, can do no more.
    pub(crate) fn await_late_arrivals(&mut self, quiet: Time) -> Progress {
        self.pause_until(quiet).inspect_err(|_| {
            let what = "requests that were cut off, which may still arrive";
            self.plan.waits.entry("run".into()).or_insert_with(|| what.into());
        })
    }

    /// Shows the user what `who` is waiting for.
    pub(crate) fn report<T>(&mut self, who: &str, progress: Progress<T>) -> Progress<T> {
        if let Err(Halt::Waiting(reason)) = &progress {
            self.plan.waits.insert(who.into(), reason.clone());
        }
        progress
    }
}
