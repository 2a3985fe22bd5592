//! A table that was restored from another, whose name its runs and its register still have.

use quittance_ledger::{Home, Register};

use super::register::REGISTER;
use super::{Table, bytes_in};
use crate::Error;

impl Table {
    /// Returns the table in which the register was founded, unless its first entry is damaged.
    pub(super) async fn founder(&self, register_start: u64) -> Result<Option<Home>, Error> {
        let first =
            self.get(REGISTER, register_start).await.map_err(|fault| self.failure(fault))?;
        Ok(first.and_then(|item| Some(Register::read_sound_part(bytes_in(&item)).ok()?.0.home)))
    }

    /// Fails if the `original` has gone on with the run, since this copy may then lack a waiver or
    /// an extension. An original that is gone, inaccessible or damaged is ignored.
    pub async fn require_superseded(&self, original: &str, run: &str) -> Result<(), Error> {
        let (partition, Ok(other)) = (format!("run#{run}"), Self::connect(original).await) else {
            return Ok(());
        };
        let Ok(theirs) = other.all_bytes(&partition, 0).await else { return Ok(()) };
        let is_ahead = !self.all_bytes(&partition, 0).await?.starts_with(&theirs)
            && other.verify(run, &theirs, None).is_ok();
        match is_ahead || other.is_live(run).await.unwrap_or(false) {
            true => Err(Error::Input(format!(
                "this table was restored from {original}, where run {run} has gone on since; finish it there, or delete that table if this one replaces it"
            ))),
            false => Ok(()),
        }
    }
}
