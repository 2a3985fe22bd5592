//! After an `up` that passes, each object is as its manifest says, but for what others own.

use serde_json::{Value, json};

use crate::shop::*;
use crate::tool::{SOME_KINDS, WIDGETS, tracked};
use crate::world::*;

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: 'web:1'}]}}
";

fn service(name: &str, spec: &str) -> String {
    format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
}

#[test]
fn a_field_that_is_dropped_goes_after_a_takeover_from_kubectl() {
    let sandbox = sandbox_with(SOME_KINDS, &[&tracked("old", "kubectl apply -f objects.yaml", "")]);
    write_objects(
        &sandbox,
        &[&holding("settings", "1").replace(r#""v":"#, r#""dropped":"","v":"#)],
    );
    sandbox.quittance("up e").exits(0);
    set_steps(&sandbox, &[OBJECTS]);
    write_objects(&sandbox, &[&holding("settings", "1")]);
    sandbox.quittance("up e").exits(0);
    assert_eq!(read(&sandbox, "configmaps/settings")["data"], json!({"v": "1"}));
}

#[test]
fn a_hand_edit_is_undone_and_then_nothing_is_written() {
    let sandbox = environment(&[WEB, &holding("settings", "1")], &[]);
    let edits = r#"kubectl set image deployment/web web=debug && kubectl scale deployment/web --replicas 2 &&
        kubectl patch configmap settings -p '{"data": {"v": null}}'"#;
    sandbox.shell(edits).exits(0);
    sandbox.quittance("up e --dry-run").exits(0).never_says("unchanged");
    sandbox.quittance("up e").exits(0);
    let spec = &read(&sandbox, "deployments/web")["spec"];
    assert_eq!(
        [&spec["replicas"], &spec["template"]["spec"]["containers"][0]["image"]],
        [&json!(1), &json!("web:1")]
    );
    assert_eq!(read(&sandbox, "configmaps/settings")["data"]["v"], "1");
    sandbox.proxy.forget();
    sandbox.quittance("up e").exits(0);
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
}

#[test]
fn an_autoscalers_replicas_stay_for_as_long_as_it_does() {
    let autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
        spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}";
    let sandbox = environment(&[WEB, autoscaler], &[]);
    let scale = sandbox.fill(
        "/apis/apps/v1/namespaces/NS/deployments/web/scale?fieldManager=kube-controller-manager",
    );
    sandbox.cluster.patch(&scale, &json!({"spec": {"replicas": 3}}));
    let replicas_after = |objects: &[&str]| -> Value {
        write_objects(&sandbox, objects);
        sandbox.quittance("up e").exits(0);
        read(&sandbox, "deployments/web")["spec"]["replicas"].take()
    };
    let next = WEB.replace("web:1", "web:2");
    assert_eq!(
        [
            replicas_after(&[WEB, autoscaler]),
            replicas_after(&[&next, autoscaler]),
            replicas_after(&[&next])
        ],
        [3, 3, 1]
    );
}

#[test]
fn a_shared_object_that_differs_from_its_manifest_fails_the_step() {
    let sandbox = environment(&[&holding("own", "")], &[]);
    sandbox.shell("kubectl create configmap rules --from-literal v=1").exits(0);
    set_steps(&sandbox, &[&OBJECTS.replace("]}", "], shared: [ConfigMap/rules]}")]);
    write_objects(&sandbox, &[&holding("rules", "2")]);
    sandbox.quittance("up e --dry-run").exits(2).says(".data.v");
    sandbox.quittance("up e").exits(1).says("differs from its manifest in .data.v");
    write_objects(&sandbox, &[&holding("rules", "1")]);
    sandbox.quittance("up e").exits(0);
}

#[test]
fn a_change_of_strategy_is_made_in_place() {
    let sandbox = environment(&[WEB], &[]);
    let before = uid(&sandbox, "deployments/web");
    write_objects(
        &sandbox,
        &[&WEB.replace("replicas: 1", "replicas: 1\n  strategy: {type: Recreate}")],
    );
    sandbox.quittance("up e").exits(0);
    let after = read(&sandbox, "deployments/web");
    assert_eq!(
        (&after["metadata"]["uid"], &after["spec"]["strategy"]),
        (&before, &json!({"type": "Recreate"}))
    );
}

#[test]
fn an_object_is_not_deleted_if_its_successor_would_be_refused() {
    let sandbox = environment(&[&service("web", "ports: [{port: 80}]")], &[]);
    let before = uid(&sandbox, "services/web");
    let taken = &sandbox.cluster.get("/api/v1/namespaces/default/services/kubernetes").unwrap()["spec"]
        ["clusterIP"];
    write_objects(
        &sandbox,
        &[&service("web", &format!("clusterIP: {taken}, ports: [{{port: 80}}]"))],
    );
    sandbox.quittance("up e").exits(1).says("a new one would be refused");
    assert_eq!(uid(&sandbox, "services/web"), before);
}

#[test]
fn a_dropped_service_gives_its_port_and_address_to_its_successor() {
    let sandbox = environment(&[&service("old", "type: NodePort, ports: [{port: 80}]")], &[]);
    let spec = &read(&sandbox, "services/old")["spec"];
    let (address, port) = (&spec["clusterIP"], &spec["ports"][0]["nodePort"]);
    write_objects(
        &sandbox,
        &[&service(
            "new",
            &format!(
                "type: NodePort, clusterIP: {address}, ports: [{{port: 80, nodePort: {port}}}]"
            ),
        )],
    );
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["services/new"]);
}

#[test]
fn a_custom_resource_goes_before_the_one_that_it_names() {
    let widgets = WIDGETS
        .replace("{type: object}", "{type: object, x-kubernetes-preserve-unknown-fields: true}");
    let widget = |name, more, source| {
        format!(
            "{{apiVersion: NS.example.com/v1, kind: Widget, metadata: {{name: {name}, {more}}}, spec: {{source: {source}}}}}"
        )
    };
    let sandbox = sandbox_with(SOME_KINDS, &[&OBJECTS.replace("]}", "], wait: false}")]);
    write_objects(
        &sandbox,
        &[
            &widgets,
            &widget("plan", "finalizers: [example.com/operator]", "base"),
            &widget("base", "", "none"),
        ],
    );
    sandbox.quittance("up e").exits(0);
    let down = sandbox.spawn("down e");
    let path =
        |name| sandbox.fill(&format!("/apis/NS.example.com/v1/namespaces/NS/widgets/{name}"));
    let is_going = |name| {
        sandbox
            .cluster
            .get(&path(name))
            .is_none_or(|it| it["metadata"]["deletionTimestamp"].is_string())
    };
    quittance_lab::eventually("the plan is deleted", || is_going("plan"));
    next_second();
    assert!(!is_going("base"), "the operator still needs it");
    sandbox.cluster.patch(&path("plan"), &json!({"metadata": {"finalizers": null}}));
    down.wait().exits(0);
}
