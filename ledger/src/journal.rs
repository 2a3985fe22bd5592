//! Appending to a chain, with one sync shared by everyone who is waiting.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::{Chain, Entry, Error, Head};

/// Where a journal's bytes go. Holding one is holding the run.
pub trait Storage: Send {
    /// Stores `frames` at byte `offset`, and returns once they would survive a power cut.
    fn commit(&mut self, offset: u64, frames: &[Vec<u8>]) -> Result<(), Error>;

    /// Moves a torn `tail`, which starts at `offset`, out of the journal without losing it.
    fn set_aside(&mut self, offset: u64, tail: &[u8]) -> Result<(), Error>;
}

/// The writing end of one run's chain. It can be shared between threads.
pub struct Journal {
    queue: Mutex<Queue>,
    committed: Condvar,
}

struct Queue {
    chain: Chain,
    pending: Vec<Vec<u8>>,
    durable_seq: u64,
    durable_end: u64,
    /// Taken by the thread that is committing.
    storage: Option<Box<dyn Storage>>,
    failure: Option<Failure>,
}

/// After a failed sync nobody knows what is on the disk, so the first failure is final.
enum Failure {
    Held,
    Unwritable(String),
}

impl Journal {
    pub fn new(chain: Chain, storage: Box<dyn Storage>) -> Self {
        let queue = Queue {
            pending: Vec::new(),
            durable_seq: chain.head.seq,
            durable_end: chain.end,
            chain,
            storage: Some(storage),
            failure: None,
        };
        Self { queue: Mutex::new(queue), committed: Condvar::new() }
    }

    /// Gives `entry` its place in the chain. It is not durable until [`Journal::sync`] says so.
    pub fn append(&self, entry: &Entry) -> Result<Head, Error> {
        let mut queue = self.lock();
        queue.healthy()?;
        let starts_commit = queue.pending.is_empty();
        let frame = queue.chain.extend(entry, starts_commit)?;
        queue.pending.push(frame);
        Ok(queue.chain.head)
    }

    /// Blocks until every entry up to `seq` is durable.
    pub fn sync(&self, seq: u64) -> Result<(), Error> {
        let mut queue = self.lock();
        while queue.durable_seq < seq.min(queue.chain.head.seq) {
            queue.healthy()?;
            let Some(mut storage) = queue.storage.take() else {
                queue = self.committed.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let frames = std::mem::take(&mut queue.pending);
            let (offset, reach) = (queue.durable_end, (queue.chain.head.seq, queue.chain.end));
            drop(queue);
            let result = storage.commit(offset, &frames);
            queue = self.lock();
            queue.storage = Some(storage);
            match result {
                Ok(()) => (queue.durable_seq, queue.durable_end) = reach,
                Err(Error::Held) => queue.failure = Some(Failure::Held),
                Err(Error::Unwritable(cause)) => queue.failure = Some(Failure::Unwritable(cause)),
                Err(other) => queue.failure = Some(Failure::Unwritable(other.to_string())),
            }
            self.committed.notify_all();
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    fn healthy(&self) -> Result<(), Error> {
        match &self.failure {
            None => Ok(()),
            Some(Failure::Held) => Err(Error::Held),
            Some(Failure::Unwritable(cause)) => Err(Error::Unwritable(cause.clone())),
        }
    }
}
