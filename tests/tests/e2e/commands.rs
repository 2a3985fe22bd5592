//! `command` steps, child runs, and the calls for workflow engines.

use nix::sys::signal::Signal;
use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, eventually};
use serde_json::json;

use crate::forger::signed;
use crate::world::*;

/// Starts a process in a session of its own, writes its id to `pid`, and waits.
const LINGER: &str = "setsid sh -c 'echo $$ > pid; exec sleep 600' & sleep 600";

fn is_alive(sandbox: &Sandbox) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", sandbox.read("pid").trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn await_pid(sandbox: &Sandbox) {
    eventually("the command starts", || {
        sandbox.path("pid").metadata().is_ok_and(|it| it.len() > 0)
    });
}

#[test]
fn outputs_pass_in_and_out_as_text_and_the_run_is_recorded() {
    let steps = r#"
  - id: first
    command:
      run: [sh, -c, 'echo "value=$1 $2" >> $QUITTANCE_OUTPUT; echo printed', sh, "${{ steps.data.outputs.Name }}; touch injected", 1.10]
  - id: second
    command: {run: 'echo "$IN" > seen', env: {IN: "${{ steps.first.outputs.value }}"}}"#;
    let sandbox = sandbox_with("aws: {kinds: [AWS::SQS::Queue]}", &[STACK, steps]);
    sandbox.quittance("run --id r").exits(0).says("first | printed");
    assert_eq!(sandbox.read("seen"), "data-r; touch injected 1.10\n");
    assert!(!sandbox.path("injected").exists());
    let digest = quittance_ledger::digest(sandbox.read(".quittance/logs/r-first-1.log"));
    sandbox
        .quittance("replay r --format jsonl")
        .says(&digest)
        .says("\"exit_code\":\"0\"")
        .says("duration_ms");
}

#[test]
fn a_failure_or_a_timeout_fails_the_step_and_leaves_no_process() {
    let sandbox = sandbox(&[&command("test", "exit 7", "retries: 1")]);
    sandbox.quittance("run").exits(1).says("exit status: 7").says("attempt 2");
    write_run_file(&sandbox, "quittance.yaml", "", &[&command("test", LINGER, "timeout: 2s")]);
    sandbox.quittance("run").exits(1).says("did not end within 2s");
    assert!(!is_alive(&sandbox));
}

#[test]
fn a_signal_reaches_the_process_group_and_leaves_it_time_to_clean_up() {
    let sandbox = sandbox(&[&command(
        "test",
        "sh -c 'trap \"sleep 1; touch heard; exit\" HUP; sleep 600 & echo $$ > pid; wait' & wait",
        "",
    )]);
    let running = sandbox.spawn("run --id r");
    await_pid(&sandbox);
    running.signal(Signal::SIGHUP);
    running.wait().exits(130);
    assert!(sandbox.path("heard").exists());
}

#[test]
fn a_resume_first_ends_what_outlived_the_kill_and_never_repeats_a_finished_step() {
    let second = format!(
        "if [ -e pid ]; then ! grep -v ') Z ' /proc/$(cat pid)/stat && ! kubectl get job work; else {}; {LINGER}; fi",
        "kubectl label --local -f job.yaml $(echo $QUITTANCE_LABELS | tr , ' ') -o json | kubectl create --validate=false -f -"
    );
    let sandbox = sandbox_with(
        FEW_KINDS,
        &[&command("first", "echo ran >> count", ""), &command("second", &second, "")],
    );
    let running = sandbox.spawn("run --id r");
    await_pid(&sandbox);
    drop(running);
    assert!(is_alive(&sandbox));
    sandbox.set("QUITTANCE_HOST", "elsewhere");
    sandbox.quittance("prove r").exits(3);
    sandbox.quittance("resume r").exits(2).says("resume there");
    sandbox.unset("QUITTANCE_HOST");
    sandbox.quittance("resume r").exits(0);
    assert_eq!(sandbox.read("count"), "ran\n");
    assert_clean(&sandbox, "r");
}

#[test]
fn elsewhere_an_interrupted_command_can_be_torn_down_and_is_an_exception() {
    let sandbox = sandbox(&[&command("test", "kill -9 $PPID", "")]);
    sandbox.quittance("run --id r").was_killed();
    sandbox.set("QUITTANCE_HOST", "elsewhere");
    let status =
        sandbox.quittance("teardown r --json").exits(0).says("cannot be seen from here").json();
    assert_eq!(fate(&status, "test#1").0, "excepted");
}

#[test]
fn with_once_an_unknown_outcome_is_never_repeated() {
    let sandbox = sandbox(&[&command("test", "echo ran >> count; kill -9 $PPID", "once: true")]);
    sandbox.quittance("run --id r").was_killed();
    sandbox.quittance("resume r").exits(1).says("outcome is unknown");
    assert_eq!(sandbox.read("count"), "ran\n");
}

#[test]
fn a_command_can_render_manifests_that_are_then_pinned() {
    let render =
        "\n  - {id: render, command: {run: 'mkdir -p out; cp config.yaml out/', produces: [out]}}";
    let sandbox = sandbox_with(FEW_KINDS, &[render, &CONFIG.replace("config.yaml", "out/")]);
    sandbox.proxy.once("POST configmaps", Fault::KillAfter);
    sandbox.quittance("run --id r").was_killed();
    sandbox.write("out/config.yaml", "changed");
    sandbox.quittance("resume r").exits(2).says("out has changed");
    sandbox.shell("cp config.yaml out/").exits(0);
    sandbox.quittance("resume r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn marked_things_go_unmarked_ones_stay_and_relabelled_ones_are_residue() {
    let relabel = "kubectl label configmap older $(echo $QUITTANCE_LABELS | tr , ' ')";
    let script = format!("{}; kubectl create configmap unmarked; {relabel}", make_marked("made"));
    let sandbox = sandbox_with("clusters: {main: {}}", &[&untracked("make", &script)]);
    sandbox.shell("kubectl create configmap older").exits(0);
    next_second();
    let status = sandbox.quittance("run --id r --json").exits(3).json();
    assert_eq!([fate(&status, "/made").0, fate(&status, "/older").0], ["absent", "residue"]);
    assert_left(&sandbox, &["configmaps/older", "configmaps/unmarked"]);
}

#[test]
fn what_a_command_tags_in_aws_is_found_and_torn_down() {
    let sandbox = sandbox_with(
        "aws: {}",
        &[&command("make", "echo $QUITTANCE_TAGS > tags; echo $$ > pid; sleep 600", "")],
    );
    let older = quittance_lab::elements(
        &sandbox.aws.query("sns", "CreateTopic", &[("Name", "older")]),
        "TopicArn",
    )
    .remove(0);
    let running = sandbox.spawn("run --id r");
    await_pid(&sandbox);
    let marks = sandbox.read("tags");
    let tags: Vec<_> = marks.trim().split(',').map(|it| it.split_once('=').unwrap()).collect();
    let members = [
        ("Tags.member.1.Key", tags[0].0),
        ("Tags.member.1.Value", tags[0].1),
        ("Tags.member.2.Key", tags[1].0),
        ("Tags.member.2.Value", tags[1].1),
    ];
    sandbox.aws.create_stack("made", QUEUE_TEMPLATE, &tags);
    sandbox.aws.json(
        "logs",
        "CreateLogGroup",
        &json!({"logGroupName": "made", "tags": {tags[0].0: tags[0].1, tags[1].0: tags[1].1}}),
    );
    sandbox.aws.query("sns", "CreateTopic", &[&members[..], &[("Name", "made")]].concat());
    sandbox.aws.query("sns", "TagResource", &[&members[..], &[("ResourceArn", &older)]].concat());
    drop(running);
    let status = sandbox.quittance("teardown r --json").exits(3).json();
    assert_eq!([fate(&status, ":made").0, fate(&status, ":older").0], ["absent", "residue"]);
    assert_eq!(sandbox.proxy.count("DeleteQueue"), 0, "a member goes with its stack");
    assert_left(&sandbox, &[]);
}

#[test]
fn a_child_run_is_torn_down_by_its_parent_and_goes_into_the_sign_off() {
    let sandbox =
        signed(sandbox(&[&command("spawn", "quittance run child.yaml --id child --keep", "")]));
    write_run_file(&sandbox, "child.yaml", "", &[STACK, CONFIG]);
    let parent = sandbox.quittance("run --id parent --json").exits(0).json();
    let head = status(&sandbox, "child")["head"]["hash"].as_str().unwrap().to_owned();
    assert!(fate(&parent, "child").1.contains(&head), "{parent:#}");
    assert_clean(&sandbox, "child");
    sandbox.shell("quittance keygen k && quittance signoff parent --key k.pem --out bundle && test -f bundle/child.journal").exits(0);
    sandbox
        .shell("quittance-audit verify --signoff bundle --trust k.pub --ledger nowhere")
        .exits(0);
    sandbox
        .shell("QUITTANCE_PARENT=parent/unknown quittance run child.yaml")
        .exits(2)
        .says("no such open claim");
}

#[test]
fn an_engine_gets_open_claims_and_fenced_attempts() {
    let sandbox = sandbox_with(FEW_KINDS, &[]);
    sandbox.quittance("open --id flow").exits(0);
    let attempt = format!(
        "eval \"$(quittance claim flow work)\" && ! kubectl get job work && {}",
        "kubectl label --local -f job.yaml $(echo $QUITTANCE_LABELS | tr , ' ') -o json | kubectl create --validate=false -f -"
    );
    sandbox.shell(&attempt).exits(0);
    sandbox.shell(&attempt).exits(0);
    let status = sandbox.quittance("finish flow work --outcome passed --json").exits(0).json();
    assert_eq!(fate(&status, "/work").0, "owned");
    sandbox.quittance("claim flow work").exits(2).says("never runs again");
    assert_eq!(sandbox.quittance("teardown flow --json").exits(0).json()["outcome"], "passed");
    assert_clean(&sandbox, "flow");
}

#[test]
fn the_same_calls_work_from_rust() {
    let sandbox = sandbox(&[]);
    let quittance = quittance::Quittance::new(sandbox.path(".quittance"));
    let mut options = quittance::RunOptions::new(sandbox.path("quittance.yaml"));
    options.id = Some("flow".into());
    let status = tokio::runtime::Runtime::new().unwrap().block_on(async {
        quittance.open(&options).await.unwrap();
        let first = quittance.claim("flow", "work").await.unwrap().unwrap();
        quittance.finish("flow", "work", false).await.unwrap();
        let second = quittance.claim("flow", "work").await.unwrap().unwrap();
        assert!(second.attempt == 2 && second.labels != first.labels);
        quittance.finish("flow", "work", true).await.unwrap();
        quittance.teardown("flow").await.unwrap()
    });
    assert_eq!(
        (status.outcome, status.verdict),
        (Some(quittance::Outcome::Passed), Some(quittance::Verdict::Clean))
    );
}
