//! The shared ledger in DynamoDB.

use nix::sys::signal::Signal;
use quittance_lab::Sandbox;
use quittance_lab::proxy::{Call, Fault};
use serde_json::json;

use crate::world::*;

pub fn shared(sandbox: Sandbox) -> Sandbox {
    // Another region keeps the table out of the independent look.
    sandbox
        .set("QUITTANCE_TABLE", &sandbox.fill("arn:aws:dynamodb:eu-west-1:ACCOUNT:table/ledger"));
    sandbox.set("QUITTANCE_LEASE", "2s");
    sandbox.quittance("table create").exits(0);
    sandbox.proxy.forget();
    sandbox
}

fn is_append(call: &Call) -> bool {
    call.action == "PutItem" && call.mentions("run#")
}

#[test]
fn the_table_is_on_demand_with_recovery_and_can_be_created_twice() {
    let sandbox = shared(sandbox(&[]));
    sandbox.quittance("table create").exits(0);
    let describe = |action| {
        sandbox
            .aws
            .in_region("eu-west-1")
            .json("dynamodb", action, &json!({"TableName": "ledger"}))
            .to_string()
    };
    assert!(describe("DescribeTable").contains("PAY_PER_REQUEST"));
    assert!(
        describe("DescribeContinuousBackups").contains(r#""PointInTimeRecoveryStatus":"ENABLED""#)
    );
    sandbox.quittance("list --table missing").exits(2).says("table create");
}

#[test]
fn another_machine_finishes_the_run_from_another_checkout() {
    let sandbox = shared(sandbox_with("expires_after: 1ms", &[STACK, JOB]));
    for action in ["PutItem", "TransactWriteItems"] {
        sandbox.proxy.on(move |call| call.action == action, 1..3, Fault::DropReply);
    }
    sandbox.proxy.once("POST jobs", Fault::KillAfter);
    sandbox.quittance("run --id r").was_killed();
    sandbox.set("QUITTANCE_HOST", "another");
    sandbox
        .shell("mkdir moved && mv *.yaml moved && cd moved && quittance resume r")
        .exits(0)
        .says("took the run over");
    sandbox.shell("cd moved && quittance run --id held --keep").exits(0);
    sandbox.proxy.forget();
    sandbox.quittance("list --ledger empty").exits(0).says("closed").says("held");
    sandbox.quittance("reap --yes").exits(0).says("run held: closed");
    assert!(
        !sandbox.proxy.applied().iter().any(|call| call.mentions("run#r\"")),
        "a closed run's events were read"
    );
    sandbox.quittance("prove r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn of_eight_racing_processes_exactly_one_takes_over() {
    let sandbox = shared(sandbox(&[&command(
        "test",
        "[ -e again ] || { kill -9 $PPID; exit; }; echo >> drivers; until [ -e go ]; do sleep 0.1; done",
        "",
    )]));
    sandbox.set("QUITTANCE_LEASE", "6s");
    sandbox.quittance("run --id r").was_killed();
    let race = "touch again codes; for i in 1 2 3 4 5 6 7 8; do (quittance resume r --ledger l$i; echo $? >> codes) & done";
    sandbox
        .shell(&format!(
            "{race}; until [ $(wc -l < codes) -ge 7 ]; do sleep 0.1; done; touch go; wait"
        ))
        .exits(0);
    assert_eq!(
        (&*sandbox.read("codes"), &*sandbox.read("drivers")),
        ("5\n5\n5\n5\n5\n5\n5\n0\n", "\n")
    );
    assert_clean(&sandbox, "r");
}

#[test]
fn a_paused_writer_that_wakes_after_a_takeover_sends_nothing_and_exits_5() {
    let sandbox = shared(sandbox_with("request_timeout: 4s", &[CONFIG]));
    // Its intent to create becomes durable while it is stopped.
    sandbox.proxy.on(is_append, 2..3, Fault::Signal(Signal::SIGSTOP));
    let paused = sandbox.spawn("run --id r");
    quittance_lab::eventually("the intent is durable", || {
        sandbox.shell("quittance replay r").stdout.contains("about to create")
    });
    // On a busy machine, its last renewal of the lease can land late.
    quittance_lab::eventually("its lease has run out", || {
        sandbox.shell("quittance status r --json").json()["state"] != "running"
    });
    sandbox.shell("quittance teardown r").exits(0).says("took the run over");
    paused.signal(Signal::SIGCONT);
    paused.wait().exits(5);
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
    assert_clean(&sandbox, "r");
}

#[test]
fn thirty_runs_at_once_with_a_third_of_requests_throttled_all_end_clean() {
    let sandbox = shared(sandbox_with("request_timeout: 30s", &[STACK, CONFIG]));
    sandbox.set("QUITTANCE_LEASE", "60s");
    sandbox.write(
        "config.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: '${{ run.id }}'}}",
    );
    sandbox.proxy.rule(|_| (fastrand::u8(..3) == 0).then(Fault::throttle));
    let runs: Vec<_> = (0..30)
        .map(|index| sandbox.spawn(&format!("run --id r{index} --ledger l{index}")))
        .collect();
    runs.into_iter().for_each(|run| _ = run.wait().exits(0));
    sandbox.proxy.heal();
    assert_eq!(
        [sandbox.proxy.count("DeleteStack"), sandbox.proxy.count("DELETE configmaps")],
        [30, 30]
    );
    sandbox.quittance("table pull").exits(0);
    sandbox.shell("quittance-audit verify").exits(0).says("verified: 30 runs");
    let audit = "for i in $(seq 0 29); do quittance-audit replay r$i | grep -o 'about to delete.*' | sed \"s/r$i$/OWN/\"; done | sort -u";
    assert_eq!(sandbox.shell(audit).stdout, sandbox.fill("about to delete AWS::CloudFormation::Stack data-OWN\nabout to delete ConfigMap NS/OWN\n"));
    assert_left(&sandbox, &[]);
}

#[test]
fn when_the_table_is_out_of_reach_nothing_more_is_changed() {
    let sandbox = shared(sandbox(&[STACK, CONFIG]));
    sandbox.proxy.on(is_append, 1..i32::MAX, Fault::throttle());
    sandbox.quittance("run --id r").exits(4).says("cannot be used");
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
    sandbox.proxy.heal();
    sandbox.quittance("resume r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn an_append_that_is_never_answered_is_sent_again() {
    let sandbox = shared(sandbox(&[CONFIG]));
    sandbox.proxy.on(is_append, 1..2, Fault::hang());
    sandbox.quittance("run --id r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_run_has_one_home_and_what_comes_from_the_table_is_verified() {
    let sandbox = shared(sandbox(&[CONFIG]));
    sandbox.shell("quittance run --id r --keep && quittance table pull").exits(0);
    sandbox.shell("unset QUITTANCE_TABLE; quittance teardown r").exits(2).says("read-only copy");
    sandbox.shell("mkdir -p local/runs; cp .quittance/runs/r.journal local/runs").exits(0);
    sandbox.quittance("table pull --ledger local").exits(2).says("never mixes");
    sandbox
        .shell("truncate -s -1 .quittance/runs/r.journal; printf XX >> .quittance/runs/r.journal")
        .exits(0);
    for command in ["status r", "teardown r"] {
        sandbox.quittance(command).exits(4).says("disagrees with the table");
    }
    let key = json!({"TableName": "ledger", "Key": {"pk": {"S": "run#r"}, "sk": {"N": "0"}}});
    sandbox.aws.in_region("eu-west-1").json("dynamodb", "DeleteItem", &key);
    sandbox.quittance("teardown r --ledger empty").exits(4).says("an item is missing");
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn a_table_that_was_restored_under_a_new_name_goes_on_unless_the_original_has() {
    let sandbox = shared(sandbox(&[STACK]));
    sandbox
        .shell(
            "quittance run --id r --keep && quittance run --id moved-on --keep && quittance list",
        )
        .exits(0);
    let restored = "--table arn:aws:dynamodb:eu-west-1:ACCOUNT:table/restored-ledger";
    let aws = sandbox.aws.in_region("eu-west-1");
    sandbox.quittance(&format!("table create {restored}")).exits(0);
    for item in
        aws.json("dynamodb", "Scan", &json!({"TableName": "ledger"}))["Items"].as_array().unwrap()
    {
        aws.json("dynamodb", "PutItem", &json!({"TableName": "restored-ledger", "Item": item}));
    }
    sandbox.quittance("extend moved-on never").exits(0);

    sandbox.quittance(&format!("teardown r {restored}")).exits(0).says("closed, passed, clean");
    sandbox.quittance(&format!("teardown moved-on {restored}")).exits(2).says("has gone on since");
    aws.json(
        "dynamodb",
        "UpdateTable",
        &json!({"TableName": "ledger", "DeletionProtectionEnabled": false}),
    );
    aws.json("dynamodb", "DeleteTable", &json!({"TableName": "ledger"}));
    for command in [
        "teardown moved-on",
        "run --id new",
        "verify",
        "verify --ledger fresh",
        "list --ledger fresh",
    ] {
        sandbox.quittance(&format!("{command} {restored}")).exits(0);
    }
    assert_left(&sandbox, &[]);
}
