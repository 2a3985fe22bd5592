//! What is printed to move a run on does move it on, and leads into no trap.

use quittance_lab::proxy::Fault;

use crate::forger::signed;
use crate::world::*;

#[test]
fn a_resume_that_gets_nowhere_is_offered_a_way_out() {
    let sandbox = sandbox_with("request_timeout: 1s", &[JOB]);
    sandbox.proxy.once("POST jobs", Fault::KillAfter);
    sandbox.quittance("run --id r").was_killed();
    sandbox.proxy.always("GET jobs", Fault::Error(503, "ServiceUnavailable", String::new()));
    sandbox.quittance("resume r").exits(3).says("next: quittance resume r");
    sandbox.quittance("resume r").exits(3).says("or give up with `quittance teardown r`");
    sandbox.proxy.heal();
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn down_does_not_pass_over_a_run_that_was_named_by_its_id() {
    let sandbox = sandbox(&[CONFIG]);
    sandbox.quittance("up env").exits(0);
    sandbox.quittance("down env-1").exits(2).says("use `quittance down env`");
    sandbox.shell("quittance down env && quittance down env-1 --if-exists").exits(0);
    assert_clean(&sandbox, "env-1");
}

#[test]
fn a_failed_environment_is_told_how_to_stay_up_and_a_signed_run_how_to_stay_signed() {
    let sandbox = signed(sandbox(&[&command("test", "false", "")]));
    sandbox
        .quittance("up env")
        .exits(1)
        .says("run `quittance up env` again")
        .says("the run is signed");
    sandbox.quittance("down env").exits(0).never_says("hint:");
}

#[test]
fn git_leaves_the_default_ledger_alone() {
    let sandbox = sandbox(&[CONFIG]);
    sandbox
        .shell("git init -q && quittance run && git add -A && git ls-files")
        .exits(0)
        .says("quittance.yaml")
        .never_says(".journal");
}
