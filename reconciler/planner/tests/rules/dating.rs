//! When a resource's life ended, and what that makes of things that came later.

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::{Answer, Event, Operation, Origin, Tie, kind};
use quittance_planner::Goal;
use quittance_planner::world::aws::LOG_GROUP;
use quittance_planner::world::volumes;
use quittance_planner::world::*;

use crate::members::{member, stack_with};
use crate::story::*;

fn config_map() -> Sighting {
    thing("ConfigMap", "ns/c")
}

fn take_over(story: &mut Story) {
    story.append(Event::TakenOver { from: "another machine".into() });
}

#[test]
fn an_end_is_only_dated_by_its_absence_if_this_writer_saw_the_deletion_through() {
    for (is_resumed, expected) in
        [(false, ["named ns/data", "delete"]), (true, ["sighted ns/data", "waits"])]
    {
        let mut story = Story::new();
        let id = story.own(thing(volumes::STATEFUL_SET, "ns/db"));
        story.tear_down().deleted(id).wait(100);
        is_resumed.then(|| story.attach(Goal::Teardown));
        story.relate(id, Relation::NamedAfter, created_after(100, thing("Endpoints", "ns/data")));
        story.expect(&["absent ns/db", expected[0], expected[1]]);
    }
}

#[test]
fn a_member_ends_with_its_stacks_deletion_even_if_that_fails() {
    let function = member(FUNCTION, Policy::Delete).with([fact::LATE_RELATIVES.set()]);
    let (mut story, stack) = stack_with(function, |_| {});
    let function = story.last();
    story.wait(100).sent(stack, Operation::Delete, Answer::Accepted).take("m");
    story.put(in_phase(Phase::DeleteFailed, crate::stack::built()));
    story.relate(function, Relation::NamedAfter, created_after(100, thing(LOG_GROUP, "logs")));
    story.expect(&["absent m", "named logs", "delete logs"]);
}

#[test]
fn a_volume_is_only_a_later_sets_if_it_was_made_after_the_run_deleted_its_own() {
    let reported = ["absent db", "sighted pv"];
    for (age, by_the_run, expected) in
        [(0, true, &reported[..]), (3600, false, &reported), (3600, true, &["absent db"])]
    {
        let mut story = Story::new();
        let id = story.own(thing(volumes::STATEFUL_SET, "db"));
        story.relate(
            id,
            Relation::ProvisionedIn,
            created_after(age, thing("PersistentVolume", "pv")),
        );
        match by_the_run {
            true => story.tear_down().deleted(id).expect(&[expected, &["waits"]].concat()),
            false => {
                story.tear_down().take("db").expect(&[expected, &["left pv", "residue"]].concat())
            }
        };
    }
}

#[test]
fn a_change_of_machines_before_a_stacks_deletion_makes_no_comeback_of_a_later_namesake() {
    let (mut story, stack) = stack_with(member(LOG_GROUP, Policy::Delete), |_| {});
    take_over(&mut story);
    story.wait(1).deleted(stack).take("m").expect(&["absent app", "absent m", "waits"]);
    story.wait(3600).put(created_after(3600, namesake(thing(LOG_GROUP, "m")))).expect(&["clean"]);
}

#[test]
fn a_log_group_that_went_with_its_stack_and_comes_back_is_residue() {
    let (mut story, stack) = stack_with(member(LOG_GROUP, Policy::Delete), |_| {});
    story.deleted(stack).take("m").expect(&["absent app", "absent m", "waits for a last look"]);
    story.wait(SETTLE).put(namesake(thing(LOG_GROUP, "m")));
    story.expect(&["sighted m", "left m: it came back", "residue"]);
}

#[test]
fn a_namesake_is_no_comeback_if_our_deletion_was_refused_and_no_later_writer_takes_it_for_ours() {
    let mut story = Story::new();
    let id = story.own(config_map());
    story.tear_down().sent(id, Operation::Delete, Answer::Refused("no".into()));
    story.put(namesake(config_map())).expect(&["absent ns/c by Replaced", "clean"]);
    story.attach(Goal::Teardown);
    story.expect(&["clean"]);
}

#[test]
fn any_namesake_counts_as_a_comeback_if_another_machines_clock_timed_the_deletion() {
    let came_back = ["sighted ns/c", "left ns/c: it came back", "residue"];
    for (changes_after, expected) in [(true, &came_back[..]), (false, &["clean"])] {
        let mut story = Story::new();
        let id = story.own(config_map());
        take_over(story.tear_down());
        story.deleted(id).wait(1);
        changes_after.then(|| take_over(&mut story));
        story.put(created_after(3600, namesake(config_map()))).expect(&["absent ns/c", "waits"]);
        story.wait(1).expect(expected);
    }
}

#[test]
fn a_log_group_is_only_given_up_to_a_successor_that_is_a_strangers() {
    let ours = fact::TAGGED_STACK.is("id of app");
    for (tag, expected) in
        [(Some(ours), &["absent f", "delete logs"][..]), (None, &["absent f", "released logs"])]
    {
        let mut story = Story::new();
        story.own(thing(kind::STACK, "app"));
        let function = story.own(thing(FUNCTION, "f"));
        let logs = thing(LOG_GROUP, "logs");
        story.found(Origin::Derived { parent: function, tie: Tie::Named }, logs.clone());
        story.relate(function, Relation::NamedAfter, logs).take("app");
        story.relate(
            function,
            Relation::SameName,
            namesake(thing(FUNCTION, "f")).with(tag.clone()),
        );
        let verdict = tag.is_none().then_some("clean");
        story.tear_down().expect(&[&["absent app"], expected, verdict.as_slice()].concat());
    }
}
