//! Runs and periods that an audit must not pass.

use crate::forger::*;
use crate::world::*;

const RETAINED: &str = "Resources: {Left: {Type: AWS::S3::Bucket, DeletionPolicy: Retain, Properties: {BucketName: left}}}";

#[test]
fn a_run_fails_while_it_has_residue_and_if_its_runner_waives_or_signs_off() {
    let sandbox = signed(with_stack("", "", RETAINED));
    sandbox.write("policy.yaml", &KEYS.replace("[run]", "[run, waive, signoff]"));
    sandbox.quittance("run --id r").exits(3);
    assert_eq!(findings(&sandbox, ""), ["r clean"]);
    sandbox.shell("quittance waive r left --reason fine && quittance teardown r && quittance signoff r --out evidence").exits(0);
    let both = ["ci signed both the run and the waiver", "ci signed both the run and the sign-off"];
    audit(&sandbox, "").exits(7).says(both[0]).says(both[1]).never_says("finding: clean");
}

#[test]
fn an_unproven_run_fails_and_an_open_one_is_not_judged_yet() {
    let sandbox = signed(sandbox(&["\n  - {id: app, command: {run: 'true', cleanup: 'false'}}"]));
    sandbox.write(
        "policy.yaml",
        &format!("{KEYS}require: [{{releases: '*', closed_within: 7d, signoff: true}}]"),
    );
    sandbox.quittance("run --id r --keep").exits(0);
    let controls =
        audit(&sandbox, "--json --out open").exits(0).json()["runs"][0]["controls"].take();
    assert_eq!(["clean", "closed_within", "signoff"].map(|it| &controls[it]), ["not_judged"; 3]);
    assert!(sandbox.read("open/workpaper.html").contains(">not yet"));
    sandbox.quittance("teardown r").exits(3);
    audit(&sandbox, "--out ended").exits(7).says("clean: run r: its verdict is unproven");
    for file in ["workpaper.html", "workpaper.json", "runs.csv"] {
        assert!(
            sandbox
                .read(&format!("ended/{file}"))
                .contains("what step app made with other credentials"),
            "{file}"
        );
    }
}

#[test]
fn a_release_that_no_entry_names_and_a_period_without_runs_fail() {
    let sandbox = signed(sandbox(&[&command("test", "true", "")]));
    sandbox.quittance("run --id r").exits(0);
    sandbox.write("policy.yaml", &format!("{KEYS}require: [{{releases: 'Test*', signoff: true}}]"));
    assert_eq!([findings(&sandbox, "r"), findings(&sandbox, "")], [["r require"]; 2]);
    sandbox.write("policy.yaml", &format!("{KEYS}require: [{{releases: '*'}}]"));
    audit(&sandbox, "r").exits(0);
    assert_eq!(findings(&sandbox, "--until 2020-01-01"), ["- population"]);
    sandbox.write(
        "policy.yaml",
        &format!("{KEYS}accepted: [{{control: population, reason: a freeze}}]"),
    );
    audit(&sandbox, "--until 2020-01-01").exits(0);
}

#[test]
fn a_run_in_which_no_step_ran_is_not_signed_off() {
    let sandbox = signed(sandbox(&[&command("test", "false", "")]));
    sandbox.shell("quittance open --id r && quittance teardown r").exits(0);
    sandbox.quittance("signoff r --key manager.pem --out evidence").exits(2).says("ran no step");
}
