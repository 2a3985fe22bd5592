//! `audit` of 10,000 signed runs, beside `verify --trust`.

use std::fs;
use std::process::Command;

use anyhow::Result;
use quittance_lab::Binaries;
use quittance_ledger::PrivateKey;

use super::ledger::{Shape, scratch, timed, write_ledger};
use super::{peak_megabytes, race, target};

const POLICY: &str = "
keys: [{name: ci, key: ci.pub, roles: [run]}]
require: [{releases: '*', committed: true, closed_within: 7d}]
";

pub fn measure(binaries: &Binaries) -> Result<()> {
    let (root, key) = (scratch()?, PrivateKey::generate());
    write_ledger(&root.path().join(".quittance"), 10_000, 100, Shape::SignedBy(&key))?;
    fs::write(root.path().join("ci.pub"), key.to_pem_pair().1)?;
    fs::write(root.path().join("policy.yaml"), POLICY)?;
    let command = |arguments: &str| {
        let mut command = Command::new(binaries.0.join("quittance-audit"));
        command.current_dir(root.path()).env_remove("QUITTANCE_LEDGER").args(arguments.split(' '));
        command
    };
    let audit = "audit --policy policy.yaml --sample 25 --seed 1 --out paper";
    println!("Audit 10,000 signed runs of 100 events");
    let [audited, verified] = race([
        ("audit, with its workpaper", &mut || timed(&mut command(audit))),
        ("verify --trust", &mut || timed(&mut command("verify --trust ci.pub"))),
    ]);
    target("times verify --trust", audited / verified, ..=2.0);
    println!("  peak memory: {:.0} MB", peak_megabytes(&mut command(audit))?);
    Ok(())
}
