//! Holding, expiry, reaping, partial teardown, and using an id twice.

use quittance_lab::proxy::Fault;

use crate::world::*;

#[test]
fn the_sql_job_is_held_never_runs_twice_and_is_then_reaped() {
    each_at_once(
        [("job.yaml", "POST jobs"), ("cronjob.yaml", "POST cronjobs")],
        |(workload, creation)| {
            let sandbox = sandbox(&[]);
            sandbox.copy_example("sql-job");
            sandbox.set("DB_PASSWORD", "correct horse");
            let week =
                format!("run --id week --keep --var namespace=NS --var workload={workload} --json");
            let held = sandbox.quittance(&week).exits(0).json();
            let time_left = held["expires"]
                .as_str()
                .unwrap()
                .parse::<quittance_ledger::Time>()
                .unwrap()
                .since(quittance_ledger::Time::now());
            assert_eq!(time_left.as_secs().div_ceil(86_400), 7);
            assert_eq!(sandbox.quittance(&week).exits(0).json(), held);
            sandbox.quittance("resume week").exits(0);
            assert_eq!(sandbox.proxy.count(creation), 1);
            sandbox.quittance("reap --yes").exits(0).says("no run is due");
            sandbox.quittance("teardown week").exits(0);

            sandbox.quittance(&format!("run --id short --keep --var namespace=NS --var workload={workload} --var hold=1ms")).exits(0);
            sandbox.quittance("reap").exits(0).says("run short: held");
            let metrics = sandbox
                .quittance("list --format prometheus")
                .exits(0)
                .says("quittance_runs{release=\"sql-job\",state=\"held\"} 1");
            metrics
                .says("quittance_resources_overdue{kind=\"ConfigMap\",release=\"sql-job\"} 2")
                .says("quittance_resources_wanted{kind=\"Secret\",release=\"sql-job\"} 0");
            sandbox.quittance("reap --yes").exits(0);
            assert_clean(&sandbox, "short");
        },
    );
}

#[test]
fn a_once_job_that_may_have_run_is_not_created_again() {
    let sandbox = sandbox_with("request_timeout: 3s", &[JOB, "\n    once: true"]);
    sandbox.proxy.once("POST jobs", Fault::KillAfter);
    sandbox.quittance("run --id r").was_killed();
    sandbox.cluster.delete(&sandbox.fill("/apis/batch/v1/namespaces/NS/jobs/work"));
    sandbox.quittance("resume r").exits(1).says("may have run already");
    assert_eq!(sandbox.proxy.count("POST jobs"), 1);
}

#[test]
fn a_used_id_exits_as_its_run_did_and_refuses_other_inputs() {
    let sandbox = sandbox_with("vars: {version: 1}", &[STACK, &command("test", "false", "")]);
    assert_eq!(
        sandbox.quittance("run --id r --keep-on-failure --json").exits(1).json()["state"],
        "held"
    );
    sandbox.quittance("run --id r").exits(1);
    assert_left(&sandbox, &["stack/data-r", "queue/data-r"]);
    sandbox
        .quittance("run --id r --var version=2")
        .exits(2)
        .says("the variable version has changed");
    sandbox.quittance("teardown r").exits(0);
    sandbox.quittance("run --id r").exits(1);
    assert_eq!(sandbox.proxy.count("CreateChangeSet"), 1);
}

#[test]
fn a_resume_refuses_changed_inputs_and_remembers_keep() {
    let sandbox = sandbox(&[STACK, CONFIG]);
    sandbox.proxy.once("ExecuteChangeSet", Fault::KillAfter);
    sandbox.quittance("run --id r --keep").was_killed();
    sandbox.shell("cp config.yaml original; echo ' # edited' >> config.yaml").exits(0);
    sandbox.quittance("resume r").exits(2).says("config.yaml has changed");
    sandbox.shell("mv original config.yaml").exits(0);
    assert_eq!(sandbox.quittance("resume --all --json").exits(0).json()[0]["state"], "held");
    sandbox.quittance("resume --all").exits(0).says("no run needs resuming");
}

#[test]
fn one_bad_run_does_not_stop_reap() {
    let sandbox = sandbox_with("expires_after: 1ms", &[STACK]);
    for id in ["bad", "good"] {
        sandbox.quittance(&format!("run --id {id} --keep")).exits(0);
    }
    sandbox.shell("truncate -s -9 .quittance/runs/bad.journal").exits(0);
    sandbox.quittance("reap --yes").exits(4).says("run good: closed").says("run bad: error");
    assert_left(&sandbox, &["stack/data-bad", "queue/data-bad"]);
}

#[test]
fn a_dry_run_changes_nothing_and_a_step_takes_only_its_dependants() {
    let sandbox = sandbox(&[STACK, CONFIG, JOB]);
    sandbox.quittance("run --id r --keep").exits(0);
    let snapshot = || {
        (
            sandbox.shell("find .quittance -type f | sort | xargs sha256sum").stdout,
            sandbox.proxy.changes(),
        )
    };
    let before = snapshot();
    sandbox.quittance("teardown r --dry-run").exits(0).says("delete").says("data-r");
    sandbox
        .quittance("teardown r --dry-run --step config")
        .exits(0)
        .says("/work")
        .never_says("data-r");
    assert_eq!(snapshot(), before);
    assert_eq!(
        sandbox.quittance("teardown r --step config --json").exits(0).json()["state"],
        "held"
    );
    assert_order(&sandbox, "DELETE jobs", "DELETE configmaps");
    assert_left(&sandbox, &["stack/data-r", "queue/data-r"]);
    assert_eq!(sandbox.quittance("prove r --json").exits(3).json()["state"], "held");
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_second_writer_exits_5_and_status_works_during_a_live_run() {
    let sandbox = sandbox_with(
        "expires_after: 1ms",
        &[&command("wait", "until [ -e go ]; do sleep 0.1; done", "")],
    );
    let mut running = sandbox.spawn("run --id r");
    running.await_line("step wait started");
    for writer in ["run --id r", "resume r", "teardown r", "prove r"] {
        sandbox.quittance(writer).exits(5);
    }
    assert_eq!(status(&sandbox, "r")["state"], "running");
    sandbox.quittance("reap --yes").exits(0).says("no run is due");
    sandbox.write("go", "");
    quittance_lab::eventually("it closes", || status(&sandbox, "r")["state"] == "closed");
    running.wait().exits(0);
}

#[test]
fn independent_steps_run_at_once() {
    let meet = |own: &str, other: &str| {
        command(
            own,
            &format!("touch {own}; until [ -e {other} ]; do sleep 0.1; done"),
            "needs: [], timeout: 60s",
        )
    };
    sandbox(&[&meet("left", "right"), &meet("right", "left")]).quittance("run").exits(0);
}

#[test]
fn a_torn_tail_is_set_aside_by_the_next_writer_and_by_no_reader() {
    let sandbox = sandbox(&[&command("test", "[ -e again ] || kill -9 $PPID", "")]);
    sandbox.quittance("run --id r").was_killed();
    sandbox.shell("touch again; printf 'half a frame' >> .quittance/runs/r.journal").exits(0);
    sandbox.quittance("verify").exits(0).says("unfinished commit");
    sandbox.quittance("resume r").exits(0).says("set aside the last 12 bytes");
    assert_eq!(sandbox.shell("cat .quittance/runs/r.torn-*").stdout, "half a frame");
    assert_clean(&sandbox, "r");
}
