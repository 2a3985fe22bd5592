//! A ledger folder, opened for reading.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Write, stderr};
use std::path::{Path, PathBuf};

use quittance_ledger::{Folder, Record, Register, RunState, is_run_id};

use crate::{Error, Run, State, replay};

/// Reads a ledger. It works on a read-only copy, and while runs are live.
#[derive(Clone, Debug)]
pub struct Archive {
    pub(crate) folder: Folder,
    live: Option<BTreeSet<String>>,
}

impl Archive {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { folder: Folder::new(root), live: None }
    }

    /// For a pulled copy, whose writers hold leases elsewhere and no locks here.
    pub fn with_live_runs(self, live: BTreeSet<String>) -> Self {
        Self { live: Some(live), ..self }
    }

    /// Says so on standard error, since a mistyped path would pass for a ledger with no runs.
    #[doc(hidden)]
    pub fn warn_if_missing(&self) {
        let root = self.folder.root();
        if !root.exists() {
            let advice = "`--ledger` picks the folder";
            _ = writeln!(stderr(), "note: there is no ledger at {}; {advice}", root.display());
        }
    }

    /// Replays a run, given by its id or by the path of its journal.
    pub fn load(&self, run: &str) -> Result<Run, Error> {
        self.visit(run, |_, _| {})
    }

    /// Replays the ledger's own run `id`, even if a file has that name too.
    pub fn load_id(&self, id: &str) -> Result<Run, Error> {
        self.visit_registered(id, self.register()?.as_ref(), |_, _| {})
    }

    pub fn run_state(&self, state: &State) -> RunState {
        state.run_state(self.is_live(&state.opening.run))
    }

    pub(crate) fn is_live(&self, run: &str) -> bool {
        self.live.as_ref().map_or_else(|| self.folder.is_live(run), |live| live.contains(run))
    }

    pub(crate) fn visit(
        &self,
        run: &str,
        visit: impl FnMut(&Record, &State),
    ) -> Result<Run, Error> {
        if self.names_a_file(run) {
            return visit_file(Path::new(run), visit);
        }
        // The register is read first: a live journal can then only be ahead of it.
        self.visit_registered(run, self.register()?.as_ref(), visit)
    }

    pub(crate) fn names_a_file(&self, run: &str) -> bool {
        !is_run_id(run) || Path::new(run).is_file() && !self.folder.journal_path(run).exists()
    }

    pub(crate) fn path_of(&self, run: &str) -> PathBuf {
        if self.names_a_file(run) { run.into() } else { self.folder.journal_path(run) }
    }

    pub(crate) fn visit_registered(
        &self,
        id: &str,
        register: Option<&Register>,
        visit: impl FnMut(&Record, &State),
    ) -> Result<Run, Error> {
        let path = self.folder.journal_path(id);
        let registered = register.and_then(|register| register.runs.get(id));
        let file = File::open(&path).map_err(|error| match (error.kind(), registered) {
            (std::io::ErrorKind::NotFound, None) => Error::Input(format!(
                "there is no run {id} in {}; `list` shows the runs, and `--ledger` picks the folder",
                self.folder.root().display()
            )),
            (std::io::ErrorKind::NotFound, _) => {
                Error::broken(&path, "the register has this run, but its journal is missing")
            }
            _ => Error::broken(&path, error),
        })?;
        let run = replay(&path, file, registered, visit)?;
        if run.state.opening.run != id {
            return Err(Error::broken(
                &path,
                format!("it holds the run {}", run.state.opening.run),
            ));
        }
        // A crash can come between writing the opening and registering it, but no step can.
        let acted = run.state.rest.is_some_and(|rest| rest != RunState::Interrupted)
            || run.state.steps.iter().any(|step| step.attempt > 0);
        if registered.is_none()
            && acted
            && !self.register()?.is_some_and(|it| it.runs.contains_key(id))
        {
            return Err(Error::broken(&path, "the register does not have this run"));
        }
        Ok(run)
    }

    pub(crate) fn register(&self) -> Result<Option<Register>, Error> {
        self.folder.register().map_err(|error| Error::broken(&self.folder.register_path(), error))
    }

    pub(crate) fn run_ids(&self) -> Result<Vec<String>, Error> {
        self.folder.run_ids().map_err(|error| Error::Broken(error.to_string()))
    }

    /// Every run that has a journal or is in the register, sorted.
    pub(crate) fn all_runs(&self, register: Option<&Register>) -> Result<Vec<String>, Error> {
        let mut ids = self.run_ids()?;
        ids.extend(register.iter().flat_map(|register| register.runs.keys().cloned()));
        ids.sort();
        ids.dedup();
        Ok(ids)
    }
}

/// With no register to say where it should end, a damaged end is damage.
pub(crate) fn visit_file(path: &Path, visit: impl FnMut(&Record, &State)) -> Result<Run, Error> {
    let not_found = |error| Error::input(path, format!("neither a run id nor a journal: {error}"));
    let run = replay(path, File::open(path).map_err(not_found)?, None, visit)?;
    match &run.torn {
        Some(damage) => Err(Error::broken(path, damage)),
        None => Ok(run),
    }
}
