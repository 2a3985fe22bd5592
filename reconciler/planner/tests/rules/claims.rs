//! Claims: what becomes of one whose request has no answer, or whose name is taken.

use quittance_ledger::{Answer, Event, Operation, Outcome, Proof, ResourceId};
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
    story.wait(10 + SETTLE - 1).expect(&["waits for requests that were cut off"]);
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

#[test]
fn a_request_that_was_refused_can_have_left_no_orphan() {
    let mut story = Story::new();
    let claim = story.claim(address("Job.batch", "ns/x"), false);
    story.sent(claim, Operation::Create, Answer::Refused("no".into())).tear_down();
    story
        .relate(claim, Relation::Orphan, thing("Pod", "ns/pod"))
        .expect(&["released ns/x", "clean"]);
}

#[test]
fn once_lets_a_workload_be_sent_again_if_it_was_only_throttled() {
    let mut story = Story::with_step(|step| step.once = true);
    let claim =
        story.work(applying(&[("Job.batch", "ns/x")])).claim(address("Job.batch", "ns/x"), false);
    story.sent(claim, Operation::Create, Answer::Deferred("slow down".into()));
    story.wait(5).expect(&["create ns/x"]);
}

#[test]
fn what_has_gone_fails_its_own_attempt_and_is_made_again_by_the_next() {
    let mut story = Story::with_step(|step| step.retries = 1);
    let resource = story.work(applying(&[("ConfigMap", "ns/x")])).own(thing("ConfigMap", "ns/x"));
    let (proof, ended, evidence) = (Proof::Read, story.now, Default::default());
    story.take("ns/x").append(Event::Absent { resource, proof, ended, evidence });
    let failed = format!("{} ConfigMap ns/x was deleted while the step ran", Outcome::Failed);
    story.expect(&[&failed, "started", "claimed ns/x", "create ns/x"]);
}

#[test]
fn only_what_the_cluster_provides_in_our_namespace_is_taken_in() {
    let taken = ["failed ServiceAccount ns/other already exists"];
    for (name, expected) in [
        ("ns/default", &["follower ns/default", "released ns/default", "update"][..]),
        ("ns/other", &taken),
    ] {
        let mut story = Story::new();
        story.work(applying(&[("ServiceAccount", name)])).own(thing("Namespace", "ns"));
        let claim =
            story.put(thing("ServiceAccount", name)).claim(address("ServiceAccount", name), false);
        story.sent(claim, Operation::Create, Answer::Deferred("it exists".into())).expect(expected);
    }
}
