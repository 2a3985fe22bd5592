//! `check` steps, and the policy readback example.

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use serde_json::{Value, json};

use crate::world::*;

fn policy(sandbox: &Sandbox) -> Value {
    json!({
        "region": "us-east-1", "cluster_id": "main", "source": "deployed-cluster-runtime",
        "policy": {
            "manifest_caps": {"max_cpu_millicores": 4000, "max_memory_bytes": 17_179_869_184_u64, "max_gpu_count": 1},
            "allowed_namespaces": ["jobs"], "allowed_kinds": ["Job"],
            "trusted_registries": [sandbox.fill("ACCOUNT.dkr.ecr.us-east-1.amazonaws.com")],
        },
        "cluster_enforcement": {"jobs": {"status": "ok", "resource_quotas": {"q": {"requests.cpu": "4"}}, "limit_ranges": {"l": []}}},
    })
}

/// The proxy stands in for the endpoint, which demands a signature.
fn read_policy(sandbox: &Sandbox, status: u16, body: String) -> quittance_lab::Ran {
    sandbox.copy_example("policy-readback");
    sandbox.proxy.rule(move |call| {
        let signed = call.service() == "execute-api";
        (call.path == "/api/v1/policy")
            .then(|| if signed { Fault::Reply(status, body.clone()) } else { Fault::deny() })
    });
    sandbox.quittance(&format!(
        "run --id r --var cluster_id=main --var patience=1s --var url={}",
        sandbox.proxy.aws_url
    ))
}

#[test]
fn the_policy_example_passes_and_each_assertion_is_in_the_report() {
    let sandbox = sandbox(&[]);
    read_policy(&sandbox, 200, policy(&sandbox).to_string()).exits(0);
    let checks = sandbox.quittance("report r --json").exits(0).json()["checks"].take();
    assert_eq!(checks.as_array().unwrap().iter().filter(|it| it["passed"] == true).count(), 13);
}

#[test]
fn the_policy_example_fails_on_each_flaw_and_shows_what_it_saw() {
    let flaws = [
        ("/region", json!("us-west-2"), r#"body.region = "us-west-2""#),
        ("/cluster_id", json!("other"), r#"body.cluster_id = "other""#),
        ("/source", json!("checked-in-config"), "checked-in-config"),
        ("/policy/manifest_caps/max_cpu_millicores", json!(0), "max_cpu_millicores = 0"),
        ("/policy/manifest_caps/max_memory_bytes", json!(-1), "max_memory_bytes = -1"),
        ("/policy/manifest_caps/max_gpu_count", json!(0), "max_gpu_count = 0"),
        ("/policy/manifest_caps", json!({}), "max_gpu_count is missing"),
        ("/policy/allowed_namespaces", json!([]), "allowed_namespaces = []"),
        ("/policy/allowed_kinds", json!([]), "allowed_kinds = []"),
        ("/policy/trusted_registries", json!(["docker.io"]), "docker.io"),
        ("/cluster_enforcement/jobs/status", json!("unavailable"), "unavailable"),
        (
            "/cluster_enforcement/jobs/resource_quotas/q",
            json!({"pods": "5"}),
            r#"resource_quotas.q[0] = "pods""#,
        ),
        ("/cluster_enforcement/jobs/limit_ranges", json!({}), "jobs.limit_ranges = {}"),
        ("/cluster_enforcement", json!({}), "body.cluster_enforcement.jobs.status is missing"),
    ];
    each_at_once(flaws, |(pointer, value, saw)| {
        let sandbox = sandbox(&[]);
        let mut body = policy(&sandbox);
        *body.pointer_mut(pointer).unwrap() = value;
        assert!(
            read_policy(&sandbox, 200, body.to_string()).exits(1).stdout.contains(saw),
            "{pointer}"
        );
    });
}

#[test]
fn a_body_that_is_not_json_or_a_denied_read_fails_the_check() {
    read_policy(&sandbox(&[]), 200, "<html>".into()).exits(1).says("not JSON");
    read_policy(&sandbox(&[]), 403, "{}".into()).exits(1).says("HTTP 403");
}

#[test]
fn a_check_is_retried_until_it_holds_and_never_holds_of_nothing() {
    let check = "\n  - {id: read, timeout: 60s, check: {kubernetes: {kind: configmaps, labels: {app: a}}, assert: ['items.all(it, it.data.a == \"b\")']}}";
    let sandbox = sandbox(&[check]);
    let mut running = sandbox.spawn("run");
    running.await_line("no ConfigMap matches");
    sandbox.cluster.create(
        &sandbox.fill("/api/v1/namespaces/NS/configmaps"),
        &json!({"metadata": {"name": "late", "labels": {"app": "a"}}, "data": {"a": "b"}}),
    );
    running.wait().exits(0);
}
