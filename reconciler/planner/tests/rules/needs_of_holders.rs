//! What stays because something that is spared or kept cannot do without it.

use quittance_ledger::StepKind::Kubernetes;
use quittance_ledger::*;
use quittance_planner::Goal;
use quittance_planner::deletion_guard::IsEmpty;
use quittance_planner::world::stack::Detail;
use quittance_planner::world::volumes::{ListMounts, SECRETS, VOLUME_CLAIM};
use quittance_planner::world::*;
use serde_json::json;

use crate::finalizers::{CUSTOM, DEPLOYMENT, ROLE, live};
use crate::story::*;

const NETWORK: &str = "AWS::Example::Network";

/// Opens an environment in which each step has made its things.
fn deployed(by_step: Vec<Vec<Sighting>>) -> Story {
    let mut story = Story::environment_of(&vec![(Kubernetes, &[][..]); by_step.len()]);
    for (step, things) in (0..).zip(by_step) {
        story.start(step);
        for thing in things {
            let id = story.own(thing);
            story.answer::<ListMounts>(id, Ok(Vec::new()));
        }
        story.finish(Outcome::Passed);
    }
    story
}

/// Passes a revision that only has the first step, which applies what is `wanted`.
fn revise_to<'a>(story: &'a mut Story, wanted: &[(&str, &str)]) -> &'a mut Story {
    story.revise_keeping(&[0], |_| {}).start(0).work(applying(wanted)).finish(Outcome::Passed)
}

/// Lists what a pruning deletes, which must come to its end.
#[track_caller]
fn pruned(story: &mut Story) -> Vec<String> {
    let deleted = story.carry_out_deletions();
    let later = story.wait(SETTLE).carry_out_deletions();
    assert!(later.is_empty() && story.state.revisions.last().unwrap().pruned.is_some());
    deleted
}

fn waive(story: &mut Story, resource: ResourceId) {
    let actor =
        Actor { purpose: Purpose::Waive, host: "here".into(), key: None, details: Evidence::new() };
    story.append(Event::Attached(actor.into()));
    let (reason, name, ticket) = ("it stays".into(), String::new(), String::new());
    story.append(Event::Waived { resource, reason, name, ticket, signature: None });
    story.attach(Goal::Run);
}

fn claim() -> Sighting {
    thing(VOLUME_CLAIM, "ns/data")
}

fn secret() -> Sighting {
    thing("Secret", "ns/password")
}

fn annotated(sighting: Sighting) -> Sighting {
    Sighting { do_not_prune: Some("helm.sh/resource-policy: keep"), ..sighting }
}

#[test]
fn a_spared_holder_keeps_the_secrets_that_were_made_beside_it_except_helms_record() {
    let cases = [
        (claim(), secret(), true),
        (claim(), thing("Secret", "far/password"), false),
        (claim(), thing("ConfigMap", "ns/password"), false),
        (claim(), thing("Secret", "ns/sh.helm.release.v1.app.v1"), false),
        (annotated(thing("ConfigMap", "ns/no-data")), secret(), false),
    ];
    for (spared, other, stays) in cases {
        let expected = Vec::from_iter((!stays).then(|| other.address.name.clone()));
        let mut story = deployed(vec![vec![spared, other]]);
        assert_eq!(pruned(revise_to(&mut story, &[])), expected);
    }
}

#[test]
fn a_spared_holder_keeps_another_steps_secret_only_if_its_pods_read_that() {
    let secrets = vec![secret(), thing("Secret", "ns/unread")];
    let mut story = deployed(vec![secrets, vec![claim().with([SECRETS.is(["password"])])]]);
    assert_eq!(pruned(revise_to(&mut story, &[])), ["ns/unread"]);
}

#[test]
fn a_holder_that_the_files_still_have_keeps_a_dropped_secret_only_if_it_is_waived() {
    for (is_waived, expected) in [(false, &["ns/password"][..]), (true, &[])] {
        let mut story = deployed(vec![vec![claim(), secret()]]);
        if is_waived {
            waive(&mut story, ResourceId(0));
        }
        assert_eq!(pruned(revise_to(&mut story, &[(VOLUME_CLAIM, "ns/data")])), expected);
    }
}

#[test]
fn a_discarded_holder_keeps_no_secret() {
    let mut story = deployed(vec![vec![secret(), claim()]]);
    revise_to(&mut story, &[]).append(Event::Discarded { patterns: vec![VOLUME_CLAIM.into()] });
    assert_eq!(pruned(&mut story), ["ns/data", "ns/password"]);
}

#[test]
fn a_holder_keeps_nothing_in_another_cluster() {
    let mut story = Story::before_the_step(|opening| {
        steps(opening, &[(Kubernetes, &[])]);
        opening.scope.clusters.insert("other".into(), opening.scope.clusters["main"].clone());
    });
    story.append(Event::EnvironmentOpened { name: "env".into() });
    let address = Address::new(VOLUME_CLAIM, &Place::Cluster("other".into()), "ns/data");
    let holder = story.start(0).own(Sighting { address, ..claim() });
    story.own(secret());
    waive(story.finish(Outcome::Passed), holder);
    assert_eq!(pruned(revise_to(&mut story, &[])), ["ns/password"]);
}

#[test]
fn a_spared_workload_or_custom_resource_keeps_what_it_names_within_its_reach() {
    let all = ["far/named", "named", "ns/named", "ns/other"];
    let out_of_reach = ["far/named", "ns/other"];
    let cases = [
        (CUSTOM, &[][..], &out_of_reach[..]),
        (DEPLOYMENT, &[], &out_of_reach),
        ("ConfigMap", &[], &all),
        (CUSTOM, &[(CUSTOM, "ns/user")], &all),
    ];
    for (kind, wanted, expected) in cases {
        let user = annotated(live(kind, "ns/user", json!({"spec": ["named"]})));
        let other = |name: &str| thing(if name.contains('/') { "ConfigMap" } else { ROLE }, name);
        let mut story = deployed(vec![[user].into_iter().chain(all.map(other)).collect()]);
        assert_eq!(pruned(revise_to(&mut story, wanted)), expected, "{kind}");
    }
}

#[test]
fn a_spared_custom_resource_with_a_finalizer_keeps_what_goes_with_a_role_for_its_group() {
    let (finalizer, both) = (&["example.test/cleanup"][..], &["op/operator", "role"][..]);
    let cases = [
        (CUSTOM, finalizer, "example.test", &[][..], &[][..]),
        (CUSTOM, &[], "example.test", &[], both),
        (CUSTOM, finalizer, "other.test", &[], both),
        (CUSTOM, finalizer, "example.test", &[(ROLE, "role")], &["op/operator"]),
        (DEPLOYMENT, finalizer, "apps", &[], both),
    ];
    for (case, (kind, finalizers, group, wanted, expected)) in cases.into_iter().enumerate() {
        let mut story = deployed(vec![vec![
            annotated(live(kind, "ns/w", json!({"metadata": {"finalizers": finalizers}}))),
            live(DEPLOYMENT, "op/operator", json!({"spec": ["example.test"]})),
            live(ROLE, "role", json!({"rules": [{"apiGroups": [group]}]})),
        ]]);
        assert_eq!(pruned(revise_to(&mut story, wanted)), expected, "case {case}");
    }
}

#[test]
fn what_a_spared_object_names_can_still_be_replaced() {
    let job = ("Job.batch", "ns/migrate");
    let user = live(CUSTOM, "ns/w", json!({"spec": ["migrate"]}));
    let mut story = deployed(vec![vec![user, thing(job.0, job.1)]]);
    assert!(pruned(revise_to(&mut story, &[job])).is_empty());
    story.put(Sighting { ending: Some(Err(Cause::default())), ..thing(job.0, job.1) });
    story.revise_keeping(&[0], |_| {}).start(0).expect(&["delete ns/migrate"]);
}

#[test]
fn a_spared_database_keeps_what_it_is_built_on() {
    let database = thing("AWS::RDS::DBInstance", "db").with([fact::USES.is(["used"])]);
    let address = database.address.clone();
    let mut story = deployed(vec![vec![database, thing(NETWORK, "used"), thing(NETWORK, "idle")]]);
    story.answer::<IsEmpty>(address, Ok(false));
    assert_eq!(pruned(revise_to(&mut story, &[])), ["idle"]);
}

#[test]
fn a_kept_stack_keeps_the_stack_whose_member_is_its_parameter_and_a_waived_one_does_not() {
    let cases = [
        ("other,net", false, &[][..]),
        ("other", false, &["base"]),
        ("other,net", true, &["base"]),
    ];
    for (value, is_waived, expected) in cases {
        let mut story = Story::new();
        let parent =
            story.own(marked(RUN, "n0", thing(kind::STACK, "base")).with_detail(Detail::default()));
        story.found(Origin::Derived { parent, tie: Tie::Member }, thing(NETWORK, "net"));
        story.relate(parent, Relation::Member, thing(NETWORK, "net"));
        let detail = Detail { parameters: evidence([("Networks", value)]), ..Detail::default() };
        let resource = story.own(thing(kind::STACK, "app").with_detail(detail));
        story.tear_down();
        match is_waived {
            true => waive(&mut story, resource),
            false => story.append(Event::Excepted { resource, reason: "kept".into() }),
        }
        assert_eq!(story.carry_out_deletions(), expected);
        assert_eq!(story.state.resource(parent).standing.is_exception(), expected.is_empty());
    }
}
