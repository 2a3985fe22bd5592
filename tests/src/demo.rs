//! An unedited script that deploys to both clouds, is killed half way, and is cleaned up after.

use anyhow::{Result, ensure};
use quittance_lab::checkout;
use quittance_lab::proxy::Fault;

pub fn run() -> Result<()> {
    let (_lab, sandbox) = crate::quick_start();
    std::fs::copy(checkout().join("docs/examples/deploy.sh"), sandbox.path("deploy.sh"))?;
    let show = |arguments: &str| {
        println!("\n$ quittance {arguments}");
        let ran = sandbox.quittance(&format!("{arguments} 2>&1"));
        print!("{}", ran.stdout);
        ran
    };
    let look = || {
        let namespace =
            sandbox.cluster.get("/api/v1/namespaces/shop").map(|_| "namespace/shop".into());
        let found = Vec::from_iter(sandbox.aws.contents().into_iter().chain(namespace));
        println!("\n(AWS and the cluster, asked directly, have: {found:?})");
        found
    };
    sandbox.proxy.once("POST deployments", Fault::KillAfter);
    show("run --id demo --name shop -- ./deploy.sh").was_killed();
    println!("(SIGKILL: the Deployment has just been created, and nobody saw the reply)");
    ensure!(look().len() == 3, "the script did not get as far as it should");
    show("list").exits(0);
    show("reap --dead --yes").exits(0);
    ensure!(look().is_empty(), "something is left");

    let report = checkout().join("target/demo/report.html");
    std::fs::create_dir_all(checkout().join("target/demo"))?;
    std::fs::write(&report, sandbox.quittance("report demo --format html").exits(0).stdout)?;
    println!("The report is {}", report.display());
    Ok(())
}
