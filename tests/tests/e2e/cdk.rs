//! `cdk` steps, with the real CLI, and the example that uses every kind of step.

use quittance_lab::{Crash, Sandbox, tool};
use serde_json::json;

use crate::world::*;

const STEP: &str = "\n  - {id: platform, cdk: {assembly: cdk.out}}";
const BOOTSTRAP: &str =
    "Resources:\n  Logs: {Type: AWS::Logs::LogGroup}\nOutputs:\n  BootstrapVersion: {Value: '8'}";

#[test]
fn the_release_validation_example_passes_clean() {
    let sandbox = sandbox(&[]);
    sandbox.copy_example("release-validation");
    sandbox.add_tools("cdk");
    sandbox.set("NODE_PATH", tool("cdk").join("../lib/node_modules").to_str().unwrap());
    sandbox.set("CDK_DISABLE_CLI_TELEMETRY", "true");
    sandbox.set("CDK_DISABLE_VERSION_CHECK", "true");
    sandbox.write("home/.cdk.json", r#"{"notices": false}"#);
    sandbox.shell("cdk bootstrap --no-notices aws://ACCOUNT/us-east-1").exits(0);
    let (bootstrapped, calls) = (sandbox.contents(), sandbox.proxy.applied().len());
    let running = sandbox.spawn("run --id NS --json");
    let worker = sandbox.worker(&sandbox.fill("validation-NS-jobs"), &sandbox.fill("render-NS"));
    std::thread::spawn(move || worker.serve(Crash::Never));
    let status = running.wait().exits(0).json();
    assert_eq!(fate(&status, ".zip").0, "excepted");
    assert_eq!(fate(&status, &sandbox.fill("/smoke-NS")).0, "absent");
    assert_eq!(sandbox.contents(), bootstrapped);
    let calls = sandbox.proxy.applied().split_off(calls);
    let prepared: Vec<_> = calls.iter().filter(|call| call.action == "CreateChangeSet").collect();
    assert!(
        prepared.len() == 3
            && prepared
                .iter()
                .all(|call| call.field("ChangeSetName").unwrap().starts_with("quittance-"))
    );
    assert_eq!(prepared.iter().filter(|call| call.mentions("cfn-exec-role")).count(), 2);
    assert!(calls.iter().any(|call| call.action == "AssumeRole"
        && call.mentions("deploy-role")
        && call.mentions("quittance")));
}

/// A stage with two regions and an asset, as the CDK would synthesize it.
fn with_assembly(step: &str) -> Sandbox {
    let sandbox = sandbox_with("aws: {regions: [us-east-1, us-west-2]}", &[step]);
    let stack = |name: &str, region: &str, needs: &[&str]| {
        let properties = json!({"templateFile": "stack.json", "stackName": name, "requiresBootstrapStackVersion": 6});
        json!({"type": "aws:cloudformation:stack", "environment": format!("aws://ACCOUNT/{region}"), "displayName": format!("Stage/{name}"), "properties": properties, "dependencies": needs})
    };
    let stage = json!({"type": "cdk:cloud-assembly", "properties": {"directoryName": "stage"}});
    let assets = json!({"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}});
    let artifacts = json!({"A": stack("Api", "us-west-2", &["B", "Assets"]), "B": stack("Base", "us-east-1", &[]), "C": stack("Other", "us-east-1", &[]), "Assets": assets});
    let asset = json!({"source": {"path": "../asset", "packaging": "zip"}, "destinations": {"d": {"bucketName": "b", "objectKey": "k.zip"}}});
    sandbox.write("cdk.out/manifest.json", &json!({"artifacts": {"Stage": stage}}).to_string());
    sandbox.write("cdk.out/stage/manifest.json", &json!({"artifacts": artifacts}).to_string());
    sandbox.write("cdk.out/stage/assets.json", &json!({"files": {"k": asset}}).to_string());
    sandbox.write(
        "cdk.out/stage/stack.json",
        r#"{"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}"#,
    );
    sandbox.write("cdk.out/asset/index.js", "");
    sandbox.shell("chmod a+r cdk.out/asset/index.js").exits(0);
    sandbox
}

fn bootstrap(sandbox: &Sandbox) {
    ["us-east-1", "us-west-2"].iter().for_each(|region| {
        _ = sandbox.aws.in_region(region).create_stack("CDKToolkit", BOOTSTRAP, &[])
    });
}

#[test]
fn a_nested_assembly_deploys_the_chosen_stacks_after_their_dependencies() {
    let sandbox = with_assembly(&STEP.replace("out}", "out, stacks: [Stage/Api], cli: ['true']}"));
    sandbox.quittance("run --id r").exits(2).says("does not exist; run `cdk bootstrap` yourself");
    bootstrap(&sandbox);
    sandbox.shell("chmod o-r cdk.out/asset/index.js").exits(0);
    sandbox.quittance("run --id r").exits(2).says("could not read the asset file");
    sandbox.shell("chmod o+r cdk.out/asset/index.js").exits(0);
    sandbox.quittance("run --id r").exits(0);
    let calls = sandbox
        .proxy
        .applied()
        .into_iter()
        .filter(|call| ["CreateChangeSet", "DeleteStack"].contains(&&*call.action));
    assert_eq!(
        calls.map(|call| call.mentions("Api")).collect::<Vec<_>>(),
        [false, true, true, false]
    );
}

#[test]
fn an_approval_is_of_all_the_change_sets_that_are_ready() {
    let gated = "cdk: {assembly: cdk.out, cli: ['true']}, approvers: [manager.pub]";
    let sandbox = crate::forger::signed(with_assembly(&format!("\n  - {{id: platform, {gated}}}")));
    bootstrap(&sandbox);
    let waiting = sandbox.quittance("run --id r --json").exits(6).json();
    let approve = "approve r platform --key manager.pem";
    let one_of_two = &waiting["awaiting_approval"][1]["digest"];
    sandbox
        .quittance(&format!("{approve} --expect {one_of_two}"))
        .exits(2)
        .says("nothing was approved");
    sandbox.shell(&waiting["next"].as_str().unwrap().replace("APPROVER", "manager")).exits(0);
    sandbox.quittance("resume r").exits(6).says("stack: Api in us-west-2");
    assert_eq!(sandbox.proxy.count("ExecuteChangeSet"), 2);
    sandbox.shell(&format!("quittance {approve} $(reviewed r) && quittance resume r")).exits(0);
}

#[test]
fn a_changed_assembly_or_a_replaced_bootstrap_stack_is_refused() {
    let sandbox = with_assembly(&STEP.replace("out}", "out, cli: [sh, -c, 'kill -9 $PPID']}"));
    bootstrap(&sandbox);
    sandbox.quittance("run --id r").was_killed();
    sandbox.write("cdk.out/asset/index.js", "changed");
    sandbox.quittance("resume r").exits(2).says("cdk.out has changed");
    sandbox.write("cdk.out/asset/index.js", "");
    sandbox.aws.delete_stack("CDKToolkit");
    sandbox.aws.create_stack("CDKToolkit", BOOTSTRAP, &[]);
    sandbox.quittance("resume r").exits(1).says("was replaced since the run pinned it");
}

#[test]
fn the_clis_whole_process_group_is_stopped_at_the_timeout() {
    let sandbox = with_assembly(
        &STEP
            .replace("out}", "out, cli: [sh, -c, 'sleep 600 & echo $! > pid; wait']}, timeout: 3s"),
    );
    bootstrap(&sandbox);
    sandbox.quittance("run --id r").exits(1).says("publishing assets");
    sandbox.shell("! grep -v ') Z ' /proc/$(cat pid)/stat").exits(0);
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
}

fn with_role(options: serde_json::Value) -> Sandbox {
    let sandbox = sandbox(&[STEP]);
    let properties = json!({
        "templateFile": "stack.json",
        "assumeRoleArn": "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/cdk-deploy",
        "assumeRoleAdditionalOptions": options,
        "notificationArns": ["arn:aws:sns:${AWS::Region}:ACCOUNT:events"],
    });
    let stack = json!({"type": "aws:cloudformation:stack", "properties": properties});
    sandbox.write("cdk.out/manifest.json", &json!({"artifacts": {"Api": stack}}).to_string());
    sandbox.write("cdk.out/stack.json", r#"{"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}"#);
    sandbox
}

#[test]
fn an_assemblys_role_options_and_topics_are_passed_on_and_hold_for_a_later_teardown() {
    let sandbox =
        with_role(json!({"Tags": [{"Key": "team", "Value": "shop"}], "DurationSeconds": 1800}));
    sandbox.shell("quittance run --id r --keep && rm -r cdk.out && quittance teardown r").exits(0);
    let calls = sandbox.proxy.applied();
    let fields = |action: &str, name| {
        Vec::from_iter(
            calls.iter().filter(|it| it.action == action).filter_map(|it| it.field(name)),
        )
    };
    assert_eq!(fields("AssumeRole", "Tags.member.1.Value"), ["shop"; 2]);
    assert_eq!(fields("AssumeRole", "TransitiveTagKeys.member.1"), ["team"; 2]);
    assert_eq!(fields("AssumeRole", "DurationSeconds"), ["1800"; 2]);
    assert_eq!(
        fields("CreateChangeSet", "NotificationARNs.member.1"),
        [sandbox.aws.arn("sns", "events")]
    );
    with_role(json!({"TokenCode": "1"}))
        .quittance("run")
        .exits(2)
        .says("unknown field `TokenCode`");
}

#[test]
fn a_role_that_cannot_be_assumed_fails_the_step_and_the_callers_own_rights_are_not_used() {
    let sandbox = with_role(json!({}));
    sandbox.proxy.harsh().withhold("sts:AssumeRole");
    let named = "role/cdk-deploy cannot be assumed (AssumeRole: AccessDenied)";
    sandbox.quittance("run --id r").exits(1).says(named).never_says("no AWS credentials");
    assert_eq!(sandbox.proxy.count("CreateChangeSet"), 0);
    assert_clean(&sandbox, "r");
    assert_eq!(sandbox.proxy.harsh().traffic().by_action["AssumeRole"], 1);
}

#[test]
fn a_topic_that_the_assembly_drops_is_taken_off_the_stack() {
    let sandbox = with_role(json!({}));
    sandbox.quittance("up e").exits(0);
    sandbox.proxy.forget();
    let manifest = sandbox.read("cdk.out/manifest.json").replace("notificationArns", "unused");
    sandbox.write("cdk.out/manifest.json", &manifest);
    sandbox.quittance("up e").exits(0);
    let change_set = sandbox.proxy.applied().into_iter().find(|it| it.action == "CreateChangeSet");
    assert_eq!(change_set.unwrap().field("NotificationARNs").as_deref(), Some(""));
}
