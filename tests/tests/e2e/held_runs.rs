//! `resume --retry`, `extend` and `list --state`, for any run that is held.

use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::forger::signed;
use crate::world::*;

const FLAKY: &str = "echo test >> ran; [ -e mended ]";

#[test]
fn a_retry_runs_the_failed_step_and_the_rest_and_the_sign_off_shows_it() {
    let steps = [
        command("build", "echo build >> ran", ""),
        command("test", FLAKY, ""),
        command("ship", "echo ship >> ran", ""),
    ];
    let sandbox = signed(sandbox(&[&steps.concat()]));
    sandbox.quittance("run --id r --keep-on-failure").exits(1);
    sandbox.quittance("resume r").exits(1);
    sandbox.quittance("resume r --retry").exits(1).says("held, failed");
    sandbox.write("mended", "");
    sandbox
        .quittance("resume r --retry")
        .exits(0)
        .says("closed, passed, clean")
        .says("retried test");
    assert_eq!(sandbox.read("ran"), "build\ntest\ntest\ntest\nship\n");
    sandbox.quittance("resume r --retry").exits(2).says("torn down");

    let late = "step test passed only on the last of 3 attempts";
    sandbox.quittance("report r").says(late).says("| test | 1 | 2 | failed |");
    sandbox.quittance("signoff r --key manager.pem --out bundle").exits(0).says(late);
    assert!(sandbox.read("bundle/report.html").contains("passed only on the last of 3 attempts"));
    let statement = sandbox
        .shell(
            r#"grep -o '"payload": *"[^"]*' bundle/signoff.dsse.json | sed 's/.*"//' | base64 -d"#,
        )
        .json();
    assert_eq!(
        statement["predicate"]["revision"]["passed_late"],
        json!([{"step": "test", "attempts": 3}])
    );
    sandbox.quittance("verify --signoff bundle --trust manager.pub").exits(0);
}

#[test]
fn a_retry_needs_the_same_inputs_and_never_repeats_a_once_step() {
    let sandbox = sandbox(&[&command("test", FLAKY, "")]);
    sandbox.quittance("run --id r --keep").exits(1);
    write_run_file(&sandbox, "quittance.yaml", "", &[&command("test", FLAKY, "once: true")]);
    sandbox.quittance("resume r --retry").exits(2).says("has changed");
    sandbox.quittance("run --id once --keep").exits(1);
    sandbox.quittance("resume once --retry").exits(2).says("step test is `once`");
    assert_eq!(
        (sandbox.read("ran"), &status(&sandbox, "r")["retries"]),
        ("test\ntest\n".into(), &json!([]))
    );
}

#[test]
fn a_retry_that_passes_prunes_its_revision() {
    let test = command("test", FLAKY, "");
    let sandbox = sandbox_with(FEW_KINDS, &[CONFIG]);
    sandbox.quittance("up e").exits(0);
    write_run_file(&sandbox, "quittance.yaml", FEW_KINDS, &[&test]);
    sandbox.quittance("up e").exits(1);
    sandbox.write("mended", "");
    sandbox.quittance("resume e --retry").exits(0).says("retried test in revision 2");
    assert_left(&sandbox, &[]);
}

#[test]
fn extend_and_up_move_the_expiry_and_list_shows_it() {
    let sandbox = sandbox_with("expires_after: 1ms", &[CONFIG]);
    sandbox.quittance("run --id done").exits(0);
    sandbox.quittance("up e").exits(0);
    sandbox.quittance("reap").says("run e-1");
    let expires = sandbox.quittance("extend e-1 2d --json").exits(0).json()["expires"].take();
    let expires = expires.as_str().unwrap();
    let left =
        expires.parse::<quittance_ledger::Time>().unwrap().since(quittance_ledger::Time::now());
    assert_eq!(left.as_secs().div_ceil(3600), 48);
    sandbox.quittance("reap --yes").exits(0).says("no run is due");
    sandbox.quittance("list --state held -v").says(expires).never_says("done");
    sandbox.quittance("list --state closed,unresolved").says("done").never_says("e-1");
    sandbox.quittance("list --state up").exits(2).says("the states are");
    for command in ["status e", "report e", "replay e", "who settings"] {
        sandbox.quittance(command).exits(0).says(expires);
    }
    assert_eq!(sandbox.quittance("extend e never --json").json()["expires"], json!(null));
    sandbox.quittance("extend e soon").exits(2).says("is not a duration");
    sandbox.quittance("extend done 1d").exits(2).says("torn down");
    sandbox.shell("quittance extend e 1ms && quittance up e").exits(0);
    sandbox.quittance("reap --yes").exits(0).says("run e-1: closed");
    assert_clean(&sandbox, "e-1");
}

#[test]
fn reap_spares_a_run_that_is_extended_after_it_was_found_due() {
    let sandbox = crate::table::shared(sandbox_with("expires_after: 1ms", &[CONFIG]));
    sandbox.quittance("run --id r --keep").exits(0);
    let mut extend = sandbox.command("quittance");
    extend.args(["extend", "r", "1d"]);
    let (extend, reads) = (std::sync::Mutex::new(extend), std::sync::atomic::AtomicU32::new(0));
    // The first read of the lease is for the list of due runs, and the second for the lock.
    sandbox.proxy.rule(move |call| {
        let is_lease = call.action == "GetItem" && call.mentions("lease#r");
        if is_lease && reads.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 1 {
            assert!(extend.lock().unwrap().output().unwrap().status.success());
        }
        None::<Fault>
    });
    sandbox.quittance("reap --yes").exits(0).says("no run is due");
    assert_eq!(status(&sandbox, "r")["extensions"].as_array().unwrap().len(), 1);
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn keeping_a_closed_id_says_that_nothing_was_deployed() {
    let sandbox = sandbox(&[CONFIG]);
    sandbox.quittance("run --id r").exits(0);
    sandbox.quittance("run --id r --keep").exits(0).says("NOTHING WAS DEPLOYED");
    assert_left(&sandbox, &[]);
}

#[test]
fn a_proof_of_the_account_names_the_runs_that_the_ledger_knows() {
    each_at_once([false, true], |in_a_table| {
        let sandbox = sandbox_with(FEW_KINDS, &[CONFIG]);
        let sandbox = if in_a_table { crate::table::shared(sandbox) } else { sandbox };
        sandbox.quittance("up shop").exits(0);
        let unknown =
            json!({"metadata": {"name": "foreign", "labels": {"quittance/run": "0123abcd"}}});
        sandbox.cluster.create(&sandbox.fill("/api/v1/namespaces/NS/configmaps"), &unknown);
        let proof = sandbox.quittance("prove --account --json").exits(3).json();
        assert_eq!(fate(&proof, "/settings").1, "it carries the mark of the run shop-1");
        assert_eq!(fate(&proof, "/foreign").1, "it carries the mark of the run 0123abcd");
    });
}

#[test]
fn a_run_in_a_table_can_stop_any_number_of_times() {
    let sandbox = crate::table::shared(sandbox(&[CONFIG]));
    sandbox
        .shell("set -e; quittance up e; for n in $(seq 20); do quittance extend e-1 1d; done")
        .exits(0);
    let get = json!({"TableName": "ledger", "Key": {"pk": {"S": "head#e-1"}, "sk": {"N": "0"}}});
    let copy = sandbox.aws.in_region("eu-west-1").json("dynamodb", "GetItem", &get);
    assert_eq!(copy["Item"]["frames"]["L"].as_array().unwrap().len(), 17);
    sandbox.quittance("salvage --register").exits(2).says("not damaged");
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}
