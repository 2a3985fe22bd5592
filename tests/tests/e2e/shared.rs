//! Objects that are not one run's alone.

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::tool::*;
use crate::world::*;

const DEFINITION: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.NS.example.com";
const CREATED: &str = "shared: this run created it, and never deletes it";

fn with_widgets(shared: &str) -> Sandbox {
    let sandbox = sandbox(&[&format!(
        "\n  - {{id: app, kubernetes: {{manifests: [app.yaml], shared: [{shared}]}}}}"
    )]);
    let widget =
        "{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: 'w-${{ run.id }}'}}";
    sandbox.write("app.yaml", &format!("{WIDGETS}---\n{widget}"));
    sandbox
}

#[test]
fn two_runs_use_one_definition_which_neither_changes_nor_deletes() {
    let sandbox = with_widgets("CustomResourceDefinition");
    sandbox.quittance("run --id one --keep").exits(0).says(CREATED);
    let definition = object(&sandbox, DEFINITION);
    assert!(definition["metadata"]["labels"].is_null(), "{definition}");
    sandbox.quittance("plan").exits(0).says("share ");
    sandbox.quittance("run --id two --keep").exits(0).says("0 excepted");
    sandbox.quittance("teardown one").exits(0).says(CREATED).says("1 proven absent, 1 excepted");
    object(&sandbox, "/apis/NS.example.com/v1/namespaces/NS/widgets/w-two");
    sandbox.quittance("teardown two").exits(0);
    assert_eq!(object(&sandbox, DEFINITION), definition);
    sandbox.quittance("verify").exits(0);
    sandbox.cluster.delete(&sandbox.fill(DEFINITION));
}

#[test]
fn without_it_the_second_run_is_told_of_it_and_a_pattern_that_matches_nothing_gets_a_note() {
    let sandbox = with_widgets("CustomResourceDefinition/gadgets.*");
    sandbox.quittance("run --id one --keep").exits(0).says("under `shared` matches no object");
    sandbox.quittance("run --id two").exits(1).says("list it under `shared`");
    sandbox.quittance("teardown one").exits(0);
    assert_eq!(sandbox.cluster.get(&sandbox.fill(DEFINITION)), None);
}

#[test]
fn a_creation_whose_reply_a_crash_took_is_listed_and_never_deleted() {
    each_at_once(["resume r", "teardown r"], |next| {
        let sandbox = with_widgets("'*/widgets.*'");
        sandbox.proxy.once("POST customresourcedefinitions", Fault::KillAfter);
        sandbox.quittance("run --id r").was_killed();
        sandbox.quittance(next).exits(0).says("shared: this run may have created it");
        sandbox.cluster.delete(&sandbox.fill(DEFINITION));
    });
}

#[test]
fn a_tracked_command_may_create_and_change_one_but_not_delete_it() {
    let sandbox = sandbox_with(SOME_KINDS, &[&lending("shared: [ConfigMap/common-*]")]);
    sandbox.shell("kubectl create configmap common-old; kubectl create configmap theirs").exits(0);
    sandbox.write("new.json", &config_map("common-new").to_string());
    let tool = Tool::start(&sandbox, "");
    tool.shell("kubectl apply --server-side -f new.json; for label in a b; do kubectl label configmap common-old $label=x; done").exits(0);
    tool.shell("kubectl create configmap common-old").exits(1).says("already exists");
    for refused in
        ["delete configmap common-new", "delete configmap common-old", "label configmap theirs a=x"]
    {
        tool.shell(&format!("kubectl {refused}")).exits(1).says("Forbidden");
    }
    tool.finish().exits(0).says("0 proven absent, 2 excepted");
    let status = status(&sandbox, "r");
    assert_eq!(fate(&status, "/common-new"), ("excepted".into(), CREATED.into()));
    sandbox.quittance("report r").says("shared: this run changed it");
    assert_eq!(
        object(&sandbox, &format!("{CONFIG_MAPS}/common-old"))["metadata"]["labels"],
        json!({"a": "x", "b": "x"})
    );
    assert_left(&sandbox, &["configmaps/common-new", "configmaps/common-old", "configmaps/theirs"]);
    sandbox.quittance("verify").exits(0);
}

#[test]
fn one_that_a_command_has_marked_stays_and_one_in_the_runs_own_namespace_goes_with_that() {
    let script = format!(
        "{}; kubectl create namespace NS-own; kubectl -n NS-own create configmap inner",
        make_marked("marked")
    );
    let sandbox = sandbox_with(SOME_KINDS, &[&tracked("tool", &script, "shared: [ConfigMap]")]);
    sandbox.quittance("run --id r").exits(0).says("kept by `shared`");
    assert_eq!(fate(&status(&sandbox, "r"), "/inner").0, "absent");
    assert_left(&sandbox, &["configmaps/marked"]);
}

#[test]
fn an_object_is_not_deleted_while_that_would_take_a_shared_one_along() {
    let sandbox = sandbox_with(SOME_KINDS, &[&lending("shared: [ConfigMap/common]")]);
    sandbox.shell("kubectl create configmap common").exits(0);
    let (tool, patch) = (Tool::start(&sandbox, ""), format!("PATCH {CONFIG_MAPS}/common"));
    let [_, owner] = ["first", "owner"]
        .map(|it| tool.send(&format!("POST {CONFIG_MAPS}"), "json", config_map(it), 201));
    tool.shell("kubectl delete configmap first").exits(0);
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"], "controller": true});
    tool.send(
        &patch,
        "merge-patch+json",
        json!({"metadata": {"ownerReferences": [reference]}}),
        200,
    );
    tool.shell("kubectl delete configmap owner").exits(1).says("/common with it, which is shared");
    tool.finish().exits(3).says("/common with it, which is shared");
    let path = sandbox.fill(&format!("{CONFIG_MAPS}/common"));
    sandbox.cluster.patch(&path, &json!({"metadata": {"ownerReferences": null}}));
    sandbox.quittance("teardown r").exits(0);
    assert_left(&sandbox, &["configmaps/common"]);
}
