//! A tracked program behaves as it does untracked, but for refused changes to other people's things.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use quittance_lab::proxy::{Call, Fault};
use quittance_lab::{Sandbox, checkout, eventually, tool};
use serde_json::{Value, json};

use crate::tool::*;
use crate::world::*;

fn with_program(file: &str, steps: &[&str]) -> Sandbox {
    let sandbox = sandbox(steps);
    sandbox.write_bytes(file, std::fs::read(checkout().join("tests/programs").join(file)).unwrap());
    sandbox
}

/// Serves a group of the given `resources`, which the lab's cluster lacks.
fn add_group(sandbox: &Sandbox, group: &'static str, resources: Value) {
    let version = json!({"groupVersion": format!("{group}/v1"), "version": "v1"});
    let listed = Fault::rewrite(move |reply| {
        let mut groups: Value = serde_json::from_str(&reply).unwrap();
        groups["groups"]
            .as_array_mut()
            .into_iter()
            .for_each(|it| it.push(json!({"name": group, "versions": [version]})));
        groups.to_string()
    });
    sandbox.proxy.on(|call| call.path == "/apis", 0..i32::MAX, listed);
    let document =
        json!({"kind": "APIResourceList", "apiVersion": "v1alpha3", "resources": resources});
    sandbox.proxy.on(
        move |call| call.path == format!("/apis/{group}/v1"),
        0..i32::MAX,
        Fault::Reply(200, document.to_string()),
    );
}

#[test]
fn terraform_applies_and_then_plans_no_change() {
    let apply =
        command("apply", r#"tofu init -plugin-dir "$PLUGINS"; tofu apply -auto-approve"#, "");
    let sandbox =
        with_program("web.tf", &[&apply, &command("plan", "tofu plan -detailed-exitcode", "")]);
    sandbox.add_tools("opentofu");
    let plugins = tool("terraform-kubernetes").with_file_name("plugins");
    let namespace = sandbox.fill("tf-NS");
    // The provider's socket goes to TMPDIR, and a socket's path must be short.
    for (name, value) in [
        ("PLUGINS", plugins.to_str().unwrap()),
        ("CHECKPOINT_DISABLE", "1"),
        ("TMPDIR", "/tmp"),
        ("TF_VAR_namespace", &namespace),
    ] {
        sandbox.set(name, value);
    }
    sandbox.quittance("run --id r").exits(0).says("4 added").says("No changes");
    assert_eq!(sandbox.cluster.get(&format!("/api/v1/namespaces/{namespace}")), None);
}

#[test]
fn a_python_suite_compares_labels_and_uses_a_service_accounts_token() {
    let [sandbox, control] = [(); 2].map(|()| {
        let sandbox = with_program("test_labels.py", &[&command("test", "pytest -q", "")]);
        sandbox.add_tools("python-client");
        sandbox
    });
    control.shell("pytest -q").exits(0).says("2 passed");
    sandbox.quittance("run --id r").exits(0).says("2 passed").says("/by-app");
    assert_clean(&sandbox, "r");
}

#[test]
fn no_form_of_a_read_shows_marks_that_the_command_did_not_write() {
    let sandbox = sandbox_with(SOME_KINDS, &[CONFIG, &lending("")]);
    let tool = Tool::start(&sandbox, "");
    tool.shell(
        "kubectl create configmap made -o yaml; kubectl create service clusterip web --tcp 80",
    )
    .exits(0)
    .never_says("quittance/");
    assert!(
        object(&sandbox, &format!("{CONFIG_MAPS}/made"))["metadata"]["labels"]["quittance/run"]
            .is_string()
    );
    let reads = "kubectl get configmaps,endpoints -o yaml --show-managed-fields; kubectl get configmaps --show-labels
        kubectl describe configmap made; kubectl get --raw '/api/v1/namespaces/NS/configmaps?watch=1&timeoutSeconds=1'
        kubectl get configmap made -o json | kubectl replace -f - -o json; kubectl get configmap made -o json | kubectl diff -f -
        kubectl apply -f applied.json; kubectl apply --server-side -f applied.json; kubectl diff --server-side -f applied.json
        kubectl get configmap applied -o yaml
        kubectl create job typed --image none; kubectl apply -f job.yaml
        for job in typed work; do kubectl wait --for condition=complete job -l job-name=$job; done";
    sandbox.write("applied.json", &config_map("applied").to_string());
    tool.shell(reads).exits(0).says("ADDED").says("settings").never_says("quittance/");
    let patch = json!([{"op": "test", "path": "/metadata/labels", "value": {"app": "web"}}]);
    tool.send("PATCH /api/v1/namespaces/NS/services/web", "json-patch+json", patch, 200);
    tool.finish().exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_command_finds_the_marks_that_it_wrote_itself_even_after_a_lost_reply() {
    let select = r#"test "$(kubectl get configmaps -l "$QUITTANCE_LABELS" --show-labels | grep -c quittance/claim)" = 2"#;
    let script = format!("{}; {} || true; {select}", make_marked("one"), make_marked("two"));
    let sandbox = sandbox(&[&command("app", &script, "")]);
    sandbox.proxy.on(|call| call.action == "POST configmaps", 1..2, Fault::DropReply);
    sandbox.quittance("run --id r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn the_server_gives_its_own_answers() {
    let sandbox = lender();
    let logins = std::sync::Arc::new(std::sync::atomic::AtomicU32::new(0));
    let counted = logins.clone();
    sandbox.proxy.rule(move |call| {
        call.path.ends_with("/proxy/login").then(|| {
            counted.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
            Fault::Reply(401, r#""wrong password""#.into())
        })
    });
    let tool = Tool::start(&sandbox, "");
    assert_eq!(
        tool.send("GET /api/v1/namespaces/NS/services/web/proxy/login", "json", "", 401),
        "wrong password"
    );
    assert_eq!(logins.load(std::sync::atomic::Ordering::SeqCst), 1);

    let missing = sandbox.fill("/apis/apps/v1/namespaces/NS/deployments/missing");
    for (method, media) in [("DELETE", "json"), ("PATCH", "merge-patch+json")] {
        let direct = sandbox.cluster.request(method, &missing, &json!({})).unwrap().1;
        assert_eq!(tool.send(&format!("{method} {missing}"), media, "{}", 404), direct);
    }
    tool.shell("kubectl --token eyWRONG create configmap unauthorised")
        .exits(1)
        .says("Unauthorized");

    tool.shell("kubectl create deployment web --image none").exits(0);
    let replica_sets =
        || sandbox.cluster.list(&sandbox.fill("/apis/apps/v1/namespaces/NS/replicasets"));
    eventually("it has a ReplicaSet", || !replica_sets().is_empty());
    tool.send(
        "DELETE /apis/apps/v1/namespaces/NS/deployments/web?orphanDependents=False",
        "json",
        "",
        200,
    );
    let is_deletion = |call: &Call| call.action == "DELETE deployments";
    assert_eq!(
        sandbox.proxy.applied().into_iter().find(is_deletion).unwrap().json()["orphanDependents"],
        false
    );
    tool.finish().exits(0);
    assert!(!story(&sandbox).contains("unauthorised"));
    assert_clean(&sandbox, "r");
}

#[test]
fn an_apply_that_changes_nothing_is_no_change() {
    let script = "helm install shop chart -n NS --create-namespace
        kubectl create namespace NS --dry-run=client -o yaml | kubectl apply -f -
        kubectl apply --server-side -f config.yaml; kubectl apply -f shared.json
        kubectl label namespace NS team=ours";
    let sandbox = sandbox(&[&tracked("app", script, "shared: [ConfigMap/shared]")]);
    write_chart(&sandbox, &config_map("of-the-chart").to_string());
    sandbox.write("shared.json", &config_map("shared").to_string());
    sandbox.shell("kubectl create -f config.yaml -f shared.json").exits(0);
    let paths = [
        "/api/v1/namespaces/NS".into(),
        format!("{CONFIG_MAPS}/settings"),
        format!("{CONFIG_MAPS}/shared"),
    ];
    let theirs = || paths.each_ref().map(|path| object(&sandbox, path));
    let before = theirs();
    let pattern = sandbox.fill("list `Namespace/NS` under `shared`");
    sandbox
        .quittance("run --id r")
        .exits(1)
        .says("configmap/shared")
        .says(&pattern)
        .says("0 excepted");
    assert_eq!(theirs(), before);
    assert_left(&sandbox, &["configmaps/settings", "configmaps/shared"]);
}

#[test]
fn an_api_group_that_kubectl_can_read_spoils_no_verdict() {
    let sandbox = sandbox(&[&command("app", "kubectl create configmap made", "")]);
    add_group(
        &sandbox,
        "sub.example.com",
        json!([{"name": "things/console", "kind": "", "namespaced": true, "verbs": null}]),
    );
    sandbox.quittance("run --id r").exits(0).never_says("sub.example.com");
    assert_clean(&sandbox, "r");
}

#[test]
fn a_project_is_its_namespace_and_any_other_request_that_stores_nothing_is_unseen() {
    let action = |name, kind| json!([{"name": name, "kind": kind, "namespaced": false, "verbs": ["create"]}]);
    let sandbox = lender();
    add_group(&sandbox, "project.openshift.io", action("projectrequests", "ProjectRequest"));
    let cluster = sandbox.cluster.clone();
    sandbox.proxy.rule(move |call| {
        let made = || {
            cluster.create(
                "/api/v1/namespaces",
                &json!({"metadata": {"name": call.json()["metadata"]["name"]}}),
            )
        };
        (call.action == "POST projectrequests").then(|| {
            Fault::Reply(
                201,
                json!({"kind": "Project", "metadata": made()["metadata"]}).to_string(),
            )
        })
    });
    let (tool, name) = (Tool::start(&sandbox, ""), sandbox.fill("project-NS"));
    tool.send(
        "POST /apis/project.openshift.io/v1/projectrequests",
        "json",
        json!({"metadata": {"name": name}}),
        201,
    );
    tool.finish().exits(0);
    assert_eq!(sandbox.cluster.get(&format!("/api/v1/namespaces/{name}")), None);

    let sandbox = lender();
    add_group(&sandbox, "builds.example.com", action("triggers", "Trigger"));
    sandbox.proxy.always("POST triggers", Fault::Reply(202, "{}".into()));
    let tool = Tool::start(&sandbox, "");
    tool.send("POST /apis/builds.example.com/v1/triggers", "json", "{}", 202);
    tool.finish().exits(3).says("unproven").says("the command sent a Trigger.builds.example.com");
}

#[test]
fn an_expired_oidc_token_is_renewed_once_and_saved() {
    let token = |expiry: u64| {
        format!("a.{}.b", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
    };
    let sandbox = sandbox(&[&command("app", "kubectl create configmap made", "")]);
    let issuer = format!("{}/issuer", sandbox.proxy.cluster_url);
    let settings = json!({"idp-issuer-url": issuer, "client-id": "cli", "id-token": token(1), "refresh-token": "first"});
    sandbox.log_in(&json!({"auth-provider": {"name": "oidc", "config": settings}}));
    let (endpoint, fresh) =
        (json!({"token_endpoint": format!("{issuer}/token")}), token(9_999_999_999));
    let granted = json!({"id_token": fresh, "refresh_token": "second"});
    sandbox.proxy.on(
        |call| call.path == "/issuer/token" && call.mentions("refresh_token=first"),
        0..1,
        Fault::Reply(200, granted.to_string()),
    );
    sandbox.proxy.rule(move |call| match &*call.path {
        "/issuer/.well-known/openid-configuration" => Some(Fault::Reply(200, endpoint.to_string())),
        _ => (call.header("authorization") != format!("Bearer {fresh}"))
            .then(|| Fault::Error(401, "Unauthorized", "expired".into())),
    });
    sandbox.shell("quittance run --id r --keep && quittance teardown r").exits(0);
    sandbox.shell("kubectl config view --raw").exits(0).says("refresh-token: second");
    assert_clean(&sandbox, "r");
}

#[test]
fn creating_and_deleting_in_turn_needs_no_search_for_each_deletion() {
    const PAIRS: usize = 40;
    let sandbox = lender();
    let tool = Tool::start(&sandbox, "");
    for _ in 0..PAIRS {
        tool.send(&format!("POST {CONFIG_MAPS}"), "json", config_map("brief"), 201);
        tool.send(&format!("DELETE {CONFIG_MAPS}/brief"), "json", "", 200);
    }
    assert!(sandbox.proxy.count("LIST daemonsets") < PAIRS / 2);
    tool.finish().exits(0);
    assert_clean(&sandbox, "r");
}
