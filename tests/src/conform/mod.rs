//! `cargo lab conform`: checks our assumptions about AWS against an account.
//!
//! The checks are a command step of a run that is pinned to the account. So whatever they make has
//! the run's marks, and Quittance removes it however they end.

mod checks;
mod cli;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
pub use checks::check_all;
use serde_json::json;

/// Runs the checks through `quittance`, and returns its exit code. `lab` is the program whose
/// `conform-checks` makes them, and `folder` takes the run file and the ledger.
pub fn run(
    mut quittance: Command,
    lab: &Path,
    folder: &Path,
    account: &str,
    region: &str,
) -> Result<i32> {
    ensure!(
        account.len() == 12 && account.bytes().all(|it| it.is_ascii_digit()),
        "an account id is twelve digits"
    );
    // The checks are of AWS itself, so no gateway stands between.
    let step = json!({"run": [lab, "conform-checks"], "env": {"AWS_REGION": region}, "purge": true, "track": ["kubernetes"]});
    let run_file = json!({
        "name": "conform",
        "aws": {"account": account, "regions": [region]},
        "steps": [{"id": "checks", "timeout": "1h", "command": step}],
    });
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("quittance.yaml"), run_file.to_string())?;
    let ended = quittance
        .arg("run")
        .current_dir(folder)
        .env_remove("QUITTANCE_TABLE")
        .env_remove("QUITTANCE_LEDGER")
        .status();
    ended?.code().context("a signal ended the run; `quittance resume --all` finishes it")
}
