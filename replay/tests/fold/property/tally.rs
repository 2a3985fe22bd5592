//! A second, much simpler account of a story, written from the format's description of the rules.
//!
//! It reads only events and calls none of the fold's code, so a mistake there is not repeated here.

use std::collections::BTreeSet;

use quittance_ledger::{
    Event, Opening, Operation, Origin, Place, Purpose, ResourceId, RunState, Tie, Verdict,
};
use quittance_replay::{Standing, State};

#[derive(Debug)]
pub struct Thing {
    pub place: Place,
    /// Whether a `Bound`, or a `Found` that was no sighting, has made it the run's.
    pub ours: bool,
    pub identity: Option<String>,
    pub settled: bool,
    tie: Option<Tie>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub things: Vec<Thing>,
    /// The purpose of the writer that is attached, if one is.
    pub writer: Option<Purpose>,
    pub torn_down: bool,
    pub has_deleted: bool,
    any_teardown: bool,
    /// For each step, whether it hands out an open claim.
    open_claims: Vec<bool>,
    places: BTreeSet<Place>,
    scanned: BTreeSet<Place>,
    failed_scan: bool,
    version_2: bool,
}

impl Tally {
    /// The account of a run that has opened, and to which a writer has attached to run it.
    pub fn new(opening: &Opening) -> Self {
        let regions = opening.scope.aws.iter().flat_map(|aws| &aws.regions);
        Self {
            writer: Some(Purpose::Run),
            open_claims: opening.steps.iter().map(|step| step.open_claim).collect(),
            places: regions.cloned().map(Place::Region).collect(),
            ..Self::default()
        }
    }

    pub fn may_send(&self) -> bool {
        matches!(self.writer, Some(Purpose::Run | Purpose::Teardown))
    }

    pub fn unsettled(&self) -> Vec<u32> {
        (0..).zip(&self.things).filter(|(_, it)| !it.settled).map(|(id, _)| id).collect()
    }

    pub fn unscanned(&self) -> Vec<Place> {
        self.places.difference(&self.scanned).cloned().collect()
    }

    /// Panics if the fold, in accepting `event`, has broken a promise.
    pub fn assert_allows(&self, event: &Event) {
        let thing = |id: &ResourceId| &self.things[id.0 as usize];
        match event {
            Event::Intended { resource, operation, .. } => {
                let it = thing(resource);
                assert!(self.may_send(), "a request is sent by {:?}", self.writer);
                if matches!(operation, Operation::Cancel | Operation::Empty | Operation::Delete) {
                    assert!(it.ours, "what is not the run's is removed: {it:?}");
                    assert!(!it.settled, "what is settled is removed: {it:?}");
                    assert_ne!(it.tie, Some(Tie::Follower), "a follower is removed");
                } else {
                    assert!(!self.any_teardown, "something is made or changed during teardown");
                }
            }
            Event::Bound { resource, .. } => {
                assert_eq!(thing(resource).identity, None, "an identity is set again");
            }
            Event::Found { origin: Origin::Derived { parent, .. }, .. } => {
                assert!(thing(parent).ours, "ownership is derived from what is not the run's");
            }
            Event::StepStarted { .. } => assert!(!self.any_teardown, "a step starts too late"),
            Event::Stopped { state, verdict, .. } => {
                let clean = *verdict == Some(Verdict::Clean);
                if *state == RunState::Closed {
                    assert!(clean && self.torn_down, "a run closes without a clean teardown");
                }
                if clean {
                    assert!(self.unsettled().is_empty(), "a run is clean with unsettled resources");
                    assert!(self.unscanned().is_empty(), "a run is clean with unscanned places");
                    assert!(!self.failed_scan, "a run is clean although a scan did not finish");
                }
            }
            _ => {}
        }
    }

    /// Panics if the state differs from this account about any resource.
    pub fn assert_agrees_with(&self, state: &State) {
        assert_eq!(state.resources.len(), self.things.len());
        for (resource, thing) in state.resources.iter().zip(&self.things) {
            assert_eq!(resource.identity, thing.identity, "an identity has changed");
            assert_eq!(resource.standing.is_settled(), thing.settled, "{resource:?}");
            let owned = resource.standing == Standing::Owned;
            assert_eq!(owned, thing.ours && !thing.settled, "{resource:?}");
        }
    }

    /// Takes in an event that the fold has accepted.
    pub fn record(&mut self, event: &Event) {
        self.record_things(event);
        if self.outdates_scans(event) {
            self.scanned.clear();
            self.failed_scan = false;
        }
        match event {
            Event::Attached(actor) => self.writer = Some(actor.purpose),
            Event::Stopped { .. } => self.writer = None,
            Event::RulesAdopted(rules) => self.version_2 = rules.version >= 2,
            Event::StepAdded(spec) => self.open_claims.push(spec.open_claim),
            Event::StepStarted { step } if self.open_claims[step.0 as usize] => {
                self.places.insert(Place::Ledger);
            }
            Event::TailSetAside { .. } if self.version_2 && self.open_claims.contains(&true) => {
                self.places.insert(Place::Ledger);
            }
            Event::ClusterPinned { cluster, .. } => {
                self.places.insert(Place::Cluster(cluster.clone()));
            }
            Event::PlaceWaived(waiver) => _ = self.places.remove(&waiver.place),
            Event::TeardownStarted { only } => {
                self.any_teardown = true;
                self.torn_down |= only.is_none();
            }
            Event::Scanned(scan) if !scan.baseline => match scan.failure {
                None => _ = self.scanned.insert(scan.place.clone()),
                Some(_) => self.failed_scan = true,
            },
            Event::Intended { operation: Operation::Delete, .. } => self.has_deleted = true,
            _ => {}
        }
    }

    fn record_things(&mut self, event: &Event) {
        let new = |place: &Place| {
            let place = place.clone();
            Thing { place, ours: false, identity: None, settled: false, tie: None }
        };
        match event {
            Event::Claimed { address, .. } => self.things.push(new(&address.place)),
            Event::Found { origin, address, identity, .. } => self.things.push(Thing {
                ours: !matches!(origin, Origin::Sighted { .. }),
                identity: Some(identity.clone()),
                tie: if let Origin::Derived { tie, .. } = origin { Some(*tie) } else { None },
                ..new(&address.place)
            }),
            Event::Bound { resource, identity, .. } => {
                let it = &mut self.things[resource.0 as usize];
                (it.ours, it.identity, it.settled) = (true, Some(identity.clone()), false);
            }
            Event::Released { resource, .. }
            | Event::Absent { resource, .. }
            | Event::Excepted { resource, .. }
            | Event::Waived { resource, .. } => self.things[resource.0 as usize].settled = true,
            Event::Reappeared { resource } => self.things[resource.0 as usize].settled = false,
            Event::PlaceWaived(waiver) => {
                self.things.push(new(&waiver.place));
                let there = self.things.iter_mut().filter(|it| it.place == waiver.place);
                there.for_each(|it| it.settled = true);
            }
            _ => {}
        }
    }

    fn outdates_scans(&self, event: &Event) -> bool {
        match event {
            Event::Attached(actor) => !matches!(actor.purpose, Purpose::Approve | Purpose::Waive),
            Event::Found { origin, .. } => !matches!(origin, Origin::Sighted { .. }),
            Event::TailSetAside { .. } => self.version_2,
            Event::Claimed { .. }
            | Event::Intended { .. }
            | Event::Answered { .. }
            | Event::Bound { .. }
            | Event::Absent { .. }
            | Event::Reappeared { .. }
            | Event::PlaceWaived(_) => true,
            _ => false,
        }
    }
}
