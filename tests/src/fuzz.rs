//! Builds the fuzz targets with coverage, and runs them.

use anyhow::{Result, ensure};
use quittance_lab::{cargo, checkout};

pub const TARGETS: [&str; 5] = ["frames", "references", "gateway", "aws", "logs"];

/// The corpus, and any input that fails, stay in `target/fuzz`.
pub fn run(targets: &[String], seconds: u32) -> Result<()> {
    for target in targets {
        let corpus = checkout().join("target/fuzz").join(target);
        std::fs::create_dir_all(&corpus)?;
        let mut cargo = cargo();
        cargo.env("RUSTC_WORKSPACE_WRAPPER", checkout().join("tests/fuzz/instrument.sh"));
        cargo.env("QUITTANCE_FUZZ", target).current_dir(&corpus);
        cargo.args(["run", "--features", "libfuzzer", "--example", "fuzz", "--"]);
        cargo.args([".", "-max_len=4096", "-timeout=10", "-print_final_stats=1"]);
        ensure!(
            cargo.arg(format!("-max_total_time={seconds}")).status()?.success(),
            "{target} failed"
        );
    }
    Ok(())
}
