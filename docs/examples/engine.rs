//! A workflow engine that chooses its steps as it goes: `engine SCOPE.yaml RUN_ID COMMAND...`
//!
//! Whatever each shell command creates with the marks in `LABELS` or `TAGS` is torn down at the end.

use std::error::Error;
use std::process::Command;

use quittance::{Quittance, RunOptions, Verdict};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [scope, run, commands @ ..] = &arguments[..] else {
        return Err("give a scope file and a run id".into());
    };
    let quittance = Quittance::new(".quittance");
    let mut options = RunOptions::new(scope);
    options.id = Some(run.clone());
    quittance.open(&options).await?;

    for (index, command) in commands.iter().enumerate() {
        let step = format!("step-{index}");
        let marks = quittance
            .claim(run, &step)
            .await?
            .map_err(|_| "the last attempt is not proven gone")?;
        let environment = [("LABELS", marks.labels), ("TAGS", marks.tags)];
        let passed = Command::new("sh").args(["-c", command]).envs(environment).status()?.success();
        quittance.finish(run, &step, passed).await?;
    }

    match quittance.teardown(run).await?.verdict {
        Some(Verdict::Clean) => Ok(()),
        verdict => Err(format!("the verdict is {verdict:?}").into()),
    }
}
