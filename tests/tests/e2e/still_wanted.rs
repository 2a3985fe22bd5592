//! A pruning spares what the new files still use, in whichever way they use it.

use quittance_lab::eventually;
use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::revisions::{CLAIM, DATABASE};
use crate::shop::*;
use crate::tool::{SOME_KINDS, tracked, write_chart};
use crate::world::*;

const DISK: &str = "persistentvolumeclaims/disk";
const DISCARDING: &str = "up e --discard PersistentVolumeClaim";

fn seed(id: &str) -> String {
    format!("\n  - {{id: {id}, once: true, kubernetes: {{manifests: [seed.yaml]}}}}")
}

#[test]
fn what_a_once_step_declares_stays_although_the_step_does_not_run() {
    each_at_once([CLAIM, &holding("seeded", "")], |seeded_at_first| {
        let sandbox = sandbox(&[OBJECTS, &seed("seed")]);
        write_objects(&sandbox, &[CLAIM]);
        sandbox.write("seed.yaml", seeded_at_first);
        sandbox.quittance("up e").exits(0);
        let before = uid(&sandbox, DISK);
        write_objects(&sandbox, &[&holding("other", "")]);
        sandbox.write("seed.yaml", CLAIM);
        sandbox.quittance("up e --dry-run").exits(0).never_says("delete");
        sandbox.quittance("up e").exits(0);
        assert_eq!(uid(&sandbox, DISK), before);
    });
}

#[test]
fn a_renamed_once_step_keeps_its_objects_through_a_failed_revision_and_without_its_files() {
    let make = "\n  - {id: make, once: true, command: {run: cp claim.yaml seed.yaml, produces: [seed.yaml]}}";
    let test = command("test", "[ ! -e broken ]", "");
    let sandbox = sandbox_with(SOME_KINDS, &[make, &seed("old"), &test]);
    sandbox.write("claim.yaml", CLAIM);
    sandbox.quittance("up e").exits(0);
    let before = uid(&sandbox, DISK);
    set_steps(&sandbox, &[make, &seed("new"), &test]);
    sandbox.shell("touch broken; quittance up e").exits(1);
    sandbox.shell("rm broken seed.yaml; quittance up e").exits(0).says("now belongs to step new");
    assert_eq!(uid(&sandbox, DISK), before);
}

#[test]
fn a_renamed_command_that_finds_nothing_to_change_takes_its_objects_over() {
    let apply = |id, file| tracked(id, &format!("kubectl apply -f {file}"), "");
    let sandbox = sandbox_with(SOME_KINDS, &[&apply("old", "objects.yaml")]);
    write_objects(&sandbox, &[CLAIM]);
    sandbox.quittance("up e").exits(0);
    let before = uid(&sandbox, DISK);
    set_steps(&sandbox, &[&apply("new", "objects.yaml")]);
    sandbox.quittance("up e").exits(0).says("now belongs to step new");
    assert_eq!(uid(&sandbox, DISK), before);

    set_steps(&sandbox, &[&apply("unrelated", "config.yaml")]);
    sandbox.quittance(DISCARDING).exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn a_command_that_took_an_object_over_in_a_failed_revision_keeps_it() {
    let sandbox = environment(&[CLAIM], &[]);
    let before = uid(&sandbox, DISK);
    let apply = tracked("apply", "kubectl apply -f objects.yaml; [ ! -e broken ]", "");
    set_steps(&sandbox, &[&apply]);
    sandbox.shell("touch broken; quittance up e").exits(1);
    sandbox.shell("rm broken; quittance up e").exits(0);
    assert_eq!(uid(&sandbox, DISK), before);
}

#[test]
fn steps_that_a_stuck_or_killed_pruning_had_not_reached_can_be_put_back() {
    each_at_once([false, true], |killed| {
        let helm = tracked("app", "helm upgrade --install r chart", "");
        let steps = [&seed("seed"), &helm, CONFIG];
        let sandbox = sandbox_with(SOME_KINDS, &steps);
        write_chart(&sandbox, CLAIM);
        sandbox.write("seed.yaml", &holding("seeded", ""));
        sandbox.quittance("up e").exits(0);
        let lasting = || [DISK, "configmaps/seeded"].map(|it| uid(&sandbox, it));
        let before = lasting();
        set_steps(&sandbox, &[JOB.replace("id: app", "id: other").as_str()]);
        if killed {
            sandbox.proxy.once("DELETE configmaps", Fault::KillBefore);
            sandbox.quittance("up e").was_killed();
        } else {
            sandbox.proxy.always("DELETE configmaps", Fault::deny());
            sandbox.quittance("up e").exits(3);
        }
        sandbox.proxy.heal();
        set_steps(&sandbox, &steps);
        sandbox.quittance("up e").exits(0);
        assert_eq!(lasting(), before);
    });
}

#[test]
fn a_volume_claim_is_not_pruned_while_a_pod_that_stays_mounts_it() {
    each_at_once([(CLAIM, "disk"), (DATABASE, "data-db-0")], |(first, name)| {
        let sandbox = environment(&[first], &[]);
        let claim = format!("persistentvolumeclaims/{name}");
        eventually("it has a claim", || sandbox.contents().contains(&claim));
        let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": name}});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "user"},
            "spec": {"containers": [{"name": "main", "image": "db"}], "volumes": [volume]}});
        write_objects(&sandbox, &[&pod.to_string()]);
        let preview = sandbox.quittance("up e --dry-run").exits(0);
        preview.says(if first == CLAIM { "/disk" } else { "the volume claims data-db-N" });
        sandbox.quittance(DISCARDING).exits(3).says("/user still mounts it");
        assert!(read(&sandbox, &claim)["metadata"]["deletionTimestamp"].is_null());

        write_objects(&sandbox, &[&holding("other", "")]);
        sandbox.quittance(DISCARDING).exits(0);
        assert_left(&sandbox, &["configmaps/other"]);
    });
}

#[test]
fn a_volume_claim_is_not_pruned_from_under_a_workload_that_has_no_pod_just_now() {
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "disk"}});
    let template = |restart| {
        json!({"metadata": {"labels": {"app": "user"}}, "spec": {"restartPolicy": restart,
            "containers": [{"name": "main", "image": "db"}], "volumes": [volume]}})
    };
    let nightly = json!({"schedule": "0 0 * * *", "suspend": true,
        "jobTemplate": {"spec": {"template": template("Never")}}});
    let asleep = json!({"replicas": 0, "selector": {"matchLabels": {"app": "user"}},
        "template": template("Always")});
    each_at_once([("batch/v1", "CronJob", nightly), ("apps/v1", "Deployment", asleep)], |case| {
        let (version, kind, spec) = case;
        let user = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "user"}, "spec": spec});
        let sandbox = environment(&[CLAIM, &user.to_string()], &[]);
        write_objects(&sandbox, &[&user.to_string()]);
        sandbox.quittance(DISCARDING).exits(3).says("/user still mounts it");
        assert!(read(&sandbox, DISK)["metadata"]["deletionTimestamp"].is_null());

        write_objects(&sandbox, &[&holding("other", "")]);
        sandbox.quittance(DISCARDING).exits(0);
        assert_left(&sandbox, &["configmaps/other"]);
    });
}

#[test]
fn another_projects_file_is_not_taken_for_a_revision() {
    let sandbox = environment(&[CLAIM], &[]);
    sandbox.write("blog.yaml", &format!("name: blog\n{SOME_KINDS}\nsteps:{CONFIG}"));
    sandbox.quittance("up e blog.yaml").exits(2).says("blog.yaml:1").says("a release of `test`");
    assert_left(&sandbox, &[DISK]);
}
