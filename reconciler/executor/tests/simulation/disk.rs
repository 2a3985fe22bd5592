//! A disk under the real journal. It loses what was not synced, and refuses a writer that is behind.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use quittance_executor::Error;
use quittance_executor::Log;
use quittance_ledger::{Chain, Entry, Head, Journal, Storage};

#[derive(Default)]
pub struct Platter {
    pub bytes: Vec<u8>,
    pub synced: usize,
    /// The last commit starts at this byte.
    pub last_commit: usize,
    /// The latest writer had attached, and recorded what it came with, by this byte.
    pub attached: usize,
}

#[derive(Clone, Default)]
pub struct Disk(pub Arc<Mutex<Platter>>);

impl Storage for Disk {
    fn commit(&mut self, offset: u64, frames: &[Vec<u8>]) -> Result<(), quittance_ledger::Error> {
        let Platter { bytes, last_commit, .. } = &mut *self.0.lock().unwrap();
        if offset != bytes.len() as u64 {
            return Err(quittance_ledger::Error::Locked);
        }
        *last_commit = bytes.len();
        bytes.extend(frames.concat());
        Ok(())
    }

    fn set_aside(&mut self, offset: u64, _: &[u8]) -> Result<(), quittance_ledger::Error> {
        let mut platter = self.0.lock().unwrap();
        platter.bytes.truncate(offset as usize);
        platter.synced = offset as usize;
        Ok(())
    }
}

pub struct DiskLog(Journal, Disk);

impl DiskLog {
    pub fn new(chain: Chain, disk: &Disk) -> Arc<Self> {
        Arc::new(Self(Journal::new(chain, Box::new(disk.clone())), disk.clone()))
    }
}

#[async_trait]
impl Log for DiskLog {
    fn append(&self, entry: &Entry) -> Result<Head, Error> {
        Ok(self.0.append(entry)?)
    }

    async fn sync(&self, seq: u64) -> Result<(), Error> {
        self.0.sync(seq)?;
        let written = self.1.0.lock().unwrap().bytes.len();
        // Slow, so that many crashes fall inside a sync.
        tokio::time::sleep(Duration::from_millis(300)).await;
        let mut platter = self.1.0.lock().unwrap();
        platter.synced = platter.synced.max(written);
        Ok(())
    }
}
