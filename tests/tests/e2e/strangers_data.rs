//! Other people's volumes, claims and endpoints that a cluster ties to the run's objects.

use quittance_lab::Sandbox;
use serde_json::json;

use crate::data_in_clusters::{living, with_policy};
use crate::revisions::CLAIM;
use crate::world::*;

const EPHEMERAL: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: nginx}]
      volumes:
        - name: scratch
          ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
";
const SCALE_WITH_POLICY: &str = r#"patch statefulset/db -p '{"spec": {"replicas": 0, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}}'"#;

fn exists(sandbox: &Sandbox, what: &str) -> bool {
    let deleted = format!("kubectl get {what} -o jsonpath={{.metadata.deletionTimestamp}}");
    let read = sandbox.shell(&deleted);
    read.code == Some(0) && read.stdout.is_empty()
}

#[test]
fn an_older_claim_that_a_controller_adopts_keeps_its_new_owner_from_being_deleted() {
    let sandbox = sandbox(&[]);
    sandbox.write("theirs.yaml", &CLAIM.replace("disk", "data-db-0"));
    sandbox.write("db.yaml", &with_policy("Delete, whenScaled: Delete"));
    sandbox.shell("kubectl create -f theirs.yaml").exits(0);
    let theirs = living(&sandbox, "persistentvolumeclaims/data-db-0");
    next_second();
    let script = "kubectl apply -f db.yaml
kubectl wait pvc/data-db-0 --for='jsonpath={.metadata.ownerReferences[0].kind}=StatefulSet'
if kubectl scale -f db.yaml --replicas 0 || kubectl delete -f db.yaml; then exit 1; fi";
    sandbox.write("deploy.sh", script);
    sandbox
        .quittance("run --id r -- sh -e deploy.sh")
        .exits(3)
        .says(", passed,")
        .says("older, and not this run's");
    sandbox.shell("kubectl delete -f db.yaml --cascade=orphan; kubectl delete pod,controllerrevision --all").exits(0);
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(living(&sandbox, "persistentvolumeclaims/data-db-0"), theirs);
}

#[test]
fn no_form_of_change_brings_a_policy_that_would_delete_an_older_claim() {
    let sandbox = sandbox(&[]);
    sandbox.write("theirs.yaml", &CLAIM.replace("disk", "data-db-0"));
    sandbox.write("db.yaml", &with_policy("Retain"));
    let scaled = with_policy("Retain, whenScaled: Delete");
    sandbox.write("scaled.yaml", &scaled.replace("serviceName", "replicas: 0\n  serviceName"));
    sandbox.shell("kubectl create -f theirs.yaml").exits(0);
    let theirs = living(&sandbox, "persistentvolumeclaims/data-db-0");
    next_second();
    sandbox.quittance("up e -- kubectl apply -f db.yaml").exits(0);
    let step = json!([{"op": "add", "path": "/spec/persistentVolumeClaimRetentionPolicy/whenScaled", "value": "Delete"}]);
    let by_steps = format!("patch statefulset/db --type json -p '{step}'");
    for change in ["apply -f scaled.yaml", "replace -f scaled.yaml", SCALE_WITH_POLICY, &by_steps] {
        let ran = sandbox.shell(&format!("quittance up e -- kubectl {change}"));
        ran.exits(1).says("data-db-0, which is not this run's");
    }
    sandbox.quittance("down e").exits(0);
    assert_eq!(living(&sandbox, "persistentvolumeclaims/data-db-0"), theirs);
}

#[test]
fn a_claim_that_is_only_older_than_the_set_that_an_operator_makes_for_the_run_is_spared() {
    let sandbox = sandbox(&[]);
    sandbox.quittance("up e -- kubectl create configmap database").exits(0);
    next_second();
    sandbox.write("theirs.yaml", &CLAIM.replace("disk", "data-db-0"));
    sandbox.shell("kubectl create -f theirs.yaml").exits(0);
    let theirs = living(&sandbox, "persistentvolumeclaims/data-db-0");
    next_second();
    let uid = sandbox.shell("kubectl get configmap database -o jsonpath={.metadata.uid}").stdout;
    let owner = format!("{{apiVersion: v1, kind: ConfigMap, name: database, uid: '{uid}'}}");
    let metadata = format!("metadata: {{name: db, ownerReferences: [{owner}]}}");
    sandbox.write("db.yaml", &with_policy("Delete").replace("metadata: {name: db}", &metadata));
    let operator = "kubectl create -f db.yaml
kubectl wait pvc/data-db-0 --for='jsonpath={.metadata.ownerReferences[0].kind}=StatefulSet'";
    sandbox.shell(operator).exits(0);
    sandbox.quittance("down e").exits(3).says("older, and not this run's");
    assert_eq!(living(&sandbox, "persistentvolumeclaims/data-db-0"), theirs);
}

#[test]
fn a_persons_claim_keeps_the_runs_namespace_whatever_a_command_does_to_either() {
    let sandbox = sandbox(&[]);
    sandbox.write("theirs.yaml", CLAIM);
    sandbox.quittance("up e -- kubectl create namespace NS-own").exits(0);
    sandbox.shell("kubectl create -n NS-own -f theirs.yaml").exits(0);
    let refusal = "which is not this run's and holds data";
    sandbox.quittance("up e -- kubectl delete namespace NS-own").exits(1).says(refusal);
    sandbox.quittance("up e -- kubectl label -n NS-own pvc --all team=shop").exits(0);
    sandbox.quittance("down e").exits(3).says(refusal);
    assert!(exists(&sandbox, "-n NS-own pvc/disk"));
    sandbox.quittance("down e --discard PersistentVolumeClaim/disk").exits(0);
}

#[test]
fn a_persons_claim_is_not_lost_by_adoption_in_the_runs_namespace_and_a_command_may_orphan_it() {
    let sandbox = sandbox(&[]);
    sandbox.write("theirs.yaml", &CLAIM.replace("disk", "data-db-0"));
    sandbox.write("db.yaml", &with_policy("Delete"));
    sandbox.quittance("up e -- kubectl create namespace NS-own").exits(0);
    sandbox.shell("kubectl create -n NS-own -f theirs.yaml").exits(0);
    next_second();
    let script = "k='kubectl -n NS-own'; $k apply -f db.yaml
$k wait pvc/data-db-0 --for='jsonpath={.metadata.ownerReferences[0].kind}=StatefulSet'
if $k delete -f db.yaml || kubectl delete namespace NS-own; then exit 1; fi
$k delete -f db.yaml --cascade=orphan";
    sandbox.write("deploy.sh", script);
    sandbox.quittance("up e -- sh -e deploy.sh").exits(0);
    sandbox.quittance("down e").exits(3).says("not this run's");
    assert!(exists(&sandbox, "-n NS-own pvc/data-db-0"));
    sandbox.quittance("down e --discard PersistentVolumeClaim/data-db-0").exits(0);
}

#[test]
fn the_claim_of_a_set_that_the_command_has_deleted_is_still_the_runs() {
    let sandbox = sandbox(&[]);
    sandbox.write("first.yaml", &with_policy("Retain"));
    sandbox.write("second.yaml", &with_policy("Delete"));
    let script = "kubectl create namespace NS-own
for k in 'kubectl -n NS-own' kubectl; do
  $k apply -f first.yaml; $k wait --for=create pvc/data-db-0; $k delete -f first.yaml
done
kubectl delete namespace NS-own --wait=false; sleep 1; kubectl apply -f second.yaml
kubectl wait pvc/data-db-0 --for='jsonpath={.metadata.ownerReferences[0].kind}=StatefulSet'
kubectl delete -f second.yaml";
    sandbox.write("deploy.sh", script);
    sandbox.quittance("run --id r -- sh -e deploy.sh").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn no_claim_is_deleted_by_any_route_while_it_would_take_an_older_volume_along() {
    let made_first =
        format!("{}\n---{}", CLAIM.replace("disk", "data-db-0"), with_policy("Delete"));
    let routes = [
        (EPHEMERAL.into(), "scale deployment/web --replicas 0"),
        (with_policy("Retain"), SCALE_WITH_POLICY),
        (CLAIM.into(), "delete pvc/disk"),
        (with_policy("Delete"), "delete statefulset/db"),
        (made_first, "delete statefulset/db"),
        (with_policy("Retain, whenScaled: Delete"), "scale statefulset/db --replicas 0"),
    ];
    each_at_once(routes, |(manifest, route): (String, _)| {
        let sandbox = sandbox(&[]);
        let spec = json!({
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "NS",
            "persistentVolumeReclaimPolicy": "Delete", "csi": {"driver": "example.com", "volumeHandle": "v"},
        });
        let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "NS"}, "spec": spec});
        sandbox.write("theirs.json", &volume.to_string());
        sandbox.write(
            "own.yaml",
            &manifest.replace("{accessModes", "{storageClassName: NS, accessModes"),
        );
        sandbox.shell("kubectl create -f theirs.json").exits(0);
        next_second();
        let script = "kubectl apply -f own.yaml
kubectl wait pv/NS --for='jsonpath={.status.phase}=Bound'
! kubectl ";
        sandbox.write("deploy.sh", &format!("{script}{route}"));
        let ran = sandbox.quittance("run --id r -- sh -e deploy.sh");
        ran.exits(3).says(", passed,").says("reclaim policy `Retain`");
        let retain = json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
        sandbox.shell(&format!("kubectl patch pv NS -p '{retain}'")).exits(0);
        sandbox.quittance("teardown r").exits(0);
        assert_clean(&sandbox, "r");
        assert!(exists(&sandbox, "pv/NS"));
        sandbox.shell("kubectl delete pv NS").exits(0);
    });
}

#[test]
fn older_endpoints_keep_a_service_of_their_name_from_being_deleted() {
    let sandbox = sandbox(&[]);
    let object = |kind: &str, name: &str, rest: &str| {
        let text = format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}, {rest}}}");
        sandbox.write(&format!("{name}-{kind}.yaml"), &text);
    };
    for name in ["theirs", "ours"] {
        object("Endpoints", name, "subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]");
        object("Service", name, "spec: {ports: [{port: 80}]}");
    }
    sandbox.shell("kubectl create -f theirs-Endpoints.yaml").exits(0);
    let script = "kubectl create -f ours-Endpoints.yaml; sleep 1
kubectl create -f ours-Service.yaml -f theirs-Service.yaml
if kubectl delete service theirs; then exit 1; fi";
    sandbox.write("deploy.sh", script);
    sandbox.quittance("run -- sh -e deploy.sh").exits(3).says(", passed,").says("not this run's");
    assert!(exists(&sandbox, "endpoints theirs"));
    assert!(!exists(&sandbox, "endpoints ours") && !exists(&sandbox, "service ours"));
}
