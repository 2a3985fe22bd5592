//! What stops a stack's deletion, and how it is cleared.

use std::sync::atomic::{AtomicBool, Ordering};

use quittance_lab::proxy::{Call, Fault};
use quittance_lab::{Sandbox, elements};
use serde_json::json;

use crate::world::*;

const VPC: &str = "Resources:\n  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}";

fn member(sandbox: &Sandbox, kind: &str) -> String {
    let status = status(sandbox, "r");
    status["resources"].as_array().unwrap().iter().find(|it| it["kind"] == kind).unwrap()["name"]
        .as_str()
        .unwrap()
        .into()
}

/// Makes `DeleteStack` end in `DELETE_FAILED` while `blocked`, where the emulator would carry on.
fn fail_deletion_while(sandbox: &Sandbox, blocked: impl Fn() -> bool + Send + Sync + 'static) {
    let failed = AtomicBool::new(false);
    sandbox.proxy.rule(move |call: &Call| match &*call.action {
        "DeleteStack" => {
            failed.store(blocked(), Ordering::SeqCst);
            failed
                .load(Ordering::SeqCst)
                .then(|| Fault::Reply(200, "<DeleteStackResponse/>".into()))
        }
        "DescribeStacks" if failed.load(Ordering::SeqCst) => {
            Some(Fault::replace(">CREATE_COMPLETE<", ">DELETE_FAILED<"))
        }
        _ => None,
    });
}

#[test]
fn purge_removes_every_version_past_a_thousand_and_a_late_write() {
    let template = "Resources:\n  Data: {Type: AWS::S3::Bucket, DeletionPolicy: Retain, Properties: {BucketName: NS, VersioningConfiguration: {Status: Enabled}}}";
    let sandbox = held("purge: true", template);
    for index in 0..1010 {
        sandbox.aws.rest(
            "s3",
            if index % 10 == 9 { "DELETE" } else { "PUT" },
            &format!("/{}/key{}", sandbox.name, index / 10),
            "",
        );
    }
    let (aws, key, written) =
        (sandbox.aws.clone(), sandbox.fill("/NS/late"), AtomicBool::new(false));
    sandbox.proxy.rule(move |call| {
        (call.action == "DELETE s3" && !written.swap(true, Ordering::SeqCst))
            .then(|| aws.rest("s3", "PUT", &key, "x"))
            .and(None)
    });
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(sandbox.proxy.count("POST s3"), 3);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_full_repository_needs_purge_and_the_remedy_is_named() {
    for (options, code) in [("", 3), ("purge: true", 0)] {
        let sandbox = held(
            options,
            "Resources:\n  Images: {Type: AWS::ECR::Repository, Properties: {RepositoryName: app}}",
        );
        sandbox.aws.json(
            "ecr",
            "PutImage",
            &json!({"repositoryName": "app", "imageTag": "1", "imageManifest": "{}"}),
        );
        let ran = sandbox.quittance("teardown r").exits(code);
        if code == 3 {
            ran.says("Images (AWS::ECR::Repository) DELETE_FAILED")
                .says("`purge: true` on the step");
            assert_eq!(
                [sandbox.proxy.count("DeleteStack"), sandbox.proxy.count("BatchDeleteImage")],
                [3, 0]
            );
        }
    }
}

#[test]
fn purge_deletes_recovery_points() {
    let sandbox = held(
        "purge: true",
        "Resources:\n  Vault: {Type: AWS::Backup::BackupVault, Properties: {BackupVaultName: vault}}",
    );
    let deleted = std::sync::Arc::new(AtomicBool::new(false));
    let seen = deleted.clone();
    sandbox.proxy.rule(move |call| {
        let gone = call.path.contains("/recovery-points").then(|| seen.fetch_or(call.method == "DELETE", Ordering::SeqCst))?;
        Some(Fault::Reply(200, json!({"RecoveryPoints": if gone { json!([]) } else { json!([{"RecoveryPointArn": "arn:point"}]) }}).to_string()))
    });
    fail_deletion_while(&sandbox, move || !deleted.load(Ordering::SeqCst));
    sandbox.quittance("teardown r").exits(0);
}

#[test]
fn purge_takes_our_role_out_of_a_strangers_profile_and_leaves_the_profile() {
    let sandbox = held(
        "purge: true",
        "Resources:\n  Role: {Type: AWS::IAM::Role, Properties: {RoleName: node, AssumeRolePolicyDocument: {}}}",
    );
    let profile = [("InstanceProfileName", "theirs"), ("RoleName", "node")];
    sandbox.aws.query("iam", "CreateInstanceProfile", &profile);
    sandbox.aws.query("iam", "AddRoleToInstanceProfile", &profile);
    let aws = sandbox.aws.clone();
    fail_deletion_while(&sandbox, move || {
        aws.query("iam", "GetInstanceProfile", &profile).contains("<RoleName>")
    });
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(sandbox.proxy.count("RemoveRoleFromInstanceProfile"), 1);
    assert!(sandbox.aws.query("iam", "GetInstanceProfile", &profile).contains("theirs"));
}

/// A held VPC that cannot be deleted while it is occupied, and the id of its subnet.
fn vpc_with_subnet() -> (Sandbox, String) {
    let sandbox = held(
        "",
        &format!(
            "{VPC}\n  Subnet: {{Type: AWS::EC2::Subnet, Properties: {{VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24}}}}"
        ),
    );
    let subnet = member(&sandbox, "AWS::EC2::Subnet");
    let aws = sandbox.aws.clone();
    let occupied = move |action, word| aws.query("ec2", action, &[]).contains(word);
    fail_deletion_while(&sandbox, move || {
        occupied("DescribeInstances", ">running<")
            || occupied("DescribeNetworkInterfaces", ">available<")
    });
    (sandbox, subnet)
}

fn launch(sandbox: &Sandbox, subnet: &str, tag: (&str, &str)) -> String {
    let tags = [
        ("TagSpecification.1.ResourceType", "instance"),
        ("TagSpecification.1.Tag.1.Key", tag.0),
        ("TagSpecification.1.Tag.1.Value", tag.1),
    ];
    let fields = [("ImageId", "ami-1"), ("MinCount", "1"), ("MaxCount", "1"), ("SubnetId", subnet)];
    elements(
        &sandbox.aws.query("ec2", "RunInstances", &[&fields[..], &tags].concat()),
        "instanceId",
    )
    .remove(0)
}

#[test]
fn marked_instances_and_detached_interfaces_are_cleared_from_an_owned_vpc() {
    let (sandbox, subnet) = vpc_with_subnet();
    let described = sandbox.aws.query("cloudformation", "DescribeStacks", &[]);
    let uid = elements(&described, "Key")
        .into_iter()
        .zip(elements(&described, "Value"))
        .find(|it| it.0 == "quittance:run")
        .unwrap()
        .1;
    launch(&sandbox, &subnet, ("quittance:run", &uid));
    sandbox.aws.query("ec2", "CreateNetworkInterface", &[("SubnetId", &subnet)]);
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(
        [sandbox.proxy.count("TerminateInstances"), sandbox.proxy.count("DeleteNetworkInterface")],
        [1, 1]
    );
}

#[test]
fn a_strangers_instance_in_an_owned_vpc_is_named_and_survives() {
    let (sandbox, subnet) = vpc_with_subnet();
    let instance = launch(&sandbox, &subnet, ("Name", "theirs"));
    sandbox
        .quittance("teardown r")
        .exits(3)
        .says(&format!("{instance}, which is not this run's, is inside it"));
    assert_eq!(sandbox.proxy.count("TerminateInstances"), 0);
}

#[test]
fn a_detached_interface_that_is_marked_for_another_run_or_stack_survives() {
    let marks = [("quittance:run", "another"), ("aws:cloudformation:stack-id", "arn:theirs")];
    each_at_once(marks, |(key, value)| {
        let (sandbox, subnet) = vpc_with_subnet();
        sandbox.aws.query("ec2", "CreateNetworkInterface", &[("SubnetId", &subnet)]);
        // Only CloudFormation can write its own tags.
        let tagged = format!(
            "</networkInterfaceId><tagSet><item><key>{key}</key><value>{value}</value></item></tagSet>"
        );
        let rewrite = Fault::rewrite(move |reply| {
            let untagged = reply.replace("<tagSet/>", "").replace("<tagSet></tagSet>", "");
            untagged.replace("</networkInterfaceId>", &tagged)
        });
        sandbox.proxy.always("DescribeNetworkInterfaces", rewrite);
        sandbox.quittance("teardown r").exits(3).says("which is not this run's, is inside it");
        assert_eq!(sandbox.proxy.count("DeleteNetworkInterface"), 0);
    });
}

#[test]
fn purge_deletes_a_retained_member_that_blocks_its_stack_unless_it_is_kept() {
    let group = "Group: {Type: AWS::EC2::SecurityGroup, DeletionPolicy: Retain, Properties: {VpcId: !Ref Vpc, GroupDescription: blocker}}";
    for (options, code) in [("purge: true", 0), ("purge: true, keep: [Group]", 3), ("", 3)] {
        let sandbox = held(options, &format!("{VPC}\n  {group}"));
        let aws = sandbox.aws.clone();
        let blocked = move || aws.query("ec2", "DescribeSecurityGroups", &[]).contains("blocker");
        fail_deletion_while(&sandbox, blocked.clone());
        sandbox.quittance("teardown r").exits(code);
        assert_eq!([blocked(), sandbox.aws.stack_status("data-r").is_some()], [code == 3; 2]);
    }
}

#[test]
fn an_interface_that_a_service_manages_is_named_and_waited_for() {
    let (sandbox, subnet) = vpc_with_subnet();
    let id = elements(
        &sandbox.aws.query("ec2", "CreateNetworkInterface", &[("SubnetId", &subnet)]),
        "networkInterfaceId",
    )
    .remove(0);
    sandbox.proxy.always(
        "DescribeNetworkInterfaces",
        Fault::replace(
            "</networkInterfaceId>",
            "</networkInterfaceId><requesterManaged>true</requesterManaged>",
        ),
    );
    let mut running = sandbox.spawn("teardown r");
    running.await_line(&format!("{id} to be removed by its service"));
    sandbox.aws.query("ec2", "DeleteNetworkInterface", &[("NetworkInterfaceId", &id)]);
    running.wait().exits(0);
    assert_eq!(sandbox.proxy.count("DeleteNetworkInterface"), 0);
}

const EXPORTER: &str = "
Resources:
  Role: {Type: AWS::IAM::Role, Properties: {RoleName: deployer, AssumeRolePolicyDocument: {}}}
Outputs:
  Name: {Value: exported, Export: {Name: shared}}";
const IMPORTER: &str =
    "Resources:\n  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: !ImportValue shared}}";

#[test]
fn live_imports_and_execution_roles_override_needs() {
    let user = |id: &str, template: &str, options: &str| {
        format!("\n  - {{id: {id}, stack: {{name: user, template: {template}, {options}}}}}")
    };
    let by_import = [
        user("user", "stack.yaml", ""),
        STACK.replace("stack.yaml", "exporter.yaml"),
        user("upgrade", "importer.yaml", ""),
    ];
    let by_role = [
        user("user", "stack.yaml", "role: 'arn:aws:iam::ACCOUNT:role/deployer'"),
        by_import[1].clone(),
        String::new(),
    ];
    for steps in [by_import, by_role] {
        let sandbox = sandbox(&steps.each_ref().map(String::as_str));
        sandbox.write("exporter.yaml", EXPORTER);
        sandbox.write("importer.yaml", IMPORTER);
        sandbox.quittance("run --id r --discard Queue/user").exits(0);
        let deletions =
            sandbox.proxy.applied().into_iter().filter(|call| call.action == "DeleteStack");
        assert_eq!(
            deletions
                .map(|it| it.field("StackName").unwrap().contains("/user/"))
                .collect::<Vec<_>>(),
            [true, false]
        );
    }
}

#[test]
fn a_foreign_importer_or_termination_protection_stops_the_teardown_at_once() {
    let sandbox = held("", EXPORTER);
    sandbox.aws.create_stack("theirs", IMPORTER, &[]);
    sandbox
        .quittance("teardown r")
        .exits(3)
        .says("Stack theirs, which is not this run's, depends on it");
    sandbox.aws.delete_stack("theirs");
    sandbox.aws.query(
        "cloudformation",
        "UpdateTerminationProtection",
        &[("StackName", "data-r"), ("EnableTerminationProtection", "true")],
    );
    sandbox.quittance("teardown r").exits(3).says("termination protection");
    assert_eq!(sandbox.proxy.count("DeleteStack"), 0);
}
