//! What a later step changes about a stack counts at its teardown, and in `--dry-run`.

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::world::*;

const ARCHIVE: &str = "
Resources:
  Archive: {Type: AWS::S3::Bucket, DeletionPolicy: Retain, Properties: {BucketName: NS}}
  Logs: {Type: AWS::Logs::LogGroup, DeletionPolicy: Retain, Properties: {LogGroupName: logs}}
  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: queue}}";
const BUS: &str =
    "Resources:\n  Bus: {POLICY Type: AWS::Events::EventBus, Properties: {Name: bus}}";
const ADDITION: &str = "\n  Added: {Type: AWS::SNS::Topic}";

/// A held run whose step `data` makes a stack, and whose step `upgrade` updates it.
fn updated(options: [&str; 2], templates: [&str; 2]) -> Sandbox {
    let step = |id: &str, options: &str| {
        format!("\n  - {{id: {id}, stack: {{name: data, template: {id}.yaml, {options}}}}}")
    };
    let sandbox = sandbox(&[&step("data", options[0]), &step("upgrade", options[1])]);
    sandbox.write("data.yaml", templates[0]);
    sandbox.write("upgrade.yaml", &format!("{}{ADDITION}", templates[1]));
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox
}

#[test]
fn a_step_that_waits_its_turn_never_takes_the_others_empty_change_set_for_its_own() {
    let step = |id: &str, needs: &str, template: &str| {
        format!("\n  - {{id: {id}, needs: [{needs}], stack: {{name: data, template: {template}}}}}")
    };
    let same = step("same", "first", "stack.yaml");
    let more = step("more", "first", "more.yaml");
    let sandbox = sandbox(&[&step("first", "", "stack.yaml"), &same, &more]);
    sandbox
        .write("more.yaml", &QUEUE_TEMPLATE.replace("\nOutputs", &format!("{ADDITION}\nOutputs")));
    sandbox.quittance("run --id r --keep").exits(0);
    assert_eq!(sandbox.proxy.count("CreateChangeSet"), 3);
    assert!(status(&sandbox, "r")["resources"].to_string().contains("AWS::SNS::Topic"));
}

#[test]
fn keep_and_purge_count_whichever_step_has_them() {
    let (keep, purge) = ("keep: [Archive]", "purge: true");
    each_at_once([[purge, keep], [keep, purge]], |options| {
        let sandbox = updated(options, [ARCHIVE; 2]);
        sandbox.quittance("teardown r").exits(0).says("kept by `keep`");
        assert_left(&sandbox, &["bucket/NS"]);
    });
}

#[test]
fn keep_takes_the_whole_path_to_a_nested_member() {
    let nest = |id: &str| {
        format!(
            "Resources:\n  {id}: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: 'https://s3.amazonaws.com/NS-templates/{id}'}}}}"
        )
    };
    let sandbox = with_stack("", "purge: true, keep: [Outer/Inner/Archive]", &nest("Outer"));
    for (key, body) in [("", ""), ("/Outer", &nest("Inner")), ("/Inner", ARCHIVE)] {
        sandbox.aws.rest(
            "s3",
            "PUT",
            &sandbox.fill(&format!("/NS-templates{key}")),
            &sandbox.fill(body),
        );
    }
    sandbox.quittance("run --id r --keep").exits(0);
    let preview = sandbox.quittance("teardown r --dry-run --json").exits(0).json();
    assert_eq!([&sandbox.name, "logs"].map(|it| dry_run_action(&preview, it)), ["keep", "delete"]);
}

#[test]
fn the_ssm_paths_of_an_update_count() {
    let sandbox =
        updated(["", "ssm_paths: [/app]"], ["Resources:\n  Q: {Type: AWS::SQS::Queue}"; 2]);
    let parameter = json!({"Name": "/app/written", "Type": "String", "Value": "v"});
    sandbox.aws.json("ssm", "PutParameter", &parameter);
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn the_latest_template_decides_whether_a_snapshot_is_left() {
    let [plain, snapshot] = ["", "DeletionPolicy: Snapshot,"].map(|it| BUS.replace("POLICY", it));
    let sandbox = updated(["", ""], [&plain, &snapshot]);
    let status = sandbox.quittance("teardown r --json").exits(3).json();
    assert_eq!(fate(&status, "snapshot of bus").0, "residue");
    updated(["", ""], [&snapshot, &plain]).quittance("teardown r").exits(0).never_says("snapshot");
}

#[test]
fn a_template_that_cannot_be_read_does_not_pass_for_one_without_policies() {
    let sandbox = with_stack("", "", &BUS.replace("POLICY", ""));
    sandbox.proxy.always("GetTemplate", Fault::replace("Resources:", "Resources: ["));
    for action in ["ListStackResources", "DescribeStackEvents"] {
        sandbox
            .proxy
            .always(action, Fault::replace("AWS::Events::EventBus", "AWS::Redshift::Cluster"));
    }
    sandbox.quittance("run").exits(3).says("snapshot of bus").says("policy could not be read");
}

#[test]
fn a_dry_run_says_what_the_teardown_then_does() {
    for (purge, logs) in [("purge: true", "delete"), ("", "retain")] {
        let sandbox = updated([purge, "keep: [Archive]"], [ARCHIVE; 2]);
        let preview = sandbox.quittance("teardown r --dry-run --json").exits(0).json();
        let action = |name: &str| dry_run_action(&preview, name);
        assert_eq!([&sandbox.name, "logs", "queue"].map(action), ["keep", logs, "delete"]);
        sandbox.quittance("teardown r");
        let left =
            if purge.is_empty() { &["bucket/NS", "log-group/logs"][..] } else { &["bucket/NS"] };
        assert_left(&sandbox, left);
    }
}

pub fn dry_run_action(preview: &serde_json::Value, name: &str) -> String {
    let steps = preview["steps"].as_array().unwrap().iter();
    let mut resources = steps.flat_map(|step| step["resources"].as_array().unwrap());
    let resource = resources.find(|it| it["name"].as_str().unwrap().ends_with(name));
    resource.unwrap_or_else(|| panic!("{name}: {preview:#}"))["action"].as_str().unwrap().into()
}
