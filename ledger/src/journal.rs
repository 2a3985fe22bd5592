//! Appending to a chain, with one sync shared by everyone who is waiting.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use crate::{Chain, Entry, Error, Head};

const MAX_YIELDS_BEFORE_COMMIT: usize = 16;

/// Keeps a journal's bytes. Whoever has one is the run's only writer.
pub trait Storage: Send {
    /// Stores `frames` at byte `offset`, and returns once they would survive a power cut.
    fn commit(&mut self, offset: u64, frames: &[Vec<u8>]) -> Result<(), Error>;

    /// Moves a torn `tail`, which starts at `offset`, out of the journal without losing it.
    fn set_aside(&mut self, offset: u64, tail: &[u8]) -> Result<(), Error>;
}

/// Appends to one run's chain. It can be shared between threads.
pub struct Journal {
    queue: Mutex<Queue>,
    durable_seq: AtomicU64,
}

struct Queue {
    chain: Chain,
    pending: Vec<Vec<u8>>,
    durable_end: u64,
    /// `None` while a thread is committing, which tells the others to wait.
    storage: Option<Box<dyn Storage>>,
    failure: Option<Failure>,
    waiting: Vec<Thread>,
    /// How many threads waited for the last commit. About as many are likely to append again.
    last_waiters: usize,
}

/// After a failed sync nobody knows what is on the disk, so the first failure is final.
enum Failure {
    Locked,
    Unwritable(String),
}

impl Journal {
    /// Continues `chain`, whose bytes so far must already be durable in `storage`.
    pub fn new(chain: Chain, storage: Box<dyn Storage>) -> Self {
        let queue = Queue {
            pending: Vec::new(),
            durable_end: chain.end,
            chain,
            storage: Some(storage),
            failure: None,
            waiting: Vec::new(),
            last_waiters: 0,
        };
        Self { durable_seq: queue.chain.head.seq.into(), queue: Mutex::new(queue) }
    }

    /// Gives `entry` its place in the chain. It is not durable until [`Journal::sync`] says so.
    pub fn append(&self, entry: &Entry) -> Result<Head, Error> {
        let mut queue = self.lock();
        queue.require_no_failure()?;
        let starts_commit = queue.pending.is_empty();
        let frame = queue.chain.extend(entry, starts_commit)?;
        queue.pending.push(frame);
        Ok(queue.chain.head)
    }

    /// Blocks until every entry up to `seq` is durable.
    pub fn sync(&self, seq: u64) -> Result<(), Error> {
        // A woken thread checks the atomic first, so that it need not queue for the lock.
        while self.durable_seq.load(Ordering::Acquire) < seq {
            let mut queue = self.lock();
            if self.durable_seq.load(Ordering::Acquire) >= seq.min(queue.chain.head.seq) {
                break;
            }
            queue.require_no_failure()?;
            match queue.storage.take() {
                Some(storage) => self.commit(queue, storage),
                None => {
                    queue.waiting.push(thread::current());
                    drop(queue);
                    thread::park();
                }
            }
        }
        Ok(())
    }

    fn commit<'a>(&'a self, mut queue: MutexGuard<'a, Queue>, mut storage: Box<dyn Storage>) {
        // The threads that the last commit woke are about to append again. Yielding to them lets
        // them share this sync.
        for _ in 0..MAX_YIELDS_BEFORE_COMMIT {
            if queue.pending.len() >= queue.last_waiters {
                break;
            }
            drop(queue);
            thread::yield_now();
            queue = self.lock();
        }
        let frames = std::mem::take(&mut queue.pending);
        let (offset, seq, end) = (queue.durable_end, queue.chain.head.seq, queue.chain.end);
        drop(queue);
        let result = storage.commit(offset, &frames);
        queue = self.lock();
        queue.storage = Some(storage);
        match result {
            Ok(()) => {
                queue.durable_end = end;
                self.durable_seq.store(seq, Ordering::Release);
            }
            Err(Error::Locked) => queue.failure = Some(Failure::Locked),
            Err(Error::Unwritable(cause)) => queue.failure = Some(Failure::Unwritable(cause)),
            Err(other) => queue.failure = Some(Failure::Unwritable(other.to_string())),
        }
        let waiting = std::mem::take(&mut queue.waiting);
        queue.last_waiters = waiting.len();
        drop(queue);
        waiting.iter().for_each(Thread::unpark);
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    fn require_no_failure(&self) -> Result<(), Error> {
        match &self.failure {
            None => Ok(()),
            Some(Failure::Locked) => Err(Error::Locked),
            Some(Failure::Unwritable(cause)) => Err(Error::Unwritable(cause.clone())),
        }
    }
}
