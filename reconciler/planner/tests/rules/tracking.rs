//! The requests of a tracked command.

use std::sync::Arc;

use quittance_ledger::stored::StepOptions;
use quittance_ledger::{Answer, Event, Operation, ResourceId, StepKind, kind};
use quittance_planner::world::volumes;
use quittance_planner::world::*;
use serde_json::json;

use crate::story::*;

const NOT_OURS: &str = "refuses Forbidden(\"PersistentVolumeClaim ns/data-db-0 is not this run's";

fn running(as_environment: bool) -> Story {
    let mut story = Story::before_the_step(|it| it.steps[0].kind = StepKind::Command);
    as_environment.then(|| story.append(Event::EnvironmentOpened { name: "env".into() }));
    story.start(0).own(thing(kind::PROCESSES, "tool"));
    story
}

fn ask<'a>(story: &'a mut Story, verb: Verb, object: &Sighting) -> &'a mut Story {
    let (processes, address) = (address(kind::PROCESSES, "tool"), object.address.clone());
    story.tool_request = Some(Arc::new(ToolRequest {
        processes,
        address,
        verb,
        hints: Default::default(),
        ticket: Box::new(()),
    }));
    story
}

fn config_map() -> Sighting {
    thing("ConfigMap", "ns/c")
}

fn claim() -> Sighting {
    thing(volumes::VOLUME_CLAIM, "ns/data-db-0")
}

/// The tool has made a StatefulSet, and asks to change `claim`.
fn with_stateful_set(as_environment: bool, claim: Sighting) -> (Story, ResourceId) {
    let mut story = running(as_environment);
    let set = story.own(thing(volumes::STATEFUL_SET, "ns/db"));
    ask(&mut story, Verb::Change, &claim).relate(set, Relation::NamedAfter, claim);
    (story, set)
}

#[test]
fn a_tool_may_change_or_delete_what_is_the_runs() {
    for (verb, expected) in [(Verb::Change, "update ns/c"), (Verb::Delete, "delete ns/c")] {
        let mut story = running(false);
        story.own(config_map());
        ask(&mut story, verb, &config_map()).expect(&[expected]);
    }
}

#[test]
fn a_creation_is_tried_without_a_read_unless_the_run_has_something_of_that_name() {
    let mut story = running(false);
    ask(story.put(config_map()), Verb::Put { expects_none: true }, &config_map());
    story.expect(&["claimed ns/c", "create ns/c"]);

    let mut story = running(false);
    story.own(config_map());
    ask(story.take("ns/c"), Verb::Create, &config_map());
    story.expect(&["absent ns/c", "claimed ns/c", "create ns/c"]);
}

#[test]
fn a_stateful_sets_claim_may_be_changed_unless_it_is_older_or_hand_made() {
    with_stateful_set(false, claim()).0.expect(&["named ns/data-db-0", "update ns/data-db-0"]);
    let by_kubectl =
        json!({"manager": "kubectl-create", "fieldsV1": {"f:spec": {"f:accessModes": {}}}});
    let hand_made = claim()
        .with_detail(object::Live { object: json!({"metadata": {"managedFields": [by_kubectl]}}) });
    for theirs in [created_after(-60, claim()), hand_made] {
        with_stateful_set(false, theirs).0.expect(&[NOT_OURS]);
    }
}

#[test]
fn the_claim_of_a_set_that_has_gone_is_only_the_tools_if_the_tool_deleted_the_set() {
    let deleted = ["absent ns/db", "named ns/data-db-0", "update ns/data-db-0"];
    for (operation, expected) in
        [(Operation::Delete, &deleted[..]), (Operation::Update, &[NOT_OURS])]
    {
        let (mut story, set) = with_stateful_set(true, claim());
        story.relayed(set, operation).take("ns/db").expect(expected);
    }
}

#[test]
fn nothing_is_deleted_or_counts_as_gone_while_a_copy_of_its_creation_may_arrive() {
    let mut story = running(false);
    let (stateful_set, lost) =
        (thing(volumes::STATEFUL_SET, "ns/db"), Answer::Lost("no reply".into()));
    let set = story.claim(stateful_set.address.clone(), false);
    story.sent(set, Operation::Create, lost).create(set, stateful_set.clone());
    ask(&mut story, Verb::Delete, &stateful_set).expect(&[]);
    story.relayed(set, Operation::Delete).take("ns/db").relate(set, Relation::NamedAfter, claim());
    ask(&mut story, Verb::Change, &claim()).expect(&[NOT_OURS]);
}

#[test]
fn a_repeated_creation_first_binds_what_the_lost_one_made() {
    let mut story = running(false);
    let claim = story.claim(config_map().address, false);
    story.sent(claim, Operation::Create, Answer::Lost("no reply".into())).put(marked(
        RUN,
        "n1",
        config_map(),
    ));
    ask(&mut story, Verb::Put { expects_none: true }, &config_map())
        .expect(&["bound ns/c", "update ns/c"]);
}

#[test]
fn a_strangers_object_may_be_changed_if_it_is_shared_and_is_never_deleted() {
    for (verb, expected) in
        [(Verb::Change, &["claimed ns/c", "update ns/c"][..]), (Verb::Delete, &["refuses"])]
    {
        let mut story = Story::before_the_step(|it| it.steps[0].kind = StepKind::Command);
        let mut options = StepOptions::new(STEP);
        options.shared.push("ConfigMap".into());
        story.append(Event::StepConfigured(options.into()));
        story.start(0).own(thing(kind::PROCESSES, "tool"));
        ask(story.put(config_map()), verb, &config_map()).expect(expected);
    }
}
