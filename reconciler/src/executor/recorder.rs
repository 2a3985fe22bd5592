//! Appends to a run: each event is checked by the fold that will later replay it.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use quittance_ledger::{Entry, Event, Head, RunState, Time};
use quittance_replay::State;
use tokio::time::Instant;

use crate::Error;

/// Where a run's entries go.
#[async_trait]
pub trait Log: Send + Sync {
    fn append(&self, entry: &Entry) -> Result<Head, Error>;

    /// Returns once every entry up to `seq` would survive the loss of this process.
    async fn sync(&self, seq: u64) -> Result<(), Error>;

    /// Returns if another writer takes the run.
    async fn lost(&self) -> Error {
        std::future::pending().await
    }
}

/// Follows a run as it goes.
pub trait Observer: Send + Sync {
    /// `state` is the state just before `event`.
    fn event(&self, _event: &Event, _state: &State) {}

    /// What each step is waiting for now.
    fn waiting(&self, _waits: &BTreeMap<String, String>) {}

    /// A line that a step's command printed, with secrets masked.
    fn output(&self, _step: &str, _line: &str) {}
}

impl Observer for () {}

/// Shows that everything appended so far is durable.
pub(crate) struct Durable(());

pub struct Recorder {
    state: State,
    log: Arc<dyn Log>,
    observer: Arc<dyn Observer>,
    nonces: Box<dyn FnMut() -> String + Send + Sync>,
    /// Time is counted steadily from here, so a wall clock that jumps cuts no wait short.
    epoch: (Time, Instant),
    durable_seq: u64,
}

impl Recorder {
    pub fn new(
        state: State,
        log: Arc<dyn Log>,
        observer: Arc<dyn Observer>,
        now: Time,
        nonces: Box<dyn FnMut() -> String + Send + Sync>,
    ) -> Self {
        let epoch = (now.max(state.last_event), Instant::now());
        Self { durable_seq: state.head.seq, state, log, observer, nonces, epoch }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn into_state(self) -> State {
        self.state
    }

    pub fn now(&self) -> Time {
        self.epoch.0 + self.epoch.1.elapsed()
    }

    pub(super) fn nonce(&mut self) -> String {
        (self.nonces)()
    }

    pub fn append(&mut self, event: Event) -> Result<(), Error> {
        self.observer.event(&event, &self.state);
        let entry = Entry { at: self.now(), event };
        // An impossible event must never reach the chain, so the fold sees it before it has a hash.
        let provisional = Head { seq: self.state.head.seq + 1, ..self.state.head };
        let checked = self.state.apply(provisional, entry.clone());
        checked
            .map_err(|impossible| Error::Internal(format!("{impossible}: {:?}", entry.event)))?;
        self.state.head = self.log.append(&entry)?;
        Ok(())
    }

    pub(crate) async fn sync(&mut self) -> Result<Durable, Error> {
        if self.durable_seq < self.state.head.seq {
            self.log.sync(self.state.head.seq).await?;
            self.durable_seq = self.state.head.seq;
        }
        Ok(Durable(()))
    }

    /// Returns once all that is appended is durable.
    pub async fn flush(&mut self) -> Result<(), Error> {
        self.sync().await.map(drop)
    }

    pub(crate) fn stop(&mut self, resting: RunState, with_verdict: bool) -> Result<(), Error> {
        let verdict = with_verdict.then(|| self.state.computed_verdict());
        let state = self.state.ending(verdict).unwrap_or(resting);
        self.append(Event::Stopped { state, outcome: self.state.outcome(), verdict })
    }

    pub(super) async fn lost(&self) -> Error {
        self.log.lost().await
    }

    pub(super) fn show_waits(&self, waits: &BTreeMap<String, String>) {
        self.observer.waiting(waits);
    }
}
