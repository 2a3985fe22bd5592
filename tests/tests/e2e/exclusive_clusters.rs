//! A cluster that the run has to itself, and a run in two clusters. Both need a second lab.

use quittance_lab::{Lab, Sandbox};
use serde_json::{Value, json};

use crate::kubernetes::OPERATOR;
use crate::tool::*;
use crate::world::*;

fn residue(status: &Value) -> Vec<String> {
    let residue =
        status["resources"].as_array().unwrap().iter().filter(|it| it["state"] == "residue");
    let mut names = Vec::from_iter(residue.map(|it| it["name"].as_str().unwrap().to_owned()));
    names.sort();
    names
}

#[test]
fn in_a_second_cluster() {
    let lab = Lab::start();
    what_is_new_is_residue_but_the_control_planes_churn_is_not(&Sandbox::new(&lab, &BINARIES));
    one_command_is_tracked_in_both_clusters(&lab);
}

fn what_is_new_is_residue_but_the_control_planes_churn_is_not(sandbox: &Sandbox) {
    let exclusive =
        "clusters: {main: {exclusive: true, ignore: [ConfigMap/cache-*, '*/expected']}}";
    write_run_file(
        sandbox,
        "quittance.yaml",
        exclusive,
        &[&lending("shared: [CustomResourceDefinition]")],
    );
    sandbox.write("operator.yaml", OPERATOR);
    sandbox.write("crd.yaml", WIDGETS);
    sandbox.shell("kubectl create --validate=false -f operator.yaml").exits(0);
    let tool = Tool::start(sandbox, "");
    tool.shell("kubectl apply -f crd.yaml; kubectl create service clusterip ours --tcp 80")
        .exits(0);
    let churn =
        "kubectl rollout restart -f operator.yaml && kubectl rollout status -f operator.yaml";
    sandbox
        .shell(&format!(
            "{churn} && kubectl create configmap cache-1 && kubectl create secret generic expected"
        ))
        .exits(0);
    let lease = |namespace: &str, name: &str| {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        sandbox.cluster.create(&path, &json!({"metadata": {"name": name}}));
    };
    lease("kube-node-lease", "new-node");
    sandbox.cluster.create("/api/v1/nodes", &json!({"metadata": {"name": "new-node"}}));

    lease("kube-system", "operator-election");
    let made = "kubectl create namespace extra; kubectl -n extra create deployment made --image i; kubectl -n extra create service clusterip made-too --tcp 80; kubectl -n extra rollout status deployment/made";
    sandbox.shell(made).exits(0);
    tool.finish().exits(3).says("it is new in an exclusive cluster");
    let left = ["extra", "extra/made", "extra/made-too", "kube-system/operator-election"];
    assert_eq!(residue(&status(sandbox, "r")), left);
    sandbox.shell("kubectl delete namespace extra && kubectl -n kube-system delete lease operator-election").exits(0);
    sandbox.quittance("teardown r").exits(0);
    sandbox.quittance("verify").exits(0);
}

fn one_command_is_tracked_in_both_clusters(second: &Lab) {
    let clusters = "clusters: {near: {context: lab, kinds: [ConfigMap]}, far: {context: other, kinds: [ConfigMap]}}";
    let script = "kubectl create configmap here; kubectl --context far create configmap by-name; kubectl --context other create configmap by-context";
    let sandbox = sandbox_with(clusters, &[&tracked("tool", script, "cluster: near")]);
    let (url, token) = (&second.cluster.url, &second.cluster.token);
    let add = format!(
        "kubectl config set-cluster other --server {url} --insecure-skip-tls-verify && kubectl config set-credentials other --token {token} && kubectl config set-context other --cluster other --user other --namespace kube-public"
    );
    sandbox.shell(&add).exits(0);
    sandbox.quittance("run --id r --keep").exits(0).says("3 owned");
    assert_left(&sandbox, &["configmaps/here"]);
    assert_eq!(
        second.cluster.contents("kube-public"),
        ["configmaps/by-context", "configmaps/by-name"]
    );
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(second.cluster.contents("kube-public"), [""; 0]);
    assert_clean(&sandbox, "r");
}

#[test]
fn with_narrowed_kinds_what_was_there_of_a_claimed_kind_does_not_look_new() {
    let narrowed = "clusters: {main: {exclusive: true, namespaces: [NS], kinds: [secrets]}}";
    let sandbox = sandbox_with(narrowed, &[&tracked("tool", "kubectl create configmap ours", "")]);
    sandbox.shell("kubectl create configmap old && kubectl create secret generic old").exits(0);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.shell("kubectl create secret generic new").exits(0);
    assert_eq!(
        residue(&sandbox.quittance("teardown r --json").exits(3).json()),
        [sandbox.fill("NS/new")]
    );
}
