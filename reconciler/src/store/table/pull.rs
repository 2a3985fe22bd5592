//! Copies a table into a folder, where the read-only commands and auditors can use it.
//!
//! Damage is copied and reported like the rest, so that one damaged run hides no other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use futures::{StreamExt, TryStreamExt};
use quittance_ledger::{Folder, Home, Register, Registered, RunState, Storage};
use quittance_replay::{Archive, Needs};

use super::register::REGISTER;
use super::{Table, number_in};
use crate::Error;
use crate::store::rebuild::{damage_of, read_or_empty};

const CONCURRENT_PULLS: usize = 16;

/// A chain as read from the table.
struct Pulled {
    bytes: Vec<u8>,
    /// How many of the bytes the local copy already has.
    known: usize,
    /// Why the bytes are not the whole chain, if they are not.
    damage: Option<String>,
}

/// Yields `run` and then its ancestors. A run is pulled with its children, which its sign-off
/// covers, and with its ancestors, which vouch for its key.
fn lineage<'a>(
    runs: &'a BTreeMap<String, Registered>,
    run: &'a str,
) -> impl Iterator<Item = &'a str> {
    let parent = move |run: &&str| Some(runs.get(*run)?.parent.as_ref()?.run.as_str());
    std::iter::successors(Some(run), parent).take(runs.len())
}

impl Table {
    /// Brings the register, and the journals that are needed, up to date.
    pub async fn pull(&self, folder: &Folder, needs: Needs<'_>) -> Result<Archive, Error> {
        let mut storage = folder.hold_register()?;
        let (register, register_damage) = self.pull_register(folder, &mut storage).await?;
        let mut runs = register.map(|register| register.runs).unwrap_or_default();
        if register_damage.is_some() {
            for run in self.open_runs().await? {
                runs.entry(run).or_default();
            }
        }
        let wanted = runs.iter().filter(|(id, run)| match needs {
            Needs::Nothing => false,
            Needs::Run(wanted) => {
                lineage(&runs, id).any(|it| it == wanted)
                    || lineage(&runs, wanted).any(|it| it == *id)
            }
            // A summary has the names of approvers, and only the journal has their keys.
            Needs::OpenRuns => (run.summary.as_ref())
                .is_none_or(|it| it.state != RunState::Closed || !it.approvals.is_empty()),
            Needs::Everything => true,
        });
        let pulls = wanted.map(|(id, registered)| async move {
            let registered = Some(registered).filter(|it| !it.uid.is_empty());
            Ok::<_, Error>((id, self.pull_run(folder, id, registered).await?))
        });
        let pulls = futures::stream::iter(pulls.collect::<Vec<_>>()).buffered(CONCURRENT_PULLS);
        let (mut live, mut damaged) = (BTreeSet::new(), BTreeMap::new());
        for (id, pulled) in pulls.try_collect::<Vec<_>>().await? {
            match pulled {
                Ok(is_live) => live.extend(is_live.then(|| id.clone())),
                Err(damage) => _ = damaged.insert(id.clone(), damage),
            }
        }
        Ok(Archive::new(folder.root()).with_live_runs(live).with_damage(damaged, register_damage))
    }

    /// Returns the sound part of the register, and what is wrong with the rest.
    async fn pull_register(
        &self,
        folder: &Folder,
        storage: &mut quittance_ledger::FileStorage,
    ) -> Result<(Option<Register>, Option<String>), Error> {
        let path = folder.register_path();
        let (copy, copy_damage) = Archive::new(folder.root()).sound_register()?;
        let start = self.register_start().await?;
        let is_ours = match &copy {
            Some(copy) => {
                copy.home == self.home()
                    || copy.home != Home::Folder
                        && Some(&copy.home) == self.founder(start).await?.as_ref()
            }
            None => copy_damage.is_none() && folder.run_ids()?.is_empty(),
        };
        if !is_ours {
            let root = folder.root().display();
            return Err(Error::Input(format!(
                "{root} holds another ledger, and a table's copy never mixes with one; pick another `--ledger`"
            )));
        }
        let known = read_or_empty(&path)?;
        let mut pulled = self.extend(REGISTER, start, &path, known.clone()).await?;
        let outdated = pulled.damage.is_some() && (start > 0 || copy_damage.is_some());
        if outdated {
            pulled = self.extend(REGISTER, start, &path, Vec::new()).await?;
        }
        let (register, damage) = match Register::read_sound_part(&pulled.bytes[..]) {
            _ if pulled.bytes.is_empty() => (None, None),
            Ok((register, damage)) => {
                let damage = damage.or(register.torn.clone()).map(|it| it.to_string());
                (Some(register), damage)
            }
            Err(error) => (None, Some(damage_of(error, &pulled.bytes)?)),
        };
        let damage = damage.map(|it| format!("the register in the table {}: {it}", self.name));
        let damage = pulled.damage.take().or(damage);
        // Nothing is copied unless the register names a table, or the folder would pass for
        // another ledger from then on.
        match register.as_ref().filter(|register| register.home != Home::Folder) {
            None => damage.clone().map_or(Ok(()), |it| {
                Err(Error::Ledger(format!("{it}; {}", quittance_replay::REBUILD_ADVICE)))
            })?,
            Some(_) if outdated && pulled.bytes != known => storage.replace(&pulled.bytes)?,
            Some(_) if outdated => {}
            Some(_) => append(storage, &pulled)?,
        }
        Ok((register, damage))
    }

    /// Returns whether the run is live, or else what is wrong with it.
    async fn pull_run(
        &self,
        folder: &Folder,
        id: &str,
        registered: Option<&Registered>,
    ) -> Result<Result<bool, String>, Error> {
        let path = folder.journal_path(id);
        let pulled = self.extend(&format!("run#{id}"), 0, &path, read_or_empty(&path)?).await?;
        append(&mut folder.hold_run(id)?, &pulled)?;
        Ok(match (pulled.damage, self.verify(id, &pulled.bytes, registered)) {
            (Some(damage), _) => Err(damage),
            (None, Err(quittance_replay::Error::Broken(damage))) => Err(damage),
            (None, Ok(run)) if run.state.run_state(true) == RunState::Running => {
                Ok(self.is_live(id).await?)
            }
            // A newer version's journal is not reported here, since reading its copy
            // gives the same error.
            (None, _) => Ok(false),
        })
    }

    /// Adds to the `bytes` of a copy the rest of the chain that begins at `start`.
    async fn extend(
        &self,
        partition: &str,
        start: u64,
        path: &Path,
        mut bytes: Vec<u8>,
    ) -> Result<Pulled, Error> {
        let known = bytes.len();
        // Only the last item in common is compared, since it ends in a hash of all
        // that came before.
        let overlap = match known {
            0 => start,
            _ => self
                .last_before(partition, start + known as u64)
                .await
                .map_err(|fault| self.failure(fault))?
                .map_or(start, |it| number_in(&it, "sk").max(start)),
        };
        let (stored, gap) = self.chain(partition, overlap).await?;
        let fresh = stored.strip_prefix(&bytes[(overlap - start) as usize..]);
        let damage = gap.or_else(|| fresh.is_none().then(|| self.disagreement(path)));
        bytes.extend(fresh.unwrap_or_default());
        Ok(Pulled { bytes, known, damage })
    }
}

fn append(storage: &mut impl Storage, Pulled { bytes, known, .. }: &Pulled) -> Result<(), Error> {
    if *known < bytes.len() {
        storage.commit(*known as u64, &[bytes[*known..].to_vec()])?;
    }
    Ok(())
}
