//! What lies in the run's namespace, and whether it may go with it.

use quittance_ledger::*;
use quittance_planner::deletion_guard::contents::ListContents;
use quittance_planner::world::volumes::{CLAIM_TEMPLATES, STATEFUL_SET, VOLUME_CLAIM};
use quittance_planner::world::*;
use quittance_planner::{Observations, Situation, plan};
use quittance_replay::Stamp;

use crate::holders::{DELETED, WIDGET, controlled, namespace};
use crate::story::*;

const STRANGERS_WIDGET: &str = "left: Widget.example.test ns/w, which is not this run's and holds";

fn widget() -> Sighting {
    thing(WIDGET, "ns/w")
}

fn ending_with(contents: Vec<Sighting>) -> (Story, ResourceId) {
    let mut story = Story::new();
    let id = story.own(namespace());
    story.fill_namespace(contents).tear_down();
    (story, id)
}

#[test]
fn a_holder_keeps_the_namespace_unless_it_can_be_traced_to_the_run() {
    let claim = || thing(VOLUME_CLAIM, "ns/data-db-0");
    let strangers_claim = "left: PersistentVolumeClaim ns/data-db-0, which is not this run's";
    let set = || thing(STATEFUL_SET, "ns/db").with([CLAIM_TEMPLATES.is(["data"])]);
    let cases = [
        (vec![thing("ConfigMap", "ns/c")], DELETED),
        (vec![widget()], STRANGERS_WIDGET),
        (vec![marked(RUN, "x", widget())], DELETED),
        (vec![controlled(widget())], DELETED),
        (vec![controlled(claim())], strangers_claim),
        (vec![owned_by(&["ns/db"], widget()), set()], STRANGERS_WIDGET),
        (vec![owned_by(&["ns/db"], widget()), owned_by(&["ns"], set())], DELETED),
        (vec![claim(), set()], strangers_claim),
        (vec![claim(), owned_by(&["ns"], set())], DELETED),
    ];
    for (contents, expected) in cases {
        let (mut story, id) = ending_with(contents);
        story.expect_fate(id, expected);
    }
}

#[test]
fn a_discard_lets_a_strangers_holder_go_but_never_another_runs() {
    let anothers = "left: Widget.example.test ns/w, which is marked for the run another";
    for (holder, expected) in [(widget(), DELETED), (marked("another", "x", widget()), anothers)] {
        let (mut story, id) = ending_with(vec![holder]);
        story.let_go("Widget/w").expect_fate(id, expected);
    }
}

fn another_runs() -> Sighting {
    marked("another", "x", thing("Secret", "ns/s"))
}

#[test]
fn another_runs_object_keeps_the_namespace_unless_a_controller_copied_its_marks() {
    let left = "left: Secret ns/s, which is marked for the run another, would go with it";
    for (object, expected) in [(another_runs(), left), (controlled(another_runs()), DELETED)] {
        for is_reported in [false, true] {
            let (mut story, id) = ending_with(vec![object.clone()]);
            if is_reported {
                story.found(Origin::Sighted { step: None }, object.clone());
            }
            story.expect_fate(id, expected);
        }
    }
}

#[test]
fn a_pruning_spares_the_namespace_of_another_runs_object_and_is_stuck_on_its_owner() {
    let mut story = Story::with_manifests(1);
    let id = story.own(namespace());
    story.fill_namespace(vec![another_runs()]).prune_away(&[id]);
    story.expect_fate(id, "spared: Secret ns/s, which is marked for the run another");

    let mut story = Story::with_manifests(1);
    let id = story.own(thing("ConfigMap", "ns/c"));
    story.show_dependants(vec![owned_by(&["ns/c"], another_runs())]).prune_away(&[id]);
    story.expect_fate(id, "left: the cluster would delete Secret ns/s");
}

#[test]
fn the_holders_and_sets_that_appear_while_an_untracked_command_runs_are_its_work() {
    let object = |kind, uid: &str| Sighting { identity: uid.into(), ..thing(kind, "ns/w") };
    let older = created_after(-60, object(WIDGET, "older"));
    let made = [object(WIDGET, "new"), object(STATEFUL_SET, "set"), object("ConfigMap", "map")];
    for (older, expected) in [(None, DELETED), (Some(older), STRANGERS_WIDGET)] {
        let mut story =
            Story::with_step(|step| (step.kind, step.open_claim) = (StepKind::Command, true));
        let (id, recorded) = (story.own(namespace()), thing(WIDGET, "ns/ours"));
        story.own(recorded.clone());
        story.fill_namespace(made.iter().cloned().chain(older).chain([recorded]).collect());
        let command = CommandWork { argv: vec!["tool".into()], ..CommandWork::default() };
        story.work(Work::Command(command.into()));
        story.expect(&["claimed", "claimed", "bound", "run", "waits"]);
        let resource = story.last();
        story.append(Event::Noted { resource, facts: evidence([fact::EXIT_CODE.is("0")]) });
        story.sent(resource, Operation::Run, Answer::Accepted);
        story.expect(&["absent s#1", "noted holder_ended", "noted made_by_commands", "passed"]);
        assert_eq!(story.state.resource(id).facts["made_by_commands"], "new set");
        story.take("ns/ours").take_down_all().wait(SETTLE).expect_fate(id, expected);
    }
}

#[test]
fn a_namespace_is_listed_again_once_something_has_gone_from_it() {
    for (name, listings) in [("ns/c", 1), ("other/c", 0)] {
        let mut story = Story::new();
        let (id, object) = (story.own(namespace()), story.own(thing("ConfigMap", name)));
        story.tear_down().deleted(object);
        let before = Stamp { seq: story.state.head.seq, at: story.now };
        story.expect(&["absent"]);
        let after = Stamp { seq: story.state.head.seq, ..before };

        let mut all = Observations::default();
        file::<ListContents>(&mut all, namespace().address, Ok(Inventory::default()), before);
        file::<ReadPresence>(&mut all, id, Ok(Presence::read(Some(namespace()))), after);
        file::<ListRelatives>(&mut all, object, Ok(Vec::new()), after);
        file::<Search>(&mut all, cluster(), Ok(Inventory::default()), after);
        let mut plan = story.ask(|it| plan(Situation { observations: &all, ..it }));
        assert_eq!(plan.queries.take::<ListContents>().len(), listings, "{name}");
    }
}

#[test]
fn what_the_server_says_of_a_namespaces_contents_is_offered_for_masking() {
    let note = Cause::new("Failed", "the password is hunter2");
    let sightings = vec![Sighting { note: note.clone(), ..widget() }];
    let mut listing = Inventory { sightings, ..Inventory::default() };
    assert!(ListContents::messages(&mut listing).iter().any(|it| **it == note));
}
