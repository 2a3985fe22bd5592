//! What the gateway adds to a Helm install, and to a suite that makes and deletes objects in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use quittance_lab::{Lab, Sandbox};

use super::cluster::with_chart;
use super::{race, seconds, target};

const OBJECTS: usize = 1000;
const PAIRS: usize = 500;
const CHURN: &str = "for i in $(seq PAIRS); do kubectl create configmap c$i && kubectl delete configmap c$i --wait=false; done";
const INSTALL: &str = "helm -n NS install c chart";

pub fn measure(lab: &Lab, new_sandbox: impl Fn() -> Sandbox) {
    let timed = |track: bool, line: &str| {
        let sandbox = with_chart(lab, new_sandbox(), OBJECTS);
        let step = format!("{{id: app, command: {{run: {INSTALL}, track: {track}}}}}");
        sandbox.write(
            "quittance.yaml",
            &format!("{{name: bench, clusters: {{main: {{}}}}, steps: [{step}]}}"),
        );
        let time = seconds(|| sandbox.shell(line).exits(0));
        // Helm's own record is there too.
        assert_eq!(sandbox.cluster.contents(&sandbox.name).len(), OBJECTS + 1);
        sandbox.cluster.delete(&sandbox.fill("/api/v1/namespaces/NS/configmaps"));
        time
    };
    println!("Install a chart of 1,000 ConfigMaps");
    let [tracked, untracked, alone] = race([
        ("quittance run --keep, tracked", &mut || timed(true, "quittance run --keep")),
        ("quittance run --keep, untracked", &mut || timed(false, "quittance run --keep")),
        ("helm install by itself", &mut || timed(false, INSTALL)),
    ]);
    target("tracked against untracked", tracked / untracked, ..=1.2);
    target("tracked against Helm by itself", tracked / alone, ..=1.2);

    println!("Create and delete a ConfigMap {PAIRS} times, in a run with no option set");
    for (names, script) in
        [("one name", CHURN.replace("c$i", "c")), ("a new name each time", CHURN.into())]
    {
        let sandbox = new_sandbox();
        sandbox.write("churn.sh", &script.replace("PAIRS", &PAIRS.to_string()));
        sandbox.write(
            "quittance.yaml",
            "{name: bench, steps: [{id: app, command: {run: sh churn.sh}}]}",
        );
        let requests = Arc::new(AtomicUsize::new(0));
        let counted = requests.clone();
        sandbox.proxy.rule(move |call| {
            counted.fetch_add(
                usize::from(!call.header("user-agent").starts_with("kubectl")),
                Ordering::Relaxed,
            );
            None
        });
        let time = seconds(|| sandbox.quittance("run").exits(0));
        assert_eq!(sandbox.proxy.count("DELETE configmaps"), PAIRS);
        let requests = requests.load(Ordering::Relaxed);
        println!("  {names:44} {time:8.3} s, {requests} requests of our own");
        target("our requests for each pair", requests as f64 / PAIRS as f64, ..=3.0);
    }
}
