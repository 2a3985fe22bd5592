//! Copies a table into a folder, where the read-only commands and auditors can use it.

use std::collections::BTreeSet;
use std::path::Path;

use futures::{StreamExt, TryStreamExt};
use quittance_ledger::{Folder, Register, RunState, Storage};
use quittance_replay::{Archive, Needs};

use super::register::REGISTER;
use super::{Table, number_in};
use crate::Error;

const CONCURRENT_PULLS: usize = 16;

impl Table {
    /// Brings the register, and the journals that are needed, up to date.
    pub async fn pull(&self, folder: &Folder, needs: Needs<'_>) -> Result<Archive, Error> {
        let mut storage = folder.hold_register()?;
        let path = folder.register_path();
        let local_runs = folder.run_ids()?;
        if folder
            .register()?
            .map_or(!local_runs.is_empty(), |register| register.home != self.home())
        {
            let root = folder.root().display();
            return Err(Error::Input(format!(
                "{root} holds another ledger, and a table's copy never mixes with one; pick another `--ledger`"
            )));
        }
        let (bytes, known) = self.extend(REGISTER, &path).await?;
        let archive = Archive::new(folder.root());
        if bytes.is_empty() {
            return Ok(archive);
        }
        let broken = |cause: &dyn std::fmt::Display| {
            Error::Ledger(format!("the register in the table {}: {cause}", self.name))
        };
        let register = Register::read(&bytes[..]).map_err(|error| broken(&error))?;
        register.torn.iter().try_for_each(|damage| Err(broken(damage)))?;
        append(&mut storage, &bytes, known)?;
        let wanted = register.runs.iter().filter(|(id, run)| match needs {
            Needs::Nothing => false,
            Needs::Run(wanted) => wanted == *id,
            Needs::OpenRuns => {
                run.summary.as_ref().is_none_or(|summary| summary.state != RunState::Closed)
            }
            Needs::Everything => true,
        });
        let pulls = wanted.map(|(id, registered)| async move {
            let (bytes, known) =
                self.extend(&format!("run#{id}"), &folder.journal_path(id)).await?;
            let stopped = self.verify(id, &bytes, Some(registered))?.state.run_state(true)
                != RunState::Running;
            append(&mut folder.hold_run(id)?, &bytes, known)?;
            Ok::<_, Error>((!stopped && self.is_live(id).await?).then(|| id.clone()))
        });
        let live: Vec<_> = futures::stream::iter(pulls.collect::<Vec<_>>())
            .buffered(CONCURRENT_PULLS)
            .try_collect()
            .await?;
        Ok(archive.with_live_runs(live.into_iter().flatten().collect::<BTreeSet<_>>()))
    }

    /// A chain's bytes, and how many of them the copy at `path` already has.
    async fn extend(&self, partition: &str, path: &Path) -> Result<(Vec<u8>, usize), Error> {
        let mut bytes = match std::fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|error| {
                Error::Ledger(format!("cannot read {}: {error}", path.display()))
            })?,
        };
        let known = bytes.len();
        // The last item in common ends in a hash of all that came before.
        let overlap = match known {
            0 => 0,
            _ => self
                .last_before(partition, known as u64)
                .await
                .map_err(|fault| self.failure(fault))?
                .map_or(0, |it| number_in(&it, "sk")),
        };
        let stored = self.chain(partition, overlap).await?;
        let fresh = stored
            .strip_prefix(&bytes[overlap as usize..])
            .ok_or_else(|| self.disagreement(path))?;
        bytes.extend(fresh);
        Ok((bytes, known))
    }
}

fn append(storage: &mut impl Storage, bytes: &[u8], known: usize) -> Result<(), Error> {
    if known < bytes.len() {
        storage.commit(known as u64, &[bytes[known..].to_vec()])?;
    }
    Ok(())
}
