//! Ordinary programs, unedited and with no option set, each followed by an independent listing.

use quittance_lab::{Sandbox, checkout, tool};

use crate::every_type::{assert_as_before, listing};
use crate::world::*;

pub const PYTEST: &str = "pytest -q -p no:cacheprovider test_shop.py";
pub const TOFU: &str = "tofu apply -input=false -auto-approve -no-color";

/// A sandbox that has the programs, and a run file that only runs `script`.
pub fn running(script: &str, groups: &[&str]) -> Sandbox {
    let sandbox = sandbox(&[&command("app", script, "")]);
    sandbox.shell(&format!("cp -R '{}/tests/programs/aws/.' .", checkout().display())).exits(0);
    groups.iter().for_each(|group| sandbox.add_tools(group));
    sandbox.set("AWS_DEFAULT_REGION", "us-east-1");
    sandbox.set("PYTHONDONTWRITEBYTECODE", "1");
    sandbox
}

pub fn with_tofu(script: &str) -> Sandbox {
    let sandbox = running(script, &[]);
    sandbox.add_opentofu();
    sandbox.shell("cp tofu/main.tf . && tofu init -input=false").exits(0);
    sandbox
}

/// Holds the run, to see that the program has made at least `count` resources, and takes it down.
#[track_caller]
fn assert_tracked(sandbox: &Sandbox, count: usize) {
    let before = listing(sandbox);
    sandbox.quittance("run --id r --keep").exits(0);
    let total = |listing: &crate::every_type::Listing| listing.values().flatten().count();
    let made = total(&listing(sandbox)) - total(&before);
    assert!(made >= count, "it has only made {made}");
    sandbox
        .quittance("teardown r")
        .exits(0)
        .says("closed, passed, clean")
        .never_says("not seen: what");
    assert_as_before(sandbox, &before);
    sandbox.quittance("verify").exits(0);
    assert_eq!(sandbox.proxy.harsh().out_of_order(), [""; 0]);
}

#[test]
fn boto3_under_pytest() {
    let sandbox = running(PYTEST, &["boto3"]);
    assert_tracked(&sandbox, 20);
}

#[test]
fn the_aws_cli_with_a_presigned_url_and_a_stack() {
    assert_tracked(&running("sh shop.sh", &["awscli"]), 6);
}

#[test]
fn opentofu_whose_second_plan_shows_no_change() {
    let sandbox = with_tofu(&format!(
        "{TOFU} && tofu plan -input=false -detailed-exitcode && test $(tofu state list | wc -l) -ge 30 && rm terraform.tfstate"
    ));
    assert_tracked(&sandbox, 20);
}

#[test]
fn opentofu_may_destroy_what_it_has_made() {
    let sandbox = with_tofu(&format!("{TOFU} && {TOFU} -destroy"));
    let before = listing(&sandbox);
    sandbox.quittance("run").exits(0);
    assert_as_before(&sandbox, &before);
}

#[test]
fn the_javascript_sdk() {
    let sandbox = running("node shop.js", &["javascript"]);
    sandbox.set("NODE_PATH", tool("javascript").join("../lib/node_modules").to_str().unwrap());
    assert_tracked(&sandbox, 5);
}

#[test]
fn the_java_sdk() {
    let (java, sdk) = (tool("java"), tool("java-sdk"));
    let jars = format!(
        "$(echo {}/../lib/python*/site-packages/feature_store_pyspark/jars/*-3.5.jar)",
        sdk.display()
    );
    let script =
        format!("{0}/java -cp \"{jars}:{0}/../opt/maven/lib/*\" Shop.java", java.display());
    assert_tracked(&running(&script, &[]), 5);
}

#[test]
fn cdk_deploy_leaves_only_its_bootstrap_stack() {
    let sandbox = running("cd cdk && cdk deploy --require-approval never", &["cdk"]);
    sandbox.set("NODE_PATH", tool("cdk").join("../lib/node_modules").to_str().unwrap());
    sandbox.set("CDK_DISABLE_CLI_TELEMETRY", "true");
    sandbox.set("CDK_DISABLE_VERSION_CHECK", "true");
    sandbox.write("home/.cdk.json", r#"{"notices": false}"#);
    let bootstrap = command("once", "cdk bootstrap aws://ACCOUNT/us-east-1", "");
    write_run_file(&sandbox, "bootstrap.yaml", "", &[&bootstrap]);
    let status = sandbox.quittance("run bootstrap.yaml --json").exits(0).json();
    assert_eq!(fate(&status, "CDKToolkit").0, "excepted");
    assert_tracked(&sandbox, 4);
    assert_eq!(sandbox.aws.stacks().len(), 1);
}
