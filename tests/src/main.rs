//! `cargo lab`: the demo, a lab to try things in, the benchmark, and the checks against an account.

mod bench;

use anyhow::Result;
use clap::Parser;
use quittance_lab::proxy::Fault;
use quittance_lab::{Lab, Sandbox, cargo_build, checkout, conform, tool};

/// An AWS emulator and a Kubernetes control plane on loopback
#[derive(Parser)]
#[command(name = "cargo lab", bin_name = "cargo lab")]
enum Command {
    /// Run an example, kill it half way, resume it, and write its report
    Demo,
    /// Start the lab, and keep it up until Ctrl-C
    Up,
    /// Measure the speed targets beside their peers
    Bench(bench::Options),
    /// Check our assumptions about AWS in a sandbox account, with your own credentials
    Conform {
        /// The account's id. Credentials for any other are refused
        #[arg(long)]
        account: String,
        #[arg(long, env = "AWS_REGION")]
        region: String,
    },
    /// The command step of `conform`
    #[command(hide = true)]
    ConformChecks,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Demo => demo(),
        Command::Up => up(),
        Command::Bench(options) => bench::run(&options),
        Command::Conform { account, region } => check_account(&account, &region),
        Command::ConformChecks => conform::check_all(),
    }
}

fn check_account(account: &str, region: &str) -> Result<()> {
    let binaries = cargo_build(&["--workspace", "--bin", "quittance"]);
    let mut quittance = std::process::Command::new(binaries.0.join("quittance"));
    quittance.env("PATH", format!("{}:{}", tool("awscli").display(), std::env::var("PATH")?));
    let folder = checkout().join("target/conform");
    println!("The run file and the ledger are in {}", folder.display());
    std::process::exit(conform::run(
        quittance,
        &std::env::current_exe()?,
        &folder,
        account,
        region,
    )?)
}

/// The lab installs and starts while the product builds.
fn quick_start() -> (Lab, Sandbox) {
    let starting = std::thread::spawn(Lab::start);
    let binaries = cargo_build(&["--workspace", "--bin", "quittance", "--no-default-features"]);
    let lab = starting.join().expect("the lab starts");
    let sandbox = Sandbox::new(&lab, &binaries);
    (lab, sandbox)
}

fn demo() -> Result<()> {
    let (_lab, sandbox) = quick_start();
    sandbox.copy_example("checkout");
    sandbox.quittance("keygen ci").exits(0);
    sandbox.set("QUITTANCE_KEY", "ci.pem");
    let show = |arguments: &str| {
        println!("\n$ quittance {arguments}");
        let ran = sandbox.quittance(arguments);
        print!("{}{}", ran.stderr, ran.stdout);
        ran
    };
    sandbox.proxy.once("POST deployments", Fault::KillAfter);
    show("run --id rc-42").was_killed();
    println!(
        "(SIGKILL: the cluster has created the Deployment, and Quittance never saw the reply)"
    );
    show("resume rc-42").exits(0);
    show("verify --trust ci.pub").exits(0);
    let left = [sandbox.aws.contents(), sandbox.aws.in_region("us-west-2").contents()].concat();
    let namespace = sandbox.cluster.get("/api/v1/namespaces/checkout-rc-42");
    anyhow::ensure!(
        left.is_empty() && namespace.is_none(),
        "something is left: {left:?} {namespace:?}"
    );
    let report = checkout().join("target/demo/report.html");
    std::fs::create_dir_all(checkout().join("target/demo"))?;
    std::fs::write(&report, sandbox.quittance("report rc-42 --format html").exits(0).stdout)?;
    println!(
        "\nAn independent look at both APIs finds nothing left. The report is {}",
        report.display()
    );
    Ok(())
}

fn up() -> Result<()> {
    let (lab, sandbox) = quick_start();
    let mut environment = sandbox.environment();
    environment.retain(|name, _| !["HOME", "TMPDIR"].contains(&name.as_str()));
    let search_path =
        environment.remove("PATH").unwrap_or_default().replace(":/usr/bin:/bin", ":$PATH");
    println!(
        "# The lab is up until Ctrl-C. In another shell:\nunset AWS_PROFILE AWS_SESSION_TOKEN\nexport PATH=\"{search_path}\""
    );
    environment.iter().for_each(|(name, value)| println!("export {name}='{value}'"));
    println!("# Then try: quittance run docs/examples/checkout/quittance.yaml");
    Ok(tokio::runtime::Runtime::new()?.block_on(tokio::signal::ctrl_c()).inspect(|()| drop(lab))?)
}
