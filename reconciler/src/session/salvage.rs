//! Recovery from damage: a new run in the place of a damaged journal, or a new register.

use std::path::Path;
use std::sync::Arc;

use quittance_ledger::{
    Entry, Event, Evidence, Opening, Purpose, Salvage, Time, digest, salvage_id,
};
use quittance_planner::Goal;
use quittance_replay::{SoundPart, State, Status};

use super::attaching::Journal;
use super::beyond_damage::{Draft, carry_leads};
use super::opening::{Mode, load_steps};
use super::preflight::{confirm_scope, preflight};
use super::reload::Source;
use super::writer::{secrets_of, status};
use super::{Quittance, RunOptions};
use crate::Error;
use crate::executor::{Masking, drive};
use crate::store::{RebuiltRegister, RunLock, require_run_id};
use quittance_ledger::Actor;

impl Quittance {
    /// Opens a run that takes over what the sound part of a damaged journal binds, and tears it
    /// down. `scope` gives the run file and variables, which are only used if even the opening is
    /// damaged.
    pub async fn salvage(&self, run: &str, scope: Option<&RunOptions>) -> Result<Status, Error> {
        require_run_id(run)?;
        let (store, id) = (self.store().await?, salvage_id(run));
        store.require_sound_register()?;
        if store.find(&id).await?.is_some() {
            if scope.is_some() {
                self.observer
                    .note(&format!("run {id} exists, and keeps the scope that it opened with"));
            }
            return self.teardown(&id).await;
        }
        if store.registered(run).await?.is_none() && store.journal_bytes(run).await?.is_empty() {
            return Err(store.no_such_run(run));
        }
        // The damaged run is locked too, since its writer may still be alive.
        let damaged = store.lock(run).await?;
        let salvaged = async {
            let mut lock = store.lock(&id).await?;
            let state = self.take_over(&mut lock, run, scope).await;
            lock.release().await;
            state
        };
        let state = salvaged.await;
        damaged.release().await;
        Ok(status(&state?))
    }

    /// Sets a damaged register aside, and starts a new one from the journals.
    pub async fn salvage_register(&self) -> Result<RebuiltRegister, Error> {
        let actor = self.actor(Purpose::Waive, Evidence::new(), None);
        self.store().await?.rebuild_register(&format!("{} on {}", actor.who(), actor.host)).await
    }

    async fn take_over(
        &self,
        lock: &mut RunLock,
        run: &str,
        scope: Option<&RunOptions>,
    ) -> Result<State, Error> {
        let store = self.store().await?;
        if store.find(&salvage_id(run)).await?.is_some() {
            return Err(Error::Locked);
        }
        let (registered, bytes) = (store.registered(run).await?, store.journal_bytes(run).await?);
        let damage = store.damage_in(run, &bytes, registered.as_ref())?.ok_or_else(|| {
            Error::Input(format!(
                "the journal of {run} is not damaged; use `quittance teardown {run}`"
            ))
        })?;
        let sound = SoundPart::of(Path::new(run), &bytes, registered.as_ref())?;
        let copies = self.first_entries(run, &damage, &sound, scope).await?;

        let mut draft = Draft::default();
        copies.iter().try_for_each(|entry| draft.fold(entry.event.clone(), entry.at))?;
        let drivers = self.drivers(&draft.state, Source::Recorded, false).await?;
        let actor =
            self.actor(Purpose::Teardown, confirm_scope(&drivers, &draft.state).await?.0, None);
        self.carry_waivers(&mut draft, &sound.later)?;
        let waivers = std::mem::take(&mut draft.events);
        let arrival = draft.state.arrival(Actor { key: None, ..actor.clone() });
        arrival.into_iter().try_for_each(|event| draft.fold(event, Time::now()))?;
        let lost = &bytes[sound.end..];
        draft.append(Event::TailSetAside { bytes: lost.len() as u64, digest: digest(lost) })?;
        carry_leads(&mut draft, &sound)?;
        // The new run keeps the unique id, which is the value of the marks.
        let uid = sound.uid.clone().unwrap_or_default();
        let journal = Journal::New { uid, copies, events: [waivers, draft.events] };
        // What comes from the damaged journal is masked already.
        let recorder = self.attach(lock, journal, actor, Masking::default()).await?;
        let mut recorder =
            recorder.with_masking(Masking::new(&drivers.opening, drivers.secrets.clone()));
        drive(&mut recorder, Arc::new(drivers), Goal::Teardown, self.signal.subscribe()).await?;
        self.conclude(recorder).await
    }

    /// Returns the new run's first entries: its opening, the record that it is a salvage, and the
    /// sound events as they were.
    async fn first_entries(
        &self,
        run: &str,
        damage: &str,
        sound: &SoundPart,
        scope: Option<&RunOptions>,
    ) -> Result<Vec<Entry>, Error> {
        let mut entries = sound.records.iter().map(|record| record.entry.clone());
        let (at, opening, mut copies) = match entries.next() {
            Some(Entry { at, event: Event::Opened(opening) }) if opening.run == run => {
                (at, *opening, entries.collect())
            }
            _ => (Time::now(), self.stand_in_opening(run, sound, scope).await?, Vec::new()),
        };
        // Signatures are dropped, since each covers a hash of the old chain.
        copies.retain(|entry: &Entry| {
            !matches!(entry.event, Event::Signed(_) | Event::Sealed { .. } | Event::SignedOff(_))
        });
        let opening = Opening { run: salvage_id(run), home: self.store().await?.home(), ..opening };
        let salvage = Salvage::new(run, damage, copies.len() as u64);
        let start = [Event::Opened(opening.into()), Event::Salvaged(salvage.into())];
        Ok(start.into_iter().map(|event| Entry { at, event }).chain(copies).collect())
    }

    /// Makes an opening by pinning the scope of a run file afresh. Nothing is bound, so whatever is
    /// found is only reported.
    async fn stand_in_opening(
        &self,
        run: &str,
        sound: &SoundPart,
        scope: Option<&RunOptions>,
    ) -> Result<Opening, Error> {
        let uid = sound.uid.clone().filter(|uid| uid.len() == 32).ok_or_else(|| {
            Error::Ledger(format!("nothing shows the marks of {run}; `quittance prove --account` finds those of any run"))
        })?;
        let options = scope.ok_or_else(|| {
            Error::Ledger(format!(
                "not even the opening of {run} is sound, so its scope is unknown; name its run file with `quittance salvage {run} --file FILE`, and any `--var` that it had"
            ))
        })?;
        let (blueprint, mut opening) = self.draft(options, Mode::Engine)?;
        opening.policy.engine_driven = false;
        let pinned = preflight(self, blueprint, opening, false).await?.drivers.opening;
        // Only the steps show which secrets must be masked in what is found.
        let Opening { secrets, steps, .. } =
            load_steps(options, |_| run.into(), quittance_ledger::Rules::CURRENT)?.draft;
        let mut opening = Opening { uid, secrets, steps, ..pinned };
        // Without its baseline, all that is in an exclusive account would look new.
        opening.scope.aws.iter_mut().for_each(|aws| aws.exclusive = false);
        Masking::new(&opening, secrets_of(&opening)).opening(&mut opening);
        Ok(opening)
    }

    /// Copies the waivers from beyond the damage, so that what a person spared stays spared.
    fn carry_waivers(&self, draft: &mut Draft, later: &[Entry]) -> Result<(), Error> {
        let mut attached = false;
        for Entry { event, .. } in later {
            let state = &draft.state;
            let applies = match event {
                Event::Waived { resource, .. } => state
                    .resources
                    .get(resource.0 as usize)
                    .is_some_and(|it| !it.standing.is_settled()),
                Event::PlaceWaived(waiver) => state.places().contains(&waiver.place),
                _ => false,
            };
            if applies && !std::mem::replace(&mut attached, true) {
                draft.append(Event::Attached(
                    self.actor(Purpose::Waive, Evidence::new(), None).into(),
                ))?;
            }
            if applies {
                draft.append(event.clone())?;
            }
        }
        Ok(())
    }
}
