//! The end of a run: late arrivals, the final scans, the protected stacks, and the stop.

use quittance_ledger::{Address, Event, Evidence, Place, RunState, Scan, kind};
use quittance_replay::{Resource, Standing};

use super::looks::{Fresh, finding};
use super::masked::require_secrets_for;
use super::progress::{all, at_rest};
use super::teardown::is_sighted;
use super::{Halt, Planner, Progress, Stop, Topic};
use crate::cloud::{Inventory, Question, Sighting};

impl<'a> Planner<'a> {
    pub(super) fn conclude(&mut self) -> Progress<Stop> {
        let state = self.state;
        if state.scans.is_empty() {
            self.dismantle_steps()?;
            self.limit = self.now + state.opening.policy.teardown_timeout;
            self.await_comebacks()?;
            self.scan()?;
        }
        let resting = state.rest.filter(|rest| matches!(rest, RunState::Held | RunState::Waiting));
        Ok(Stop { state: resting.unwrap_or(RunState::Interrupted), with_verdict: true })
    }

    /// Records the scans only when all have come back and nothing in them is news.
    fn scan(&mut self) -> Progress {
        let state = self.state;
        let mut scans = Vec::new();
        let surveyed = all(state
            .places()
            .into_iter()
            .map(|place| self.scan_place(place).map(|scan| scans.push(scan))));
        let protected =
            state.protected.keys().filter(|it| !state.waived_places.contains(&it.place));
        let protected = all(protected.map(|address| {
            let compared = self.compare_protected(address);
            at_rest(self.tolerate(address, compared))
        }));
        let sighted = state.resources.iter().filter(|resource| is_sighted(resource));
        all([surveyed, protected, all(sighted.map(|resource| at_rest(self.remove(resource))))])?;
        let mut doubts = std::mem::take(&mut self.doubts);
        for scan in &mut scans {
            scan.failure = scan.failure.take().or(doubts.remove(&scan.place));
        }
        scans.extend(doubts.into_iter().map(|(place, doubt)| unfinished(place, doubt)));
        all(scans.into_iter().map(|scan| self.record(Event::Scanned(scan.into()))))
    }

    fn scan_place(&mut self, place: Place) -> Progress<Scan> {
        // Writers that only look leave `changed` alone, and their own looks all come later.
        let teardown = self.state.teardown.map(|(_, stamp)| stamp).unwrap_or_default();
        match self.look_through(&place, Fresh::after(self.state.changed.max(teardown))) {
            Err(Halt::Blind(_)) if self.cluster_is_gone(&place)? => {
                let covered = "everything, since the cluster is gone".into();
                Ok(scan_of(place, &Inventory { covered, ..Inventory::default() }, 0))
            }
            Err(Halt::Blind(fault)) => Ok(unfinished(place, fault.to_string())),
            scanned => scanned,
        }
    }

    fn look_through(&mut self, place: &Place, fresh: Fresh) -> Progress<Scan> {
        let inventory = self.survey(place, fresh)?;
        let mut scan = scan_of(place.clone(), inventory, self.absorb(inventory)?);
        scan.failure = Inventory::failure(&self.unlisted(place, inventory));
        self.scan_for_dependants(&mut scan, fresh).map(|()| scan)
    }

    /// Stops, resumable, because a look that the steps need keeps failing.
    pub(super) fn stop_blind(&mut self, cause: &str) -> Progress<Stop> {
        if !self.state.scans.is_empty() {
            return Ok(Stop::BLOCKED);
        }
        if !self.busy.is_empty() {
            return Err(Halt::Pending);
        }
        self.record(Event::Scanned(
            unfinished(Place::Ledger, format!("the steps cannot go on: {cause}")).into(),
        ))
    }

    /// The parts of a protected stack that are not as they were.
    fn alterations(&mut self, stack: &Address) -> Progress<Vec<&'a str>> {
        require_secrets_for(&stack.name)?;
        let question = |_: &Self| Question::Fingerprint(stack.clone());
        let look = self.look(
            Topic::Fingerprint(stack.clone()),
            Fresh::after(self.state.changed),
            question,
        );
        let now: &Evidence = finding!(look, Fingerprint);
        let then = self.state.protected.get(stack).into_iter().flatten();
        Ok(then
            .filter(|(part, digest)| now.get(*part) != Some(digest))
            .map(|(part, _)| part.as_str())
            .collect())
    }

    fn compare_protected(&mut self, stack: &Address) -> Progress {
        let altered = self.alterations(stack)?.join(", ");
        let address = Address { kind: kind::PROTECTED_STACK.into(), ..stack.clone() };
        match self.state.known(&address, &altered) {
            _ if altered.is_empty() => Ok(()),
            Some(known) if known.standing == Standing::Absent => {
                self.record_on(known, Event::Reappeared { resource: known.id })
            }
            _ => self.sighted(None, &Sighting::new(address, &altered, None), ""),
        }
    }

    pub(super) fn recheck_protected(&mut self, resource: &Resource) -> Progress {
        let altered = self
            .alterations(&Address { kind: kind::STACK.into(), ..resource.address.clone() })?
            .join(", ");
        if resource.identity.as_ref() == Some(&altered) {
            return Err(Halt::Failed(format!(
                "it is under `protect`, and these have changed: {altered}"
            )));
        }
        let (proof, ended) = (quittance_ledger::Proof::Read, self.now);
        self.record_on(
            resource,
            Event::Absent { resource: resource.id, proof, ended, evidence: Evidence::new() },
        )
    }
}

pub(crate) fn unfinished(place: Place, failure: String) -> Scan {
    Scan {
        baseline: false,
        place,
        covered: String::new(),
        blind_spots: Vec::new(),
        found: 0,
        failure: Some(failure),
    }
}

pub(crate) fn scan_of(place: Place, inventory: &Inventory, found: u64) -> Scan {
    let (covered, blind_spots) = (inventory.covered.clone(), inventory.blind_spots.clone());
    let failure = Inventory::failure(&inventory.unlisted(|_| false));
    Scan { baseline: false, place, covered, blind_spots, found, failure }
}
