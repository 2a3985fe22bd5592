//! `stack` steps, which only ever go through a prepared change set.

use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::world::*;

const UPDATE: &str = "
  - id: upgrade
    stack: {name: 'data-${{ run.id }}', template: next.yaml}";
const FAILING: &str = "
Resources:
  Taken: {Type: AWS::SSM::Parameter, Properties: {Name: /taken, Type: String, Value: ours}}";

fn take_the_name(sandbox: &quittance_lab::Sandbox) {
    sandbox.aws.json(
        "ssm",
        "PutParameter",
        &json!({"Name": "/taken", "Type": "String", "Value": "theirs"}),
    );
}

#[test]
fn two_regions_an_export_and_a_cluster_end_clean() {
    let sandbox = sandbox(&[]);
    sandbox.copy_example("checkout");
    let held = sandbox.quittance("run --id NS --keep --json").exits(0).json();
    assert_eq!(held["state"], "held");
    assert_eq!(sandbox.aws.stacks().len(), 2);
    assert_eq!(sandbox.aws.in_region("us-west-2").stacks().len(), 1);
    let status = sandbox.quittance("teardown NS --json").exits(0).json();
    assert_eq!(
        [&status["state"], &status["outcome"], &status["verdict"]],
        ["closed", "passed", "clean"]
    );
    for kind in [
        "AWS::S3::Bucket",
        "AWS::Logs::LogGroup",
        "Namespace",
        "Deployment.apps",
        "Job.batch",
        "Pod",
    ] {
        assert!(
            status["resources"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["kind"] == kind && it["state"] == "absent"),
            "{kind}"
        );
    }
    assert_clean(&sandbox, "NS");
    assert_eq!(sandbox.aws.in_region("us-west-2").contents(), [""; 0]);
    assert!(sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/checkout-NS")).is_none());
    let definition =
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/coupons.NS.example.com";
    assert!(sandbox.cluster.get(&sandbox.fill(definition)).is_none());
    assert_eq!(sandbox.proxy.count("CreateStack"), 0);
}

#[test]
fn an_update_and_a_no_op_go_through_change_sets_that_are_recorded() {
    let sandbox = sandbox(&[STACK, UPDATE, &UPDATE.replace("upgrade", "again")]);
    sandbox.write(
        "next.yaml",
        &QUEUE_TEMPLATE.replace("Outputs:", "  Logs: {Type: AWS::Logs::LogGroup}\nOutputs:"),
    );
    sandbox.quittance("run --id r").exits(0);
    assert_eq!(
        [sandbox.proxy.count("CreateChangeSet"), sandbox.proxy.count("ExecuteChangeSet")],
        [3, 2]
    );
    let report = sandbox.quittance("report r --format json").exits(0).json();
    let change_sets = report["change_sets"].as_array().unwrap();
    let summary: Vec<_> = change_sets
        .iter()
        .map(|it| (it["type"].as_str().unwrap(), it["changes"].as_array().unwrap().len()))
        .collect();
    assert_eq!(summary, [("CREATE", 1), ("UPDATE", 1), ("UPDATE", 0)]);
    assert_eq!(change_sets[0]["template_digest"], quittance_ledger::digest(QUEUE_TEMPLATE));
    assert!(
        status(&sandbox, "r")["resources"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["step"] == "data")
    );
    assert_clean(&sandbox, "r");
}

#[test]
fn a_rollback_shows_its_root_cause_and_not_the_cascade() {
    let sandbox = sandbox(&[STACK, JOB]);
    take_the_name(&sandbox);
    sandbox.write("stack.yaml", FAILING);
    let cascade = "<StackEvents><member><LogicalResourceId>Other</LogicalResourceId><StackId>s</StackId>\
        <ResourceStatus>CREATE_FAILED</ResourceStatus><ResourceStatusReason>Resource creation cancelled</ResourceStatusReason></member>";
    sandbox.proxy.always("DescribeStackEvents", Fault::replace("<StackEvents>", cascade));
    sandbox
        .quittance("run --id r")
        .exits(1)
        .says("ROLLBACK_COMPLETE: Taken (AWS::SSM::Parameter) CREATE_FAILED")
        .never_says("cancelled");
    assert_eq!(sandbox.proxy.count("POST jobs"), 0);
    assert_left(&sandbox, &["parameter//taken"]);
}

#[test]
fn a_failed_update_rolls_back_and_the_stack_is_still_torn_down() {
    let sandbox = sandbox(&[STACK, UPDATE]);
    take_the_name(&sandbox);
    sandbox.write("next.yaml", FAILING);
    sandbox
        .quittance("run --id r --discard Queue")
        .exits(1)
        .says("UPDATE_ROLLBACK_COMPLETE: Taken");
    assert_left(&sandbox, &["parameter//taken"]);
}

#[test]
fn a_retry_removes_the_stack_that_failed_to_create() {
    let sandbox = sandbox(&[STACK, "\n    retries: 1"]);
    take_the_name(&sandbox);
    sandbox.write("stack.yaml", FAILING);
    let aws = sandbox.aws.clone();
    sandbox.proxy.rule(move |call| {
        _ = (call.action == "DeleteStack")
            .then(|| aws.try_json("ssm", "DeleteParameter", &json!({"Name": "/taken"})));
        None
    });
    sandbox.quittance("run --id r").exits(0).says("attempt 2");
    assert_clean(&sandbox, "r");
}

#[test]
fn a_change_set_that_fails_or_imports_leaves_no_placeholder() {
    let failed = Fault::rewrite(|it| {
        it.replace(">CREATE_COMPLETE<", ">FAILED<").replace(">AVAILABLE<", ">UNAVAILABLE<")
    });
    for (fault, reason) in
        [(failed, "cannot be used"), (Fault::replace(">Add<", ">Import<"), "imports Queue")]
    {
        let sandbox = sandbox(&[STACK]);
        sandbox.proxy.always("DescribeChangeSet", fault);
        sandbox.quittance("run --id r").exits(1).says(reason);
        assert_eq!(sandbox.proxy.changes(), ["CreateChangeSet", "DeleteStack"]);
        assert_clean(&sandbox, "r");
    }
}

#[test]
fn a_change_set_that_fails_early_validation_gives_the_cause() {
    let sandbox = sandbox(&[STACK]);
    let failed = |it: String| {
        it.replace(">CREATE_COMPLETE<", ">FAILED<").replace(">AVAILABLE<", ">UNAVAILABLE<")
    };
    sandbox.proxy.always("DescribeChangeSet", Fault::rewrite(failed));
    let event = "<OperationEvents><member><ValidationPath>/Resources/Queue</ValidationPath>\
        <ValidationStatusReason>Unsupported property [Nmae]</ValidationStatusReason></member>";
    sandbox.proxy.always("DescribeEvents", Fault::replace("<OperationEvents>", event));
    sandbox.quittance("run --id r").exits(1).says("/Resources/Queue: Unsupported property [Nmae]");
    assert_clean(&sandbox, "r");
}

#[test]
fn a_change_set_in_another_account_is_not_executed() {
    let sandbox = sandbox(&[STACK]);
    let account = sandbox.aws.account.clone();
    sandbox.proxy.always(
        "DescribeChangeSet",
        Fault::rewrite(move |it| it.replace(&account, "999999999999")),
    );
    sandbox.quittance("run --id r").exits(1).says("not in the expected account");
    assert_eq!(sandbox.proxy.count("ExecuteChangeSet"), 0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_long_wait_shows_the_latest_event_and_ends_at_the_timeout() {
    let sandbox = sandbox(&[STACK, "\n    timeout: 12s"]);
    sandbox
        .proxy
        .always("DescribeStacks", Fault::replace(">CREATE_COMPLETE<", ">ROLLBACK_IN_PROGRESS<"));
    let mut running = sandbox.spawn("run --id r");
    running.await_line("data is waiting for AWS::CloudFormation::Stack data-r: data-r (AWS::CloudFormation::Stack) CREATE_COMPLETE");
    running.await_line("after 12s it is still waiting");
    assert_eq!(
        sandbox.proxy.count("DeleteStack"),
        0,
        "a rollback settles before the stack is deleted"
    );
    sandbox.proxy.heal();
    running.wait().exits(1);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_large_template_goes_through_a_claimed_object_or_is_refused() {
    let sandbox = sandbox(&[STACK]);
    sandbox.write("stack.yaml", &format!("{QUEUE_TEMPLATE}{}", "# padding\n".repeat(6000)));
    sandbox.quittance("run --id r").exits(2).says("quittance.yaml:7").says("template_bucket");
    sandbox.aws.rest("s3", "PUT", &sandbox.fill("/NS"), "");
    sandbox.aws.rest(
        "s3",
        "PUT",
        &sandbox.fill("/NS?versioning"),
        "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>",
    );
    write_run_file(
        &sandbox,
        "quittance.yaml",
        "",
        &[&STACK.replace("yaml}", "yaml, template_bucket: NS}")],
    );
    let status = sandbox.quittance("run --id r --json").exits(0).json();
    assert_eq!(fate(&status, ".template").0, "absent");
    assert!(!sandbox.aws.rest("s3", "GET", &sandbox.fill("/NS?versions"), "").contains("<Key>"));
}

#[test]
fn a_transform_is_expanded_and_its_members_are_judged() {
    let sandbox =
        sandbox(&[&STACK.replace("yaml}", "yaml, capabilities: [CAPABILITY_AUTO_EXPAND]}")]);
    let template = "
Transform: AWS::LanguageExtensions
Resources:
  Fn::ForEach::Queues:
    - Name
    - [One, Two]
    - Queue${Name}: {Type: AWS::SQS::Queue, Properties: {QueueName: !Ref Name}}";
    sandbox.write("stack.yaml", template);
    let status = sandbox.quittance("run --id r --json").exits(0).json();
    assert_eq!([fate(&status, "One").0, fate(&status, "Two").0], ["absent"; 2]);
}

#[test]
fn plan_shows_order_collisions_and_what_is_retained_and_changes_nothing() {
    let sandbox = sandbox(&[STACK, JOB]);
    sandbox.write(
        "stack.yaml",
        "Resources:\n  Audit: {Type: AWS::S3::Bucket, DeletionPolicy: Retain}",
    );
    let plan = sandbox
        .quittance("plan --id r")
        .exits(0)
        .says("step app (kubernetes, needs data)")
        .says(&sandbox.aws.account);
    assert!(
        plan.stdout.lines().any(|line| line.contains("retain") && line.contains("data-r/Audit")),
        "{plan}"
    );
    sandbox.aws.create_stack("data-r", QUEUE_TEMPLATE, &[]);
    sandbox.quittance("plan --id r").exits(2).says("collides");
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
    let calls = sandbox.proxy.applied().len();
    sandbox.quittance("plan --id r --offline").exits(0);
    assert_eq!(sandbox.proxy.applied().len(), calls);
    assert!(!sandbox.path(".quittance").exists());
}
