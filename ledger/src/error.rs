//! What can go wrong with stored bytes.

use std::io;
use std::path::PathBuf;

use crate::FORMAT;

/// This says why a journal, the register or a key could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused an operation on a file or folder.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// This verb names the operation, such as `open` or `sync`.
        action: &'static str,
        /// The operation failed on this file or folder.
        path: PathBuf,
        /// The operating system gave this error.
        #[source]
        cause: io::Error,
    },
    /// The source of a [`Reader`](crate::Reader) failed, which says nothing about its bytes.
    #[error("cannot read it: {0}")]
    Read(#[source] io::Error),
    /// The bytes do not start with the header of a `journal` or `register`, whichever is named.
    #[error("byte 0: this is not a Quittance {0}")]
    Foreign(&'static str),
    /// The header names this format, which is not [`FORMAT`].
    #[error(
        "byte 8: it is in format {0}, and this version reads format {FORMAT}; upgrade Quittance"
    )]
    Format(u32),
    /// A frame is incomplete or fails a check.
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// This version cannot understand an event. Its frame is intact, so this is not damage.
    #[error("event {seq} at byte {offset}: it was written by a newer version; upgrade Quittance")]
    Newer {
        /// This is the event's number, counted from 1.
        seq: u64,
        /// The event's frame starts at this byte.
        offset: u64,
    },
    /// An event encodes to this many bytes, which is more than
    /// [`MAX_BODY_BYTES`](crate::MAX_BODY_BYTES).
    #[error("an event of {0} bytes is too large to record")]
    Oversized(usize),
    /// Another process is the run's writer, or has taken the run over from this one.
    #[error("another process holds the run")]
    Held,
    /// An append could not be made durable, for the reason given.
    #[error("the ledger cannot be written: {0}")]
    Unwritable(String),
    /// A key file could be read, but does not hold the right sort of key.
    #[error("{} is not an Ed25519 {expected} in PEM or OpenSSH form; `quittance keygen` makes a pair", path.display())]
    Key {
        /// The key was read from this file.
        path: PathBuf,
        /// This is `public key` or `private key`.
        expected: &'static str,
    },
    /// A key is of the right sort, but cannot be used, for the reason given.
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

/// This describes the first frame of a chain that cannot be accepted.
#[derive(Clone, Debug, thiserror::Error)]
#[error("event {seq} at byte {offset}: {what}")]
pub struct Damage {
    /// This is the frame's number, counted from 1.
    pub seq: u64,
    /// The frame starts at this byte, and all before it is sound.
    pub offset: u64,
    /// This clause says what is wrong with the frame.
    pub what: &'static str,
    /// No commit starts after it, so a crash in the middle of a write could explain it.
    pub in_last_commit: bool,
}
