//! What `keep` and waivers promise, and which members count when a stack is deleted.

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::*;
use quittance_planner::deletion_guard::IsEmpty;
use quittance_planner::keep_and_shared::keep::names_a_record;
use quittance_planner::world::stack::{Detail, MAY_ABANDON};
use quittance_planner::world::volumes::VOLUME_CLAIM;
use quittance_planner::world::*;

use crate::holders::{BUCKET, DELETED};
use crate::members::{bucket, member, stack_with};
use crate::stack::built;
use crate::steps::stack_work;
use crate::story::*;

const KEPT: &str = "excepted: AWS::S3::Bucket m, which is kept by `keep`, would go with it";

fn add_member(story: &mut Story, parent: ResourceId, member: Sighting) -> ResourceId {
    story.relate(parent, Relation::Member, member.clone());
    story.found(Origin::Derived { parent, tie: Tie::Member }, member)
}

fn nested(policy: Policy) -> Sighting {
    let facts = [fact::LOGICAL_ID.is("Nested"), fact::DELETION_POLICY.is(policy)];
    thing(kind::STACK, "nested").with(facts)
}

fn keeping(member: Sighting) -> (Story, ResourceId) {
    stack_with(member, |step| step.keep = vec!["Member".into()])
}

fn unidentified() -> Sighting {
    let facts = [fact::UNIDENTIFIED.is("unread"), fact::PHYSICAL_ID.is("m")];
    namesake(bucket(Policy::Delete)).with(facts)
}

fn apply(story: &mut Story, resource: ResourceId) {
    let applied = Event::Applied { resource, step: STEP, outputs: Evidence::new() };
    story.prepare(resource, &[]).append(applied);
}

#[test]
fn an_entry_names_a_member_by_its_id_alone_or_after_its_own_stack() {
    let mut story = Story::new();
    let stack = story.own(built().with([fact::ARTIFACT.is(["Prod/App"])]));
    let inner = add_member(&mut story, stack, nested(Policy::Delete));
    add_member(&mut story, inner, bucket(Policy::Delete));
    let cases = [
        ("Member", true),
        ("Other", false),
        ("Prod/App/Nested", true),
        ("Test/App/Nested", false),
        ("Nested/Member", true),
        ("Prod/App/Nested/Member", true),
        ("Prod/App/Member", false),
        ("Nested/Other", false),
    ];
    for (entry, expected) in cases {
        assert_eq!(names_a_record(&story.state, entry), expected, "{entry}");
    }
}

#[test]
fn an_entry_that_a_macro_could_have_explained_must_name_something_once_deployed() {
    let cases = [
        (true, "Typo", "failed `keep` names Typo, and no stack has such a member"),
        (true, "Member", "passed"),
        (true, "Declared", "passed"),
        (false, "Typo", "passed"),
    ];
    for (has_macro, entry, expected) in cases {
        let mut work = stack_work("app");
        let declared = DeclaredMember { kind: BUCKET.into(), deletion_policy: Policy::Retain };
        work.declared.members.insert("Declared".into(), declared);
        work.declared.has_macro = has_macro;
        let mut story = Story::with_step(|step| step.keep = vec![entry.into()]);
        let stack = story.work(Work::Stack(work.into())).own(built());
        add_member(&mut story, stack, bucket(Policy::Retain));
        apply(&mut story, stack);
        story.expect(&[expected]);
    }
}

#[test]
fn the_members_of_a_retained_nested_stack_are_only_kept_if_it_is() {
    for (entry, expected) in [("Nested", "excepted"), ("Other", DELETED)] {
        let mut story =
            Story::with_step(|step| (step.purge, step.keep) = (true, vec![entry.into()]));
        let stack = story.own(built());
        let inner = add_member(&mut story, stack, nested(Policy::Retain));
        add_member(&mut story, inner, bucket(Policy::Delete));
        story.tear_down().deleted(stack).expect_fate(inner, expected);
    }
}

#[test]
fn a_kept_member_of_a_nested_stack_keeps_the_outer_one_unless_it_is_retained() {
    for (policy, expected) in [(Policy::Delete, KEPT), (Policy::Retain, DELETED)] {
        let mut story = Story::with_step(|step| step.keep = vec!["Member".into()]);
        let stack = story.own(built());
        let inner = add_member(&mut story, stack, nested(Policy::Delete));
        add_member(&mut story, inner, bucket(policy));
        story.tear_down().expect_fate(stack, expected);
    }
}

#[test]
fn a_kept_member_that_has_left_its_stack_does_not_keep_it() {
    for (flag, expected) in
        [(None, KEPT), (Some(fact::FORMER), DELETED), (Some(fact::MOVED), DELETED)]
    {
        let (mut story, stack) = keeping(bucket(Policy::Delete).with(flag.map(|it| it.set())));
        story.expect_fate(stack, expected);
    }
}

#[test]
fn a_kept_member_that_is_to_be_abandoned_does_not_keep_its_stack() {
    for (undeleted, expected) in [("Member", DELETED), ("Other", KEPT)] {
        let (mut story, resource) = keeping(bucket(Policy::Delete));
        story.append(Event::Noted { resource, facts: evidence([MAY_ABANDON.set()]) });
        let undeleted = vec![(undeleted.into(), BUCKET.into())];
        story.put(built().with_detail(Detail { undeleted, ..Detail::default() }));
        story.expect_fate(resource, expected);
    }
}

#[test]
fn a_kept_member_is_recognised_although_only_its_record_or_its_listing_identifies_it() {
    let identified = || bucket(Policy::Delete);
    for (recorded, listed) in [(identified(), unidentified()), (unidentified(), identified())] {
        let (mut story, stack) = keeping(recorded);
        story.answer::<ListRelatives>(stack, Ok(Relation::Member.of([listed])));
        story.expect_fate(stack, KEPT);
    }
}

#[test]
fn a_kept_member_that_is_listed_but_gone_does_not_keep_its_stack() {
    let (mut story, stack) = keeping(bucket(Policy::Delete));
    story.answer::<ListRelatives>(stack, Ok(Relation::Member.of([unidentified()])));
    story.take("m").expect_fate(stack, DELETED);
}

#[test]
fn a_teardown_does_not_wait_to_read_a_holder_that_nothing_keeps() {
    let (mut story, stack) = stack_with(unidentified(), |_| {});
    let outage = Fault::new(Class::Unavailable, "503", "it is down");
    story.answer::<ReadPresence>(story.last(), Err(outage)).expect_fate(stack, DELETED);
}

#[test]
fn the_data_in_a_stack_is_spared_by_a_pruning_and_goes_with_its_step() {
    let deployed = || {
        let mut story = Story::with_manifests(1);
        let stack = story.own(built());
        add_member(&mut story, stack, bucket(Policy::Delete));
        story.answer::<IsEmpty>(address(BUCKET, "m"), Ok(false));
        story
    };
    let (stack, spared) = (ResourceId(0), "spared: AWS::S3::Bucket m, which holds data");
    deployed().prune_away(&[stack]).expect_fate(stack, spared);
    deployed().take_down_only(0).expect_fate(stack, DELETED);
}

#[test]
fn a_snapshot_satisfies_keep_but_not_a_waiver() {
    let database = || member("AWS::RDS::DBInstance", Policy::Snapshot);
    let (mut story, stack) = keeping(database());
    story.expect_fate(stack, DELETED);

    let (mut story, stack) = keeping(database());
    story.waive_record(story.last());
    story.expect_fate(stack, "excepted: AWS::RDS::DBInstance m, which is waived");
}

#[test]
fn a_waived_object_keeps_its_owner() {
    let mut story = Story::new();
    let dependant = owned_by(&["ns/c"], thing("Secret", "ns/s"));
    let (owner, waived) = (story.own(thing("ConfigMap", "ns/c")), story.own(dependant.clone()));
    story.show_dependants(vec![dependant]).waive_record(waived).take_down_all();
    story.expect_fate(owner, "excepted: Secret ns/s, which is waived, would go with it");
}

#[test]
fn a_failed_search_only_stops_a_teardown_in_a_cluster_where_something_is_waived() {
    for (kind, expected) in [("Secret", "left: it cannot be read"), (BUCKET, DELETED)] {
        let mut story = Story::new();
        let (id, waived) = (story.own(thing("ConfigMap", "ns/c")), story.own(thing(kind, "x")));
        story.answer::<Search>(cluster(), Err(Fault::invalid("denied")));
        story.waive_record(waived).take_down_all().expect_fate(id, expected);
    }
}

/// The run's cluster is the EKS cluster `eks`. The run has made one called `name`, and an object.
fn hosting(name: &str, kind: &str) -> (Story, ResourceId, ResourceId) {
    let mut story = Story::with(|opening| {
        for pin in opening.scope.clusters.values_mut().flat_map(|it| &mut it.pin) {
            pin.access = ClusterAccess::Eks { name: "eks".into(), region: region().to_string() };
        }
    });
    let (host, object) = (story.own(thing(eks::KIND, name)), story.own(thing(kind, "ns/x")));
    (story, host, object)
}

#[test]
fn a_waived_holder_keeps_the_cluster_that_it_is_in() {
    let cases = [
        ("eks", VOLUME_CLAIM, "excepted: it has the waived PersistentVolumeClaim ns/x"),
        ("eks", "ConfigMap", DELETED),
        ("other", VOLUME_CLAIM, DELETED),
    ];
    for (name, kind, expected) in cases {
        let (mut story, host, object) = hosting(name, kind);
        story.waive_record(object).take_down_all().expect_fate(host, expected);
    }
}

#[test]
fn waiving_a_whole_cluster_as_out_of_reach_does_not_keep_it() {
    let (mut story, host, _) = hosting("eks", VOLUME_CLAIM);
    story.record_waiver(Event::PlaceWaived(PlaceWaiver::new(cluster(), "no route", "", "").into()));
    story.take_down_all().expect_fate(host, DELETED);
}

fn has_a_keep(story: &Story, member: ResourceId) -> bool {
    story.state.keepers(story.state.resource(member)).any(|step| !step.keep.is_empty())
}

#[test]
fn a_keep_that_was_taken_back_still_counts_for_a_member_that_left_the_template() {
    for has_left in [false, true] {
        let mut story = Story::before_the_step(|it| it.steps[0].keep = vec!["Member".into()]);
        story.append(Event::EnvironmentOpened { name: "env".into() });
        let stack = story.start(0).own(built());
        let retained = bucket(Policy::Retain).with(has_left.then(|| fact::FORMER.set()));
        let id = add_member(&mut story, stack, retained);
        story.revise_first_step(|step| step.keep.clear()).start(0);
        assert!(has_a_keep(&story, id));
        apply(&mut story, stack);
        assert_eq!(has_a_keep(&story, id), has_left);
    }
}

#[test]
fn after_a_loss_of_events_the_keep_of_each_step_that_has_not_passed_counts() {
    for (outcome, expected) in [(Outcome::Failed, true), (Outcome::Passed, false)] {
        let mut story = Story::with(|opening| {
            steps(opening, &[(StepKind::Stack, &[]), (StepKind::Stack, &[])]);
            opening.steps[1].keep = vec!["Member".into()];
        });
        let stack = story.own(built());
        let id = add_member(&mut story, stack, bucket(Policy::Retain));
        story.finish(Outcome::Passed).start(1).finish(outcome);
        assert!(!has_a_keep(&story, id));
        story.append(Event::TailSetAside { bytes: 1, digest: String::new() });
        assert_eq!(has_a_keep(&story, id), expected);
    }
}
