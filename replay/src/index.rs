//! The sled index: a cache of what each journal folds to, for queries across runs.
//!
//! sled can lose or spoil records without saying so. Every value therefore carries a checksum and
//! the state of the file that it came from, and whatever is missing or stale is folded again.
//!
//! Version 0.34 also does not fsync in `flush` on Linux, and admits one process at a time. So it
//! is never the record, and a process that writes a run never touches it.

use std::fs::{self, DirEntry, File};
use std::panic::{AssertUnwindSafe, catch_unwind};

use foldhash::{HashMap, HashMapExt};
use quittance_ledger::{Head, PublicKey, Summary, private_folder};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::names::aliases;
use crate::owner::Owner;
use crate::{Archive, Error, RunStanding, Standing, State, replay};

/// Runs are grouped, because a few large values load much faster than one for each run.
const SHARDS: u32 = 16;

/// A small value that follows from one run's state, and so can be cached.
pub(crate) trait Extract: Serialize + DeserializeOwned + Send {
    /// Part of the cache's key, so it must change whenever the extract's meaning does.
    const NAME: &str;

    fn of(state: &State) -> Self;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing {
    pub head: Head,
    pub summary: Summary,
    pub approval_keys: Vec<PublicKey>,
    pub not_seen: Vec<String>,
    pub owner: Owner,
    pub owned: usize,
    pub staying: u64,
    pub was_cut_off: bool,
    pub is_a_scan: bool,
    pub is_stuck_pruning: bool,
}

impl Extract for Listing {
    const NAME: &str = "listing-4";

    fn of(state: &State) -> Self {
        let approval_keys = state.approvals().map(|it| it.key.clone()).collect();
        let owned = state
            .resources
            .iter()
            .filter(|it| it.standing == Standing::Owned && !it.is_bookkeeping());
        Self {
            head: state.head,
            summary: state.summary(),
            approval_keys,
            not_seen: crate::coverage::limits_of_the_verdict(state),
            owner: Owner::of(state),
            owned: owned.count(),
            staying: state.staying().count() as u64,
            was_cut_off: state.was_cut_off(),
            is_a_scan: state.is_a_scan(),
            is_stuck_pruning: state.standing() == RunStanding::StuckPruning,
        }
    }
}

/// A hash of every name that a run held. Hashes can collide, so a match only says which journal is
/// worth reading.
#[derive(Serialize, Deserialize)]
pub(crate) struct Names(Vec<u32>);

impl Names {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut hashes: Vec<_> = names.map(|name| crc32fast::hash(name.as_bytes())).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }

    pub fn overlap(&self, others: &Self) -> bool {
        others.0.iter().any(|hash| self.0.binary_search(hash).is_ok())
    }
}

impl Extract for Names {
    const NAME: &str = "names-2";

    fn of(state: &State) -> Self {
        Self::new(state.resources.iter().flat_map(aliases).chain([&*state.opening.uid]))
    }
}

/// What shows whether a file has changed.
type FileState = (u64, u64, i64, i64);
type Shard<T> = HashMap<String, (FileState, T)>;
type Extracts<T> = Vec<(String, Result<T, Error>)>;

impl Archive {
    /// The extract of every journal in the folder, in no order.
    pub(crate) fn extracts<T: Extract>(&self) -> Result<Extracts<T>, Error> {
        let (journals, database) = rayon::join(|| self.folder.journals(), || self.open_index());
        let mut shards: Vec<Vec<_>> = (0..SHARDS).map(|_| Vec::new()).collect();
        for journal in journals.map_err(|error| Error::Broken(error.to_string()))? {
            shards[(crc32fast::hash(journal.0.as_bytes()) % SHARDS) as usize].push(journal);
        }
        let shards = shards.into_par_iter().enumerate();
        Ok(shards
            .flat_map_iter(|(shard, journals)| {
                self.refresh_shard(database.as_ref(), shard, journals)
            })
            .collect())
    }

    fn refresh_shard<T: Extract>(
        &self,
        database: Option<&sled::Db>,
        shard: usize,
        journals: Vec<(String, DirEntry)>,
    ) -> Extracts<T> {
        let key = format!("{}/{shard}", T::NAME);
        let mut cached: Shard<T> = database.and_then(|db| load(db, &key)).unwrap_or_default();
        let (mut current, mut failed, mut stale) =
            (Shard::with_capacity(journals.len()), Vec::new(), false);
        for (id, journal) in journals {
            let broken = |error| Error::broken(&journal.path(), error);
            // Asking through the open folder spares the kernel a walk of the whole path.
            let file = journal
                .metadata()
                .and_then(|it| if it.is_symlink() { journal.path().metadata() } else { Ok(it) });
            let entry = file.map_err(broken).and_then(|file| {
                let file_state = state_of(&file);
                if let Some(hit) = cached.remove(&id).filter(|(seen, _)| *seen == file_state) {
                    return Ok(hit);
                }
                stale = true;
                let file = File::open(journal.path()).map_err(broken)?;
                Ok((file_state, T::of(&replay(&journal.path(), file, None, |_, _| {})?.state)))
            });
            match entry {
                Ok(entry) => _ = current.insert(id, entry),
                Err(error) => failed.push((id, Err(error))),
            }
        }
        if let Some(database) = database.filter(|_| stale) {
            store(database, &key, &current);
        }
        current.into_iter().map(|(id, (_, extract))| (id, Ok(extract))).chain(failed).collect()
    }

    fn open_index(&self) -> Option<sled::Db> {
        let path = self.folder.root().join("index");
        if !path.is_dir() {
            private_folder().recursive(false).create(&path).ok()?;
        }
        let config = sled::Config::new().path(path).cache_capacity(64 << 20).flush_every_ms(None);
        best_effort(|| config.open().ok())
    }
}

/// A copy can keep a file's time of modification, but not its inode and time of change.
#[cfg(unix)]
fn state_of(file: &fs::Metadata) -> FileState {
    use std::os::unix::fs::MetadataExt;
    (file.len(), file.ino(), file.ctime(), file.ctime_nsec())
}

#[cfg(windows)]
fn state_of(file: &fs::Metadata) -> FileState {
    use std::os::windows::fs::MetadataExt;
    (file.len(), file.creation_time(), file.last_write_time() as i64, 0)
}

fn load<T: Extract>(database: &sled::Db, key: &str) -> Option<Shard<T>> {
    let value = best_effort(|| database.get(key).ok()?)?;
    let (checksum, bytes) = value.split_first_chunk()?;
    (u32::from_le_bytes(*checksum) == crc32fast::hash(bytes)).then_some(())?;
    Some(bincode::serde::borrow_decode_from_slice(bytes, bincode::config::legacy()).ok()?.0)
}

fn store<T: Extract>(database: &sled::Db, key: &str, shard: &Shard<T>) {
    best_effort(|| {
        let bytes = bincode::serde::encode_to_vec(shard, bincode::config::legacy()).ok()?;
        database.insert(key, [&crc32fast::hash(&bytes).to_le_bytes()[..], &bytes].concat()).ok()?;
        database.flush().ok()
    });
}

/// Turns a panic into `None`, because sled panics on some damage and the journals give the same
/// answer without it.
fn best_effort<T>(call: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(call)).ok().flatten()
}
