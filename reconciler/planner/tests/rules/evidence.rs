//! What the replies of services show.

use quittance_ledger::fact::{self, Pair};
use quittance_ledger::{Proof, evidence};
use quittance_planner::evidence::cloud_control::{Clues, Description, Resolved};
use quittance_planner::evidence::indexed::{self, Check};
use quittance_planner::evidence::unidentified::{self, Reading, StackReport};
use quittance_planner::world::*;
use serde_json::json;

use crate::story::*;

const BUS: &str = "AWS::Events::EventBus";
const LINGERING: &str = "AWS::ECS::Cluster";

fn target(kind: &str, facts: impl IntoIterator<Item = Pair>) -> Target {
    Target { facts: evidence(facts), ..Target::at(address(kind, "m")) }
}

fn found(claim: &str) -> Result<Option<Resolved>, Fault> {
    Ok(Some(Resolved::new("id", Marks::new(RUN, claim), None)))
}

fn fault<T>(class: Class) -> Result<T, Fault> {
    Err(Fault::new(class, "no", ""))
}

fn in_words(presence: Result<Presence, Fault>) -> &'static str {
    match presence {
        Err(_) => "unknown",
        Ok(Presence::Absent(absence)) if absence.proof == Proof::StackEvent => "gone on trust",
        Ok(Presence::Absent(_)) => "gone",
        Ok(Presence::Present(it)) if it.identity_in_doubt => "maybe a namesake",
        Ok(Presence::Present(it)) if fact::REPORTED_DELETED.of(&*it) => "there after all",
        Ok(Presence::Present(it)) if it.phase == Phase::Unconfirmed => "unconfirmed",
        Ok(Presence::Present(it)) if it.phase == Phase::DeletionScheduled => "scheduled",
        Ok(Presence::Present(_)) => "there",
    }
}

#[test]
fn cloud_control_only_shows_absence_under_an_identifier_that_once_resolved() {
    use StackReport::{Deleted, Forgotten, NotDeleted};
    let cases = [
        (BUS, true, NotDeleted, Ok(None), "gone"),
        (BUS, false, NotDeleted, Ok(None), "there"),
        (BUS, false, Forgotten, Ok(None), "unknown"),
        (BUS, false, NotDeleted, fault(Class::Throttled), "there"),
        (BUS, true, NotDeleted, fault(Class::Denied), "unknown"),
        (BUS, true, Deleted(None), fault(Class::Denied), "gone on trust"),
        (BUS, true, Deleted(None), fault(Class::Throttled), "unknown"),
        (BUS, true, NotDeleted, found("ours"), "there"),
        (BUS, true, NotDeleted, found("another"), "maybe a namesake"),
        (BUS, true, Deleted(None), found("ours"), "there after all"),
        (BUS, true, Deleted(None), found("another"), "gone on trust"),
        (LINGERING, true, Deleted(None), found("ours"), "gone on trust"),
    ];
    for (case, (kind, was_resolved, report, found, expected)) in cases.into_iter().enumerate() {
        let facts =
            [fact::RESOLVED.is("id"), fact::MARK.is("ours")].into_iter().filter(|_| was_resolved);
        let reading = Reading::Resolved { found, deletion: Ok((Phase::Ready, Cause::default())) };
        assert_eq!(
            in_words(unidentified::presence(&target(kind, facts), report, reading)),
            expected,
            "{case}"
        );
    }
}

#[test]
fn a_read_by_name_shows_absence_and_leaves_the_rest_to_the_stack() {
    let seen = |phase| Ok(Some(in_phase(phase, thing(BUS, "m")).into()));
    let cases = [
        (Ok(None), "gone"),
        (seen(Phase::Ready), "gone on trust"),
        (seen(Phase::DeletionScheduled), "scheduled"),
        (fault(Class::Denied), "gone on trust"),
        (fault(Class::Unavailable), "unknown"),
    ];
    for (read, expected) in cases {
        let presence = unidentified::presence(
            &target(BUS, []),
            StackReport::Deleted(None),
            Reading::ByName(read),
        );
        assert_eq!(in_words(presence), expected);
    }
}

#[test]
fn only_an_identifier_that_nobody_chose_lets_an_unmarked_resource_be_deleted() {
    let cases = [
        ("ApiId", "a1b2c3d4", json!({}), None, true),
        ("ApiId", "a1b2c3d", json!({}), None, false),
        ("ApiId", "a1b2/c3d4", json!({}), None, false),
        ("ApiArn", "a1b2c3d4", json!({}), None, false),
        ("OwnId", "a1b2c3d4", json!({}), None, false),
        ("ApiId", "shop-a1b2c3d4", json!({"Name": "shop"}), None, false),
        ("ApiId", "a1b2c3d4", json!({"ApiId": "a1b2c3d4"}), None, true),
        ("ApiId", "111122223333", json!({}), None, false),
        ("ApiId", "a1b2c3d4", json!({"Template": {"TemplateName": "a1b2c3d4"}}), None, false),
        ("Key", "app-Member-A1B2C3D4", json!({}), Some("Size"), true),
        ("Key", "app-Member-A1B2C3D4", json!({}), Some("BusName"), false),
        ("Key", "app-Member-A1B2C3D4", json!({}), Some("Key"), false),
        ("Key", "app-Other-A1B2C3D4", json!({}), Some("Size"), false),
        ("Key", "app-Member-A1B2C3D", json!({}), Some("Size"), false),
    ];
    for (part, identifier, properties, declared, is_unique) in cases {
        let clues = Clues {
            id: identifier,
            declared: declared.map(|key| ("Member", evidence([(key, "")]))),
        };
        let description = Description {
            identifier,
            properties: &properties,
            identifier_parts: vec![part],
            read_only: vec!["ApiId", "ApiArn"],
            clues: &clues,
            account: "111122223333",
            region: "eu-west-1",
        };
        let resolved = Resolved::new(identifier, Marks::default(), None).described_by(&description);
        let recorded = target(BUS, resolved.clone().add_to(thing(BUS, "m")).facts);
        assert_eq!(
            resolved.may_be_deleted_as(&recorded),
            is_unique,
            "{part} {identifier} {properties}"
        );
        assert!(!found("another").unwrap().unwrap().may_be_deleted_as(&recorded));
    }
}

#[test]
fn what_only_an_index_lists_is_gone_when_its_service_says_so_or_the_index_drops_it() {
    let cases = [
        (BUS, false, Check::Exists(true), "there"),
        (BUS, false, Check::Exists(false), "gone"),
        (BUS, false, Check::NotAsked, "unconfirmed"),
        (BUS, false, Check::Snapshot(Ok(None)), "gone"),
        (BUS, false, Check::Snapshot(fault(Class::Denied)), "unknown"),
        (BUS, false, Check::Resolved(Ok(None)), "unconfirmed"),
        (BUS, false, Check::Resolved(fault(Class::Denied)), "unconfirmed"),
        (BUS, false, Check::Resolved(found("ours")), "there"),
        (LINGERING, false, Check::Resolved(found("ours")), "unconfirmed"),
        (BUS, true, Check::Resolved(Ok(None)), "gone"),
        (BUS, true, Check::Resolved(fault(Class::Denied)), "unknown"),
        (LINGERING, true, Check::Resolved(found("ours")), "unconfirmed"),
    ];
    for (case, (kind, was_resolved, check, expected)) in cases.into_iter().enumerate() {
        let target = target(kind, was_resolved.then(|| fact::RESOLVED.is("id")));
        assert_eq!(in_words(indexed::presence(&target, check)), expected, "{case}");
    }
    let entries = [
        (true, None, "gone"),
        (true, Some(Marks::default()), "gone"),
        (true, Some(Marks::new(RUN, "ours")), "there"),
        (false, Some(Marks::default()), "there"),
    ];
    for (was_marked, entry, expected) in entries {
        let target = target(BUS, was_marked.then(|| fact::MARK.is("ours")));
        let listed = Presence::read(Some(thing(BUS, "m")));
        assert_eq!(in_words(Ok(indexed::by_the_index(&target, listed, entry))), expected);
    }
}

#[test]
fn a_snapshot_with_a_members_tags_is_not_that_member() {
    let member = address("AWS::RDS::DBCluster", "db");
    let listed = |resource| address("AWS::rds", &format!("arn:aws:rds:eu-west-1:1:{resource}"));
    let resources = [
        "cluster:db",
        "cluster:cluster-abc",
        "other:db-replica",
        "cluster-snapshot:db",
        "cluster:x",
    ];
    assert_eq!(
        resources.map(|it| indexed::is_the_member(&listed(it), &member, "db")),
        [true, true, true, false, false]
    );
}
