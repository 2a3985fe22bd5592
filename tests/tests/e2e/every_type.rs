//! The round trip of each checked row, beside a stranger's resource of the same type.

use std::collections::{BTreeMap, BTreeSet};

use quittance_lab::{Sandbox, checkout};
use quittance_ledger::{Operation, Proof};
use quittance_replay::{Archive, Request};
use serde_json::Value;

use crate::world::*;

pub type Listing = BTreeMap<String, Vec<String>>;

/// The shell's words for the boto3 program, which shares no code with the product.
pub fn program() -> String {
    let python = quittance_lab::tool("catalog").join("python");
    let script = checkout().join("tests/programs/every_type.py");
    format!("AWS_DEFAULT_REGION=us-east-1 {} -B {}", python.display(), script.display())
}

/// Runs the program as a stranger, whose calls do not pass the proxy.
pub fn directly(sandbox: &Sandbox, arguments: &str) -> String {
    let line = format!("AWS_ENDPOINT_URL={} {} {arguments}", sandbox.aws.url, program());
    sandbox.shell(&line).exits(0).stdout
}

pub fn listing(sandbox: &Sandbox) -> Listing {
    serde_json::from_str(&directly(sandbox, "list")).unwrap()
}

#[track_caller]
pub fn assert_as_before(sandbox: &Sandbox, before: &Listing) {
    let changed = listing(sandbox).into_iter().filter(|(kind, ids)| before[kind] != *ids);
    let changed = changed.map(|(kind, ids)| format!("{kind}: {:?} became {ids:?}", before[&kind]));
    assert_eq!(Vec::from_iter(changed), [""; 0]);
}

fn template(sandbox: &Sandbox, name: &str, policy: &str) -> String {
    let text = std::fs::read_to_string(checkout().join("tests/programs/every_type.yaml")).unwrap();
    let text = text.replace("{Type: AWS", &format!("{{DeletionPolicy: {policy}, Type: AWS"));
    sandbox.fill(&text.replace("NAME", name))
}

/// The types of which the run has deleted one by a call of its own, and then read it as absent.
fn deleted_and_read_as_absent(sandbox: &Sandbox) -> BTreeSet<String> {
    let state = Archive::new(sandbox.path(".quittance")).load("r").unwrap().state;
    let is_deleted = |it: &Request| it.operation == Operation::Delete && it.accepted > 0;
    let deleted = state.resources.iter().filter(|it| it.request.as_ref().is_some_and(is_deleted));
    // A key can only be scheduled for deletion.
    let proven =
        deleted.filter(|it| matches!(it.absence, Some((Proof::Read, _))) || it.is("AWS::KMS::Key"));
    proven.map(|it| it.address.kind.clone()).collect()
}

fn beside_a_stranger(sandbox: &Sandbox) -> Listing {
    sandbox.aws.create_stack("theirs", &template(sandbox, "shop2", "Retain"), &[]);
    directly(sandbox, "make tool2");
    next_second();
    listing(sandbox)
}

fn every_checked_type(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.quittance("types --checked --json").exits(0).json().as_array().unwrap().clone()
}

#[test]
fn each_checked_type_is_found_deleted_and_proven_absent_and_its_stranger_is_untouched() {
    let sandbox = sandbox(&[]);
    let types = every_checked_type(&sandbox);
    let kinds = BTreeSet::from_iter(types.iter().map(|it| it["type"].as_str().unwrap().to_owned()));
    assert!(kinds.len() >= 120, "{}", kinds.len());
    let scanned = quittance_catalog::checked_rows().filter(|it| it.can_be_listed());
    let scanned = Vec::from_iter(scanned.map(|it| it.kind.as_str())).join(", ");
    let steps = [
        &*STACK.replace("yaml}", "yaml, purge: true}"),
        &command("make", &format!("{} make tool", program()), "needs: []"),
    ];
    let settings =
        format!("request_timeout: 20s\naws: {{regions: [us-east-1], kinds: [{scanned}]}}");
    write_run_file(&sandbox, "quittance.yaml", &settings, &steps);
    sandbox.write("stack.yaml", &template(&sandbox, "shop", "Retain"));

    let before = beside_a_stranger(&sandbox);
    assert_eq!(BTreeSet::from_iter(before.keys().cloned()), kinds);
    sandbox.quittance("run --id r --keep").exits(0);
    for (kind, ids) in listing(&sandbox) {
        assert!(!before[&kind].is_empty() && ids.len() > before[&kind].len(), "{kind}: {ids:?}");
    }
    sandbox.quittance("teardown r").exits(0).says("clean");
    assert_as_before(&sandbox, &before);
    assert_eq!(Vec::from_iter(kinds.difference(&deleted_and_read_as_absent(&sandbox))), [""; 0]);
    assert_eq!((sandbox.proxy.count("GetResource"), sandbox.proxy.count("DeleteResource")), (0, 0));
}

#[test]
fn each_member_that_its_stack_deletes_is_proven_absent_by_its_own_service() {
    let sandbox = with_stack("request_timeout: 20s", "", "");
    sandbox.write("stack.yaml", &template(&sandbox, "shop", "Delete"));
    let before = beside_a_stranger(&sandbox);
    let status = sandbox.quittance("run --id r --json").exits(0).json();
    assert_eq!(status["taken_on_trust"], serde_json::json!({}));
    assert_as_before(&sandbox, &before);
}
