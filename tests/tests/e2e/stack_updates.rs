//! The settings that no change set carries, and the ways on for a stack that cannot be updated.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, elements};
use serde_json::json;

use crate::world::*;

fn setting(name: &str, value: &str) -> String {
    format!(
        "{name}: {{Type: AWS::SSM::Parameter, Properties: {{Name: /{name}, Type: String, Value: {value}}}}}"
    )
}

fn set_options(sandbox: &Sandbox, options: &str) {
    write_run_file(
        sandbox,
        "quittance.yaml",
        "",
        &[&STACK.replace("yaml}", &format!("yaml, {options}}}"))],
    );
}

#[test]
fn a_stack_policy_is_set_and_is_lifted_when_the_files_drop_it() {
    let sandbox = with_stack("", "parameters_file: settings.json", QUEUE_TEMPLATE);
    let policy = json!({"Statement": [{"Effect": "Deny", "Action": "Update:Replace", "Principal": "*", "Resource": "*"}]});
    let policy_after = |settings: serde_json::Value| {
        sandbox.write("settings.json", &settings.to_string());
        sandbox.quittance("up e --dry-run").exits(0).never_says("unchanged");
        sandbox.quittance("up e").exits(0);
        sandbox.quittance("up e --dry-run").exits(0).says("unchanged");
        elements(
            &sandbox.aws.query("cloudformation", "GetStackPolicy", &[("StackName", "data-e-1")]),
            "StackPolicyBody",
        )
        .concat()
    };
    assert!(policy_after(json!({"Parameters": {}, "StackPolicy": policy})).contains("Deny"));
    assert!(!policy_after(json!({"Parameters": {}})).contains("Deny"));
}

#[test]
fn a_failed_rollback_is_continued_before_the_next_update() {
    let sandbox = with_stack("", "", &format!("Resources: {{{}}}", setting("A", "one")));
    sandbox.quittance("up e").exits(0);
    let is_stuck = Arc::new(AtomicBool::new(true));
    let stuck = is_stuck.clone();
    sandbox.proxy.rule(move |call| match &*call.action {
        _ if !stuck.load(Ordering::SeqCst) => None,
        "DescribeStacks" => Some(Fault::replace("CREATE_COMPLETE", "UPDATE_ROLLBACK_FAILED")),
        "CreateChangeSet" => Some(Fault::Error(400, "ValidationError", "it is in UPDATE_ROLLBACK_FAILED state".into())),
        "ContinueUpdateRollback" => {
            stuck.store(false, Ordering::SeqCst);
            Some(Fault::Reply(200, "<ContinueUpdateRollbackResponse><ContinueUpdateRollbackResult/></ContinueUpdateRollbackResponse>".into()))
        }
        _ => None,
    });
    sandbox.write("stack.yaml", &format!("Resources: {{{}}}", setting("A", "two")));
    sandbox.quittance("up e --dry-run").exits(0).says("failed rollback");
    sandbox.quittance("up e").exits(0);
    assert!(!is_stuck.load(Ordering::SeqCst));
    assert_eq!(
        sandbox.aws.json("ssm", "GetParameter", &json!({"Name": "/A"}))["Parameter"]["Value"],
        "two"
    );
}

#[test]
fn an_export_can_be_dropped_together_with_its_importer() {
    let step = |id| format!("\n  - {{id: {id}, stack: {{name: {id}, template: {id}.yaml}}}}");
    let sandbox = sandbox(&[&step("exporter"), &step("importer")]);
    let exports = "Outputs: {X: {Value: v, Export: {Name: x}}}";
    sandbox.write("exporter.yaml", &format!("Resources: {{{}}}\n{exports}", setting("A", "one")));
    sandbox.write(
        "importer.yaml",
        &format!("Resources: {{{}}}", setting("B", "{Fn::ImportValue: x}")),
    );
    sandbox.quittance("up e").exits(0);
    sandbox.proxy.forget();
    write_run_file(&sandbox, "quittance.yaml", "", &[&step("exporter")]);
    sandbox.write("exporter.yaml", &format!("Resources: {{{}}}", setting("A", "two")));
    sandbox.quittance("up e").exits(0);
    assert_order(&sandbox, "DeleteStack", "ExecuteChangeSet");
}

#[test]
fn a_dropped_role_fails_the_step_since_nothing_takes_it_off() {
    let sandbox = with_stack("", "role: 'arn:aws:iam::ACCOUNT:role/deployer'", QUEUE_TEMPLATE);
    sandbox.aws.query(
        "iam",
        "CreateRole",
        &[("RoleName", "deployer"), ("AssumeRolePolicyDocument", "{}")],
    );
    sandbox.quittance("up e").exits(0);
    set_options(&sandbox, "");
    sandbox.quittance("up e").exits(1).says("cannot take off a stack");
}
