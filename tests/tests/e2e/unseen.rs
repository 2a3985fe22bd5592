//! What was not seen is not `clean`, and nothing passes that did not run.

use std::time::{Duration, Instant};

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::world::*;

const STEP: &str = "\n  - {id: app, command: {run: touch made, cleanup: 'rm $FILE', env: {FILE: '${{ vars.file }}'}}}";
const SETTINGS: &str = "vars: {file: made}\nexpires_after: 0s";

fn held() -> Sandbox {
    let sandbox = sandbox_with(SETTINGS, &[STEP]);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox
}

#[test]
fn a_cleanup_that_failed_or_was_skipped_leaves_the_run_open_until_it_passes() {
    let cases = [
        ("mv made away", "mv away made"),
        ("mv quittance.yaml away", "mv away quittance.yaml"),
        ("sed -i 's/rm /rm -f /' quittance.yaml", "sed -i 's/rm -f /rm /' quittance.yaml"),
    ];
    each_at_once(cases, |(spoil, mend)| {
        let sandbox = held();
        sandbox
            .shell(&format!("{spoil}; quittance reap --yes"))
            .exits(3)
            .says("unresolved, passed, unproven");
        sandbox
            .quittance("prove r")
            .exits(3)
            .says("`quittance waive r cleanup-of-app --reason TEXT`");
        sandbox
            .shell(&format!("{mend}; quittance teardown r"))
            .exits(0)
            .says("the cleanup of step app passed");
        assert!(!sandbox.path("made").exists());
    });
}

#[test]
fn a_cleanup_can_be_waived_and_then_does_not_run() {
    let sandbox = held();
    sandbox.shell("mv made away; quittance teardown r").exits(3);
    sandbox.shell("mv away made; quittance waive r cleanup-of-app --reason checked && quittance teardown r").exits(0);
    assert!(sandbox.path("made").exists());
}

#[test]
fn the_reaper_runs_a_cleanup_whatever_else_has_changed_with_the_runs_own_variables() {
    let sandbox = held();
    let step = STEP.replace("touch made", "touch other");
    write_run_file(
        &sandbox,
        "quittance.yaml",
        "vars: {file: other}",
        &[&JOB.replace("app", "new").replace("job", "missing"), &step],
    );
    sandbox.shell("touch other; quittance reap --yes").exits(0).says("closed, passed, clean");
    assert_eq!(["made", "other"].map(|file| sandbox.path(file).exists()), [false, true]);
}

#[test]
fn a_dropped_steps_cleanup_is_still_owed_unless_the_step_only_got_a_new_id() {
    for (successor, code) in
        [(command("other", "true", ""), 3), (STEP.replace("app", "renamed"), 0)]
    {
        let sandbox = sandbox_with(SETTINGS, &[STEP]);
        sandbox.quittance("up e").exits(0);
        write_run_file(&sandbox, "quittance.yaml", SETTINGS, &[&successor]);
        sandbox.shell("quittance up e && quittance down e").exits(code);
        write_run_file(&sandbox, "quittance.yaml", SETTINGS, &[STEP]);
        sandbox.quittance("down e").exits(0);
        assert!(!sandbox.path("made").exists());
    }
}

#[test]
fn a_queue_that_is_listed_later_than_the_default_settle_is_still_found() {
    let sandbox = sandbox(&[]);
    sandbox.write(
        "quittance.yaml",
        &format!("name: test\naws: {{kinds: ['AWS::SQS::Queue']}}\nsteps:{PUPPET}"),
    );
    let listed_from = Instant::now() + Duration::from_secs(45);
    sandbox.proxy.rule(move |call| {
        let is_a_listing = ["ListQueues", "GetResources"].contains(&&*call.action);
        (is_a_listing && Instant::now() < listed_from).then(|| Fault::Reply(200, "{}".into()))
    });
    let running = as_the_command(&sandbox, "run --id r -v", |_, tags| {
        let tags = serde_json::Value::from_iter(tags.iter().copied());
        sandbox.aws.json("sqs", "CreateQueue", &json!({"QueueName": "late", "tags": tags}));
    });
    running.wait().exits(0).says("absent: AWS::SQS::Queue late");
    assert_clean(&sandbox, "r");
}

#[test]
fn a_marked_resource_of_any_global_service_is_found_from_another_region() {
    let sandbox = sandbox_with("aws: {regions: [eu-west-1]}", &[PUPPET]);
    let running = as_the_command(&sandbox, "run --id r", |_, tags| {
        let arns = [
            "arn:aws:iam::ACCOUNT:oidc-provider/example.test",
            "arn:aws:sns:us-east-1:ACCOUNT:elsewhere",
        ];
        let entries =
            arns.map(|arn| json!({"ResourceARN": sandbox.fill(arn), "Tags": tag_list(tags)}));
        let index = Fault::Reply(200, json!({"ResourceTagMappingList": entries}).to_string());
        sandbox.proxy.on(
            |call| call.action == "GetResources" && call.region() == "us-east-1",
            0..i32::MAX,
            index,
        );
        sandbox.proxy.on(|call| call.service() == "cloudcontrolapi", 0..i32::MAX, Fault::deny());
        sandbox.proxy.always("GetOpenIDConnectProvider", Fault::deny());
    });
    running.wait().exits(3).says("oidc-provider/example.test").never_says("elsewhere");
}

#[test]
fn an_id_that_has_passed_does_not_pass_for_other_code() {
    let cases = [
        (true, "echo b > data; git commit -qam later", "the git commit has changed"),
        (true, "echo b > data", "a file that git tracks has changed"),
        (false, "echo 'exit 1' > test.sh", "test.sh has changed"),
    ];
    each_at_once(cases, |(in_git, change, why)| {
        let sandbox = sandbox(&[&command("test", "sh test.sh > out.sh", "")]);
        sandbox.write("test.sh", "date +%N");
        sandbox.write("data", "a");
        let git = "git init -q . && git config user.name t && git config user.email t@example.com && git add *.yaml test.sh data && git commit -qm t";
        in_git.then(|| sandbox.shell(git).exits(0));
        sandbox.shell("quittance run --id r && quittance run --id r").exits(0);
        sandbox.shell(&format!("{change}; quittance run --id r")).exits(2).says(why);
    });
}

#[test]
fn a_missing_ledger_or_name_is_not_an_empty_one() {
    let sandbox = sandbox(&[&command("test", "true", "")]);
    for command in [
        "down e",
        "reap --yes",
        "reap",
        "resume --all",
        "list --format prometheus",
        "who x",
        "run --table ''",
    ] {
        sandbox.quittance(command).exits(2);
    }
    sandbox.quittance("down e --if-exists").exits(0);
    assert!(!sandbox.path(".quittance").exists());
    sandbox.shell("quittance up e && quittance down typo").exits(2).says("--if-exists");
    sandbox
        .shell("quittance down typo --if-exists && quittance down e && quittance down e")
        .exits(0);
}

#[test]
fn no_summary_is_firmer_than_the_verdict() {
    let sandbox = held();
    let metric = |name: &str| format!("\nquittance_runs_{name}{{release=\"test\"}} 1\n");
    sandbox.shell("rm made; quittance teardown r").exits(3);
    sandbox.quittance("list --format prometheus").exits(0).says(&metric("unproven"));
    sandbox.quittance("report r --format junit").exits(0).says("<failure type=\"unproven\"");
    sandbox
        .shell("quittance waive r cleanup-of-app --reason checked && quittance teardown r")
        .exits(0);
    let qualified = "\"nothing is left, but for the exceptions, as far as the run could see\"";
    sandbox
        .quittance("report r --format junit")
        .exits(0)
        .says(qualified)
        .says("not seen: what step app made with other credentials");
    sandbox.quittance("report r").exits(0).never_says("nothing is left");
    sandbox
        .quittance("list --format prometheus")
        .exits(0)
        .says(&metric("partly_seen"))
        .says(&metric("with_exceptions"));
    assert_eq!(
        sandbox.quittance("list --json").json()[0]["not_seen"],
        status(&sandbox, "r")["not_seen"]
    );
    sandbox.quittance("list").exits(0).says("NOT_SEEN");
    sandbox
        .shell("truncate -s 200 .quittance/runs/r.journal; quittance list --format prometheus")
        .exits(4)
        .says("\nquittance_runs_unreadable 1\n");
}

#[test]
fn the_cleanup_of_a_step_that_also_works_in_aws_is_owed_though_the_run_has_no_aws() {
    for (tool, code) in [("terraform", 3), ("helm", 0)] {
        let step = format!(
            "\n  - {{id: app, command: {{run: kubectl create configmap made, cleanup: {tool} destroy}}}}"
        );
        let sandbox = sandbox(&[&step]);
        sandbox.quittance("run --id r").exits(code);
        sandbox.quittance("report r --format junit").says("the cleanup of step app did not pass");
    }
}
