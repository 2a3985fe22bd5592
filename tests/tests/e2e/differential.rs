//! Seeded edits to manifests. After each `up`, the cluster must equal a fresh deployment of the same
//! files by kubectl. `QUITTANCE_EDITS=50` makes more revisions.

use std::collections::BTreeMap;

use fastrand::Rng;
use quittance_lab::Sandbox;
use serde_json::{Value, json};

use crate::shop::OBJECTS;
use crate::tool::{SOME_KINDS, WIDGETS, await_widgets};
use crate::world::*;

const KINDS: &str = "secrets,services,deployments,statefulsets,jobs,serviceaccounts,roles,rolebindings,widgets.NS.example.com";
const REVISIONS: usize = 8;

/// Draws some of these keys, each with one of its values.
fn some_of(rng: &mut Rng, choices: Value) -> Value {
    let choices = choices.as_object().unwrap().iter();
    let drawn = choices.filter_map(|(key, values)| {
        let values = values.as_array().unwrap();
        Some((key.clone(), values.get(rng.usize(..=values.len()))?.clone()))
    });
    Value::Object(drawn.collect())
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn pod(rng: &mut Rng, app: &str, restart: &str) -> Value {
    let container = some_of(
        rng,
        json!({
            "env": [[{"name": "A", "value": "1"}, {"name": "B", "value": "2"}], [{"name": "B", "value": "3"}],
                [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]],
            "ports": [[{"containerPort": 80}], [{"containerPort": 80, "name": "http"}, {"containerPort": 53, "protocol": "UDP"}]],
            "resources": [{"limits": {"cpu": "0.5"}}, {"requests": {"memory": "1024Mi"}}],
            "livenessProbe": [{"httpGet": {"port": 80}}, {"exec": {"command": ["true"]}}],
            "args": [["one"], ["one", "two"]],
        }),
    );
    let container =
        with(container, json!({"name": "main", "image": rng.choice(["app:1", "app:2"])}));
    let spec = some_of(
        rng,
        json!({
            "serviceAccountName": ["default"],
            "nodeSelector": [{"zone": "a"}, {"disk": "ssd"}],
            "volumes": [[{"name": "v", "emptyDir": {}}], [{"name": "v", "configMap": {"name": "c", "optional": true}}]],
            "initContainers": [[{"name": "first", "image": "app:1"}]],
        }),
    );
    json!({"metadata": {"labels": {"app": app}}, "spec": with(spec, json!({"restartPolicy": restart, "containers": [container]}))})
}

/// Draws the manifest of the `index`th object, but for its metadata.
fn draw(rng: &mut Rng, index: usize) -> (&'static str, &'static str, Value) {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let workload = |rng: &mut Rng, apps: [&str; 2], optional| {
        let app = rng.choice(apps).unwrap();
        let fixed =
            json!({"selector": {"matchLabels": {"app": app}}, "template": pod(rng, app, "Always")});
        json!({"spec": with(fixed, some_of(rng, optional))})
    };
    match index {
        0 => (
            "v1",
            "Secret",
            some_of(
                rng,
                json!({
                    "stringData": [{"a": "1", "b": "2"}, {"b": "3"}], "data": [{"c": "eA=="}, {"a": "eQ=="}],
                    "type": ["example.com/token"], "immutable": [true],
                }),
            ),
        ),
        1 => {
            let sorts = [
                json!({}),
                json!({"type": "NodePort"}),
                json!({"type": "NodePort", "externalTrafficPolicy": "Local"}),
                json!({"clusterIP": "None"}),
            ];
            let ports = [
                json!([{"port": 80}]),
                json!([{"port": 80, "name": "a", "targetPort": 8080}, {"port": 81, "name": "b"}]),
                json!([{"port": 82, "name": "a"}]),
            ];
            let optional = some_of(
                rng,
                json!({"selector": [{"app": "web"}, {"tier": "db"}], "sessionAffinity": ["ClientIP"]}),
            );
            (
                "v1",
                "Service",
                json!({"spec": with(with(optional, rng.choice(sorts).unwrap()), json!({"ports": rng.choice(ports)}))}),
            )
        }
        2 => (
            "apps/v1",
            "Deployment",
            workload(
                rng,
                ["web", "web2"],
                json!({
                    "replicas": [0, 2], "minReadySeconds": [1],
                    "strategy": [{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 2}}],
                }),
            ),
        ),
        3 => (
            "apps/v1",
            "StatefulSet",
            workload(
                rng,
                ["db", "db2"],
                json!({
                    "replicas": [0], "serviceName": ["db"], "podManagementPolicy": ["Parallel"],
                    "updateStrategy": [{"type": "OnDelete"}, {"rollingUpdate": {"partition": 1}}],
                }),
            ),
        ),
        4 => {
            let optional =
                some_of(rng, json!({"backoffLimit": [1], "activeDeadlineSeconds": [600]}));
            (
                "batch/v1",
                "Job",
                json!({"spec": with(optional, json!({"template": pod(rng, "job", "Never")}))}),
            )
        }
        5 => (
            "v1",
            "ServiceAccount",
            some_of(
                rng,
                json!({"automountServiceAccountToken": [false], "imagePullSecrets": [[{"name": "a"}], [{"name": "b"}]]}),
            ),
        ),
        6 => {
            let rule = |verbs| json!({"apiGroups": [""], "resources": ["pods"], "verbs": verbs});
            (
                RBAC,
                "Role",
                some_of(
                    rng,
                    json!({"rules": [[rule(json!(["get"]))], [rule(json!(["list"])), rule(json!(["get", "watch"]))]]}),
                ),
            )
        }
        7 => {
            let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": rng.choice(["one", "two"])});
            let subjects = some_of(
                rng,
                json!({"subjects": [[{"kind": "User", "name": "a"}], [{"kind": "Group", "name": "b"}]]}),
            );
            (RBAC, "RoleBinding", with(subjects, json!({"roleRef": role})))
        }
        _ => (
            "NS.example.com/v1",
            "Widget",
            json!({"spec": some_of(rng, json!({"size": [1, 2], "parts": [["a"], ["b", "c"]], "inner": [{"x": 1}, {"y": {"z": 2}}, {}]}))}),
        ),
    }
}

fn manifest(rng: &mut Rng, index: usize) -> Value {
    let (version, kind, body) = draw(rng, index);
    let metadata = some_of(
        rng,
        json!({"labels": [{"team": "a"}, {"tier": "b"}], "annotations": [{"note": "x"}]}),
    );
    let name = format!("{}{index}", if rng.u8(..6) == 0 { "renamed" } else { "object" });
    with(
        body,
        json!({"apiVersion": version, "kind": kind, "metadata": with(metadata, json!({"name": name}))}),
    )
}

/// Takes out what differs between any two deployments, and each tool's own marks.
fn comparable(value: &Value) -> Value {
    const ASSIGNED: [&str; 9] = [
        "uid",
        "namespace",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "status",
        "nodePort",
        "clusterIPs",
        "controller-uid",
    ];
    let is_noise = |key: &str, value: &Value| {
        ASSIGNED.contains(&key)
            || key.starts_with("quittance")
            || key.ends_with("/controller-uid")
            || key.ends_with("/revision")
            || key == "clusterIP" && value != "None"
            || ["labels", "annotations"].contains(&key) && *value == json!({})
    };
    match value {
        Value::Object(map) => {
            let fields = map.iter().map(|(key, value)| (key.clone(), comparable(value)));
            Value::Object(fields.filter(|(key, value)| !is_noise(key, value)).collect())
        }
        Value::Array(items) => items.iter().map(comparable).collect(),
        other => other.clone(),
    }
}

fn objects_in(sandbox: &Sandbox, namespace: &str) -> BTreeMap<String, Value> {
    let listed =
        sandbox.shell(&format!("kubectl get {KINDS} -n {namespace} -o json")).exits(0).json();
    let objects =
        listed["items"].as_array().unwrap().iter().filter(|it| it["metadata"]["name"] != "default");
    objects
        .map(|object| {
            let mut object = comparable(object);
            // A Job with no labels is given those of its pods, and one with the run's marks has some.
            if object["kind"] == "Job" && object["metadata"]["labels"]["app"] == "job" {
                object["metadata"].as_object_mut().unwrap().remove("labels");
            }
            (format!("{} {}", object["kind"], object["metadata"]["name"]), object)
        })
        .collect()
}

#[test]
fn after_any_edits_up_leaves_what_a_fresh_deployment_would() {
    let revisions = std::env::var("QUITTANCE_EDITS").map_or(REVISIONS, |it| it.parse().unwrap());
    each_at_once(0..4, |seed| {
        let sandbox = sandbox_with(SOME_KINDS, &[&OBJECTS.replace("]}", "], wait: false}")]);
        sandbox.write(
            "widgets.yaml",
            &WIDGETS.replace(
                "{type: object}",
                "{type: object, x-kubernetes-preserve-unknown-fields: true}",
            ),
        );
        sandbox.shell("kubectl create -f widgets.yaml").exits(0);
        await_widgets(&sandbox);
        let rng = &mut Rng::with_seed(seed);
        let mut objects = Vec::from_iter((0..9).map(|index| Some(manifest(rng, index))));
        for revision in 0..revisions {
            let files = objects.iter().flatten().map(|it| format!("---\n{it}\n"));
            sandbox.write("objects.yaml", &String::from_iter(files));
            sandbox.quittance("up e --discard Widget").exits(0);
            let fresh = format!("NS-{revision}");
            sandbox
                .shell(&format!(
                    "kubectl create namespace {fresh} && kubectl create -n {fresh} -f objects.yaml"
                ))
                .exits(0);
            let (updated, expected) = (objects_in(&sandbox, "NS"), objects_in(&sandbox, &fresh));
            assert_eq!(expected.len(), objects.iter().flatten().count());
            for name in updated.keys().chain(expected.keys()) {
                let [updated, expected] =
                    [&updated, &expected].map(|it| json!(it.get(name)).to_string());
                assert_eq!(updated, expected, "{name} in revision {revision} of seed {seed}");
            }
            sandbox.shell(&format!("kubectl delete namespace {fresh} --wait=false")).exits(0);
            for (index, object) in objects.iter_mut().enumerate() {
                match rng.u8(..10) {
                    0 if index > 0 => *object = None,
                    0..8 => *object = Some(manifest(rng, index)),
                    _ => {}
                }
            }
        }
        sandbox.quittance("down e").exits(0);
        assert_eq!(objects_in(&sandbox, "NS"), BTreeMap::new());
    });
}
