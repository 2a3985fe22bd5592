//! Finds the run file of a run that has begun, and checks that its inputs are still the same.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use quittance_ledger::{Evidence, Opening};
use quittance_planner::teardown::cleanup::written_cleanup;
use quittance_replay::{State, Step};

use super::RunOptions;
use crate::drivers::BOOTSTRAP_PIN;
use crate::drivers::Cleanups;
use crate::runfile::{Blueprint, Mistake, OneLine, RUN_FILE};
use crate::secrets::Secrets;

/// Why the run's files cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("the run file {} is gone", .0.display())]
    Gone(PathBuf),
    #[error("{what} has changed since run {run} started")]
    Changed { what: String, run: String },
    #[error(
        "the command of run {0} cannot be repeated from here, since its log, a secret in it or its input is missing"
    )]
    Unlogged(String),
    #[error(
        "run {0} had another command or `--shared`, or its log is not here to show that they are the same"
    )]
    OtherCommand(String),
    #[error(transparent)]
    Mistaken(#[from] Mistake),
}

impl Unusable {
    /// Returns the reason, with advice for someone who wanted the steps to go on.
    pub fn with_advice(&self, run: &str) -> String {
        let mend = match self {
            Self::Gone(_) => "name it with `--file`",
            Self::Unlogged(_) => "give it again to `run --id` on its own machine, or to `up`",
            Self::OtherCommand(_) => "use another id",
            Self::Changed { .. } => "restore it, use another id",
            Self::Mistaken(_) => return self.to_string(),
        };
        format!("{self}; {mend}, or give up with `quittance teardown {run}`")
    }
}

/// Where a run's steps are to be found.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// Where they were when the run opened, or near the current folder.
    Recorded,
    File(&'a Path),
    Command(&'a OneLine),
}

impl<'a> Source<'a> {
    pub fn given(options: &'a RunOptions) -> Self {
        options.command.as_ref().map_or(Self::File(&options.file), Self::Command)
    }
}

impl<'a> From<Option<&'a Path>> for Source<'a> {
    fn from(file: Option<&'a Path>) -> Self {
        file.map_or(Self::Recorded, Self::File)
    }
}

/// Loads the run's steps, and fails if an input has changed since the run opened.
pub(super) fn reload(
    ledger: &Path,
    state: &State,
    source: Source,
    secrets: Arc<Secrets>,
) -> Result<Blueprint, Unusable> {
    let (opening, rules) = (&state.opening, state.opened_under());
    let run = |_: &str| opening.run.clone();
    let blueprint = if opening.is_one_line() {
        let (command, folder) = match source {
            Source::Command(command) => (Some(command.clone()), std::env::current_dir().ok()),
            _ => (OneLine::of(ledger, state, &secrets), Some(PathBuf::from(&opening.run_file))),
        };
        let command = command.ok_or_else(|| Unusable::Unlogged(opening.run.clone()))?;
        let gone = || Mistake(format!("the command's folder {} is gone", opening.run_file));
        let folder = folder.filter(|it| it.is_dir()).ok_or_else(gone)?;
        let command = OneLine { name: Some(opening.name.clone()), ..command };
        Blueprint::of_one_line(&command, &folder, run, secrets, Some((ledger, state)))?
    } else {
        Blueprint::load(&find(opening, source)?, run, &opening.vars, secrets, rules)?
    };
    same_inputs(opening, &blueprint.draft)?;
    Ok(blueprint)
}

/// Reads the cleanups from a run file that can no longer be used whole.
pub(super) fn reload_cleanups(
    state: &State,
    source: Source,
    secrets: Arc<Secrets>,
) -> Option<Cleanups> {
    let written = |step: &Step| Some((step.clone(), written_cleanup(state, step)?.to_owned()));
    let file =
        Blueprint::load_for_cleanups(&find(&state.opening, source).ok()?, &state.opening, secrets)
            .ok()?;
    Some(Cleanups { file, steps: state.steps.iter().filter_map(written).collect() })
}

fn find(opening: &Opening, source: Source) -> Result<PathBuf, Unusable> {
    let recorded = Path::new(&opening.run_file);
    let found = match source {
        Source::File(file) => Some(file),
        _ => std::iter::once(recorded).chain(places_nearby(recorded)).find(|path| path.is_file()),
    };
    found.map(PathBuf::from).ok_or_else(|| Unusable::Gone(recorded.into()))
}

/// Yields where the run file would be if the current folder were a part of another checkout.
pub(super) fn places_nearby(recorded: &Path) -> impl Iterator<Item = &Path> {
    recorded.ancestors().skip(1).filter_map(|checkout| recorded.strip_prefix(checkout).ok())
}

pub(super) fn same_inputs(opening: &Opening, now: &Opening) -> Result<(), Unusable> {
    let differing = |then: &Evidence, now: &Evidence| {
        let names = then.keys().chain(now.keys()).filter(|name| !name.starts_with(BOOTSTRAP_PIN));
        names.into_iter().find(|name| then.get(*name) != now.get(*name)).cloned()
    };
    if opening.is_one_line() && opening.inputs != now.inputs {
        return Err(Unusable::OtherCommand(opening.run.clone()));
    }
    let file = differing(&opening.inputs, &now.inputs)
        .map(|name| if name == RUN_FILE { now.run_file.clone() } else { name });
    match file.or(differing(&opening.vars, &now.vars).map(|name| format!("the variable {name}"))) {
        None => Ok(()),
        Some(what) => Err(Unusable::Changed { what, run: opening.run.clone() }),
    }
}
