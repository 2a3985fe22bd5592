//! SIGKILL just before and just after a tool's writes to AWS, with the ledger's disk kept or lost.
//!
//! Every test run takes a sample of the moments. `cargo test --test e2e -- --ignored` takes them all.

use quittance_lab::Sandbox;
use quittance_lab::proxy::{Call, Fault};

use crate::aws_tools::{PYTEST, TOFU, running, with_tofu};
use crate::every_type::{Listing, assert_as_before, listing};
use crate::world::*;

fn is_the_tools(call: &Call) -> bool {
    let agent = call.header("user-agent");
    call.is_change() && agent != "quittance" && !agent.starts_with("aws-sdk-rust")
}

fn counts(listing: Listing) -> Vec<(String, usize)> {
    listing.into_iter().map(|(kind, ids)| (kind, ids.len())).collect()
}

/// Takes every `step`th of the cases.
fn sweep(prepare: impl Fn() -> Sandbox + Sync, step: usize) {
    let undisturbed = prepare();
    // Each new account starts with the same sorts of thing.
    let before = counts(listing(&undisturbed));
    undisturbed.quittance("run").exits(0);
    let writes = undisturbed.proxy.applied().into_iter().filter(is_the_tools).count();
    assert!(writes >= 35, "{writes}");
    let moments = (0..writes as i32).flat_map(|nth| [(nth, true), (nth, false)]);
    let cases = moments.flat_map(|it| [(it, true), (it, false)]).step_by(step);
    let failed = std::sync::Mutex::new(Vec::new());
    each_at_once(cases, |((nth, is_applied), is_disk_lost)| {
        let sandbox = if is_disk_lost { crate::table::shared(prepare()) } else { prepare() };
        sandbox.write(
            "quittance.yaml",
            &sandbox.read("quittance.yaml").replace("timeout: 6s", "timeout: 4s"),
        );
        sandbox.proxy.on(
            is_the_tools,
            nth..nth + 1,
            if is_applied { Fault::KillAfter } else { Fault::KillBefore },
        );
        sandbox.quittance("run --id r").was_killed();
        let lost = if is_disk_lost { ".quittance" } else { "" };
        sandbox.shell(&format!("rm -rf terraform.tfstate* quittance.yaml {lost}")).exits(0);
        let ended = sandbox.quittance("teardown r");
        let case = format!("write {nth}, applied: {is_applied}, disk lost: {is_disk_lost}");
        let left =
            Vec::from_iter(counts(listing(&sandbox)).into_iter().filter(|it| !before.contains(it)));
        if ended.code != Some(0) || !left.is_empty() {
            eprintln!("{case}: {left:?} is left: {}", ended.stdout);
            failed.lock().unwrap().push(case);
        }
        sandbox.quittance("verify").exits(0);
    });
    assert_eq!(failed.into_inner().unwrap(), [""; 0]);
}

#[test]
fn some_writes_of_boto3() {
    sweep(|| running(PYTEST, &["boto3"]), 23);
}

#[test]
fn some_writes_of_opentofu() {
    sweep(|| with_tofu(TOFU), 67);
}

#[test]
#[ignore = "it takes 20 minutes"]
fn every_write_of_boto3() {
    sweep(|| running(PYTEST, &["boto3"]), 1);
}

#[test]
#[ignore = "it takes 20 minutes"]
fn every_write_of_opentofu() {
    sweep(|| with_tofu(TOFU), 1);
}

#[test]
fn a_killed_apply_in_an_environment_recovers_on_the_next_up() {
    let sandbox = with_tofu(&format!("{TOFU} && tofu plan -input=false -detailed-exitcode"));
    let before = listing(&sandbox);
    let makes_a_store = |call: &Call| {
        is_the_tools(call)
            && (call.service() == "s3" || ["CreateSecret", "CreateTable"].contains(&&*call.action))
    };
    sandbox.proxy.on(makes_a_store, 0..1, Fault::KillAfter);
    sandbox.quittance("up a").was_killed();
    sandbox.quittance("up a").exits(0);
    sandbox.quittance("down a").exits(0);
    assert_as_before(&sandbox, &before);
}

#[test]
fn what_a_killed_attempt_has_filled_stays_until_it_is_discarded() {
    let code = "c('secretsmanager').create_secret(Name='api', SecretString='only copy')
c('sqs').create_queue(QueueName='jobs')";
    let sandbox = crate::aws_gateway::with_boto3("", code);
    let before = listing(&sandbox);
    sandbox.proxy.once("CreateQueue", Fault::KillAfter);
    sandbox.quittance("up a").was_killed();
    sandbox.quittance("up a").exits(1).says("ResourceExistsException").says("--discard");
    let secret = sandbox.aws.json(
        "secretsmanager",
        "GetSecretValue",
        &serde_json::json!({"SecretId": "api"}),
    );
    assert_eq!(secret["SecretString"], "only copy");
    sandbox.quittance("up a --discard 'AWS::SecretsManager::Secret/*'").exits(0);
    sandbox.quittance("down a").exits(0);
    assert_as_before(&sandbox, &before);
}
