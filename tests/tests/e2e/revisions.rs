//! What a revision does with the objects, stacks and steps that are already there.

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use serde_json::{Value, json};

use crate::shop::*;
use crate::tool::{SOME_KINDS, config_map, tracked, write_chart};
use crate::world::*;

pub const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
pub const DATABASE: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: postgres}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
";

fn actions(preview: &Value) -> Vec<String> {
    let resources = preview["steps"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["resources"].as_array().unwrap());
    let mut actions = Vec::from_iter(resources.map(|it| {
        format!(
            "{} {}",
            it["action"].as_str().unwrap(),
            it["name"].as_str().unwrap().rsplit('/').next().unwrap()
        )
    }));
    actions.sort();
    actions
}

fn real_changes(sandbox: &Sandbox) -> Vec<String> {
    let calls = sandbox.proxy.applied().into_iter();
    calls
        .filter(|it| it.is_change() && !it.path.contains("dryRun=All"))
        .map(|it| it.action)
        .collect()
}

#[test]
fn only_the_changed_object_is_written_and_a_removed_field_goes() {
    let (same, done) = (holding("same", "1"), job("done", "succeed"));
    let sandbox = environment(&[&same, &done, &holding("changes", "1")], &[]);
    sandbox.quittance("up e").exits(0);
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
    write_objects(&sandbox, &[&same, &done, &holding("changes", "2").replace("\"v\"", "\"w\"")]);
    sandbox.quittance("up e").exits(0);
    assert_eq!(sandbox.proxy.changes(), ["PATCH configmaps"]);
    assert_eq!(read(&sandbox, "configmaps/changes")["data"], json!({"w": "2"}));
}

#[test]
fn a_strangers_namesake_is_never_merged_into() {
    let sandbox = environment(&[&holding("swapped", "1")], &[]);
    let path = sandbox.fill("/api/v1/namespaces/NS/configmaps");
    sandbox.cluster.delete(&format!("{path}/swapped"));
    let strangers =
        ["swapped", "taken"].map(|name| sandbox.cluster.create(&path, &config_map(name)));
    for name in ["swapped", "taken"] {
        write_objects(&sandbox, &[&holding(name, "2")]);
        sandbox.quittance("up e --dry-run").exits(2).says("collides");
        sandbox.quittance("up e").exits(1).says("is not this run's");
    }
    sandbox.quittance("down e").exits(0);
    assert_eq!(["configmaps/swapped", "configmaps/taken"].map(|it| read(&sandbox, it)), strangers);
}

#[test]
fn what_someone_has_deleted_is_made_again() {
    let sandbox = environment(&[&holding("settings", "1")], &[STACK]);
    sandbox.cluster.delete(&sandbox.fill("/api/v1/namespaces/NS/configmaps/settings"));
    sandbox.aws.delete_stack("data-e-1");
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["stack/data-e-1", "queue/data-e-1", "configmaps/settings"]);
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn what_cannot_change_in_place_is_deleted_by_uid_and_made_again() {
    let frozen = |value| holding("frozen", value).replacen('{', r#"{"immutable": true, "#, 1);
    let sandbox = environment(&[&frozen("1"), &job("work", "succeed")], &[]);
    let old = [uid(&sandbox, "configmaps/frozen"), uid(&sandbox, "jobs/work")];
    write_objects(&sandbox, &[&frozen("2"), &job("work", "succeed").replace("busybox", "alpine")]);
    sandbox.quittance("up e").exits(0);
    let calls = sandbox.proxy.applied();
    let deletions = calls.iter().filter(|it| it.method == "DELETE" && it.action != "DELETE pods");
    assert_eq!(Vec::from_iter(deletions.map(|it| it.json()["preconditions"]["uid"].take())), old);
    assert_eq!(read(&sandbox, "configmaps/frozen")["data"]["v"], "2");

    // A manifest that the server would refuse anyway must not cost the object that is there.
    let kept = uid(&sandbox, "jobs/work");
    for mistake in [("restartPolicy: Never", "restartPolicy: Sometimes"), ("image:", "imagine:")] {
        write_objects(&sandbox, &[&job("work", "succeed").replace(mistake.0, mistake.1)]);
        sandbox.quittance("up e --dry-run").exits(2).says("would be refused");
        sandbox.quittance("up e").exits(1).says("cannot update Job.batch");
        assert_eq!(uid(&sandbox, "jobs/work"), kept);
    }
}

#[test]
fn a_job_that_failed_runs_again_although_it_has_not_changed() {
    let sandbox = sandbox(&[JOB]);
    sandbox.write("job.yaml", &job("work", "fail"));
    let [first, second] = [(); 2].map(|()| {
        sandbox.quittance("up e").exits(1);
        uid(&sandbox, "jobs/work")
    });
    assert_ne!(first, second);
}

#[test]
fn what_holds_data_is_not_made_again_and_the_step_says_why() {
    let cases = [
        (CLAIM, "persistentvolumeclaims/disk", "it holds data"),
        (DATABASE, "statefulsets/db", "its volume claims hold data"),
    ];
    each_at_once(cases, |(manifest, name, why)| {
        let sandbox = sandbox(&[&OBJECTS.replace("]}", "], wait: false}")]);
        write_objects(&sandbox, &[manifest]);
        sandbox.quittance("up e").exits(0);
        let before = uid(&sandbox, name);
        write_objects(&sandbox, &[&manifest.replace("ReadWriteOnce", "ReadWriteMany")]);
        sandbox.quittance("up e --dry-run").exits(2).says("blocked").says(why);
        sandbox.quittance("up e").exits(1).says("cannot be changed in place").says(why);
        assert_eq!(uid(&sandbox, name), before);
        assert!(!sandbox.proxy.changes().iter().any(|it| it.starts_with("DELETE")));
    });
}

#[test]
fn a_stateful_set_that_was_deleted_by_hand_comes_back_to_its_volumes() {
    let sandbox = sandbox(&[&OBJECTS.replace("]}", "], wait: false}")]);
    write_objects(&sandbox, &[DATABASE]);
    sandbox.quittance("up e").exits(0);
    let has = |name: &str| sandbox.contents().contains(&format!("persistentvolumeclaims/{name}"));
    quittance_lab::eventually("it has a claim", || has("data-db-0"));
    let volume = uid(&sandbox, "persistentvolumeclaims/data-db-0");
    sandbox.shell("kubectl delete statefulset db --cascade=foreground").exits(0);
    for _ in 0..2 {
        sandbox.quittance("up e").exits(0);
        assert_eq!(uid(&sandbox, "persistentvolumeclaims/data-db-0"), volume);
    }
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn commands_run_again_and_once_steps_do_not_but_keep_their_place_and_outputs() {
    let seed = command("seed", "echo seed >> ran; echo rows=7 > $QUITTANCE_OUTPUT", "once: true");
    let last = "\n  - {id: last, command: {run: 'echo last $ROWS >> ran', env: {ROWS: '${{ steps.seed.outputs.rows }}'}}}";
    let sandbox = sandbox(&[&command("first", "sleep 0.3; echo first >> ran", ""), &seed, last]);
    for _ in 0..2 {
        sandbox.quittance("up e").exits(0);
    }
    assert_eq!(sandbox.read("ran"), "first\nseed\nlast 7\nfirst\nlast 7\n");

    write_run_file(
        &sandbox,
        "quittance.yaml",
        "",
        &[&command("flop", "echo >> flops; false", "once: true")],
    );
    sandbox.quittance("up e").exits(1);
    sandbox
        .quittance("up e")
        .exits(1)
        .says("`once` forbids another try; under a new id it runs again");
    assert_eq!(sandbox.read("flops"), "\n");
}

#[test]
fn a_retry_within_a_revision_leaves_what_earlier_revisions_made() {
    let script = "helm upgrade --install r chart --set v=$V; [ $V = 1 ] || [ -e again ] || { touch again; false; }";
    let step = tracked("app", script, "env: {V: '${{ vars.v }}'}")
        .replace("{id: app,", "{id: app, retries: 1,");
    let sandbox = sandbox_with(SOME_KINDS, &[&step]);
    write_chart(&sandbox, &holding("kept", "{{ .Values.v }}"));
    sandbox.quittance("up e --var v=1").exits(0);
    let before = uid(&sandbox, "configmaps/kept");
    sandbox
        .quittance("up e --var v=2")
        .exits(0)
        .says("step app passed only on the last of 2 attempts");
    assert_eq!(
        (uid(&sandbox, "configmaps/kept"), &read(&sandbox, "configmaps/kept")["data"]["v"]),
        (before, &json!("2"))
    );
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn what_a_failed_command_made_stays_for_the_next_revision() {
    let sandbox = sandbox_with(
        SOME_KINDS,
        &[&tracked("app", "helm upgrade --install r chart; [ -e mended ]", "")],
    );
    write_chart(&sandbox, &holding("kept", ""));
    sandbox.quittance("up e").exits(1);
    let before = uid(&sandbox, "configmaps/kept");
    sandbox.write("mended", "");
    sandbox.quittance("up e").exits(0);
    assert_eq!(uid(&sandbox, "configmaps/kept"), before);
}

#[test]
fn a_step_that_once_ran_untracked_stays_in_the_verdict() {
    let sandbox = sandbox_with(SOME_KINDS, &[&untracked("make", "kubectl create configmap lost")]);
    sandbox.quittance("up e").exits(0);
    set_steps(&sandbox, &[&tracked("make", "kubectl get configmaps", "")]);
    sandbox.quittance("up e").exits(0);
    assert_eq!(sandbox.quittance("down e --json").exits(0).json()["untracked"], json!(["make"]));
}

#[test]
fn a_stack_that_failed_to_come_up_is_made_again_and_one_that_was_cut_off_is_kept() {
    let sandbox = with_stack("", "", "Resources: {Bad: {Type: 'AWS::SQS::Nonsense'}}");
    sandbox.quittance("up e").exits(1);
    sandbox.write("stack.yaml", QUEUE_TEMPLATE);
    sandbox.proxy.once("ExecuteChangeSet", Fault::KillAfter);
    sandbox.quittance("up e").was_killed();
    sandbox.proxy.forget();
    sandbox.write(
        "stack.yaml",
        &QUEUE_TEMPLATE.replace(
            "Outputs:",
            "  Logs: {Type: AWS::Logs::LogGroup, Properties: {LogGroupName: logs}}\nOutputs:",
        ),
    );
    sandbox.quittance("up e").exits(0);
    assert_eq!(sandbox.proxy.changes(), ["CreateChangeSet", "ExecuteChangeSet"]);

    sandbox.write("stack.yaml", QUEUE_TEMPLATE);
    assert_eq!(
        actions(&sandbox.quittance("up e --dry-run --json").exits(0).json()),
        ["delete logs", "update data-e-1"]
    );
    assert_eq!(fate(&sandbox.quittance("up e --json").exits(0).json(), "logs").0, "absent");
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn a_rotated_secret_is_written_and_never_recorded() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: '${{ secrets.PASSWORD }}'}}";
    let echo = "\n  - {id: echo, command: {run: 'kubectl get secret login -o yaml'}}";
    let sandbox = sandbox_with(&format!("secrets: [PASSWORD]\n{SOME_KINDS}"), &[OBJECTS, echo]);
    write_objects(&sandbox, &[secret]);
    for password in ["first-password", "second-password"] {
        sandbox.set("PASSWORD", password);
        sandbox.quittance("up e").exits(0).never_says(password);
    }
    assert_eq!(read(&sandbox, "secrets/login")["data"]["password"], "c2Vjb25kLXBhc3N3b3Jk");
    let digest =
        read(&sandbox, "secrets/login")["metadata"]["annotations"]["quittance/manifest"].take();
    sandbox.shell(&format!("grep -r -e t-password -e d-password -e c2Vjb25k -e {digest} .quittance/*.journal .quittance/runs")).exits(1);

    // A secret that the files no longer read is not needed to show what a server says.
    write_objects(&sandbox, &[&holding("plain", "")]);
    set_steps(&sandbox, &[OBJECTS]);
    sandbox.quittance("up e").exits(0);
    sandbox.unset("PASSWORD");
    write_objects(&sandbox, &[&holding("Not Valid", "")]);
    sandbox.quittance("up e").exits(1).says("RFC 1123").never_says("withheld");
}

#[test]
fn a_dry_run_shows_what_up_then_does_and_writes_nothing() {
    let sandbox = sandbox(&[]);
    write_shop(&sandbox, "", true);
    let first = sandbox.quittance("up shop --var v=1 --dry-run --json").exits(0).json();
    assert!(first["run"] == "shop-1" && actions(&first).iter().all(|it| it.starts_with("create ")));
    assert!(!sandbox.path(".quittance").exists());
    sandbox.quittance("up shop --var v=1").exits(0);
    let head = status(&sandbox, "shop")["head"].clone();
    let same = actions(&sandbox.quittance("up shop --var v=1 --dry-run --json").exits(0).json());
    assert!(same.len() == 6 && same.iter().all(|it| it.starts_with("unchanged ")), "{same:?}");

    write_shop(&sandbox, "", false);
    sandbox.write(
        "objects.yaml",
        &format!("{}\n---\n{}", sandbox.read("objects.yaml"), holding("new", "")),
    );
    sandbox.proxy.forget();
    let preview = sandbox.quittance("up shop --var v=2 --dry-run --json").exits(0).json();
    let expected = [
        "create new",
        "delete extra",
        "delete extra-shop-1",
        "delete extra-shop-1",
        "replace migrate",
        "unchanged fixed",
        "update data-shop-1",
        "update settings",
    ];
    assert_eq!(actions(&preview), expected);
    assert_eq!((status(&sandbox, "shop")["head"].clone(), real_changes(&sandbox)), (head, vec![]));
}

#[test]
fn a_dry_run_notices_a_parameter_that_is_left_out_and_a_tag_that_changes() {
    let template =
        format!("Parameters: {{Size: {{Type: String, Default: small}}}}{QUEUE_TEMPLATE}");
    let sandbox = with_stack("", "parameters: {Size: large}, tags: {team: a}", &template);
    sandbox.quittance("up e").exits(0);
    let original = sandbox.read("quittance.yaml");
    let edits =
        [("", "", "unchanged"), ("Size: large", "", "update"), ("team: a", "team: b", "update")];
    for (from, to, action) in edits {
        sandbox.write("quittance.yaml", &original.replace(from, to));
        let preview = sandbox.quittance("up e --dry-run --json").exits(0).json();
        assert_eq!(actions(&preview), [format!("{action} data-e-1")]);
    }
}

#[test]
fn a_mask_in_a_once_steps_output_is_never_deployed() {
    let login = |env| {
        format!(
            "\n  - {{id: login, once: true, command: {{run: 'echo url=db://$TOKEN > $QUITTANCE_OUTPUT', {env}}}}}"
        )
    };
    let sandbox =
        sandbox_with(SOME_KINDS, &[&login("env: {TOKEN: '${{ secrets.TOKEN }}'}"), OBJECTS]);
    write_objects(&sandbox, &[&holding("url", "${{ steps.login.outputs.url }}")]);
    sandbox.shell("TOKEN=first-secret quittance up e").exits(0);
    set_steps(&sandbox, &[&login(""), OBJECTS]);
    sandbox.quittance("up e").exits(1).says("is not set");
    assert_eq!(read(&sandbox, "configmaps/url")["data"]["v"], "db://first-secret");
}
