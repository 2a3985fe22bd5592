//! What becomes of a stack's members.

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::stored::StepSpec;
use quittance_ledger::{Origin, ResourceId, Tie};
use quittance_planner::evidence::indexed::is_arn_of;
use quittance_planner::ownership::snapshots::ListSnapshots;
use quittance_planner::world::aws::ListLinks;
use quittance_planner::world::*;
use quittance_planner::world::{ChangeSetPhase, ChangeSetView, ReadChangeSet, Work};

use crate::links::link;
use crate::stack::built;
use crate::steps::stack_work;
use crate::story::*;

pub fn member(kind: &str, policy: Policy) -> Sighting {
    thing(kind, "m").with([fact::LOGICAL_ID.is("Member"), fact::DELETION_POLICY.is(policy)])
}

pub fn bucket(policy: Policy) -> Sighting {
    member("AWS::S3::Bucket", policy)
}

pub fn stack_with(member: Sighting, change: impl FnOnce(&mut StepSpec)) -> (Story, ResourceId) {
    let mut story = Story::with_step(change);
    let stack = story.own(built());
    story.found(Origin::Derived { parent: stack, tie: Tie::Member }, member.clone());
    story.relate(stack, Relation::Member, member).tear_down();
    (story, stack)
}

#[test]
fn a_retained_member_is_residue_unless_the_step_purges_or_keeps_it() {
    let after_the_stack = |member, change: fn(&mut StepSpec), expected: &[&str]| {
        let (mut story, stack) = stack_with(member, change);
        story.deleted(stack).expect(&[&["absent app"], expected].concat());
    };
    let retained = || bucket(Policy::Retain);
    after_the_stack(
        retained(),
        |_| {},
        &["left m: it outlived its stack; delete it yourself", "residue"],
    );
    after_the_stack(retained(), |step| step.purge = true, &["delete m"]);
    after_the_stack(
        retained(),
        |step| (step.purge, step.keep) = (true, vec!["Member".into()]),
        &["excepted m: kept by `keep`", "clean"],
    );
    after_the_stack(
        retained().with([fact::UNIDENTIFIED.is("it is unread")]),
        |step| step.purge = true,
        &["left m: it outlived its stack, and it is unread", "residue"],
    );
}

#[test]
fn a_deleted_member_gets_settle_to_stop_showing() {
    let (mut story, stack) = stack_with(bucket(Policy::Delete), |_| {});
    story.deleted(stack).expect(&["absent app", "waits for its service to confirm the deletion"]);
    story.wait(SETTLE).expect(&["left m: it outlived its stack", "residue"]);
}

#[test]
fn a_member_is_emptied_before_its_stack_only_with_purge_and_without_keep() {
    let full = || Sighting { holds_contents: true, ..bucket(Policy::Delete) };
    stack_with(full(), |step| step.purge = true).0.expect(&["empty m"]);
    stack_with(full(), |_| {}).0.expect(&["delete app"]);
    stack_with(full(), |step| (step.purge, step.keep) = (true, vec!["Member".into()])).0.expect(&[
        "excepted app: AWS::S3::Bucket m, which is kept",
        "excepted m",
        "clean",
    ]);
}

#[test]
fn a_members_links_are_only_cut_after_a_failed_deletion() {
    let strangers = link("place", Some(("AWS::IAM::InstanceProfile", "theirs")));
    for (link, expected) in [(strangers, "unlink m"), (link("inline policy", None), "delete app")] {
        let (mut story, _) =
            stack_with(member("AWS::IAM::Role", Policy::Delete), |step| step.purge = true);
        story.answer::<ListLinks>(story.last(), Ok(vec![link])).expect(&["delete app"]);
        story.put(in_phase(Phase::DeleteFailed, built())).expect(&[expected]);
    }
}

#[test]
fn a_stack_is_not_deleted_while_a_stranger_has_the_name_of_a_member_that_it_would_delete() {
    let blocked = ["left app: deleting it would delete AWS::S3::Bucket m", "residue"];
    for (policy, expected) in [(Policy::Delete, &blocked[..]), (Policy::Retain, &["delete app"])] {
        let (mut story, _) = stack_with(bucket(policy), |_| {});
        story.put(Sighting { identity: "theirs".into(), ..bucket(policy) }).expect(expected);
    }
}

#[test]
fn the_policy_of_the_latest_update_counts() {
    let (mut story, _) = stack_with(bucket(Policy::Delete), |_| {});
    story.put(bucket(Policy::Retain)).expect(&["noted deletion_policy: Retain", "delete app"]);
}

#[test]
fn a_snapshot_that_cannot_be_read_is_reported_if_it_was_taken_or_may_have_been() {
    let cases = [
        ("AWS::RDS::DBCluster", Policy::Snapshot, true),
        ("AWS::RDS::DBCluster", Policy::Unknown, true),
        ("AWS::EC2::Volume", Policy::Unknown, true),
        ("AWS::RDS::DBCluster", Policy::Delete, false),
        ("AWS::S3::Bucket", Policy::Unknown, false),
    ];
    for (kind, policy, reported) in cases {
        let (mut story, stack) = stack_with(member(kind, policy), |_| {});
        story.answer::<ListSnapshots>(story.last(), Err(Fault::invalid("denied")));
        let name = "snapshot of m";
        let snapshot = Sighting::new(address(&format!("{kind}::Snapshot"), name), name, None);
        story.deleted(stack).take("m").put(in_phase(Phase::Unconfirmed, snapshot));
        match reported {
            true => story.expect(&[
                "absent app",
                "absent m",
                "sighted snapshot",
                "left snapshot",
                "residue",
            ]),
            false => story.expect(&["absent app", "absent m", "clean"]),
        };
    }
}

#[test]
fn only_the_snapshots_from_a_members_own_lifetime_are_reported() {
    let snapshot = |name, age| created_after(age, thing("AWS::RDS::DBSnapshot", name));
    let (mut story, stack) = stack_with(member("AWS::RDS::DBInstance", Policy::Snapshot), |_| {});
    let listed = vec![snapshot("older", -5), snapshot("final", 0), snapshot("later", 500)];
    story.answer::<ListSnapshots>(story.last(), Ok(listed)).put(snapshot("final", 0));
    story.deleted(stack).take("m");
    story.expect(&[
        "absent app",
        "absent m",
        "sighted final",
        "left final: it is a snapshot",
        "residue",
    ]);

    let (mut story, stack) = stack_with(member("AWS::RDS::DBInstance", Policy::Snapshot), |_| {});
    story.deleted(stack).take("m").expect(&["absent app", "absent m", "clean"]);
}

#[test]
fn cloud_control_only_purges_what_a_generated_id_or_a_mark_tells_from_a_namesake() {
    let resolved = || fact::RESOLVED.is("m");
    let cases = [
        (vec![resolved(), fact::GENERATED_ID.set()], "delete m"),
        (vec![resolved(), fact::MARK.is("n0")], "delete m"),
        (vec![resolved()], "left m: it outlived its stack, and neither a generated id nor a mark"),
        (vec![fact::MARK.is("n0")], "left m: it outlived its stack, and no row"),
        (
            vec![resolved(), fact::MARK.is("n0"), fact::REPORTED_DELETED.set()],
            "left m: its stack reports",
        ),
    ];
    for (facts, expected) in cases {
        let bus =
            member("AWS::Events::EventBus", Policy::Retain).with([fact::UNIDENTIFIED.is("no row")]);
        let (mut story, stack) = stack_with(bus.with(facts), |step| step.purge = true);
        let verdict = expected.starts_with("left").then_some("residue");
        story
            .deleted(stack)
            .expect(&Vec::from_iter(["absent app", expected].into_iter().chain(verdict)));
    }
}

#[test]
fn an_arn_is_a_members_only_if_the_type_agrees_as_well_as_the_id() {
    let cases = [
        ("rds", "db:orders", "AWS::RDS::DBInstance", "orders", true),
        ("rds", "snapshot:orders", "AWS::RDS::DBInstance", "orders", false),
        ("rds", "db:my-orders", "AWS::RDS::DBInstance", "orders", false),
        ("redshift", "snapshot:cluster/orders", "AWS::Redshift::Cluster", "orders", false),
        ("ecs", "cluster/orders", "AWS::RDS::DBCluster", "orders", false),
        ("cognito-idp", "userpool/eu_1", "AWS::Cognito::UserPool", "eu_1", true),
        ("apigateway", "/restapis/a1/stages/prod", "AWS::ApiGateway::Stage", "prod", true),
        ("events", "rule/bus/nightly", "AWS::Events::Rule", "bus|nightly", true),
    ];
    for (service, resource, kind, id, same) in cases {
        let arn = format!("arn:aws:{service}:eu-west-1:1:{resource}");
        assert_eq!(
            is_arn_of(&address(&format!("AWS::{service}"), &arn), &address(kind, id)),
            same,
            "{arn}"
        );
    }
}

fn update<'a>(story: &'a mut Story, stack: ResourceId, change: (&str, &str)) -> &'a mut Story {
    let (arn, stack_arn, changes, reason) = Default::default();
    let (phase, policy_actions, unexplained) =
        (ChangeSetPhase::Available, Default::default(), Vec::new());
    let view = ChangeSetView {
        arn,
        stack_arn,
        phase,
        changes,
        policy_actions,
        unexplained,
        attachments: vec![],
        reason,
    };
    let answer = Ok((Some(view), Presence::read(Some(built()))));
    story.prepare(stack, &[change]).answer::<ReadChangeSet>((stack, STEP), answer)
}

#[test]
fn an_update_is_refused_over_a_strangers_namesake_unless_it_only_lets_go_of_a_retained_one() {
    let refused = "failed updating AWS::CloudFormation::Stack app could change or delete";
    let cases = [
        (Policy::Retain, ("Remove", "Member"), "execute app"),
        (Policy::Retain, ("Remove", "Other"), refused),
        (Policy::Retain, ("Modify", "Member"), refused),
        (Policy::Delete, ("Remove", "Member"), refused),
    ];
    for (policy, change, expected) in cases {
        let mut story = Story::new();
        let stack = story.work(Work::Stack(stack_work("app").into())).own(built());
        story.found(Origin::Derived { parent: stack, tie: Tie::Member }, bucket(policy));
        story.relate(stack, Relation::Member, namesake(bucket(policy)));
        update(&mut story, stack, change).expect(&[expected]);
    }
}

#[test]
fn a_retained_member_in_its_own_stacks_way_is_purged_first_unless_it_is_kept() {
    for (keep, expected) in [(vec![], "delete m"), (vec!["Member".into()], "delete app")] {
        let (mut story, stack) =
            stack_with(bucket(Policy::Retain), |step| (step.purge, step.keep) = (true, keep));
        story.relate(stack, Relation::User, bucket(Policy::Retain)).expect(&[expected]);
    }
}

fn resolved_as(identifier: &str) -> Sighting {
    let facts =
        [fact::UNIDENTIFIED.is("no row"), fact::RESOLVED.is(identifier), fact::GENERATED_ID.set()];
    member("AWS::Events::EventBus", Policy::Retain).with(facts)
}

#[test]
fn a_retained_member_without_a_row_is_purged_once_its_stacks_deletion_has_failed() {
    let (mut story, _) = stack_with(resolved_as("m"), |step| step.purge = true);
    story.expect(&["delete app"]).put(in_phase(Phase::DeleteFailed, built())).expect(&["delete m"]);
}

#[test]
fn a_member_keeps_the_identifier_under_which_it_was_first_found() {
    let (mut story, _) = stack_with(resolved_as("m"), |_| {});
    story.put(resolved_as("another")).expect(&["delete app"]);
}

#[test]
fn what_the_stack_itself_has_put_in_a_members_place_is_a_member_too() {
    let (mut story, _) = stack_with(bucket(Policy::Delete), |_| {});
    story.put(namesake(bucket(Policy::Delete)).with([fact::TAGGED_STACK.is("id of app")]));
    story.expect(&["member m", "delete app"]);
}

#[test]
fn a_member_that_its_service_does_not_date_is_as_old_as_its_stack() {
    let mut story = Story::new();
    let stack = story.own(built());
    story.relate(stack, Relation::Member, Sighting { created: None, ..bucket(Policy::Delete) });
    story.tear_down().expect(&["member m", "delete app"]);
    assert_eq!(story.state.resource(story.last()).created, built().created);
}

#[test]
fn a_strangers_namesake_that_has_been_reported_still_blocks_the_stacks_deletion() {
    let (mut story, _) = stack_with(bucket(Policy::Delete), |_| {});
    story.found(Origin::Sighted { step: None }, namesake(bucket(Policy::Delete)));
    story.expect(&["left app: deleting it would delete", "left m", "residue"]);
}

#[test]
fn an_update_looks_into_a_nested_stack_that_was_not_on_record() {
    let mut story = Story::new();
    let stack = story.work(Work::Stack(stack_work("app").into())).own(built());
    story.relate(stack, Relation::Member, thing(quittance_ledger::kind::STACK, "nested"));
    story.relate(ResourceId(1), Relation::Member, created_after(-60, bucket(Policy::Delete)));
    update(&mut story, stack, ("Modify", "Nested")).expect(&["member nested", "failed updating"]);
}
