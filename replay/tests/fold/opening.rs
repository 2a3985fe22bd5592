//! The opening, and the scope and baseline that are fixed before anything changes.

use quittance_ledger::{Address, Event, Evidence, Opening, Place, Purpose, Salvage, StepId, kind};

use crate::events::*;
use crate::story::{Story, opening};

#[test]
fn nothing_comes_before_the_opening() {
    Story::blank().rejects(attach(Purpose::Run), "a run opens once, with its first event");
}

#[test]
fn a_run_does_not_open_twice() {
    let story = Story::blank().then(open(opening([])));
    story.rejects(open(opening([])), "a run opens once, with its first event");
}

#[test]
fn a_run_id_is_a_short_dns_label() {
    let named = |run: &str| open(Opening { run: run.into(), ..opening([]) });
    for run in ["", "RC-1", "../rc-1", "-rc", "rc-", &"a".repeat(41)] {
        Story::blank().rejects(named(run), "the run's id is not valid");
    }
    Story::blank().accepts(named(&"a".repeat(40)));
}

#[test]
fn a_run_opens_with_at_most_a_thousand_steps() {
    let with_steps = |count| open(opening((0..count).map(|it| step(&format!("step-{it}")))));
    Story::blank().rejects(with_steps(1001), "there are too many steps");
    Story::blank().accepts(with_steps(1000));
}

#[test]
fn a_cluster_waits_only_for_steps_that_exist() {
    let waiting_for = |need| {
        let mut opening = opening([step("deploy")]);
        opening.scope.clusters.get_mut(CLUSTER).unwrap().after = vec![StepId(need)];
        open(opening)
    };
    Story::blank().rejects(waiting_for(1), "a cluster waits for a step that does not exist");
    Story::blank().accepts(waiting_for(0));
}

#[test]
fn a_step_needs_only_steps_that_exist() {
    Story::blank().rejects(open(opening([step_after("a", 1)])), "there is no such step");
    let indirectly = opening([step_after("a", 1), step_after("b", 2)]);
    Story::blank().rejects(open(indirectly), "there is no such step");
    Story::blank().accepts(open(opening([step_after("a", 1), step("b")])));
}

#[test]
fn a_step_does_not_need_itself() {
    Story::blank().rejects(open(opening([step_after("a", 0)])), "the steps form a cycle");
}

#[test]
fn a_cycle_is_found_behind_a_step_that_is_not_part_of_it() {
    let steps = [step_after("a", 1), step_after("b", 2), step_after("c", 1)];
    Story::blank().rejects(open(opening(steps)), "the steps form a cycle");
}

#[test]
fn a_salvage_comes_before_any_writer() {
    let salvage = || Event::Salvaged(Salvage::new("rc-0", "it is cut short", 0).into());
    let story = Story::blank().then(open(opening([step("deploy")])));
    story.accepts(salvage());
    let story = story.then(attach(Purpose::Run));
    story.rejects(salvage(), "a run takes another over after it has begun");
    story.then(interrupt()).rejects(salvage(), "a run takes another over after it has begun");
}

#[test]
fn only_a_cluster_of_the_opening_is_pinned() {
    Story::running().rejects(pin("other"), "the cluster is unknown or already pinned");
}

#[test]
fn a_cluster_is_pinned_once() {
    let story = Story::running().then(pin(CLUSTER));
    story.rejects(pin(CLUSTER), "the cluster is unknown or already pinned");
}

#[test]
fn nothing_is_recorded_in_a_region_outside_the_scope() {
    let (story, other) = (Story::running(), Place::Region("us-east-1".into()));
    let why = "the resource lies outside the pinned scope";
    story.rejects(claim_in(0, BUCKET, &other), why);
    story.rejects(find_in(SIGHTED, "a", &other, None), why);
}

#[test]
fn nothing_is_claimed_in_a_cluster_that_is_not_pinned() {
    let (story, why) = (Story::running(), "the resource lies outside the pinned scope");
    story.rejects(claim_in(0, "ConfigMap", &cluster()), why);
    let story = story.then(pin(CLUSTER));
    story.accepts(claim_in(0, "ConfigMap", &cluster()));
    story.rejects(claim_in(0, "ConfigMap", &Place::Cluster("other".into())), why);
}

#[test]
fn hosts_and_the_ledger_need_no_pin() {
    Story::running().accepts(claim_in(0, kind::PROCESSES, &Place::Host("runner".into())));
    Story::running().accepts(claim_in(0, kind::OPEN_CLAIM, &Place::Ledger));
}

#[test]
fn every_part_of_the_baseline_comes_before_the_first_step() {
    let address = Address::new(kind::STACK, &region(), "shared");
    for event in [
        Event::Baselined { identities: vec!["arn:old".into()] },
        Event::Protected { address, fingerprint: Evidence::new() },
        baseline_scan(region()),
    ] {
        Story::attached(opening([step("deploy")])).accepts(event.clone());
        Story::running().rejects(event, "a baseline is taken after a step has started");
    }
}
