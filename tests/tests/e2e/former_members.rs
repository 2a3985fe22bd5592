//! Members that only a stack's events show, and members that come back.

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, elements};
use serde_json::json;

use crate::world::*;

const ROLE: &str = "
  Role: {Type: AWS::IAM::Role, DeletionPolicy: Retain, Properties: {RoleName: left, AssumeRolePolicyDocument: {}}}
  Bus: {Type: AWS::Events::EventBus, DeletionPolicy: Retain, Properties: {Name: bus}}
  Taken: {Type: AWS::SSM::Parameter, DependsOn: [Role, Bus], Properties: {Name: /taken, Type: String, Value: ours}}
Outputs:";

#[test]
fn what_a_failed_creation_or_update_retains_is_residue_and_goes_with_purge() {
    each_at_once(
        [(true, ""), (true, "purge: true"), (false, ""), (false, "purge: true")],
        |(updates, options)| {
            let failing = format!(
                "\n  - {{id: next, stack: {{name: data-r, template: next.yaml, {options}}}}}"
            );
            let sandbox = sandbox(&[if updates { STACK } else { "" }, &failing]);
            sandbox.write("next.yaml", &QUEUE_TEMPLATE.replace("\nOutputs:", ROLE));
            sandbox.aws.json(
                "ssm",
                "PutParameter",
                &json!({"Name": "/taken", "Type": "String", "Value": "theirs"}),
            );
            let purges = !options.is_empty();
            let status =
                sandbox.quittance("run --id r --json").exits(if purges { 1 } else { 3 }).json();
            assert_eq!(
                ["left", "bus"].map(|it| fate(&status, it).0),
                [if purges { "absent" } else { "owned" }; 2]
            );
            assert_eq!(
                sandbox.aws.try_query("iam", "GetRole", &[("RoleName", "left")]).is_err(),
                purges
            );
            assert_left(&sandbox, &["parameter//taken"]);
        },
    );
}

#[test]
fn what_someone_elses_update_added_and_let_go_of_is_residue() {
    let sandbox = held("", QUEUE_TEMPLATE);
    let added = "\n  Logs: {Type: AWS::Logs::LogGroup, DeletionPolicy: Retain, Properties: {LogGroupName: left}}\nOutputs:";
    for template in [&QUEUE_TEMPLATE.replace("\nOutputs:", added), QUEUE_TEMPLATE] {
        sandbox.aws.query(
            "cloudformation",
            "UpdateStack",
            &[("StackName", "data-r"), ("TemplateBody", template)],
        );
        quittance_lab::eventually("it is updated", || {
            sandbox.aws.stack_status("data-r").unwrap() == "UPDATE_COMPLETE"
        });
    }
    let status = sandbox.quittance("teardown r --json").exits(3).json();
    assert!(fate(&status, "left").1.starts_with("it outlived its stack"), "{status:#}");
}

#[test]
fn the_event_of_another_resource_with_the_same_logical_id_shows_no_absence() {
    let sandbox = with_stack(
        "",
        "",
        "Resources:\n  Bus: {Type: AWS::Events::EventBus, DeletionPolicy: Retain, Properties: {Name: bus}}",
    );
    sandbox.proxy.harsh().withhold("cloudformation:GetResource");
    let members = ["", "other-bus"].map(|id| ("Bus", "AWS::Events::EventBus", id));
    with_events(&sandbox, &members, "DELETE_COMPLETE", "");
    sandbox.quittance("run --id r").exits(3).says("it outlived its stack");
}

/// Shows events that the emulator cannot be made to give. A member is its logical id, type and id.
fn with_events(sandbox: &Sandbox, members: &[(&str, &str, &str)], status: &str, reason: &str) {
    let events = String::from_iter(members.iter().map(|(logical_id, kind, id)| {
        format!("<member><LogicalResourceId>{logical_id}</LogicalResourceId><PhysicalResourceId>{id}</PhysicalResourceId><StackId>s</StackId>\
            <ResourceType>{kind}</ResourceType><ResourceStatus>{status}</ResourceStatus><ResourceStatusReason>{reason}</ResourceStatusReason></member>")
    }));
    let rewrite =
        move |reply: String| reply.replace("<StackEvents>", &format!("<StackEvents>{events}"));
    sandbox.proxy.always("DescribeStackEvents", Fault::rewrite(rewrite));
}

#[test]
fn what_a_stack_imported_is_never_purged() {
    let sandbox = held("purge: true", QUEUE_TEMPLATE);
    let made = sandbox.aws.query("ec2", "CreateInternetGateway", &[]);
    let gateway = elements(&made, "internetGatewayId").remove(0);
    let topic =
        elements(&sandbox.aws.query("sns", "CreateTopic", &[("Name", "theirs")]), "TopicArn")
            .remove(0);
    let members =
        [("Gateway", "AWS::EC2::InternetGateway", &*gateway), ("Topic", "AWS::SNS::Topic", &topic)];
    with_events(&sandbox, &members, "IMPORT_ROLLBACK_COMPLETE", "");
    sandbox.quittance("teardown r").exits(0);
    assert!(sandbox.aws.query("ec2", "DescribeInternetGateways", &[]).contains(&gateway));
    assert!(sandbox.aws.query("sns", "ListTopics", &[]).contains(&topic));
}

#[test]
fn what_a_refactor_moved_to_another_stack_is_named_and_never_purged() {
    let sandbox = held(
        "purge: true",
        "Resources:\n  Queue: {Type: AWS::SQS::Queue, DeletionPolicy: Retain, Properties: {QueueName: moved}}",
    );
    let members =
        sandbox.aws.query("cloudformation", "ListStackResources", &[("StackName", "data-r")]);
    let url = elements(&members, "PhysicalResourceId").remove(0);
    sandbox.proxy.always("ListStackResources", Fault::replace("PhysicalResourceId", "Omitted"));
    with_events(&sandbox, &[("Queue", "AWS::SQS::Queue", &url)], "EXPORT_COMPLETE", "");
    sandbox.quittance("teardown r").exits(3).says("a refactor has moved it to another stack");
    assert_left(&sandbox, &["queue/moved"]);
}

#[test]
fn the_log_group_of_a_member_whose_name_was_taken_is_its_owners() {
    let sandbox = held("purge: true", QUEUE_TEMPLATE);
    log_group(&sandbox.aws, "/aws/codebuild/theirs");
    let members = [("Project", "AWS::CodeBuild::Project", "theirs")];
    with_events(&sandbox, &members, "CREATE_FAILED", "Project already exists");
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(sandbox.aws.log_groups(), ["/aws/codebuild/theirs"]);
}

#[test]
fn a_cdk_cluster_that_failed_to_be_made_is_not_looked_for_under_its_marker() {
    let sandbox = held("", QUEUE_TEMPLATE);
    let marker = "AWSCDK::CustomResourceProviderFramework::CREATE_FAILED";
    with_events(
        &sandbox,
        &[("Cluster", "Custom::AWSCDK-EKS-Cluster", marker)],
        "DELETE_COMPLETE",
        "",
    );
    sandbox.quittance("teardown r").exits(0);
    assert!(!sandbox.proxy.applied().iter().any(|it| it.mentions("AWSCDK")));
}

#[test]
fn a_member_log_group_that_a_late_line_makes_again_is_residue() {
    let template =
        "Resources:\n  Logs: {Type: AWS::Logs::LogGroup, Properties: {LogGroupName: app}}";
    for cue in ["teardown started", "absent: AWS::Logs::LogGroup"] {
        let sandbox = with_stack("settle: 5s", "", template);
        let mut running = sandbox.spawn("run --id r -v");
        running.await_line(cue);
        quittance_lab::eventually("the group is gone", || sandbox.aws.log_groups().is_empty());
        log_group(&sandbox.aws, "app");
        running.wait().exits(3).says("it came back just after it was deleted");
        sandbox.aws.json("logs", "DeleteLogGroup", &json!({"logGroupName": "app"}));
        sandbox.quittance("teardown r").exits(0);
    }
}
