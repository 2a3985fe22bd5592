//! What a verdict says of the things that no gateway saw.

use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::tool::*;
use crate::world::*;

#[test]
fn each_untracked_step_is_named_beside_the_verdict_and_plan_suggests_track() {
    let steps = [
        untracked("one", "true"),
        tracked("two", "true", ""),
        untracked("three", "exit 1"),
        untracked("never", "true"),
    ];
    let sandbox = sandbox_with(FEW_KINDS, &[&steps.concat()]);
    sandbox
        .quittance("plan")
        .exits(0)
        .says("step one: its command is not tracked")
        .never_says("step two: its");
    let ran = sandbox.quittance("run --id r").exits(1).says("(0 owned, 0 proven absent");
    let above_the_verdict = ran.stdout.lines().nth_back(2).unwrap();
    assert_eq!(
        above_the_verdict,
        "not seen: what the untracked steps one, three made without the run's marks"
    );
    assert_eq!(status(&sandbox, "r")["untracked"], json!(["one", "three"]));
    sandbox.quittance("report r").says("| Untracked steps | one, three |");
    sandbox
        .quittance("report r --format html")
        .says("<b>Untracked.</b> Not seen: what the untracked steps one, three")
        .says(" 0 resources");

    sandbox.shell("quittance open --id e && quittance claim e by-engine && quittance finish e by-engine --outcome passed").exits(0);
    assert_eq!(
        sandbox.quittance("teardown e --json").exits(0).json()["untracked"],
        json!(["by-engine"])
    );
}

#[test]
fn the_verdict_says_so_if_there_was_no_scope_and_if_a_tracked_step_could_reach_aws() {
    let sandbox = sandbox(&[&untracked("app", "kubectl version --client")]);
    sandbox.quittance("plan").exits(0).says("remove `track: false`");
    sandbox
        .quittance("run")
        .exits(0)
        .says("step app made, since the run has no `aws` or `clusters`");
    let both = format!("aws: {{kinds: [AWS::SQS::Queue]}}\n{FEW_KINDS}");
    write_run_file(
        &sandbox,
        "quittance.yaml",
        &both,
        &["\n  - {id: app, command: {run: 'true', track: [kubernetes]}}"],
    );
    sandbox
        .quittance("run --id r")
        .exits(0)
        .says("what step app made in AWS without the run's tags");
    assert_eq!(status(&sandbox, "r")["untracked"], json!([]));
}

#[test]
fn a_tracked_step_that_never_came_to_the_gateway_is_named() {
    let around = tracked("around", "kubectl --kubeconfig home/kubeconfig create configmap c", "");
    let through = tracked("through", "kubectl get configmap c", "cleanup: 'true'");
    let sandbox = sandbox_with(FEW_KINDS, &[&around, &through]);
    sandbox
        .quittance("run")
        .exits(0)
        .says("not seen: what step around made with other credentials");
}

#[test]
fn a_marked_helm_record_stays_as_residue_for_as_long_as_its_objects_do() {
    each_at_once(["secret", "configmap"], |driver| {
        let install = untracked("app", r#"helm install demo chart --labels "$QUITTANCE_LABELS""#);
        let sandbox = sandbox_with(SOME_KINDS, &[&install]);
        sandbox.set("HELM_DRIVER", driver);
        write_chart(&sandbox, &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "of-{{ .Release.Name }}"}}).to_string());
        sandbox.shell("helm install theirs chart").exits(0);
        sandbox
            .quittance("run --id r")
            .exits(3)
            .says("residue")
            .says("/of-demo without the run's marks")
            .says("helm uninstall demo");
        sandbox.shell("helm status demo && kubectl delete configmap of-demo").exits(0);
        sandbox.quittance("teardown r").exits(0);
        sandbox.shell("helm uninstall theirs").exits(0);
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn whatever_still_has_the_api_server_call_a_deleted_service_is_residue() {
    let hook = |kind: &str| {
        format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: {kind}WebhookConfiguration, metadata: {{name: NS}}, webhooks: [{{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {{service: {{namespace: NS, name: guard}}}}}}]}}"
        )
    };
    let conversion = "  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: NS-own, name: unmarked}}}}";
    let sandbox = sandbox(&[CONFIG]);
    sandbox.write("config.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: NS-own}}\n---\n{apiVersion: v1, kind: Service, metadata: {name: guard}, spec: {ports: [{port: 443}]}}");
    let unrelated =
        hook("Validating").replace("name: NS}", "name: NS-other}").replace("guard", "other");
    sandbox.write(
        "theirs.yaml",
        &[hook("Validating"), hook("Mutating"), format!("{WIDGETS}{conversion}"), unrelated]
            .join("\n---\n"),
    );
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.shell("kubectl create --validate=false -f theirs.yaml").exits(0);
    // A real APIService without its Service would hold up every other test's namespaces.
    let registered = json!({"metadata": {"name": "v1.example.com", "uid": "u"}, "spec": {"service": {"namespace": sandbox.name, "name": "guard"}}});
    sandbox
        .proxy
        .always("LIST apiservices", Fault::Reply(200, json!({"items": [registered]}).to_string()));
    sandbox.proxy.always("GET apiservices", Fault::Reply(200, registered.to_string()));
    let status = sandbox
        .quittance("teardown r --json")
        .exits(3)
        .says("it still sends requests to Service")
        .json();
    let residue =
        status["resources"].as_array().unwrap().iter().filter(|it| it["state"] == "residue");
    let kinds =
        Vec::from_iter(residue.map(|it| it["kind"].as_str().unwrap().split('.').next().unwrap()));
    assert_eq!(
        kinds,
        [
            "ValidatingWebhookConfiguration",
            "MutatingWebhookConfiguration",
            "APIService",
            "CustomResourceDefinition"
        ]
    );
    sandbox.proxy.heal();
    sandbox.shell("kubectl delete -f theirs.yaml").exits(0);
    sandbox.proxy.always("LIST mutatingwebhookconfigurations", Fault::deny());
    sandbox
        .quittance("teardown r")
        .exits(0)
        .says("not seen: in cluster default")
        .says("webhooks and APIServices");
}

#[test]
fn a_script_that_also_uses_a_kubeconfig_of_its_own_is_named() {
    for (file, is_named) in [("home/kubeconfig", true), ("\"$KUBECONFIG\"", false)] {
        let sandbox = sandbox(&[&command("app", "sh deploy.sh", "")]);
        sandbox.write(
            "deploy.sh",
            &format!("kubectl get configmaps\nkubectl --kubeconfig {file} create configmap c"),
        );
        let ran = sandbox.quittance("run").exits(0);
        assert_eq!(
            ran.stdout.contains("not seen: what step app made with a kubeconfig"),
            is_named,
            "{ran}"
        );
    }
}

#[test]
fn a_connection_to_one_of_the_users_clusters_around_the_gateway_is_unproven() {
    for (port, code) in [(1, 3), (2, 0)] {
        let sandbox =
            sandbox(&[&command("app", &format!("curl -s https://127.0.0.2:{port} || true"), "")]);
        sandbox.shell("kubectl config set-cluster far --server https://127.0.0.2:1").exits(0);
        sandbox.quittance("run").exits(code);
    }
}
