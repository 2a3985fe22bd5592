//! Teardowns of several steps, partial ones, and deletions that take their time.

use quittance_ledger::StepKind::Stack;
use quittance_ledger::fact;
use quittance_ledger::{Answer, Event, Operation, Origin, Outcome, Tie, kind};
use quittance_planner::Goal;
use quittance_planner::world::*;

use crate::story::*;

const WIDGET: &str = "AWS::Example::Widget";

/// Passes one step for each of `things`, which it makes, and starts the teardown.
fn torn_down(needs: &[&[u32]], things: Vec<Sighting>) -> Story {
    let kinds = Vec::from_iter(needs.iter().map(|needs| (Stack, *needs)));
    let mut story = Story::before_the_step(|opening| steps(opening, &kinds));
    for (step, thing) in (0..).zip(things) {
        story.start(step).own(thing);
        story.finish(Outcome::Passed);
    }
    story.append(Event::TeardownStarted { only: None });
    story
}

#[test]
fn a_proof_reads_a_step_although_a_later_one_is_still_there() {
    let mut story = torn_down(&[&[], &[0]], vec![thing(WIDGET, "a"), thing(WIDGET, "b")]);
    story.attach(Goal::Prove);
    story.expect(&["left b: it is still there", "left a: it is still there", "residue"]);
}

#[test]
fn a_user_goes_against_needs_but_only_after_the_other_steps_that_need_it() {
    let user = thing(WIDGET, "user").with([fact::USES.is(["used"])]);
    let things = vec![user, thing(WIDGET, "used"), thing(WIDGET, "other")];
    let mut story = torn_down(&[&[], &[0], &[0]], things);
    story.expect(&["delete other"]).take("other").expect(&["absent other", "delete user"]);
}

#[test]
fn a_partial_teardown_deletes_its_steps_things_and_only_stops_the_others_commands() {
    for (only, expected) in [(vec![STEP], &["absent p", "delete w"][..]), (vec![], &["absent p"])] {
        let mut story = Story::new();
        story.own(thing(WIDGET, "w"));
        story.own(thing(kind::PROCESSES, "p"));
        story.finish(Outcome::Passed).append(Event::TeardownStarted { only: Some(only) });
        story.expect(&["delete p"]).take("p").expect(expected);
    }
}

#[test]
fn an_accepted_deletion_that_does_not_show_is_sent_again_after_its_deadline() {
    let mut story = torn_down(&[&[]], vec![thing(WIDGET, "w")]);
    story.sent(story.last(), Operation::Delete, Answer::Accepted);
    story.wait(9).expect(&["waits for its deletion to show"]);
    story.wait(1).expect(&["delete w"]);
}

#[test]
fn the_dependants_of_an_object_that_is_going_are_deleted_unless_they_have_a_new_owner() {
    let waits = "waits for Job.batch ns/j: Deleting";
    let shared = ["left ns/p: it now has an owner that is not this run's", waits];
    for (owners, expected) in
        [(&["ns/j"][..], &["delete ns/p", waits]), (&["ns/j", "theirs"], &shared)]
    {
        let mut story =
            torn_down(&[&[]], vec![in_phase(Phase::Deleting, thing("Job.batch", "ns/j"))]);
        let origin = Origin::Derived { parent: story.last(), tie: Tie::Dependant };
        story.found(origin, owned_by(owners, thing("Pod", "ns/p")));
        story.expect(expected);
    }
}

#[test]
fn a_partial_teardown_does_not_delete_what_a_remaining_step_uses() {
    let mut story = Story::before_the_step(|opening| steps(opening, &[(Stack, &[]), (Stack, &[])]));
    story.start(0).own(thing(WIDGET, "used"));
    story
        .finish(Outcome::Passed)
        .start(1)
        .own(thing(WIDGET, "user").with([fact::USES.is(["used"])]));
    story.finish(Outcome::Passed).append(Event::TeardownStarted { only: Some(vec![STEP]) });
    story.expect(&["left used: AWS::Example::Widget user of step s1 still uses it"]);
}
