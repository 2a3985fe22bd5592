//! A finalizer that nobody finishes.

use quittance_lab::{Running, Sandbox, eventually};
use serde_json::json;

use crate::kubernetes::{DEFINITION, OPERATOR};
use crate::world::*;

const WIDGET: &str = "---
{apiVersion: NS.test/v1, kind: Widget, metadata: {name: stuck, finalizers: [example.com/hold]}, spec: {settings: named}}";
const BYSTANDERS: &str = "
kubectl create serviceaccount named
kubectl create configmap unrelated
kubectl create clusterrole NS-viewer --verb=get --resource=pods
kubectl create serviceaccount web
kubectl create rolebinding viewer --clusterrole=NS-viewer --serviceaccount=NS:web
kubectl create deployment web --image=nginx
aws sqs create-queue --queue-name orders";

/// Starts a run whose command makes the stuck Widget and runs `more`, and waits for the notice.
fn stuck_run(more: &str) -> (Sandbox, Running) {
    let sandbox = sandbox(&[]);
    sandbox.add_tools("awscli");
    sandbox.write(
        "kind.yaml",
        &DEFINITION
            .replace("type: object", "type: object, x-kubernetes-preserve-unknown-fields: true"),
    );
    sandbox.write("widget.yaml", WIDGET);
    sandbox.write(
        "operator.yaml",
        &OPERATOR.replace("spec: {containers", "spec: {serviceAccountName: operator, containers"),
    );
    let make = "kubectl create -f kind.yaml; kubectl wait --for=condition=Established -f kind.yaml; kubectl create -f widget.yaml";
    sandbox.write("make.sh", &format!("{make}{BYSTANDERS}\n{more}"));
    let mut running = sandbox.spawn("run --id r -- sh -e make.sh");
    running.await_line("stuck waits for the finalizer example.com/hold, and holds back");
    (sandbox, running)
}

fn owned(sandbox: &Sandbox) -> Vec<String> {
    let status = status(sandbox, "r");
    let owned = status["resources"].as_array().unwrap().iter().filter(|it| it["state"] == "owned");
    let names = owned.map(|it| it["name"].as_str().unwrap().replace(&sandbox.name, "NS"));
    let mut names = Vec::from_iter(names.filter(|it| !it.contains("operator-")));
    names.sort();
    names
}

fn advised(running: &mut Running, cue: &str) -> String {
    running.await_line("To leave it there");
    running.stderr().split_once(cue).unwrap().1.lines().next().unwrap().into()
}

#[test]
fn it_holds_back_only_what_it_names_and_the_printed_command_goes_on() {
    let (sandbox, mut running) = stuck_run("");
    eventually("the rest has gone", || {
        owned(&sandbox) == ["NS/named", "NS/stuck", "widgets.NS.test"]
    });
    assert_left(&sandbox, &["serviceaccounts/named"]);
    sandbox.shell("kubectl get clusterrole NS-viewer").exits(1);
    running.await_line(" gone; waiting for Widget");
    sandbox.shell(&advised(&mut running, "go on with: ")).exits(0);
    running.wait().exits(0).says("holds back ServiceAccount");
    assert_clean(&sandbox, "r");
}

#[test]
fn an_operator_that_may_write_to_it_stays_with_its_rights_and_a_waiver_goes_on() {
    let operator = "kubectl create namespace NS-system
        kubectl -n NS-system create serviceaccount operator
        kubectl -n NS-system create configmap settings
        kubectl create clusterrole NS-writer --verb=update --resource=widgets.NS.test
        kubectl create clusterrolebinding NS-writing --clusterrole=NS-writer --serviceaccount=NS-system:operator
        kubectl -n NS-system create -f operator.yaml";
    let (sandbox, mut running) = stuck_run(operator);
    let needed = [
        "NS-system",
        "NS-system/operator",
        "NS-system/operator",
        "NS-system/settings",
        "NS-writer",
        "NS-writing",
        "NS/named",
        "NS/stuck",
        "orders",
        "widgets.NS.test",
    ];
    eventually("the rest has gone", || owned(&sandbox) == needed);
    let waive = advised(&mut running, "stop this process and run: ");
    drop(running);
    sandbox
        .quittance("teardown r --timeout 2s")
        .exits(3)
        .says("held back by Widget")
        .says("time ran out");
    assert_eq!(owned(&sandbox), needed);
    sandbox.shell(&waive).exits(0).says("closed, passed, clean");
    sandbox.shell("kubectl get namespace NS-system").exits(1);
}

#[test]
fn what_a_stack_or_a_configmap_that_stays_might_name_stays_too() {
    let stack =
        "aws cloudformation create-stack --stack-name made --template-body file://stack.yaml";
    each_at_once([stack, "kubectl create configmap named --from-literal=queue=orders"], |more| {
        let (sandbox, running) = stuck_run(more);
        eventually("the rest has gone", || !owned(&sandbox).contains(&"NS/unrelated".into()));
        drop(running);
        sandbox.quittance("teardown r --timeout 4s").exits(3);
        let left = sandbox.contents();
        assert!(
            left.contains(&"queue/orders".into()) && !left.contains(&"configmaps/unrelated".into()),
            "{left:?}"
        );
    });
}

#[test]
fn a_namespace_is_named_when_someone_elses_object_in_it_is_stuck() {
    let pod =
        json!({"automountServiceAccountToken": false, "containers": [{"name": "a", "image": "a"}]});
    each_at_once([("configmaps", json!(null)), ("pods", pod)], |(plural, spec)| {
        let sandbox = sandbox(&[]);
        sandbox.add_tools("awscli");
        let make = "kubectl create namespace NS-own; aws sqs create-queue --queue-name orders";
        sandbox.quittance(&format!("up e -- sh -ec '{make}'")).exits(0);
        eventually("it has an account", || {
            sandbox.shell("kubectl -n NS-own get sa default").code == Some(0)
        });
        let path = sandbox.fill(&format!("/api/v1/namespaces/NS-own/{plural}"));
        let metadata = json!({"name": "stuck", "finalizers": ["example.com/hold"]});
        sandbox.cluster.create(&path, &json!({"metadata": metadata, "spec": spec}));
        let mut running = sandbox.spawn("down e");
        running.await_line("waits for what is in it, and holds back nothing else");
        eventually("the queue has gone", || sandbox.aws.contents().is_empty());
        sandbox.cluster.patch(&format!("{path}/stuck"), &json!({"metadata": {"finalizers": null}}));
        running.wait().exits(0);
        assert_clean(&sandbox, "e");
    });
}
