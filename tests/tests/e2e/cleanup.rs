//! A step's `cleanup`: when it runs, what it may do, and that it proves nothing.

use nix::sys::signal::Signal;
use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, eventually};
use serde_json::json;

use crate::tool::*;
use crate::world::*;

const MAKE: &str = "kubectl create configmap made";

fn with_cleanup(settings: &str, script: &str, cleanup: &str) -> Sandbox {
    let step = tracked("app", script, &format!("cleanup: {}", json!(cleanup)));
    sandbox_with(&format!("{settings}\n{SOME_KINDS}"), &[&step])
}

#[test]
fn it_runs_once_before_any_deletion_and_is_tracked_and_on_record() {
    let cleanup =
        "kubectl get configmap made; kubectl create configmap by-hook; echo ran >> cleanups";
    let sandbox = with_cleanup("", MAKE, cleanup);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.quittance("teardown r --dry-run").exits(0).says("its `cleanup` would run first");
    sandbox.quittance("prove r").exits(3);
    assert!(!sandbox.path("cleanups").exists());
    sandbox
        .quittance("teardown r")
        .exits(0)
        .says("the cleanup of step app passed")
        .says("2 proven absent");
    sandbox
        .shell("quittance teardown r && quittance prove r && cat .quittance/logs/*cleanup*")
        .exits(0)
        .says("by-hook created");
    assert_eq!(sandbox.read("cleanups"), "ran\n");
    assert_eq!(
        status(&sandbox, "r")["cleanups"],
        json!([{"step": "app", "outcome": "passed", "reason": null}])
    );
    sandbox.quittance("report r").exits(0).says("| app | cleanup | passed |");
    assert!(!story(&sandbox).contains("echo ran"));
    assert_clean(&sandbox, "r");
}

#[test]
fn it_also_runs_after_a_failed_or_interrupted_attempt_but_not_for_a_step_that_never_began() {
    let never = tracked("never", "true", "cleanup: touch never");
    let failing = tracked("app", "exit 1", "cleanup: touch cleaned");
    let sandbox = sandbox_with(SOME_KINDS, &[&failing, &never]);
    sandbox.quittance("run").exits(1);
    assert!(sandbox.path("cleaned").exists() && !sandbox.path("never").exists());

    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let sandbox = with_cleanup("", "echo waiting; sleep 600", "sleep 1; touch cleaned");
        let mut running = sandbox.spawn("run --id r");
        running.await_line("| waiting");
        running.signal(signal);
        running.wait();
        sandbox.quittance("teardown r").exits(0).says("the cleanup of step app passed");
        assert!(sandbox.path("cleaned").exists());
    }
}

#[test]
fn teardown_goes_on_without_one_that_fails_hangs_or_has_lost_its_files_and_says_so() {
    let cases = [
        ("exit 7", "true", "exit status: 7"),
        ("sleep 600", "true", "did not end within 10s"),
        ("touch ran", "rm quittance.yaml", "is gone"),
        ("touch ran", "sed -i 's/touch /touch -m /' quittance.yaml", "no longer has the `cleanup`"),
    ];
    each_at_once(cases, |(cleanup, meanwhile, why)| {
        // A cleanup that hangs takes longer than the rest of the teardown may.
        let sandbox = with_cleanup("teardown_timeout: 8s", MAKE, cleanup);
        sandbox.shell("sed -i 's/id: app/id: app, timeout: 10s/' quittance.yaml").exits(0);
        sandbox.quittance("run --id r --keep").exits(0);
        sandbox.shell(meanwhile).exits(0);
        sandbox.quittance("teardown r").exits(0).says("so teardown went on without it").says(why);
        assert!(!sandbox.path("ran").exists());
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn a_deletion_that_the_cleanup_was_refused_does_not_keep_ours_from_being_sent() {
    let sandbox = with_cleanup("", MAKE, "kubectl delete configmap made");
    sandbox.proxy.once("DELETE configmaps", Fault::deny());
    sandbox.quittance("run --id r").exits(0).says("the cleanup of step app failed");
    assert_clean(&sandbox, "r");
}

#[test]
fn one_that_was_killed_is_stopped_and_run_again() {
    let cleanup = "[ -e first ] || { echo $$ > first; sleep 600; }; ! grep -s 'S (sleeping)' /proc/$(cat first)/status";
    let sandbox = with_cleanup("", MAKE, cleanup);
    let running = sandbox.spawn("run --id r");
    eventually("the cleanup starts", || sandbox.path("first").exists());
    running.signal(Signal::SIGKILL);
    running.wait().was_killed();
    sandbox.quittance("resume r").exits(0).says("the cleanup of step app passed");
    assert_clean(&sandbox, "r");
}

#[test]
fn it_proves_nothing_and_one_that_failed_is_tried_again_while_something_is_left() {
    let cleanup =
        r#"[ -e mended ]; kubectl patch configmap made -p '{"metadata": {"finalizers": null}}'"#;
    let hold =
        r#"kubectl patch configmap made -p '{"metadata": {"finalizers": ["example.com/hold"]}}'"#;
    let sandbox = with_cleanup("teardown_timeout: 3s", &format!("{MAKE}; {hold}"), "true");
    sandbox.quittance("run --id r").exits(3).says("the cleanup of step app passed").says("residue");

    let sandbox = with_cleanup("teardown_timeout: 3s", &format!("{MAKE}; {hold}"), cleanup);
    sandbox.quittance("run --id r").exits(3).says("the cleanup of step app failed");
    sandbox.write("mended", "");
    sandbox.quittance("teardown r").exits(0).says("the cleanup of step app passed");
    assert_clean(&sandbox, "r");
}

#[test]
fn it_is_left_out_if_it_could_delete_what_a_person_has_waived() {
    let step = command("app", &make_marked("made"), "")
        .replace("}, }", ", cleanup: kubectl delete configmap made}}");
    let sandbox = sandbox_with(FEW_KINDS, &[&step]);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.quittance("waive r made --reason wanted").exits(0);
    sandbox.quittance("teardown r").exits(0).says("the command knows no waivers");
    assert_left(&sandbox, &["configmaps/made"]);
}
