//! No object is sent before what it refers to.

use std::time::Duration;

use quittance_lab::eventually;
use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::kubernetes::{DEFINITION, OPERATOR, with_manifest};
use crate::world::*;

const BACKWARDS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}
subjects: [{kind: ServiceAccount, name: viewer}]
---
{apiVersion: v1, kind: Endpoints, metadata: {name: outside}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token, annotations: {kubernetes.io/service-account.name: viewer}}}
---
{apiVersion: v1, kind: Service, metadata: {name: outside}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: viewer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: viewer}
rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]
";

#[test]
fn a_namespace_admin_can_apply_objects_that_are_written_backwards() {
    let sandbox = with_manifest("clusters: {main: {namespaces: [NS]}}", BACKWARDS);
    // Since version 1.33 the role `admin` cannot write Endpoints.
    let login = "kubectl create serviceaccount ci && kubectl create role more --verb='*' --resource=endpoints && for role in clusterrole=admin role=more; do kubectl create rolebinding ${role#*=} --$role --serviceaccount=NS:ci; done";
    let token = sandbox.shell(&format!("({login}) >&2 && kubectl create token ci")).exits(0).stdout;
    sandbox.log_in(&json!({"token": token.trim()}));
    sandbox.proxy.forget();
    let pairs = [
        ("POST roles", "POST rolebindings"),
        ("POST serviceaccounts", "POST secrets"),
        ("POST services", "POST endpoints"),
    ];
    pairs
        .iter()
        .for_each(|(first, _)| sandbox.proxy.once(first, Fault::Delay(Duration::from_secs(1))));
    sandbox.quittance("run --id r --keep").exits(0);
    pairs.iter().for_each(|(first, second)| assert_order(&sandbox, first, second));
    assert!(sandbox.contents().contains(&"secrets/token".into()));
    sandbox.quittance("teardown r").exits(0);
    assert_left(&sandbox, &["serviceaccounts/ci"]);
}

fn open_definition() -> String {
    DEFINITION.replace("type: object", "type: object, x-kubernetes-preserve-unknown-fields: true")
}

#[test]
fn a_custom_resource_follows_the_one_that_it_names() {
    let widgets = "
{apiVersion: NS.test/v1, kind: Widget, metadata: {name: certificate}, spec: {issuerRef: {name: issuer}}}
---
{apiVersion: NS.test/v1, kind: Widget, metadata: {name: issuer}}";
    let sandbox = with_manifest("", &format!("{}---{widgets}", open_definition()));
    let first = |call: &quittance_lab::proxy::Call| {
        call.action == "POST widgets" && !call.mentions("issuerRef")
    };
    sandbox.proxy.on(first, 0..1, Fault::Delay(Duration::from_secs(1)));
    sandbox.quittance("run").exits(0);
    let creates = sandbox.proxy.applied().into_iter().filter(|call| call.action == "POST widgets");
    assert_eq!(creates.map(|call| first(&call)).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_webhooks_server_gets_the_custom_resource_that_it_cannot_start_without() {
    let server = OPERATOR
        .replace(
            "{labels: {app: operator}}",
            "{labels: {app: operator}, annotations: {lab/outcome: hang}}",
        )
        .replace(
            "spec: {containers",
            "spec: {volumes: [{name: tls, secret: {secretName: tls}}], containers",
        );
    let rest = "---
{apiVersion: NS.test/v1, kind: Widget, metadata: {name: serving}, spec: {secretName: tls}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NS}
webhooks:
  - name: check.NS.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: NS, name: operator}}
    rules: [{apiGroups: [other.NS.test], apiVersions: [v1], operations: [CREATE], resources: ['*']}]
";
    let sandbox = sandbox(&[CONFIG, "\n    timeout: 60s"]);
    sandbox.write("config.yaml", &format!("{}---{server}{rest}", open_definition()));
    let mut running = sandbox.spawn("run --id r");
    running.await_line("created Widget");
    eventually("the pod may start", || {
        sandbox
            .shell("kubectl annotate pod -l app=operator lab/outcome-")
            .stdout
            .contains("annotated")
    });
    running.wait().exits(0);
    assert_clean(&sandbox, "r");
}
