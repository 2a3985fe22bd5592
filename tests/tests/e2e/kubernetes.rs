//! `kubernetes` steps against a real control plane.

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, checkout};
use serde_json::json;

use crate::world::*;

pub const DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.test}
spec:
  group: NS.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

const CHART: &str = "
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db}, ports: [{port: 5432}]}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      serviceName: db
      replicas: 2
      selector: {matchLabels: {app: db}}
      template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: postgres}]}}
      volumeClaimTemplates:
        - metadata: {name: data}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
# an empty document
---
apiVersion: v1
kind: ConfigMap
metadata: {generateName: generated-}
";

pub const OPERATOR: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template: {metadata: {labels: {app: operator}}, spec: {containers: [{name: main, image: operator}]}}
";

pub fn with_manifest(settings: &str, manifest: &str) -> Sandbox {
    let sandbox = sandbox_with(settings, &[CONFIG]);
    sandbox.write("config.yaml", manifest);
    sandbox
}

#[test]
fn an_ordinary_chart_ends_clean_and_an_older_volume_claim_survives() {
    let sandbox = with_manifest("", CHART);
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    sandbox.cluster.create(
        &sandbox.fill("/api/v1/namespaces/NS/persistentvolumeclaims"),
        &json!({"metadata": {"name": "data-db-1"}, "spec": spec}),
    );
    next_second();
    let status = sandbox.quittance("run --id r --json").exits(0).json();
    assert_eq!(fate(&status, "/data-db-0").0, "absent");
    assert_left(&sandbox, &["persistentvolumeclaims/data-db-1"]);
}

pub const VOLUME_CLAIM: &str = "
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

/// Does a storage driver's part for the claim `data`, and returns the volume's path.
pub fn provision(sandbox: &Sandbox, namespace: &str, reclaim: &str) -> String {
    let namespace = sandbox.fill(namespace);
    let claim = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/data");
    let uid = sandbox.cluster.get(&claim).unwrap()["metadata"]["uid"].take();
    sandbox.cluster.create(
        "/api/v1/persistentvolumes",
        &json!({
            "metadata": {
                "name": sandbox.fill("NS-disk"),
                "annotations": {"pv.kubernetes.io/provisioned-by": "disks.test"},
            },
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1Gi"},
                "csi": {"driver": "disks.test", "volumeHandle": sandbox.name},
                "claimRef": {"namespace": namespace, "name": "data", "uid": uid},
                "persistentVolumeReclaimPolicy": reclaim,
            },
        }),
    );
    sandbox.fill("/api/v1/persistentvolumes/NS-disk")
}

#[test]
fn a_claims_volume_is_waited_for_and_left_to_its_driver() {
    let sandbox = with_manifest("", VOLUME_CLAIM);
    sandbox.quittance("run --id r --keep").exits(0);
    let volume = provision(&sandbox, "NS", "Delete");
    let mut running = sandbox.spawn("teardown r");
    running.await_line("its own service to remove it");
    sandbox.cluster.delete(&volume);
    running.wait().exits(0);
    assert_eq!(fate(&status(&sandbox, "r"), "-disk").0, "absent");
    assert_eq!(sandbox.proxy.count("DELETE persistentvolumes"), 0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_retained_volume_is_residue_until_someone_removes_it() {
    let sandbox = with_manifest("", VOLUME_CLAIM);
    sandbox.quittance("run --id r --keep").exits(0);
    let volume = provision(&sandbox, "NS", "Retain");
    sandbox.quittance("teardown r").exits(3).says("it outlives PersistentVolumeClaim");
    sandbox.quittance("prove r").exits(3);
    assert_eq!(fate(&status(&sandbox, "r"), "-disk").0, "residue");
    sandbox.cluster.delete(&volume);
    quittance_lab::eventually("the volume is gone", || sandbox.cluster.get(&volume).is_none());
    sandbox.quittance("prove r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_custom_resource_goes_while_its_operator_lives_and_takes_its_dependants() {
    let widget =
        "{apiVersion: NS.test/v1, kind: Widget, metadata: {name: one, finalizers: [test/cleanup]}}";
    let sandbox = with_manifest("", &[widget, OPERATOR, DEFINITION].join("\n---\n"));
    sandbox.quittance("run --id r --keep").exits(0);
    let path = sandbox.fill("/apis/NS.test/v1/namespaces/NS/widgets/one");
    let owner = json!({"apiVersion": sandbox.fill("NS.test/v1"), "kind": "Widget", "name": "one", "uid": sandbox.cluster.get(&path).unwrap()["metadata"]["uid"]});
    sandbox.cluster.create(
        &sandbox.fill("/api/v1/namespaces/NS/secrets"),
        &json!({"metadata": {"name": "made", "ownerReferences": [owner]}}),
    );
    let mut running = sandbox.spawn("teardown r");
    running.await_line("the finalizer test/cleanup");
    assert_eq!(sandbox.proxy.count("DELETE deployments"), 0);
    sandbox.cluster.patch(&path, &json!({"metadata": {"finalizers": null}}));
    running.wait().exits(0);
    assert_eq!(fate(&status(&sandbox, "r"), "/made").0, "absent");
    assert_clean(&sandbox, "r");
}

#[test]
fn a_stuck_finalizer_is_named_and_holds_back_only_what_it_depends_on() {
    let independent = JOB.replace("    kub", "    needs: []\n    kub");
    let sandbox = sandbox_with("teardown_timeout: 8s", &[STACK, CONFIG, &independent]);
    sandbox.write("config.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, finalizers: [example.com/hold]}}");
    let status = sandbox.quittance("run --id r --json").exits(3).json();
    assert_eq!([&status["state"], &status["verdict"]], ["unresolved", "residue"]);
    assert!(fate(&status, "/stuck").1.contains("finalizer example.com/hold"), "{status:#}");
    assert!(status["next"].as_str().unwrap().contains("quittance teardown r"));
    assert_left(&sandbox, &["stack/data-r", "queue/data-r", "configmaps/stuck"]);
    sandbox.cluster.patch(
        &sandbox.fill("/api/v1/namespaces/NS/configmaps/stuck"),
        &json!({"metadata": {"finalizers": null}}),
    );
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_later_step_updates_an_owned_object_and_removes_what_it_leaves_out() {
    let sandbox = sandbox(&[CONFIG, "\n  - id: upgrade\n    kubernetes: {manifests: [next.yaml]}"]);
    sandbox.write(
        "next.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {c: d}}",
    );
    sandbox.quittance("run --id r --keep").exits(0);
    let object =
        sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS/configmaps/settings")).unwrap();
    assert_eq!(object["data"], json!({"c": "d"}));
    let resource = &status(&sandbox, "r")["resources"][0];
    assert_eq!(
        [&resource["step"], &resource["identity"]],
        [&json!("config"), &object["metadata"]["uid"]]
    );
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_failed_job_is_explained_and_each_retry_waits_for_the_last_pods() {
    let sandbox = sandbox(&[JOB, "\n    retries: 1"]);
    sandbox.write("job.yaml", &job("work", "fail"));
    let (cluster, pods) = (sandbox.cluster.clone(), sandbox.fill("/api/v1/namespaces/NS/pods"));
    sandbox.proxy.rule(move |call| match &*call.action {
        "POST jobs" if !cluster.list(&pods).is_empty() => {
            Some(quittance_lab::proxy::Fault::Error(422, "Overlap", String::new()))
        }
        _ if call.path.contains("/log?") => {
            Some(quittance_lab::proxy::Fault::Reply(200, "what the pod printed".into()))
        }
        _ => None,
    });
    sandbox
        .quittance("run --id r --pod-logs pods")
        .exits(1)
        .says("BackoffLimitExceeded")
        .says("main exited with 3")
        .never_says("Overlap");
    assert_eq!(sandbox.proxy.count("POST jobs"), 2);
    sandbox
        .shell("grep -r 'what the pod printed' pods && ! grep -r 'what the pod printed' .quittance")
        .exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_step_fails_if_its_last_attempt_does_not_go_in_time() {
    let sandbox = sandbox_with("teardown_timeout: 2s", &[JOB, "\n    retries: 1\n    timeout: 4s"]);
    sandbox.write(
        "job.yaml",
        &job("work", "hang").replace("hang}", "hang}, finalizers: [example.com/hold]"),
    );
    sandbox
        .quittance("run --id r")
        .exits(3)
        .says("what attempt 1 left is still in the way")
        .says("example.com/hold");
    assert_eq!(sandbox.proxy.count("POST jobs"), 1);
}

#[test]
fn a_timeout_shows_the_warnings_that_explain_it() {
    let sandbox = sandbox(&[JOB, "\n    timeout: 5s"]);
    sandbox.write(
        "job.yaml",
        &job("work", "succeed")
            .replace("restartPolicy", "serviceAccountName: nobody, restartPolicy"),
    );
    sandbox.quittance("run --id r").exits(1).says("warning FailedCreate").says("nobody");
    assert!(
        !sandbox.proxy.applied().iter().any(|call| call.path.contains("/log")),
        "logs are saved only on request"
    );
}

#[test]
fn a_definition_with_a_strangers_instance_is_not_deleted() {
    let sandbox = with_manifest("", DEFINITION);
    sandbox.quittance("run --id r --keep").exits(0);
    let widgets = sandbox.fill("/apis/NS.test/v1/namespaces/NS/widgets");
    sandbox.cluster.create(&widgets, &json!({"apiVersion": sandbox.fill("NS.test/v1"), "kind": "Widget", "metadata": {"name": "theirs"}}));
    sandbox.quittance("teardown r").exits(3).says("theirs, which is not this run's");
    sandbox.cluster.delete(&format!("{widgets}/theirs"));
    sandbox.quittance("teardown r").exits(0);
}

#[test]
fn the_documented_role_is_enough_for_a_confined_run() {
    let sandbox = with_manifest(
        "clusters: {main: {namespaces: [NS]}}",
        &[CHART, OPERATOR, &job("work", "succeed")].join("\n---\n"),
    );
    let role =
        std::fs::read_to_string(checkout().join("docs/examples/permissions/rbac.yaml")).unwrap();
    sandbox.write("rbac.yaml", &role.replace("staging", "NS"));
    let token = sandbox
        .shell("kubectl create -f rbac.yaml >&2 && kubectl create token quittance")
        .exits(0)
        .stdout;
    sandbox.log_in(&json!({"token": token.trim()}));
    sandbox.quittance("run --id r").exits(0);
    sandbox.quittance("list").says(&sandbox.fill("system:serviceaccount:NS:quittance"));
    assert_left(&sandbox, &["serviceaccounts/quittance"]);
    sandbox.write(
        "config.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}",
    );
    sandbox.quittance("run").exits(2).says("config.yaml:1").says("confined");
    write_run_file(&sandbox, "quittance.yaml", "", &[CONFIG]);
    sandbox.quittance("run").exits(2).says("list those under `namespaces`");
}

#[test]
fn in_cluster_access_outside_a_pod_is_refused_and_never_falls_back() {
    let sandbox = sandbox_with("clusters: {main: {in_cluster: true}}", &[CONFIG]);
    sandbox.quittance("run").exits(2).says("cluster main cannot be pinned");
    assert!(sandbox.proxy.applied().is_empty());
}

#[test]
fn a_workload_deleted_before_it_was_bound_is_not_clean_while_its_pods_remain() {
    let cases = [
        (job("work", "hang"), "batch/v1", "POST jobs", "Orphan"),
        (job("work", "hang"), "batch/v1", "POST jobs", "Background"),
        (OPERATOR.into(), "apps/v1", "POST deployments", "Background"),
    ];
    each_at_once(cases, |(manifest, group, call, propagation)| {
        let sandbox = with_manifest("teardown_timeout: 15s", &manifest);
        sandbox.proxy.once(call, Fault::KillAfter);
        sandbox.quittance("run --id r").was_killed();
        let pods = sandbox.fill("/api/v1/namespaces/NS/pods");
        quittance_lab::eventually("a pod exists", || !sandbox.cluster.list(&pods).is_empty());
        let name = sandbox.cluster.list(&pods)[0]["metadata"]["name"].as_str().unwrap().to_owned();
        let pod = format!("{pods}/{name}");
        sandbox.cluster.patch(&pod, &json!({"metadata": {"finalizers": ["example.com/hold"]}}));
        let plural = call.trim_start_matches("POST ");
        let workloads = sandbox.fill(&format!("/apis/{group}/namespaces/NS/{plural}"));
        let options = json!({"kind": "DeleteOptions", "propagationPolicy": propagation});
        assert_eq!(sandbox.cluster.request("DELETE", &workloads, &options).unwrap().0, 200);
        // Until the garbage collector has had its turn, the workload can still be bound.
        let only_the_pod = || sandbox.contents() == [format!("pods/{name}")];
        quittance_lab::eventually("only the pod is left", only_the_pod);

        sandbox.quittance("teardown r").exits(3).says(&name);
        assert_eq!(sandbox.proxy.count("DELETE pods"), 0);

        sandbox.cluster.delete(&pod);
        sandbox.cluster.patch(&pod, &json!({"metadata": {"finalizers": null}}));
        sandbox.quittance("teardown r").exits(0);
        assert_clean(&sandbox, "r");
    });
}
