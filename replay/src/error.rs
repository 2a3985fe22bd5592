//! Why a read-only command fails, and the exit code for it.

use std::fmt::Display;
use std::io;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request makes no sense.
    #[error("{0}")]
    Input(String),
    /// The ledger, or something that vouches for it, does not verify.
    #[error("{0}")]
    Broken(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    pub fn exit_code(&self) -> u8 {
        match self {
            // A reader such as `head` has all that it wants.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => 0,
            Self::Input(_) | Self::Output(_) => 2,
            Self::Broken(_) => 4,
        }
    }

    pub(crate) fn broken(path: &Path, cause: impl Display) -> Self {
        Self::Broken(format!("{}: {cause}", path.display()))
    }

    pub(crate) fn input(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("{}: {cause}", path.display()))
    }
}
