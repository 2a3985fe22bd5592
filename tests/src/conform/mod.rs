//! `cargo lab conform`: checks our assumptions, the checked rows and the gateway against an account.
//!
//! The checks are the command steps of two runs that are pinned to the account, so Quittance removes
//! whatever they make, however they end.

mod checks;
mod cli;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
pub use checks::check_all;
use serde_json::{Value, json};

use crate::{checkout, tool};

type Listing = BTreeMap<String, BTreeSet<String>>;

#[derive(clap::Args)]
pub struct Options {
    /// The account's id. Credentials for any other are refused
    #[arg(long, value_parser = account_id)]
    account: String,
    #[arg(long, env = "AWS_REGION")]
    region: String,
    /// Go ahead without asking
    #[arg(long)]
    yes: bool,
    /// Where the run files and the ledger go
    #[arg(long, default_value = "target/conform")]
    folder: PathBuf,
    /// The program to check, in place of a build of this checkout
    #[arg(long)]
    pub quittance: Option<PathBuf>,
}

fn account_id(text: &str) -> Result<String> {
    let is_one = text.len() == 12 && text.bytes().all(|it| it.is_ascii_digit());
    is_one.then(|| text.into()).context("an account id is twelve digits")
}

fn python(script: &str) -> [PathBuf; 3] {
    [tool("catalog").join("python"), "-B".into(), checkout().join("tests/programs").join(script)]
}

impl Options {
    /// Returns the highest of the runs' exit codes, or 3 if a listing shows that something is left.
    pub fn check(&self, quittance: &Path) -> Result<i32> {
        if !self.is_agreed()? {
            println!("Nothing was created.");
            return Ok(2);
        }
        // These checks are of AWS itself, so no gateway stands between.
        let lab = std::env::current_exe()?;
        let step = json!({"run": [lab, "conform-checks"], "purge": true, "track": ["kubernetes"]});
        let assumptions = self.run(quittance, "assumptions", step)?;
        if assumptions > 1 {
            return Ok(assumptions);
        }
        let before = self.listing()?;
        let name = format!("q{}", &quittance_ledger::random_id()[..12]);
        let program = python("aws/conform.py").into_iter().chain(["check".into(), name.into()]);
        let types = self.run(quittance, "types", json!({"run": Vec::from_iter(program)}))?;
        let mut differences = 0;
        for (kind, after) in self.listing()? {
            for id in after.symmetric_difference(&before[&kind]) {
                differences += 1;
                let fate = if after.contains(id) { "is left" } else { "has gone" };
                println!("DOES NOT HOLD: the account is as it was: {kind} {id} {fate}");
            }
        }
        println!("boto3 lists {differences} differences from before, in {} types", before.len());
        Ok(assumptions.max(types).max(if differences > 0 { 3 } else { 0 }))
    }

    fn is_agreed(&self) -> Result<bool> {
        let Self { account, region, .. } = self;
        println!(
            "In account {account} and region {region}, this creates and then deletes four stacks with \
             a queue, a log group, an event bus, a gateway and a bucket, and one or two each of these:"
        );
        print!("{}", self.output_of("aws/conform.py", "plan")?);
        println!(
            "Those with * are billed by time, and the check can take hours. Service-linked roles \
             stay, and so do keys until their scheduled deletion. The ledger is in {}.",
            self.folder.display()
        );
        if self.yes {
            return Ok(true);
        }
        println!("Type yes to go ahead.");
        Ok(std::io::stdin().lines().next().transpose()?.is_some_and(|it| it.trim() == "yes"))
    }

    fn run(&self, quittance: &Path, id: &str, mut step: Value) -> Result<i32> {
        step["env"] = json!({"AWS_REGION": self.region, "AWS_DEFAULT_REGION": self.region});
        let run_file = json!({
            "name": "conform",
            "aws": {"account": self.account, "regions": [self.region]},
            "teardown_timeout": "2h",
            "steps": [{"id": id, "timeout": "6h", "command": step}],
        });
        std::fs::create_dir_all(&self.folder)?;
        let file = format!("{id}.yaml");
        std::fs::write(self.folder.join(&file), run_file.to_string())?;
        let ended = Command::new(quittance)
            .args(["run", &file, "--ledger", ".quittance"])
            .current_dir(&self.folder)
            .env("PATH", format!("{}:{}", tool("awscli").display(), std::env::var("PATH")?))
            .env_remove("QUITTANCE_TABLE")
            .status();
        ended?.code().context("a signal ended the run; `quittance resume --all` finishes it")
    }

    /// By type, what a program that shares no code with the product finds in the account.
    fn listing(&self) -> Result<Listing> {
        Ok(serde_json::from_str(&self.output_of("every_type.py", "list")?)?)
    }

    fn output_of(&self, script: &str, argument: &str) -> Result<String> {
        let [interpreter, arguments @ ..] = python(script);
        let mut command = Command::new(interpreter);
        command.args(arguments).arg(argument).env("AWS_DEFAULT_REGION", &self.region);
        let output = command.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "`{script} {argument}` has failed");
        Ok(String::from_utf8(output.stdout)?)
    }
}
