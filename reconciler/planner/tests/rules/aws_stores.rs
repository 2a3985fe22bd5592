//! A tracked command's data calls.

use quittance_ledger::{Event, ResourceId, evidence, fact, kind};
use quittance_planner::world::Verb::{DestroyData, MoveData};
use quittance_planner::world::aws::LOG_GROUP;
use quittance_planner::world::*;

use crate::aws_gateway::*;
use crate::story::*;

const PROCESSES: ResourceId = ResourceId(0);

fn bucket(name: &str) -> Sighting {
    thing("AWS::S3::Bucket", name)
}

/// Has the buckets `ours`, `member`, `common` and `theirs`, and has had `gone`.
fn with_stores() -> Gateway {
    let mut gateway = Gateway::sharing(&["Bucket/common"]);
    gateway.own(bucket("ours"));
    let (gone, stack) = (gateway.own(bucket("gone")), gateway.own(thing(kind::STACK, "stack")));
    let member = Relative { relation: Relation::Member, sighting: bucket("member") };
    gateway.relatives.push((stack, member));
    gateway.gone(gone).put(bucket("member")).put(bucket("common")).put(bucket("theirs"));
    gateway
}

#[test]
fn a_command_may_only_add_to_a_strangers_store_which_is_named_and_not_read() {
    for (name, expected) in [
        ("", "Unwatched"),
        ("ours", "Unwatched"),
        ("member", "found member; Unwatched"),
        ("gone", "found member; OnlyAdditions"),
        ("theirs", "found member; tool(wrote_to=AWS::S3::Bucket/theirs); OnlyAdditions"),
        ("common", "found member; tool(wrote_to=AWS::S3::Bucket/common); Unwatched"),
        (
            "cdk-a-assets-1",
            "found member; tool(wrote_to=AWS::S3::Bucket/cdk-a-assets-1); Unwatched",
        ),
    ] {
        let mut gateway = with_stores();
        gateway.ask(calling(MoveData, &[&bucket(name)])).expect(expected);
        assert!(gateway.sought.is_empty(), "{name} was read");
    }
}

#[test]
fn the_stores_that_were_written_to_are_listed_once_each_in_order() {
    let mut gateway = Gateway::new();
    for name in ["b", "a", "b"] {
        gateway.ask(calling(MoveData, &[&bucket(name)])).decide();
    }
    let listed = Vec::from_iter(fact::WROTE_TO.of(gateway.story.state.resource(PROCESSES)));
    assert_eq!(listed, ["AWS::S3::Bucket/a", "AWS::S3::Bucket/b"]);
}

#[test]
fn the_list_of_stores_ends_at_two_hundred() {
    for (count, expected) in [(199, "AWS::S3::Bucket/one-more"), (200, "and more")] {
        let mut gateway = Gateway::new();
        let names = Vec::from_iter((0..count).map(|it| format!("AWS::S3::Bucket/{it}")));
        let facts = evidence([fact::WROTE_TO.is(names.iter().map(String::as_str))]);
        gateway.story.append(Event::Noted { resource: PROCESSES, facts });
        gateway.ask(calling(MoveData, &[&bucket("one-more")])).decide();
        let listed = fact::WROTE_TO.of(gateway.story.state.resource(PROCESSES));
        assert_eq!(listed.last(), Some(expected));
    }
}

#[test]
fn data_is_only_destroyed_in_a_store_that_is_the_runs_or_shared() {
    for (name, expected) in [
        ("ours", "Unwatched"),
        ("common", "Unwatched"),
        ("member", "found member; Unwatched"),
        ("gone", "found member; NotFound"),
        ("theirs", "found member; Forbidden(AWS::S3::Bucket theirs is not this run's.."),
    ] {
        with_stores().ask(calling(DestroyData, &[&bucket(name)])).expect(expected);
    }
}

#[test]
fn data_may_be_destroyed_in_a_log_group_that_a_service_made_for_the_run() {
    let (mut gateway, group) = (Gateway::new(), thing(LOG_GROUP, "/aws/lambda/f"));
    gateway.own(thing(FUNCTION, "f"));
    gateway.put(group.clone()).ask(calling(DestroyData, &[&group]));
    gateway.expect("found /aws/lambda/f; Unwatched");
}

#[test]
fn data_may_be_destroyed_in_a_part_of_the_runs_resource() {
    let (mut gateway, group) = (Gateway::new(), thing(LOG_GROUP, "g"));
    let stream = built_on(&group, thing("AWS::Logs::LogStream", "stream"));
    gateway.own(group);
    gateway.put(stream.clone()).ask(calling(DestroyData, &[&stream])).expect("Unwatched");
}

#[test]
fn no_data_is_destroyed_in_another_account_or_in_a_store_that_cannot_be_read() {
    let elsewhere = calling(DestroyData, &[&bucket("ours")]).with(|it| it.changes.clear());
    with_stores().ask(elsewhere).expect(FORBIDDEN);

    let mut gateway = Gateway::new();
    gateway.fault = Some(Class::Denied);
    gateway.ask(calling(DestroyData, &[&bucket("unread")])).expect(FORBIDDEN);
}

#[test]
fn a_store_that_a_call_does_not_name_is_taken_for_the_runs_if_that_has_one_of_the_type() {
    for (kind, expected) in [("AWS::S3::Bucket", "Unwatched"), (QUEUE, FORBIDDEN)] {
        let mut gateway = Gateway::new();
        gateway.own(thing(kind, "ours"));
        gateway.ask(calling(DestroyData, &[&bucket("*")])).expect(expected);
    }
}
