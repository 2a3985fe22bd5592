//! Conditions, revisions, pruning, retries and extensions.

use quittance_ledger::stored::{StepOptions, StepSpec};
use quittance_ledger::{
    Event, Opening, Operation, Outcome, Purpose, ResourceId, Revision, StepDefinition, StepId, Tie,
    When,
};

use crate::events::*;
use crate::story::{Story, opening};

fn kept(steps: impl IntoIterator<Item = StepSpec>) -> Opening {
    let mut opening = opening(steps);
    opening.policy.keep = true;
    opening
}

fn open_environment() -> Event {
    Event::EnvironmentOpened { name: "rc".into() }
}

fn environment(steps: impl IntoIterator<Item = StepSpec>) -> Story {
    Story::attached(kept(steps)).then(open_environment())
}

/// An environment whose step `old` has passed and owns a bucket, with a member.
fn deployed() -> Story {
    let owning = environment([step("old")]).then(start(0)).then_own(BUCKET);
    owning.then(find(derived(0, Tie::Member), "member")).then(finish(0, Outcome::Passed))
}

fn revise(steps: impl IntoIterator<Item = (u32, StepSpec)>) -> Event {
    let define = |(number, spec)| {
        let id = StepId(number);
        (id, StepDefinition::merge(spec, StepOptions::new(id), When::Success))
    };
    Event::Revised(Revision::new(kept([]), steps.into_iter().map(define)).into())
}

fn retry(step: u32) -> Event {
    Event::Retried { steps: vec![StepId(step)] }
}

fn drop_resource(resource: u32) -> Event {
    Event::Dropped { resource: ResourceId(resource) }
}

fn reassign(resource: u32, step: u32) -> Event {
    Event::Reassigned { resource: ResourceId(resource), step: StepId(step) }
}

#[test]
fn only_a_kept_run_becomes_an_environment_and_only_that_is_revised() {
    let unfit = "the run cannot be an environment";
    Story::attached(opening([step("old")])).rejects(open_environment(), unfit);
    Story::attached(kept([step("old")])).then(start(0)).rejects(open_environment(), unfit);
    environment([step("old")]).rejects(open_environment(), unfit);
    Story::attached(kept([step("old")]))
        .rejects(revise([(0, step("old"))]), "a run is revised that is no environment");
    let not_kept = Event::Revised(Revision::new(opening([]), Vec::new()).into());
    deployed().rejects(not_kept, "a revision changes the run's sort");
}

#[test]
fn steps_become_due_again_only_while_the_run_is_at_rest() {
    let failed = environment([step("old")]).then(start(0)).then(finish(0, Outcome::Failed));
    for again in [revise([(0, step("old"))]), retry(0)] {
        failed.clone().then(again.clone()).accepts(start(0));
        let running = environment([step("old")]).then(start(0));
        running.rejects(again.clone(), "steps become due while one runs");
        let torn_down = failed.clone().then(tear_down());
        torn_down.rejects(again.clone(), "steps become due after teardown has started");
        let proving = failed.clone().then(attach(Purpose::Prove));
        proving.rejects(again.clone(), "the writer attached for another purpose");
        let waived = failed.clone().then(attach(Purpose::Waive)).then(waive_place(region()));
        waived
            .then(attach(Purpose::Run))
            .rejects(again, "steps become due after a place was waived");
    }
    deployed().rejects(retry(0), "a step is retried that has passed or is dropped");
    failed
        .then(tear_down_only(0))
        .rejects(retry(0), "steps are retried after a part of the run was taken down");
}

#[test]
fn a_step_keeps_its_number_and_a_dropped_one_does_not_run() {
    let story = deployed();
    story.rejects(revise([(0, step("new"))]), "a step has another's number");
    story.rejects(revise([(0, step("old")), (0, step("old"))]), "a step has another's number");
    story.rejects(revise([(1, step("old"))]), "there is no such step");
    story.rejects(revise([(2, step("new"))]), "there is no such step");
    story.rejects(revise([(1, step_after("new", 0))]), "a step needs one that is dropped");
    let revised = story.then(revise([(1, step("new"))]));
    assert_eq!((revised.state.revision(), revised.state.outcome()), (2, None));
    revised.rejects(start(0), "a step starts before what it needs");
}

#[test]
fn a_once_step_is_carried_only_if_it_passed_and_still_stands() {
    let once = StepSpec { once: true, ..step("seed") };
    let carry = Event::StepCarried { step: StepId(0) };
    let (again, unearned) = (revise([(0, once.clone())]), "a step counts as passed that has not");
    let after = |outcome| environment([once.clone()]).then(start(0)).then(finish(0, outcome));
    let due = after(Outcome::Passed).then(again.clone());
    due.rejects(start(0), "a `once` step runs again");
    assert_eq!(due.then(carry.clone()).state.outcome(), Some(Outcome::Passed));
    after(Outcome::Failed).then(again.clone()).rejects(carry.clone(), unearned);
    let owning = environment([once.clone()]).then(start(0)).then_own(BUCKET);
    let going = owning.then(finish(0, Outcome::Passed)).then(tear_down_only(0));
    going.clone().then(again.clone()).accepts(carry.clone());
    going.then(intend(0, Operation::Delete)).then(again).rejects(carry.clone(), unearned);
    deployed().then(revise([(0, step("old"))])).rejects(carry, unearned);
}

#[test]
fn nothing_is_pruned_or_moved_before_its_revision_has_passed() {
    let running = deployed().then(revise([(1, step("new"))])).then(start(1));
    let early = "something is pruned or moved before its revision passed";
    for story in [deployed(), running.clone(), running.then(finish(1, Outcome::Failed))] {
        story.rejects(drop_resource(0), early);
        story.rejects(reassign(0, 0), early);
        let revision = story.state.revision();
        story.rejects(
            Event::PruningStarted { revision },
            "a revision is pruned that has not passed",
        );
        story.rejects(Event::Pruned { revision }, "no pruning is under way");
    }
}

#[test]
fn a_pruning_ends_only_once_all_that_was_dropped_is_settled_or_has_moved() {
    let passed =
        deployed().then(revise([(1, step("new"))])).then(start(1)).then(finish(1, Outcome::Passed));
    let (begin, end) = (Event::PruningStarted { revision: 2 }, Event::Pruned { revision: 2 });
    let not_by_itself = "something is pruned or moved that is derived, sighted or dropped";
    passed.rejects(drop_resource(1), not_by_itself);
    passed.rejects(reassign(0, 0), "something moves to a step that has not run");

    let moved = passed.clone().then(reassign(0, 1)).then(begin.clone()).then(end.clone());
    assert!(moved.state.resources.iter().all(|it| it.step == Some(StepId(1))));

    let dropped = passed.then(drop_resource(0));
    dropped.rejects(reassign(0, 1), not_by_itself);
    let half_gone = dropped.then(begin).then(intend(0, Operation::Delete)).then(absent(0));
    half_gone.rejects(end.clone(), "a pruning ends while something is left");
    half_gone.then(absent(1)).accepts(end);
}

#[test]
fn a_step_for_failures_starts_only_after_one() {
    let condition = Event::StepConditioned { step: StepId(1), when: When::Failure };
    let story = Story::attached(opening([step("deploy"), step_after("logs", 0)]));
    let late = "an option is set after a step has started";
    story.clone().then(start(0)).rejects(condition.clone(), late);
    let running = story.then(condition).then(start(0));

    let passed = running.clone().then(finish(0, Outcome::Passed));
    assert_eq!(passed.state.outcome(), Some(Outcome::Passed));
    passed.rejects(start(1), "a step starts before what it needs");

    let failed = running.then(finish(0, Outcome::Failed));
    assert_eq!(failed.state.outcome(), None);
    let diagnosed = failed.then(start(1)).then(finish(1, Outcome::Passed));
    assert_eq!(diagnosed.state.outcome(), Some(Outcome::Failed));
}

#[test]
fn the_expiry_moves_until_teardown_starts() {
    let extend = Event::Extended { expires: Some(START) };
    let extended = deployed().then(extend.clone());
    assert_eq!(extended.state.summary().expires, Some(START));
    extended.then(tear_down()).rejects(extend, "a run is extended after its teardown has started");
}
