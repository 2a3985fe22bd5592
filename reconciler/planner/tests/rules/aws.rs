//! The rules of the AWS types other than stacks and queue records.

use quittance_ledger::fact;
use quittance_ledger::stored::StepSpec;
use quittance_ledger::{ClusterAccess, Origin, ResourceId, Tie};
use quittance_planner::Goal;
use quittance_planner::kinds::ebs_volume;
use quittance_planner::ownership::aliases::is_alias;
use quittance_planner::world::aws::{Detail, Interface};
use quittance_planner::world::*;

use crate::story::*;

fn alone(sighting: Sighting) -> (Story, ResourceId) {
    let mut story = Story::new();
    let id = story.own(sighting);
    story.tear_down();
    (story, id)
}

fn interface(managed: bool, attached: bool) -> Sighting {
    let interface = Some(Interface { managed, attached });
    thing("AWS::EC2::NetworkInterface", "eni")
        .with_detail(Detail { interface, ..Detail::default() })
}

fn volume(attached_to: Option<&str>) -> Sighting {
    let in_use = attached_to.map(|it| format!("it is attached to {it}"));
    thing(ebs_volume::KIND, "vol").with_detail(Detail { in_use, ..Detail::default() })
}

fn log_group(seconds_after_start: i64) -> Sighting {
    created_after(seconds_after_start, thing("AWS::Logs::LogGroup", "logs"))
}

#[test]
fn a_table_with_deletion_protection_is_left() {
    let table = |has_deletion_protection| {
        thing("AWS::DynamoDB::Table", "t")
            .with_detail(Detail { has_deletion_protection, ..Detail::default() })
    };
    alone(table(true)).0.expect(&["left t: it has deletion protection", "residue"]);
    alone(table(false)).0.expect(&["delete t"]);
}

#[test]
fn an_attached_volume_is_left() {
    alone(volume(Some("i-1"))).0.expect(&[
        "left vol: it is attached to i-1",
        "noted monthly_price: 1.00 USD",
        "residue",
    ]);
    alone(volume(None)).0.expect(&["delete vol"]);
}

#[test]
fn only_a_free_interface_is_deleted() {
    alone(interface(true, false)).0.expect(&["left eni: it is attached, or managed", "residue"]);
    alone(interface(false, true)).0.expect(&["left eni: it is attached, or managed", "residue"]);
    alone(interface(false, false)).0.expect(&["delete eni"]);
}

#[test]
fn a_vpc_clears_what_is_ours_waits_for_services_and_stops_at_a_stranger() {
    let instance = || thing("AWS::EC2::Instance", "i-1");
    let cases = [
        (interface(false, false), &["inside eni", "delete eni"][..]),
        (
            interface(true, true),
            &["waits for AWS::EC2::VPC vpc: AWS::EC2::NetworkInterface eni to be removed"],
        ),
        (interface(false, true), &["delete vpc"]),
        (marked("another", "x", interface(false, false)), &["left vpc", "residue"]),
        (marked(RUN, "n0", instance()), &["inside i-1", "delete i-1"]),
        (
            instance(),
            &["left vpc: AWS::EC2::Instance i-1, which is not this run's, is inside it", "residue"],
        ),
    ];
    for (inside, expected) in cases {
        let (mut story, id) = alone(thing("AWS::EC2::VPC", "vpc"));
        story.relate(id, Relation::Inside, inside).expect(expected);
    }
}

#[test]
fn an_interface_does_not_become_ours_by_being_in_our_security_group() {
    let cases = [
        (
            interface(false, false),
            &["left sg: AWS::EC2::NetworkInterface eni, which is not this run's", "residue"][..],
        ),
        (interface(true, true), &["waits for AWS::EC2::SecurityGroup sg"]),
        (interface(false, true), &["delete sg"]),
    ];
    for (inside, expected) in cases {
        let (mut story, id) = alone(thing("AWS::EC2::SecurityGroup", "sg"));
        story.relate(id, Relation::Inside, inside).expect(expected);
    }
}

#[test]
fn a_functions_log_group_is_ours_only_if_it_dates_from_the_functions_life() {
    let cases = [
        (log_group(0), &["absent f", "named logs", "delete logs"][..]),
        (log_group(-60), &["absent f", "clean"]),
        (
            log_group(3600),
            &["absent f", "sighted logs", "left logs: it was created after", "residue"],
        ),
        (
            Sighting { created: None, ..log_group(0) },
            &["absent f", "sighted logs", "left logs: it is named after", "residue"],
        ),
        (marked("another", "x", log_group(0)), &["absent f", "clean"]),
    ];
    for (logs, expected) in cases {
        let (mut story, id) = alone(thing(FUNCTION, "f"));
        story.take("f").relate(id, Relation::NamedAfter, logs).expect(expected);
    }
}

#[test]
fn a_log_group_is_left_to_a_function_that_has_taken_the_name() {
    let (mut story, id) = alone(thing(FUNCTION, "f"));
    let successor = Sighting { identity: "later".into(), ..thing(FUNCTION, "f") };
    story.relate(id, Relation::NamedAfter, log_group(0)).relate(id, Relation::SameName, successor);
    story.expect(&["absent f by Replaced", "clean"]);
}

#[test]
fn a_late_log_group_is_sought_again_after_settle() {
    let (mut story, id) = alone(thing(FUNCTION, "f").with([fact::LATE_RELATIVES.set()]));
    story.take("f").expect(&["absent f", "waits for a last look"]);
    story.wait(SETTLE - 1).expect(&["waits for a last look"]);
    story
        .wait(1)
        .relate(id, Relation::NamedAfter, log_group(20))
        .expect(&["named logs", "delete logs"]);
}

fn gone_cluster(change: impl FnOnce(&mut StepSpec)) -> (Story, ResourceId) {
    let mut story = Story::with_step(change);
    let id = story.own(thing(eks::KIND, "eks"));
    story.tear_down().take("eks");
    (story, id)
}

#[test]
fn a_clusters_volumes_and_security_group_go_after_it() {
    let (mut story, id) = gone_cluster(|_| {});
    story.relate(id, Relation::NamedAfter, volume(None));
    story.relate(id, Relation::ProvisionedFor, thing("AWS::EC2::SecurityGroup", "sg"));
    story.expect(&["absent eks", "named vol", "dependant sg", "delete vol", "delete sg"]);
}

#[test]
fn keep_volumes_spares_a_clusters_volumes_and_no_others() {
    let (mut story, id) = gone_cluster(|step| step.keep_volumes = true);
    story.relate(id, Relation::NamedAfter, volume(None));
    story.expect(&[
        "absent eks",
        "named vol",
        "excepted vol: kept by `keep_volumes`",
        "noted monthly_price",
        "clean",
    ]);

    let (mut story, parent) = gone_cluster(|step| step.keep_volumes = true);
    story.found(Origin::Derived { parent, tie: Tie::Dependant }, volume(None));
    story.expect(&["absent eks", "delete vol"]);
}

#[test]
fn the_objects_in_a_cluster_go_with_it_but_not_with_its_silence() {
    let gone = ["absent ns/c by Container", "absent eks", "clean"];
    let silent = ["unaccounted ns/c", "unaccounted eks: held back", "unfinished scan", "unproven"];
    for (is_gone, expected) in [(true, &gone[..]), (false, &silent)] {
        let mut story = Story::with(|opening| {
            let pin = opening.scope.clusters.get_mut("main").unwrap().pin.as_mut().unwrap();
            pin.access = ClusterAccess::Eks { name: "eks".into(), region: region().to_string() };
        });
        story.own(thing(eks::KIND, "eks"));
        let object = story.own(thing("ConfigMap", "ns/c"));
        story.answer::<ReadPresence>(object, Err(Fault::invalid("no reply")));
        story.answer::<Survey>(cluster(), Err(Fault::invalid("no reply")));
        story.take(if is_gone { "eks" } else { "" }).tear_down().expect(expected);
    }
}

#[test]
fn a_scheduled_deletion_is_an_exception_until_it_is_cancelled() {
    for kind in ["AWS::KMS::Key", "AWS::SecretsManager::Secret"] {
        let (mut story, _) = alone(in_phase(Phase::DeletionScheduled, thing(kind, "k")));
        story.expect(&["excepted k", "clean"]).attach(Goal::Teardown);
        story.expect(&["clean"]).put(thing(kind, "k")).attach(Goal::Teardown);
        story.expect(&["reappeared k", "delete k"]);
    }
}

#[test]
fn a_scan_knows_a_member_under_the_type_that_its_own_service_gives_it() {
    let listed_as = |member, listed| is_alias(&address(member, "m"), &address(listed, "m"));
    assert!(listed_as("AWS::KMS::ReplicaKey", "AWS::KMS::Key"));
    assert!(listed_as("AWS::IAM::ServiceLinkedRole", "AWS::IAM::Role"));
    assert!(!listed_as("AWS::KMS::ReplicaKey", "AWS::IAM::Role"));
}
