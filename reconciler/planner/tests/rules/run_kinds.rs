//! The rules of what a run itself brings about: open claims, processes, child runs and the like.

use quittance_ledger::fact;
use quittance_ledger::{Event, Origin, Outcome, StepKind, evidence, kind};
use quittance_planner::Goal;
use quittance_planner::kinds::protected_stack::ReadFingerprint;
use quittance_planner::world::processes::OnAnotherHost;
use quittance_planner::world::*;

use crate::story::*;

fn with_open_claim() -> Story {
    let mut story = Story::with_step(|step| {
        (step.kind, step.open_claim, step.retries) = (StepKind::Command, true, 1)
    });
    story.claim(address(kind::OPEN_CLAIM, "s#1"), true);
    story
}

#[test]
fn an_open_claim_binds_only_what_its_holder_can_have_made() {
    let made = |seconds| marked(RUN, "n0", created_after(seconds, thing("ConfigMap", "ns/c")));
    let reported =
        ["released s#1", "sighted ns/c", "left ns/c: it carries the run's mark", "residue"];
    let cases = [
        (made(0), &["marked ns/c", "released s#1", "delete ns/c"][..]),
        (made(-60), &reported),
        (made(3600), &reported),
    ];
    for (object, expected) in cases {
        let mut story = with_open_claim();
        story
            .put(object)
            .tear_down()
            .wait(SETTLE - 1)
            .expect(&["waits for requests that were cut off"]);
        story.wait(1).expect(expected);
    }
}

#[test]
fn what_a_sweep_found_is_deleted_although_the_sweep_could_not_see_everything() {
    let mut story = with_open_claim();
    story.put(marked(RUN, "n0", thing("ConfigMap", "ns/c")));
    story.answer::<Survey>(region(), Err(Fault::invalid("denied"))).tear_down().wait(SETTLE);
    story.expect(&["marked ns/c", "unaccounted s#1", "delete ns/c"]);
}

#[test]
fn processes_go_first_then_the_open_claim_then_a_child_run_and_then_the_rest() {
    let mut story = with_open_claim();
    let claim = story.last();
    story.found(Origin::Marked { claim }, thing("ConfigMap", "ns/c"));
    story.found(Origin::Marked { claim }, thing(kind::CHILD_RUN, "child"));
    story.own(thing(kind::PROCESSES, "processes"));
    story.tear_down().expect(&["delete processes"]);
    story.take("processes").expect(&["absent processes", "waits for requests that were cut off"]);
    story.wait(SETTLE).expect(&["released s#1", "delete child"]);
    story.take("child").expect(&["absent child", "delete ns/c"]);
}

#[test]
fn a_child_run_goes_before_its_step_is_tried_again() {
    let mut story = with_open_claim();
    story.found(Origin::Marked { claim: story.last() }, thing(kind::CHILD_RUN, "child"));
    story.finish(Outcome::Failed).wait(SETTLE).expect(&["released s#1", "delete child"]);
}

#[test]
fn processes_on_another_host_are_an_exception_at_teardown_and_forbid_a_retry() {
    let elsewhere = || {
        let mut story = Story::with_step(|step| (step.kind, step.retries) = (StepKind::Command, 1));
        story.own(thing(kind::PROCESSES, "p").with_detail(OnAnotherHost { host: "far".into() }));
        story
    };
    elsewhere().tear_down().expect(&["excepted p: they ran on far", "clean"]);
    let stopped =
        ["unaccounted p: they ran on far", "unfinished scan: the steps cannot go on", "unproven"];
    elsewhere().finish(Outcome::Failed).expect(&stopped);
}

#[test]
fn a_lost_claim_keeps_the_run_unproven_whatever_a_read_would_show() {
    let mut story = Story::new();
    let lost = thing(kind::LOST_CLAIM, "lost").with([fact::WHY.is("its event is gone")]);
    story.found(Origin::Sighted { step: None }, lost);
    story.take("lost").tear_down().expect(&["unaccounted lost: its event is gone", "unproven"]);
}

#[test]
fn a_change_to_a_protected_stack_is_residue_until_it_is_undone() {
    let (stack, then) =
        (address(kind::STACK, "shared"), evidence([("tags", "a"), ("template", "b")]));
    let mut story = Story::before_the_step(|_| {});
    story.append(Event::Protected { address: stack.clone(), fingerprint: then.clone() });
    story.append(Event::StepStarted { step: STEP });
    story
        .answer::<ReadFingerprint>(stack.clone(), Ok(evidence([("tags", "a"), ("template", "c")])));
    story.tear_down().expect(&[
        "sighted shared",
        "left shared: it is under `protect`, and these have changed: template",
        "residue",
    ]);
    story.answer::<ReadFingerprint>(stack, Ok(then)).attach(Goal::Teardown);
    story.expect(&["absent shared", "clean"]);
}
