//! What can go wrong with stored bytes.

use std::io;
use std::path::PathBuf;

use crate::FORMAT;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot read it: {0}")]
    Read(io::Error),
    #[error("byte 0: this is not a Quittance {0}")]
    Foreign(&'static str),
    #[error(
        "byte 8: it is in format {0}, and this version reads format {FORMAT}; upgrade Quittance"
    )]
    Format(u32),
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// The frame is intact, so this is not damage.
    #[error("event {seq} at byte {offset}: it was written by a newer version; upgrade Quittance")]
    Newer { seq: u64, offset: u64 },
    #[error("an event of {0} bytes is too large to record")]
    Oversized(usize),
    #[error("another process holds the run")]
    Held,
    #[error("the ledger cannot be written: {0}")]
    Unwritable(String),
    #[error("{} is not an Ed25519 {expected} in PEM form; `quittance keygen` makes a pair", path.display())]
    Key { path: PathBuf, expected: &'static str },
}

impl Error {
    pub(crate) fn file(
        action: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { action, path: path.into(), cause }
    }
}

/// The first frame that cannot be accepted.
#[derive(Clone, Debug, thiserror::Error)]
#[error("event {seq} at byte {offset}: {what}")]
pub struct Damage {
    pub seq: u64,
    pub offset: u64,
    pub what: &'static str,
    /// No commit starts after it, so a crash in the middle of a write could explain it.
    pub in_last_commit: bool,
}
