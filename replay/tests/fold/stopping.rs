//! The outcome, verdict and state of a stop, all of which follow from the events before it.

use quittance_ledger::stored::StepSpec;
use quittance_ledger::{Event, Operation, Outcome, Place, Purpose, Rules, RunState, Time, Verdict};

use crate::events::*;
use crate::story::{Story, engine_opening, opening};

const WRONG_STATE: &str = "the run's state does not follow from its verdict";

const PASSED: Option<Outcome> = Some(Outcome::Passed);

/// Passes the story's only step, and starts to tear the whole run down.
fn torn_down(story: Story) -> Story {
    story.then(finish(0, Outcome::Passed)).then(tear_down())
}

/// A run that can stop clean: its bucket is absent, and the region was scanned after that.
fn proven() -> Story {
    torn_down(Story::with_bucket()).then(absent(0)).then(scan(region()))
}

/// Asserts that a stop may state `outcome` and no other.
#[track_caller]
fn assert_outcome(story: &Story, outcome: Option<Outcome>) {
    for stated in [None, PASSED, Some(Outcome::Failed), Some(Outcome::Aborted)] {
        let event = stop(RunState::Interrupted, stated, None);
        match stated == outcome {
            true => story.accepts(event),
            false => story.rejects(event, "the outcome does not follow from the steps"),
        }
    }
}

/// Asserts that a run that passed and was torn down may state `verdict` and no other.
#[track_caller]
fn assert_verdict(story: &Story, verdict: Verdict) {
    for (state, stated) in [
        (RunState::Closed, Verdict::Clean),
        (RunState::Unresolved, Verdict::Unproven),
        (RunState::Unresolved, Verdict::Residue),
    ] {
        let event = stop(state, PASSED, Some(stated));
        match stated == verdict {
            true => story.accepts(event),
            false => story.rejects(event, "the verdict does not follow from the observations"),
        }
    }
}

/// Asserts that a run that passed may stop with `verdict` in the `allowed` states and no other.
#[track_caller]
fn assert_states(story: &Story, verdict: Option<Verdict>, allowed: &[RunState]) {
    use RunState::{Closed, Held, Interrupted, Running, Unresolved, Waiting};
    for state in [Running, Interrupted, Waiting, Held, Unresolved, Closed] {
        match allowed.contains(&state) {
            true => story.accepts(stop(state, PASSED, verdict)),
            false => story.rejects(stop(state, PASSED, verdict), WRONG_STATE),
        }
    }
}

#[test]
fn a_run_has_no_outcome_while_steps_may_still_run() {
    assert_outcome(&Story::attached(opening([step("deploy")])), None);
    assert_outcome(&Story::running(), None);
}

#[test]
fn a_finished_run_has_the_outcome_of_its_steps() {
    assert_outcome(&Story::running().then(finish(0, Outcome::Passed)), PASSED);
    assert_outcome(&Story::running().then(finish(0, Outcome::Failed)), Some(Outcome::Failed));
}

#[test]
fn a_failure_with_retries_left_counts_only_once_teardown_starts() {
    let story = Story::running_step(StepSpec { retries: 1, ..step("deploy") });
    let story = story.then(finish(0, Outcome::Failed));
    assert_outcome(&story, None);
    assert_outcome(&story.then(tear_down()), Some(Outcome::Failed));
}

#[test]
fn a_run_that_is_torn_down_before_its_steps_end_is_aborted() {
    let story = Story::attached(opening([step("deploy")])).then(tear_down());
    assert_outcome(&story, Some(Outcome::Aborted));
}

#[test]
fn an_engines_run_has_no_outcome_until_teardown() {
    let story = Story::attached(engine_opening([step("deploy")])).then(start(0));
    let story = story.then(finish(0, Outcome::Passed));
    assert_outcome(&story, None);
    assert_outcome(&story.then(tear_down()), PASSED);
}

#[test]
fn a_run_is_clean_once_all_is_settled_and_scanned() {
    assert_verdict(&proven(), Verdict::Clean);
}

#[test]
fn a_claim_or_resource_that_is_not_settled_leaves_the_run_unproven() {
    for story in [Story::with_claim(), Story::with_bucket()] {
        assert_verdict(&torn_down(story).then(scan(region())), Verdict::Unproven);
    }
}

#[test]
fn a_sighting_is_residue() {
    assert_verdict(&proven().then(find(SIGHTED, "a")), Verdict::Residue);
}

#[test]
fn an_unresolved_resource_is_residue_only_if_this_writer_saw_it() {
    let story = torn_down(Story::with_bucket()).then(scan(region()));
    assert_verdict(&story.clone().then(unresolved(0, false)), Verdict::Unproven);
    let story = story.then(unresolved(0, true));
    assert_verdict(&story, Verdict::Residue);
    assert_verdict(&story.then(attach(Purpose::Prove)), Verdict::Unproven);
}

#[test]
fn every_pinned_place_needs_a_scan() {
    assert_verdict(&torn_down(Story::running()), Verdict::Unproven);
    let story = proven().then(pin(CLUSTER));
    assert_verdict(&story, Verdict::Unproven);
    assert_verdict(&story.then(scan(cluster())), Verdict::Clean);
}

#[test]
fn an_open_claim_needs_a_scan_of_the_ledger_for_child_runs() {
    let story = Story::running_step(StepSpec { open_claim: true, ..step("command") });
    let story = torn_down(story).then(scan(region()));
    assert_verdict(&story, Verdict::Unproven);
    assert_verdict(&story.then(scan(Place::Ledger)), Verdict::Clean);
}

#[test]
fn a_scan_that_did_not_finish_leaves_the_run_unproven() {
    assert_verdict(&proven().then(failed_scan(region())), Verdict::Unproven);
}

#[test]
fn a_scan_from_before_the_last_change_does_not_count() {
    let story = torn_down(Story::with_bucket()).then(scan(region()));
    assert_verdict(&story.clone().then(absent(0)), Verdict::Unproven);
    assert_verdict(&story.clone().then(except(0)), Verdict::Clean);
    assert_verdict(&story.then(intend(0, Operation::Delete)).then(except(0)), Verdict::Unproven);
}

#[test]
fn a_writer_that_looks_does_not_rely_on_earlier_scans() {
    assert_verdict(&proven().then(attach(Purpose::Prove)), Verdict::Unproven);
    assert_verdict(&proven().then(attach(Purpose::Waive)), Verdict::Clean);
}

#[test]
fn a_lost_tail_voids_earlier_scans_only_under_version_2() {
    assert_verdict(&proven().then(set_tail_aside()), Verdict::Clean);
    let story = proven().then(Event::RulesAdopted(Rules::CURRENT));
    assert_verdict(&story.then(set_tail_aside()), Verdict::Unproven);
}

#[test]
fn a_waived_place_needs_no_scan_but_the_others_need_a_new_one() {
    let story = torn_down(Story::with_bucket()).then(pin(CLUSTER)).then(scan(cluster()));
    let story = story.then(attach(Purpose::Waive)).then(waive_place(region()));
    assert_verdict(&story, Verdict::Unproven);
    assert_verdict(&story.then(attach(Purpose::Prove)).then(scan(cluster())), Verdict::Clean);
}

#[test]
fn after_a_full_teardown_the_verdict_decides_the_state() {
    assert_states(&proven(), Some(Verdict::Clean), &[RunState::Closed]);
    let unscanned = torn_down(Story::running());
    assert_states(&unscanned, Some(Verdict::Unproven), &[RunState::Unresolved]);
    let sighted = proven().then(find(SIGHTED, "a"));
    assert_states(&sighted, Some(Verdict::Residue), &[RunState::Unresolved]);
}

#[test]
fn a_run_does_not_end_without_both_a_full_teardown_and_a_verdict() {
    let paused = [RunState::Interrupted, RunState::Waiting, RunState::Held];
    assert_states(&proven(), None, &paused);
    let story = Story::running().then(finish(0, Outcome::Passed)).then(scan(region()));
    assert_states(&story, Some(Verdict::Clean), &paused);
    assert_states(&story.then(tear_down_only(0)), Some(Verdict::Clean), &paused);
}

#[test]
fn a_run_that_was_only_interrupted_before_any_step_need_not_be_registered() {
    let stopped = |state| Story::attached(opening([step("a")])).then(stop(state, None, None));
    assert!(!stopped(RunState::Interrupted).state.has_acted());
    assert!(stopped(RunState::Waiting).state.has_acted());
}

#[test]
fn a_run_is_expired_from_the_time_that_its_policy_names() {
    let mut opening = opening([step("a")]);
    opening.policy.expires = Some(Time(1000));
    let state = Story::attached(opening).state;
    assert_eq!([999, 1000].map(|now| state.is_expired(Time(now))), [false, true]);
}
