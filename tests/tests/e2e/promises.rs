//! What was waived, kept, extended or held stays so by every path, and so does what is another's.

use nix::sys::signal::Signal;
use quittance_lab::Sandbox;
use serde_json::json;

use crate::data_in_stacks::{has_order, orders, put_order};
use crate::revisions::CLAIM;
use crate::shop::*;
use crate::tool::SOME_KINDS;
use crate::world::*;

const OWN_NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: NS-own}}";

fn claim_inside() -> String {
    CLAIM.replace("name: disk", "name: disk, namespace: NS-own")
}

fn has_claim_inside(sandbox: &Sandbox) -> bool {
    let claim =
        sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS-own/persistentvolumeclaims/disk"));
    claim.is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null())
}

#[test]
fn a_waiver_keeps_the_stack_and_the_namespace_and_the_run_still_closes() {
    let sandbox = sandbox_with(SOME_KINDS, &[STACK, OBJECTS]);
    sandbox.write("stack.yaml", &orders("", "orders"));
    write_objects(&sandbox, &[OWN_NAMESPACE, &claim_inside(), &holding("settings", "")]);
    sandbox.quittance("up e").exits(0);
    put_order(&sandbox);
    for name in ["orders", "NS-own/disk"] {
        sandbox.quittance(&format!("waive e-1 {name} --reason 'legal hold'")).exits(0);
    }
    sandbox.quittance("teardown e-1 --dry-run").exits(0).says("which is waived, would go with it");
    let status = sandbox.quittance("down e --discard '*' --json").exits(0).json();
    assert_eq!(status["state"], "closed");
    assert_eq!([fate(&status, "data-e-1").0, fate(&status, "-own").0], ["excepted"; 2]);
    assert!(has_order(&sandbox) && has_claim_inside(&sandbox));
    assert!(!sandbox.contents().contains(&"configmaps/settings".into()));
}

#[test]
fn a_keep_that_cannot_be_honoured_is_refused_before_anything_is_made() {
    let cases = [
        ("Orders", "", "its stack would delete"),
        ("Order", "DeletionPolicy: Retain,", "`Orders`"),
    ];
    each_at_once(cases, |(entry, policy, why)| {
        let sandbox =
            with_stack("", &format!("keep: [{entry}], purge: true"), &orders(policy, "orders"));
        for command in ["plan --offline", "plan", "run", "up e"] {
            sandbox.quittance(command).exits(2).says("quittance.yaml:").says(why);
        }
        assert_left(&sandbox, &[]);
    });
}

#[test]
fn a_revision_may_not_take_the_policy_from_what_is_kept() {
    let sandbox = with_stack("", "keep: [Orders]", &orders("DeletionPolicy: Retain,", "orders"));
    sandbox.quittance("up e").exits(0);
    sandbox.write("stack.yaml", &orders("", "orders"));
    sandbox.quittance("up e").exits(2).says("DeletionPolicy: Retain");
}

#[test]
fn a_retained_global_table_is_not_taken_for_the_commands_own_table() {
    let sandbox = sandbox_with("aws: {}", &[PUPPET]);
    let template = orders("DeletionPolicy: Retain,", "orders, Replicas: [{Region: us-east-1}]")
        .replace("::Table", "::GlobalTable");
    let running = as_the_command(&sandbox, "run --id r", |aws, marks| {
        aws.create_stack("theirs", &template, marks);
        let arn = aws.arn("dynamodb", "table/orders");
        // A real table has its replica's tags, and none that name its stack.
        let of_the_stack =
            ["stack-id", "stack-name", "logical-id"].map(|it| format!("aws:cloudformation:{it}"));
        aws.json("dynamodb", "TagResource", &json!({"ResourceArn": arn, "Tags": tag_list(marks)}));
        aws.json(
            "dynamodb",
            "UntagResource",
            &json!({"ResourceArn": arn, "TagKeys": of_the_stack}),
        );
        put_order(&sandbox);
    });
    running.wait().exits(3);
    assert!(has_order(&sandbox));
}

#[test]
fn up_never_takes_back_an_extension() {
    each_at_once(["30d", "never"], |lifetime| {
        let sandbox = sandbox_with("expires_after: 1s", &[CONFIG]);
        sandbox.quittance("up e").exits(0);
        let extended = sandbox.quittance(&format!("extend e {lifetime} --json")).exits(0).json();
        let revised = sandbox.quittance("up e --json").exits(0).json();
        assert_eq!(revised["expires"], extended["expires"]);
        next_second();
        sandbox.quittance("reap --yes").exits(0).says("no run is due");
    });
}

#[test]
fn a_signal_during_a_retry_leaves_a_held_run_held() {
    let sandbox =
        sandbox_with(SOME_KINDS, &[CONFIG, &command("test", "[ -e again ] && sleep 60", "")]);
    sandbox.quittance("run --id r --keep-on-failure").exits(1);
    sandbox.write("again", "");
    let mut retry = sandbox.spawn("resume r --retry");
    retry.await_line("step test started");
    retry.signal(Signal::SIGINT);
    retry.wait().exits(130);
    assert_eq!(status(&sandbox, "r")["state"], "held");
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn another_runs_claim_blocks_a_namespace_whatever_is_discarded() {
    let sandbox = environment(&[OWN_NAMESPACE], &[]);
    sandbox.write("claim.yaml", &claim_inside());
    write_run_file(
        &sandbox,
        "guest.yaml",
        SOME_KINDS,
        &["\n  - {id: app, kubernetes: {manifests: [claim.yaml]}}"],
    );
    sandbox.quittance("up guest guest.yaml").exits(0);
    sandbox.quittance("teardown e-1 --dry-run").says("blocked");
    sandbox.quittance("down e --discard '*'").exits(3).says("which is marked for");
    assert!(has_claim_inside(&sandbox));
    sandbox.quittance("down guest").exits(0);
    sandbox.quittance("down e").exits(0);
}

#[test]
fn a_persons_claim_blocks_a_namespace_until_it_is_discarded_and_is_then_named() {
    let sandbox = environment(&[OWN_NAMESPACE], &[]);
    sandbox.write("claim.yaml", &claim_inside());
    sandbox.shell("kubectl create --validate=false -f claim.yaml").exits(0);
    sandbox.quittance("down e").exits(3).says("is not this run's and holds data");
    assert!(has_claim_inside(&sandbox));

    let discard = "--discard PersistentVolumeClaim/disk";
    let preview =
        sandbox.quittance(&format!("teardown e-1 --dry-run --json {discard}")).exits(0).json();
    let resources = preview["steps"][0]["resources"].as_array().unwrap();
    let rows =
        Vec::from_iter(resources.iter().map(|it| format!("{} {}", it["action"], it["kind"])));
    assert_eq!(rows, [r#""delete" "Namespace""#, r#""delete" "PersistentVolumeClaim""#]);
    let status = sandbox.quittance(&format!("down e --json {discard}")).exits(0).json();
    assert_eq!(fate(&status, "-own/disk").0, "absent");
}

#[test]
fn down_in_another_projects_folder_deletes_nothing() {
    let sandbox = environment(&[CLAIM], &[]);
    sandbox.write("blog/quittance.yaml", "name: blog\nsteps: [{id: a, command: {run: 'true'}}]");
    let in_the_blog =
        |command| sandbox.shell(&format!("cd blog; quittance {command} --ledger ../.quittance"));
    in_the_blog("up e").exits(2).never_says("down");
    in_the_blog("down e").exits(2).says("an environment of `test`");
    assert_left(&sandbox, &["persistentvolumeclaims/disk"]);
    sandbox.shell("rm blog/*; cd blog; quittance down e --ledger ../.quittance").exits(0);
}

#[test]
fn an_empty_variable_does_not_stand_for_the_current_context_or_namespace() {
    let cases = [
        ("clusters: {main: {context: '${{ vars.where }}'}}", CONFIG.to_owned()),
        ("", CONFIG.replace("]}", "], namespace: '${{ vars.where }}'}")),
    ];
    each_at_once(cases, |(clusters, step)| {
        let sandbox = sandbox_with(&format!("vars: {{where: lab}}\n{clusters}"), &[&step]);
        sandbox.quittance("run --var where=").exits(2).says("empty");
        assert_eq!(sandbox.proxy.changes(), [""; 0]);
    });
}
