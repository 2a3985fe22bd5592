//! The arguments of `verify`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use quittance_ledger::PublicKey;

use crate::trust::{AuditInputs, verify};
use crate::{Archive, Error};

#[derive(Args, Clone, Debug)]
pub struct Options {
    /// A run id, or the path of a journal [default: the whole ledger]
    pub(super) run: Option<String>,
    /// Require signatures by this public key; may be repeated
    #[arg(long, value_name = "PUB")]
    pub(super) trust: Vec<PathBuf>,
    /// Require the ledger to extend this checkpoint; may be repeated
    #[arg(long = "checkpoint", value_name = "FILE")]
    pub(super) checkpoints: Vec<PathBuf>,
    /// Check this sign-off bundle
    #[arg(long, value_name = "DIR")]
    pub(super) signoff: Option<PathBuf>,
}

impl Options {
    /// Returns the run, if no other is read.
    pub(super) fn only_run(&self) -> Option<&str> {
        self.run.as_deref().filter(|_| self.checkpoints.is_empty() && self.signoff.is_none())
    }

    pub(super) fn run(
        &self,
        archive: &Archive,
        as_json: bool,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let trusted = self.trust.iter().map(|path| PublicKey::read(path)).collect::<Result<_, _>>();
        let inputs = AuditInputs {
            trusted: trusted.map_err(|error| Error::Input(error.to_string()))?,
            checkpoints: &self.checkpoints,
            signoff: self.signoff.as_deref(),
        };
        verify(archive, self.run.as_deref(), &inputs)?.conclude(out, as_json)
    }
}
