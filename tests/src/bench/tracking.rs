//! What the gateway adds to a Helm install.

use quittance_lab::{Lab, Sandbox};

use super::cluster::with_chart;
use super::{race, seconds, target};

const OBJECTS: usize = 1000;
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
}
