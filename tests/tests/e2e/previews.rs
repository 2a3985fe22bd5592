//! Each dry run says what the real command then does.

use quittance_lab::proxy::Fault;

use crate::revisions::CLAIM;
use crate::shop::*;
use crate::tool::{SOME_KINDS, tracked};
use crate::updates::dry_run_action;
use crate::world::*;

#[test]
fn plan_does_not_promise_to_purge_a_custom_resource() {
    let template = "
Resources:
  Bus: {Type: AWS::Events::EventBus, DeletionPolicy: Retain, Properties: {Name: bus}}
  Hook: {Type: Custom::Hook, DeletionPolicy: Retain}
  Logs: {Type: AWS::Logs::LogGroup, DeletionPolicy: Retain}
  Database: {Type: AWS::RDS::DBCluster}
";
    let sandbox = with_stack("", "purge: true", template);
    let preview = sandbox.quittance("plan --id r --offline --json").exits(0).json();
    let actions = ["data-r/Hook", "data-r/Bus", "data-r/Logs", "data-r/Database"]
        .map(|it| dry_run_action(&preview, it));
    assert_eq!(actions, ["retain", "purge", "purge", "snapshot"]);
}

#[test]
fn a_dry_run_shows_that_a_protected_stack_would_not_be_deleted() {
    let sandbox = sandbox(&[STACK]);
    sandbox.quittance("run --id r --keep").exits(0);
    let protected = "<EnableTerminationProtection>true</EnableTerminationProtection><StackStatus>";
    let protect = move |reply: String| {
        let off = "<EnableTerminationProtection>false</EnableTerminationProtection>";
        reply.replace(off, "").replace("<StackStatus>", protected)
    };
    sandbox.proxy.always("DescribeStacks", Fault::rewrite(protect));
    let preview = sandbox.quittance("teardown r --dry-run --json").exits(0).json();
    assert_eq!(dry_run_action(&preview, "data-r"), "blocked");
    sandbox.quittance("teardown r").exits(3).says("termination protection");
}

#[test]
fn a_stack_that_a_stranger_imports_from_is_blocked_and_so_is_what_it_holds_back() {
    let exporter = "Resources: {Queue: {Type: AWS::SQS::Queue}}\nOutputs: {Url: {Value: !Ref Queue, Export: {Name: url}}}";
    let importer = "Resources: {Copy: {Type: AWS::SSM::Parameter, Properties: {Type: String, Value: !ImportValue url}}}";
    let sandbox = sandbox(&[CONFIG, STACK]);
    sandbox.write("stack.yaml", exporter);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.write("importer.yaml", importer);
    sandbox.write(
        "theirs.yaml",
        "{name: theirs, steps: [{id: a, stack: {name: importer, template: importer.yaml}}]}",
    );
    sandbox.quittance("run theirs.yaml --id theirs --keep").exits(0);
    let actions = || {
        let preview = sandbox.quittance("teardown r --dry-run --json").exits(0).json();
        ["data-r", "/settings"].map(|name| dry_run_action(&preview, name))
    };
    sandbox.proxy.forget();
    assert_eq!(actions(), ["blocked"; 2]);
    sandbox
        .quittance("teardown r --dry-run")
        .says("importer, which is not this run's, depends on it");
    assert_eq!(sandbox.proxy.changes().len(), 0);
    sandbox.quittance("teardown r").exits(3).says("held back by");
    sandbox.quittance("teardown theirs").exits(0);
    assert_eq!(actions(), ["delete"; 2]);
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn every_dry_run_shares_just_what_the_run_shares() {
    let step = "\n  - {id: objects, kubernetes: {manifests: [objects.yaml], shared: [ConfigMap]}}";
    let objects = |names: &[&str]| {
        let each = names.iter().map(|name| format!(
            "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: NS-{name}}}}}\n---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: in-{name}, namespace: NS-{name}}}}}\n"
        ));
        String::from_iter(each) + "---\n" + &holding("outside", "")
    };
    let sandbox = sandbox_with(SOME_KINDS, &[step]);
    for (names, dry_run) in [(&["a"][..], "plan"), (&["a", "b"], "up e --dry-run")] {
        sandbox.write("objects.yaml", &objects(names));
        let preview = sandbox.quittance(&format!("{dry_run} --json")).exits(0).json();
        let inside = format!("/in-{}", names.last().unwrap());
        assert_eq!(
            [&*inside, "/outside"].map(|it| dry_run_action(&preview, it)),
            ["create", "share"]
        );
        let status = sandbox.quittance("up e --json").exits(0).json();
        assert_eq!([&*inside, "/outside"].map(|it| fate(&status, it).0), ["owned", "excepted"]);
    }
    sandbox.quittance("down e").exits(0);
}

#[test]
fn what_a_renamed_command_made_is_shown_as_moved() {
    let apply = |id| tracked(id, "kubectl apply -f objects.yaml", "");
    let sandbox = sandbox_with(SOME_KINDS, &[&apply("old")]);
    write_objects(&sandbox, &[CLAIM, &holding("settings", "")]);
    sandbox.quittance("up e").exits(0);
    let before = uid(&sandbox, "configmaps/settings");
    set_steps(&sandbox, &[&apply("new")]);
    let preview = sandbox.quittance("up e --dry-run --json").exits(0).json();
    assert_eq!(["/disk", "/settings"].map(|it| dry_run_action(&preview, it)), ["move"; 2]);
    sandbox.quittance("up e").exits(0);
    assert_eq!(uid(&sandbox, "configmaps/settings"), before);
}

#[test]
fn what_a_killed_attempt_left_is_shown_as_deleted() {
    let killed = tracked("app", "kubectl apply -f objects.yaml; kill -9 $PPID", "");
    let sandbox = sandbox_with(SOME_KINDS, &[&killed]);
    write_objects(&sandbox, &[&holding("settings", "")]);
    sandbox.quittance("up e").was_killed();
    set_steps(&sandbox, &[&tracked("app", "true", "")]);
    let preview = sandbox.quittance("up e --dry-run --json").exits(0).json();
    assert_eq!(dry_run_action(&preview, "/settings"), "delete");
    assert_left(&sandbox, &["configmaps/settings"]);
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &[]);
}

#[test]
fn a_change_that_needs_an_earlier_one_is_not_tried_before_it() {
    let version = |name: &str| {
        format!(
            "{{name: {name}, served: true, storage: {}, schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}",
            name == "v1"
        )
    };
    let objects = |versions: &[&str], account: &str| {
        let (last, versions) = (
            versions.last().unwrap(),
            Vec::from_iter(versions.iter().map(|it| version(it))).join(", "),
        );
        [
            format!(
                "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: stores.NS.example.com}}, spec: {{group: NS.example.com, scope: Namespaced, names: {{plural: stores, kind: Store}}, versions: [{versions}]}}}}"
            ),
            format!(
                "{{apiVersion: NS.example.com/{last}, kind: Store, metadata: {{name: store}}}}"
            ),
            format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {account}}}}}"),
            format!(
                "{{apiVersion: v1, kind: Pod, metadata: {{name: worker}}, spec: {{serviceAccountName: {account}, containers: [{{name: main, image: busybox}}]}}}}"
            ),
        ]
    };
    let sandbox = environment(&objects(&["v1"], "first").each_ref().map(String::as_str), &[]);
    write_objects(&sandbox, &objects(&["v1", "v2"], "second").each_ref().map(String::as_str));
    let preview = sandbox.quittance("up e --dry-run --json").exits(0).json();
    assert_eq!(dry_run_action(&preview, "/store"), "update");
    assert_eq!(
        preview["notes"].to_string().matches("cannot be tried before").count(),
        2,
        "{preview:#}"
    );
    sandbox.quittance("up e").exits(0);
    sandbox.quittance("down e").exits(0);
}
