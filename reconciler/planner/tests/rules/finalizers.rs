//! A deletion that a finalizer delays: when the rest goes on, what waits, and what the user is told.

use std::time::Duration;

use quittance_ledger::*;
use quittance_planner::deletion_guard::contents::ListContents;
use quittance_planner::world::object::Live;
use quittance_planner::world::*;
use quittance_planner::{Append, plan};
use serde_json::{Value, json};

use crate::story::*;

pub const CUSTOM: &str = "Widget.example.test";
pub const DEPLOYMENT: &str = "Deployment.apps";
pub const ROLE: &str = "ClusterRole.rbac.authorization.k8s.io";
const BINDING: &str = "ClusterRoleBinding.rbac.authorization.k8s.io";
const DEFINITION: &str = "CustomResourceDefinition.apiextensions.k8s.io";
const HOOK: &str = "ValidatingWebhookConfiguration.admissionregistration.k8s.io";
const FINALIZER: &str = "vendor.test/cleanup";

impl Story {
    /// Lets each deletion succeed until the planner orders no more, and lists them by name.
    pub fn carry_out_deletions(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        for _ in 0..100 {
            let plan = self.ask(plan);
            if plan.appends.is_empty() && plan.orders.is_empty() {
                names.sort();
                return names;
            }
            for order in plan.orders.iter().filter(|_| plan.appends.is_empty()) {
                assert_eq!(order.request.operation(), Operation::Delete);
                names.push(order.target.address.name.clone());
                self.deleted(order.resource);
            }
            for append in plan.appends {
                let Append::Event(event) = append else { panic!("unexpected {append:?}") };
                self.append(event);
            }
        }
        panic!("the planner goes round in circles");
    }

    fn own_each(&mut self, sightings: impl IntoIterator<Item = Sighting>) -> &mut Self {
        for sighting in sightings {
            self.answer::<ListContents>(sighting.address.clone(), Ok(Inventory::default()));
            self.own(sighting);
        }
        self
    }

    /// The run's deletion of `object` is accepted, and does not finish.
    fn delay_deletion(&mut self, object: Sighting) -> &mut Self {
        let id = self.state.at(&object.address).next().unwrap().id;
        self.sent(id, Operation::Delete, Answer::Accepted).put(in_phase(Phase::Deleting, object))
    }

    /// Tears down the `others` and `object`, whose deletion is delayed.
    fn stuck_on(mut self, object: Sighting, others: impl IntoIterator<Item = Sighting>) -> Self {
        self.own_each(others).own_each([object.clone()]).tear_down().delay_deletion(object);
        self
    }

    fn notices_given(&self) -> String {
        Vec::from_iter(self.ask(plan).notices.into_values()).join("\n")
    }
}

pub fn live(kind: &str, name: &str, object: Value) -> Sighting {
    thing(kind, name).with_detail(Live { object })
}

fn finalized(kind: &str, name: &str, finalizers: &[&str]) -> Sighting {
    live(kind, name, json!({"metadata": {"finalizers": finalizers}}))
}

fn widget(names: &[&str]) -> Sighting {
    live(CUSTOM, "ns/w", json!({"metadata": {"finalizers": [FINALIZER]}, "spec": names}))
}

fn workload(name: &str, account: &str, argument: &str) -> Sighting {
    let pod = json!({"serviceAccountName": account, "containers": [{"args": [argument]}]});
    live(DEPLOYMENT, name, json!({"spec": {"template": {"spec": pod}}}))
}

fn role(name: &str, verb: &str) -> Sighting {
    let rule = json!({"apiGroups": ["example.test"], "resources": ["widgets"], "verbs": [verb]});
    live(ROLE, name, json!({"rules": [rule]}))
}

fn binding(name: &str, role: &str, account: &str) -> Sighting {
    let subject = json!({"kind": "ServiceAccount", "namespace": "op", "name": account});
    let role = json!({"kind": "ClusterRole", "name": role});
    live(BINDING, name, json!({"roleRef": role, "subjects": [subject]}))
}

fn definition(group: &str) -> Sighting {
    live(DEFINITION, &format!("things.{group}"), json!({"spec": {"group": group}}))
}

/// Asserts which objects wait for a stuck widget that has `names` in its spec, and which go.
#[track_caller]
fn assert_split(names: &[&str], waiting: Vec<Sighting>, going: Vec<Sighting>) {
    let mut expected = Vec::from_iter(going.iter().map(|it| it.address.name.clone()));
    expected.sort();
    let mut story = Story::new().stuck_on(widget(names), [waiting, going].concat());
    assert_eq!(story.wait(10).carry_out_deletions(), expected);
}

#[test]
fn the_rest_goes_on_ten_seconds_after_the_deletion_or_half_way_to_the_timeout() {
    for (timeout, sent_after, grace) in [(600, 0, 10), (600, 60, 10), (8, 0, 4)] {
        let mut story = Story::with(|it| it.policy.teardown_timeout = Duration::from_secs(timeout));
        story.own_each([widget(&[]), thing("ConfigMap", "ns/c")]).tear_down();
        story.wait(sent_after).delay_deletion(widget(&[]));
        assert!(story.wait(grace - 1).carry_out_deletions().is_empty());
        assert_eq!(story.wait(1).carry_out_deletions(), ["ns/c"]);
    }
}

#[test]
fn only_a_controllers_finalizer_or_a_namespaces_contents_count_as_stuck() {
    let namespace = |status: &str| {
        let condition = json!({"type": "NamespaceFinalizersRemaining", "status": status});
        live("Namespace", "ns", json!({"status": {"conditions": [condition]}}))
    };
    let cases = [
        (finalized(CUSTOM, "ns/w", &["orphan", FINALIZER]), 10, true),
        (finalized(CUSTOM, "ns/w", &["orphan", "foregroundDeletion"]), 45, false),
        (namespace("True"), 10, true),
        (namespace("False"), 44, false),
        (namespace("False"), 45, true),
    ];
    for (case, (object, seconds, goes_on)) in cases.into_iter().enumerate() {
        let mut story = Story::new().stuck_on(object, [thing(FUNCTION, "f")]);
        assert_eq!(story.wait(seconds).carry_out_deletions() == ["f"], goes_on, "case {case}");
    }
}

#[test]
fn an_object_is_stuck_if_its_dependant_is() {
    let job = finalized("Job.batch", "ns/j", &["foregroundDeletion"]);
    let mut story = Story::new().stuck_on(job, [thing("ConfigMap", "far/c")]);
    let pod = in_phase(Phase::Deleting, finalized("Pod", "ns/p", &[FINALIZER]));
    story.found(Origin::Derived { parent: story.last(), tie: Tie::Dependant }, pod);
    assert_eq!(story.wait(10).carry_out_deletions(), ["far/c"]);
    assert!(story.notices_given().starts_with("Pod ns/p waits for the finalizer"));
}

#[test]
fn a_retry_just_waits_for_a_finalizer() {
    let job = finalized("Job.batch", "ns/j", &[FINALIZER]);
    let mut story = Story::with_step(|step| (step.kind, step.retries) = (StepKind::Command, 1));
    story.own_each([job.clone()]).finish(Outcome::Failed).expect(&["delete ns/j"]);
    story.delay_deletion(job).wait(10).expect(&["waits for Job.batch ns/j"]);
    assert_eq!(story.notices_given(), "");
}

#[test]
fn nothing_is_given_up_as_held_back_while_a_read_may_yet_show_that_it_can_go() {
    let (map, stuck) = (thing("ConfigMap", "ns/c"), in_phase(Phase::Deleting, widget(&[])));
    let mut story = Story::new().stuck_on(widget(&[]), [map.clone()]);
    let outage = || Err(Fault::new(Class::Unavailable, "503", "try again"));
    story.answer::<ReadPresence>(ResourceId(0), outage());
    story.wait(600).expect(&["left ns/w: time ran out"]);
    story.answer::<ReadPresence>(ResourceId(0), Ok(Presence::read(Some(map))));
    story.answer::<ReadPresence>(ResourceId(1), outage()).expect(&[]);
    story.answer::<ReadPresence>(ResourceId(1), Ok(Presence::read(Some(stuck))));
    story.expect(&["delete ns/c"]);
}

#[test]
fn a_workload_waits_if_its_rights_or_its_text_suggest_that_it_is_the_controller() {
    let operator = |account, argument| workload("op/operator", account, argument);
    let account = || thing("ServiceAccount", "op/sa");
    let bound =
        |verb| vec![operator("sa", ""), account(), role("r", verb), binding("b", "r", "sa")];
    assert_split(&[], bound("patch"), vec![]);
    assert_split(&[], vec![], bound("get"));
    assert_split(&[], vec![operator("sa", ""), account(), binding("b", "theirs", "sa")], vec![]);
    assert_split(&[], vec![], vec![operator("sa", ""), account()]);
    assert_split(&[], vec![operator("theirs", "")], vec![]);
    assert_split(&[], vec![], vec![operator("default", "--watch=other.test")]);
    assert_split(&[], vec![operator("default", "--watch=example.test")], vec![]);
    assert_split(&[], vec![operator("default", "--name=vendor.test")], vec![]);
}

#[test]
fn a_role_that_may_write_the_object_waits_and_so_do_all_rights_of_those_who_have_it() {
    assert_split(&[], vec![role("writer", "update")], vec![role("reader", "get")]);
    let rights = vec![
        role("writer", "update"),
        binding("writes", "writer", "sa"),
        role("reader", "get"),
        binding("reads", "reader", "sa"),
    ];
    assert_split(&[], rights, vec![binding("unrelated", "reader", "another")]);
}

#[test]
fn a_role_that_the_teardown_has_removed_is_not_taken_for_someone_elses() {
    let others = [role("r", "get"), binding("b", "r", "sa"), thing("ServiceAccount", "op/sa")];
    let mut story = Story::new().stuck_on(widget(&[]), others);
    story.wait(10).deleted(ResourceId(0));
    assert_eq!(story.carry_out_deletions(), ["b", "op/sa"]);
}

#[test]
fn a_controller_keeps_its_neighbours_its_rights_and_every_definition_and_hook() {
    let waiting = vec![
        workload("op/operator", "theirs", ""),
        thing("Namespace", "op"),
        thing("ConfigMap", "op/c"),
        binding("reads", "reader", "theirs"),
        role("reader", "get"),
        definition("other.test"),
        thing(HOOK, "hook"),
    ];
    assert_split(&[], waiting, vec![thing("ConfigMap", "far/c"), thing("Namespace", "far")]);
}

#[test]
fn a_custom_resource_keeps_its_definition_its_namespace_and_the_secrets_beside_it() {
    let waiting =
        vec![definition("example.test"), thing("Namespace", "ns"), thing("Secret", "ns/s")];
    let going = vec![
        definition("other.test"),
        thing("Secret", "far/s"),
        thing("ConfigMap", "ns/c"),
        workload("ns/app", "default", ""),
    ];
    assert_split(&[], waiting, going);
}

#[test]
fn what_the_object_names_waits_and_a_service_keeps_the_workloads_beside_it() {
    let map = |name| thing("ConfigMap", name);
    assert_split(&["one", "far/two"], vec![map("far/one"), map("far/two")], vec![map("far/three")]);
    let app = |name| workload(name, "default", "");
    assert_split(&["api"], vec![thing("Service", "db/api"), app("db/app")], vec![app("far/app")]);
}

#[test]
fn a_custom_resource_of_another_step_may_be_a_setting_and_keeps_what_it_names() {
    let kind = StepKind::Kubernetes;
    let mut story = Story::with(|it| steps(it, &[(kind, &[]), (kind, &[0])]));
    story.own(live("Provider.other.test", "provider", json!({"spec": ["named"]})));
    story.finish(Outcome::Passed).start(1);
    let maps = ["far/named", "far/c"].map(|name| thing("ConfigMap", name));
    let mut story = story.stuck_on(widget(&[]), maps);
    assert_eq!(story.wait(10).carry_out_deletions(), ["far/c"]);
    assert!(story.notices_given().contains("holds back step s0, ConfigMap far/named\n"));
}

#[test]
fn an_aws_resource_waits_if_it_is_named_could_carry_the_cluster_or_could_be_named_unseen() {
    let function = || thing(FUNCTION, "handler");
    assert_split(&[], vec![thing("AWS::Example::Network", "net")], vec![function()]);
    assert_split(&["https://handler/path"], vec![function()], vec![]);
    assert_split(&["x"], vec![thing("ServiceAccount", "ns/x")], vec![function()]);
    for opaque in ["ConfigMap", "Secret", DEPLOYMENT] {
        assert_split(&["x"], vec![thing(opaque, "ns/x"), function()], vec![]);
    }
    assert_split(&[], vec![thing(kind::STACK, "app"), function()], vec![]);
}

#[test]
fn the_notice_names_five_of_the_things_that_wait_and_counts_the_rest() {
    let five = "Secret ns/0, Secret ns/1, Secret ns/2, Secret ns/3, Secret ns/4";
    for (count, held) in [(0, "nothing else"), (5, five), (7, &format!("{five}, 2 more"))] {
        let secrets = (0..count).map(|index| thing("Secret", &format!("ns/{index}")));
        let notice = Story::new().stuck_on(widget(&[]), secrets).wait(10).notices_given();
        let first =
            format!("{CUSTOM} ns/w waits for the finalizer {FINALIZER}, and holds back {held}");
        assert_eq!(notice.lines().next(), Some(&*first));
        assert!(notice.contains(&format!("quittance waive r {CUSTOM}/ns/w --reason")), "{notice}");
    }
}

#[test]
fn the_command_that_strips_a_finalizer_never_relies_on_the_current_context() {
    let cases = [
        (ClusterAccess::Context("staging".into()), "staging"),
        (ClusterAccess::Context(String::new()), "CONTEXT"),
        (ClusterAccess::InCluster, "CONTEXT"),
    ];
    for (access, context) in cases {
        let story = Story::with(|opening| {
            let main = opening.scope.clusters.get_mut("main").unwrap();
            main.pin.as_mut().unwrap().access = access;
        });
        let notice = story.stuck_on(widget(&[]), []).wait(10).notices_given();
        let command = format!("kubectl --context {context} patch widget.example.test w -n ns ");
        assert!(notice.contains(&command), "{notice}");
    }
}
