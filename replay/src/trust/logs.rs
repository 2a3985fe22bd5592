//! Commands' logs, which lie beside the journal that has their digests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use quittance_ledger::{digest, fact, kind};

use crate::{Resource, State};

pub enum Log {
    Intact(Vec<u8>),
    Altered,
    /// A table holds no logs, so this is no sign of tampering.
    Absent,
}

/// The folder that has `logs` in it: the ledger's, or a bundle's.
pub fn root_for(journal: &Path) -> PathBuf {
    let folder = journal.parent().unwrap_or(journal);
    folder.parent().filter(|_| folder.ends_with("runs")).unwrap_or(folder).into()
}

/// The name and digest of the log of a command's processes.
pub fn of(processes: &Resource) -> Option<(&str, &str)> {
    let name = fact::LOG.of(processes).filter(|_| processes.is(kind::PROCESSES))?;
    // A journal is not trusted to name a path outside `logs`.
    let file = name.strip_prefix("logs/")?;
    let is_plain = Path::new(file).file_name().is_some_and(|it| it == file);
    Some((name, fact::LOG_DIGEST.of(processes).filter(|_| is_plain)?))
}

pub fn listed(state: &State) -> BTreeMap<&str, &str> {
    state.resources.iter().filter_map(of).collect()
}

pub fn read(root: &Path, name: &str, expected: &str) -> Log {
    let path = root.join(name);
    match path.is_file().then(|| std::fs::read(&path).ok()).flatten() {
        Some(bytes) if digest(&bytes) == expected => Log::Intact(bytes),
        Some(_) => Log::Altered,
        None => Log::Absent,
    }
}

pub fn altered(root: &Path, name: &str) -> String {
    format!("{} is not the log whose digest the journal has", root.join(name).display())
}
