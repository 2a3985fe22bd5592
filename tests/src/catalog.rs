//! `cargo lab catalog`: regenerates all that follows from the catalog's rows.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use quittance_lab::{cargo_build, checkout, tool};

const TABLE_START: &str = "```text\n";

pub fn regenerate() -> Result<()> {
    let generator = checkout().join("reconciler/catalog/generator/generate.py");
    let generated =
        Command::new(tool("catalog").join("python")).arg("-B").arg(generator).status()?;
    ensure!(generated.success(), "the rows do not fit the API models");

    let quittance = cargo_build(&["--workspace", "--bins", "--test", "e2e"]).0.join("quittance");
    let types = |flags: &[&str]| {
        let output = Command::new(&quittance).args(["types", "--checked"]).args(flags).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    fs::write(checkout().join("docs/examples/permissions/types.json"), types(&["--permissions"])?)?;
    let path = checkout().join("reconciler/catalog/TYPES.md");
    let page = fs::read_to_string(&path)?;
    let (prose, _) = page.split_once(TABLE_START).context("TYPES.md has no table")?;
    Ok(fs::write(path, format!("{prose}{TABLE_START}{}```\n", types(&[])?))?)
}
