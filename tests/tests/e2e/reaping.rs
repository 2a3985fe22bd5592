//! `reap --dead` and `reap --name`.

use nix::sys::signal::Signal;
use quittance_lab::proxy::Fault;

use crate::table::shared;
use crate::world::*;

const WAIT: &str = "touch ready; sleep 20";

#[test]
fn another_host_reaps_a_killed_command_that_used_both_clouds() {
    let sandbox = shared(with_deploy_script());
    sandbox.proxy.once("POST deployments", Fault::KillAfter);
    sandbox.quittance("run --id r -- ./deploy.sh").was_killed();
    let namespace = sandbox.fill("/api/v1/namespaces/NS-app");
    assert!(sandbox.contents().len() == 2 && sandbox.cluster.get(&namespace).is_some());
    assert_eq!(sandbox.read(".quittance/.gitignore"), "*\n");
    sandbox.shell("rm -rf .quittance deploy.sh home/quittance-*").exits(0);
    sandbox.set("QUITTANCE_HOST", "another");
    sandbox.quittance("reap --yes").exits(0).says("no run is due");
    let ran = sandbox.quittance("reap --dead --yes").exits(0).says("run r: closed, aborted, clean");
    assert!(
        ran.stderr.lines().count() > 2 && ran.stderr.lines().all(|it| it.contains("] r: ")),
        "{ran}"
    );
    assert_clean(&sandbox, "r");
    assert_eq!(sandbox.cluster.get(&namespace), None);
}

#[test]
fn only_a_run_that_was_going_to_tear_itself_down_is_dead() {
    let wait = command("wait", WAIT, "");
    let sandbox = sandbox(&[&wait]);
    write_run_file(&sandbox, "pausing.yaml", "on_signal: suspend", &[&wait]);
    write_run_file(&sandbox, "gated.yaml", "", &[&command("go", "true", "approvers: [it.pub]")]);
    for arguments in [
        "run --id dead",
        "run --id looked-at",
        "run --id extended",
        "run --id kept --keep",
        "run --id kept-2 --keep-on-failure",
        "up environment",
    ] {
        kill_when_ready(&sandbox, arguments);
    }
    kill_when_ready(&sandbox, &format!("run --id other --name other -- sh -c '{WAIT}'"));
    sandbox.shell("quittance prove looked-at; quittance extend extended 1d && quittance keygen it && quittance open --id engine && quittance claim engine step").exits(0);
    sandbox.quittance("run gated.yaml --id waiting").exits(6);
    let [mut suspended, mut live] =
        ["run pausing.yaml --id suspended", "run --id live"].map(|it| sandbox.spawn(it));
    [&mut suspended, &mut live].into_iter().for_each(|it| it.await_line("step wait started"));
    suspended.signal(Signal::SIGTERM);
    suspended.wait().exits(130);

    let taken = |flags: &str| {
        let listed = sandbox.quittance(&format!("reap {flags} --json")).exits(0).json();
        Vec::from_iter(
            listed.as_array().unwrap().iter().map(|it| it["run"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(taken(""), [""; 0]);
    assert_eq!(taken("--dead"), ["dead", "looked-at", "other"]);
    assert_eq!(taken("--dead --name 'oth*'"), ["other"]);
    sandbox.quittance("reap --dead").says("nothing was deleted; add `--yes`");
    sandbox.quittance("reap --dead --name '' --yes").exits(2);
    assert_eq!(taken("--dead --name test --yes"), ["dead", "looked-at"]);
    assert_eq!(taken("--dead"), ["other"]);
}

#[test]
fn a_run_whose_lease_is_renewed_is_not_dead() {
    let sandbox =
        shared(sandbox(&[CONFIG, &command("wait", "until [ -e done ]; do sleep 0.1; done", "")]));
    sandbox.set("QUITTANCE_LEASE", "12s");
    let mut running = sandbox.spawn("run --id r");
    running.await_line("step wait started");
    sandbox
        .shell("QUITTANCE_HOST=another quittance reap --dead --yes")
        .exits(0)
        .says("no run is due");
    assert_left(&sandbox, &["configmaps/settings"]);
    sandbox.write("done", "");
    running.wait().exits(0);
}

#[test]
fn every_command_that_takes_a_run_takes_an_environments_name() {
    let sandbox = crate::forger::signed(sandbox(&[CONFIG]));
    sandbox.quittance("up pr-7").exits(0);
    sandbox.quittance("prove pr-7").exits(3).says("run pr-7-1");
    for arguments in [
        "teardown pr-7 --dry-run",
        "waive pr-7 settings --reason r --key manager.pem",
        "teardown pr-7",
        "verify pr-7",
        "signoff pr-7 --key manager.pem --out it",
    ] {
        sandbox.quittance(arguments).exits(0);
    }
    sandbox.quittance("salvage pr-7").exits(2).says("pr-7-1");
    assert_eq!(status(&sandbox, "pr-7-1")["state"], "closed");
}
