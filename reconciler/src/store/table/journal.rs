//! A run's journal in the table. The condition on each offset decides between two writers.

use std::path::Path;

use quittance_ledger::{Folder, MAX_BODY_BYTES, Registered, Storage, salvage_id};
use quittance_replay::{Error as ReadError, Run, replay, salvage_advice};
use tokio::runtime::Handle;

use super::{Item, Table, bytes_in, chain_item, number_in};
use crate::Error;
use crate::aws::OrFault;
use crate::cloud::{Class, Fault};

pub(crate) struct TableStorage {
    table: Table,
    partition: String,
    runtime: Handle,
}

impl Table {
    pub fn storage(&self, run: &str) -> TableStorage {
        TableStorage {
            table: self.clone(),
            partition: format!("run#{run}"),
            runtime: Handle::current(),
        }
    }

    /// Stores `item` unless its key is taken. Returns false if another writer's bytes are there.
    pub(super) async fn put_once(&self, partition: &str, item: Item) -> Result<bool, Fault> {
        let put = self
            .client
            .put_item()
            .table_name(&self.name)
            .set_item(Some(item.clone()))
            .condition_expression("attribute_not_exists(pk)");
        match self.with_retries(|| async { put.clone().send().await.or_fault() }).await {
            // Our own put, whose reply was lost, fails the condition too.
            Err(fault) if fault.class == Class::Conflict => self.holds(partition, &item).await,
            other => other.map(|_| true),
        }
    }

    pub(super) async fn holds(&self, partition: &str, item: &Item) -> Result<bool, Fault> {
        Ok(self
            .get(partition, number_in(item, "sk"))
            .await?
            .is_some_and(|stored| bytes_in(&stored) == bytes_in(item)))
    }

    /// Returns the bytes of a chain from `offset` up to its first gap, and a
    /// description of that gap.
    pub(super) async fn chain(
        &self,
        partition: &str,
        offset: u64,
    ) -> Result<(Vec<u8>, Option<String>), Error> {
        let mut bytes = Vec::new();
        for item in self.range(partition, offset).await.map_err(|fault| self.failure(fault))? {
            let (expected, table) = (offset + bytes.len() as u64, &self.name);
            if number_in(&item, "sk") != expected {
                let gap = format!(
                    "{partition} in the table {table}: byte {expected}: an item is missing or altered"
                );
                return Ok((bytes, Some(gap)));
            }
            bytes.extend(bytes_in(&item));
        }
        Ok((bytes, None))
    }

    /// Returns the bytes of every item from `offset` on, even if some are missing between them.
    pub async fn all_bytes(&self, partition: &str, offset: u64) -> Result<Vec<u8>, Error> {
        let items = self.range(partition, offset).await.map_err(|fault| self.failure(fault))?;
        Ok(items.iter().flat_map(bytes_in).copied().collect())
    }

    /// Checks a journal from the table as one from a file is checked. A commit here is never torn.
    pub fn verify(
        &self,
        run: &str,
        bytes: &[u8],
        registered: Option<&Registered>,
    ) -> Result<Run, ReadError> {
        let place = format!("run#{run} in the table {}", self.name);
        let verified = replay(Path::new(&place), bytes, registered, |_, _| {})?;
        match &verified.torn {
            Some(damage) => Err(ReadError::Broken(format!("{place}: {damage}"))),
            None if verified.state.opening.run != run => {
                Err(ReadError::Broken(format!("{place}: it holds another run")))
            }
            None => Ok(verified),
        }
    }

    pub async fn load(&self, run: &str, folder: &Folder) -> Result<Option<Run>, Error> {
        // The copy and the register are read first, so the journal can only be ahead of them.
        let copy = std::fs::read(folder.journal_path(run)).ok();
        let registered = self.registered(run).await?;
        let (bytes, gap) = self.chain(&format!("run#{run}"), 0).await?;
        let verified = match gap {
            Some(gap) => Err(ReadError::Broken(gap)),
            None if registered.is_none() && bytes.is_empty() => Ok(None),
            None => self.verify(run, &bytes, registered.as_ref()).map(Some),
        };
        match verified {
            Err(damage) => {
                let salvaged = self.registered(&salvage_id(run)).await?.is_some();
                Err(damage.with_advice(&salvage_advice(run, salvaged)).into())
            }
            Ok(_) if copy.is_some_and(|copy| !bytes.starts_with(&copy)) => {
                Err(Error::Ledger(self.disagreement(&folder.journal_path(run))))
            }
            Ok(run) => Ok(run),
        }
    }

    pub(super) fn disagreement(&self, path: &Path) -> String {
        format!(
            "{} disagrees with the table {}: one was altered, or it is from another ledger; to go by the table, pick an empty `--ledger`",
            path.display(),
            self.name
        )
    }
}

impl Storage for TableStorage {
    fn commit(
        &mut self,
        mut offset: u64,
        mut frames: &[Vec<u8>],
    ) -> Result<(), quittance_ledger::Error> {
        while !frames.is_empty() {
            let mut size = 0;
            let fitting = frames.iter().take_while(|frame| {
                size += frame.len();
                size <= MAX_BODY_BYTES
            });
            let (batch, rest) = frames.split_at(fitting.count().max(1));
            let bytes = batch.concat();
            let stored = self.runtime.block_on(
                self.table.put_once(&self.partition, chain_item(&self.partition, offset, &bytes)),
            );
            if !stored.map_err(|fault| {
                quittance_ledger::Error::Unwritable(self.table.failure(fault).to_string())
            })? {
                return Err(quittance_ledger::Error::Locked);
            }
            (offset, frames) = (offset + bytes.len() as u64, rest);
        }
        Ok(())
    }

    fn set_aside(&mut self, _: u64, _: &[u8]) -> Result<(), quittance_ledger::Error> {
        Err(quittance_ledger::Error::Unwritable("nothing is ever removed from a table".into()))
    }
}
