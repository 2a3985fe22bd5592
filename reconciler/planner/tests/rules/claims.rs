//! A claim whose request has no answer.

use quittance_ledger::{Answer, Operation, ResourceId};
use quittance_planner::world::Relation;

use crate::story::*;

fn lost_creation(kind: &str) -> (Story, ResourceId) {
    let mut story = Story::new();
    let claim = story.claim(address(kind, "ns/x"), false);
    story.sent(claim, Operation::Create, Answer::Lost("no reply".into())).tear_down();
    (story, claim)
}

#[test]
fn a_claim_with_no_request_is_released_at_once() {
    let mut story = Story::new();
    story.claim(address("ConfigMap", "ns/x"), false);
    story.tear_down().expect(&["released ns/x: nothing was sent", "clean"]);
}

#[test]
fn a_lost_request_is_waited_out_before_its_claim_is_released() {
    let (mut story, _) = lost_creation("ConfigMap");
    story.wait(10 + SETTLE - 1).expect(&[]);
    story.wait(1).expect(&["released ns/x: nothing was created", "clean"]);
}

#[test]
fn what_carries_the_claims_mark_is_bound_and_what_does_not_is_a_strangers() {
    let (mut story, _) = lost_creation("ConfigMap");
    story.put(marked(RUN, "n0", thing("ConfigMap", "ns/x"))).expect(&["bound ns/x", "delete ns/x"]);

    let (mut story, _) = lost_creation("ConfigMap");
    story.put(thing("ConfigMap", "ns/x")).wait(10 + SETTLE);
    story.expect(&["released ns/x: the name is a stranger's", "clean"]);
}

#[test]
fn a_claim_stays_open_while_its_object_may_have_left_an_orphan() {
    let (mut story, claim) = lost_creation("Job.batch");
    story.relate(claim, Relation::Orphan, thing("Pod", "ns/pod")).wait(10 + SETTLE);
    story.expect(&["waits for Job.batch ns/x: Pod ns/pod to go"]);
    story.take("ns/pod").expect(&["released ns/x", "clean"]);
}
