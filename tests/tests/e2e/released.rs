//! Ledgers that releases wrote open whole, and their open runs can be finished.

use std::collections::BTreeSet;

use quittance_lab::{Sandbox, checkout};
use serde_json::Value;

use crate::forger::{audit, findings};
use crate::world::*;

const RUNS: [&str; 5] = ["closed", "signed-off", "waiting", "held", "killed"];

/// Each run that commit 4cf0859 left open, and the cluster that it is pinned to.
const OPEN_RUNS: [(&str, Option<&str>); 6] = [
    ("exclusive", Some("main")),
    ("readers", None),
    ("network", None),
    ("unread", None),
    ("preview-1", Some("main")),
    ("tracked", Some("main")),
];

fn released() -> Sandbox {
    written_by("dbfff36", "111122223333")
}

fn written_by(commit: &str, account: &str) -> Sandbox {
    let sandbox = sandbox(&[]);
    let source = checkout().join("tests/golden").join(commit);
    sandbox.shell(&format!("cp -R '{}/.' . && mv ledger .quittance", source.display())).exits(0);
    sandbox.set("AWS_ACCESS_KEY_ID", account);
    sandbox
}

fn assert_status_unchanged(sandbox: &Sandbox, run: &str) {
    let then: Value = serde_json::from_str(&sandbox.read(&format!("status/{run}.json"))).unwrap();
    let now = status(sandbox, run);
    for (field, value) in then.as_object().unwrap() {
        assert_eq!(&now[field], value, "{run}: {field}");
    }
}

#[test]
fn they_verify_and_every_released_field_of_their_status_is_unchanged() {
    let sandbox = released();
    RUNS.iter().for_each(|run| assert_status_unchanged(&sandbox, run));
    let evidence = "--trust ci.pub --trust manager.pub --checkpoint checkpoint.json";
    sandbox
        .shell(&format!("quittance-audit verify {evidence} --signoff bundle"))
        .exits(0)
        .says("run signed-off is signed off");
}

#[test]
fn their_open_runs_can_be_finished() {
    let sandbox = released();
    sandbox.set("QUITTANCE_KEY", "new.pem");
    sandbox.quittance("keygen new").exits(0);
    // This lab never had their resources, nor the cluster that the killed run is pinned to.
    sandbox.quittance("waive killed --place default --reason 'the cluster is gone'").exits(0);
    for run in ["waiting", "held", "killed"] {
        sandbox.quittance(&format!("teardown {run}")).exits(0).says("closed");
    }

    sandbox
        .quittance("verify --trust ci.pub --trust new.pub --checkpoint checkpoint.json")
        .exits(0);
}

#[test]
fn they_can_be_audited_and_their_sign_offs_put_on_the_record() {
    let sandbox = released();
    sandbox.quittance("keygen signer").exits(0);
    let keys = "keys:
  - {name: ci, key: ci.pub, roles: [run, checkpoint]}
  - {name: manager, key: manager.pub, roles: [approve]}
  - {name: signer, key: signer.pub, roles: [signoff]}
accepted: [{run: killed, control: clean, reason: it is left open for the tests}]
";
    sandbox.write("policy.yaml", keys);
    let flags = "--checkpoint checkpoint.json --sample 5 --seed 1 --out paper";
    // That release signed nothing before a stop, so a run that it never finished is unsigned.
    assert_eq!(findings(&sandbox, flags), ["killed signed"]);
    assert!(sandbox.read("paper/decisions.csv").contains(",step data,manager,"));
    sandbox.write(
        "policy.yaml",
        &format!("{keys}require: [{{releases: '*', approval: [data], signoff: true}}]"),
    );
    assert_eq!(findings(&sandbox, "signed-off"), ["signed-off signoff"]);
    sandbox.quittance("signoff signed-off --key signer.pem --out again").exits(0);
    audit(&sandbox, "signed-off").exits(0);
    sandbox.quittance("verify --signoff bundle").exits(0);
}

#[test]
fn environments_tracked_runs_and_every_reader_of_4cf0859_open_and_can_be_finished() {
    let sandbox = written_by("4cf0859", "031421758085");
    OPEN_RUNS.iter().for_each(|(run, _)| assert_status_unchanged(&sandbox, run));
    sandbox.quittance("verify --trust ci.pub --checkpoint checkpoint.json").exits(0);
    for (run, cluster) in OPEN_RUNS {
        if let Some(cluster) = cluster {
            sandbox.quittance(&format!("waive {run} --place {cluster} --reason gone")).exits(0);
        }
        sandbox.quittance(&format!("teardown {run}")).exits(0).says("closed");
    }
    sandbox.quittance("verify --checkpoint checkpoint.json").exits(0);
}

#[test]
fn an_environment_of_4cf0859_keeps_its_untracked_commands_in_later_revisions() {
    let sandbox = written_by("4cf0859-untracked", "111122223333");
    sandbox.quittance("up old").exits(0).says("home/kubeconfig");
    assert_eq!(status(&sandbox, "old")["revision"], 2);
    sandbox.quittance("down old").exits(0).says("the untracked step show");
    sandbox.quittance("up old").exits(0).never_says("home/kubeconfig");
}

/// Replaces a word that is random or a time with its length.
fn form_of(text: &str) -> String {
    let words = text.split_inclusive(|it: char| !it.is_ascii_alphanumeric());
    let forms = words.map(|piece| {
        let word = piece.trim_end_matches(|it: char| !it.is_ascii_alphanumeric());
        let digits = word.trim_start_matches("AROA").trim_start_matches("AIPA");
        match digits.len() > 3 && digits.chars().all(|it| it.is_ascii_hexdigit()) {
            true => piece.replace(digits, &format!("<{}>", digits.len())),
            false => piece.into(),
        }
    });
    forms.collect()
}

fn forms_of_identities(status: &Value) -> BTreeSet<[String; 3]> {
    let resources = status["resources"].as_array().unwrap().iter();
    let in_aws = resources.filter(|it| it["kind"].as_str().unwrap().starts_with("AWS::"));
    in_aws
        .map(|it| ["kind", "name", "identity"].map(|field| form_of(it[field].as_str().unwrap())))
        .collect()
}

#[test]
fn the_rows_name_and_identify_each_resource_as_the_readers_of_4cf0859_did() {
    let sandbox = sandbox(&[]);
    let source = checkout().join("tests/golden/4cf0859");
    sandbox.shell(&format!("cp -R '{}/files/.' .", source.display())).exits(0);
    sandbox.add_tools("awscli");
    sandbox.quittance("run readers.yaml --id readers --keep").exits(0);
    let then = std::fs::read(source.join("status/readers.json")).unwrap();
    let then = forms_of_identities(&serde_json::from_slice(&then).unwrap());
    assert_eq!(forms_of_identities(&status(&sandbox, "readers")), then);
    sandbox.quittance("teardown readers").exits(0);
}
