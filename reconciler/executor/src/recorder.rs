//! Appends to a run: each event is checked by the fold that will later replay it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use quittance_ledger::{
    Actor, Entry, Event, Head, ResourceId, RunState, SigningKey, Statement, Time, fact, kind,
};
use quittance_planner::context::lacks_a_secret;
use quittance_planner::kinds;
use quittance_replay::State;
use tokio::time::Instant;

use crate::Error;
use crate::Masking;

/// Stores the entries of one run.
#[async_trait]
pub trait Log: Send + Sync {
    /// Adds an entry, which need not be durable yet, and returns the new head.
    fn append(&self, entry: &Entry) -> Result<Head, Error>;

    /// Returns once every entry up to `seq` would survive the loss of this process.
    async fn sync(&self, seq: u64) -> Result<(), Error>;

    /// Says whether a damaged last commit would be taken for an unfinished one, and set aside.
    fn can_tear(&self) -> bool {
        true
    }

    /// Waits until another writer takes the run, which may be never.
    async fn lost(&self) -> Error {
        std::future::pending().await
    }
}

/// Receives what happens in a run as it goes.
pub trait Observer: Send + Sync {
    /// Reports an event. `state` is the state just before it.
    fn event(&self, _event: &Event, _state: &State) {}

    /// Reports what each step is waiting for now.
    fn waiting(&self, _waits: &BTreeMap<String, String>, _state: &State) {}

    /// Reports that a command is about to use the terminal, or has ended. Nothing else should be
    /// written there in between.
    fn terminal_is_lent(&self, _is_lent: bool) {}

    /// Reports a line that a step's command printed, with secrets masked.
    fn output(&self, _step: &str, _line: &str) {}

    /// Reports something about the run that its user should know.
    fn note(&self, _text: &str) {}
}

impl Observer for () {}

/// Shows that everything appended so far is durable.
pub(crate) struct Durable(());

/// The only way in which a writer adds to its run.
pub struct Recorder {
    /// The fold of the journal as it is written, with secrets masked.
    recorded: State,
    /// The same state with true text. `None` while the two cannot differ.
    unmasked: Option<State>,
    masking: Masking,
    key: Option<SigningKey>,
    log: Arc<dyn Log>,
    observer: Arc<dyn Observer>,
    nonces: Box<dyn FnMut() -> String + Send + Sync>,
    /// Time is counted steadily from here, so a wall clock that jumps cuts no wait short.
    epoch: (Time, Instant),
    durable_seq: u64,
    /// The latest claim or change set that this writer appended.
    claimed_seq: u64,
    /// The resources whose notice has been shown.
    noticed: BTreeSet<ResourceId>,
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
        Self {
            durable_seq: state.head.seq,
            claimed_seq: 0,
            noticed: BTreeSet::new(),
            recorded: state,
            unmasked: None,
            masking: Masking::default(),
            key: None,
            log,
            observer,
            nonces,
            epoch,
        }
    }

    pub fn with_masking(mut self, mut masking: Masking) -> Self {
        let has_history = masking.is_needed() && self.recorded.head.seq > 0;
        self.unmasked = has_history.then(|| masking.unmask(&self.recorded));
        Self { masking, ..self }
    }

    /// Signs each commit and the stop with `key`.
    pub fn with_key(self, key: Option<SigningKey>) -> Self {
        Self { key, ..self }
    }

    /// Returns the state to decide on. It holds secrets, so nothing of it may be shown.
    pub fn state(&self) -> &State {
        self.unmasked.as_ref().unwrap_or(&self.recorded)
    }

    /// Returns the state that a reader of the journal gets, with secrets masked.
    pub fn recorded(&self) -> &State {
        &self.recorded
    }

    /// Gives up the run, and returns the state that a reader of the journal gets.
    pub fn into_recorded(self) -> State {
        self.recorded
    }

    /// Returns the time that the next event would get.
    pub fn now(&self) -> Time {
        self.epoch.0 + self.epoch.1.elapsed()
    }

    pub(crate) fn nonce(&mut self) -> String {
        (self.nonces)()
    }

    /// Makes `actor` the run's writer.
    pub fn attach(&mut self, mut actor: Actor) -> Result<(), Error> {
        let state = self.state();
        if !state.opening.secrets.is_empty() {
            let lacks = lacks_a_secret(state, &kinds::built_in());
            actor.details.extend([fact::LACKS_A_SECRET.is(lacks)]);
        }
        state.arrival(actor).into_iter().try_for_each(|event| self.append(event))
    }

    /// Checks, masks and appends `event`. It is durable after the next [`flush`](Self::flush).
    pub fn append(&mut self, event: Event) -> Result<(), Error> {
        let at = self.now();
        let true_event =
            (self.masking.is_needed() || self.unmasked.is_some()).then(|| event.clone());
        let entry = Entry { at, event: self.masking.event(event) };
        self.observer.event(&entry.event, &self.recorded);
        if self.unmasked.is_none() && true_event.as_ref().is_some_and(|it| *it != entry.event) {
            self.unmasked = Some(self.recorded.clone());
        }

        // An impossible event must never reach the chain, so the fold sees it before it has a hash.
        let folds = self.unmasked.as_mut().zip(true_event).into_iter();
        for (state, event) in folds.chain([(&mut self.recorded, entry.event.clone())]) {
            let checked = state.suppose(event, at);
            checked.map_err(|it| Error::Internal(format!("{it}: {:?}", entry.event)))?;
        }
        let head = self.log.append(&entry)?;
        self.unmasked.iter_mut().chain([&mut self.recorded]).for_each(|state| state.head = head);
        let comes_before_an_intent = match entry.event {
            Event::Claimed { .. } | Event::Prepared { .. } => true,
            Event::Bound { resource, .. } => self.recorded.resource(resource).is(kind::PROCESSES),
            _ => false,
        };
        if comes_before_an_intent {
            self.claimed_seq = head.seq;
        }
        Ok(())
    }

    /// Gives new claims, change sets and processes a commit before that of their intents. If damage
    /// then takes the last commit, they are left, and what was made can still be found and bound.
    pub(crate) async fn secure_claims(&mut self) -> Result<(), Error> {
        if self.claimed_seq > self.durable_seq && self.log.can_tear() {
            self.flush().await?;
        }
        Ok(())
    }

    pub(crate) async fn sync(&mut self) -> Result<Durable, Error> {
        if self.durable_seq < self.recorded.head.seq {
            self.seal()?;
            self.log.sync(self.recorded.head.seq).await?;
            self.durable_seq = self.recorded.head.seq;
        }
        Ok(Durable(()))
    }

    /// A writer can die at any moment, and the next one cannot tell its last events from a forger's
    /// unless they are signed. A clerical writer records all that it has to say in one commit.
    fn seal(&mut self) -> Result<(), Error> {
        let state = &self.recorded;
        let goes_on = state.run_state(true) == RunState::Running
            && state.actor.as_ref().is_some_and(|actor| !actor.purpose.is_clerical());
        let Some(key) = self.key.as_ref().filter(|_| goes_on) else { return Ok(()) };
        let signature = key.sign_bytes(Statement::commit(&state.head.hash).as_str().as_bytes());
        self.append(Event::Sealed { signature: hex::encode(signature.map_err(signing_error)?) })
    }

    /// Returns once all that is appended is durable.
    pub async fn flush(&mut self) -> Result<(), Error> {
        self.sync().await.map(drop)
    }

    pub fn stop(&mut self, resting: RunState, with_verdict: bool) -> Result<(), Error> {
        let verdict = with_verdict.then(|| self.recorded.computed_verdict());
        let state = self.recorded.ending(verdict).unwrap_or(resting);
        self.append(Event::Stopped { state, outcome: self.recorded.outcome(), verdict })?;
        let Some(key) = &self.key else { return Ok(()) };
        let signature = key.sign(&Statement::head(&self.recorded.head.hash));
        self.append(Event::Signed(signature.map_err(signing_error)?))
    }

    pub(crate) async fn lost(&self) -> Error {
        self.log.lost().await
    }

    pub(crate) fn show(
        &mut self,
        mut waits: BTreeMap<String, String>,
        notices: BTreeMap<ResourceId, String>,
    ) {
        for (_, notice) in notices.iter().filter(|(id, _)| self.noticed.insert(**id)) {
            self.observer.note(&self.masking.masked(notice));
        }
        waits.values_mut().for_each(|what| *what = self.masking.masked(what));
        self.observer.waiting(&waits, &self.recorded);
    }
}

/// Changes may have been made by now, so this is not bad input.
fn signing_error(error: quittance_ledger::Error) -> Error {
    Error::Ledger(error.to_string())
}
