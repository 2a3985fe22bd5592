//! Waiting for objects: what counts as ready, and what a watch sees that polling misses.

use std::time::Duration;

use quittance_lab::proxy::Fault;
use quittance_lab::{Lab, Sandbox, eventually};
use serde_json::{Value, json};

use crate::kubernetes::{DEFINITION, with_manifest};
use crate::world::*;

const WIDGET: &str =
    "{apiVersion: NS.test/v1, kind: Widget, metadata: {name: one}, spec: {size: 1}}";

fn short_lived(outcome: &str) -> Sandbox {
    let manifest = job("work", outcome).replace("spec:\n", "spec:\n  ttlSecondsAfterFinished: 0\n");
    with_manifest("", &manifest)
}

#[test]
fn a_job_that_is_cleaned_away_at_once_counts_as_it_ended_with_or_without_a_watch() {
    let cases = [("succeed", 0), ("fail", 1)].into_iter().flat_map(|it| [(it, true), (it, false)]);
    each_at_once(cases, |((outcome, code), may_watch)| {
        let sandbox = short_lived(outcome);
        // Slow reads make sure that no look finds the Job finished and still there.
        sandbox.proxy.on(
            |call| call.action == "GET jobs",
            0..3,
            Fault::Delay(Duration::from_secs(4)),
        );
        sandbox.proxy.always(if may_watch { "LIST events" } else { "WATCH jobs" }, Fault::deny());
        let ran = sandbox.quittance("run --id r").exits(code).never_says("deleted or replaced");
        assert_eq!(ran.stderr.contains("BackoffLimitExceeded"), code == 1, "{ran}");
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn a_job_that_someone_deletes_before_it_ends_still_fails_the_step() {
    let sandbox = short_lived("hang");
    let mut running = sandbox.spawn("run --id r");
    running.await_line("it has not completed");
    sandbox.shell("kubectl delete job work").exits(0);
    running.wait().exits(1).says("was deleted or replaced while the step ran");
}

#[test]
fn a_wait_costs_few_reads_while_it_is_watched() {
    let sandbox = sandbox(&[JOB, "\n    timeout: 8s"]);
    sandbox.write("job.yaml", &job("work", "hang"));
    sandbox.quittance("run --id r --keep").exits(1);
    assert_eq!(sandbox.proxy.count("WATCH jobs"), 1);
    assert!(sandbox.proxy.count("GET jobs") < 12, "{}", sandbox.proxy.count("GET jobs"));
}

fn with_widget(steps: &[&str]) -> Sandbox {
    let open = "type: object, x-kubernetes-preserve-unknown-fields: true";
    let definition = DEFINITION
        .replace("type: object", open)
        .replace("served:", "subresources: {status: {}}, served:");
    let sandbox = sandbox(steps);
    sandbox.write("config.yaml", &[&definition, WIDGET].join("---\n"));
    sandbox.write("next.yaml", &WIDGET.replace("size: 1", "size: 2"));
    sandbox
}

/// Does an operator's part, once the widget has reached `generation`.
fn report(sandbox: &Sandbox, generation: u64, status: &Value) {
    let path = sandbox.fill("/apis/NS.test/v1/namespaces/NS/widgets/one");
    eventually("the widget is there", || {
        sandbox.cluster.get(&path).is_some_and(|it| it["metadata"]["generation"] == generation)
    });
    sandbox.cluster.patch(&format!("{path}/status"), &json!({"status": status}));
}

#[test]
fn an_updated_custom_resource_is_judged_by_current_conditions_only() {
    let ready = |generation: u64| json!({"type": "Ready", "status": "True", "observedGeneration": generation});
    let other = |name: &str| json!({"type": name, "status": "True", "reason": "Because"});
    let cases = [
        (json!({"conditions": [ready(1)]}), 1, "has not caught up"),
        (json!({"observedGeneration": 1}), 1, "has not caught up"),
        (json!({"conditions": [ready(2), other("Reconciling")]}), 1, "it is Reconciling (Because)"),
        (json!({"conditions": [other("Stalled")]}), 1, "failed: Because"),
        (json!({"conditions": [ready(2)]}), 0, "step update passed"),
    ];
    each_at_once(cases, |(status, code, finding)| {
        let update = "\n  - {id: update, timeout: 12s, kubernetes: {manifests: [next.yaml]}}";
        let sandbox = with_widget(&[CONFIG, update]);
        let running = sandbox.spawn("run --id r --keep");
        report(&sandbox, 2, &status);
        running.wait().exits(code).says(finding);
        sandbox.quittance("teardown r").exits(0);
    });
}

#[test]
fn a_new_custom_resources_controller_gets_a_moment_to_speak() {
    let sandbox = with_widget(&[CONFIG, "\n    timeout: 15s"]);
    let mut running = sandbox.spawn("run --id r");
    running.await_line("created Widget");
    next_second();
    report(
        &sandbox,
        1,
        &json!({"conditions": [{"type": "Ready", "status": "False", "reason": "NoDisk"}]}),
    );
    running.wait().exits(1).says("it is not Ready (NoDisk)");
}

const API_SERVICE: &str = "
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.NS.test}
spec:
  group: NS.test
  version: v1
  groupPriorityMinimum: 50
  versionPriority: 50
  insecureSkipTLSVerify: true
  service: {name: missing, namespace: NS}
";

#[test]
fn an_api_service_with_no_backend_fails_its_step_and_spoils_no_scan_once_it_is_gone() {
    // A broken API group would spoil every other test's scans, so this has a lab of its own.
    let lab = Lab::start();
    let sandbox = Sandbox::new(&lab, &BINARIES);
    sandbox.write("config.yaml", API_SERVICE);
    write_run_file(&sandbox, "quittance.yaml", "", &[CONFIG, "\n    timeout: 3s"]);
    // The aggregator is slow to give a new one its first condition.
    let unjudged = Fault::rewrite(|reply| reply.replace("\"conditions\"", "\"unjudged\""));
    sandbox.proxy.on(|call| call.action == "GET apiservices", 0..1, unjudged);
    sandbox.quittance("run").exits(1).says("it is not Available").says("closed, failed, clean");

    let script = "kubectl label --local -f config.yaml $(echo $QUITTANCE_LABELS | tr , ' ') -o json | kubectl create --validate=false -f -; sleep 2";
    write_run_file(
        &sandbox,
        "quittance.yaml",
        "clusters: {main: {}}",
        &[&command("make", script, "")],
    );
    sandbox.quittance("run -v").exits(0).says("absent: APIService");
    sandbox.shell("kubectl get apiservices").exits(0).never_says(&sandbox.name);
}
