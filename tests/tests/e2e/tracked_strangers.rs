//! A tracked tool never changes or deletes what is not the run's.

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use serde_json::{Value, json};

use crate::tool::*;
use crate::world::*;

fn stranger(sandbox: &Sandbox, name: &str) -> Value {
    let metadata = json!({"name": name, "labels": {"app": "a"}});
    sandbox.cluster.create(&sandbox.fill(CONFIG_MAPS), &json!({"metadata": metadata}))
}

#[test]
fn each_way_to_touch_a_strangers_object_gets_a_403_that_names_it_and_shared() {
    let sandbox = lender();
    let (theirs, path) = (stranger(&sandbox, "theirs"), format!("{CONFIG_MAPS}/theirs"));
    let tool = Tool::start(&sandbox, "");
    let mut filled = config_map("theirs");
    filled["data"] = json!({"a": "b"});
    let writes = [
        ("PATCH", "?fieldManager=t&force=true", "apply-patch+yaml", filled),
        ("PATCH", "", "merge-patch+json", json!({"data": {"a": "b"}})),
        ("PATCH", "", "json-patch+json", json!([{"op": "remove", "path": "/metadata/labels"}])),
        ("PUT", "", "json", config_map("theirs")),
        ("DELETE", "", "json", json!({})),
        // The server ignores the query of a deletion that has a body, so this is no dry run.
        ("DELETE", "?dryRun=All", "json", json!({"gracePeriodSeconds": 0})),
    ];
    for (method, query, media, body) in writes {
        let refusal = tool.send(&format!("{method} {path}{query}"), media, body, 403).to_string();
        assert!(
            refusal.contains(&sandbox.fill("ConfigMap NS/theirs")) && refusal.contains("`shared`"),
            "{refusal}"
        );
    }
    tool.shell("kubectl create configmap theirs").exits(1).says("already exists");
    tool.finish().exits(0);
    assert_eq!(object(&sandbox, &path), theirs);
}

#[test]
fn deleting_by_selector_or_collection_takes_only_the_runs_own() {
    let sandbox = lender();
    stranger(&sandbox, "theirs");
    let tool = Tool::start(&sandbox, "");
    let make = "kubectl create configmap ours; kubectl label configmap ours app=a";
    tool.shell(&format!(
        "{make}; kubectl create configmap other; kubectl delete configmap -l app=a"
    ))
    .exits(1)
    .says("theirs is not this run's");
    assert_left(&sandbox, &["configmaps/other", "configmaps/theirs"]);
    tool.shell(make).exits(0);
    let refusal =
        tool.send(&format!("DELETE {CONFIG_MAPS}?labelSelector=app%3Da"), "json", "", 403);
    assert!(refusal.to_string().contains("/theirs"), "{refusal}");
    assert_left(&sandbox, &["configmaps/other", "configmaps/theirs"]);
    tool.send(
        &format!("DELETE {CONFIG_MAPS}?fieldSelector=metadata.name%3Dother"),
        "json",
        "",
        200,
    );
    assert_left(&sandbox, &["configmaps/theirs"]);
    tool.finish().exits(0).says("3 proven absent");
}

#[test]
fn a_stranger_who_takes_the_name_after_the_decision_is_not_reached() {
    let writes = [
        ("DELETE", "json", json!({})),
        ("PUT", "json", config_map("c")),
        ("PATCH", "apply-patch+yaml", config_map("c")),
        ("PATCH", "merge-patch+json", json!({"data": {"a": "b"}})),
        ("PATCH", "strategic-merge-patch+json", json!({"data": {"a": "b"}})),
        ("PATCH", "json-patch+json", json!([{"op": "add", "path": "/data", "value": {}}])),
    ];
    each_at_once(writes, |(method, media, body)| {
        let sandbox = lender();
        let (tool, path) = (Tool::start(&sandbox, ""), sandbox.fill(&format!("{CONFIG_MAPS}/c")));
        tool.shell("kubectl create configmap c").exits(0);
        let (cluster, replaced) = (sandbox.cluster.clone(), path.clone());
        sandbox.proxy.rule(move |call| {
            call.is_change().then(|| cluster.delete(&replaced))?;
            cluster.create(replaced.strip_suffix("/c")?, &config_map("c"));
            None
        });
        let (request, media) =
            (format!("{method} {path}?fieldManager=t"), format!("application/{media}"));
        let (status, reply) = tool.try_send(&request, &media, body.to_string().as_bytes()).unwrap();
        sandbox.proxy.heal();
        assert!([409, 422].contains(&status), "{request} {media}: {reply}");
        tool.finish().exits(0);
        let theirs = object(&sandbox, &path);
        assert!(theirs["data"].is_null() && theirs["metadata"]["labels"].is_null(), "{theirs}");
    });
}

#[test]
fn a_strangers_replacement_survives_helm_uninstall() {
    let install = tracked("app", "helm install r chart", "cleanup: helm uninstall r");
    let sandbox = sandbox_with(SOME_KINDS, &[&install]);
    write_chart(&sandbox, &format!("{}\n---\n{}", config_map("replaced"), config_map("ours")));
    sandbox.quittance("run --id r --keep").exits(0);
    // The copy has Helm's labels and annotations, and even the run's marks.
    sandbox.shell("kubectl get configmap replaced -o json | kubectl replace --force --validate=false -f -").exits(0);
    let path = format!("{CONFIG_MAPS}/replaced");
    let theirs = object(&sandbox, &path);
    sandbox.quittance("teardown r").exits(3).says("the cleanup of step app failed").says("a copy");
    assert_eq!(object(&sandbox, &path), theirs);
    assert_left(&sandbox, &["configmaps/replaced"]);
    sandbox.shell("kubectl label configmap replaced quittance/run- quittance/claim-; kubectl delete configmap replaced").exits(0);
    sandbox.quittance("teardown r").exits(0);

    sandbox.quittance("run --id plain --keep").exits(0);
    sandbox.cluster.delete(&sandbox.fill(&path));
    let theirs = stranger(&sandbox, "replaced");
    sandbox.quittance("teardown plain").exits(0).says("clean").says("which is left alone");
    assert_eq!(object(&sandbox, &path), theirs);
    assert_left(&sandbox, &["configmaps/replaced"]);
}

#[test]
fn a_definition_is_not_deleted_over_a_strangers_instance_and_another_runs_object_is_spared() {
    let sandbox = lender();
    sandbox.write("crd.yaml", WIDGETS);
    sandbox.write(
        "widget.yaml",
        "{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: theirs}}",
    );
    write_run_file(&sandbox, "other.yaml", "", &[CONFIG]);
    sandbox.quittance("run other.yaml --id other --keep").exits(0);
    write_run_file(&sandbox, "quittance.yaml", SOME_KINDS, &[&lending("shared: [ConfigMap]")]);
    let tool = Tool::start(&sandbox, "");
    tool.shell("kubectl apply -f crd.yaml").exits(0);
    await_widgets(&sandbox);
    sandbox.shell("kubectl create --validate=false -f widget.yaml").exits(0);
    tool.shell("kubectl delete -f crd.yaml")
        .exits(1)
        .says("/theirs, which is not this run's, depends on it");
    tool.shell("kubectl label configmap settings a=b").exits(1).says("is marked for the run");
    sandbox.shell("kubectl delete -f widget.yaml").exits(0);
    tool.finish().exits(0);
    sandbox.quittance("teardown other").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn all_in_the_runs_own_namespace_may_be_changed_but_a_namesake_of_that_gives_no_right() {
    let sandbox = lender();
    let tool = Tool::start(&sandbox, "");
    tool.shell("kubectl create namespace NS-own").exits(0);
    let furnish = "kubectl -n NS-own create configmap theirs; until kubectl -n NS-own get serviceaccount default; do sleep 0.1; done";
    sandbox.shell(furnish).exits(0);
    tool.shell("kubectl -n NS-own label serviceaccount default a=b; kubectl -n NS-own delete configmap theirs").exits(0);
    sandbox
        .shell(&format!(
            "kubectl delete namespace NS-own; kubectl create namespace NS-own; {furnish}"
        ))
        .exits(0);
    tool.shell("kubectl -n NS-own delete configmap theirs").exits(1).says("is not this run's");
    tool.finish().exits(0);
    object(&sandbox, "/api/v1/namespaces/NS-own/configmaps/theirs");
}

#[test]
fn a_read_that_fails_decides_nothing() {
    let sandbox = lender();
    let tool = Tool::start(&sandbox, "");
    tool.shell("kubectl create configmap c").exits(0);
    sandbox.proxy.always("GET configmaps", Fault::deny());
    let refusal = tool.send(&format!("DELETE {CONFIG_MAPS}/c"), "json", "", 502);
    assert!(refusal.to_string().contains("cannot be told whose"), "{refusal}");
    assert_left(&sandbox, &["configmaps/c"]);
    sandbox.proxy.heal();
    tool.finish().exits(0);
}

#[test]
fn a_failure_is_not_blamed_on_an_object_that_went_with_its_definition() {
    let script = "kubectl apply -f crd.yaml; kubectl wait -f crd.yaml --for condition=established
kubectl create --validate=false -f widget.yaml; kubectl delete -f crd.yaml; exit 7";
    let sandbox = sandbox(&[&command("app", script, "")]);
    sandbox.write("crd.yaml", WIDGETS);
    sandbox.write(
        "widget.yaml",
        "{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: own}}",
    );
    sandbox.quittance("run").exits(1).says("7").never_says("cannot be read");
}
