//! Why a command could not do its work, and the exit code for it.

use crate::cloud::{Class, Fault};

/// A command could not do its work. The text includes every cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is wrong, or preflight refused it. Nothing was changed.
    #[error("{0}")]
    Input(String),
    /// The ledger does not verify or cannot be written.
    #[error("{0}")]
    Ledger(String),
    /// The run is locked: another process has its lock file or its lease.
    #[error("another process holds the run; `quittance status` shows what it is doing")]
    Locked,
    /// The ledger is intact, and a control of the policy failed.
    #[error("{0}")]
    Policy(String),
    /// Quittance broke one of its own rules, and stopped.
    #[error("a bug in Quittance stopped the run, which can be resumed or torn down: {0}")]
    Internal(String),
}

impl Error {
    /// Returns the code that the command line exits with.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Ledger(_) | Self::Internal(_) => 4,
            Self::Locked => 5,
            Self::Policy(_) => 7,
        }
    }
}

impl From<quittance_ledger::Error> for Error {
    fn from(error: quittance_ledger::Error) -> Self {
        match error {
            quittance_ledger::Error::Locked => Self::Locked,
            quittance_ledger::Error::Key { .. } | quittance_ledger::Error::Signing(_) => {
                Self::Input(error.to_string())
            }
            other => Self::Ledger(other.to_string()),
        }
    }
}

impl From<quittance_replay::Error> for Error {
    fn from(error: quittance_replay::Error) -> Self {
        match error {
            quittance_replay::Error::Broken(cause) | quittance_replay::Error::Newer(cause) => {
                Self::Ledger(cause)
            }
            quittance_replay::Error::Policy(cause) => Self::Policy(cause),
            other => Self::Input(other.to_string()),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let class = if matches!(error, Error::Locked) { Class::Conflict } else { Class::Invalid };
        Self::caused_by(class, "", error)
    }
}
