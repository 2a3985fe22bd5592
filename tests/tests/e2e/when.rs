//! Steps with `when: failure` and `when: always`.

use quittance_lab::proxy::Fault;

use crate::world::*;

fn step(id: &str, more: &str) -> String {
    command(id, &format!("echo {id} >> ran; [ ! -e break-{id} ]"), more)
}

fn steps() -> String {
    [step("a", ""), step("logs", "when: failure"), step("b", ""), step("upload", "when: always")]
        .concat()
}

#[test]
fn each_condition_runs_when_it_should() {
    let cases = [
        ("nothing", 0, "a b upload"),
        ("a", 1, "a logs upload"),
        ("b", 1, "a b logs upload"),
        ("upload", 1, "a b upload logs"),
        ("a break-logs", 1, "a logs upload"),
    ];
    each_at_once(cases, |(broken, code, ran)| {
        let sandbox = sandbox(&[&steps()]);
        sandbox.shell(&format!("touch break-{broken}; quittance run --id r")).exits(code);
        assert_eq!(sandbox.read("ran").trim().replace('\n', " "), ran);
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn diagnostics_see_what_failed_before_teardown_even_after_a_crash() {
    let look = command("look", "kubectl get job work -o name > seen", "when: failure");
    let note = format!("{CONFIG}\n    when: failure");
    let sandbox = sandbox_with(FEW_KINDS, &[JOB, &note, &look]);
    sandbox.write("job.yaml", &job("work", "fail"));
    sandbox.proxy.once("POST configmaps", Fault::KillAfter);
    sandbox.quittance("run --id r").was_killed();
    sandbox.quittance("resume r").exits(1).says("step app failed");
    assert_eq!(sandbox.read("seen"), "job.batch/work\n");
    assert_clean(&sandbox, "r");
}

#[test]
fn a_retry_runs_the_always_step_again_and_not_the_failure_step() {
    let sandbox = sandbox(&[&steps()]);
    sandbox.shell("touch break-b; quittance run --id r --keep").exits(1);
    sandbox.shell("rm break-b ran; quittance resume r --retry").exits(0);
    assert_eq!(sandbox.read("ran"), "b\nupload\n");
    sandbox.quittance("report r --format junit").says("no step failed").says(r#"failures="0""#);
}

#[test]
fn an_ordinary_step_cannot_use_the_output_of_a_failure_step() {
    let user = "\n  - {id: user, command: {run: [echo, '${{ steps.logs.outputs.x }}']}}";
    let sandbox = sandbox(&[&step("logs", "when: failure"), user]);
    sandbox.quittance("plan").exits(2).says("only runs after a failure");
    write_run_file(&sandbox, "quittance.yaml", "", &[&step("logs", "when: sometimes")]);
    sandbox.quittance("plan").exits(2).says("quittance.yaml:").says("always");
}
