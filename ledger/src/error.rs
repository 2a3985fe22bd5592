//! What can go wrong with stored bytes.

use std::io;
use std::path::PathBuf;

use crate::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// A verb, such as `open` or `sync`.
        action: &'static str,
        path: PathBuf,
        #[source]
        cause: io::Error,
    },
    /// The source of a [`Reader`](crate::Reader) failed, which says nothing about its bytes.
    #[error("cannot read it: {0}")]
    Read(#[source] io::Error),
    /// The header is not that of a `journal` or `register`, whichever is named.
    #[error("byte 0: this is not a Quittance {0}")]
    Foreign(&'static str),
    /// The header names a format other than [`FORMAT`].
    #[error(
        "byte 8: it is in format {0}, and this version reads format {FORMAT}; upgrade Quittance"
    )]
    Format(u32),
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// An event that this version cannot understand. Its frame is intact, so it is not damage.
    #[error("event {seq} at byte {offset}: it was written by a newer version; upgrade Quittance")]
    Newer {
        /// Counted from 1.
        seq: u64,
        offset: u64,
    },
    #[error("an event of {0} bytes is too large to record")]
    Oversized(usize),
    /// Another process is the run's writer, or has taken the run over from this one.
    #[error("another process holds the run")]
    Locked,
    #[error("the ledger cannot be written: {0}")]
    Unwritable(String),
    #[error("{} is not an Ed25519 {expected} in PEM or OpenSSH form; `quittance keygen` makes a pair", path.display())]
    Key {
        path: PathBuf,
        /// `public key` or `private key`.
        expected: &'static str,
    },
    #[error("cannot sign: {0}")]
    Signing(String),
}

impl Error {
    pub(crate) fn file(
        action: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { action, path: path.into(), cause }
    }
}

/// The first frame of a chain that cannot be accepted.
#[derive(Clone, Debug, thiserror::Error)]
#[error("event {seq} at byte {offset}: {what}")]
pub struct Damage {
    /// Counted from 1.
    pub seq: u64,
    /// Where the frame starts. All before it is sound.
    pub offset: u64,
    pub what: &'static str,
    /// No commit starts after it, so a crash in the middle of a write could explain it.
    pub in_last_commit: bool,
}
