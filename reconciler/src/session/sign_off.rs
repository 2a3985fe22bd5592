//! Signing off a run: first on the record, and then as a bundle.

use std::path::{Path, PathBuf};

use quittance_ledger::{Consent, Event, Home, Purpose, Statement, is_run_id};
use quittance_replay::{Archive, Needs, require_fit_for_sign_off, write_bundle};

use super::{Quittance, Signer};
use crate::Error;

impl Quittance {
    /// Records the sign-off of a run that passed clean, and writes its bundle into `out`. Returns
    /// the envelope's path. A copy of a run cannot be written to, so it only gets a bundle.
    pub async fn sign_off(
        &self,
        run: &str,
        Signer { name, ticket }: &Signer,
        out: &Path,
    ) -> Result<PathBuf, Error> {
        let key = self.required_key("a sign-off")?;
        let archive = self.archive(Needs::Everything).await?;
        require_fit_for_sign_off(&archive, run)?;
        quittance_ledger::private_folder()
            .create(out)
            .map_err(|error| Error::Input(format!("{}: {error}", out.display())))?;
        if self.can_write_to(&archive, run).await? {
            let recorded = self.attest(run, Purpose::Approve, |state| {
                // Another writer may have come between the check and the lock.
                state.objection_to_sign_off().map_or(Ok(()), |why| Err(Error::Input(why)))?;
                let statement =
                    Statement::sign_off(&state.opening.uid, &state.head.hash, name, ticket);
                Ok(vec![Event::SignedOff(Consent::new(name, ticket, key.sign(&statement)?).into())])
            });
            recorded.await?;
        } else {
            self.observer.note(
                "this is only a copy of the run, so the sign-off is NOT ON THE RECORD and `audit` will not count it",
            );
        }
        Ok(write_bundle(&self.archive(Needs::Everything).await?, run, key, (name, ticket), out)?)
    }

    async fn can_write_to(&self, archive: &Archive, run: &str) -> Result<bool, Error> {
        let store = self.store().await?;
        let file = std::fs::File::options().append(true).open(store.folder().journal_path(run));
        let home = archive.load(run)?.state.opening.home;
        Ok(is_run_id(run) && store.can_be_home(&home) && (home != Home::Folder || file.is_ok()))
    }
}
