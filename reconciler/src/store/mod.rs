//! The one place that accepts a run's appends: a folder, or a shared table.

mod rebuild;
pub(crate) mod table;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use quittance_ledger::{
    Chain, Entry, Evidence, FileStorage, Folder, Head, Home, Journal, Registered, Registration,
    RunState, Storage, digest, evidence, salvage_id,
};
use quittance_replay::{Archive, DEFAULT_LEDGER, Run};
use tokio::task::spawn_blocking;

pub use self::rebuild::RebuiltRegister;
use self::table::{Lease, Table};
use crate::Error;
use crate::executor::Log;

pub(crate) struct Store {
    folder: Folder,
    table: Option<Table>,
}

/// The right to write one run, until it is released or the process ends.
pub(crate) struct RunLock {
    storage: Option<Box<dyn Storage>>,
    lease: Option<Arc<Lease>>,
    /// The run so far, or `None` if it is new or has not been read.
    pub run: Option<Run>,
    pub registered: bool,
    /// The previous writer, if its lease ran out without being released.
    pub taken_from: Option<String>,
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}

pub(crate) fn require_run_id(run: &str) -> Result<(), Error> {
    match quittance_ledger::is_run_id(run) {
        true => Ok(()),
        false => {
            Err(Error::Input(format!("`{run}` is not a run id; `quittance list` shows the runs")))
        }
    }
}

impl Store {
    pub async fn open(root: &Path, table: Option<&str>) -> Result<Self, Error> {
        let table = match table {
            Some(table) => Some(Table::connect(table).await?),
            None => None,
        };
        Ok(Self { folder: Folder::new(root), table })
    }

    pub fn home(&self) -> Home {
        self.table.as_ref().map_or(Home::Folder, Table::home)
    }

    pub fn table(&self) -> Option<&Table> {
        self.table.as_ref()
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Reads the folder's register as far as it is sound, so that damage to one entry
    /// does not stop a teardown.
    fn local_register(&self) -> Result<Option<quittance_ledger::Register>, Error> {
        Ok(Archive::new(self.folder.root()).sound_register()?.0)
    }

    /// Fails if nothing can be registered. A table's writers do not depend on its earlier entries.
    pub fn require_sound_register(&self) -> Result<(), Error> {
        if self.table.is_some() {
            return Ok(());
        }
        Archive::new(self.folder.root()).sound_register()?.1.map_or(Ok(()), |it| Err(it.into()))
    }

    fn require_own_folder(&self) -> Result<(), Error> {
        let Some(Home::Table(arn)) = self.local_register()?.map(|register| register.home) else {
            return Ok(());
        };
        let root = self.folder.root().display();
        Err(Error::Input(format!(
            "{root} is a read-only copy of a table; add `--table {arn}`, or pick another `--ledger`"
        )))
    }

    /// Says whether another run has taken over the damaged `run`.
    pub async fn is_salvaged(&self, run: &str) -> Result<bool, Error> {
        Ok(self.registered(&salvage_id(run)).await?.is_some())
    }

    /// Returns all that is left of a journal, without verifying it.
    pub async fn journal_bytes(&self, run: &str) -> Result<Vec<u8>, Error> {
        match &self.table {
            Some(table) => table.all_bytes(&format!("run#{run}"), 0).await,
            None => rebuild::read_or_empty(&self.folder.journal_path(run)),
        }
    }

    /// Says what is wrong with the journal in `bytes` itself, if anything.
    pub fn damage_in(
        &self,
        run: &str,
        bytes: &[u8],
        registered: Option<&Registered>,
    ) -> Result<Option<String>, Error> {
        let verified = match &self.table {
            Some(table) => table.verify(run, bytes, registered),
            None => quittance_replay::replay(Path::new(run), bytes, registered, |_, _| {}),
        };
        match verified {
            Ok(found) => {
                Ok((found.state.opening.run != run).then(|| "it holds another run".into()))
            }
            Err(quittance_replay::Error::Broken(damage)) => Ok(Some(damage)),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn registered(&self, run: &str) -> Result<Option<Registered>, Error> {
        match &self.table {
            Some(table) => table.registered(run).await,
            None => Ok(self.local_register()?.and_then(|mut register| register.runs.remove(run))),
        }
    }

    /// Says whether a run has this id. A crash can leave one that is not registered.
    pub async fn has(&self, run: &str) -> Result<bool, Error> {
        Ok(match &self.table {
            Some(_) => self.registered(run).await?.is_some() || self.find(run).await?.is_some(),
            None => self.folder.journal_path(run).exists() || self.registered(run).await?.is_some(),
        })
    }

    /// Reads and verifies a run. Returns `None` if it has not been opened.
    pub async fn find(&self, run: &str) -> Result<Option<Run>, Error> {
        require_run_id(run)?;
        if let Some(table) = &self.table {
            return table.load(run, &self.folder).await;
        }
        if !self.folder.journal_path(run).exists() && self.registered(run).await?.is_none() {
            return Ok(None);
        }
        let (archive, run) = (Archive::new(self.folder.root()), run.to_owned());
        blocking(move || Ok(Some(archive.load_despite_register(&run)?))).await
    }

    pub async fn load(&self, run: &str) -> Result<Run, Error> {
        self.find(run).await?.ok_or_else(|| self.no_such_run(run))
    }

    /// The table or folder, as shown to the user.
    pub fn name(&self) -> String {
        match self.table {
            Some(_) => self.home().to_string(),
            None => self.folder.root().display().to_string(),
        }
    }

    pub fn no_such_run(&self, run: &str) -> Error {
        let home = self.name();
        Error::Input(format!("there is no run {run} in {home}; `quittance list` shows the runs"))
    }

    /// Becomes the run's one writer, without reading it.
    pub async fn lock(&self, run: &str) -> Result<RunLock, Error> {
        let (storage, lease, taken_from): (Box<dyn Storage>, _, _) = match &self.table {
            Some(table) => {
                let (lease, taken_from) = table.lease(run).await?;
                (Box::new(table.storage(run)), Some(Arc::new(lease)), taken_from)
            }
            None => {
                self.require_own_folder()?;
                let (folder, run) = (self.folder.clone(), run.to_owned());
                (Box::new(blocking(move || hold_in_folder(&folder, &run)).await?), None, None)
            }
        };
        Ok(RunLock { storage: Some(storage), lease, run: None, registered: false, taken_from })
    }

    pub async fn lock_and_load(&self, run: &str) -> Result<RunLock, Error> {
        let mut lock = self.lock(run).await?;
        let read = async {
            let found = self.find(run).await?;
            if let Some(found) = &found {
                self.require_home(run, &found.state.opening.home).await?;
            }
            Ok::<_, Error>((found, self.registered(run).await?.is_some()))
        };
        let failure = match read.await {
            Ok(found) => {
                (lock.run, lock.registered) = found;
                return Ok(lock);
            }
            Err(error) => error,
        };
        lock.release().await;
        Err(failure)
    }

    /// Whether a run that opened in `home` can be appended to here. AWS restores a table under a
    /// new name, so any table that holds such a run is its home or a restored copy of that.
    pub fn can_be_home(&self, home: &Home) -> bool {
        self.table.is_some() == matches!(home, Home::Table(_))
    }

    async fn require_home(&self, run: &str, home: &Home) -> Result<(), Error> {
        match (&self.table, home) {
            (Some(table), Home::Table(original)) if *home != self.home() => {
                table.require_superseded(original, run).await
            }
            _ if self.can_be_home(home) => Ok(()),
            _ => Err(Error::Input(format!(
                "the home of run {run} is {home}, and only that accepts appends"
            ))),
        }
    }

    pub async fn register(&self, registration: Registration) -> Result<(), Error> {
        if let Some(table) = &self.table {
            return table.register(registration).await;
        }
        let folder = self.folder.clone();
        let appended = blocking(move || Ok(folder.append_to_register(registration)?)).await;
        appended.or_else(|error| self.require_sound_register().and(Err(error)))
    }

    pub async fn children(&self, parent: &str) -> Result<Vec<(String, Registered)>, Error> {
        if let Some(table) = &self.table {
            return table.children(parent).await;
        }
        // A damaged register is refused, since a child's entry may lie beyond the damage.
        self.require_sound_register()?;
        let runs = self.local_register()?.into_iter().flat_map(|register| register.runs);
        Ok(runs.filter(|(_, run)| run.parent.as_ref().is_some_and(|it| it.run == parent)).collect())
    }

    /// Returns the id of each registered run under its unique id, which is the value of its marks.
    pub async fn ids_by_mark(&self) -> Result<Evidence, Error> {
        let register = match &self.table {
            Some(table) => table.whole_register().await?,
            None => self.local_register()?,
        };
        // A salvage has the marks of the run that it took over, and its id sorts after that one's.
        let runs = register.into_iter().flat_map(|register| register.runs);
        Ok(evidence(runs.map(|(id, run)| (run.uid, id))))
    }

    /// Lists the runs that are not known to be closed, without replaying any closed run.
    pub async fn open_runs(&self) -> Result<Vec<String>, Error> {
        if let Some(table) = &self.table {
            return table.open_runs().await;
        }
        let runs = self.local_register()?.map(|register| register.runs).unwrap_or_default();
        let closed = |id: &String| {
            let run = runs
                .get(id)
                .filter(|run| run.summary.as_ref().is_some_and(|it| it.state == RunState::Closed));
            // A later proof that crashed may have reopened it, so the journal must
            // end at that head.
            run.and_then(|run| run.heads.last()).is_some_and(|head| self.folder.ends_at(id, head))
        };
        let ids: std::collections::BTreeSet<_> =
            self.folder.run_ids()?.into_iter().chain(runs.keys().cloned()).collect();
        Ok(ids.into_iter().filter(|id| !closed(id)).collect())
    }

    pub async fn is_live(&self, run: &str) -> Result<bool, Error> {
        match &self.table {
            Some(table) => table.is_live(run).await,
            None => Ok(self.folder.is_live(run)),
        }
    }
}

impl RunLock {
    /// Moves a torn tail out of the way, and returns its size and digest.
    pub fn set_aside_torn_tail(&mut self, folder: &Folder) -> Result<Option<(u64, String)>, Error> {
        let (Some(Run { torn: Some(torn), state, .. }), Some(storage)) =
            (&self.run, &mut self.storage)
        else {
            return Ok(None);
        };
        let path = folder.journal_path(&state.opening.run);
        let bytes = std::fs::read(&path)
            .map_err(|error| Error::Ledger(format!("cannot read {}: {error}", path.display())))?;
        let tail = bytes.get(torn.offset as usize..).unwrap_or_default();
        storage.set_aside(torn.offset, tail)?;
        Ok(Some((tail.len() as u64, digest(tail))))
    }

    pub fn log(&mut self, chain: Chain) -> Result<Arc<dyn Log>, Error> {
        let storage = self
            .storage
            .take()
            .ok_or_else(|| Error::Internal("a run is opened for writing twice".into()))?;
        Ok(Arc::new(JournalLog {
            journal: Arc::new(Journal::new(chain, storage)),
            lease: self.lease.clone(),
        }))
    }

    pub async fn release(self) {
        if let Some(lease) = self.lease {
            lease.release().await;
        }
    }
}

struct JournalLog {
    journal: Arc<Journal>,
    lease: Option<Arc<Lease>>,
}

#[async_trait]
impl Log for JournalLog {
    fn append(&self, entry: &Entry) -> Result<Head, Error> {
        Ok(self.journal.append(entry)?)
    }

    async fn sync(&self, seq: u64) -> Result<(), Error> {
        let journal = self.journal.clone();
        blocking(move || Ok(journal.sync(seq)?)).await
    }

    fn can_tear(&self) -> bool {
        self.lease.is_none()
    }

    async fn lost(&self) -> Error {
        match &self.lease {
            Some(lease) => lease.lost().await,
            None => std::future::pending().await,
        }
    }
}

/// Makes the default ledger's folder, unless it is there. That lies in a checkout, where git would
/// commit a log, or commit a journal and later roll it back.
pub(crate) fn hide_from_git(root: &Path) -> std::io::Result<()> {
    if !root.ends_with(DEFAULT_LEDGER) || root.exists() {
        return Ok(());
    }
    quittance_ledger::private_folder().create(root)?;
    std::fs::write(root.join(".gitignore"), "*\n")?;
    std::fs::File::open(root.join(".."))?.sync_all()
}

fn hold_in_folder(folder: &Folder, run: &str) -> Result<FileStorage, Error> {
    let root = folder.root();
    hide_from_git(root)
        .map_err(|error| Error::Ledger(format!("cannot create {}: {error}", root.display())))?;
    Ok(folder.hold_run(run)?)
}
