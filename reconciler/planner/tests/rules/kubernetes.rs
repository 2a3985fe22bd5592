//! The rules of Kubernetes objects.

use quittance_ledger::{Outcome, StepKind};
use quittance_planner::deletion_guard::contents::ListContents;
use quittance_planner::kinds::{cluster_role, service};
use quittance_planner::world::object::PLURAL;
use quittance_planner::world::volumes;
use quittance_planner::world::*;

use crate::story::*;

#[test]
fn objects_go_in_the_reverse_of_their_roles() {
    let mut story = Story::new();
    let kinds = [
        "Namespace",
        "CustomResourceDefinition.apiextensions.k8s.io",
        "ConfigMap",
        "Deployment.apps",
        "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
        "Widget.example.test",
    ];
    kinds.iter().for_each(|kind| _ = story.own(thing(kind, kind)));
    story.answer::<ListContents>(address("Namespace", "Namespace"), Ok(Inventory::default()));
    story.tear_down().expect(&["delete Widget"]);
    for pair in kinds.windows(2).rev() {
        story
            .take(pair[1])
            .expect(&[&format!("absent {}", pair[1]), &format!("delete {}", pair[0])]);
    }
}

#[test]
fn a_dependant_is_ours_unless_someone_else_has_a_share_in_it() {
    let pod = |owners| owned_by(owners, thing("Pod", "ns/p"));
    let copied_labels = Sighting { controlled: true, ..marked("another", "x", pod(&["ns/j"])) };
    let cases = [
        (pod(&["ns/j"]), &["absent ns/j", "dependant ns/p", "delete ns/p"][..]),
        (pod(&["ns/j", "theirs"]), &["absent ns/j", "clean"]),
        (marked("another", "x", pod(&["ns/j"])), &["absent ns/j", "clean"]),
        (copied_labels, &["absent ns/j", "follower ns/p", "waits for Pod ns/p: its own service"]),
    ];
    for (dependant, expected) in cases {
        let mut story = Story::new();
        let job = story.own(thing("Job.batch", "ns/j"));
        story.take("ns/j").relate(job, Relation::Dependant, dependant).tear_down().expect(expected);
    }
}

#[test]
fn an_object_is_not_deleted_if_the_cluster_would_take_another_runs_object_along() {
    let mut story = Story::new();
    story.own(thing("ConfigMap", "ns/c"));
    let theirs = marked("another", "x", owned_by(&["ns/c"], thing("Secret", "ns/theirs")));
    story.answer::<Search>(
        cluster(),
        Ok(Inventory { sightings: vec![theirs], ..Default::default() }),
    );
    story.tear_down().expect(&["left ns/c: the cluster would delete Secret ns/theirs", "residue"]);
}

#[test]
fn a_definition_is_blocked_by_a_strangers_instance_even_in_our_namespace() {
    for (name, why) in [("other/w", ", depends on it"), ("ours/w", " and holds data")] {
        let left = format!("left crd: Widget.example.test {name}, which is not this run's{why}");
        let expected = &[&left, "left ours: held back", "residue"];
        let mut story = Story::new();
        story.own(thing("Namespace", "ours"));
        let definition = story.own(thing("CustomResourceDefinition.apiextensions.k8s.io", "crd"));
        story.relate(definition, Relation::User, thing("Widget.example.test", name));
        story.tear_down().expect(expected);
    }
}

#[test]
fn what_is_named_after_an_object_is_ours_only_for_the_kinds_that_say_so() {
    let ours = ["absent ns/x", "named ns/left", "delete ns/left"];
    let reported = ["absent ns/x", "sighted ns/left", "left ns/left: it outlives", "residue"];
    let cases = [
        (service::KIND, &ours[..]),
        (volumes::STATEFUL_SET, &ours),
        (cluster_role::KIND, &ours),
        ("ConfigMap", &reported),
    ];
    for (kind, expected) in cases {
        let mut story = Story::new();
        let id = story.own(thing(kind, "ns/x"));
        story.take("ns/x").relate(id, Relation::NamedAfter, thing("Endpoints", "ns/left"));
        story.tear_down().expect(expected);
    }
}

#[test]
fn the_end_of_an_object_with_namesakes_is_dated_by_the_servers_clock() {
    for kind in [service::KIND, volumes::STATEFUL_SET] {
        let mut story = Story::new();
        let id = story.own(thing(kind, "ns/x"));
        let an_hour_ahead = story.now + std::time::Duration::from_secs(3600);
        story.answer::<ReadClock>(cluster(), Ok(an_hour_ahead));
        story.take("ns/x").relate(
            id,
            Relation::NamedAfter,
            created_after(3600, thing("Endpoints", "ns/left")),
        );
        story.tear_down().expect(&["absent ns/x", "named ns/left", "delete ns/left"]);
    }
}

#[test]
fn an_aggregated_role_goes_before_its_parts() {
    let mut story = Story::new();
    story.own(thing(cluster_role::KIND, "part"));
    story.own(thing(cluster_role::KIND, "whole").with([cluster_role::AGGREGATED.set()]));
    story.tear_down().expect(&["delete whole"]);
}

#[test]
fn a_claims_volume_is_waited_for_or_reported_and_never_deleted() {
    let waited = ["absent ns/data", "follower pv", "waits for PersistentVolume pv"];
    let reported = ["absent ns/data", "sighted pv", "left pv: it outlives", "residue"];
    for (goes_with_its_claim, expected) in [(true, &waited[..]), (false, &reported)] {
        let mut story = Story::new();
        let claim = story.own(thing(volumes::VOLUME_CLAIM, "ns/data"));
        let volume = thing("PersistentVolume", "pv")
            .with_detail(volumes::Volume { goes_with_its_claim, is_older: false });
        story
            .take("ns/data")
            .relate(claim, Relation::ProvisionedFor, volume)
            .tear_down()
            .expect(expected);
    }
}

#[test]
fn a_retry_of_manifests_replaces_jobs_and_pods_and_a_retry_of_a_command_every_workload() {
    let cases = [
        (StepKind::Kubernetes, &["delete ns/Job.batch", "delete ns/Pod"][..]),
        (StepKind::Command, &["delete ns/Job.batch", "delete ns/Pod", "delete ns/Deployment.apps"]),
    ];
    for (kind, expected) in cases {
        let mut story = Story::with_step(|step| (step.kind, step.retries) = (kind, 1));
        for kind in ["Job.batch", "Pod", "Deployment.apps", "ConfigMap"] {
            story.own(thing(kind, &format!("ns/{kind}")));
        }
        story.finish(Outcome::Failed).expect(expected);
    }
}

#[test]
fn a_kind_that_cannot_be_listed_spoils_the_proof_only_beside_a_custom_resource() {
    let unproven =
        ["absent ns/x", "unfinished scan: a custom resource may have dependants", "unproven"];
    for (plural, expected) in
        [(Some(PLURAL.is("widgets")), &unproven[..]), (None, &["absent ns/x", "clean"])]
    {
        let mut story = Story::new();
        story.own(thing("Widget.example.test", "ns/x").with(plural));
        story.answer::<Search>(
            cluster(),
            Ok(Inventory { gaps: vec!["Secret".into()], ..Default::default() }),
        );
        story.take("ns/x").tear_down().expect(expected);
    }
}
