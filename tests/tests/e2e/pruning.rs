//! What a revision drops goes once it has passed, and nothing else does.

use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::shop::*;
use crate::tool::{SOME_KINDS, WIDGETS, tracked, write_chart};
use crate::world::*;

const RETAINED: &str = "
Resources:
  Logs: {Type: AWS::Logs::LogGroup, DeletionPolicy: Retain, Properties: {LogGroupName: !Ref AWS::StackName}}
";
const OWN_NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: NS-own}}";

fn stack(name: &str, options: &str) -> String {
    format!("\n  - {{id: data, stack: {{name: {name}, template: stack.yaml, {options}}}}}")
}

#[test]
fn an_object_that_moves_to_another_step_keeps_its_identity() {
    let sandbox = environment(&[&holding("moves", "1"), &holding("goes", "1")], &[]);
    let before = uid(&sandbox, "configmaps/moves");
    set_steps(&sandbox, &[&OBJECTS.replace("id: objects", "id: renamed")]);
    write_objects(&sandbox, &[&holding("moves", "1")]);
    sandbox.quittance("up e --dry-run").exits(0).says("move").says("step objects: it is dropped");
    sandbox.quittance("up e").exits(0).says("now belongs to step renamed");
    assert_eq!(
        (uid(&sandbox, "configmaps/moves"), sandbox.proxy.changes()),
        (before, vec!["DELETE configmaps".into()])
    );

    write_objects(&sandbox, &[&holding("other", "1")]);
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["configmaps/other"]);
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn a_namespace_stays_for_as_long_as_something_in_it_does() {
    let inside = holding("inside", "").replace(r#""name""#, r#""namespace": "NS-own", "name""#);
    let sandbox = environment(&[OWN_NAMESPACE, &inside], &[]);
    let exists = |path: &str| {
        sandbox.cluster.get(&sandbox.fill(&format!("/api/v1/namespaces/NS-own{path}"))).is_some()
    };
    write_objects(&sandbox, &[&inside]);
    sandbox.quittance("up e").exits(0);
    assert!(exists("/configmaps/inside") && sandbox.proxy.changes().is_empty());
    write_objects(&sandbox, &[&holding("outside", "")]);
    sandbox.quittance("up e").exits(0);
    assert!(!exists(""));
}

#[test]
fn a_definition_is_not_pruned_from_under_an_instance_that_stays() {
    let widget = "{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: w}}";
    let sandbox = sandbox_with(SOME_KINDS, &[&OBJECTS.replace("]}", "], wait: false}")]);
    write_objects(&sandbox, &[WIDGETS, widget]);
    sandbox.quittance("up e").exits(0);
    write_objects(&sandbox, &[widget]);
    sandbox
        .quittance("up e --discard CustomResourceDefinition")
        .exits(0)
        .says("/w would go with it");
    assert!(!sandbox.proxy.changes().iter().any(|it| it.starts_with("DELETE")));

    write_objects(&sandbox, &[WIDGETS, widget]);
    sandbox.quittance("up e").exits(0).never_says("to discard");
    sandbox.quittance("down e").exits(0);
}

#[test]
fn keep_holds_for_a_stack_that_the_files_no_longer_have() {
    let later = [vec![CONFIG.to_owned()], vec![stack("second", "purge: true")]];
    each_at_once(later, |steps| {
        let sandbox = sandbox(&[CONFIG, &stack("first", "keep: [Logs], purge: true")]);
        sandbox.write("stack.yaml", RETAINED);
        sandbox.quittance("up e").exits(0);
        write_run_file(&sandbox, "quittance.yaml", "", &[&steps.concat()]);
        sandbox.quittance("up e --dry-run").exits(0).says("keep ");
        let status = sandbox.quittance("up e --json").exits(0).json();
        assert_eq!(
            (fate(&status, "first").0, sandbox.aws.stack_status("first")),
            ("excepted".into(), None)
        );
        sandbox.quittance("down e").exits(0);
        assert_left(&sandbox, &["log-group/first"]);
    });
}

#[test]
fn keep_and_purge_only_loosen_once_a_revision_has_applied_them() {
    let fails = command("first", "false", "");
    let cases = [
        ("keep: [Logs], purge: true", "purge: true", fails.as_str(), 0, true),
        ("purge: true", "keep: [Logs], purge: true", &fails, 0, true),
        ("", "purge: true", &fails, 3, true),
        ("keep: [Logs]", "purge: true", "", 0, false),
    ];
    each_at_once(cases, |(before, after, first, code, stays)| {
        let settings = "aws: {kinds: ['AWS::SQS::Queue']}";
        let sandbox = sandbox_with(settings, &[&stack("s", before)]);
        sandbox.write("stack.yaml", RETAINED);
        sandbox.quittance("up e").exits(0);
        write_run_file(&sandbox, "quittance.yaml", settings, &[first, &stack("s", after)]);
        sandbox.quittance("up e").exits((!first.is_empty()).into());
        sandbox.quittance("down e").exits(code);
        assert_eq!(sandbox.aws.log_groups().len(), usize::from(stays), "{before} to {after}");
    });
}

#[test]
fn what_a_dropped_stack_retains_is_residue_until_it_is_dealt_with() {
    let sandbox = sandbox(&[&stack("first", "")]);
    sandbox.write("stack.yaml", RETAINED);
    sandbox.quittance("up e").exits(0);
    write_run_file(&sandbox, "quittance.yaml", "", &[&stack("second", "purge: true")]);
    for _ in 0..2 {
        sandbox
            .quittance("up e")
            .exits(3)
            .says("it outlived its stack")
            .says("quittance resume e-1");
    }
    assert_left(&sandbox, &["stack/second", "log-group/first", "log-group/second"]);
    sandbox.aws.json("logs", "DeleteLogGroup", &json!({"logGroupName": "first"}));
    let status = sandbox.shell("rm *.yaml; quittance resume e-1 --json").exits(0).json();
    assert_eq!(
        [&status["revisions"][1]["pruned"], &status["revisions"][2]["pruned"]],
        [false, true]
    );
}

#[test]
fn parameters_below_a_path_that_a_new_stack_has_too_stay_until_the_end() {
    let sandbox = sandbox(&[&stack("first", "ssm_paths: [/app]")]);
    sandbox.quittance("up e").exits(0);
    sandbox.aws.json(
        "ssm",
        "PutParameter",
        &json!({"Name": "/app/state", "Value": "1", "Type": "String"}),
    );
    next_second();
    write_run_file(&sandbox, "quittance.yaml", "", &[&stack("second", "ssm_paths: [/app]")]);
    sandbox.quittance("up e --discard Queue/first").exits(0);
    assert_left(&sandbox, &["stack/second", "queue/second", "parameter//app/state"]);
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn a_dropped_command_takes_its_release_along_and_a_renamed_one_hands_it_over() {
    let helm = |id| {
        tracked(
            id,
            "helm upgrade --install r chart -n NS-own --create-namespace",
            "cleanup: touch cleaned",
        )
    };
    let sandbox = sandbox_with(SOME_KINDS, &[&helm("old")]);
    write_chart(&sandbox, &holding("chart", "{{ .Release.Revision }}"));
    sandbox.quittance("up e").exits(0);
    set_steps(&sandbox, &[&helm("new")]);
    sandbox.quittance("up e").exits(0);
    assert!(!sandbox.proxy.changes().iter().any(|it| it.starts_with("DELETE")));
    assert_eq!(
        sandbox.shell("helm history r -n NS-own -o json").json().as_array().unwrap().len(),
        2
    );

    set_steps(&sandbox, &[CONFIG]);
    sandbox.quittance("up e").exits(0).says("the run file no longer has step new");
    assert_eq!(sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS-own")), None);
    assert!(!sandbox.path("cleaned").exists());
}

#[test]
fn an_untracked_command_that_marks_a_dropped_steps_object_again_keeps_it() {
    let relabel = "kubectl label configmap made --overwrite $(echo $QUITTANCE_LABELS | tr , ' ')";
    let sandbox = sandbox_with(FEW_KINDS, &[&command("old", &make_marked("made"), "")]);
    sandbox.quittance("up e").exits(0);
    write_run_file(&sandbox, "quittance.yaml", FEW_KINDS, &[&command("new", relabel, "")]);
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["configmaps/made"]);
    write_run_file(&sandbox, "quittance.yaml", FEW_KINDS, &[CONFIG]);
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn a_dropped_step_outlives_what_used_to_need_it_if_the_revision_fails() {
    let sandbox = sandbox(&[STACK, JOB]);
    sandbox.quittance("up e").exits(0);
    let broken = "\n  - {id: broken, check: {kubernetes: {kind: Job, name: none}, assert: ['true']}, timeout: 1ms}";
    write_run_file(&sandbox, "quittance.yaml", "", &[broken, JOB]);
    sandbox.quittance("up e").exits(1);
    sandbox.proxy.once("DELETE jobs", Fault::Delay(std::time::Duration::from_secs(2)));
    sandbox.quittance("down e").exits(0);
    assert_order(&sandbox, "DELETE jobs", "DeleteStack");
}

#[test]
fn an_object_that_is_put_back_before_its_deletion_was_sent_survives() {
    let (precious, other) = (holding("precious", ""), holding("other", ""));
    let sandbox = environment(&[&precious, &other], &[]);
    let before = uid(&sandbox, "configmaps/precious");
    write_objects(&sandbox, &[&other]);
    sandbox.proxy.once("DELETE configmaps", Fault::KillBefore);
    sandbox.quittance("up e").was_killed();
    write_objects(&sandbox, &[&precious, &other]);
    sandbox.quittance("up e").exits(0);
    assert_eq!(uid(&sandbox, "configmaps/precious"), before);
}

#[test]
fn an_object_that_a_revision_begins_to_share_is_never_deleted() {
    let sandbox = environment(&[&holding("common", "")], &[]);
    set_steps(&sandbox, &[&OBJECTS.replace("]}", "], shared: [ConfigMap/common]}")]);
    sandbox.quittance("up e").exits(0);
    sandbox.quittance("down e").exits(0).says("kept by `shared`");
    assert_left(&sandbox, &["configmaps/common"]);
}

#[test]
fn up_deploys_a_step_again_that_was_taken_down_by_itself() {
    let sandbox = environment(&[&holding("settings", "")], &[STACK]);
    sandbox.quittance("teardown e-1 --step data").exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["stack/data-e-1", "queue/data-e-1", "configmaps/settings"]);
    sandbox.quittance("prove e-1").exits(3);
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn keep_still_counts_for_a_member_that_leaves_the_template_and_the_list_together() {
    let sandbox = sandbox(&[&stack("s", "keep: [Logs], purge: true")]);
    sandbox.write("stack.yaml", RETAINED);
    sandbox.quittance("up e").exits(0);
    write_run_file(&sandbox, "quittance.yaml", "", &[&stack("s", "purge: true")]);
    sandbox.write("stack.yaml", QUEUE_TEMPLATE);
    sandbox.quittance("up e").exits(0);
    sandbox.quittance("down e").exits(0).says("kept by `keep`");
    assert_left(&sandbox, &["log-group/s"]);
}

#[test]
fn a_stack_is_pruned_although_another_now_has_a_member_that_it_once_had() {
    let step =
        |id| format!("\n  - {{id: {id}, stack: {{name: {id}, template: {id}.yaml, purge: true}}}}");
    let with_named_members = QUEUE_TEMPLATE.replace(
        "Outputs:",
        "  Data: {Type: AWS::S3::Bucket, Properties: {BucketName: NS}}
  News: {Type: AWS::SNS::Topic, Properties: {TopicName: news}}\nOutputs:",
    );
    let sandbox = sandbox(&[&step("a"), &step("b")]);
    for templates in [[&with_named_members, QUEUE_TEMPLATE], [QUEUE_TEMPLATE, &with_named_members]]
    {
        sandbox.write("a.yaml", templates[0]);
        sandbox.write("b.yaml", templates[1]);
        sandbox.quittance("up e").exits(0);
    }
    let mut expected = sandbox.contents();
    expected.retain(|it| !it.ends_with("/a"));
    write_run_file(&sandbox, "quittance.yaml", "", &[&step("b")]);
    sandbox.quittance("up e --discard Stack/a").exits(0);
    assert_eq!(sandbox.contents(), expected);
    sandbox.quittance("down e").exits(0).never_says("after all");
    assert_clean(&sandbox, "e-1");
}

#[test]
fn a_pruned_member_is_not_mistaken_for_its_namesake_in_a_stack_that_came_back() {
    let topic = "Resources: {News: {Type: AWS::SNS::Topic, Properties: {TopicName: news}}}";
    let sandbox = sandbox(&[]);
    sandbox.write("stack.yaml", topic);
    for steps in [&stack("s", ""), CONFIG, &stack("s", "")] {
        write_run_file(&sandbox, "quittance.yaml", &format!("{FEW_KINDS}\naws: {{}}"), &[steps]);
        sandbox.quittance("up e").exits(0);
    }
    // A topic that is deleted between two calls shows no mark, and so could be either of the two.
    sandbox.proxy.once("ListTagsForResource", Fault::replace("quittance:", "other:"));
    sandbox.quittance("down e").never_says("after all");
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}
