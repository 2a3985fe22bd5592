//! The volume claims and volumes behind what a tool makes and deletes.

use crate::kubernetes::{VOLUME_CLAIM, provision};
use crate::tool::*;
use crate::world::*;

pub const DATABASE: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
";

#[test]
fn a_stateful_sets_claim_is_the_runs_however_often_a_tool_makes_and_deletes_the_set() {
    let scripts = [
        "up; down; drop",
        "up; touch_it",
        "up; down; up",
        "up; down; touch_it; up",
        "up; down; drop; sleep 3; up; down",
    ];
    each_at_once(scripts, |script| {
        let verbs = "up() { kubectl apply -f db.yaml; kubectl rollout status -f db.yaml; sleep 1; }
            down() { kubectl delete -f db.yaml --cascade=foreground; }
            drop() { kubectl delete pvc data-db-0; }
            touch_it() { kubectl label pvc data-db-0 a=b; }";
        let sandbox =
            sandbox_with(SOME_KINDS, &[&tracked("app", &format!("{verbs}\n{script}"), "")]);
        sandbox.write("db.yaml", DATABASE);
        let ran = sandbox.quittance("run --id r");
        assert_eq!((ran.code, sandbox.contents()), (Some(0), vec![]), "{script}: {ran}");
    });
}

#[test]
fn a_claim_that_is_older_than_the_set_stays_a_strangers() {
    let script = "kubectl apply -f db.yaml; kubectl label pvc data-db-0 a=b || kubectl delete -f db.yaml; kubectl delete pvc data-db-0";
    let sandbox = sandbox_with(SOME_KINDS, &[&tracked("app", script, "")]);
    sandbox.write("db.yaml", DATABASE);
    sandbox.write("claim.yaml", &VOLUME_CLAIM.replace("name: data", "name: data-db-0"));
    sandbox.shell("kubectl create --validate=false -f claim.yaml").exits(0);
    next_second();
    sandbox
        .quittance("run")
        .exits(1)
        .says("to let step app change it")
        .says("so it is not deleted");
    assert_left(&sandbox, &["persistentvolumeclaims/data-db-0"]);
}

#[test]
fn a_retained_volume_is_residue_although_its_claim_went_unseen_with_the_namespace() {
    each_at_once(["cleanup: kubectl delete namespace NS-own", ""], |keys| {
        let sandbox =
            sandbox_with(SOME_KINDS, &[&tracked("app", "kubectl create namespace NS-own", keys)]);
        sandbox.write("claim.yaml", VOLUME_CLAIM);
        let claim = "kubectl -n NS-own create --validate=false -f claim.yaml";
        sandbox.shell(&format!("quittance run --id r --keep && {claim}")).exits(0);
        let volume = provision(&sandbox, "NS-own", "Retain");
        sandbox
            .quittance("teardown r --discard PersistentVolumeClaim")
            .exits(3)
            .says("it outlives");
        sandbox.shell("kubectl delete pv NS-disk").exits(0);
        sandbox.quittance("teardown r").exits(0);

        // The volumes of a later namespace of that name are none of the run's business.
        (0..3).for_each(|_| next_second());
        sandbox.shell(&format!("kubectl create namespace NS-own && {claim}")).exits(0);
        provision(&sandbox, "NS-own", "Retain");
        sandbox.quittance("prove r").exits(0);
        sandbox.cluster.delete(&volume);
    });
}
