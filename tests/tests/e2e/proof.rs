//! `DELETE_COMPLETE` is not a clean account: members, scans, exclusive accounts and `protect`.

use quittance_lab::elements;
use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::world::*;

/// One of each type that every scan lists and that the emulator's stacks can make.
const EVERYTHING: &str = r#"
Resources:
  Bucket: {POLICY Type: AWS::S3::Bucket}
  Table: {POLICY Type: AWS::DynamoDB::Table, Properties: {BillingMode: PAY_PER_REQUEST, AttributeDefinitions: [{AttributeName: id, AttributeType: S}], KeySchema: [{AttributeName: id, KeyType: HASH}]}}
  Queue: {POLICY Type: AWS::SQS::Queue}
  Topic: {POLICY Type: AWS::SNS::Topic}
  Logs: {POLICY Type: AWS::Logs::LogGroup}
  Images: {POLICY Type: AWS::ECR::Repository}
  Setting: {POLICY Type: AWS::SSM::Parameter, Properties: {Name: /app/setting, Type: String, Value: a}}
  Password: {POLICY Type: AWS::SecretsManager::Secret, Properties: {SecretString: a}}
  Role: {POLICY Type: AWS::IAM::Role, Properties: {AssumeRolePolicyDocument: {}, Policies: [{PolicyName: p, PolicyDocument: {Statement: []}}]}}
  Profile: {POLICY Type: AWS::IAM::InstanceProfile, Properties: {Roles: []}}
  Key: {POLICY Type: AWS::KMS::Key}
  Alias: {POLICY Type: AWS::KMS::Alias, Properties: {AliasName: alias/app, TargetKeyId: !Ref Key}}
  Vault: {POLICY Type: AWS::Backup::BackupVault, Properties: {BackupVaultName: vault}}
  Cluster: {POLICY Type: AWS::EKS::Cluster, Properties: {Name: cluster, RoleArn: role, ResourcesVpcConfig: {SubnetIds: []}}}
  Vpc: {POLICY Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Group: {POLICY Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: g, VpcId: !Ref Vpc}}
  Function: {POLICY Type: AWS::Lambda::Function, Properties: {Runtime: python3.12, Handler: a.b, Role: !GetAtt Role.Arn, Code: {ZipFile: x}}}
"#;

fn states(status: &serde_json::Value, state: &str) -> Vec<String> {
    let resources = status["resources"].as_array().unwrap().iter();
    resources
        .filter(|it| it["state"] == state)
        .map(|it| it["kind"].as_str().unwrap().into())
        .collect()
}

#[test]
fn each_common_type_confirms_a_deletion_and_a_key_is_an_exception() {
    let sandbox = with_stack("", "", &EVERYTHING.replace("POLICY", ""));
    let ran = sandbox
        .quittance("run --id r --json")
        .exits(0)
        .says("pending deletion")
        .never_says("own event");
    assert_eq!(states(&ran.json(), "excepted"), ["AWS::KMS::Key"]);
    assert!(states(&ran.json(), "absent").len() >= 17);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_retained_member_of_each_common_type_is_found_and_purge_deletes_it() {
    let retained = EVERYTHING.replace("POLICY", "DeletionPolicy: Retain,");
    let sandbox = with_stack("", "keep: [Bucket]", &retained);
    let status = sandbox
        .quittance("run --id r --json")
        .exits(3)
        .says("`purge: true` on the step deletes it")
        .json();
    assert_eq!(
        (states(&status, "owned").len(), states(&status, "excepted")),
        (16, vec!["AWS::S3::Bucket".into()]),
        "{status:#}"
    );
    assert_eq!(sandbox.proxy.changes(), ["CreateChangeSet", "ExecuteChangeSet", "DeleteStack"]);

    let sandbox = with_stack("", "purge: true", &retained);
    assert_eq!(
        states(&sandbox.quittance("run --id r --json").exits(0).json(), "excepted"),
        ["AWS::KMS::Key"]
    );
    assert_clean(&sandbox, "r");
}

#[test]
fn a_snapshot_made_on_deletion_is_reported() {
    let sandbox = with_stack(
        "",
        "",
        "Resources:\n  Bus: {Type: AWS::Events::EventBus, Properties: {Name: bus}}",
    );
    sandbox
        .proxy
        .always("GetTemplate", Fault::replace("{Type:", "{DeletionPolicy: Snapshot, Type:"));
    assert_eq!(
        fate(&sandbox.quittance("run --json").exits(3).json(), "snapshot of bus").0,
        "residue"
    );
}

#[test]
fn the_members_of_a_nested_stack_are_judged_too() {
    let nested = "Resources:\n  Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: 'https://s3.amazonaws.com/NS/child.yaml'}}";
    let sandbox = with_stack("", "", nested);
    sandbox.aws.rest("s3", "PUT", &sandbox.fill("/NS"), "");
    sandbox.aws.rest(
        "s3",
        "PUT",
        &sandbox.fill("/NS/child.yaml"),
        "Resources:\n  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: deep}}",
    );
    assert_eq!(fate(&sandbox.quittance("run --json").exits(0).json(), "deep").0, "absent");
}

#[test]
fn a_candidate_from_the_tagging_api_proves_nothing_by_itself() {
    for (arn, code, verdict) in [
        ("sqs:us-east-1:ACCOUNT:long-gone", 0, "clean"),
        ("kinesis:us-east-1:ACCOUNT:stream/s", 3, "unproven"),
    ] {
        let sandbox = sandbox(&[STACK]);
        crate::other_types::deny_the_rows(&sandbox);
        sandbox.quittance("run --id r --keep").exits(0);
        let described = sandbox.aws.query("cloudformation", "DescribeStacks", &[]);
        let tags: Vec<_> = elements(&described, "Key")
            .into_iter()
            .zip(elements(&described, "Value"))
            .map(|it| json!({"Key": it.0, "Value": it.1}))
            .collect();
        let stale = json!({"ResourceTagMappingList": [{"ResourceARN": sandbox.fill(&format!("arn:aws:{arn}")), "Tags": tags}]});
        sandbox.proxy.always("GetResources", Fault::Reply(200, stale.to_string()));
        assert_eq!(sandbox.quittance("teardown r --json").exits(code).json()["verdict"], verdict);
    }
}

#[test]
fn in_an_exclusive_account_anything_new_is_residue_and_the_baseline_is_never_retaken() {
    let sandbox = sandbox_with("aws: {exclusive: true, ignore: ['/tolerated/*']}", &[STACK]);
    let make =
        |name: &str| sandbox.aws.json("logs", "CreateLogGroup", &json!({"logGroupName": name}));
    make("/before");
    sandbox.proxy.once("ExecuteChangeSet", Fault::KillAfter);
    sandbox.quittance("run --id r").was_killed();
    make("/tolerated/one");
    make("/new");
    let status = sandbox.quittance("resume r --json").exits(3).json();
    assert_eq!(
        (states(&status, "residue").len(), fate(&status, "/new").0),
        (1, "residue".into()),
        "{status:#}"
    );
    assert_eq!(sandbox.proxy.count("DeleteLogGroup"), 0);
    sandbox.aws.json("logs", "DeleteLogGroup", &json!({"logGroupName": "/new"}));
    sandbox.quittance("prove r").exits(0);
}

#[test]
fn a_protected_stack_must_be_unchanged() {
    let sandbox = sandbox_with("aws: {protect: [shared]}", &[STACK]);
    sandbox.quittance("run --id r").exits(2).says("there is no stack shared");
    sandbox.aws.create_stack("shared", QUEUE_TEMPLATE, &[]);
    sandbox.quittance("run --id r").exits(0);
    let protect = |on| {
        sandbox.aws.query(
            "cloudformation",
            "UpdateTerminationProtection",
            &[("StackName", "shared"), ("EnableTerminationProtection", on)],
        )
    };
    protect("true");
    sandbox.quittance("prove r").exits(3).says("these have changed: protection");
    protect("false");
    sandbox.quittance("prove r").exits(0);
    sandbox.aws.delete_stack("shared");
    sandbox
        .quittance("prove r")
        .exits(3)
        .says("arn, members, outputs, parameters, protection, status, tags, template");
}

#[test]
fn the_whole_account_is_answered_for_whichever_ledger_a_run_is_in() {
    let sandbox = sandbox_with(
        "aws: {require_clean: true}\nclusters: {main: {namespaces: [NS]}}",
        &[STACK, CONFIG],
    );
    sandbox.quittance("run --id left --keep --ledger elsewhere").exits(0);
    sandbox.quittance("run --id r").exits(2).says("carry another run's mark");
    let status = sandbox.quittance("prove --account --json").exits(3).json();
    assert_eq!([fate(&status, "data-left").0, fate(&status, "/settings").0], ["residue"; 2]);
    sandbox.quittance("teardown left --ledger elsewhere").exits(0);
    sandbox.quittance("prove --account --id nightly").exits(0);
    sandbox.quittance("run --id r").exits(0);
    sandbox.proxy.always("ListQueues", Fault::deny());
    assert_eq!(
        sandbox.quittance("prove --account --id nightly --json").exits(3).json()["verdict"],
        "unproven"
    );
}

#[test]
fn a_key_whose_deletion_is_cancelled_is_no_longer_an_exception() {
    let sandbox = with_stack("", "", "Resources:\n  Key: {Type: AWS::KMS::Key}");
    sandbox.quittance("run --id r").exits(0);
    sandbox.proxy.always("DescribeKey", Fault::replace("PendingDeletion", "Disabled"));
    assert_eq!(
        states(&sandbox.quittance("prove r --json").exits(3).json(), "owned"),
        ["AWS::KMS::Key"]
    );
}

#[test]
fn a_scan_that_contradicts_a_direct_read_gives_unproven_within_a_bound() {
    let sandbox = sandbox(&[CONFIG]);
    sandbox.quittance("run --id r --keep").exits(0);
    let stale = sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS/configmaps")).unwrap();
    sandbox.proxy.always("LIST configmaps", Fault::Reply(200, stale.to_string()));
    assert_eq!(sandbox.quittance("teardown r --json").exits(3).json()["verdict"], "unproven");
}
