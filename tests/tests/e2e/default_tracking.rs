//! A command with no option set is tracked in whichever cluster it writes to, and costs nothing elsewhere.

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, eventually};
use serde_json::{Value, json};

use crate::tool::*;
use crate::world::*;

const MAKE: &str = "kubectl create configmap made";
const NOWHERE: &str = "http://127.0.0.1:1";

fn add_context(sandbox: &Sandbox, name: &str, server: &str, namespace: &str) {
    let script = format!(
        "kubectl config set-cluster {name} --server {server} && kubectl config set-context {name} --cluster {name} --namespace {namespace}"
    );
    sandbox.shell(&script).exits(0);
}

/// Makes the cluster behind `other`'s proxy pass for a different one, under the context `other`.
fn add_another_cluster(sandbox: &Sandbox, other: &Sandbox) {
    let uid = object(other, "/api/v1/namespaces/kube-system")["metadata"]["uid"]
        .as_str()
        .unwrap()
        .to_owned();
    let disguise = Fault::rewrite(move |reply| reply.replace(&uid, "another-cluster"));
    other.proxy.on(|call| call.path.contains("/namespaces/kube-system"), 0..i32::MAX, disguise);
    add_context(sandbox, "other", &other.proxy.cluster_url, &other.name);
}

fn clusters_of(status: &Value) -> Vec<&str> {
    let places =
        status["resources"].as_array().unwrap().iter().map(|it| it["place"].as_str().unwrap());
    let mut clusters = Vec::from_iter(places.filter_map(|it| it.strip_prefix("cluster ")));
    clusters.dedup();
    clusters
}

#[test]
fn what_a_plain_command_creates_is_deleted_even_by_another_process() {
    let sandbox = sandbox(&[&command("app", "kubectl create deployment web --image none", "")]);
    sandbox.quittance("run --id r").exits(0).never_says("not seen");
    assert_clean(&sandbox, "r");
    assert_eq!(status(&sandbox, "r")["untracked"], json!([]));

    sandbox.proxy.once("POST deployments", Fault::KillAfter);
    sandbox.quittance("run --id killed").was_killed();
    sandbox.shell("rm quittance.yaml; quittance teardown killed").exits(0);
    assert_clean(&sandbox, "killed");
}

#[test]
fn a_command_that_calls_no_cluster_needs_none() {
    let down = format!("kubectl config set-cluster lab --server {NOWHERE}");
    each_at_once(["true", "rm home/kubeconfig", "echo '{{' > home/kubeconfig", &down], |change| {
        let sandbox = sandbox(&[&command("plain", "true", ""), &tracked("stated", "true", "")]);
        sandbox.shell(change).exits(0);
        sandbox.quittance("run --id r").exits(0).says("closed, passed, clean");
        assert_eq!(sandbox.proxy.applied().len(), 0);
    });
}

#[test]
fn every_context_works_and_a_cluster_joins_once_at_its_first_write() {
    let script = "test $(kubectl config current-context) = lab
        kubectl --context read-only get namespace default
        kubectl create configmap one; kubectl --context twin label configmap one a=b
        kubectl --context other create configmap two
        ! kubectl --context down get pods --request-timeout 2s";
    let (sandbox, other, read_only) =
        (sandbox(&[&command("app", script, "")]), sandbox(&[]), sandbox(&[]));
    add_another_cluster(&sandbox, &other);
    add_context(
        &sandbox,
        "twin",
        &sandbox.proxy.cluster_url.replace("127.0.0.1", "localhost"),
        "NS",
    );
    add_context(&sandbox, "read-only", &read_only.proxy.cluster_url, "default");
    add_context(&sandbox, "down", NOWHERE, "default");
    let held = sandbox.quittance("run --id r --keep --json").exits(0).json();
    assert_eq!(clusters_of(&held), ["default", "other"]);
    assert_left(&other, &["configmaps/two"]);
    read_only.proxy.forget();
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
    assert_left(&other, &[]);
    assert_eq!(read_only.proxy.applied().len(), 0);
}

#[test]
fn a_declared_scope_lets_other_clusters_be_read_and_not_written() {
    let script =
        "kubectl --context other get configmaps; kubectl --context twin create configmap one
        kubectl --context other create configmap two";
    let (sandbox, other) = (sandbox_with(SOME_KINDS, &[&command("app", script, "")]), sandbox(&[]));
    add_another_cluster(&sandbox, &other);
    add_context(&sandbox, "twin", &sandbox.proxy.cluster_url, "NS");
    sandbox
        .quittance("run --id r")
        .exits(1)
        .says("cluster other is not among the run file's `clusters`");
    assert_eq!(
        (sandbox.proxy.count("POST configmaps"), other.proxy.count("POST configmaps")),
        (1, 0)
    );
    assert_clean(&sandbox, "r");
}

#[test]
fn a_role_for_one_namespace_needs_no_setting() {
    let sandbox = sandbox(&[&command("app", MAKE, "")]);
    let script = "kubectl create serviceaccount dev >&2
        kubectl create role dev --verb '*' --resource configmaps,namespaces >&2
        kubectl create rolebinding dev --role dev --serviceaccount NS:dev >&2
        kubectl create token dev";
    sandbox.proxy.act_as(sandbox.shell(script).exits(0).stdout.trim());
    sandbox
        .quittance("run --id r -v")
        .exits(0)
        .says("absent: ConfigMap")
        .says("could not be searched");
    assert_left(&sandbox, &["serviceaccounts/dev"]);
}

#[test]
fn a_cleanup_cannot_uninstall_someone_elses_release() {
    let step = "\n  - {id: install, command: {run: helm install shop chart, cleanup: helm uninstall shop}}";
    let sandbox = sandbox(&[step]);
    write_chart(&sandbox, &config_map("theirs").to_string());
    sandbox.shell("helm install shop chart").exits(0);
    sandbox.quittance("run --id r").exits(1).says("the cleanup of step install failed");
    assert_left(&sandbox, &["configmaps/theirs", "secrets/sh.helm.release.v1.shop.v1"]);
}

#[test]
fn an_environment_of_commands_can_gain_manifests_and_never_follows_the_context_elsewhere() {
    let (sandbox, other) = (sandbox(&[&command("test", "true", "")]), sandbox(&[]));
    sandbox.quittance("up e").exits(0);
    write_run_file(&sandbox, "quittance.yaml", "", &[CONFIG]);
    sandbox.quittance("up e --dry-run").exits(0);
    sandbox.quittance("up e").exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);

    write_run_file(&sandbox, "quittance.yaml", "", &[&command("app", MAKE, "")]);
    add_another_cluster(&sandbox, &other);
    sandbox.shell("kubectl config use-context other; quittance up e").exits(2).says("switch back");
    sandbox.shell("kubectl config use-context lab; quittance up e && quittance down e").exits(0);
    assert_clean(&sandbox, "e-1");
    assert_left(&other, &[]);
}

#[test]
fn a_switch_of_context_lasts_and_a_cleanup_works_where_its_step_did() {
    let first = "\n  - {id: first, command: {run: kubectl create configmap one, cleanup: kubectl delete configmap one}}";
    let steps = [
        first,
        &command("switch", "kubectl config use-context other", ""),
        &command("second", MAKE, ""),
    ];
    let (sandbox, other) = (sandbox(&steps), sandbox(&[]));
    add_another_cluster(&sandbox, &other);
    sandbox.quittance("run --id r --keep").exits(0);
    assert_left(&other, &["configmaps/made"]);
    sandbox.shell("kubectl config current-context").exits(0).says("other");
    sandbox.quittance("teardown r").exits(0).says("the cleanup of step first passed");
    assert_clean(&sandbox, "r");
    assert_left(&other, &[]);
}

#[test]
fn a_login_inside_a_tracked_command_is_kept_and_leaves_the_run_unproven() {
    let login = r#"kubectl config set-cluster new --server "$SERVER"
        kubectl config set-context new --cluster new --namespace NS; kubectl config use-context new"#;
    let sandbox = sandbox(&[&command("login", login, ""), &command("app", MAKE, "")]);
    sandbox.set("SERVER", &sandbox.proxy.cluster_url);
    sandbox.shell("rm home/kubeconfig").exits(0);
    sandbox
        .quittance("run --id r")
        .exits(3)
        .says("unproven")
        .says("quittance waive r login-of-login --reason");
    assert_eq!(sandbox.proxy.count("DELETE configmaps"), 1);
    sandbox
        .shell("quittance waive r login-of-login --reason checked && quittance teardown r")
        .exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_kubeconfig_that_would_lead_around_the_gateway_is_refused() {
    let own = sandbox(&["\n  - {id: app, command: {run: 'true', env: {KUBECONFIG: mine}}}"]);
    own.quittance("run").exits(2).says("would lead the command around `track`");

    let sandbox =
        sandbox(&[&command("tofu", r#"kubectl --kubeconfig "$KUBE_CONFIG_PATH" get pods"#, "")]);
    sandbox.set("KUBE_CONFIG_PATH", "~/kubeconfig");
    sandbox.quittance("run").exits(0);
    sandbox
        .shell("cp home/kubeconfig another; KUBE_CONFIG_PATH=another quittance run")
        .exits(1)
        .says("names another file");
}

#[test]
fn a_command_that_outlives_the_writer_cannot_join_a_cluster() {
    let script = format!(
        "touch started; until [ -e go ]; do sleep 0.05; done; {MAKE} > said 2>&1 || touch refused"
    );
    let sandbox = sandbox(&[&command("app", &script, "")]);
    let running = sandbox.spawn("run --id r");
    eventually("the command starts", || sandbox.path("started").exists());
    drop(running);
    sandbox.write("go", "");
    eventually("it is refused", || sandbox.path("refused").exists());
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_login_is_on_record_even_after_a_logout_or_a_crash() {
    let login = r#"kubectl config set-cluster new --server "$SERVER"; kubectl config set-context new --cluster new --namespace NS
        kubectl config use-context new; kubectl create configmap made || true"#;
    let cases = [
        ("kubectl config delete-context new; kubectl config delete-cluster new", "prove"),
        (r#"rm "$KUBECONFIG""#, "prove"),
        ("sleep 1; kill -9 $PPID", "teardown"),
        ("test -e again || { touch again; sleep 1; kill -9 $PPID; }", "resume"),
    ];
    each_at_once(cases, |(ending, next)| {
        let sandbox = sandbox(&[&command("app", &format!("{login}; {ending}"), "")]);
        sandbox.set("SERVER", &sandbox.proxy.cluster_url);
        sandbox.quittance("run --id r");
        sandbox.quittance(&format!("{next} r")).exits(3).says("login-of-app");
        sandbox.shell("kubectl get configmap made").exits(0);
    });
}

#[test]
fn a_commands_edits_leave_the_users_kubeconfig_as_they_would_untracked() {
    let setup = "kubectl config set-credentials dev --username dev --password kept; kubectl config set-credentials ops --client-key /dev/null
        kubectl config set-cluster far --server https://127.0.0.1:1 --tls-server-name far --certificate-authority /dev/null
        kubectl config set-context far --cluster far --user ops; kubectl config set-context dev --cluster lab --user dev";
    let edits = [
        "kubectl config set-credentials ops --token new",
        "kubectl config set-cluster far --insecure-skip-tls-verify=true",
        "kubectl config set-context --current --namespace default",
        "kubectl config set-context mine --cluster lab --user dev; kubectl config use-context mine; kubectl get namespace default",
        "kubectl --cluster lab --user dev get namespace default",
    ];
    each_at_once(edits, |edit| {
        let sandbox = sandbox(&[&command("edit", edit, "")]);
        sandbox.shell(&format!("set -e; {setup}; cp home/kubeconfig home/direct; export KUBECONFIG=home/direct; {edit}")).exits(0);
        sandbox.quittance("run").exits(0);
        let view = |file| {
            sandbox
                .shell(&format!("kubectl config view --raw --kubeconfig home/{file}"))
                .exits(0)
                .stdout
        };
        assert_eq!(view("kubeconfig"), view("direct"), "{edit}");
    });
}

#[test]
fn a_command_that_replaces_the_users_kubeconfig_does_not_write_to_the_old_context() {
    let script = format!("cp staging home/kubeconfig; {MAKE}");
    let (sandbox, other) = (sandbox(&[&command("app", &script, "")]), sandbox(&[]));
    add_another_cluster(&sandbox, &other);
    sandbox
        .shell("cp home/kubeconfig staging; kubectl --kubeconfig staging config use-context other")
        .exits(0);
    sandbox.quittance("run").exits(1).says("the context other became current");
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
}

#[test]
fn a_command_that_saves_its_view_over_the_users_kubeconfig_costs_no_login() {
    let script = "kubectl config --kubeconfig home/kubeconfig set-credentials meanwhile --token other-token
sleep 1; kubectl config view --flatten > merged
kubectl config --kubeconfig merged set-credentials added --token new-token; mv merged home/kubeconfig
until grep -q admin home/kubeconfig && grep -q new-token home/kubeconfig; do sleep 0.1; done
kubectl create configmap made; touch ready; sleep 600";
    let sandbox = sandbox(&[&command("merge", script, "")]);
    kill_when_ready(&sandbox, "run --id r");
    sandbox.quittance("teardown r").exits(0);
    let view = sandbox.shell("kubectl config view --raw").exits(0);
    view.says(&sandbox.proxy.cluster_url)
        .says("token: admin")
        .says("token: new-token")
        .says("token: other-token");
}
