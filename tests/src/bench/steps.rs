//! Long chains of steps. The loop plans again after each event, so this is where it could square.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use quittance_lab::{Lab, Sandbox};

use super::{race, target};

const KINDS: [(&str, &str); 2] = [
    ("command", "command: {run: [/bin/true]}"),
    ("kubernetes", "kubernetes: {manifests: [INDEX.yaml], namespace: NS}"),
];

pub fn measure(lab: &Lab, sandbox: &Sandbox) {
    sandbox.set("KUBECONFIG", &lab.kubeconfig.to_string_lossy());
    for index in 0..1000 {
        let manifest = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{index}}}}}");
        sandbox.write(&format!("{index}.yaml"), &manifest);
    }
    for (kind, work) in KINDS {
        let chain = |work: &str, count: usize| {
            let step = |index| {
                format!("  - {{id: sINDEX, {work}}}\n").replace("INDEX", &format!("{index}"))
            };
            let steps: String = (0..count).map(step).collect();
            sandbox.write("quittance.yaml", &format!("name: bench\nsteps:\n{steps}"));
            cpu_seconds(|| _ = sandbox.shell("rm -rf .quittance; quittance run").exits(0))
        };
        println!("CPU time of {kind} steps, one after another");
        let [few, many] = race([
            ("quittance run, 100", &mut || chain(work, 100)),
            ("quittance run, 1,000", &mut || chain(work, 1000)),
        ]);
        target("1,000 against 100", many / few, ..=15.0);
        if kind == "command" {
            let [tracked, untracked] = race([
                ("1,000 with no option set", &mut || chain(work, 1000)),
                ("1,000 with `track: false`", &mut || {
                    chain("command: {run: [/bin/true], track: false}", 1000)
                }),
            ]);
            target("tracked against untracked", tracked / untracked, ..=1.5);
        }
    }
}

/// The user and system time of the processes that `work` waits for.
fn cpu_seconds(work: impl FnOnce()) -> f64 {
    let spent = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("the kernel keeps count");
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
    };
    let before = spent();
    work();
    spent() - before
}
