//! The rules of stacks and of their placeholders.

use quittance_ledger::{Answer, Operation, Origin, Outcome, ResourceId, kind};
use quittance_planner::world::stack::{
    Detail, FindRootCause, NamedChangeSet, SSM_PATHS, placeholder_marks,
};
use quittance_planner::world::*;

use crate::story::*;

pub const OURS: &str = "quittance-n0-0-1";

/// Makes the sighting of the stack that the run's first claim has built.
pub fn built() -> Sighting {
    marked(RUN, "n0", thing(kind::STACK, "app")).with_detail(Detail::default())
}

pub fn placeholder(change_sets: &[&str]) -> Sighting {
    let named =
        |name: &&str| NamedChangeSet { name: name.to_string(), arn: format!("id of {name}") };
    let change_sets: Vec<_> = change_sets.iter().map(named).collect();
    Sighting { marks: placeholder_marks(&change_sets), ..thing(kind::STACK, "app") }
        .with_detail(Detail { in_review: Some(change_sets), ..Detail::default() })
}

fn owning(sighting: Sighting) -> (Story, ResourceId) {
    let mut story = Story::new();
    let id = story.own(sighting);
    story.tear_down();
    (story, id)
}

fn after_prepare(answer: Answer) -> Story {
    let mut story = Story::new();
    let claim = story.claim(address(kind::STACK, "app"), false);
    story.sent(claim, Operation::Prepare, answer).tear_down();
    story
}

#[test]
fn a_placeholder_is_ours_if_our_change_set_is_its_oldest() {
    after_prepare(Answer::Accepted).put(placeholder(&[OURS])).expect(&["bound app", "delete app"]);
}

#[test]
fn a_built_stack_is_never_bound_to_a_claim_even_with_its_mark() {
    let mut story = after_prepare(Answer::Accepted);
    story.put(built()).expect(&[
        "released app: the name is a stranger's",
        "sighted app",
        "left app",
        "residue",
    ]);
}

#[test]
fn a_placeholder_with_no_visible_change_set_is_waited_for() {
    let mut story = after_prepare(Answer::Accepted);
    story
        .put(placeholder(&[]))
        .wait(120)
        .expect(&["waits for AWS::CloudFormation::Stack app: its change set"]);
}

#[test]
fn only_our_change_set_is_taken_off_a_strangers_placeholder() {
    let mut story = after_prepare(Answer::Accepted);
    story.put(placeholder(&["theirs", OURS])).put(thing(kind::CHANGE_SET, OURS)).wait(10 + SETTLE);
    story.expect(&[
        "marked quittance-n0",
        "released app: the placeholder has a stranger's",
        "delete quittance-n0",
    ]);
    // A change set is read by its ARN, so nothing can come back and there is no wait.
    story.deleted(story.last()).expect(&["absent quittance-n0", "clean"]);
}

#[test]
fn another_runs_placeholder_is_refused_even_if_the_ledger_says_that_it_is_ours() {
    let mut story = Story::new();
    let claim = story.claim(address(kind::OPEN_CLAIM, "s#1"), true);
    story.found(Origin::Marked { claim }, placeholder(&["quittance-elsewhere-0-1"]));
    story.tear_down().wait(SETTLE);
    story.expect(&[
        "released s#1",
        "left app: it is marked for the run that left this placeholder",
        "residue",
    ]);
}

#[test]
fn a_stack_that_a_stranger_built_in_our_placeholder_is_released() {
    let (mut story, _) = owning(placeholder(&[OURS]));
    story.put(thing(kind::STACK, "app").with_detail(Detail::default()));
    story.expect(&["released app: someone else built a stack in the placeholder", "clean"]);
}

#[test]
fn a_placeholder_that_a_late_copy_of_our_request_made_is_deleted() {
    let (mut story, id) = owning(built());
    story.relate(
        id,
        Relation::SameName,
        Sighting { identity: "late".into(), ..placeholder(&[OURS]) },
    );
    story.expect(&["absent app by Replaced", "marked app", "delete app"]);
}

#[test]
fn termination_protection_and_a_strangers_import_each_stop_the_deletion() {
    let protected =
        built().with_detail(Detail { termination_protection: true, ..Detail::default() });
    owning(protected).0.expect(&["left app: it has termination protection", "residue"]);

    let (mut story, id) = owning(built());
    story.relate(id, Relation::User, thing(kind::STACK, "importer"));
    story.expect(&[
        "left app: AWS::CloudFormation::Stack importer, which is not this run's, depends",
        "residue",
    ]);
}

#[test]
fn a_busy_stack_is_waited_for() {
    owning(in_phase(Phase::Busy, built()))
        .0
        .expect(&["waits for AWS::CloudFormation::Stack app: Busy"]);
}

#[test]
fn a_failed_deletion_is_tried_three_times_and_then_explained() {
    let (mut story, id) = owning(in_phase(Phase::DeleteFailed, built()));
    story.answer::<FindRootCause>(id, Ok(Cause::new("Bucket", "it is not empty")));
    for _ in 0..3 {
        story.expect(&["delete app"]).sent(id, Operation::Delete, Answer::Accepted);
    }
    story.expect(&[
        "left app: its deletion failed: Bucket: it is not empty; mend that yourself",
        "residue",
    ]);
}

#[test]
fn the_parameters_below_its_paths_go_after_it() {
    let (mut story, id) = owning(built().with([SSM_PATHS.is(["/app"])]));
    story.take("app").relate(id, Relation::NamedAfter, thing("AWS::SSM::Parameter", "/app/p"));
    story.expect(&["absent app", "named /app/p", "delete /app/p"]);
}

#[test]
fn a_stack_whose_creation_failed_goes_before_the_retry() {
    let mut story = Story::with_step(|step| step.retries = 1);
    let id = story.own(in_phase(Phase::Failed, built()));
    story.finish(Outcome::Failed).expect(&["delete app"]);
    story.deleted(id).expect(&["absent app", "started"]);
}
