//! What people do by hand to a run that is up, and what a teardown then makes of it.

use quittance_lab::{Sandbox, eventually};
use serde_json::json;

use crate::kubernetes::VOLUME_CLAIM;
use crate::marked::RETAINED_TABLE;
use crate::tracked_volumes::DATABASE;
use crate::world::*;

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
";

fn up_with(manifest: &str) -> Sandbox {
    let sandbox = sandbox(&[CONFIG]);
    sandbox.write("config.yaml", manifest);
    sandbox.quittance("up env").exits(0);
    sandbox
}

#[test]
fn what_is_cut_loose_from_a_workload_is_residue() {
    let replica_set = WEB.replace("Deployment", "ReplicaSet");
    let cases = [
        (&*replica_set, "kubectl delete replicaset web --cascade=orphan", "Pod"),
        (
            WEB,
            "kubectl label pod -l app=web app=debug --overwrite; kubectl delete deployment web --cascade=foreground",
            "Pod",
        ),
        (WEB, "kubectl delete deployment web --cascade=orphan", "ReplicaSet.apps"),
        (WEB, "kubectl label pod -l app=web app=debug --overwrite", "Pod"),
        (
            DATABASE,
            "kubectl delete statefulset db --cascade=orphan; kubectl delete pvc --all",
            "ControllerRevision.apps",
        ),
    ];
    each_at_once(cases, |(manifest, by_hand, left)| {
        let sandbox = up_with(manifest);
        sandbox.shell("kubectl run web-theirs --image web").exits(0);
        sandbox.shell(by_hand).exits(0);
        let ran = sandbox.quittance("down env").exits(3);
        ran.says(&format!("found {left}")).never_says("web-theirs");
        sandbox.shell("kubectl delete replicasets,pods,controllerrevisions --all").exits(0);
        sandbox.quittance("down env").exits(0);
        assert_clean(&sandbox, "env-1");
    });
}

#[test]
fn a_claim_that_only_has_the_name_of_a_stateful_sets_is_reported_and_stays() {
    let sandbox = up_with(DATABASE);
    sandbox.write(
        "clone.yaml",
        &VOLUME_CLAIM.replace("name: data", "name: data-db-7, labels: {app: db}"),
    );
    sandbox.shell("kubectl create --validate=false -f clone.yaml").exits(0);
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    for (name, app) in [("data-db-20260101", "db"), ("data-db-8", "backup")] {
        let claim = json!({"metadata": {"name": name, "labels": {"app": app}}, "spec": spec});
        sandbox
            .cluster
            .create(&sandbox.fill("/api/v1/namespaces/NS/persistentvolumeclaims"), &claim);
    }
    sandbox.quittance("teardown env-1 --dry-run").exits(0).says("volume claims data-db-N");
    sandbox.quittance("down env").exits(3).says("does not seem to have made it");
    assert_left(
        &sandbox,
        &[
            "persistentvolumeclaims/data-db-20260101",
            "persistentvolumeclaims/data-db-7",
            "persistentvolumeclaims/data-db-8",
        ],
    );
}

#[test]
fn the_retained_volume_of_a_claim_that_was_never_on_record_is_residue() {
    let sandbox = up_with(DATABASE);
    let claim = sandbox.fill("/api/v1/namespaces/NS/persistentvolumeclaims/data-db-0");
    let uid = sandbox.cluster.get(&claim).unwrap()["metadata"]["uid"].take();
    let volume = json!({
        "metadata": {"name": sandbox.name, "annotations": {"pv.kubernetes.io/provisioned-by": "disks.test"}},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "csi": {"driver": "disks.test", "volumeHandle": sandbox.name},
            "claimRef": {"namespace": sandbox.name, "name": "data-db-0", "uid": uid},
            "persistentVolumeReclaimPolicy": "Retain",
        },
    });
    sandbox.cluster.create("/api/v1/persistentvolumes", &volume);
    sandbox
        .shell("kubectl scale statefulset db --replicas 0 && kubectl delete pvc data-db-0")
        .exits(0);
    sandbox.quittance("down env").exits(3).says("found PersistentVolume");
    sandbox.shell("kubectl delete pv NS").exits(0);
    sandbox.quittance("down env").exits(0);
}

fn has_table(sandbox: &Sandbox) -> bool {
    sandbox.aws.try_json("dynamodb", "DescribeTable", &json!({"TableName": "orders"})).is_ok()
}

fn replace_table(sandbox: &Sandbox) {
    sandbox.aws.json("dynamodb", "DeleteTable", &json!({"TableName": "orders"}));
    eventually("it has gone", || !has_table(sandbox));
    // A stack may report a member some seconds before its service dates it.
    std::thread::sleep(std::time::Duration::from_secs(7));
    sandbox.aws.create_table("orders");
}

#[test]
fn an_update_neither_adopts_nor_deletes_a_strangers_namesake_of_a_member() {
    const QUEUE: &str = "\n  Queue: {Type: AWS::SQS::Queue}";
    // Each case has the table's policy, and says whether the next template still has the table.
    each_at_once(
        [("Delete", true), ("Delete", false), ("Retain", true), ("Retain", false)],
        |(policy, stays)| {
            let template = RETAINED_TABLE.replace("Retain", policy);
            let sandbox = with_stack("", "purge: true", &template);
            sandbox.quittance("up env").exits(0);
            replace_table(&sandbox);
            sandbox.write(
                "stack.yaml",
                &format!("{}{QUEUE}", if stays { &template } else { "Resources:" }),
            );
            match (policy, stays) {
                ("Retain", false) => sandbox.quittance("up env").exits(0),
                _ => sandbox
                    .quittance("up env")
                    .exits(1)
                    .says("could change or delete AWS::DynamoDB::Table orders"),
            };
            sandbox.quittance("down env").exits(if policy == "Retain" { 0 } else { 3 });
            assert!(has_table(&sandbox), "{policy} {stays}");
        },
    );
}

#[test]
fn a_namesake_of_a_retained_member_that_was_never_on_record_is_not_purged() {
    let sandbox = with_stack("", "purge: true", RETAINED_TABLE);
    sandbox.proxy.once("ListStackResources", quittance_lab::proxy::Fault::KillBefore);
    sandbox.quittance("run --id r").was_killed();
    replace_table(&sandbox);
    sandbox.quittance("teardown r").exits(0);
    assert!(has_table(&sandbox));
}
