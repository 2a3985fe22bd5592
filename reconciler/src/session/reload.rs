//! Finds the run file of a run that has begun, and checks that its inputs are still the same.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use quittance_ledger::{Evidence, Opening};
use quittance_planner::teardown::cleanup::written_cleanup;
use quittance_replay::{State, Step};

use crate::drivers::BOOTSTRAP_PIN;
use crate::drivers::Cleanups;
use crate::runfile::{Blueprint, Mistake, RUN_FILE};
use crate::secrets::Secrets;

/// Why the run's files cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("the run file {} is gone", .0.display())]
    Gone(PathBuf),
    #[error("{what} has changed since run {run} started")]
    Changed { what: String, run: String },
    #[error(transparent)]
    Mistaken(#[from] Mistake),
}

impl Unusable {
    /// Returns the reason, with advice for someone who wanted the steps to go on.
    pub fn with_advice(&self, run: &str) -> String {
        let mend = match self {
            Self::Gone(_) => "name it with `--file`",
            Self::Changed { .. } => "restore it, use another id",
            Self::Mistaken(_) => return self.to_string(),
        };
        format!("{self}; {mend}, or give up with `quittance teardown {run}`")
    }
}

/// Loads the run file from `file`, from where it was, or from the current folder. Fails if an input
/// has changed since the run opened.
pub(super) fn reload(
    state: &State,
    file: Option<&Path>,
    secrets: Arc<Secrets>,
) -> Result<Blueprint, Unusable> {
    let (opening, rules) = (&state.opening, state.opened_under());
    let blueprint = Blueprint::load(
        &find(opening, file)?,
        |_| opening.run.clone(),
        &opening.vars,
        secrets,
        rules,
    )?;
    same_inputs(opening, &blueprint.draft)?;
    Ok(blueprint)
}

/// Reads the cleanups from a run file that can no longer be used whole.
pub(super) fn reload_cleanups(
    state: &State,
    file: Option<&Path>,
    secrets: Arc<Secrets>,
) -> Option<Cleanups> {
    let written = |step: &Step| Some((step.clone(), written_cleanup(state, step)?.to_owned()));
    let file =
        Blueprint::load_for_cleanups(&find(&state.opening, file).ok()?, &state.opening, secrets)
            .ok()?;
    Some(Cleanups { file, steps: state.steps.iter().filter_map(written).collect() })
}

fn find(opening: &Opening, file: Option<&Path>) -> Result<PathBuf, Unusable> {
    let recorded = Path::new(&opening.run_file);
    let found = file.or_else(|| {
        std::iter::once(recorded).chain(places_nearby(recorded)).find(|path| path.is_file())
    });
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
    let file = differing(&opening.inputs, &now.inputs)
        .map(|name| if name == RUN_FILE { now.run_file.clone() } else { name });
    match file.or(differing(&opening.vars, &now.vars).map(|name| format!("the variable {name}"))) {
        None => Ok(()),
        Some(what) => Err(Unusable::Changed { what, run: opening.run.clone() }),
    }
}
