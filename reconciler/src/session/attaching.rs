//! The one way to become a run's writer.

use quittance_ledger::{
    Actor, Chain, Entry, Event, Header, Opening, PublicKey, Registration, Series, Time, digest,
    random_id,
};
use quittance_replay::{State, Writer};

use super::Quittance;
use crate::Error;
use crate::executor::{Masking, Recorder};
use crate::store::RunLock;

/// The journal that a writer comes to. All that a new one starts with is a single commit, so that no
/// run exists without its baseline, nor a copy without the record of its loss.
pub(super) enum Journal {
    Existing(Box<State>),
    New {
        uid: String,
        /// Entries of a damaged journal, which keep their times.
        copies: Vec<Entry>,
        /// What is recorded before the writer attaches, and what just after.
        events: [Vec<Event>; 2],
    },
}

impl Quittance {
    pub(super) async fn attach(
        &self,
        lock: &mut RunLock,
        journal: Journal,
        actor: Actor,
        masking: Masking,
    ) -> Result<Recorder, Error> {
        let (store, is_new) = (self.store().await?, matches!(journal, Journal::New { .. }));
        let (state, log, [before, after]) = match journal {
            Journal::Existing(state) => {
                refuse_approvers_key(&state, &actor)?;
                self.warn_of_gaps(&state, &actor);
                let events = self.events_of_a_takeover(lock, &state).await?;
                let run = lock
                    .run
                    .take()
                    .ok_or_else(|| Error::Internal("there is no run to attach to".into()))?;
                (*state, lock.log(run.chain)?, events)
            }
            Journal::New { uid, copies, events } => {
                let log = lock.log(Chain::start(&Header { series: Series::Run, uid }))?;
                let mut state = State::default();
                for entry in copies {
                    state
                        .apply(log.append(&entry)?, entry)
                        .map_err(|it| Error::Internal(it.to_string()))?;
                }
                refuse_approvers_key(&state, &actor)?;
                (state, log, events)
            }
        };
        let mut recorder =
            Recorder::new(state, log, self.observer.clone(), Time::now(), Box::new(random_id))
                .with_key(self.key.clone())
                .with_masking(masking);
        before.into_iter().try_for_each(|event| recorder.append(event))?;
        recorder.attach(actor)?;
        after.into_iter().try_for_each(|event| recorder.append(event))?;
        // From here on, a writer that was only paused cannot append.
        recorder.flush().await?;
        // A damaged register is reported at the stop, once the work is done.
        if is_new || !lock.registered && store.require_sound_register().is_ok() {
            let Opening { run, uid, parent, .. } = recorder.recorded().opening.clone();
            store.register(Registration::Opened { run, uid, parent }).await?;
        }
        Ok(recorder)
    }

    /// What the last writer's end leaves to record, before this one attaches and after.
    async fn events_of_a_takeover(
        &self,
        lock: &mut RunLock,
        state: &State,
    ) -> Result<[Vec<Event>; 2], Error> {
        let stand_in = state.writers.iter().all(|it| it.copied).then(Writer::stand_in);
        // In a table, a salvage's copy can take several items, and its writer may have died between them.
        let is_half_copied =
            state.salvaged.first().is_some_and(|it| state.head.seq <= it.last_copy());
        let torn = lock.set_aside_torn_tail(self.store().await?.folder())?;
        let torn = torn.or(is_half_copied.then(|| (0, digest([]))));
        let torn = torn.map(|(bytes, digest)| Event::TailSetAside { bytes, digest });
        let taken = lock.taken_from.take().map(|from| Event::TakenOver { from });
        let before = stand_in.map(|actor| Event::Attached(actor.into()));
        Ok([Vec::from_iter(before), torn.into_iter().chain(taken).collect()])
    }
}

fn refuse_approvers_key(state: &State, actor: &Actor) -> Result<(), Error> {
    let approved = |key: &PublicKey| state.approvals().any(|approval| approval.key == *key);
    if !actor.purpose.is_clerical() && actor.key.as_ref().is_some_and(approved) {
        let why = "this key approved a change of the run, so it cannot also sign the run";
        return Err(Error::Input(format!("{why}; use the run's own key")));
    }
    Ok(())
}
