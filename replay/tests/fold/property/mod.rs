//! A seeded property test: whatever the fold accepts, of however wild a story, keeps its promises.

mod moves;
mod tally;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use proptest::test_runner::{Config, RngSeed, TestRunner};
use quittance_ledger::{Event, Operation, Origin, RunState, Verdict};
use quittance_replay::{State, Status, narrate, replay};

use self::moves::Script;
use self::tally::Tally;
use crate::events::START;
use crate::story::{Story, seconds};

const STORIES: u32 = 500;

/// Each of these must happen this often, or the property would hold only for want of trying.
const MIN_OCCURRENCES: u32 = 20;
const MILESTONES: [&str; 15] = [
    "bound",
    "marked",
    "derived",
    "sighted",
    "executed",
    "approved",
    "deleted",
    "reappeared",
    "waived a place",
    "stopped with residue",
    "closed after a deletion",
    "refused to remove what is not the run's",
    "refused to bind again",
    "refused to close for a resource alone",
    "refused to close for a scan alone",
];

#[test]
fn every_story_that_the_fold_accepts_keeps_its_promises() {
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(STORIES)
    };
    let reached = RefCell::new(BTreeMap::new());
    let result = TestRunner::new(config).run(&moves::scripts(), |script| {
        for milestone in play(&script) {
            *reached.borrow_mut().entry(milestone).or_insert(0) += 1;
        }
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
    let reached = reached.into_inner();
    for milestone in MILESTONES {
        let count = reached.get(milestone).copied().unwrap_or(0);
        assert!(count >= MIN_OCCURRENCES, "the stories too seldom {milestone}: {reached:#?}");
    }
}

/// Offers each event of the script to the fold, and returns the milestones that were reached.
fn play(script: &Script) -> Vec<&'static str> {
    let opening = script.opening();
    let mut tally = Tally::new(&opening);
    let (mut story, mut now) = (Story::attached(opening), START);
    let mut milestones = Vec::new();
    for next in &script.moves {
        now = now + seconds(1);
        story = story.at(now);
        for event in next.events(&tally, &story.state) {
            // Readers narrate an event before the fold has checked it.
            narrate(&event, &story.state);
            if story.offer(event.clone()).is_err() {
                milestones.extend(refusal_milestone(&event, &tally, &story.state));
                continue;
            }
            tally.assert_allows(&event);
            milestones.extend(milestone(&event, &tally));
            tally.record(&event);
            tally.assert_agrees_with(&story.state);
            call_every_accessor(&story.state);
        }
    }
    let replayed = replay(Path::new("story"), &story.journal[..], None, |_, _| {}).unwrap();
    assert_eq!(describe(&replayed.state), describe(&story.state));
    milestones
}

fn milestone(event: &Event, tally: &Tally) -> Option<&'static str> {
    Some(match event {
        Event::Bound { .. } => "bound",
        Event::Found { origin: Origin::Marked { .. }, .. } => "marked",
        Event::Found { origin: Origin::Derived { .. }, .. } => "derived",
        Event::Found { origin: Origin::Sighted { .. }, .. } => "sighted",
        Event::Intended { operation: Operation::Execute, .. } => "executed",
        Event::Intended { operation: Operation::Delete, .. } => "deleted",
        Event::Approved { .. } => "approved",
        Event::Reappeared { .. } => "reappeared",
        Event::PlaceWaived(_) => "waived a place",
        Event::Stopped { verdict: Some(Verdict::Residue), .. } => "stopped with residue",
        Event::Stopped { state: RunState::Closed, .. } if tally.has_deleted => {
            "closed after a deletion"
        }
        _ => return None,
    })
}

/// Names a refusal that one promise alone demanded, which is where a missing rule would show.
fn refusal_milestone(event: &Event, tally: &Tally, state: &State) -> Option<&'static str> {
    if !tally.may_send() {
        return None;
    }
    match event {
        Event::Intended { resource, operation: Operation::Delete, .. } => {
            let thing = tally.things.get(resource.0 as usize)?;
            (!thing.ours).then_some("refused to remove what is not the run's")
        }
        Event::Bound { resource, .. } => {
            let thing = tally.things.get(resource.0 as usize)?;
            thing.identity.is_some().then_some("refused to bind again")
        }
        Event::Stopped { state: RunState::Closed, verdict: Some(Verdict::Clean), outcome }
            if tally.torn_down && *outcome == state.outcome() =>
        {
            match (tally.unsettled().is_empty(), tally.unscanned().is_empty()) {
                (false, true) => Some("refused to close for a resource alone"),
                (true, false) => Some("refused to close for a scan alone"),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The accessors index by the ids that events carry, so they panic if a bad one was let in.
fn call_every_accessor(state: &State) {
    _ = (state.summary(), state.computed_verdict(), state.has_acted(), state.is_expired(START));
    Status::of(state, state.run_state(false))
        .write(&mut std::io::sink(), quittance_replay::Style::Verbose)
        .unwrap();
    for step in &state.steps {
        assert!(state.step_named(&step.spec.id).is_some());
        assert!(state.resources_of(step).all(|resource| resource.step == Some(step.id)));
        assert!(step.dependants.iter().all(|dependant| state.depends_on(*dependant, step.id)));
    }
    for resource in &state.resources {
        _ = (state.purges(resource), state.keepers(resource).count(), resource.names().count());
        assert!(state.at(&resource.address).any(|it| it.id == resource.id));
        assert!(state.children(resource).all(|child| child.parent() == Some(resource.id)));
        let known = |identity: &String| state.known(&resource.address, identity).is_some();
        assert!(resource.identity.iter().all(known));
    }
}

/// The whole state as text, except for the index by address, whose hashes differ in every copy.
fn describe(state: &State) -> String {
    let text = format!("{state:?}");
    let (before, index) = text.split_once("latest_by_address: {").unwrap();
    format!("{before}{}", index.split_once('}').unwrap().1)
}
