//! Approvals and sign-offs.

use quittance_lab::proxy::Fault;

use crate::forger::*;
use crate::world::*;

#[test]
fn exactly_the_approved_change_set_is_executed_and_only_after_approval() {
    let sandbox = with_stack("", "approvers: [manager.pub, ci.pub]", QUEUE_TEMPLATE);
    sandbox.shell("for name in ci manager outsider; do quittance keygen $name; done").exits(0);
    sandbox.set("QUITTANCE_KEY", "ci.pem");
    let waiting = sandbox.quittance("run --id r --json").exits(6).json();
    sandbox.quittance("resume r").exits(6).says("Add").says("quittance approve r data");
    sandbox.quittance("approve r data $(reviewed r)").exits(2).says("own key");
    sandbox
        .quittance("approve r data $(reviewed r) --key outsider.pem")
        .exits(2)
        .says("not among the `approvers`");
    assert_eq!(sandbox.proxy.count("ExecuteChangeSet"), 0);
    sandbox
        .quittance("approve r data $(reviewed r) --key manager.pem --name Morgan --ticket CHG-12")
        .exits(0);
    sandbox.quittance("resume r --key manager.pem").exits(2).says("cannot also sign the run");
    sandbox.quittance("resume r").exits(0);
    let executed =
        sandbox.proxy.applied().into_iter().find(|call| call.action == "ExecuteChangeSet").unwrap();
    assert_eq!(
        waiting["awaiting_approval"][0]["change_set"]["arn"],
        executed.field("ChangeSetName").unwrap()
    );
    assert_eq!(sandbox.proxy.count("CreateChangeSet"), 1);
    let key = quittance_ledger::PublicKey::read(&sandbox.path("manager.pub")).unwrap();
    for command in ["list -v", "list --format csv", "replay r", "report r"] {
        sandbox.quittance(command).says(&format!("Morgan (key {})", key.short()));
    }
    sandbox.quittance("report r --format html").says("CHG-12");
    sandbox.quittance("verify --trust ci.pub").exits(0);
}

#[test]
fn replacements_are_shown_first() {
    let update =
        "\n  - {id: upgrade, stack: {name: data-r, template: next.yaml, approvers: [manager.pub]}}";
    let sandbox = sandbox(&[STACK, update]);
    sandbox.write("next.yaml", "Resources:\n  Added: {Type: AWS::Logs::LogGroup}\n  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: renamed}}");
    sandbox.quittance("keygen manager").exits(0);
    let shown = sandbox.quittance("run --id r").exits(6).stdout;
    assert!(shown.find("Modify  True").unwrap() < shown.find("Added").unwrap(), "{shown}");
    assert_eq!(sandbox.quittance("teardown r --json").exits(0).json()["outcome"], "aborted");
}

#[test]
fn cosign_verifies_a_sign_off_and_rejects_a_changed_journal() {
    let sandbox = sandbox(&[STACK]);
    sandbox.add_tools("cosign");
    sandbox.shell("git init -q . && git add *.yaml && git -c user.name=t -c user.email=t@example.com commit -qm t && quittance keygen k && quittance keygen ci").exits(0);
    sandbox.set("QUITTANCE_KEY", "ci.pem");
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox
        .quittance("signoff r --key k.pem --out bundle")
        .exits(2)
        .says("only a run that passed clean");
    sandbox.quittance("teardown r").exits(0);
    sandbox.quittance("signoff r --key k.pem --out bundle --name Morgan").exits(0);
    let commit = sandbox.shell("git rev-parse HEAD").stdout;
    sandbox
        .shell("sed -n 's/.*\"payload\": \"\\(.*\\)\",/\\1/p' bundle/signoff.dsse.json | base64 -d")
        .says(commit.trim())
        .says("stack.yaml");
    let cosign = "cosign verify-blob-attestation --key k.pub --signature bundle/signoff.dsse.json --type urn:quittance:signoff:v1 --insecure-ignore-tlog --new-bundle-format=false bundle/r.journal";
    let verify = "quittance-audit verify --signoff bundle --trust k.pub";
    sandbox.shell(cosign).exits(0);
    sandbox.shell(verify).exits(0).never_says("superseded");
    sandbox.quittance("prove r").exits(0);
    let superseded = sandbox.shell(&format!("{verify} --json")).exits(4).says("superseded");
    assert_eq!(superseded.json()["verified"], false);
    sandbox.shell("echo >> bundle/r.journal").exits(0);
    sandbox.shell(cosign).exits(1);
    sandbox.shell(verify).exits(4).says("not the file that was signed off");
}

#[test]
fn an_approver_sees_the_changes_within_nested_stacks() {
    let sandbox = with_stack("", "approvers: [manager.pub]", QUEUE_TEMPLATE);
    sandbox.quittance("keygen manager").exits(0);
    let nested = "<DescribeChangeSetResponse><DescribeChangeSetResult><ChangeSetId>arn:nested</ChangeSetId><StackId>s</StackId>\
        <Changes><member><ResourceChange><Action>Modify</Action><LogicalResourceId>Orders</LogicalResourceId>\
        <Replacement>True</Replacement></ResourceChange></member></Changes></DescribeChangeSetResult></DescribeChangeSetResponse>";
    sandbox.proxy.on(
        |call| call.mentions("arn%3Anested"),
        0..i32::MAX,
        Fault::Reply(200, nested.into()),
    );
    sandbox.proxy.always(
        "DescribeChangeSet",
        Fault::replace("<ResourceChange>", "<ResourceChange><ChangeSetId>arn:nested</ChangeSetId>"),
    );
    let waiting = sandbox.quittance("run --id r --json").exits(6).json();
    assert_eq!(
        waiting["awaiting_approval"][0]["change_set"]["changes"][0]["logical_id"],
        "Queue/Orders"
    );
    assert!(sandbox.proxy.applied().iter().any(|call| call.mentions("IncludeNestedStacks=true")));
}

#[test]
fn a_sign_off_goes_on_the_record_and_its_bundle_has_the_logs() {
    for in_a_table in [false, true] {
        let sandbox = signed(sandbox(&[&command("test", "echo 12 passed", "")]));
        let sandbox = if in_a_table { crate::table::shared(sandbox) } else { sandbox };
        sandbox
            .write("policy.yaml", &format!("{KEYS}require: [{{releases: test, signoff: true}}]"));
        sandbox.quittance("run --id r").exits(0);
        sandbox.quittance("audit r --policy policy.yaml").exits(7).says("no sign-off");
        sandbox.quittance("signoff r --key manager.pem --out bundle --ticket CHG-3").exits(0);
        sandbox.quittance("audit r --policy policy.yaml").exits(0);
        sandbox.quittance("verify --trust ci.pub").exits(0);
        sandbox.quittance("report r").says("| Signed off |");
        assert_eq!(sandbox.read("bundle/logs/r-test-1.log"), "12 passed\n");
        let bundle = "--signoff bundle --trust manager.pub";
        verify(&sandbox, bundle).exits(0).never_says("not on the run's record");

        // A second person's sign-off supersedes nothing, and a later look supersedes both.
        sandbox.quittance("signoff r --key auditor.pem --out second").exits(0);
        verify(&sandbox, bundle).exits(0);
        assert_eq!(findings(&sandbox, ""), ["r roles"]);
        sandbox.write("bundle/logs/r-test-1.log", "13 passed\n");
        verify(&sandbox, bundle).exits(4).says("is not the log");
        sandbox.shell("rm -r bundle/logs").exits(0);
        verify(&sandbox, bundle).exits(4).says("is missing");
        sandbox.quittance("prove r").exits(0);
        sandbox.quittance("audit r --policy policy.yaml").exits(7).says("superseded");
    }
}

#[test]
fn a_copy_of_a_run_only_gets_a_bundle_and_says_so() {
    let sandbox = signed(sandbox(&[&command("test", "true", "")]));
    sandbox.shell("quittance run --id r && cp .quittance/runs/r.journal copy.journal").exits(0);
    sandbox
        .quittance("signoff copy.journal --key manager.pem --out bundle")
        .exits(0)
        .says("NOT ON THE RECORD");
    verify(&sandbox, "--signoff bundle")
        .exits(0)
        .says("not on the run's record")
        .says("lacks 1 command log");
}

#[test]
fn a_run_with_an_unsigned_stop_or_an_unsigned_child_is_not_signed_off() {
    let sandbox = signed(sandbox(&[&command("test", "true", "")]));
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.shell("unset QUITTANCE_KEY; quittance teardown r").exits(0).says("has no `--key`");
    sandbox.quittance("prove r").exits(0).says("does not vouch");
    let child = command("test", "unset QUITTANCE_CHILD_KEY; quittance run", "");
    write_run_file(&sandbox, "parent.yaml", "", &[&child]);
    sandbox.quittance("run parent.yaml --id parent").exits(0);
    for run in ["r", "parent"] {
        sandbox
            .quittance(&format!("signoff {run} --key manager.pem --out bundle"))
            .exits(2)
            .says("are unsigned");
        sandbox.quittance(&format!("replay {run}")).never_says("signed off");
    }
    assert!(!sandbox.path("bundle").exists());
}

#[test]
fn a_later_look_at_a_child_supersedes_its_parents_sign_off() {
    let sandbox = crate::table::shared(signed(sandbox(&[&command(
        "spawn",
        "quittance run child.yaml --id child",
        "",
    )])));
    write_run_file(&sandbox, "child.yaml", "", &[&command("test", "true", "")]);
    sandbox.write("policy.yaml", &format!("{KEYS}require: [{{releases: test, signoff: true}}]"));
    sandbox
        .shell("quittance run --id r && quittance signoff r --key manager.pem --out bundle")
        .exits(0);
    let gate = "audit r --policy policy.yaml --ledger elsewhere";
    sandbox.quittance(gate).exits(0);
    sandbox.quittance("prove child").exits(0);
    sandbox.quittance(gate).exits(7).says("its child child has superseded");
    sandbox.quittance("verify --signoff bundle").exits(4).says("superseded");
}
