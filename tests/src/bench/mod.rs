//! The speed targets, each beside its peer in the same run. `docs/performance.md` has the figures.

mod appends;
mod audit;
mod aws_tracking;
mod calls;
mod cluster;
mod crowded;
mod ledger;
mod one_line;
mod readiness;
mod revisions;
mod stacks;
mod steps;
mod tracking;
mod upload;

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use quittance_lab::{Lab, Sandbox, cargo_build};

const ROUNDS: usize = 3;

#[derive(Args)]
pub struct Options {
    /// [default: all]
    only: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    Objects,
    Crowded,
    Readiness,
    Tracking,
    Aws,
    Upload,
    Revisions,
    Stacks,
    Calls,
    Steps,
    OneLine,
    Verify,
    Audit,
    Appends,
    Who,
}

pub fn run(options: &Options) -> Result<()> {
    let binaries = cargo_build(&["--release", "--workspace", "--bins"]);
    // Appends and bare requests are measured in this process, so it must be optimised too.
    if cfg!(debug_assertions) {
        let status = Command::new(binaries.0.join("quittance-lab"))
            .args(std::env::args_os().skip(1))
            .status()?;
        ensure!(status.success(), "the benchmark failed");
        return Ok(());
    }
    let wanted = |part| options.only.is_empty() || options.only.contains(&part);
    if [
        Part::Objects,
        Part::Crowded,
        Part::Readiness,
        Part::Tracking,
        Part::Aws,
        Part::Upload,
        Part::Revisions,
        Part::Stacks,
        Part::Calls,
        Part::Steps,
        Part::OneLine,
    ]
    .into_iter()
    .any(wanted)
    {
        let lab = Lab::start();
        wanted(Part::Objects)
            .then(|| cluster::measure(&lab, || Sandbox::new(&lab, &binaries)))
            .transpose()?;
        wanted(Part::Crowded).then(|| crowded::measure(&lab, &binaries));
        wanted(Part::Readiness).then(|| readiness::measure(&Sandbox::new(&lab, &binaries)));
        wanted(Part::Tracking).then(|| tracking::measure(&lab, || Sandbox::new(&lab, &binaries)));
        wanted(Part::Aws)
            .then(|| aws_tracking::measure(|| Sandbox::new(&lab, &binaries)))
            .transpose()?;
        wanted(Part::Upload)
            .then(|| upload::measure(&Sandbox::new(&lab, &binaries)))
            .transpose()?;
        wanted(Part::Revisions).then(|| revisions::measure(&lab, || Sandbox::new(&lab, &binaries)));
        wanted(Part::Stacks).then(|| stacks::measure(&lab, &Sandbox::new(&lab, &binaries)));
        wanted(Part::Calls).then(|| calls::measure(|| Sandbox::new(&lab, &binaries)));
        wanted(Part::OneLine).then(|| one_line::measure(&Sandbox::new(&lab, &binaries)));
        wanted(Part::Steps).then(|| steps::measure(&lab, &Sandbox::new(&lab, &binaries)));
    }
    wanted(Part::Appends).then(appends::measure).transpose()?;
    wanted(Part::Audit).then(|| audit::measure(&binaries)).transpose()?;
    if wanted(Part::Verify) || wanted(Part::Who) {
        ledger::reads(&binaries, wanted(Part::Verify), wanted(Part::Who))?;
    }
    Ok(())
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// Takes turns between the contenders, so that a slow spell hits them alike. Returns their medians.
fn race<const N: usize>(mut contenders: [(&str, &mut dyn FnMut() -> f64); N]) -> [f64; N] {
    let rounds: Vec<_> =
        (0..ROUNDS).map(|_| contenders.each_mut().map(|(_, measure)| measure())).collect();
    std::array::from_fn(|index| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort_by(f64::total_cmp);
        println!(
            "  {:44} {:8.3} s  ({:.3} to {:.3})",
            contenders[index].0,
            times[ROUNDS / 2],
            times[0],
            times[ROUNDS - 1]
        );
        times[ROUNDS / 2]
    })
}

fn target(what: &str, ratio: f64, wanted: impl std::ops::RangeBounds<f64> + std::fmt::Debug) {
    println!(
        "  => {what}: {ratio:.2} (target {wanted:?}: {})",
        if wanted.contains(&ratio) { "met" } else { "MISSED" }
    );
}

/// Runs `command` to its end, and returns its peak memory in MB.
fn peak_megabytes(command: &mut Command) -> Result<f64> {
    let mut child =
        command.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn()?;
    let mut peak = 0.0;
    while child.try_wait()?.is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok()
        });
        peak = kilobytes.map_or(peak, |it| it / 1000.0);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    ensure!(child.wait()?.success(), "{command:?} failed");
    Ok(peak)
}
