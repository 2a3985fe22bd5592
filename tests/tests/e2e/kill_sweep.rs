//! SIGKILL just before and just after every mutating request, then `resume` or `teardown`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use quittance_lab::proxy::{Call, Fault};
use quittance_lab::{Crash, Sandbox};

use crate::shop::{assert_shop, write_shop};
use crate::tool::{SOME_KINDS, config_map, tracked, write_chart};
use crate::world::*;

const SETTINGS: &str = "request_timeout: 4s";

/// `creations` each happen once in a whole run. With `wipe`, nothing is left on the machine.
fn sweep(prepare: impl Fn() -> Sandbox + Sync, creations: &[&str], wipe: bool) {
    let undisturbed = prepare();
    undisturbed.quittance("run --id r").exits(0);
    let remains = undisturbed.contents();
    let mut changes = undisturbed.proxy.changes();
    // The garbage collector usually gets to a pod first.
    changes.retain(|action| action != "DELETE pods");
    assert!(creations.iter().all(|it| changes.iter().any(|change| change == it)), "{changes:?}");
    let moments = (0..changes.len() as i32)
        .flat_map(|nth| [(nth, Fault::KillBefore), (nth, Fault::KillAfter)]);
    each_at_once(
        moments.flat_map(|moment| [(moment.clone(), true), (moment, false)]),
        |((nth, kill), resumes)| {
            let sandbox = prepare();
            let case = format!(
                "{} (applied: {}, resumed: {resumes})",
                changes[nth as usize],
                matches!(kill, Fault::KillAfter)
            );
            sandbox.proxy.on(
                |call: &Call| call.is_change() && call.action != "DELETE pods",
                nth..nth + 1,
                kill,
            );
            sandbox.quittance("run --id r").was_killed();
            if wipe {
                sandbox.shell("rm -rf .quittance").exits(0);
            }
            if !resumes {
                sandbox.shell("rm *.yaml").exits(0);
            }
            let status = sandbox
                .quittance(if resumes { "resume r --json" } else { "teardown r --json" })
                .exits(0)
                .json();
            assert_eq!(status["verdict"], "clean", "{case}");
            assert_eq!(sandbox.contents(), remains, "{case}");
            for creation in creations {
                let count = sandbox
                    .proxy
                    .applied()
                    .iter()
                    .filter(|call| call.action == *creation && call.is_change())
                    .count();
                assert!(
                    count == 1 || count == 0 && !resumes,
                    "{creation} was applied {count} times after {case}"
                );
            }
            sandbox.quittance("verify").exits(0);
        },
    );
}

const STACK_AND_JOB: [&str; 3] = ["CreateChangeSet", "ExecuteChangeSet", "POST jobs"];

#[test]
fn a_stack_and_a_job() {
    sweep(|| sandbox_with(SETTINGS, &[STACK, JOB]), &STACK_AND_JOB, false);
}

#[test]
fn a_stack_and_a_job_with_the_ledger_in_a_table_and_the_machine_lost() {
    sweep(|| crate::table::shared(sandbox_with(SETTINGS, &[STACK, JOB])), &STACK_AND_JOB, true);
}

#[test]
fn a_queue_record_that_is_cancelled() {
    sweep(|| crate::queue::with_queue(SETTINGS, ", wait: false"), &["PutItem"], false);
}

#[test]
fn a_queue_record_that_a_worker_takes() {
    let prepare = || {
        let sandbox = crate::queue::with_queue(SETTINGS, "");
        let worker = sandbox.worker("jobs", "r");
        sandbox.proxy.rule(move |call| {
            if call.action == "GetItem" && worker.claim() {
                worker.complete(Crash::Never);
            }
            None
        });
        sandbox
    };
    sweep(prepare, &["PutItem"], false);
}

#[test]
fn a_command_and_what_it_makes() {
    let script = format!("kubectl get configmap made || {}", make_marked("made"));
    sweep(
        || sandbox_with(&format!("{SETTINGS}\n{FEW_KINDS}"), &[&untracked("make", &script)]),
        &["POST configmaps"],
        false,
    );
}

fn with_helm() -> Sandbox {
    let install = tracked("app", "helm install r chart -n NS-own --create-namespace", "");
    let sandbox = sandbox_with(&format!("{SETTINGS}\n{SOME_KINDS}"), &[&install]);
    let role =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}";
    let mut elsewhere = config_map("elsewhere");
    elsewhere["metadata"]["namespace"] = "NS".into();
    let hook = job("hook", "succeed")
        .replace("{name: hook}", "{name: hook, annotations: {helm.sh/hook: pre-install}}");
    write_chart(&sandbox, &[role, &elsewhere.to_string(), &hook].join("\n---\n"));
    sandbox
}

/// Names a request in a way that is the same in every sandbox. Quittance's own reads, and a pod
/// that the garbage collector usually gets to first, give `None`.
fn moment(call: &Call, namespace: &str) -> Option<String> {
    let by_helm = call.header("user-agent") != "quittance";
    let path = call.path.split('?').next()?.replace(namespace, "NS");
    (by_helm || call.is_change() && call.action != "DELETE pods")
        .then(|| format!("{} {path}", call.action))
}

/// Helm's reads count too. One changes nothing, so only its first occurrence is a case.
#[test]
fn a_tracked_helm_install() {
    let undisturbed = with_helm();
    let (seen, namespace) = (Arc::new(Mutex::new(Vec::new())), undisturbed.name.clone());
    let log = seen.clone();
    undisturbed.proxy.rule(move |call| {
        log.lock().unwrap().extend(moment(call, &namespace).map(|it| (it, call.is_change())));
        None
    });
    undisturbed.quittance("run --id r").exits(0);
    let (mut counts, mut cases) = (BTreeMap::new(), Vec::new());
    for (request, changes) in seen.lock().unwrap().iter() {
        let nth = *counts.entry(request.clone()).and_modify(|it| *it += 1).or_insert(0);
        let kills = [(changes | (nth == 0), Fault::KillBefore), (*changes, Fault::KillAfter)];
        for (_, kill) in kills.into_iter().filter(|(wanted, _)| *wanted) {
            cases.extend(
                ["resume", "teardown"].map(|next| (request.clone(), nth, kill.clone(), next)),
            );
        }
    }
    assert!(counts.contains_key("PATCH namespaces /api/v1/namespaces/NS-own"), "{counts:?}");
    each_at_once(cases, |(request, nth, kill, next)| {
        let sandbox = with_helm();
        let case = format!(
            "{next} after {request} ({nth}, applied: {})",
            matches!(kill, Fault::KillAfter)
        );
        let namespace = sandbox.name.clone();
        sandbox.proxy.on(
            move |call| moment(call, &namespace).as_ref() == Some(&request),
            nth..nth + 1,
            kill,
        );
        let code = sandbox.quittance("run --id r").code;
        // Helm has no need to watch a hook that has ended by the time of its first look.
        assert!(code.is_none() || code == Some(0) && case.contains("WATCH"), "{case}: {code:?}");
        if next == "teardown" {
            sandbox.shell("rm -r *.yaml chart").exits(0);
        }
        let ran = sandbox.quittance(&format!("{next} r"));
        assert_eq!(ran.code, Some(0), "{case}: {ran}");
        assert_clean(&sandbox, "r");
        for path in
            ["/api/v1/namespaces/NS-own", "/apis/rbac.authorization.k8s.io/v1/clusterroles/NS"]
        {
            assert_eq!(sandbox.cluster.get(&sandbox.fill(path)), None, "{case}");
        }
    });
}

/// The revision updates a stack, an object and a Helm release, replaces a Job, and prunes.
#[test]
fn a_revision() {
    let prepare = || {
        let sandbox = sandbox(&[]);
        write_shop(&sandbox, "request_timeout: 3s", true);
        sandbox.quittance("up shop --var v=1").exits(0);
        write_shop(&sandbox, "request_timeout: 3s", false);
        sandbox.proxy.forget();
        sandbox
    };
    let is_write = |call: &Call| {
        call.is_change() && call.action != "DELETE pods" && !call.path.contains("dryRun=All")
    };
    let undisturbed = prepare();
    let count = Arc::new(Mutex::new(0));
    let seen = count.clone();
    undisturbed.proxy.rule(move |call| {
        *seen.lock().unwrap() += i32::from(is_write(call));
        None
    });
    undisturbed.quittance("up shop --var v=2").exits(0);
    for change in
        ["ExecuteChangeSet", "DELETE jobs", "POST secrets", "DELETE configmaps", "DeleteStack"]
    {
        assert!(undisturbed.proxy.count(change) > 0, "{change}");
    }
    let moments = (0..*count.lock().unwrap())
        .flat_map(|nth| [(nth, Fault::KillBefore), (nth, Fault::KillAfter)]);
    // After each kill come the same files, newer ones, or the end.
    let cases =
        moments.flat_map(|moment| [Some("2"), Some("3"), None].map(|next| (moment.clone(), next)));
    each_at_once(cases, |((nth, kill), next)| {
        let sandbox = prepare();
        let case =
            format!("{next:?} after write {nth} (applied: {})", matches!(kill, Fault::KillAfter));
        sandbox.proxy.on(is_write, nth..nth + 1, kill);
        sandbox.quittance("up shop --var v=2").was_killed();
        if let Some(v) = next {
            let ran = sandbox.quittance(&format!("up shop --var v={v}"));
            assert_eq!(ran.code, Some(0), "{case}: {ran}");
            println!("{case}");
            assert_shop(&sandbox, "shop-1", v, false);
        }
        let ran = sandbox.shell("rm -r *.yaml chart; quittance down shop");
        assert_eq!(ran.code, Some(0), "{case}: {ran}");
        assert_clean(&sandbox, "shop-1");
    });
}
