//! A ledger on the local file system: its layout, its locks and its durable writes.

use std::fs::{self, DirBuilder, DirEntry, File, TryLockError};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{
    Chain, Entry, Error, Head, Header, Home, Register, Registration, Series, Storage, Time, digest,
    random_id,
};

const REGISTER_LOCK_TRIES: u32 = 2000;
const LOCK_RETRY_PAUSE: Duration = Duration::from_millis(5);
/// Tries before a run counts as held. `is_live` and a child process that is just starting can each
/// hold the lock for a moment.
const RUN_LOCK_TRIES: u32 = 40;

/// A ledger on the local file system: one register, and a journal for each run.
#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    /// Nothing is read or created yet.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn journal_path(&self, run: &str) -> PathBuf {
        self.root.join(format!("runs/{run}.journal"))
    }

    pub fn register_path(&self) -> PathBuf {
        self.root.join("register.journal")
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.root.join(format!("locks/{name}.lock"))
    }

    /// Sorted.
    pub fn run_ids(&self) -> Result<Vec<String>, Error> {
        let mut ids: Vec<_> = self.journals()?.into_iter().map(|(id, _)| id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    /// Each journal's run id and file, in no order.
    pub fn journals(&self) -> Result<Vec<(String, DirEntry)>, Error> {
        let path = self.root.join("runs");
        let entries = match fs::read_dir(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.map_err(Error::file("list", &path))?,
        };
        let mut journals = Vec::new();
        for entry in entries {
            let entry = entry.map_err(|error| Error::file("list", &path)(error))?;
            let name = entry.file_name();
            let id = name.to_str().and_then(|name| name.strip_suffix(".journal"));
            // Hidden files are skipped, because archivers leave `._name` files beside the real
            // ones.
            journals.extend(id.filter(|id| !id.starts_with('.')).map(|id| (id.into(), entry)));
        }
        Ok(journals)
    }

    /// `None` if no run was ever opened here.
    pub fn register(&self) -> Result<Option<Register>, Error> {
        match File::open(self.register_path()) {
            Ok(file) => Register::read(file).map(Some),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::file("open", self.register_path())(error)),
        }
    }

    /// Appends to the register, durably. Writers of different runs take turns.
    pub fn append_to_register(&self, registration: Registration) -> Result<(), Error> {
        let mut storage = self.hold_register()?;
        let mut entries = Vec::new();
        let mut chain = match self.register()? {
            Some(Register { chain, torn: Some(torn), .. }) => {
                let bytes = fs::read(&storage.path).map_err(Error::file("read", &storage.path))?;
                let tail = &bytes[torn.offset as usize..];
                storage.set_aside(torn.offset, tail)?;
                let (bytes, digest) = (tail.len() as u64, digest(tail));
                entries.push(Registration::TailSetAside { bytes, digest });
                chain
            }
            Some(register) => register.chain,
            None => {
                entries.push(Registration::Founded { home: Home::Folder });
                Chain::start(&Header { series: Series::Register, uid: random_id() })
            }
        };
        entries.push(registration);
        for event in entries {
            let offset = chain.end;
            storage.commit(offset, &[chain.extend(&Entry { at: Time::now(), event }, true)?])?;
        }
        Ok(())
    }

    /// Becomes the one writer of `run`, until the result is dropped.
    pub fn hold_run(&self, run: &str) -> Result<FileStorage, Error> {
        self.hold(run, self.journal_path(run), RUN_LOCK_TRIES)
    }

    /// Becomes the one writer of the register, until the result is dropped.
    pub fn hold_register(&self) -> Result<FileStorage, Error> {
        // No run id has an underscore, so this lock's name cannot be a run's.
        match self.hold("_register", self.register_path(), REGISTER_LOCK_TRIES) {
            Err(Error::Locked) => Err(Error::Unwritable("its register stays locked".into())),
            other => other,
        }
    }

    /// Tells whether the journal of `run` has nothing after `head`. It reads only the last hash.
    pub fn ends_at(&self, run: &str, head: &Head) -> bool {
        let mut last = head.hash.0.map(|byte| !byte);
        let read = File::open(self.journal_path(run)).and_then(|mut file| {
            file.seek(SeekFrom::End(-(last.len() as i64)))?;
            file.read_exact(&mut last)
        });
        read.is_ok() && last == head.hash.0
    }

    /// Tells whether a process holds `run` now. It creates nothing.
    pub fn is_live(&self, run: &str) -> bool {
        File::open(self.lock_path(run))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn hold(&self, name: &str, path: PathBuf, tries: u32) -> Result<FileStorage, Error> {
        let lock_path = self.lock_path(name);
        create_folder(parent(&path))?;
        create_folder(parent(&lock_path))?;
        let lock = open_private(&lock_path)?;
        for _ in 0..tries {
            match lock.try_lock() {
                Ok(()) => return Ok(FileStorage { path, file: None, _lock: lock }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY_PAUSE),
                Err(TryLockError::Error(error)) => {
                    return Err(Error::file("lock", lock_path)(error));
                }
            }
        }
        Err(Error::Locked)
    }
}

/// One chain's file, with the lock that makes this process its only writer.
pub struct FileStorage {
    path: PathBuf,
    file: Option<File>,
    _lock: File,
}

impl FileStorage {
    fn file(&mut self) -> Result<&File, Error> {
        let file = self.file.take().map_or_else(|| open_private(&self.path), Ok)?;
        Ok(self.file.insert(file))
    }

    /// Replaces the whole file with `bytes`, and keeps its old bytes in a file beside it.
    pub fn replace(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.path.exists() {
            let old = fs::read(&self.path).map_err(Error::file("read", &self.path))?;
            let kept = self.path.with_extension(format!("damaged-{}", &digest(&old)[..16]));
            write_atomically(&kept, &old)?;
        }
        self.file = None;
        write_atomically(&self.path, bytes)
    }
}

impl Storage for FileStorage {
    fn commit(&mut self, offset: u64, frames: &[Vec<u8>]) -> Result<(), Error> {
        let bytes = frames.concat();
        if offset == 0 {
            return write_atomically(&self.path, &bytes);
        }
        let mut file = self.file()?;
        (file.seek(SeekFrom::Start(offset)))
            .and_then(|_| file.write_all(&bytes))
            .and_then(|()| file.sync_data())
            .map_err(Error::file("write", &self.path))
    }

    fn set_aside(&mut self, offset: u64, tail: &[u8]) -> Result<(), Error> {
        write_atomically(&self.path.with_extension(format!("torn-{}", &digest(tail)[..16])), tail)?;
        let file = self.file()?;
        let cut = file.set_len(offset).and_then(|()| file.sync_all());
        cut.map_err(Error::file("truncate", &self.path))
    }
}

/// Writes a draft and renames it, so that a crash never leaves part of `bytes` under `path`.
fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let draft = path.with_extension("draft");
    let mut file = open_private(&draft)?;
    (file.set_len(0))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&draft, path))
        .map_err(Error::file("write", path))?;
    sync_folder(parent(path))
}

fn open_private(path: &Path) -> Result<File, Error> {
    let mut options = File::options();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    options.mode(0o600);
    options.open(path).map_err(Error::file("open", path))
}

/// On Windows a new folder takes its permissions from the one that it is in.
pub fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true);
    #[cfg(unix)]
    builder.mode(0o700);
    builder
}

fn create_folder(path: &Path) -> Result<(), Error> {
    if path.is_dir() {
        return Ok(());
    }
    create_folder(parent(path))?;
    private_folder().create(path).map_err(Error::file("create", path))?;
    sync_folder(parent(path))
}

fn sync_folder(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|folder| folder.sync_all()).map_err(Error::file("sync", path))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
