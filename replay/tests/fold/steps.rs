//! When steps are added, start and finish, and when teardown starts.

use quittance_ledger::stored::StepSpec;
use quittance_ledger::{Origin, Outcome, Place, StepId, StepKind, kind};

use crate::events::*;
use crate::story::{Story, engine_opening, opening};

fn retried(retries: u32) -> StepSpec {
    StepSpec { retries, ..step("deploy") }
}

#[test]
fn only_an_engine_adds_steps() {
    Story::attached(opening([])).rejects(add_step(step("a")), "only an engine's run gains steps");
    Story::attached(engine_opening([])).accepts(add_step(step("a")));
}

#[test]
fn an_added_step_has_a_new_id() {
    let story = Story::attached(engine_opening([step("a")]));
    story.rejects(add_step(step("a")), "two steps have the same id");
}

#[test]
fn an_engine_adds_steps_up_to_a_thousand() {
    let steps = (0..999).map(|it| step(&format!("step-{it}")));
    let story = Story::attached(engine_opening(steps)).then(add_step(step("last")));
    story.rejects(add_step(step("one-more")), "there are too many steps");
}

#[test]
fn an_added_step_needs_only_earlier_steps() {
    let story = Story::attached(engine_opening([step("a")]));
    story.accepts(add_step(step_after("b", 0)));
    story.rejects(add_step(step_after("b", 1)), "the steps form a cycle");
    story.rejects(add_step(step_after("b", 2)), "there is no such step");
}

#[test]
fn an_event_names_only_a_step_that_exists() {
    for event in [
        start(1),
        pin_inputs(1),
        check(1),
        finish(1, Outcome::Passed),
        claim_in(1, BUCKET, &region()),
        find(Origin::Sighted { step: Some(StepId(1)) }, "a"),
        prepare(0, change_set(0, 1)),
        applied(0, 1),
        tear_down_only(1),
    ] {
        let story = Story::with_stack().then(finish(0, Outcome::Passed));
        story.rejects(event, "there is no such step");
    }
}

#[test]
fn a_step_does_its_work_only_while_it_runs() {
    let running = Story::with_stack().then(prepare(0, change_set(0, 0)));
    let running = running.then(execute(0, CHANGE_SET));
    let finished = running.clone().then(finish(0, Outcome::Passed));
    let unstarted = Story::attached(opening([step("deploy")]));
    for event in
        [pin_inputs(0), check(0), claim(BUCKET), prepare(0, change_set(0, 0)), applied(0, 0)]
    {
        running.accepts(event.clone());
        unstarted.rejects(event.clone(), "the step is not running");
        finished.rejects(event, "the step is not running");
    }
}

#[test]
fn no_step_starts_once_any_teardown_has() {
    for teardown in [tear_down(), tear_down_only(1)] {
        let story = Story::attached(opening([step("a"), step("b")])).then(teardown);
        story.rejects(start(0), "a step starts after teardown has");
    }
}

#[test]
fn attempts_of_a_step_do_not_overlap() {
    Story::running_step(retried(1)).rejects(start(0), "two attempts of a step overlap");
}

#[test]
fn a_step_that_passed_does_not_run_again() {
    let story = Story::running_step(retried(1)).then(finish(0, Outcome::Passed));
    story.rejects(start(0), "a finished step runs again");
}

#[test]
fn a_failed_step_runs_again_only_while_it_has_retries() {
    let fail = || finish(0, Outcome::Failed);
    let story = Story::running_step(retried(1)).then(fail()).then(start(0)).then(fail());
    story.rejects(start(0), "a finished step runs again");
}

#[test]
fn the_count_of_failures_does_not_overflow() {
    let fail = || finish(0, Outcome::Failed);
    let story = Story::running_step(retried(u32::MAX)).then(fail()).then(fail()).then(start(0));
    story.accepts(fail());
}

#[test]
fn an_aborted_attempt_uses_up_no_retry() {
    Story::running_step(retried(0)).then(finish(0, Outcome::Aborted)).accepts(start(0));
}

#[test]
fn an_engine_retries_its_own_steps_as_often_as_it_likes() {
    let story = Story::running_step(StepSpec { kind: StepKind::External, ..retried(0) });
    story.then(finish(0, Outcome::Failed)).accepts(start(0));
}

#[test]
fn a_once_step_is_not_repeated_even_after_an_abort() {
    let story = Story::running_step(StepSpec { once: true, ..step("migrate") });
    story.then(finish(0, Outcome::Aborted)).rejects(start(0), "a `once` step runs again");
}

#[test]
fn a_step_starts_only_after_its_needs_have_passed() {
    let why = "a step starts before what it needs";
    let story = Story::attached(opening([step("a"), step_after("b", 0)]));
    story.rejects(start(1), why);
    let story = story.then(start(0));
    story.rejects(start(1), why);
    story.clone().then(finish(0, Outcome::Failed)).rejects(start(1), why);
    story.then(finish(0, Outcome::Passed)).accepts(start(1));
}

#[test]
fn an_engine_decides_when_its_own_steps_are_ready() {
    let external = StepSpec { kind: StepKind::External, ..step_after("b", 0) };
    Story::attached(engine_opening([step("a"), external])).accepts(start(1));
}

#[test]
fn a_retry_waits_until_the_last_attempts_processes_are_gone() {
    let story = Story::running_step(retried(1))
        .then(claim_in(0, kind::PROCESSES, &Place::Host("runner".into())))
        .then(bind(0))
        .then(finish(0, Outcome::Failed));
    story.rejects(start(0), "an attempt starts while the last one's processes may be alive");
    story.then(absent(0)).accepts(start(0));
}

#[test]
fn a_retry_does_not_wait_for_other_resources() {
    let story = Story::running_step(retried(1)).then_own(BUCKET);
    story.then(finish(0, Outcome::Failed)).accepts(start(0));
}

#[test]
fn a_step_that_never_started_does_not_finish() {
    let story = Story::attached(opening([step("deploy")]));
    story.rejects(finish(0, Outcome::Failed), "a step finishes that is not running");
}

#[test]
fn a_step_that_passed_does_not_fail_afterwards() {
    let story = Story::running().then(finish(0, Outcome::Passed));
    story.rejects(finish(0, Outcome::Failed), "a step finishes that is not running");
}

#[test]
fn between_attempts_a_step_can_only_fail_for_good() {
    let story = Story::running_step(retried(5)).then(finish(0, Outcome::Failed));
    story.rejects(finish(0, Outcome::Passed), "a step finishes that is not running");
    story.rejects(finish(0, Outcome::Aborted), "a step finishes that is not running");
    story.then(finish(0, Outcome::Failed)).rejects(start(0), "a finished step runs again");
}

#[test]
fn teardown_waits_for_every_running_step() {
    let story = Story::attached(opening([step("a"), step("b")])).then(start(0));
    story.rejects(tear_down(), "teardown starts while a step runs");
    story.rejects(tear_down_only(1), "teardown starts while a step runs");
    story.then(finish(0, Outcome::Aborted)).accepts(tear_down());
}

#[test]
fn no_teardown_follows_that_of_the_whole_run() {
    let story = Story::attached(opening([step("deploy")]));
    let story = story.then(tear_down_only(0)).then(tear_down_only(0)).then(tear_down());
    story.rejects(tear_down(), "teardown starts twice");
    story.rejects(tear_down_only(0), "teardown starts twice");
}
