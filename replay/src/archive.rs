//! A ledger folder, opened for reading.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use quittance_ledger::{Folder, Record, Register, RunState, is_run_id, salvage_id};

use crate::replay::replay_whole_commits;
use crate::{Error, REBUILD_ADVICE, Run, SoundPart, State, replay, salvage_advice};

/// The name of the ledger's folder, unless another is given.
pub const DEFAULT_LEDGER: &str = ".quittance";

/// Reads a ledger. It works on a read-only copy, and while runs are live.
#[derive(Clone, Debug)]
pub struct Archive {
    pub(crate) folder: Folder,
    live: Option<BTreeSet<String>>,
    /// For a pulled copy, what is wrong with the original of each damaged run.
    damaged: BTreeMap<String, String>,
    damaged_register: Option<String>,
}

impl Archive {
    /// Nothing is read yet.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            folder: Folder::new(root),
            live: None,
            damaged: BTreeMap::new(),
            damaged_register: None,
        }
    }

    /// Says which runs are live. A pulled copy needs this, since its writers hold leases elsewhere
    /// and no locks here.
    pub fn with_live_runs(self, live: BTreeSet<String>) -> Self {
        Self { live: Some(live), ..self }
    }

    /// Says what is wrong with the originals of a pulled copy's runs and register.
    pub fn with_damage(self, runs: BTreeMap<String, String>, register: Option<String>) -> Self {
        Self { damaged: runs, damaged_register: register, ..self }
    }

    /// Fails if the register, or a run that was pulled, is damaged.
    pub fn require_whole(&self) -> Result<(), Error> {
        let register = self.register()?;
        let load = |id: &String| self.visit_registered(id, register.as_ref(), |_, _| {}).map(drop);
        self.damaged.keys().try_for_each(load)
    }

    /// Fails if the folder is missing, since a mistyped path would pass for a ledger with no runs.
    pub fn require_folder(&self) -> Result<(), Error> {
        let root = self.folder.root();
        let missing = || {
            Error::Input(format!(
                "there is no ledger at {}; `--ledger` or `--table` picks one",
                root.display()
            ))
        };
        root.exists().then_some(()).ok_or_else(missing)
    }

    /// Replays a run, given by its id or by the path of its journal.
    pub fn load(&self, run: &str) -> Result<Run, Error> {
        self.visit(run, |_, _| {})
    }

    /// Replays the ledger's own run `id`, even if a file has that name too.
    pub fn load_id(&self, id: &str) -> Result<Run, Error> {
        self.visit_registered(id, self.register()?.as_ref(), |_, _| {})
    }

    /// Like [`load_id`](Self::load_id), but uses a damaged register as far as it is sound.
    pub fn load_despite_register(&self, id: &str) -> Result<Run, Error> {
        self.visit_registered(id, self.sound_register()?.0.as_ref(), |_, _| {})
    }

    /// The sound part of a run that does not load, to show beside the `error` that says why.
    pub(crate) fn sound_part(&self, run: &str, error: &Error) -> Option<SoundPart> {
        let path = self.path_of(run);
        let bytes = std::fs::read(&path).ok().filter(|_| matches!(error, Error::Broken(_)))?;
        let register = self.sound_register().ok()?.0;
        let registered = register.as_ref().and_then(|register| register.runs.get(run));
        SoundPart::of(&path, &bytes, registered).ok().filter(|part| !part.records.is_empty())
    }

    pub(crate) fn is_damaged(&self, run: &str) -> bool {
        self.damaged.contains_key(run)
    }

    /// The run's state now, which depends on whether a live process holds it.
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
        // The register is read first, so that a live journal can only be ahead of it.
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
        let run = self
            .read_journal(id, register, visit)
            .map_err(|error| error.with_advice(&salvage_advice(id, is_salvaged(register, id))))?;
        if run.state.has_acted() && register.is_none_or(|it| !it.runs.contains_key(id)) {
            // The register is read again, because a live run may have been registered since. If it
            // is damaged, the run's entry may be in the damaged part.
            let (register, damage) = self.sound_register()?;
            if damage.is_none() && register.is_none_or(|it| !it.runs.contains_key(id)) {
                let path = self.folder.journal_path(id);
                let missing = Error::broken(&path, "the register does not have this run");
                return Err(missing.with_advice(REBUILD_ADVICE));
            }
        }
        Ok(run)
    }

    fn read_journal(
        &self,
        id: &str,
        register: Option<&Register>,
        visit: impl FnMut(&Record, &State),
    ) -> Result<Run, Error> {
        if let Some(damage) = self.damaged.get(id) {
            return Err(Error::Broken(damage.clone()));
        }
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
        let run = replay_whole_commits(&path, file, registered, visit)?;
        if run.state.opening.run != id {
            return Err(Error::broken(
                &path,
                format!("it holds the run {}", run.state.opening.run),
            ));
        }
        Ok(run)
    }

    pub(crate) fn register(&self) -> Result<Option<Register>, Error> {
        let (register, damage) = self.sound_register()?;
        damage.map_or(Ok(register), Err)
    }

    /// Returns the register up to its first damage, and the error for that damage.
    pub fn sound_register(&self) -> Result<(Option<Register>, Option<Error>), Error> {
        use quittance_ledger::Error::{Damaged, Foreign, Format};
        let path = self.folder.register_path();
        let file = match File::open(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok((None, None)),
            opened => opened.map_err(|error| Error::broken(&path, error))?,
        };
        let (register, damage) = match Register::read_sound_part(file) {
            Ok((register, damage)) => (Some(register), damage.map(Damaged)),
            Err(header @ (Foreign(_) | Format(_))) => (None, Some(header)),
            Err(error) => return Err(Error::unreadable(&path, error)),
        };
        let original = self.damaged_register.clone().map(Error::Broken);
        let damage = original.or(damage.map(|it| Error::broken(&path, it)));
        Ok((register, damage.map(|it| it.with_advice(REBUILD_ADVICE))))
    }

    pub(crate) fn run_ids(&self) -> Result<Vec<String>, Error> {
        self.folder.run_ids().map_err(|error| Error::Broken(error.to_string()))
    }

    /// The id of every run that has a journal or is in the register, sorted.
    pub(crate) fn all_runs(&self, register: Option<&Register>) -> Result<Vec<String>, Error> {
        let mut ids = self.run_ids()?;
        ids.extend(register.iter().flat_map(|register| register.runs.keys().cloned()));
        ids.sort();
        ids.dedup();
        Ok(ids)
    }
}

/// Finds the default ledger in the current folder or above, as far as the top of a git checkout.
/// Another user's is passed over, since anyone can put one in a folder such as `/tmp`.
pub(crate) fn nearest_ledger() -> PathBuf {
    let (here, mut path) =
        (std::env::current_dir().unwrap_or_default(), PathBuf::from(DEFAULT_LEDGER));
    for folder in here.ancestors() {
        if path.is_dir() && (folder == here || have_one_owner(&path, &here)) {
            return path;
        } else if folder.join(".git").exists() {
            break;
        }
        path = Path::new("..").join(path);
    }
    DEFAULT_LEDGER.into()
}

#[cfg(unix)]
fn have_one_owner(one: &Path, other: &Path) -> bool {
    let owner =
        |path: &Path| path.metadata().ok().map(|it| std::os::unix::fs::MetadataExt::uid(&it));
    owner(one) == owner(other)
}

#[cfg(windows)]
fn have_one_owner(_: &Path, _: &Path) -> bool {
    true
}

/// Whether another run has taken over `run`, whose damage then only concerns `verify`.
pub(crate) fn is_salvaged(register: Option<&Register>, run: &str) -> bool {
    register.is_some_and(|register| register.runs.contains_key(&salvage_id(run)))
}

/// Replays a lone journal. No register says where it should end, so a torn tail counts as damage.
pub(crate) fn visit_file(path: &Path, visit: impl FnMut(&Record, &State)) -> Result<Run, Error> {
    let not_found = |error| Error::input(path, format!("neither a run id nor a journal: {error}"));
    let run = replay(path, File::open(path).map_err(not_found)?, None, visit)?;
    match &run.torn {
        Some(damage) => Err(Error::broken(path, damage)),
        None => Ok(run),
    }
}
