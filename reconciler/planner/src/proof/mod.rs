//! The last look before a verdict: late arrivals, the final scans, and the stop.

pub(crate) mod comeback;

use quittance_ledger::{Event, Place, RunState, Scan};

use crate::context::{Freshness, Halt, Planner, Progress, Stop, all, at_rest};
use crate::ownership::dependants::{owners_in, record_all, search};
use crate::ownership::{self, claims, settling};
use crate::scans::{self, findings};
use crate::teardown::{order, removal};
use crate::world::Inventory;
use crate::world::object;

pub(crate) fn conclude(p: &mut Planner) -> Progress<Stop> {
    if p.state.scans.is_empty() {
        order::take_down_steps(p)?;
        comeback::await_among(p, |_| true, start_scans_of_clusters)?;
        scan_everywhere(p)?;
    }
    let resting = p.state.rest.filter(|rest| matches!(rest, RunState::Held | RunState::Waiting));
    Ok(Stop { state: resting.unwrap_or(RunState::Interrupted), with_verdict: true })
}

/// Sends the queries whose answers `scan` will want. Any change after this outdates them.
fn start_scans_of_clusters(p: &mut Planner) {
    let (state, fresh) = (p.state, p.after_all_changes());
    let has_owners = |place: &Place| owners_in(state, place).next().is_some();
    for place in state.places().iter().filter(|it| matches!(it, Place::Cluster(_))) {
        _ = scans::survey(p, place, fresh);
        if has_owners(place) {
            _ = search(p, place, fresh);
        }
    }
}

/// Records the scans only when all have come back and nothing in them is news.
fn scan_everywhere(p: &mut Planner) -> Progress {
    let (state, deadline) = (p.state, p.now + p.teardown_timeout());
    let mut scans = Vec::new();
    let places = state.places().into_iter();
    let surveyed = all(places.map(|place| scan(p, place).map(|scan| scans.push(scan))));
    let checked = all(p.kinds.registered().map(|(_, rules)| rules.final_check(p)));
    let sighted = state.resources.iter().filter(|resource| resource.is_sighted());
    let sighted = all(sighted.map(|resource| at_rest(removal::remove(p, resource, deadline))));
    all([surveyed, checked, sighted])?;
    for scan in &mut scans {
        scan.failure = scan.failure.take().or(p.doubts.remove(&scan.place));
        let here = p.blind_spots.iter().filter(|(place, _)| *place == scan.place);
        scan.blind_spots.extend(here.map(|(_, what)| what.clone()));
    }
    scans.extend(take_doubts(p));
    record(p, scans)
}

/// Turns each doubt into a scan that has not finished.
pub(crate) fn take_doubts(p: &mut Planner) -> Vec<Scan> {
    let doubts = std::mem::take(&mut p.doubts);
    doubts.into_iter().map(|(place, doubt)| unfinished_scan(place, doubt)).collect()
}

pub(crate) fn record(p: &mut Planner, scans: Vec<Scan>) -> Progress {
    all(scans.into_iter().map(|scan| p.record(Event::Scanned(scan.into()))))
}

fn scan(p: &mut Planner, place: Place) -> Progress<Scan> {
    let fresh = scans::await_index(p, &place)?;
    match survey_and_search(p, &place, fresh) {
        Err(Halt::Unreadable(_)) if settling::place_is_gone(p, &place)? => {
            let covered = "everything, since the cluster is gone".into();
            Ok(finished_scan(place, &Inventory { covered, ..Inventory::default() }, 0))
        }
        Err(Halt::Unreadable(fault)) => Ok(unfinished_scan(place, fault.to_string())),
        scanned => scanned,
    }
}

fn survey_and_search(p: &mut Planner, place: &Place, fresh: Freshness) -> Progress<Scan> {
    let inventory = scans::survey(p, place, fresh)?;
    let mut scan = finished_scan(place.clone(), inventory, findings::take_in(p, inventory)?);
    scan.failure = Inventory::failure(&scans::unlisted(p.state, inventory));
    search_for_dependants(p, &mut scan, fresh).map(|()| scan)
}

/// Stops the run so that it can be resumed, because a query that the steps need keeps failing.
pub(crate) fn stop_unproven(p: &mut Planner, cause: &str) -> Progress<Stop> {
    if !p.state.scans.is_empty() {
        return Ok(Stop::UNPROVEN);
    }
    if !p.busy.is_empty() {
        return Err(Halt::Pending);
    }
    let scan = unfinished_scan(Place::Ledger, format!("the steps cannot go on: {cause}"));
    p.record(Event::Scanned(scan.into()))
}

/// The record of a scan that got no inventory.
pub fn unfinished_scan(place: Place, failure: String) -> Scan {
    Scan { failure: Some(failure), ..finished_scan(place, &Inventory::default(), 0) }
}

/// The record of a scan that got `inventory`. A gap in that is the scan's failure.
pub fn finished_scan(place: Place, inventory: &Inventory, found: u64) -> Scan {
    let unread = inventory.unreadable.first();
    let unread = unread.map(|it| format!("cannot read {} ({})", it.address, it.note));
    let failure = Inventory::failure(&inventory.unlisted(|_| false)).or(unread);
    let (covered, blind_spots) = (inventory.covered.clone(), inventory.blind_spots.clone());
    Scan { baseline: false, place, covered, blind_spots, found, failure }
}

/// Adds a last search to the scan of its place.
fn search_for_dependants(p: &mut Planner, scan: &mut Scan, fresh: Freshness) -> Progress {
    let (state, place) = (p.state, &scan.place.clone());
    let (Place::Cluster(name), Some(_)) = (place, owners_in(state, place).next()) else {
        return Ok(());
    };
    let inventory = search(p, place, fresh)?;
    record_all(p, inventory)?;
    // While a claim is open, what has its mark may yet be bound.
    let mut awaited =
        owners_in(state, place).chain(state.resources.iter().filter(|it| claims::is_open(it)));
    if state.is_torn_down() && awaited.all(|it| it.standing.is_settled()) {
        // The search has seen more kinds than the run claimed, and a mark on any is residue.
        let marked = inventory.sightings.iter().filter(|it| it.marks.run == state.opening.uid);
        let why = "it carries the run's mark, but no claim explains it: a copy";
        all(marked.map(|copy| ownership::report(p, None, copy, why)))?;
    }
    scan.covered += &format!("; dependants among {}", inventory.covered);
    let unlisted = scans::unlisted(state, inventory);
    // An operator can make anything, unless the run file says what to expect. Elsewhere a narrow
    // role must be able to finish, so the verdict only names what it could not see.
    let operated = owners_in(state, place).any(object::has_operator);
    if operated && state.opening.scope.clusters[name].kinds.is_empty() {
        let failure = Inventory::failure(&unlisted);
        let failure = failure.map(|why| format!("a custom resource may have dependants: {why}"));
        scan.failure = scan.failure.take().or(failure);
    } else {
        let more = Vec::from_iter(unlisted.into_iter().filter(|it| !scan.blind_spots.contains(it)));
        scan.blind_spots.extend(more);
    }
    Ok(())
}
