//! Ownership follows a resource when its step is renamed, split or dropped, with a kill anywhere.

use quittance_lab::proxy::Fault;

use crate::data_in_clusters::living;
use crate::revisions::{CLAIM, DATABASE};
use crate::shop::*;
use crate::tool::{SOME_KINDS, tracked, write_chart};
use crate::world::*;

const DISK: &str = "persistentvolumeclaims/disk";

#[test]
fn a_renamed_step_keeps_its_helm_release_even_if_it_skips_helm() {
    let helm = |id| tracked(id, "helm status r || helm install r chart", "");
    let sandbox = sandbox_with(SOME_KINDS, &[&helm("old")]);
    write_chart(&sandbox, CLAIM);
    sandbox.quittance("up e").exits(0);
    let before = living(&sandbox, DISK);
    set_steps(&sandbox, &[&helm("new")]);
    sandbox.quittance("up e").exits(0).never_says("to discard");
    assert_eq!(living(&sandbox, DISK), before);
    sandbox.shell("helm status r").exits(0);
}

#[test]
fn a_killed_attempt_is_cleared_before_the_next_revision_and_takes_nothing_of_that() {
    let killed = tracked("app", "kubectl apply -f objects.yaml; kill -9 $PPID", "");
    let sandbox = sandbox_with(SOME_KINDS, &[&killed]);
    write_objects(&sandbox, &[CLAIM, &holding("settings", "")]);
    sandbox.quittance("up e").was_killed();
    let before = living(&sandbox, DISK);
    set_steps(&sandbox, &[OBJECTS, &tracked("app", "true", "")]);
    sandbox.quittance("up e").exits(0);
    assert_eq!(living(&sandbox, DISK), before);
    assert_left(&sandbox, &["configmaps/settings", DISK]);
}

#[test]
fn a_claim_that_was_made_and_never_bound_passes_to_a_renamed_step() {
    let apply = |id| tracked(id, "kubectl apply -f objects.yaml", "");
    let declare = |id| OBJECTS.replace("id: objects", &format!("id: {id}"));
    let cases = [
        [apply("old"), apply("new")],
        [declare("old"), declare("new")],
        [apply("old"), declare("new")],
        [declare("old"), apply("new")],
    ];
    each_at_once(cases, |[old, new]| {
        let sandbox = sandbox_with(SOME_KINDS, &[&old]);
        write_objects(&sandbox, &[CLAIM]);
        sandbox.proxy.rule(|call| {
            (call.is_change() && call.action.ends_with("claims")).then_some(Fault::KillAfter)
        });
        sandbox.quittance("up e").was_killed();
        sandbox.proxy.heal();
        let before = living(&sandbox, DISK);
        set_steps(&sandbox, &[&new]);
        sandbox.quittance("up e").exits(0).never_says("to discard");
        assert_eq!(living(&sandbox, DISK), before);
        sandbox.quittance("down e").exits(0);
        assert_clean(&sandbox, "e-1");
    });
}

#[test]
fn a_new_id_does_not_wait_for_the_failed_step_that_it_replaces() {
    let once = |id| OBJECTS.replace("id: objects", &format!("id: {id}, once: true"));
    let sandbox = sandbox_with(SOME_KINDS, &[&once("seed")]);
    write_objects(&sandbox, &[&holding("seed", "").replace(r#""v":"#, r#""bad key":"#)]);
    sandbox.quittance("up e").exits(1);
    set_steps(&sandbox, &[&once("seed2")]);
    write_objects(&sandbox, &[&holding("seed", "")]);
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["configmaps/seed"]);
}

#[test]
fn a_release_that_a_kill_left_pending_is_installed_by_the_renamed_step() {
    let helm = |id| tracked(id, "helm upgrade --install r chart", "");
    let sandbox = sandbox_with(SOME_KINDS, &[&helm("old")]);
    write_chart(&sandbox, CLAIM);
    sandbox.proxy.once("PUT secrets", Fault::KillBefore);
    sandbox.quittance("up e").was_killed();
    let before = living(&sandbox, DISK);
    set_steps(&sandbox, &[&helm("new")]);
    sandbox.quittance("up e").exits(0);
    sandbox.shell("helm status r").exits(0).says("STATUS: deployed");
    assert_eq!(living(&sandbox, DISK), before);
}

#[test]
fn a_manifest_can_declare_the_claim_that_the_runs_stateful_set_has_made() {
    let (sandbox, name) = (environment(&[DATABASE], &[]), "persistentvolumeclaims/data-db-0");
    let before = living(&sandbox, name);
    write_objects(&sandbox, &[&CLAIM.replace("disk", "data-db-0")]);
    sandbox.quittance("up e --dry-run").exits(0);
    sandbox.quittance("up e").exits(0).never_says("to discard");
    assert_eq!(living(&sandbox, name), before);
}

#[test]
fn the_waiver_that_is_advised_for_a_lost_host_works_as_printed() {
    let sandbox =
        sandbox_with(SOME_KINDS, &[&tracked("app", "[ -e mended ] || kill -9 $PPID", "")]);
    sandbox.set("QUITTANCE_HOST", "first");
    sandbox.quittance("up e").was_killed();
    sandbox.set("QUITTANCE_HOST", "second");
    sandbox.write("mended", "");
    let refusal = sandbox.quittance("up e").exits(2).stderr;
    let advice = refusal.split('`').find(|it| it.starts_with("quittance waive")).unwrap();
    sandbox.shell(advice).exits(0);
    sandbox.quittance("up e").exits(0);
}

#[test]
fn a_pipe_in_place_of_the_output_file_fails_the_step() {
    let step = command("c", r#"rm "$QUITTANCE_OUTPUT"; mkfifo "$QUITTANCE_OUTPUT""#, "");
    sandbox(&[&step]).quittance("run").exits(1).says("not a regular file");
}
