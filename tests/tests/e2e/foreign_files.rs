//! Files that were written for other tools, and advice that can be followed.

use serde_json::json;

use crate::kubernetes::with_manifest;
use crate::world::*;

const WORKFLOW: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: 'TEXT'}}";

#[test]
fn without_references_a_file_is_applied_as_written() {
    let text = "${{ github.sha }} ${{ secrets.TOKEN }} $${{";
    let sandbox = with_manifest("", &WORKFLOW.replace("TEXT", text));
    sandbox.set("TOKEN", "not-for-them");
    sandbox.quittance("plan").exits(2).says("config.yaml:1").says("`references: false`");
    write_run_file(
        &sandbox,
        "quittance.yaml",
        "",
        &[&CONFIG.replace("]}", "], references: false}")],
    );
    sandbox.quittance("run --keep").exits(0);
    let applied = sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS/configmaps/a")).unwrap();
    assert_eq!(applied["data"], json!({"a": text}));
}

#[test]
fn each_secret_is_named_with_the_file_that_asks_for_it() {
    let sandbox =
        with_manifest("secrets: [TOKEN]", &WORKFLOW.replace("TEXT", "${{ secrets.TOKEN }}"));
    sandbox.set("TOKEN", "not-for-them");
    for command in ["plan", "plan --offline", "run"] {
        let ran = sandbox.quittance(command).exits(0).never_says("not-for-them");
        ran.says("config.yaml reads the secret TOKEN");
    }
}

#[test]
fn helms_delete_and_rollback_hooks_are_left_out_and_its_tests_go_last() {
    let hook = |name: &str, events: &str| {
        let annotated = format!("{{name: {name}, annotations: {{helm.sh/hook: '{events}'}}}}");
        job(name, "succeed").replace(&format!("{{name: {name}}}"), &annotated)
    };
    let hooks = [
        hook("smoke", "test"),
        hook("wipe", "pre-delete"),
        hook("undo", "post-rollback, post-delete"),
        hook("migrate", "pre-install,pre-rollback"),
    ];
    let sandbox = with_manifest("", &hooks.join("---"));
    let plan = sandbox.quittance("plan").exits(0);
    plan.says("Job wipe is a Helm hook for deletion or rollback, and is not created")
        .says("Job smoke is a Helm test hook, and is created last");
    let (cluster, migration) =
        (sandbox.cluster.clone(), sandbox.fill("/apis/batch/v1/namespaces/NS/jobs/migrate"));
    sandbox.proxy.rule(move |call| {
        let migrated = || cluster.get(&migration).is_some_and(|it| it["status"]["succeeded"] == 1);
        (call.action == "POST jobs" && call.mentions("smoke") && !migrated())
            .then(quittance_lab::proxy::Fault::deny)
    });
    sandbox.quittance("run --keep").exits(0);
    assert_eq!(
        sandbox.shell("kubectl get jobs -o name").stdout,
        "job.batch/migrate\njob.batch/smoke\n"
    );
}

#[test]
fn what_kubernetes_puts_in_a_namespace_can_be_updated_only_if_the_run_owns_that() {
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: NS-own}, imagePullSecrets: [{name: pull}]}";
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: NS-own}}";
    let sandbox = with_manifest("", &format!("{namespace}\n---\n{account}"));
    // The controller comes first, as it nearly always does.
    let pause = quittance_lab::proxy::Fault::Delay(std::time::Duration::from_secs(2));
    sandbox.proxy.once("POST serviceaccounts", pause);
    sandbox.shell("quittance plan && quittance run --id r --keep").exits(0);
    sandbox.shell("kubectl -n NS-own get serviceaccount default -o yaml").says("name: pull");
    sandbox.quittance("teardown r").exits(0);
    assert!(sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS-own")).is_none());

    sandbox.write("config.yaml", &account.replace("NS-own", "NS"));
    sandbox.quittance("run").exits(1).says("a Namespace that the run creates").never_says("run.id");
    sandbox.shell("kubectl get serviceaccount default -o yaml").exits(0).never_says("pull");
}

#[test]
fn a_generated_name_is_as_long_as_the_servers_own() {
    let manifest = "
apiVersion: batch/v1
kind: CronJob
metadata: {generateName: PREFIX}
spec:
  schedule: '@yearly'
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    // A CronJob's name has at most 52 characters.
    let sandbox = with_manifest("", &manifest.replace("PREFIX", &"a".repeat(47)));
    sandbox.quittance("run --id r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn the_input_of_another_tool_is_refused_with_the_command_that_renders_it() {
    for (file, advice) in
        [("kustomization.yaml", "kubectl kustomize"), ("Chart.yaml", "helm template")]
    {
        let sandbox = sandbox(&[&CONFIG.replace("config.yaml", "k8s")]);
        sandbox.write(&format!("k8s/{file}"), "resources: [a.yaml]");
        sandbox.quittance("plan").exits(2).says(advice);
    }
    let local = [
        "{Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: ./child.yaml}}",
        "{Type: AWS::Serverless::Function, Properties: {CodeUri: src/}}",
    ];
    for resource in local {
        let sandbox = with_stack("", "", &format!("Resources:\n  Part: {resource}"));
        sandbox.quittance("plan").exits(2).says("stack.yaml:2").says("aws cloudformation package");
    }
    let sandbox = with_stack("", "tags: {Zones: [a, b]}", QUEUE_TEMPLATE);
    sandbox.quittance("plan").exits(2).says("join the items of a list with commas");
}
