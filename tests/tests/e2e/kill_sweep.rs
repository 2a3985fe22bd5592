//! SIGKILL just before and just after every mutating request, then `resume` or `teardown`.

use quittance_lab::proxy::{Call, Fault};
use quittance_lab::{Crash, Sandbox};

use crate::world::*;

const SETTINGS: &str = "request_timeout: 4s";

/// `creations` each happen once in a whole run. With `wipe`, nothing is left on the machine.
fn sweep(prepare: impl Fn() -> Sandbox + Sync, creations: &[&str], wipe: bool) {
    let undisturbed = prepare();
    undisturbed.quittance("run --id r").exits(0);
    let remains = undisturbed.contents();
    let mut changes = undisturbed.proxy.changes();
    // The garbage collector usually gets to a pod first.
    changes.retain(|action| action != "DELETE pods");
    assert!(creations.iter().all(|it| changes.iter().any(|change| change == it)), "{changes:?}");
    let moments = (0..changes.len() as i32)
        .flat_map(|nth| [(nth, Fault::KillBefore), (nth, Fault::KillAfter)]);
    each_at_once(
        moments.flat_map(|moment| [(moment.clone(), true), (moment, false)]),
        |((nth, kill), resumes)| {
            let sandbox = prepare();
            let case = format!(
                "{} (applied: {}, resumed: {resumes})",
                changes[nth as usize],
                matches!(kill, Fault::KillAfter)
            );
            sandbox.proxy.on(
                |call: &Call| call.is_change() && call.action != "DELETE pods",
                nth..nth + 1,
                kill,
            );
            sandbox.quittance("run --id r").was_killed();
            if wipe {
                sandbox.shell("rm -rf .quittance").exits(0);
            }
            if !resumes {
                sandbox.shell("rm *.yaml").exits(0);
            }
            let status = sandbox
                .quittance(if resumes { "resume r --json" } else { "teardown r --json" })
                .exits(0)
                .json();
            assert_eq!(status["verdict"], "clean", "{case}");
            assert_eq!(sandbox.contents(), remains, "{case}");
            for creation in creations {
                let count = sandbox
                    .proxy
                    .applied()
                    .iter()
                    .filter(|call| call.action == *creation && call.is_change())
                    .count();
                assert!(
                    count == 1 || count == 0 && !resumes,
                    "{creation} was applied {count} times after {case}"
                );
            }
            sandbox.quittance("verify").exits(0);
        },
    );
}

const STACK_AND_JOB: [&str; 3] = ["CreateChangeSet", "ExecuteChangeSet", "POST jobs"];

#[test]
fn a_stack_and_a_job() {
    sweep(|| sandbox_with(SETTINGS, &[STACK, JOB]), &STACK_AND_JOB, false);
}

#[test]
fn a_stack_and_a_job_with_the_ledger_in_a_table_and_the_machine_lost() {
    sweep(|| crate::table::shared(sandbox_with(SETTINGS, &[STACK, JOB])), &STACK_AND_JOB, true);
}

#[test]
fn a_queue_record_that_is_cancelled() {
    sweep(|| crate::queue::with_queue(SETTINGS, ", wait: false"), &["PutItem"], false);
}

#[test]
fn a_queue_record_that_a_worker_takes() {
    let prepare = || {
        let sandbox = crate::queue::with_queue(SETTINGS, "");
        let worker = sandbox.worker("jobs", "r");
        sandbox.proxy.rule(move |call| {
            if call.action == "GetItem" && worker.claim() {
                worker.complete(Crash::Never);
            }
            None
        });
        sandbox
    };
    sweep(prepare, &["PutItem"], false);
}

#[test]
fn a_command_and_what_it_makes() {
    let script = format!("kubectl get configmap made || {}", make_marked("made"));
    sweep(
        || sandbox_with(&format!("{SETTINGS}\n{FEW_KINDS}"), &[&command("make", &script, "")]),
        &["POST configmaps"],
        false,
    );
}
