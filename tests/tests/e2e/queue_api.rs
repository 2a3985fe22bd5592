//! `queue.submit` and `queue.cancel`, against an API that lags, loses replies and drops the marks.

use quittance_lab::proxy::Fault;
use quittance_lab::{Crash, Manner, QueueApi, Sandbox, eventually};
use serde_json::{Value, json};

use crate::queue::with_queue;
use crate::world::*;

const REQUESTS: &str = ", submit: {url: '${{ vars.api }}/jobs', headers: {x-token: '${{ secrets.TOKEN }}'}}, cancel: {url: '${{ vars.api }}/jobs/${{ run.id }}', sigv4: execute-api}";

fn behind_an_api(manner: Manner, options: &str) -> (Sandbox, QueueApi) {
    let sandbox =
        with_queue("request_timeout: 2s\nvars: {api: API}", &format!("{REQUESTS}{options}"));
    let api = QueueApi::start(&LAB, &sandbox.aws, "jobs");
    sandbox.write("quittance.yaml", &sandbox.read("quittance.yaml").replace("API", &api.url));
    sandbox.set("TOKEN", "hunter2-hunter2");
    api.behave(manner);
    (sandbox, api)
}

#[test]
fn the_api_submits_and_cancels_and_the_table_is_the_evidence() {
    let (sandbox, api) = behind_an_api(Manner::default(), ", wait: false");
    sandbox.quittance("run --id r").exits(0);
    let ([(head, body)], [(cancel, _)]) = (&api.requests("POST")[..], &api.requests("DELETE")[..])
    else {
        panic!("expected one request of each sort");
    };
    let body: Value = serde_json::from_slice(body).unwrap();
    assert_eq!((&body["job_id"], &body["size"]), (&json!("r"), &json!(3)));
    assert_eq!(
        [&head.headers["x-token"], &head.headers["quittance-claim"]],
        ["hunter2-hunter2", body["quittance_claim"].as_str().unwrap()]
    );
    assert!(cancel.headers["authorization"].to_str().unwrap().contains("/us-east-1/execute-api/"));
    assert_eq!(
        (sandbox.proxy.changes(), sandbox.worker("jobs", "r").record()),
        (vec!["DeleteItem".into()], None)
    );
    sandbox.shell("grep -r hunter2 .quittance").exits(1);
}

#[test]
fn a_lost_reply_never_submits_twice_and_a_late_record_is_followed() {
    let (sandbox, api) =
        behind_an_api(Manner { drops_replies: true, lags: true, ..Manner::default() }, "");
    let mut running = sandbox.spawn("run --id r");
    running.await_line("to appear in the table");
    running.signal(nix::sys::signal::Signal::SIGKILL);
    running.wait().was_killed();
    let mut resumed = sandbox.spawn("resume r");
    resumed.await_line("to appear in the table");
    api.catch_up();
    sandbox.worker("jobs", "r").serve(Crash::Never);
    resumed.wait().exits(0);
    assert_eq!(api.requests("POST").len(), 1);
    assert_left(&sandbox, &["table/jobs"]);
}

#[test]
fn a_record_that_has_not_appeared_is_unresolved_until_it_does() {
    let manners = [
        Manner { lags: true, ..Manner::default() },
        Manner { fails_with: Some(502), ..Manner::default() },
    ];
    each_at_once(manners, |manner| {
        let (sandbox, api) = behind_an_api(manner, "}\n    timeout: 1s\n    retries: 1\n    # {");
        sandbox.quittance("run --id r").exits(3).says("has not appeared");
        let verdict = sandbox.quittance("teardown r --json").exits(3).json()["verdict"].take();
        assert_eq!((verdict, api.requests("POST").len()), (json!("unproven"), 1));
        api.catch_up();
        sandbox.quittance("teardown r").exits(if manner.lags { 0 } else { 3 });
        assert_eq!(sandbox.worker("jobs", "r").record(), None);
    });
}

#[test]
fn a_refusal_fails_the_step_and_a_strangers_record_is_never_submitted_over() {
    let (sandbox, api) = behind_an_api(Manner { fails_with: Some(403), ..Manner::default() }, "");
    sandbox.quittance("run --id r").exits(1).says("HTTP 403: the queue has spoken");
    let item = json!({"job_id": {"S": "s"}, "status": {"S": "queued"}});
    sandbox.aws.json("dynamodb", "PutItem", &json!({"TableName": "jobs", "Item": item}));
    sandbox.quittance("run --id s").exits(1).says("is not this run's");
    assert_eq!((api.requests("POST").len(), sandbox.worker("jobs", "s").record()), (1, Some(item)));
}

#[test]
fn a_record_without_marks_is_only_the_runs_after_a_clear_reply_and_is_never_deleted() {
    let (sandbox, api) = behind_an_api(Manner { drops_marks: true, ..Manner::default() }, "");
    let running = sandbox.spawn("run --id r");
    sandbox.worker("jobs", "r").serve(Crash::Never);
    running.wait().exits(0).says("the API stored no mark");
    assert_left(&sandbox, &["table/jobs"]);

    api.behave(Manner { drops_marks: true, drops_replies: true, ..Manner::default() });
    sandbox.quittance("run --id s").exits(3).says("the reply to the submission was lost");
    assert_eq!((api.requests("DELETE").len(), sandbox.proxy.count("DeleteItem")), (0, 0));
}

#[test]
fn neither_a_409_nor_a_404_proves_anything() {
    each_at_once([409, 404], |status| {
        let (sandbox, api) = behind_an_api(Manner::default(), ", wait: false");
        sandbox.quittance("run --id r --keep").exits(0);
        api.behave(Manner { fails_with: Some(status), ..Manner::default() });
        let running = sandbox.spawn("teardown r");
        eventually("it tries to cancel", || !api.requests("DELETE").is_empty());
        sandbox.worker("jobs", "r").serve(Crash::Never);
        running.wait().exits(0);
        assert_order(&sandbox, "DELETE jobs", "DeleteItem");
    });
}

#[test]
fn without_the_run_file_a_marked_record_is_cancelled_in_the_table() {
    let (sandbox, api) = behind_an_api(Manner::default(), ", wait: false");
    sandbox.proxy.on(|call| call.action == "GetItem", 1..2, Fault::KillBefore);
    sandbox.quittance("run --id r").was_killed();
    sandbox.shell("rm *.yaml; quittance teardown r").exits(0);
    assert_eq!(
        (api.requests("DELETE").len(), sandbox.proxy.changes()),
        (0, vec!["UpdateItem".into(), "DeleteItem".into()])
    );
}

#[test]
fn a_revision_submits_again_but_never_deletes_a_kept_record() {
    let (sandbox, api) = behind_an_api(Manner::default(), ", wait: false");
    for count in 1..=2 {
        sandbox.quittance("up e").exits(0);
        assert_eq!([api.requests("POST").len(), api.requests("DELETE").len()], [count, count - 1]);
    }
    sandbox.write(
        "quittance.yaml",
        &sandbox.read("quittance.yaml").replace("wait: false", "wait: false, keep_record: true"),
    );
    sandbox.quittance("up e").exits(1).says("is kept by `keep_record`");
    sandbox.quittance("down e").exits(0);
    assert_eq!(sandbox.worker("jobs", "e-1").record().unwrap()["status"]["S"], "cancelled");
}
