//! What goes through the gateway, and in what form.

use std::sync::{Arc, Mutex};

use quittance_lab::eventually;
use quittance_lab::proxy::Fault;
use serde_json::{Value, json};

use crate::kubernetes::OPERATOR;
use crate::tool::*;
use crate::world::*;

fn is_marked(object: &Value) -> bool {
    ["quittance/run", "quittance/claim"]
        .iter()
        .all(|it| object["metadata"]["labels"][it].is_string())
}

#[test]
fn every_form_of_a_create_is_claimed_before_it_is_sent_and_bound_by_its_uid() {
    let sandbox = lender();
    let (journal, unclaimed) =
        (sandbox.path(".quittance/runs/r.journal"), Arc::new(Mutex::new(vec![])));
    let seen = unclaimed.clone();
    sandbox.proxy.rule(move |call| {
        let journal = String::from_utf8_lossy(&std::fs::read(&journal).ok()?).into_owned();
        let names = ["by-json", "by-yaml", "by-protobuf", "by-apply", "by-put", "by-name-"];
        let name = names.into_iter().find(|it| call.is_change() && call.mentions(it))?;
        seen.lock().unwrap().extend((!journal.contains(name)).then_some(name));
        None
    });
    let tool = Tool::start(&sandbox, "--keep");
    let post = format!("POST {CONFIG_MAPS}");
    tool.send(&post, "json", config_map("by-json"), 201);
    tool.send(
        &post,
        "yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: by-yaml}\nimmutable: on",
        201,
    );
    tool.shell("kubectl create configmap by-protobuf --from-literal a=b").exits(0);
    tool.send(
        &format!("PATCH {CONFIG_MAPS}/by-apply?fieldManager=t"),
        "apply-patch+yaml",
        config_map("by-apply"),
        201,
    );
    let endpoints =
        json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "by-put"}});
    tool.send("PUT /api/v1/namespaces/NS/endpoints/by-put", "json", endpoints, 201);
    let generated =
        tool.send(&post, "json", json!({"metadata": {"generateName": "by-name-"}}), 201);
    assert_eq!(generated["metadata"]["name"].as_str().unwrap().len(), "by-name-".len() + 5);
    // A ConfigMap with nothing but the `generateName` "by-name-".
    let encoded = b"k8s\0\x0a\x0f\x0a\x02v1\x12\x09ConfigMap\x12\x0c\x0a\x0a\x12\x08by-name-";
    assert_eq!(
        tool.try_send(&post, "application/vnd.kubernetes.protobuf", encoded).unwrap().0,
        201
    );
    tool.send(&post, "json", config_map("by-json"), 409);
    tool.finish().exits(0);

    assert_eq!(*unclaimed.lock().unwrap(), [""; 0]);
    let sent = sandbox.proxy.applied();
    assert!(
        sent.iter()
            .any(|it| it.mentions("by-protobuf") && it.header("content-type").contains("protobuf"))
    );
    let (status, mut objects) =
        (status(&sandbox, "r"), sandbox.cluster.list(&sandbox.fill(CONFIG_MAPS)));
    objects.retain(|it| it["metadata"]["name"] != "kube-root-ca.crt");
    objects.push(object(&sandbox, "/api/v1/namespaces/NS/endpoints/by-put"));
    assert_eq!(objects.len(), 7);
    for object in objects {
        let mut resources = status["resources"].as_array().unwrap().iter();
        let bound = resources
            .any(|it| it["identity"] == object["metadata"]["uid"] && it["state"] == "owned");
        assert!(bound && is_marked(&object), "{object}");
    }
    assert_eq!(object(&sandbox, &format!("{CONFIG_MAPS}/by-yaml"))["immutable"], true);
    sandbox
        .quittance("teardown r")
        .exits(0)
        .says("0 owned, 7 proven absent")
        .never_says("not seen");
    assert_clean(&sandbox, "r");
}

#[test]
fn later_writes_do_what_they_ask_and_keep_the_marks() {
    let sandbox = lender();
    let (tool, path) = (Tool::start(&sandbox, ""), format!("{CONFIG_MAPS}/c"));
    let labelled = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "labels": {"own": "x"}}});
    let apply = format!("PATCH {path}?fieldManager=t&force=true");
    let first = tool.send(&apply, "apply-patch+yaml", &labelled, 201);
    let labels = || object(&sandbox, &path)["metadata"]["labels"].clone();
    let marks = labels().as_object().unwrap().clone().into_iter();
    let marks = Value::from_iter(marks.filter(|(name, _)| name != "own"));
    let (patch, put) = (format!("PATCH {path}"), format!("PUT {path}"));
    let writes = [
        (&apply, "apply-patch+yaml", config_map("c")),
        (&put, "json", config_map("c")),
        (&patch, "merge-patch+json", json!({"metadata": {"labels": null}})),
        (
            &patch,
            "merge-patch+json",
            json!({"metadata": {"labels": {"own": null, "quittance/run": null}}}),
        ),
        (
            &patch,
            "strategic-merge-patch+json",
            json!({"metadata": {"labels": {"$patch": "replace"}}}),
        ),
        (
            &patch,
            "strategic-merge-patch+json",
            json!({"metadata": {"labels": {"$patch": "delete"}}}),
        ),
        (&patch, "json-patch+json", json!([{"op": "remove", "path": "/metadata/labels"}])),
        (
            &patch,
            "json-patch+json",
            json!([{"op": "replace", "path": "/metadata/labels", "value": {"quittance/claim": "other"}}]),
        ),
    ];
    for (request, media, body) in writes {
        tool.send(&apply, "apply-patch+yaml", &labelled, 200);
        assert_eq!(
            tool.send(request, media, &body, 200)["metadata"]["labels"],
            Value::Null,
            "{body}"
        );
        assert_eq!(labels(), marks, "{body}");
    }
    assert_eq!(object(&sandbox, &path)["metadata"]["uid"], first["metadata"]["uid"]);
    tool.finish().exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn subresources_and_what_controllers_made_can_be_changed_and_orphans_still_go() {
    let sandbox = lender();
    sandbox.write("operator.yaml", OPERATOR);
    let tool = Tool::start(&sandbox, "");
    tool.shell("kubectl apply -f operator.yaml; kubectl scale -f operator.yaml --replicas 3; kubectl rollout status -f operator.yaml").exits(0);
    let pods = sandbox.cluster.list(&sandbox.fill("/api/v1/namespaces/NS/pods"));
    let [first, second, third] = [0, 1, 2].map(|it| pods[it]["metadata"]["name"].as_str().unwrap());
    tool.shell(&format!("kubectl label pod {first} seen=yes; kubectl delete pod {second}"))
        .exits(0);
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": third}});
    tool.send(&format!("POST /api/v1/namespaces/NS/pods/{third}/eviction"), "json", eviction, 201);
    tool.shell("kubectl delete -f operator.yaml --cascade=orphan").exits(0);
    assert!(sandbox.contents().iter().any(|it| it.starts_with("replicasets/")));
    tool.finish().exits(0);
    assert!(story(&sandbox).contains(
        &sandbox.fill(&format!("about to delete Pod NS/{third}, for a tracked command"))
    ));
    assert_clean(&sandbox, "r");
}

#[test]
fn what_a_tool_deletes_is_proven_absent_and_its_name_can_be_used_again() {
    let script = "for round in 1 2; do kubectl create configmap c; kubectl delete configmap c; done; kubectl delete configmap c --ignore-not-found";
    let sandbox = sandbox_with(SOME_KINDS, &[&tracked("tool", script, "")]);
    sandbox.quittance("run --id r --keep").exits(0).says("0 owned, 2 proven absent");
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(sandbox.proxy.count("DELETE configmaps"), 2);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_deletion_that_does_not_finish_is_not_taken_for_absence() {
    let sandbox = sandbox_with(&format!("teardown_timeout: 3s\n{SOME_KINDS}"), &[&lending("")]);
    let tool = Tool::start(&sandbox, "");
    let held = json!({"metadata": {"name": "held", "finalizers": ["example.com/hold"]}});
    tool.send(&format!("POST {CONFIG_MAPS}"), "json", held, 201);
    tool.send(&format!("DELETE {CONFIG_MAPS}/held"), "json", "", 200);
    tool.finish().exits(3).says("residue").says("example.com/hold");
}

#[test]
fn reads_streams_reviews_and_dry_runs_pass_through_and_leave_no_record() {
    let sandbox = lender();
    sandbox.write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: theirs}, spec: {containers: [{name: c, image: i}]}}");
    eventually("the pod is taken", || sandbox.shell("kubectl apply -f pod.yaml").code == Some(0));
    sandbox.proxy.rule(|call| match call.path.split('?').next()?.rsplit('/').next()? {
        "exec" => Some(Fault::Cat),
        "log" => Some(Fault::Reply(200, "a line of its log".into())),
        _ => None,
    });
    let tool = Tool::start(&sandbox, "");
    tool.shell("kubectl wait --for=condition=Ready pod/theirs; kubectl logs theirs")
        .exits(0)
        .says("a line of its log");
    tool.shell("echo there and back | kubectl exec -i theirs -- cat")
        .exits(0)
        .says("there and back");
    tool.shell("kubectl auth can-i create pods; kubectl auth whoami; kubectl create token default")
        .exits(0);
    tool.shell(
        "kubectl create configmap dry --dry-run=server; kubectl delete pod theirs --dry-run=server",
    )
    .exits(0);
    // The watch is still open when the second object is made, so its events must stream.
    let mut watch =
        sandbox.spawn_shell("KUBECONFIG=gateway exec kubectl get configmaps --watch >&2");
    for name in ["early", "late"] {
        sandbox.cluster.create(&sandbox.fill(CONFIG_MAPS), &config_map(name));
        watch.await_line(name);
    }
    tool.finish().exits(0).says("0 owned, 0 proven absent");
    assert!(!story(&sandbox).contains("for a tracked command"));
    assert_left(&sandbox, &["configmaps/early", "configmaps/late", "pods/theirs"]);
}

#[test]
fn what_cannot_be_tracked_is_turned_down_and_never_sent() {
    let sandbox = lender();
    let mut tool = Tool::start(&sandbox, "");
    let (post, long) =
        (format!("POST {CONFIG_MAPS}"), config_map(&"n".repeat(500_000)).to_string());
    let cases = [
        (&*post, "cbor", "x", 415),
        (&post, "json", "{", 400),
        (&post, "json", "[]", 400),
        (&post, "json", r#"{"metadata": {"name": "a", "labels": []}}"#, 400),
        (&post, "json", r#"{"metadata": "a"}"#, 400),
        (&post, "json", "{}", 422),
        (&post, "json", r#"{"metadata": {"name": "a/b"}}"#, 422),
        (&post, "json", &long, 422),
        (&post, "vnd.kubernetes.protobuf", "k8s\0\x12\x7f", 400),
        ("PATCH /api/v1/namespaces/NS/configmaps/a", "json-patch+json", "[1]", 400),
        ("PUT /api/v1/namespaces/NS/configmaps", "json", "{}", 405),
        ("POST /api/v1/namespaces/NS/nothings", "json", "{}", 404),
        ("POST /api/v1/namespaces/NS/bindings", "json", r#"{"metadata": {"name": "a"}}"#, 403),
        ("POST /api/v1/namespaces//configmaps", "json", "{}", 403),
        ("PUT /debug/flags/v", "json", "9", 403),
    ];
    for (request, media, body, status) in cases {
        assert!(
            tool.send(request, media, body, status)["message"]
                .as_str()
                .unwrap()
                .starts_with("Quittance: ")
        );
    }
    tool.token = "guessed".into();
    let rejected = Fault::Error(401, "Unauthorized", String::new());
    sandbox.proxy.on(
        |call| call.header("authorization") == "Bearer guessed",
        0..i32::MAX,
        rejected,
    );
    tool.send(&format!("POST {CONFIG_MAPS}"), "json", config_map("c"), 401);
    tool.send(&format!("GET {CONFIG_MAPS}"), "json", "", 401);
    tool.finish().exits(0);
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
}

#[test]
fn a_lost_reply_makes_nothing_twice_and_rejected_credentials_are_renewed() {
    let sandbox = lender();
    let tool = Tool::start(&sandbox, "");
    sandbox.proxy.on(|call| call.action == "POST configmaps", 0..2, Fault::DropReply);
    for name in ["asked-again", "never-again"] {
        tool.send(&format!("POST {CONFIG_MAPS}"), "json", config_map(name), 502);
    }
    tool.shell("kubectl label configmap asked-again ours=yes").exits(0);
    sandbox.proxy.once("POST secrets", Fault::Error(401, "Unauthorized", "expired".into()));
    tool.shell("kubectl create secret generic renewed").exits(0);
    tool.finish().exits(0).says("3 proven absent");
    assert_clean(&sandbox, "r");
}

#[test]
fn a_job_with_no_labels_still_gets_those_of_its_template() {
    let sandbox = sandbox_with(SOME_KINDS, &[JOB, &lending("")]);
    let labelled =
        |name| job(name, "succeed").replace("{annotations", "{labels: {app: a}, annotations");
    sandbox.write("job.yaml", &labelled("by-step"));
    sandbox.write("other.yaml", &labelled("by-tool"));
    let tool = Tool::start(&sandbox, "");
    // The Job "p", whose template has the label app=a and the container "c".
    let encoded = b"k8s\0\x0a\x0f\x0a\x08batch/v1\x12\x03Job\x12\x26\x0a\x03\x0a\x01p\x12\x1f\x32\x1d\x0a\x0a\x5a\x08\x0a\x03app\x12\x01a\x12\x0f\x12\x06\x0a\x01c\x12\x01i\x1a\x05Never";
    let (post, media) =
        ("POST /apis/batch/v1/namespaces/NS/jobs", "application/vnd.kubernetes.protobuf");
    assert_eq!(tool.try_send(post, media, encoded).unwrap().0, 201);
    let listed =
        tool.shell("kubectl create -f other.yaml >&2; kubectl get jobs -l app=a -o name").exits(0);
    assert_eq!(listed.stdout, "job.batch/by-step\njob.batch/by-tool\njob.batch/p\n");
    tool.finish().exits(0);
}
