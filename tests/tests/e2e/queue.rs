//! `queue` steps, with a worker that races, crashes and misbehaves.

use quittance_lab::proxy::Fault;
use quittance_lab::{Crash, Sandbox, Worker};
use serde_json::json;

use crate::world::*;

fn step(options: &str) -> String {
    format!(
        "\n  - id: render\n    queue: {{table: jobs, key: {{job_id: '${{{{ run.id }}}}'}}, item: {{size: 3}}{options}}}"
    )
}

pub fn with_queue(settings: &str, options: &str) -> Sandbox {
    let sandbox = sandbox_with(
        &format!("{settings}\nclusters: {{main: {{namespaces: [NS]}}}}"),
        &[&step(options)],
    );
    sandbox.aws.create_table("jobs");
    sandbox
}

/// A held run whose record is still queued.
fn submitted(options: &str) -> (Sandbox, Worker) {
    let sandbox = with_queue("", &format!(", wait: false{options}"));
    sandbox.quittance("run --id r --keep").exits(0);
    let worker = Worker { copies_marks: options.contains("copies"), ..sandbox.worker("jobs", "r") };
    (sandbox, worker)
}

#[test]
fn the_workers_job_goes_first_and_the_record_last() {
    let sandbox = with_queue("", "");
    sandbox.proxy.once("PutItem", Fault::DropReply);
    let (running, worker) = (sandbox.spawn("run --id r"), sandbox.worker("jobs", "r"));
    worker.serve(Crash::Never);
    running.wait().exits(0);
    assert_eq!(sandbox.proxy.count("PutItem"), 1);
    assert_order(&sandbox, "DELETE jobs", "DeleteItem");
    assert_eq!(worker.record(), None);
    assert_left(&sandbox, &["table/jobs"]);
}

#[test]
fn a_record_that_ends_failed_fails_the_step() {
    let sandbox = with_queue("", "");
    let (running, worker) = (sandbox.spawn("run --id r"), sandbox.worker("jobs", "r"));
    quittance_lab::eventually("it is queued", || worker.claim());
    worker.set("workload_not_created", &json!({"BOOL": true}));
    worker.write(&[("status", "failed")]);
    running.wait().exits(1).says("ended as failed");
    assert_eq!(worker.record(), None);
}

#[test]
fn a_strangers_record_is_never_overwritten() {
    let sandbox = with_queue("", "");
    let item = json!({"job_id": {"S": "r"}, "status": {"S": "queued"}});
    sandbox.aws.json("dynamodb", "PutItem", &json!({"TableName": "jobs", "Item": item}));
    sandbox.quittance("run --id r").exits(1).says("is not this run's");
    assert_eq!(sandbox.worker("jobs", "r").record(), Some(item));
}

#[test]
fn a_queued_record_is_cancelled_and_can_be_kept() {
    let (sandbox, worker) = submitted(", keep_record: true");
    assert_eq!(
        fate(&sandbox.quittance("teardown r --json").exits(0).json(), "jobs/r").0,
        "excepted"
    );
    let record = worker.record().unwrap();
    assert_eq!([&record["status"]["S"], &record["size"]["N"]], ["cancelled", "3"]);
}

#[test]
fn other_attribute_and_status_names_are_obeyed() {
    let (sandbox, worker) = submitted(
        ", keep_record: true, attributes: {status: state, queued: NEW, cancelled: DROPPED}",
    );
    assert_eq!(worker.record().unwrap()["state"]["S"], "NEW");
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(worker.record().unwrap()["state"]["S"], "DROPPED");
}

#[test]
fn teardown_waits_for_a_worker_that_wins_the_race() {
    let (sandbox, worker) = submitted("");
    let racer = worker.clone();
    sandbox.proxy.rule(move |call| (call.action == "UpdateItem").then(|| racer.claim()).and(None));
    let mut running = sandbox.spawn("teardown r");
    running.await_line("its worker: it is claimed");
    worker.complete(Crash::Never);
    running.wait().exits(0);
    assert_left(&sandbox, &["table/jobs"]);
}

#[test]
fn work_that_is_not_accounted_for_is_unresolved() {
    type Mishap = fn(&Worker);
    let cases: [(Mishap, &str); 5] = [
        (|worker| worker.delete_record(), "vanished"),
        (|worker| worker.write(&[("quittance_claim", "another")]), "changed owner"),
        (
            |worker| worker.write(&[("k8s_job_name", "half"), ("status", "failed")]),
            "only part of a Job's identity",
        ),
        (|worker| worker.serve(Crash::AfterCreatingTheJob), "requeued after a claim"),
        (
            |worker| {
                [Crash::AfterCreatingTheJob, Crash::Never]
                    .into_iter()
                    .for_each(|it| worker.serve(it))
            },
            "claimed more than once",
        ),
    ];
    each_at_once(cases, |(mishap, reason)| {
        let (sandbox, worker) = submitted("");
        mishap(&worker);
        assert_eq!(
            sandbox.quittance("teardown r --json").exits(3).says(reason).json()["verdict"],
            "unproven"
        );
        assert_eq!(sandbox.proxy.count("DeleteItem"), 0);
    });
}

#[test]
fn a_scan_for_marked_jobs_settles_what_the_record_does_not_say() {
    each_at_once([false, true], |vanishes| {
        let (sandbox, worker) = submitted(", worker_copies_marks: true");
        worker.serve(Crash::AfterCreatingTheJob);
        if vanishes {
            worker.delete_record()
        } else {
            worker.serve(Crash::Never)
        }
        sandbox.quittance("teardown r").exits(0);
        assert_eq!(worker.record(), None);
        assert_left(&sandbox, &["table/jobs"]);
    });
}

#[test]
fn a_terminal_status_that_changes_is_an_error() {
    let sandbox = with_queue("", "");
    let (running, worker) = (sandbox.spawn("run --id r --keep"), sandbox.worker("jobs", "r"));
    worker.serve(Crash::Never);
    running.wait().exits(0);
    worker.write(&[("status", "running")]);
    sandbox
        .quittance("teardown r")
        .exits(3)
        .says("changed from succeeded, which is terminal, to running");
}

#[test]
fn unresolved_work_holds_back_the_tables_stack_until_it_is_waived() {
    let sandbox = sandbox(&[]);
    sandbox.copy_example("release-validation");
    let stack = "\n  - {id: data, stack: {name: q, template: queue.yaml}}";
    write_run_file(
        &sandbox,
        "quittance.yaml",
        "",
        &[stack, &step(", wait: false").replace("table: jobs", "table: q-jobs")],
    );
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.worker("q-jobs", "r").delete_record();
    sandbox.quittance("teardown r").exits(3).says("held back by");
    assert_left(&sandbox, &["stack/q", "table/q-jobs"]);
    sandbox.quittance("waive r q-job/r --reason x").exits(2).says("did you mean `q-jobs/r`");
    sandbox
        .quittance("waive r q-jobs/r --reason 'no Job was found' --name Dana --ticket OPS-7")
        .exits(0);
    sandbox
        .quittance("teardown r")
        .exits(0)
        .says("waived by Dana (unsigned, OPS-7): no Job was found");
    assert_clean(&sandbox, "r");
}
