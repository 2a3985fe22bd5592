//! What is not the run's survives, whatever it is called and however it is labelled.

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, elements};
use serde_json::json;

use crate::world::*;

const CONFIG_MAPS: &str = "/api/v1/namespaces/NS/configmaps";

fn prepare_as_a_stranger(aws: &quittance_lab::Aws) {
    let fields = [
        ("StackName", "data-r"),
        ("ChangeSetName", "theirs"),
        ("ChangeSetType", "CREATE"),
        ("TemplateBody", QUEUE_TEMPLATE),
    ];
    aws.query("cloudformation", "CreateChangeSet", &fields);
}

fn change_sets(sandbox: &Sandbox) -> Vec<String> {
    elements(
        &sandbox.aws.query("cloudformation", "ListChangeSets", &[("StackName", "data-r")]),
        "ChangeSetName",
    )
}

#[test]
fn one_that_was_there_first_fails_the_step_and_survives() {
    let sandbox = sandbox(&[STACK, &CONFIG.replace("    kub", "    needs: []\n    kub")]);
    sandbox.aws.create_stack("data-r", QUEUE_TEMPLATE, &[]);
    sandbox.cluster.create(&sandbox.fill(CONFIG_MAPS), &json!({"metadata": {"name": "settings"}}));
    let ran = sandbox.quittance("run --id r --json").exits(1).says("already exists");
    assert_eq!(ran.json()["failures"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
    assert_left(&sandbox, &["stack/data-r", "queue/data-r", "configmaps/settings"]);
}

#[test]
fn a_replacement_survives_with_or_without_copied_marks() {
    each_at_once([false, true], |copied| {
        let sandbox = sandbox(&[STACK, CONFIG]);
        sandbox.quittance("run --id r --keep").exits(0);
        let path = sandbox.fill(CONFIG_MAPS);
        let labels =
            sandbox.cluster.get(&format!("{path}/settings")).unwrap()["metadata"]["labels"].clone();
        sandbox.cluster.delete(&format!("{path}/settings"));
        sandbox.cluster.create(
            &path,
            &json!({"metadata": {"name": "settings", "labels": copied.then_some(labels)}}),
        );
        let described = sandbox.aws.query("cloudformation", "DescribeStacks", &[]);
        let (keys, values) = (elements(&described, "Key"), elements(&described, "Value"));
        let tags: Vec<_> = keys
            .iter()
            .zip(&values)
            .map(|(key, value)| (&**key, &**value))
            .filter(|_| copied)
            .collect();
        sandbox.aws.delete_stack("data-r");
        next_second();
        sandbox.aws.create_stack("data-r", QUEUE_TEMPLATE, &tags);
        let ran = sandbox
            .quittance("teardown r --json")
            .exits(if copied { 3 } else { 0 })
            .says("left alone");
        assert_eq!(ran.json()["verdict"], if copied { "residue" } else { "clean" });
        assert_left(&sandbox, &["stack/data-r", "queue/data-r", "configmaps/settings"]);
    });
}

#[test]
fn a_replacement_between_the_look_and_the_delete_survives() {
    let sandbox = sandbox(&[CONFIG]);
    let (cluster, path) = (sandbox.cluster.clone(), sandbox.fill(CONFIG_MAPS));
    sandbox.proxy.rule(move |call| {
        if call.action == "DELETE configmaps" {
            cluster.delete(&format!("{path}/settings"));
            cluster.create(&path, &json!({"metadata": {"name": "settings"}}));
        }
        None
    });
    sandbox.quittance("run --id r").exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn one_that_takes_the_name_during_a_crash_is_not_adopted() {
    let sandbox = sandbox_with("request_timeout: 3s", &[CONFIG]);
    sandbox.proxy.once("POST configmaps", Fault::KillBefore);
    sandbox.quittance("run --id r").was_killed();
    sandbox.cluster.create(&sandbox.fill(CONFIG_MAPS), &json!({"metadata": {"name": "settings"}}));
    sandbox.quittance("resume r").exits(1).says("is not this run's");
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn a_change_set_that_lands_on_a_strangers_placeholder_is_taken_back() {
    let sandbox = sandbox(&[STACK]);
    let aws = sandbox.aws.clone();
    sandbox.proxy.rule(move |call| {
        if call.action == "CreateChangeSet" {
            prepare_as_a_stranger(&aws);
        }
        None
    });
    sandbox.quittance("run --id r").exits(1).says("is not this run's");
    assert_eq!(sandbox.proxy.changes(), ["CreateChangeSet", "DeleteChangeSet"]);
    assert_eq!(change_sets(&sandbox), ["theirs"]);
}

#[test]
fn a_stack_that_a_stranger_builds_in_our_placeholder_survives() {
    let sandbox = sandbox_with("request_timeout: 3s", &[STACK]);
    sandbox.proxy.once("ExecuteChangeSet", Fault::KillBefore);
    sandbox.quittance("run --id r").was_killed();
    let ours = status(&sandbox, "r")["resources"][0]["identity"].as_str().unwrap().to_owned();
    prepare_as_a_stranger(&sandbox.aws);
    sandbox.aws.query(
        "cloudformation",
        "ExecuteChangeSet",
        &[("StackName", "data-r"), ("ChangeSetName", "theirs")],
    );
    quittance_lab::eventually("it is built", || {
        sandbox.aws.stack_status("data-r").unwrap() == "CREATE_COMPLETE"
    });
    // AWS keeps the placeholder's ARN, where the emulator makes a new one.
    let described = sandbox.aws.query("cloudformation", "DescribeStacks", &[]);
    let described = described.replace(&elements(&described, "StackId")[0], &ours);
    sandbox.proxy.always("DescribeStacks", Fault::Reply(200, described));
    sandbox.quittance("teardown r").exits(0).says("someone else built a stack in the placeholder");
    assert_eq!(sandbox.proxy.count("DeleteStack"), 0);
}

#[test]
fn a_member_that_a_stranger_replaced_blocks_the_deletion_of_its_stack() {
    let sandbox = sandbox(&[STACK]);
    sandbox.quittance("run --id r --keep").exits(0);
    let url = sandbox.aws.json("sqs", "GetQueueUrl", &json!({"QueueName": "data-r"}));
    sandbox.aws.json("sqs", "DeleteQueue", &url);
    next_second();
    sandbox.aws.json("sqs", "CreateQueue", &json!({"QueueName": "data-r"}));
    sandbox.quittance("teardown r").exits(3).says("which the stack did not create");
    assert_left(&sandbox, &["stack/data-r", "queue/data-r"]);
}

#[test]
fn a_copy_of_what_a_command_made_is_residue_and_is_never_deleted() {
    let sandbox = sandbox_with(FEW_KINDS, &[&command("make", &make_marked("made"), "")]);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.shell("kubectl get configmap made -o json | grep -v 'resourceVersion\\|uid' | sed 's/\"made\"/\"copy\"/; s/\"namespace\": .*/\"annotations\": {}/' > copy.json").exits(0);
    sandbox.quittance("teardown r").exits(0);
    (0..3).for_each(|_| next_second());
    sandbox.shell("kubectl create --validate=false -f copy.json").exits(0);
    assert_eq!(fate(&sandbox.quittance("prove r --json").exits(3).json(), "/copy").0, "residue");
    sandbox.quittance("teardown r").exits(3);
    assert_left(&sandbox, &["configmaps/copy"]);
}
