//! An account that is full of strangers, and whose services throttle.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, crowd};
use serde_json::json;

use crate::world::*;

const AWS: &str = "aws: {regions: [us-east-1]}";

fn calls_beside(strangers: usize, steps: &[&str]) -> usize {
    let sandbox = sandbox_with(AWS, steps);
    crowd(&sandbox.aws, strangers);
    next_second();
    sandbox.quittance("run").exits(0);
    sandbox.proxy.harsh().traffic().calls()
}

#[test]
fn strangers_cost_no_call_of_their_own() {
    let step = command("nothing", "true", "");
    let [alone, crowded] = [0, 120].map(|strangers| calls_beside(strangers, &[&step]));
    assert!(crowded <= alone + 10, "{alone} calls alone, and {crowded} in a crowd");
}

#[test]
fn steps_share_the_scans_of_their_teardown() {
    let steps = Vec::from_iter((0..6).map(|it| command(&format!("c{it}"), "true", "")));
    let sandbox = sandbox_with(AWS, &[&steps.concat()]);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.proxy.forget();
    sandbox.quittance("teardown r").exits(0);
    assert!((1..=2).contains(&sandbox.proxy.count("DescribeLogGroups")));
}

#[test]
fn something_old_that_a_command_marks_is_reported_and_not_deleted() {
    let sandbox = sandbox_with(AWS, &[PUPPET]);
    sandbox.aws.create_table("theirs");
    next_second();
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        aws.json(
            "dynamodb",
            "TagResource",
            &json!({"ResourceArn": aws.arn("dynamodb", "table/theirs"), "Tags": tag_list(tags)}),
        );
    });
    running.wait().exits(3).says("older than the claim");
    assert_left(&sandbox, &["table/theirs"]);
}

fn deny_tags_of_strangers(sandbox: &Sandbox) {
    let reads_tags = |call: &quittance_lab::proxy::Call| {
        call.action == "ListResourceTags" || call.path.contains("?tagging")
    };
    sandbox.proxy.on(reads_tags, 0..i32::MAX, Fault::deny());
}

#[test]
fn an_unreadable_stranger_that_is_older_than_the_claim_does_not_matter() {
    let sandbox = sandbox(&[STACK, &command("nothing", "true", "")]);
    sandbox.aws.json("kms", "CreateKey", &json!({}));
    sandbox.aws.rest("s3", "PUT", &sandbox.fill("/NS"), "");
    deny_tags_of_strangers(&sandbox);
    next_second();
    sandbox.quittance("run --id r").exits(0);
    assert_left(&sandbox, &["bucket/NS"]);
}

#[test]
fn a_newer_one_is_named_with_the_call_and_holds_back_no_stack() {
    for waives in [true, false] {
        let sandbox = sandbox(&[STACK, PUPPET]);
        deny_tags_of_strangers(&sandbox);
        let running = as_the_command(&sandbox, "run --id r --json", |aws, _| {
            _ = aws.rest("s3", "PUT", &sandbox.fill("/NS"), "")
        });
        let status = running.wait().exits(3).json();
        assert_eq!(status["verdict"], "unproven");
        assert!(
            fate(&status, &sandbox.name).1.contains("GetBucketTagging: AccessDenied"),
            "{status:#}"
        );
        match waives {
            true => _ = sandbox.quittance("waive r NS --reason theirs").exits(0),
            false => sandbox.proxy.heal(),
        }
        assert_left(&sandbox, &["bucket/NS"]);
        sandbox.quittance("teardown r").exits(0);
        assert_left(&sandbox, &["bucket/NS"]);
    }
}

#[test]
fn a_member_whose_reply_cannot_be_parsed_is_named_and_its_stack_still_goes() {
    let template = "
Resources:
  T: {Type: AWS::DynamoDB::Table, Properties: {TableName: odd, BillingMode: PAY_PER_REQUEST, AttributeDefinitions: [{AttributeName: k, AttributeType: S}], KeySchema: [{AttributeName: k, KeyType: HASH}]}}";
    let sandbox = with_stack("", "purge: true", template);
    sandbox.proxy.always(
        "DescribeTable",
        Fault::replace("\"Table\":", "\"Table\": {\"CreationDateTime\": \"five\"}, \"Rest\":"),
    );
    sandbox.quittance("run --id r --keep").exits(0);
    next_second();
    sandbox.quittance("prove r -v").exits(3).says("odd");
    sandbox.quittance("report r --format json").says("DescribeTable: the reply cannot be parsed");
    write_run_file(&sandbox, "other.yaml", AWS, &[&command("nothing", "true", "")]);
    sandbox.quittance("run other.yaml").exits(0);
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

fn log_groups(count: usize) -> String {
    let groups = (0..count).map(|it| {
        format!("\n  G{it}: {{Type: AWS::Logs::LogGroup, Properties: {{LogGroupName: g{it}.}}}}")
    });
    format!("Resources:{}", String::from_iter(groups))
}

#[test]
fn a_read_that_fails_for_a_while_discards_no_other() {
    let sandbox = with_stack("", "", &log_groups(20));
    let failing = |call: &quittance_lab::proxy::Call| {
        call.action == "ListTagsForResource" && call.mentions("g19.")
    };
    sandbox.proxy.on(failing, 0..12, Fault::Error(500, "InternalFailure", String::new()));
    sandbox.quittance("run --id r --keep").exits(0);
    assert_eq!(sandbox.proxy.count("ListTagsForResource"), 20);
}

#[test]
fn a_stack_goes_up_and_down_under_a_rate_limit_with_few_calls_throttled() {
    let sandbox = with_stack("", "", &log_groups(60));
    sandbox.proxy.harsh().ration(Duration::from_millis(20), Some(25.0));
    sandbox.quittance("run --id r").exits(0);
    let traffic = sandbox.proxy.harsh().traffic();
    assert!(traffic.throttled * 5 < traffic.calls(), "{traffic:?}");
    assert_clean(&sandbox, "r");
}

#[test]
fn a_run_starts_although_its_first_reads_are_throttled_twelve_times_in_a_row() {
    let sandbox = sandbox_with("request_timeout: 10s", &[STACK, CONFIG]);
    for action in ["GetCallerIdentity", "GET namespaces"] {
        sandbox.proxy.on(move |call| call.action == action, 0..12, Fault::throttle());
    }
    sandbox.quittance("run --id r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_call_that_waits_long_for_its_turn_has_not_failed() {
    let stacks = (0..10).map(|it| {
        format!("\n  - {{id: s{it}, needs: [], stack: {{name: s{it}, template: stack.yaml}}}}")
    });
    let sandbox = sandbox_with("request_timeout: 30s", &[&String::from_iter(stacks)]);
    let prepares = |call: &quittance_lab::proxy::Call| call.action == "CreateChangeSet";
    sandbox.proxy.on(prepares, 0..8, Fault::Delay(Duration::from_secs(9)));
    sandbox.quittance("run --id r").exits(0).never_says("no reply");
    assert_clean(&sandbox, "r");
}

/// Makes a run whose stack has gone, so that each of its log groups is read by a query of its own.
fn with_retained_log_groups(settings: &str, count: usize) -> Sandbox {
    let retained = log_groups(count).replace("{Type:", "{DeletionPolicy: Retain, Type:");
    let sandbox = with_stack(settings, "", &retained);
    sandbox.quittance("run --id r").exits(3);
    sandbox
}

/// A read that waits is already signed, and the signature would expire behind thousands of others.
#[test]
fn only_a_few_reads_of_a_type_are_begun_at_once() {
    let sandbox = with_retained_log_groups("", 60);
    sandbox.proxy.harsh().ration(Duration::from_millis(100), None);
    sandbox.proxy.forget();
    sandbox.quittance("prove r").exits(3);
    let calls = sandbox.proxy.applied();
    let begun = calls
        .split(|it| it.action == "ListTagsForResource")
        .map(|between| between.iter().filter(|it| it.action == "DescribeLogGroups").count());
    assert!(begun.clone().all(|it| it < 25), "{:?}", Vec::from_iter(begun));
    assert!(sandbox.proxy.count("DescribeLogGroups") >= 60);
}

#[test]
fn the_reads_that_wait_behind_a_hanging_service_do_not_each_find_that_out() {
    let sandbox = with_retained_log_groups("request_timeout: 2s", 200);
    let hung = Arc::new(AtomicUsize::new(0));
    let counted = hung.clone();
    sandbox.proxy.rule(move |call| {
        let hangs = call.action == "DescribeLogGroups";
        hangs.then(|| counted.fetch_add(1, Ordering::SeqCst)).map(|_| Fault::hang())
    });
    sandbox.quittance("prove r").exits(3).says("DescribeLogGroups: no reply from AWS");
    assert!(hung.load(Ordering::SeqCst) < 200, "{hung:?}");
    sandbox.proxy.heal();
    sandbox.quittance("prove r").exits(3).says("run r: unresolved, passed, residue");
}
