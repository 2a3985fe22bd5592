//! Tracking together with the rest of a run: attempts, secrets, roles, clusters and children.

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::Signal;
use quittance_lab::proxy::Fault;
use quittance_lab::{checkout, eventually};
use serde_json::{Value, json};

use crate::tool::*;
use crate::world::*;

#[test]
fn a_process_that_outlives_its_attempt_can_create_nothing() {
    // This leaves both the process group and the marker, so Quittance cannot find and stop it.
    let escape = r#"cp "$KUBECONFIG" old; setsid env -i PATH="$PATH" sh -c 'touch escaped; until [ -e go ]; do sleep 0.05; done; kubectl --kubeconfig old create configmap late; echo $? > ended' > /dev/null 2>&1 & until [ -e escaped ]; do sleep 0.05; done"#;
    let sandbox = sandbox_with(SOME_KINDS, &[&tracked("first", escape, ""), &lending("")]);
    let mut tool = Tool::start(&sandbox, "");
    sandbox.write("go", "");
    eventually("it has tried", || sandbox.path("ended").exists() && sandbox.read("ended") == "1\n");
    // Its token is of no use at the gateway of the next command either.
    let old: Value = serde_json::from_str(&sandbox.read("old")).unwrap();
    let token = std::mem::replace(
        &mut tool.token,
        old["users"][0]["user"]["token"].as_str().unwrap().into(),
    );
    tool.send(&format!("POST {CONFIG_MAPS}"), "json", config_map("late"), 401);

    tool.token = token;
    tool.running.signal(Signal::SIGKILL);
    eventually("the gateway has died", || tool.try_send("GET /api", "", b"").is_err());
    tool.shell("kubectl create configmap orphan").exits(1).says("connection refused");
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
}

#[test]
fn no_secrets_data_reaches_the_ledger_or_the_screen() {
    let values = ["from-a-chart", "from-protobuf", "from-a-patch", "from-a-refused-body"];
    let install =
        "helm install r chart; kubectl create secret generic b --from-literal k=from-protobuf
        kubectl patch secret b --type json -p \"$(cat patch.json)\"
        kubectl create --validate=false -f refused.json || true
        kubectl get secret a b -o yaml; helm get manifest r";
    let print = "kubectl get secret a -o jsonpath={.data.k} | base64 -d";
    let step = tracked("app", install, &format!("cleanup: {}", json!(print)));
    let sandbox = sandbox_with(SOME_KINDS, &[&step]);
    write_chart(
        &sandbox,
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: from-a-chart}}",
    );
    let added =
        json!([{"op": "add", "path": "/data/p", "value": BASE64_STANDARD.encode(values[2])}]);
    sandbox.write("patch.json", &added.to_string());
    let refused = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "c"}, "stringData": {"k": values[3]}});
    sandbox.write("refused.json", &refused.to_string());
    let echo = Fault::Error(422, "Invalid", "a webhook dislikes from-a-refused-body".into());
    sandbox.proxy.on(|call| call.mentions("from-a-refused-body"), 0..1, echo);

    let run =
        sandbox.quittance("run --id r --keep").exits(0).says("a webhook dislikes <secret:c/k>");
    // Another process has seen none of them pass.
    let teardown = sandbox.quittance("teardown r").exits(0).says("<secret:a/k>");
    let ledger = sandbox.shell("find .quittance -type f -exec cat {} +").exits(0).says("Secret");
    for value in values {
        for form in [value.to_owned(), BASE64_STANDARD.encode(value)] {
            [&run, &teardown, &ledger]
                .iter()
                .for_each(|it| assert!(!it.to_string().contains(&form), "{form}: {it}"));
        }
    }
    assert!(!story(&sandbox).contains("dislikes"));
    assert_clean(&sandbox, "r");
}

#[test]
fn a_retry_starts_afresh_so_helm_can_install_again() {
    let script = "helm install r chart -n NS-own --create-namespace; [ -e tried ] || { touch tried; exit 1; }";
    let step = tracked("app", script, "").replace("id: app", "id: app, retries: 1");
    let sandbox = sandbox_with(SOME_KINDS, &[&step]);
    write_chart(&sandbox, &config_map("c").to_string());
    sandbox.quittance("run --id r").exits(0).says("attempt 2").says("6 proven absent");
    assert_eq!(sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS-own")), None);
}

#[test]
fn a_later_step_may_change_what_an_earlier_one_made_in_either_direction() {
    let script = "kubectl label configmap settings by=tool; kubectl create configmap made";
    let again = "\n  - {id: again, kubernetes: {manifests: [made.json]}}";
    let sandbox = sandbox_with(SOME_KINDS, &[CONFIG, &tracked("tool", script, ""), again]);
    sandbox.write("made.json", &config_map("made").to_string());
    sandbox.quittance("run --id r").exits(0).says("2 proven absent");
    assert_clean(&sandbox, "r");
}

#[test]
fn helm_works_under_the_published_role_for_one_namespace() {
    let script =
        "helm install r chart; helm upgrade r chart; ! kubectl -n default create configmap NS";
    let confined = "clusters: {main: {namespaces: [NS], kinds: [ConfigMap, Secret]}}";
    let sandbox = sandbox_with(confined, &[&tracked("app", script, "cleanup: helm uninstall r")]);
    write_chart(&sandbox, &config_map("c").to_string());
    let role =
        std::fs::read_to_string(checkout().join("docs/examples/permissions/rbac.yaml")).unwrap();
    sandbox.write("rbac.yaml", &role.replace("staging", "NS"));
    let login =
        "kubectl create --validate=false -f rbac.yaml >&2 && kubectl create token quittance";
    sandbox.log_in(&json!({"token": sandbox.shell(login).exits(0).stdout.trim()}));
    let ran = sandbox
        .quittance("run --id r")
        .exits(0)
        .says("outside the namespaces that the run is confined to");
    ran.says("the cleanup of step app passed");
    assert_left(&sandbox, &["serviceaccounts/quittance"]);
}

#[test]
fn a_child_run_keeps_its_own_marks_and_goes_with_its_parent() {
    let script = "kubectl create configmap parents; quittance run child.yaml --id child --keep";
    let sandbox = crate::table::shared(sandbox_with(SOME_KINDS, &[&tracked("tool", script, "")]));
    let childs = tracked("own", "kubectl create configmap childs", "");
    write_run_file(
        &sandbox,
        "child.yaml",
        SOME_KINDS,
        &[CONFIG, &childs, &untracked("plain", "true")],
    );
    sandbox.quittance("run --id r --keep").exits(0);
    let [parents, childs, settings] = ["parents", "childs", "settings"].map(|it| {
        object(&sandbox, &format!("{CONFIG_MAPS}/{it}"))["metadata"]["labels"]["quittance/run"]
            .clone()
    });
    assert!(parents != childs && childs == settings, "{parents} {childs} {settings}");
    sandbox.quittance("teardown r").exits(0).says("its untracked steps: plain");
    assert_clean(&sandbox, "child");
    assert_clean(&sandbox, "r");
}

#[test]
fn more_tracked_commands_than_there_is_room_for_do_not_wait_for_each_other() {
    // Any 64 of them may get the room, so whichever starts first writes, once all of it is taken.
    let script = "touch started-$$
if mkdir first 2>/dev/null; then
  until [ $(ls started-* | wc -l) -ge 64 ]; do sleep 0.2; done
  kubectl create configmap c; kubectl label configmap c a=b; touch done
fi
until [ -e done ]; do sleep 1; done";
    let step = |index| tracked(&format!("s{index}"), script, "").replace("{id", "{needs: [], id");
    let steps: Vec<_> = (0..66).map(step).collect();
    let sandbox = sandbox_with(FEW_KINDS, &[&steps.concat()]);
    sandbox.quittance("run --id r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn mistakes_in_the_new_keys_are_refused_before_anything_runs() {
    let cases = [
        ("", tracked("a", "true", "env: {KUBECONFIG: mine}"), "around `track`"),
        ("", tracked("a", "true", "shared: [crd/x]"), "write the kind as manifests do"),
        ("", tracked("a", "true", "shared: [CRD]"), "write the kind as manifests do"),
        ("", tracked("a", "true", "cleanup: []"), "`cleanup` is empty"),
        ("", tracked("a", "true", "cleanup: 'rm ${{ run.id }}'"), "write `cleanup` as a list"),
        ("", tracked("a", "true", "cleanup: [rm, '${{ vars.none }}']"), "vars.none"),
        ("clusters: {a: {}, b: {}}", tracked("a", "true", ""), "pick one with `cluster"),
        (
            "clusters: {a: {eks: '${{ steps.data.outputs.Name }}', exclusive: true}}",
            STACK.into(),
            "drop `exclusive`",
        ),
    ];
    for (settings, step, advice) in cases {
        sandbox_with(settings, &[&step])
            .quittance("run")
            .exits(2)
            .says("quittance.yaml:")
            .says(advice);
    }
}

#[test]
fn an_aggregated_role_that_its_controller_made_again_blank_goes_too() {
    let sandbox = lender();
    let (tool, roles) =
        (Tool::start(&sandbox, ""), "/apis/rbac.authorization.k8s.io/v1/clusterroles");
    tool.shell(
        "kubectl create clusterrole NS --aggregation-rule into=NS; kubectl delete clusterrole NS",
    )
    .exits(0);
    // The controller does this if Helm deletes the role together with its last part.
    let blank =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}";
    sandbox.write("blank.yaml", blank);
    sandbox.shell("kubectl apply --server-side --validate=false --field-manager clusterrole-aggregation-controller -f blank.yaml").exits(0);
    tool.finish().exits(0);
    assert_eq!(sandbox.cluster.get(&format!("{roles}/{}", sandbox.name)), None);
}

#[test]
fn a_secret_that_is_turned_down_is_masked_when_the_tool_prints_it() {
    let script = "kubectl apply -f secret.json || kubectl patch secret theirs --type json --patch-file patch.json || cat patch.json";
    let sandbox = sandbox_with(SOME_KINDS, &[&tracked("app", script, "")]);
    sandbox.shell("kubectl create secret generic theirs").exits(0);
    let [applied, patched] =
        ["was-to-be-applied", "was-to-be-patched"].map(|it| BASE64_STANDARD.encode(it));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}, "data": {"a": applied}});
    sandbox.write("secret.json", &secret.to_string());
    sandbox.write(
        "patch.json",
        &json!([{"op": "add", "path": "/data", "value": {"p": patched}}]).to_string(),
    );
    sandbox
        .shell("quittance run && cat .quittance/logs/*")
        .exits(0)
        .says("<secret:theirs/a")
        .never_says(&applied)
        .never_says(&patched);
}

#[test]
fn a_secret_in_protobuf_is_masked_although_it_is_never_stored() {
    let script = "kubectl create secret generic dry --from-file tried --dry-run=server -o yaml
        kubectl create secret generic theirs --from-file refused || cat refused";
    let sandbox = sandbox_with(SOME_KINDS, &[&tracked("app", script, "")]);
    sandbox.shell("kubectl create secret generic theirs").exits(0);
    sandbox.write("tried", "was-only-tried");
    sandbox.write("refused", "was-turned-down");
    sandbox
        .shell("quittance run && cat .quittance/logs/*")
        .exits(0)
        .says("<secret:dry/tried")
        .says("<secret:theirs/refused")
        .never_says(&BASE64_STANDARD.encode("was-only-tried"))
        .never_says("was-turned-down");
}
