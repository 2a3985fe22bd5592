//! No change set or pruning deletes a member that holds data, unless it is empty or discarded.

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::updates::dry_run_action;
use crate::world::*;

pub const SETTING: &str =
    "Setting: {Type: AWS::SSM::Parameter, Properties: {Type: String, Value: v}}";

/// A template with the table `Orders`. `policies` are further keys of it.
pub fn orders(policies: &str, name: &str) -> String {
    format!("
Resources:
  {SETTING}
  Orders: {{Type: AWS::DynamoDB::Table, {policies} Properties: {{TableName: {name}, BillingMode: PAY_PER_REQUEST,
    KeySchema: [{{AttributeName: id, KeyType: HASH}}], AttributeDefinitions: [{{AttributeName: id, AttributeType: S}}]}}}}
")
}

pub fn put_order(sandbox: &Sandbox) {
    sandbox.aws.json(
        "dynamodb",
        "PutItem",
        &json!({"TableName": "orders", "Item": {"id": {"S": "1"}}}),
    );
}

pub fn has_order(sandbox: &Sandbox) -> bool {
    sandbox
        .aws
        .try_json("dynamodb", "Scan", &json!({"TableName": "orders"}))
        .is_ok_and(|it| it["Count"] == 1)
}

fn drop_the_stack(sandbox: &Sandbox) {
    write_run_file(sandbox, "quittance.yaml", "", &[&command("other", "true", "")]);
}

fn in_use(options: &str, policies: &str) -> Sandbox {
    let sandbox = with_stack("", options, &orders(policies, "orders"));
    sandbox.quittance("up e").exits(0);
    put_order(&sandbox);
    sandbox
}

#[test]
fn an_update_that_replaces_or_removes_a_table_with_data_needs_a_discard() {
    each_at_once([orders("", "renamed"), format!("Resources: {{{SETTING}}}")], |template| {
        let sandbox = in_use("", "");
        sandbox.write("stack.yaml", &template);
        sandbox.quittance("up e").exits(1).says("`--discard AWS::DynamoDB::Table/orders`");
        assert!(has_order(&sandbox));
        sandbox.quittance("up e --discard Table/Orders").exits(0);
        assert!(!has_order(&sandbox));
        sandbox.quittance("down e").exits(0);
        assert_clean(&sandbox, "e-1");
    });
}

#[test]
fn the_dry_run_tells_a_full_table_from_an_empty_one_which_may_go() {
    let sandbox = in_use("", "");
    sandbox.write("stack.yaml", &format!("Resources: {{{SETTING}}}"));
    sandbox.quittance("up e --dry-run").exits(2).says("Table orders, and data would be lost");
    sandbox.aws.json(
        "dynamodb",
        "DeleteItem",
        &json!({"TableName": "orders", "Key": {"id": {"S": "1"}}}),
    );
    sandbox.quittance("up e --dry-run").exits(0);
    sandbox.quittance("up e").exits(0);
    assert!(!sandbox.contents().contains(&"table/orders".into()));
}

#[test]
fn the_dry_run_looks_past_an_update_that_is_under_way() {
    let sandbox = in_use("", "");
    drop_the_stack(&sandbox);
    sandbox.proxy.always("DescribeStacks", Fault::replace("CREATE_COMPLETE", "UPDATE_IN_PROGRESS"));
    let preview = sandbox.quittance("up e --dry-run --json").exits(0).json();
    assert_eq!(dry_run_action(&preview, "data-e-1"), "spare");
}

#[test]
fn not_even_a_discard_lets_an_update_replace_what_is_kept() {
    let sandbox = in_use("keep: [Orders]", "DeletionPolicy: Retain,");
    sandbox.write("stack.yaml", &orders("DeletionPolicy: Retain,", "renamed"));
    sandbox.quittance("up e --discard Table/Orders").exits(1).says("which is kept by `keep`");
    assert!(has_order(&sandbox));
}

#[test]
fn a_dropped_stack_stays_for_its_data_until_the_end() {
    each_at_once(["", "DeletionPolicy: Retain,"], |policy| {
        let sandbox = in_use("purge: true", policy);
        drop_the_stack(&sandbox);
        sandbox.quittance("up e").exits(0).says("spared");
        assert!(has_order(&sandbox));
        sandbox.quittance("down e").exits(0);
        assert_clean(&sandbox, "e-1");
    });
}

#[test]
fn purge_does_not_empty_a_retained_bucket_when_its_stack_is_pruned() {
    let template = "Resources: {Files: {Type: AWS::S3::Bucket, DeletionPolicy: Retain, Properties: {BucketName: NS}}}";
    let sandbox = with_stack("", "purge: true", template);
    sandbox.quittance("up e").exits(0);
    let object = sandbox.fill("/NS/upload");
    sandbox.aws.rest("s3", "PUT", &object, "precious");
    drop_the_stack(&sandbox);
    sandbox.quittance("up e").exits(0).says("spared");
    assert_eq!(sandbox.aws.rest("s3", "GET", &object, ""), "precious");
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn a_renamed_commands_table_stays() {
    let settings = "aws: {kinds: ['AWS::DynamoDB::Table']}";
    let sandbox = sandbox_with(settings, &[PUPPET]);
    let making = as_the_command(&sandbox, "up e", |aws, marks| {
        let table = json!({"TableName": "orders", "BillingMode": "PAY_PER_REQUEST", "Tags": tag_list(marks),
            "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}], "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}]});
        aws.json("dynamodb", "CreateTable", &table);
    });
    making.wait().exits(0);
    put_order(&sandbox);
    for step in [PUPPET.replace("id: make", "id: renamed"), command("unrelated", "true", "")] {
        write_run_file(&sandbox, "quittance.yaml", settings, &[&step]);
        sandbox.quittance("up e").exits(0);
        assert!(has_order(&sandbox));
    }
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}
