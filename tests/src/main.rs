//! `cargo lab`: the commands for working on Quittance.

mod bench;
mod catalog;
mod demo;
mod fuzz;

use anyhow::Result;
use clap::Parser;
use quittance_lab::{Lab, Sandbox, cargo_build, checkout, conform, pack, tool};

/// An AWS emulator and a Kubernetes control plane on loopback
#[derive(Parser)]
#[command(name = "cargo lab", bin_name = "cargo lab")]
enum Command {
    /// Deploy to both clouds with a script, kill the run half way, and clean up after it
    Demo,
    /// Start the lab, and keep it up until Ctrl-C
    Up,
    /// Measure the speed targets beside their peers
    Bench(bench::Options),
    /// Regenerate the catalog's data, its table of types and its permissions file
    Catalog,
    /// Build for release, and write an archive, a wheel and their checksums to target/dist
    Dist,
    /// Fuzz our own parsers with libFuzzer, which needs a C++ compiler
    Fuzz {
        #[arg(default_values = fuzz::TARGETS, value_parser = fuzz::TARGETS)]
        targets: Vec<String>,
        /// For each target
        #[arg(long, default_value_t = 120)]
        seconds: u32,
    },
    /// Check our assumptions, the checked types and the gateway in a sandbox account of yours
    Conform(conform::Options),
    /// The command step of `conform`
    #[command(hide = true)]
    ConformChecks,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Demo => demo::run(),
        Command::Catalog => catalog::regenerate(),
        Command::Dist => dist(),
        Command::Fuzz { targets, seconds } => fuzz::run(&targets, seconds),
        Command::Up => up(),
        Command::Bench(options) => bench::run(&options),
        Command::Conform(options) => check_account(&options),
        Command::ConformChecks => conform::check_all(),
    }
}

fn dist() -> Result<()> {
    let out = checkout().join("target/dist");
    let binaries = cargo_build(&["--release", "--locked", "--workspace", "--bins"]);
    // An earlier version's wheel would be released too.
    out.exists().then(|| std::fs::remove_dir_all(&out)).transpose()?;
    pack(&binaries, &out);
    Ok(())
}

fn check_account(options: &conform::Options) -> Result<()> {
    let build = || cargo_build(&["--workspace", "--bin", "quittance"]).0.join("quittance");
    std::process::exit(options.check(&options.quittance.clone().unwrap_or_else(build))?)
}

/// The lab installs and starts while the product builds.
fn quick_start() -> (Lab, Sandbox) {
    let starting = std::thread::spawn(|| (Lab::start(), tool("awscli")).0);
    let binaries = cargo_build(&["--workspace", "--bin", "quittance"]);
    let lab = starting.join().expect("the lab starts");
    let sandbox = Sandbox::new(&lab, &binaries);
    sandbox.add_tools("awscli");
    (lab, sandbox)
}

fn up() -> Result<()> {
    let (lab, sandbox) = quick_start();
    sandbox.add_tools("helm");
    let mut environment = sandbox.environment();
    environment.retain(|name, _| !["HOME", "TMPDIR"].contains(&name.as_str()));
    let search_path =
        environment.remove("PATH").unwrap_or_default().replace(":/usr/bin:/bin", ":$PATH");
    println!(
        "# The lab is up until Ctrl-C. In another shell:\nunset AWS_PROFILE AWS_SESSION_TOKEN\nexport PATH=\"{search_path}\""
    );
    environment.iter().for_each(|(name, value)| println!("export {name}='{value}'"));
    println!("# Then try: quittance run -- docs/examples/deploy.sh");
    Ok(tokio::runtime::Runtime::new()?.block_on(tokio::signal::ctrl_c()).inspect(|()| drop(lab))?)
}
