//! Nothing but the end of the run, or `--discard`, deletes a volume claim.

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, eventually};
use serde_json::{Value, json};

use crate::revisions::{CLAIM, DATABASE};
use crate::shop::*;
use crate::tool::{SOME_KINDS, WIDGETS, tracked};
use crate::world::*;

const DISK: &str = "persistentvolumeclaims/disk";
const FIRST_CLAIM: &str = "persistentvolumeclaims/data-db-0";

/// The UID of an object that nobody has begun to delete.
#[track_caller]
pub fn living(sandbox: &Sandbox, name: &str) -> Value {
    eventually("it exists", || sandbox.contents().iter().any(|it| it == name));
    let metadata = &read(sandbox, name)["metadata"];
    assert!(metadata["deletionTimestamp"].is_null(), "{name} is being deleted");
    metadata["uid"].clone()
}

pub fn with_policy(policy: &str) -> String {
    DATABASE.replace(
        "serviceName: db",
        &format!(
            "serviceName: db\n  persistentVolumeClaimRetentionPolicy: {{whenDeleted: {policy}}}"
        ),
    )
}

#[test]
fn a_secret_that_an_interrupted_revision_has_made_again_is_still_there_for_the_next() {
    let script =
        "key=$(kubectl get secret key -o jsonpath={.data.a} --ignore-not-found | base64 -d)
kubectl delete secret key --ignore-not-found
kubectl create secret generic key --from-literal a=${key:-generated-$$}
if [ -e slow ]; then rm slow; touch ready; sleep 600; fi";
    let sandbox = sandbox(&[]);
    sandbox.write("deploy.sh", script);
    sandbox.quittance("up e -- sh -e deploy.sh").exits(0);
    let first = read(&sandbox, "secrets/key")["data"].take();
    sandbox.write("slow", "");
    kill_when_ready(&sandbox, "up e -- sh -e deploy.sh");
    sandbox.quittance("up e -- sh -e deploy.sh").exits(0);
    assert_eq!(read(&sandbox, "secrets/key")["data"], first);
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn a_renamed_stateful_sets_claim_is_spared_and_goes_at_the_end() {
    each_at_once(["Retain", "Delete"], |policy| {
        let database = with_policy(policy);
        let sandbox = environment(&[&database], &[]);
        let before = living(&sandbox, FIRST_CLAIM);
        write_objects(&sandbox, &[&database.replace("db", "pg")]);
        sandbox
            .quittance("up e --dry-run")
            .exits(0)
            .says("would stay")
            .never_says("with their data");
        sandbox
            .quittance("up e")
            .exits(0)
            .says("spared")
            .says("to discard: quittance resume e-1 --discard");
        sandbox.quittance("up e").exits(0);
        assert_eq!(living(&sandbox, FIRST_CLAIM), before);
        sandbox.quittance("report e-1").exits(0).says("Spared").says("--discard");
        sandbox.quittance("down e").exits(0);
        assert_clean(&sandbox, "e-1");
    });
}

#[test]
fn the_command_that_status_shows_discards_one_holder_on_the_record() {
    let other = CLAIM.replace("disk", "other");
    let sandbox = environment(&[CLAIM, &other], &[]);
    write_objects(&sandbox, &[&holding("settings", "")]);
    sandbox.quittance("up e --dry-run").exits(0).says("spare ");
    let status = sandbox.quittance("up e --json").exits(0).json();
    assert_eq!(fate(&status, "/disk"), ("owned".into(), "it holds data".into()));

    sandbox.quittance("resume e --discard pvc/disk").exits(2).says("as manifests do");
    sandbox.quittance("up e --discard PersistentVolumeClaim/dsik").exits(2).says("nothing called");
    let resources = status["resources"].as_array().unwrap();
    let disk = resources.iter().find(|it| it["name"] == sandbox.fill("NS/disk")).unwrap();
    sandbox.shell(disk["discard"].as_str().unwrap()).exits(0);
    assert_left(&sandbox, &["configmaps/settings", "persistentvolumeclaims/other"]);
    let discards = &self::status(&sandbox, "e-1")["discards"];
    assert_eq!(discards[0]["patterns"], json!([sandbox.fill("PersistentVolumeClaim/NS/disk")]));

    sandbox.quittance("up e --dry-run --discard PersistentVolumeClaim").exits(0).says("delete ");
    sandbox.quittance("up e --discard PersistentVolumeClaim").exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn a_discard_ends_with_its_command_and_a_spared_claim_can_be_put_back() {
    let sandbox = environment(&[CLAIM], &[]);
    let before = living(&sandbox, DISK);
    sandbox.quittance("up e --discard PersistentVolumeClaim/disk").exits(0);
    write_objects(&sandbox, &[&holding("settings", "")]);
    sandbox.quittance("up e").exits(0).says("spared");
    write_objects(&sandbox, &[CLAIM]);
    sandbox.quittance("up e").exits(0).never_says("to discard");
    assert_eq!(living(&sandbox, DISK), before);
}

#[test]
fn an_empty_render_fails_and_a_dropped_namespace_stays_for_its_claim() {
    let render = "\n  - {id: render, command: {run: cat source.yaml | tee made.yaml, produces: [made.yaml]}}";
    let apply = "\n  - {id: app, kubernetes: {manifests: [made.yaml]}}";
    let sandbox = sandbox_with(SOME_KINDS, &[render, apply]);
    let inside = CLAIM.replace("name: disk", "name: disk, namespace: NS-own");
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: NS-own}}";
    sandbox.write("source.yaml", &format!("---\n{namespace}\n---\n{inside}"));
    sandbox.quittance("up e").exits(0);
    sandbox.proxy.forget();
    sandbox.shell("rm source.yaml; quittance up e").exits(1).says("is empty");
    sandbox.write("source.yaml", &holding("settings", ""));
    sandbox.quittance("up e").exits(0).says("which holds data, would go with it");
    assert!(!sandbox.proxy.changes().iter().any(|it| it.starts_with("DELETE")));
    sandbox.quittance(&sandbox.fill("resume e --discard Namespace/NS-own")).exits(0);
    assert_eq!(sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS-own")), None);
}

#[test]
fn a_retry_or_a_revision_after_a_failure_a_timeout_or_a_kill_keeps_the_claim() {
    let cases = [
        ("exit 1", "resume e --retry"),
        ("sleep 60", "up e"),
        ("kill -9 $PPID", "up e"),
        ("kill -9 $PPID", "resume e"),
    ];
    each_at_once(cases, |(ending, way_on)| {
        let step = tracked(
            "app",
            &format!("kubectl apply -f objects.yaml; [ -e mended ] || {ending}"),
            "",
        );
        let sandbox =
            sandbox_with(SOME_KINDS, &[&step.replace("id: app", "id: app, timeout: 20s")]);
        write_objects(&sandbox, &[CLAIM]);
        assert_ne!(sandbox.quittance("up e").code, Some(0));
        let before = living(&sandbox, DISK);
        sandbox.write("mended", "");
        sandbox.quittance(way_on).exits(0);
        assert_eq!(living(&sandbox, DISK), before, "{ending}, {way_on}");
        sandbox.quittance("down e").exits(0);
        assert_clean(&sandbox, "e-1");
    });
}

#[test]
fn a_retry_does_not_let_the_garbage_collector_take_an_earlier_revisions_claim() {
    let script = "kubectl delete statefulset db --cascade=orphan --ignore-not-found; kubectl apply -f objects.yaml
        until kubectl get pvc data-db-0 -o yaml | grep -q $(kubectl get sts db -o jsonpath={.metadata.uid}); do sleep 0.3; done; [ ! -e broken ]";
    let sandbox = sandbox_with(SOME_KINDS, &[&tracked("app", script, "")]);
    write_objects(&sandbox, &[&with_policy("Delete")]);
    sandbox.quittance("up e").exits(0);
    let before = living(&sandbox, FIRST_CLAIM);
    sandbox.shell("touch broken; quittance up e").exits(1);
    sandbox.shell("rm broken; quittance resume e --retry").exits(0);
    assert_eq!(living(&sandbox, FIRST_CLAIM), before);
}

#[test]
fn a_claim_that_cannot_be_changed_is_only_made_again_once_it_is_discarded() {
    let sandbox = environment(&[CLAIM], &[]);
    let before = living(&sandbox, DISK);
    write_objects(&sandbox, &[&CLAIM.replace("ReadWriteOnce", "ReadWriteMany")]);
    sandbox.quittance("up e").exits(1).says("--discard PersistentVolumeClaim/");
    assert_eq!(living(&sandbox, DISK), before);
    sandbox.quittance("up e --discard PersistentVolumeClaim/disk").exits(0);
    assert_eq!(read(&sandbox, DISK)["spec"]["accessModes"], json!(["ReadWriteMany"]));
}

#[test]
fn the_annotations_by_which_other_tools_are_told_not_to_prune_hold() {
    let annotations = [
        ("helm.sh/resource-policy", "keep"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("argocd.argoproj.io/sync-options", "Validate=false,Prune=false"),
        ("kapp.k14s.io/delete-strategy", "orphan"),
        ("example.com/unrelated", "keep"),
    ];
    let objects = Vec::from_iter(annotations.iter().enumerate().map(|(index, (key, value))| {
        let metadata = json!({"name": format!("m{index}"), "annotations": {*key: value}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string()
    }));
    let sandbox = environment(&Vec::from_iter(objects.iter().map(String::as_str)), &[]);
    write_objects(&sandbox, &[&holding("new", "")]);
    sandbox.quittance("up e").exits(0);
    assert_left(
        &sandbox,
        &["configmaps/m0", "configmaps/m1", "configmaps/m2", "configmaps/m3", "configmaps/new"],
    );
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn not_even_a_discard_takes_a_claim_from_a_suspended_job_or_a_custom_resource() {
    let volumes = "volumes: [{name: data, persistentVolumeClaim: {claimName: disk}}]";
    let suspended = job("user", "succeed")
        .replace("backoffLimit: 0", "suspend: true")
        .replace("restartPolicy: Never", &format!("restartPolicy: Never, {volumes}"));
    let widget = format!(
        "{{apiVersion: NS.example.com/v1, kind: Widget, metadata: {{name: user}}, spec: {{{volumes}}}}}"
    );
    let widgets = WIDGETS
        .replace("{type: object}", "{type: object, x-kubernetes-preserve-unknown-fields: true}");
    each_at_once([suspended, format!("{widgets}---\n{widget}")], |user| {
        let sandbox = sandbox_with(SOME_KINDS, &[&OBJECTS.replace("]}", "], wait: false}")]);
        write_objects(&sandbox, &[CLAIM, &user]);
        sandbox.quittance("up e").exits(0);
        write_objects(&sandbox, &[&user]);
        sandbox
            .quittance("up e --discard PersistentVolumeClaim")
            .exits(3)
            .says("/user still mounts it");
        living(&sandbox, DISK);
        sandbox.quittance("down e").exits(0);
    });
}

#[test]
fn a_discard_outlasts_a_kill() {
    let sandbox = environment(&[CLAIM], &[]);
    write_objects(&sandbox, &[&holding("settings", "")]);
    sandbox.proxy.once("DELETE persistentvolumeclaims", Fault::KillBefore);
    sandbox.quittance("up e --discard PersistentVolumeClaim/disk").was_killed();
    sandbox.quittance("resume e").exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn the_dry_run_counts_the_discard_of_the_revision_that_up_would_continue() {
    let sandbox = environment(&[CLAIM], &[]);
    write_objects(&sandbox, &[&holding("settings", "")]);
    sandbox.proxy.rule(|call| call.is_change().then_some(Fault::KillAfter));
    sandbox.quittance("up e --discard PersistentVolumeClaim/disk").was_killed();
    sandbox.proxy.heal();
    sandbox.quittance("up e --dry-run").exits(0).says("delete ").never_says("spare");
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn taking_one_step_down_takes_no_claim_that_is_spared_or_another_steps() {
    let inside = CLAIM.replace("name: disk", "name: disk, namespace: NS-own");
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: NS-own}}";
    let other = "\n  - {id: other, needs: [], kubernetes: {manifests: [claim.yaml]}}";
    each_at_once([false, true], |is_anothers| {
        let sandbox = environment(&[namespace, &inside], &[]);
        write_objects(&sandbox, &[namespace]);
        sandbox.write("claim.yaml", &inside);
        set_steps(&sandbox, &[OBJECTS, if is_anothers { other } else { "" }]);
        sandbox.quittance("up e").exits(0);
        sandbox.quittance("prove e-1").exits(3);
        sandbox.quittance("teardown e-1 --step objects --dry-run").exits(0).never_says("delete");
        sandbox.quittance("teardown e-1 --step objects").exits(0).says("would go with it");
        assert!(!sandbox.proxy.changes().iter().any(|it| it.starts_with("DELETE")));
        sandbox.quittance("down e").exits(0);
    });
}

#[test]
fn scaling_down_deletes_no_claim_unless_it_is_discarded_and_never_a_waived_one() {
    let scaled = |replicas: u8| {
        with_policy("Retain, whenScaled: Delete")
            .replace("serviceName: db", &format!("serviceName: db\n  replicas: {replicas}"))
    };
    let sandbox = environment(&[&scaled(2)], &[]);
    write_objects(&sandbox, &[&scaled(1)]);
    sandbox.quittance("up e --dry-run").exits(2).says("data-db-1, which holds data");
    sandbox.quittance("up e").exits(1).says("data-db-1, which holds data");
    living(&sandbox, "persistentvolumeclaims/data-db-1");
    sandbox.quittance("up e --discard PersistentVolumeClaim/data-db-1").exits(0);

    sandbox.quittance("waive e-1 NS/data-db-0 --reason 'legal hold'").exits(0);
    write_objects(&sandbox, &[&scaled(0)]);
    sandbox.quittance("up e --discard '*'").exits(1).says("data-db-0, which is waived");
    sandbox.quittance("down e").exits(0);
    assert_left(&sandbox, &[FIRST_CLAIM]);
}

#[test]
fn the_password_that_was_made_with_a_claim_is_spared_with_it_even_once_that_is_waived() {
    let password = "{apiVersion: v1, kind: Secret, metadata: {name: password}}";
    let sandbox = environment(&[CLAIM, password], &[]);
    write_objects(&sandbox, &[&holding("settings", "")]);
    sandbox.quittance("up e").exits(0);
    sandbox.quittance("waive e-1 NS/disk --reason 'legal hold'").exits(0);
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["configmaps/settings", "secrets/password", DISK]);
}
