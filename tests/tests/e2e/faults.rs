//! A failed read never changes a step's outcome or passes for absence, and every wait has a bound.

use std::time::Duration;

use nix::sys::signal::Signal;
use quittance_lab::proxy::{Api, Call, Fault};
use serde_json::{Value, json};

use crate::world::*;

const IMPATIENT: &str = "request_timeout: 2s";

#[test]
fn a_denied_failing_or_hanging_read_gives_unproven() {
    let broken = || Fault::Error(500, "InternalError", String::new());
    let cases = [
        ("DescribeStacks", Fault::deny()),
        ("GetQueueUrl", Fault::deny()),
        ("GetResources", broken()),
        ("GET jobs", Fault::Error(401, "Unauthorized", String::new())),
        ("GET jobs", Fault::Reply(404, "a gateway's own page".into())),
        ("GET jobs", Fault::hang()),
        ("LIST jobs", Fault::deny()),
        ("LIST pods", broken()),
    ];
    each_at_once(cases, |(action, fault)| {
        let sandbox = sandbox_with(IMPATIENT, &[STACK, JOB]);
        sandbox.quittance("run --id r --keep").exits(0);
        sandbox.proxy.always(action, fault);
        let status = sandbox.quittance("teardown r --json").exits(3).json();
        assert_eq!(
            [&status["outcome"], &status["verdict"]],
            ["passed", "unproven"],
            "{action}: {status:#}"
        );
        sandbox.proxy.heal();
        sandbox.quittance("teardown r").exits(0);
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn a_resume_that_cannot_reach_the_cluster_is_unproven_and_stays_resumable() {
    let sandbox = sandbox(&[STACK, JOB]);
    sandbox.proxy.once("POST jobs", Fault::KillAfter);
    sandbox.quittance("run --id r").was_killed();
    sandbox.proxy.rule(|call| (call.api == Api::Kubernetes).then_some(Fault::DropRequest));
    let status = sandbox.quittance("resume r --json").exits(3).json();
    assert_eq!(
        [&status["state"], &status["outcome"], &status["verdict"]],
        [&json!("interrupted"), &Value::Null, &json!("unproven")]
    );
    sandbox.proxy.heal();
    sandbox.quittance("resume r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn other_credentials_or_another_cluster_are_refused() {
    let sandbox = sandbox_with("aws: {account: ACCOUNT}", &[STACK, JOB]);
    sandbox.quittance("run --id r --keep").exits(0);
    let journal = std::fs::read(sandbox.path(".quittance/runs/r.journal")).unwrap();
    sandbox.set("AWS_ACCESS_KEY_ID", "999999999999");
    sandbox.quittance("run --id other").exits(2).says("quittance.yaml:4").says("999999999999");
    for command in ["teardown r", "prove r"] {
        sandbox.quittance(command).exits(2).says("pinned to");
    }
    sandbox.set("AWS_ACCESS_KEY_ID", &sandbox.aws.account);
    sandbox.proxy.always("GET namespaces", Fault::replace("\"uid\":\"", "\"uid\":\"another-"));
    sandbox.quittance("teardown r").exits(2).says("not the one that the run is pinned to");
    assert_eq!(std::fs::read(sandbox.path(".quittance/runs/r.journal")).unwrap(), journal);
    assert_eq!(sandbox.proxy.changes().len(), 3);
}

#[test]
fn throttled_polls_lost_replies_and_an_invisible_change_set_change_no_outcome() {
    let sandbox = sandbox(&[STACK, JOB]);
    sandbox.proxy.on(|call| call.action == "DescribeStacks", 3..13, Fault::throttle());
    sandbox.proxy.on(|call| call.action == "GET jobs", 1..11, Fault::throttle());
    sandbox.proxy.on(
        |call| call.action == "DescribeChangeSet",
        0..4,
        Fault::Error(404, "ChangeSetNotFound", String::new()),
    );
    sandbox.proxy.on(
        |call| call.action == "ListChangeSets",
        0..4,
        Fault::Reply(
            200,
            "<ListChangeSetsResponse><ListChangeSetsResult/></ListChangeSetsResponse>".into(),
        ),
    );
    for action in ["ExecuteChangeSet", "POST jobs", "DELETE jobs", "DeleteStack"] {
        sandbox.proxy.once(action, Fault::DropReply);
    }
    sandbox.quittance("run --id r").exits(0);
    assert_eq!(
        ["CreateChangeSet", "ExecuteChangeSet", "POST jobs"].map(|it| sandbox.proxy.count(it)),
        [1; 3]
    );
    assert_clean(&sandbox, "r");
}

#[test]
fn credentials_that_expire_leave_the_run_resumable_with_no_outcome() {
    let sandbox = sandbox_with(IMPATIENT, &[STACK]);
    let expired = Fault::Error(
        403,
        "ExpiredToken",
        "The security token included in the request is expired".into(),
    );
    sandbox.proxy.on(|call| call.action == "DescribeChangeSet", 1..i32::MAX, expired);
    let status = sandbox.quittance("run --id r --json").exits(3).says("ExpiredToken").json();
    assert_eq!([&status["state"], &status["outcome"]], [&json!("interrupted"), &Value::Null]);
    sandbox.proxy.heal();
    sandbox.quittance("resume r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_credential_plugin_is_asked_again_when_its_token_runs_out() {
    let sandbox = sandbox(&[JOB]);
    let credential = r#"{\"apiVersion\":\"client.authentication.k8s.io/v1\",\"kind\":\"ExecCredential\",\"status\":{\"token\":\"$(wc -l < calls)\"}}"#;
    let script = format!("echo >> calls; echo \"{credential}\"");
    sandbox.log_in(&json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}}));
    let uses = std::sync::Mutex::new(std::collections::HashMap::<String, u32>::new());
    sandbox.proxy.rule(move |call| {
        let mut uses = uses.lock().unwrap();
        let count = *uses
            .entry(call.header("authorization").into())
            .and_modify(|count| *count += 1)
            .or_default();
        // One search of a cluster takes some sixty calls, so the later tokens last longer.
        (count >= if uses.len() <= 2 { 8 } else { 150 })
            .then(|| Fault::Error(401, "Unauthorized", String::new()))
    });
    sandbox.quittance("run --id r").exits(0);
    assert!(sandbox.read("calls").len() > 2);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_create_that_arrives_after_its_claim_was_released_reopens_the_run() {
    let sandbox = sandbox_with(IMPATIENT, &[CONFIG]);
    let (release, held) = std::sync::mpsc::channel::<()>();
    let held = std::sync::Mutex::new(held);
    let mut running = {
        sandbox.proxy.rule(move |call| {
            (call.action == "POST configmaps").then(|| held.lock().unwrap().recv()).and(None)
        });
        sandbox.spawn("run --id r")
    };
    running.await_line("no answer");
    drop(running);
    sandbox.quittance("teardown r").exits(0);
    drop(release);
    quittance_lab::eventually("it arrives", || !sandbox.contents().is_empty());
    assert_eq!(sandbox.quittance("prove r --json").exits(3).json()["verdict"], "residue");
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_list_starts_again_after_a_410() {
    let sandbox = sandbox(&[CONFIG]);
    let objects: Vec<_> = (0..520)
        .map(|index| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{index}}}}}"))
        .collect();
    sandbox.write("config.yaml", &objects.join("\n---\n"));
    sandbox.proxy.on(
        |call| call.path.contains("continue="),
        0..1,
        Fault::Error(410, "Expired", String::new()),
    );
    sandbox.quittance("run --id r").exits(0);
    let lists: Vec<_> = sandbox
        .proxy
        .applied()
        .into_iter()
        .filter(|it| it.action == "LIST configmaps" && !it.path.contains("labelSelector"))
        .collect();
    assert_eq!(
        lists[..3].iter().map(|it| it.path.contains("continue=")).collect::<Vec<_>>(),
        [false, false, true]
    );
    assert_clean(&sandbox, "r");
}

#[test]
fn a_broken_api_service_only_spoils_a_scan_that_needs_it() {
    let sandbox = sandbox(&[CONFIG]);
    let group =
        r#""groups":[{"name":"broken.test","versions":[{"groupVersion":"broken.test/v1"}]},"#;
    sandbox.proxy.on(
        |call| call.path == "/apis",
        0..i32::MAX,
        Fault::replace(r#""groups":["#, group),
    );
    sandbox.proxy.on(
        |call| call.path.contains("broken.test"),
        0..i32::MAX,
        Fault::Reply(503, "service unavailable".into()),
    );
    sandbox.quittance("run --id narrow").exits(0);
    write_run_file(
        &sandbox,
        "quittance.yaml",
        "clusters: {main: {}}",
        &[&command("make", &make_marked("made"), "")],
    );
    let status = sandbox.quittance("run --id open --json").exits(3).says("broken.test/v1").json();
    assert_eq!([&status["outcome"], &status["verdict"]], ["passed", "unproven"]);
    assert_left(&sandbox, &[]);
}

#[test]
fn nothing_is_changed_once_the_disk_is_full() {
    each_at_once(2..8, |blocks| {
        let sandbox = sandbox(&[STACK, CONFIG]);
        // The limit on a file's size stands in for a full disk. Output goes through a pipe, which has none.
        let limited = format!(
            "(trap '' XFSZ; ulimit -f {blocks}; quittance run --id r; echo exit $?) 2>&1 | cat"
        );
        sandbox.shell(&limited).says("exit 4").says("File too large");
        if !sandbox.path(".quittance/runs/r.journal").exists() {
            return assert_left(&sandbox, &[]);
        }
        let intents = sandbox.quittance("replay r").exits(0).stdout.matches("about to ").count();
        assert!(sandbox.proxy.changes().len() <= intents);
        sandbox.quittance("resume r").exits(0);
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn a_closed_output_pipe_does_not_stop_the_run() {
    let sandbox = sandbox(&[STACK, JOB]);
    sandbox.shell("(quittance run --id r 2>&1; echo $? > code) | true").exits(0);
    assert_eq!(sandbox.read("code"), "0\n");
    assert_clean(&sandbox, "r");
}

#[test]
fn one_signal_in_any_phase_ends_clean() {
    let cases = [
        ("GetCallerIdentity", Signal::SIGINT, 130),
        ("CreateChangeSet", Signal::SIGTERM, 130),
        ("ExecuteChangeSet", Signal::SIGHUP, 130),
        ("POST jobs", Signal::SIGINT, 130),
        ("DELETE jobs", Signal::SIGTERM, 0),
        ("DeleteStack", Signal::SIGINT, 0),
    ];
    each_at_once(cases, |(action, signal, code)| {
        let sandbox = sandbox(&[STACK, JOB]);
        sandbox.proxy.once(action, Fault::Signal(signal));
        sandbox.quittance("run --id r").exits(code).says("winding down");
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn a_second_signal_in_any_phase_exits_at_once_and_says_how_to_finish() {
    each_at_once(["GetCallerIdentity", "ExecuteChangeSet", "POST jobs", "DeleteStack"], |action| {
        let sandbox = sandbox(&[STACK, JOB]);
        let (reached, arrival) = std::sync::mpsc::channel();
        sandbox.proxy.rule(move |call: &Call| {
            (call.action == action).then(|| reached.send(())).map(|_| Fault::hang())
        });
        let mut running = sandbox.spawn("run --id r");
        arrival.recv_timeout(Duration::from_secs(120)).unwrap();
        running.signal(Signal::SIGINT);
        running.await_line("winding down");
        running.signal(Signal::SIGTERM);
        let ran = running.wait().exits(130);
        sandbox.proxy.heal();
        if action == "GetCallerIdentity" {
            ran.says("nothing was changed");
            return assert_left(&sandbox, &[]);
        }
        ran.says("finish with: quittance teardown r");
        sandbox.quittance("teardown r").exits(0);
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn with_suspend_a_signal_leaves_the_run_resumable() {
    let sandbox = sandbox_with("on_signal: suspend", &[STACK, JOB]);
    sandbox.proxy.once("ExecuteChangeSet", Fault::Signal(Signal::SIGTERM));
    assert_eq!(sandbox.quittance("run --id r --json").exits(130).json()["state"], "interrupted");
    assert_eq!(sandbox.proxy.count("DeleteStack"), 0);
    sandbox.quittance("run --id r").exits(0);
    assert_clean(&sandbox, "r");
}
