//! `cargo lab conform`, against the lab.

use quittance_lab::{Sandbox, tool};

use crate::world::*;

const CONFORM: &str = "quittance-lab conform --folder conform --quittance quittance";

/// The command looks for them in a cache, which would be empty in the sandbox's home.
fn with_the_labs_programs() -> Sandbox {
    let (sandbox, programs) = (sandbox(&[]), ["awscli", "catalog"].map(tool));
    sandbox.set("QUITTANCE_LAB_CACHE", &programs[0].ancestors().nth(2).unwrap().to_string_lossy());
    sandbox
}

#[test]
fn the_lab_keeps_every_assumption_but_early_validation_and_nothing_is_left() {
    let sandbox = with_the_labs_programs();
    let ran = sandbox.shell(&format!("echo yes | {CONFORM} --account ACCOUNT 2>&1")).exits(1);
    let broken = Vec::from_iter(ran.stdout.lines().filter(|line| line.contains("DOES NOT HOLD")));
    assert!(matches!(broken[..], [only] if only.contains("early validation")), "{broken:#?}");
    let ran = ran.says("closed, failed, clean").says("closed, passed, clean");
    let ran = ran.says("boto3 lists 0 differences");
    for row in quittance_catalog::checked_rows() {
        assert!(
            ran.stdout.contains(&format!("holds: {} is created", &row.kind[5..])),
            "{}",
            row.kind
        );
    }
    assert_left(&sandbox, &[]);
}

#[test]
fn nothing_is_made_unless_the_plan_is_agreed_to_and_the_account_is_that_of_the_credentials() {
    let sandbox = with_the_labs_programs();
    sandbox.shell(CONFORM).exits(2).says("--account");
    let declined = sandbox.shell(&format!("{CONFORM} --account ACCOUNT < /dev/null")).exits(2);
    declined.says("EKS: Cluster*, Nodegroup*, Addon").says("Nothing was created");
    let other = format!("{CONFORM} --yes --account 999999999999");
    sandbox.shell(&other).exits(2).says("pinned to 999999999999");
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
}
