//! Why a read-only command fails, and the exit code for it.

use std::fmt::Display;
use std::io;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot be met as it was made, for example because it names no known run.
    #[error("{0}")]
    Input(String),
    /// The ledger, or something that vouches for it, does not verify.
    #[error("{0}")]
    Broken(String),
    /// The ledger is intact as far as can be told, and only a newer version can read it.
    #[error("{0}")]
    Newer(String),
    /// The ledger is intact, and a control of the policy failed.
    #[error("{0}")]
    Policy(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    /// Returns 2 for bad input or output, 4 for trouble with the ledger, 7 for a failed control,
    /// and 0 for a closed pipe.
    pub fn exit_code(&self) -> u8 {
        match self {
            // A closed pipe is no failure, since a reader such as `head` has all that it wants.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => 0,
            Self::Input(_) | Self::Output(_) => 2,
            Self::Broken(_) | Self::Newer(_) => 4,
            Self::Policy(_) => 7,
        }
    }

    pub(crate) fn broken(path: &Path, cause: impl Display) -> Self {
        Self::Broken(format!("{}: {cause}", path.display()))
    }

    pub(crate) fn unreadable(path: &Path, cause: quittance_ledger::Error) -> Self {
        match cause {
            quittance_ledger::Error::Newer { .. } => {
                Self::Newer(format!("{}: {cause}", path.display()))
            }
            _ => Self::broken(path, cause),
        }
    }

    pub fn with_advice(self, advice: &str) -> Self {
        match self {
            Self::Broken(damage) => Self::Broken(format!("{damage}; {advice}")),
            other => other,
        }
    }

    pub(crate) fn input(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("{}: {cause}", path.display()))
    }
}
