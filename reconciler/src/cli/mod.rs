//! Turns arguments into calls, and results into output and an exit code.

mod args;
mod connected;
mod exit_code;
mod flags;
mod help;
mod init;
mod output;
mod progress;
mod review;
mod screen;
mod signals;
mod types;
mod waits;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::FromArgMatches;
use quittance_ledger::RunState;
use quittance_replay::{Archive, History, Needs, ReadOptions, Style, printable};
use serde_json::json;

use self::args::{Cli, Command};
use self::connected::Connected;
use self::exit_code::{INTERRUPTED, exit_code, partial_code, standing_code, verdict_code};
use self::flags::{DEFAULT_FILE, Ending, Source, TableAction};
use self::output::Output;
use self::progress::Progress;
use crate::Error;
use crate::session::{Quittance, Reaping, Remedies, RunOptions};

/// Runs the command line, and returns its exit code.
pub fn main() -> ExitCode {
    let Cli { command, options, table } =
        Cli::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    let names_runs = matches!(command, Command::Reap { .. } | Command::Resume { all: true, .. });
    let progress = Progress::start(options.verbose, names_runs);
    if let Ok(filter) = tracing_subscriber::EnvFilter::try_from_default_env() {
        let logger = tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false);
        logger.with_writer(progress.screen.clone()).init();
    }
    let runtime =
        tokio::runtime::Runtime::new().map_err(|error| Error::Internal(error.to_string()));
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(execute(command, &options, table, progress.clone()));
        // A credential plugin that hangs must not keep the process alive.
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        result
    });
    signals::await_announcement();
    let code = result.unwrap_or_else(|error| {
        progress.screen.last_line(&format!("error: {}", printable(&error.to_string())));
        error.exit_code()
    });
    progress.clear();
    signals::pass_on_ctrl_c(code);
    code.into()
}

async fn execute(
    mut command: Command,
    options: &ReadOptions,
    table: Option<String>,
    progress: Arc<Progress>,
) -> Result<u8, Error> {
    // `run -- $UNSET` must not run the run file.
    if matches!(command, Command::Run { .. } | Command::Up { .. })
        && !command.is_one_line()
        && std::env::args_os().any(|it| it == "--")
    {
        return Err(Error::Input("give a command after `--`, or leave that out".into()));
    }
    let out = Output::new(options.style(Style::Brief), command.is_one_line(), progress.clone());
    let mut quittance = Quittance::new(&options.ledger).with_observer(progress.clone());
    quittance = quittance.with_discards(command.discards())?;
    quittance =
        command.teardown_timeout().into_iter().fold(quittance, Quittance::with_teardown_timeout);
    quittance = table.iter().fold(quittance, Quittance::with_table);
    match table.as_deref().map(str::trim) {
        Some("") => {
            return Err(Error::Input(
                "`--table` or QUITTANCE_TABLE is empty; give it a value, or leave it out".into(),
            ));
        }
        None if matches!(command, Command::Reap { .. } | Command::Resume { all: true, .. }) => {
            Archive::new(&options.ledger).require_folder()?
        }
        _ => {}
    }
    let is_a_teardown = matches!(command, Command::Teardown { .. });
    if let Some(run) = command.run_argument() {
        let given = run.clone();
        quittance.resolve(run).await;
        if is_a_teardown && *run != given {
            quittance.refuse_another_projects(&given, Path::new(DEFAULT_FILE)).await?;
        }
    }
    let table = || {
        table
            .as_deref()
            .ok_or_else(|| Error::Input("name the table with `--table` or QUITTANCE_TABLE".into()))
    };
    match command {
        Command::Init { file } => init::run(&file, &out),
        Command::Plan { source, offline } => {
            out.plan(&quittance.plan(&source.options(), offline).await?)
        }
        Command::Up { dry_run: true, .. } if command.is_one_line() => Err(Error::Input(
            "`--dry-run` cannot tell what a command would do; use the tool's own dry run".into(),
        )),
        Command::Up { name, file, vars, dry_run: true, .. } => out.plan(
            &quittance.preview_up(&name, &Source::new(Some(file), None, vars).options()).await?,
        ),
        Command::Teardown { run, step, dry_run: true, .. } => {
            out.preview(&quittance.preview_teardown(&run, step.as_deref()).await?)
        }
        Command::Reap { yes: false, dead, name } => {
            let due = quittance.due(&Reaping { dead, name }).await?;
            let reminder = (!due.is_empty()).then_some("nothing was deleted; add `--yes` for that");
            let code = out.outcomes(due, none_due(dead), |_| 0);
            reminder.into_iter().for_each(|it| progress.line(it));
            code
        }
        Command::Read(command) => {
            let archive = quittance.archive(command.needs()).await?;
            out.print(|stream| command.run(&archive, options, &Connected, stream))
        }
        Command::Table { action: TableAction::Create } => {
            let arn = crate::store::table::create(table()?).await?;
            out.result(&json!({"table": arn}), &arn)
        }
        Command::Table { action: TableAction::Pull } => {
            let table = table()?;
            quittance.archive(Needs::Everything).await?.require_whole()?;
            out.result(
                &json!({"ledger": options.ledger}),
                &format!("{} is up to date with {table}", options.ledger.display()),
            )
        }
        Command::Types { patterns, checked, permissions } => {
            types::list(&patterns, checked, permissions, &out)
        }
        Command::Schema => out.json(&crate::runfile::json_schema()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut help::command(), "quittance", &mut script);
            out.print(|stream| Ok(stream.write_all(&script)?))
        }
        Command::EksToken { cluster, region } => out.json(
            &crate::kube::eks_credential(&cluster, &region)
                .await
                .map_err(|fault| Error::Input(fault.to_string()))?,
        ),
        writing => {
            if options.ledger.starts_with("..") && quittance.table.is_none() {
                progress.line(&format!("using the ledger {}", options.ledger.display()));
            }
            let quittance =
                options.key.iter().try_fold(quittance, |quittance, key| quittance.with_key(key))?;
            signals::listen(quittance.clone(), progress)?;
            write(writing, quittance, &out).await
        }
    }
}

/// Runs one of the commands that append to a run.
async fn write(command: Command, quittance: Quittance, out: &Output) -> Result<u8, Error> {
    match command {
        Command::Run { source, one_line, keep, keep_on_failure, pod_logs, .. } => {
            let quittance = pod_logs.into_iter().fold(quittance, Quittance::with_pod_logs);
            let options =
                one_line.added_to(RunOptions { keep, keep_on_failure, ..source.options() });
            out.status(&quittance.run(&options).await?, exit_code)
        }
        Command::Up { name, file, vars, one_line, pod_logs, .. } => {
            let quittance = pod_logs.into_iter().fold(quittance, Quittance::with_pod_logs);
            let options = one_line.added_to(Source::new(Some(file), None, vars).options());
            let status = quittance.up(&name, &options).await?;
            // Only a signal leaves `up` with the run that it had to close first.
            out.status(&status, |status| {
                if status.state == RunState::Closed { INTERRUPTED } else { exit_code(status) }
            })
        }
        Command::Down { name, if_exists, .. } => {
            if !if_exists {
                quittance.require_environment(&name).await?;
            }
            quittance.refuse_another_projects(&name, Path::new(DEFAULT_FILE)).await?;
            match quittance.down(&name).await? {
                Some(status) => out.status(&status, verdict_code),
                None => out.result(
                    &json!(null),
                    &format!("{name} has no open run in {}", quittance.store().await?.name()),
                ),
            }
        }
        Command::Extend { run, duration } => {
            out.status(&quittance.extend(&run, duration.0).await?, |_| 0)
        }
        Command::Resume { run, file, pod_logs, retry, .. } => {
            match (pod_logs.into_iter().fold(quittance, Quittance::with_pod_logs), run) {
                (quittance, Some(run)) if retry => {
                    out.status(&quittance.retry(&run, file.as_deref()).await?, exit_code)
                }
                (quittance, Some(run)) => {
                    out.status(&quittance.resume(&run, file.as_deref()).await?, exit_code)
                }
                (quittance, None) => out.outcomes(
                    quittance.resume_all().await?,
                    "no run needs resuming",
                    standing_code,
                ),
            }
        }
        Command::Teardown { run, abandon, roles, .. }
            if !abandon.is_empty() || !roles.is_empty() =>
        {
            out.status(
                &quittance.teardown_with(&run, &Remedies { abandon, roles }).await?,
                verdict_code,
            )
        }
        Command::Teardown { run, step: None, .. } => {
            out.status(&quittance.teardown(&run).await?, verdict_code)
        }
        Command::Teardown { run, step: Some(step), .. } => {
            out.status(&quittance.teardown_step(&run, &step).await?, partial_code)
        }
        Command::Prove { subject: Some(run), account: false, .. } => {
            out.status(&quittance.prove(&run).await?, verdict_code)
        }
        Command::Prove { subject, id, vars, .. } => out.status(
            &quittance.prove_account(&Source::new(subject, id, vars).options()).await?,
            verdict_code,
        ),
        Command::Open(source) => out.status(&quittance.open(&source.options()).await?, exit_code),
        Command::Claim { run, step } => match quittance.claim(&run, &step).await? {
            Ok(marks) => {
                let lines = [
                    ("RUN", &marks.run),
                    ("LABELS", &marks.labels),
                    ("TAGS", &marks.tags),
                    ("PARENT", &marks.parent),
                ];
                out.result(
                    &marks,
                    &lines.map(|(name, value)| format!("QUITTANCE_{name}={value}")).join("\n"),
                )
            }
            Err(status) => {
                out.status(&status, |_| if quittance.was_interrupted() { INTERRUPTED } else { 3 })
            }
        },
        Command::Finish { run, step, outcome } => {
            out.status(&quittance.finish(&run, &step, outcome == Ending::Passed).await?, |status| {
                match status.state {
                    RunState::Held | RunState::Closed => 0,
                    _ => exit_code(status),
                }
            })
        }
        Command::Reap { dead, name, .. } => out.outcomes(
            quittance.reap(&Reaping { dead, name }).await?,
            none_due(dead),
            verdict_code,
        ),
        Command::Salvage { run: Some(run), file, vars, .. } => {
            let vars = vars.into_iter().collect();
            let scope = file.map(|file| RunOptions { vars, ..RunOptions::new(file) });
            out.status(&quittance.salvage(&run, scope.as_ref()).await?, verdict_code)
        }
        Command::Salvage { .. } => {
            let rebuilt = quittance.salvage_register().await?;
            let (damage, runs) = (printable(&rebuilt.damage), rebuilt.runs);
            out.result(
                &rebuilt,
                &format!("set the register aside ({damage}); runs in the new one: {runs}"),
            )
        }
        Command::Waive { run, place: Some(place), reason, signer, .. } => out
            .status(&quittance.waive_place(&run, &place, &reason, &signer.signer()).await?, |_| 0),
        Command::Waive { run, resource: Some(resource), reason, signer, .. } => {
            out.status(&quittance.waive(&run, &resource, &reason, &signer.signer()).await?, |_| 0)
        }
        Command::Approve { run, step, signer, expect } => {
            let expect = if expect.is_empty() {
                review::ask(&quittance, &run, &step).await?
            } else {
                expect
            };
            out.status(&quittance.approve(&run, &step, &signer.signer(), &expect).await?, |_| 0)
        }
        Command::Signoff { run, out: folder, signer } => {
            let envelope = quittance.sign_off(&run, &signer.signer(), &folder).await?;
            let History { environment, revision, passed_late, .. } =
                History::of(&Archive::new(&quittance.ledger).load(&run)?.state);
            let of = environment.map(|_| format!("this signs off revision {revision}"));
            let lines = of.into_iter().chain(passed_late.iter().map(ToString::to_string));
            let lines = Vec::from_iter(lines.chain([format!("wrote {}", envelope.display())]));
            let result =
                json!({"envelope": envelope, "revision": revision, "passed_late": passed_late});
            out.result(&result, &lines.join("\n"))
        }
        _ => Err(Error::Internal("this command does not write".into())),
    }
}

fn none_due(with_the_dead: bool) -> &'static str {
    if with_the_dead {
        "no run is due"
    } else {
        "no run is due; `--dead` also takes those whose process has died"
    }
}
