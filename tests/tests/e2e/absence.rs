//! `clean` needs absence that was shown: by the right server, for every kind, and for good.

use quittance_lab::proxy::{Call, Fault};
use quittance_lab::{Sandbox, eventually};
use serde_json::{Value, json};

use crate::kubernetes::{DEFINITION, OPERATOR, with_manifest};
use crate::world::*;

const SETTINGS: &str = "/api/v1/namespaces/NS/configmaps/settings";
const SECRETS: &str = "/api/v1/namespaces/NS/secrets";
const WIDGET: &str = "{apiVersion: NS.test/v1, kind: Widget, metadata: {name: one}}";

fn held(sandbox: Sandbox) -> Sandbox {
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox
}

fn metadata(sandbox: &Sandbox, path: &str) -> Value {
    sandbox.cluster.get(&sandbox.fill(path)).unwrap()["metadata"].take()
}

fn reference(kind: &str, owner: &Value) -> Value {
    json!([{"apiVersion": "v1", "kind": kind, "name": owner["name"], "uid": owner["uid"]}])
}

#[test]
fn a_gateways_404_shows_no_absence() {
    let status =
        json!({"kind": "Status", "reason": "NotFound", "code": 404, "details": {"name": "route"}});
    let pages = ["<html>404 Not Found</html>".to_owned(), status.to_string()];
    let paths = ["/apis/apps", "/apis/apps/v1/namespaces", "/apis"];
    let cases = paths.into_iter().flat_map(|path| pages.clone().map(|page| (path, page)));
    each_at_once(cases, |(path, page)| {
        let sandbox = held(with_manifest("request_timeout: 2s", OPERATOR));
        sandbox.proxy.on(
            move |call| call.path.starts_with(path),
            0..i32::MAX,
            Fault::Reply(404, page),
        );
        let status = sandbox.quittance("teardown r --json").exits(3).json();
        assert_eq!(fate(&status, "/operator").0, "owned");
        assert_eq!(status["verdict"], "unproven");
        sandbox.proxy.heal();
        sandbox.quittance("teardown r").exits(0);
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn a_denied_search_for_a_custom_resources_dependants_is_not_an_empty_one() {
    let sandbox = held(with_manifest("request_timeout: 3s", &[DEFINITION, WIDGET].join("---\n")));
    sandbox.proxy.always("LIST secrets", Fault::deny());
    let ran = sandbox.quittance("teardown r --json").exits(3).says("Secret (");
    assert_eq!(ran.json()["verdict"], "unproven");
    sandbox.proxy.heal();
    sandbox.quittance("prove r").exits(0);
}

#[test]
fn a_kind_that_is_listed_and_not_served_only_spoils_a_scan_if_that_lasts() {
    each_at_once(["/apis/other.NS.test/v1", "/apis/other.NS.test/v1/widgets"], |path| {
        let sandbox = with_manifest("", &[DEFINITION, WIDGET].join("---\n"));
        sandbox.write("theirs.yaml", &DEFINITION.replace("NS.test", "other.NS.test"));
        sandbox.shell("kubectl create --validate=false -f theirs.yaml").exits(0);
        sandbox.quittance("run --id r").exits(0);

        // A server answers in this way while someone adds or removes a definition.
        let refuse = |times| {
            let path = sandbox.fill(path);
            let is_theirs = move |call: &Call| call.path.split('?').next() == Some(&path);
            sandbox.proxy.on(is_theirs, times, Fault::Reply(404, "404 page not found".into()));
        };
        refuse(0..3);
        sandbox.quittance("prove r").exits(0).never_says(&sandbox.fill("other.NS.test"));
        refuse(0..i32::MAX);
        sandbox.quittance("prove r").exits(3).says("cannot list").says("unproven");
        sandbox.proxy.heal();
        sandbox.shell("kubectl delete -f theirs.yaml").exits(0);
    });
}

#[test]
fn kinds_that_a_narrow_role_cannot_search_are_named_beside_the_verdict() {
    let sandbox = sandbox(&[CONFIG]);
    sandbox.proxy.always("LIST secrets", Fault::deny());
    let status = sandbox.quittance("run --json").exits(0).json();
    assert!(status["not_seen"].to_string().contains("dependants: Secret ("), "{status:#}");
}

#[test]
fn dependants_of_any_kind_and_at_any_remove_are_waited_for() {
    let sandbox = held(sandbox_with("teardown_timeout: 4s", &[CONFIG]));
    let owners = reference("ConfigMap", &metadata(&sandbox, SETTINGS));
    let child = json!({"metadata": {"name": "child", "ownerReferences": owners}});
    let accounts = sandbox.fill("/api/v1/namespaces/NS/serviceaccounts");
    let owners =
        reference("ServiceAccount", &sandbox.cluster.create(&accounts, &child)["metadata"]);
    let grandchild = json!({"name": "grandchild", "ownerReferences": owners, "finalizers": ["example.com/hold"]});
    sandbox.cluster.create(&sandbox.fill(SECRETS), &json!({"metadata": grandchild}));
    sandbox.quittance("teardown r").exits(3).says("grandchild").says("example.com/hold");
    let release = json!({"metadata": {"finalizers": null}});
    sandbox.cluster.patch(&sandbox.fill(&format!("{SECRETS}/grandchild")), &release);
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn an_owner_is_not_deleted_while_another_runs_object_would_go_with_it() {
    let sandbox = held(sandbox(&[CONFIG]));
    let owners = reference("ConfigMap", &metadata(&sandbox, SETTINGS));
    let theirs = json!({"name": "theirs", "ownerReferences": owners, "labels": {"quittance/run": "another"}});
    sandbox.cluster.create(&sandbox.fill(SECRETS), &json!({"metadata": theirs}));
    sandbox.quittance("teardown r").exits(3).says("marked for another run");
    assert_left(&sandbox, &["configmaps/settings", "secrets/theirs"]);
}

#[test]
fn a_marked_copy_of_another_kind_is_residue_whether_or_not_the_kind_is_declared() {
    each_at_once(["clusters: {main: {kinds: [Secret]}}", ""], |settings| {
        let sandbox = held(sandbox_with(settings, &[CONFIG]));
        let copy = json!({"name": "copy", "labels": metadata(&sandbox, SETTINGS)["labels"]});
        sandbox.cluster.create(&sandbox.fill(SECRETS), &json!({"metadata": copy}));
        let status = sandbox.quittance("teardown r --json").exits(3).json();
        assert_eq!(fate(&status, "/copy").0, "residue");
        assert_left(&sandbox, &["secrets/copy"]);
    });
}

#[test]
fn a_copy_made_after_a_teardown_got_stuck_is_not_deleted_by_the_next() {
    let script = format!("{}; echo $QUITTANCE_LABELS > labels", make_marked("made"));
    let sandbox = held(sandbox_with(
        &format!("request_timeout: 2s\n{FEW_KINDS}"),
        &[&command("make", &script, "")],
    ));
    sandbox.proxy.always("LIST jobs", Fault::deny());
    sandbox.quittance("teardown r").exits(3);
    sandbox.proxy.heal();
    (0..3).for_each(|_| next_second());
    sandbox.shell(&format!("QUITTANCE_LABELS=$(cat labels); {}", make_marked("copy"))).exits(0);
    let status = sandbox.quittance("teardown r --json").exits(3).json();
    assert_eq!(fate(&status, "/copy").0, "residue");
    assert_left(&sandbox, &["configmaps/copy"]);
}

#[test]
fn an_object_that_comes_back_just_after_its_deletion_is_residue() {
    let sandbox = held(sandbox(&[CONFIG]));
    let (cluster, path) = (sandbox.cluster.clone(), sandbox.fill(SETTINGS));
    let running = sandbox.spawn("teardown r --json");
    eventually("it is deleted", || cluster.get(&path).is_none());
    cluster.create(path.trim_end_matches("/settings"), &json!({"metadata": {"name": "settings"}}));
    let ran = running.wait().exits(3).says("it came back just after it was deleted");
    assert_eq!(ran.json()["verdict"], "residue");
    assert_eq!(sandbox.proxy.count("DELETE configmaps"), 1);
}

#[test]
fn aggregated_roles_do_not_come_back_behind_a_clean_verdict() {
    let pair = |index| {
        format!(
            "---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: NS-{index}}}
aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{into: NS-{index}}}}}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: NS-{index}-part, labels: {{into: NS-{index}}}}}
rules: [{{apiGroups: [''], resources: [pods], verbs: [get]}}]
"
        )
    };
    let sandbox = with_manifest("settle: 3s", &(0..12).map(pair).collect::<String>());
    for _ in 0..2 {
        sandbox.quittance("run").exits(0);
        next_second();
        sandbox.shell("kubectl get clusterroles").exits(0).never_says(&sandbox.name);
    }
}

#[test]
fn a_last_commit_that_is_set_aside_hides_nothing_that_it_made() {
    // The first flip takes the intent's commit. The second takes the claim's as well.
    each_at_once([(1, 0), (2, 3)], |(commits, code)| {
        let sandbox =
            sandbox_with("request_timeout: 2s\nclusters: {main: {namespaces: [NS]}}", &[CONFIG]);
        sandbox.proxy.once("POST configmaps", Fault::KillAfter);
        sandbox.quittance("run --id r").was_killed();
        let mut bytes = std::fs::read(sandbox.path(".quittance/runs/r.journal")).unwrap();
        let records = quittance_ledger::Reader::<_>::new(&bytes[..], quittance_ledger::Series::Run);
        let offsets = records.unwrap().map(|record| record.unwrap().offset as usize);
        let starts: Vec<_> = offsets.filter(|offset| bytes[offset + 3] >= 0x80).collect();
        bytes.truncate(*starts.get(starts.len() + 1 - commits).unwrap_or(&bytes.len()));
        bytes[starts[starts.len() - commits] + 10] ^= 1;
        sandbox.write_bytes(".quittance/runs/r.journal", bytes);
        sandbox.quittance("teardown r").exits(code).says("not seen: what the lost events");
        assert_left(&sandbox, if code == 0 { &[] } else { &["configmaps/settings"] });
    });
}
