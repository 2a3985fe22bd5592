//! The way on from damage: a new run in the place of a damaged journal, or a new register.

use std::path::Path;
use std::sync::Arc;

use quittance_ledger::{
    Address, Chain, Entry, Event, Evidence, Header, Opening, Origin, Place, Purpose, Salvage,
    Series, StepKind, Time, digest, evidence, kind, random_id, salvage_id,
};
use quittance_replay::{SoundPart, State, Status};

use super::opening::Mode;
use super::preflight::{confirm_scope, preflight};
use super::writer::{adopt_rules, refuse_approvers_key, status};
use super::{Quittance, RunOptions};
use crate::Error;
use crate::cloud::fact;
use crate::executor::{Masking, Recorder, drive};
use crate::home::{Hold, RebuiltRegister, require_run_id};
use crate::planner::Goal;
use crate::secrets::masked_secret;

const BEYOND_THE_DAMAGE: &str =
    "only an event beyond the damage names it; delete it yourself, or `waive` it";

impl Quittance {
    /// Opens a run that takes over what the sound part of a damaged journal binds, and tears it
    /// down. `scope` is a run file, which is only needed if not even the opening is sound.
    pub async fn salvage(&self, run: &str, scope: Option<&Path>) -> Result<Status, Error> {
        require_run_id(run)?;
        let (store, id) = (self.home().await?, salvage_id(run));
        store.require_sound_register()?;
        if store.find(&id).await?.is_some() {
            return self.teardown(&id).await;
        }
        if store.registered(run).await?.is_none() && store.journal_bytes(run).await?.is_empty() {
            return Err(store.no_such_run(run));
        }
        // The damaged run's writer may still be alive.
        let damaged = store.lock(run).await?;
        let salvaged = async {
            let mut hold = store.lock(&id).await?;
            let state = self.take_over(&mut hold, run, scope).await;
            hold.release().await;
            state
        };
        let state = salvaged.await;
        damaged.release().await;
        Ok(status(&state?))
    }

    /// Sets a damaged register aside, and starts a new one from the journals.
    pub async fn salvage_register(&self) -> Result<RebuiltRegister, Error> {
        let actor = self.actor(Purpose::Waive, Evidence::new(), None);
        self.home().await?.rebuild_register(&format!("{} on {}", actor.who(), actor.host)).await
    }

    async fn take_over(
        &self,
        hold: &mut Hold,
        run: &str,
        scope: Option<&Path>,
    ) -> Result<State, Error> {
        let store = self.home().await?;
        if store.find(&salvage_id(run)).await?.is_some() {
            return Err(Error::Held);
        }
        let (registered, bytes) = (store.registered(run).await?, store.journal_bytes(run).await?);
        let damage = store.damage_in(run, &bytes, registered.as_ref())?.ok_or_else(|| {
            Error::Input(format!(
                "the journal of {run} is not damaged; use `quittance teardown {run}`"
            ))
        })?;
        let sound = SoundPart::of(Path::new(run), &bytes, registered.as_ref())?;
        let copies = self.copy(run, &damage, &sound, scope).await?;

        // The new run keeps the unique id, which is the value of the marks.
        let header = Header { series: Series::Run, uid: sound.uid.clone().unwrap_or_default() };
        let (log, mut state) = (hold.log(Chain::start(&header))?, State::default());
        for entry in copies {
            let head = log.append(&entry)?;
            state
                .apply(head, entry)
                .map_err(|impossible| Error::Internal(impossible.to_string()))?;
        }
        let live = self.live(&state, None, false).await?;
        let actor = self.actor(Purpose::Teardown, confirm_scope(&live, &state).await?.0, None);
        refuse_approvers_key(&state, &actor)?;

        // One commit, so that the copy never exists without the word that events were lost.
        let mut recorder =
            Recorder::new(state, log, self.observer.clone(), Time::now(), Box::new(random_id));
        self.carry_waivers(&mut recorder, &sound.later)?;
        recorder.append(Event::Attached(actor.into()))?;
        adopt_rules(&mut recorder)?;
        let lost = &bytes[sound.end..];
        recorder.append(Event::TailSetAside { bytes: lost.len() as u64, digest: digest(lost) })?;
        carry_leads(&mut recorder, &sound)?;
        recorder.flush().await?;
        self.register_opening(&recorder.recorded().opening).await?;

        let mut recorder = recorder.with_masking(Masking::new(&live.opening, live.secrets.clone()));
        drive(&mut recorder, Arc::new(live), Goal::Teardown, self.signal.subscribe()).await?;
        self.conclude(recorder).await
    }

    /// The new run's opening, the word that it is a salvage, and the sound events as they were.
    async fn copy(
        &self,
        run: &str,
        damage: &str,
        sound: &SoundPart,
        scope: Option<&Path>,
    ) -> Result<Vec<Entry>, Error> {
        let mut entries = sound.records.iter().map(|record| record.entry.clone());
        let (at, opening, mut copies) = match entries.next() {
            Some(Entry { at, event: Event::Opened(opening) }) if opening.run == run => {
                (at, *opening, entries.collect())
            }
            _ => (Time::now(), self.stand_in_opening(run, sound, scope).await?, Vec::new()),
        };
        // A signature covers a hash of the old chain.
        copies.retain(|entry: &Entry| !matches!(entry.event, Event::Signed(_)));
        let opening = Opening { run: salvage_id(run), home: self.home().await?.home(), ..opening };
        let salvage = Salvage::new(run, damage, copies.len() as u64);
        let start = [Event::Opened(opening.into()), Event::Salvaged(salvage.into())];
        Ok(start.into_iter().map(|event| Entry { at, event }).chain(copies).collect())
    }

    /// Pins the scope of a run file afresh. Nothing is bound, so all that is found is only reported.
    async fn stand_in_opening(
        &self,
        run: &str,
        sound: &SoundPart,
        scope: Option<&Path>,
    ) -> Result<Opening, Error> {
        let uid = sound.uid.clone().filter(|uid| uid.len() == 32).ok_or_else(|| {
            Error::Ledger(format!("nothing shows the marks of {run}; `quittance prove --account` finds those of any run"))
        })?;
        let file = scope.ok_or_else(|| {
            Error::Ledger(format!(
                "not even the opening of {run} is sound, so its scope is unknown; name its run file with `quittance salvage {run} --file FILE`"
            ))
        })?;
        let (blueprint, mut opening) = self.draft(&RunOptions::new(file), Mode::Engine)?;
        opening.policy.engine_driven = false;
        let pinned = preflight(self, blueprint, opening, false).await?.live.opening;
        let names = sound.later.iter().filter_map(|entry| match &entry.event {
            Event::Found { address, .. } | Event::Claimed { address, .. } => {
                masked_secret(&address.name)
            }
            _ => None,
        });
        let mut secrets: Vec<_> = names.map(String::from).collect();
        secrets.sort_unstable();
        secrets.dedup();
        let mut scope = pinned.scope;
        // Without its baseline, all that is in an exclusive account would look new.
        scope.aws.iter_mut().for_each(|aws| aws.exclusive = false);
        Ok(Opening { uid, secrets, scope, ..pinned })
    }

    /// What someone asked to be spared stays spared, wherever the damage fell.
    fn carry_waivers(&self, recorder: &mut Recorder, later: &[Entry]) -> Result<(), Error> {
        let mut attached = false;
        for Entry { event, .. } in later {
            let state = recorder.recorded();
            let applies = match event {
                Event::Waived { resource, .. } => state
                    .resources
                    .get(resource.0 as usize)
                    .is_some_and(|it| !it.standing.is_settled()),
                Event::PlaceWaived(waiver) => state.places().contains(&waiver.place),
                _ => false,
            };
            if applies && !std::mem::replace(&mut attached, true) {
                recorder.append(Event::Attached(
                    self.actor(Purpose::Waive, Evidence::new(), None).into(),
                ))?;
            }
            if applies {
                recorder.append(event.clone())?;
            }
        }
        Ok(())
    }
}

/// Has the run look for what no scan finds, as far as the events beyond the damage name it.
fn carry_leads(recorder: &mut Recorder, sound: &SoundPart) -> Result<(), Error> {
    for Entry { event, .. } in &sound.later {
        if let Event::ClusterPinned { cluster, .. } = event
            && recorder
                .recorded()
                .opening
                .scope
                .clusters
                .get(cluster)
                .is_some_and(|it| it.pin.is_none())
        {
            recorder.append(event.clone())?;
        }
    }
    let leads = sound.later.iter().filter_map(|entry| lead(&entry.event, &sound.state));
    for (address, identity, mut facts) in leads.chain(unrecorded_submissions(sound)) {
        let state = recorder.recorded();
        let claimed = state.at(&address).any(|it| it.claim.is_some());
        if state.places().contains(&address.place)
            && !claimed
            && state.known(&address, &identity).is_none()
        {
            facts.entry(fact::WHY.into()).or_insert(BEYOND_THE_DAMAGE.into());
            let origin = Origin::Sighted { step: None };
            recorder.append(Event::Found { origin, address, identity, created: None, facts })?;
        }
    }
    Ok(())
}

/// What the sound part owns has its kin derived afresh, so only the kin of the rest are leads.
fn lead(event: &Event, sound: &State) -> Option<(Address, String, Evidence)> {
    match event {
        Event::Found {
            origin: Origin::Derived { parent, .. }, address, identity, facts, ..
        } if parent.0 as usize >= sound.resources.len() => {
            Some((address.clone(), identity.clone(), facts.clone()))
        }
        Event::Claimed { address, nonce, facts, .. } if address.kind == kind::QUEUE_RECORD => {
            Some((address.clone(), nonce.clone(), facts.clone()))
        }
        // A placeholder in review has no tags.
        Event::Prepared { change_set, .. } => {
            let arn = &change_set.stack_arn;
            let (region, name) = (arn.split(':').nth(3)?, arn.split('/').nth(1)?);
            let address = Address::new(kind::STACK, &Place::Region(region.into()), name);
            Some((address, arn.clone(), Evidence::new()))
        }
        _ => None,
    }
}

/// A queue's table is never scanned, so a step that ran and has no claim left is unresolved.
fn unrecorded_submissions(sound: &SoundPart) -> impl Iterator<Item = (Address, String, Evidence)> {
    let state = &sound.state;
    let queues =
        state.steps.iter().filter(|it| it.spec.kind == StepKind::Queue && it.resources.is_empty());
    let unrecorded = queues.filter(|queue| {
        let later = || sound.later.iter().map(|entry| &entry.event);
        let claimed = later().any(|it| matches!(it, Event::Claimed { step, .. } if *step == queue.id));
        let started = later().any(|it| matches!(it, Event::StepStarted { step } | Event::StepFinished { step, .. } if *step == queue.id));
        !claimed && (started || queue.attempt > 0 || sound.later.is_empty())
    });
    unrecorded.filter_map(|queue| {
        let (name, place) = (format!("record of step {}", queue.spec.id), state.places().into_iter().next()?);
        let why = "the step may have submitted one, and its claim is lost; look for it, then `waive` this";
        Some((Address::new(kind::LOST_CLAIM, &place, &name), name, evidence([(fact::WHY, why)])))
    })
}
