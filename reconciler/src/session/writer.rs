//! Being a run's writer: attach, drive, sign, register.

use std::borrow::Cow;
use std::sync::Arc;

use quittance_ledger::{
    Actor, Event, Opening, Place, Purpose, Registration, RunState, StepKind, Time, kind,
};
use quittance_planner::Goal;
use quittance_planner::kinds::queue_api;
use quittance_planner::proof::unfinished_scan;
use quittance_planner::world::Attempt;
use quittance_planner::world::masks::masked_secret;
use quittance_replay::{Impossible, State, Status, Step, shell_word};

use super::Quittance;
use super::attaching::Journal;
use super::preflight::{confirm_scope, require_same_context};
use super::reload::{Source, reload, reload_cleanups};
use super::secrets::{has_secret_manifests, relearn_secrets};
use super::tampering::{require_as_in_file, require_signatures};
use crate::Error;
use crate::drivers::Drivers;
use crate::executor::{Masking, Recorder, drive};
use crate::process::host_name;
use crate::secrets::Secrets;
use crate::store::RunLock;

impl Quittance {
    /// Locks an existing run, and pursues the goal that `decide` picks. If it picks none, nothing
    /// is appended to the journal.
    pub(super) async fn continue_run(
        &self,
        run: &str,
        decide: impl FnOnce(&State) -> Result<Option<(Purpose, Goal)>, Error>,
    ) -> Result<Status, Error> {
        let state = self.with_run(run, async |lock, state| match decide(&state)? {
            Some((purpose, goal)) => {
                self.pursue(lock, state, Source::Recorded, (purpose, goal), Vec::new()).await
            }
            None => self.register_head(&state).await.map(|()| state),
        });
        Ok(status(&state.await?))
    }

    pub(super) async fn with_run<T>(
        &self,
        run: &str,
        work: impl AsyncFnOnce(&mut RunLock, State) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let store = self.store().await?;
        // A mistyped id should leave no lock or lease behind.
        if store.registered(run).await?.is_none() {
            store.load(run).await?;
        }
        let mut lock = store.lock_and_load(run).await?;
        let result = match lock.run.as_ref().map(|run| run.state.clone()) {
            Some(state) => work(&mut lock, state).await,
            None => Err(store.no_such_run(run)),
        };
        lock.release().await;
        result
    }

    /// Attaches to the run, records the events in `first`, and drives the run towards the goal.
    pub(super) async fn pursue(
        &self,
        lock: &mut RunLock,
        state: State,
        source: Source<'_>,
        (purpose, goal): (Purpose, Goal),
        first: Vec<Event>,
    ) -> Result<State, Error> {
        let next = after_any(&state, purpose, &first)?;
        let unfinished = next.outcome().is_none() || next.awaits_pruning();
        let has_steps = goal == Goal::Run && next.teardown.is_none() && unfinished;
        let drivers = self.drivers(&next, source, has_steps).await?;
        drop(next);
        self.drive_with(lock, state, (drivers, has_steps), (purpose, goal), first).await
    }

    /// Like [`pursue`](Self::pursue), with drivers that may have steps to run.
    pub(super) async fn drive_with(
        &self,
        lock: &mut RunLock,
        state: State,
        (drivers, has_steps): (Drivers, bool),
        (purpose, goal): (Purpose, Goal),
        first: Vec<Event>,
    ) -> Result<State, Error> {
        if has_steps || matches!(goal, Goal::Claim(_)) {
            require_signatures(&state)?;
        }
        let (identities, unreachable) = confirm_scope(&drivers, &state).await?;
        if has_steps {
            require_same_context(&drivers, &state).await?;
        }
        let discard = self.discard_event(&state, &drivers).await?;
        let actor =
            self.actor(purpose, identities, drivers.blueprint.as_ref().filter(|_| has_steps));
        let masking = Masking::new(&state.opening, drivers.secrets.clone());
        let mut recorder =
            self.attach(lock, Journal::Existing(state.into()), actor, masking).await?;
        first.into_iter().chain(discard).try_for_each(|event| recorder.append(event))?;
        // A teardown does what it can. Steps do not go on in a scope that cannot be checked.
        match unreachable.into_iter().next().filter(|_| has_steps) {
            Some((place, fault)) => {
                recorder
                    .append(Event::Scanned(unfinished_scan(place, fault.to_string()).into()))?;
                recorder.stop(RunState::Interrupted, true)?;
            }
            None => drive(&mut recorder, Arc::new(drivers), goal, self.signal.subscribe()).await?,
        }
        self.conclude(recorder).await
    }

    /// Makes the drivers for a run.
    /// If no steps are to run, the run file is only loaded for its cleanups and its Secrets.
    pub(super) async fn drivers(
        &self,
        state: &State,
        source: Source<'_>,
        has_steps: bool,
    ) -> Result<Drivers, Error> {
        let secrets = secrets_of(&state.opening);
        let state = &*unmasked(state, &secrets);
        let opening = &state.opening;
        let wants_file = |step: &Step| {
            has_secret_manifests(state, step)
                || state.resources_of(step).any(|it| queue_api::CANCELS.of(it))
        };
        let (blueprint, unloaded) = match (has_steps
            || state.current_steps().any(wants_file)
            || state.steps.iter().any(|step| step.spec.cleanup))
        .then(|| reload(&self.ledger, state, source, secrets.clone()))
        {
            Some(Err(unloaded)) if has_steps => {
                return Err(Error::Input(secrets.mask_name(&unloaded.with_advice(&opening.run))));
            }
            Some(Err(unloaded)) => (None, Some(secrets.mask_name(&unloaded.to_string()))),
            loaded => (loaded.and_then(Result::ok), None),
        };
        if let Some(blueprint) = blueprint.as_ref().filter(|_| has_steps) {
            refuse_elsewhere(state)?;
            refuse_changed_secret(state)?;
            require_as_in_file(state, blueprint)?;
            for step in state.current_steps().filter(|step| !step.passed()) {
                let position = blueprint.position(&step.spec.id)?;
                let (_, touched) = blueprint.trial(position, opening.scope.aws.as_ref())?;
                blueprint.check_produced(&touched, &Attempt::latest(state, step).pins)?;
            }
        }
        let mut drivers = Drivers::new(self.host(), opening, blueprint, secrets).await;
        drivers.salvaged = state.salvaged.iter().map(|salvage| salvage.run.clone()).collect();
        drivers.cleanups =
            unloaded.as_ref().and_then(|_| reload_cleanups(state, source, drivers.secrets.clone()));
        drivers.unloaded = unloaded.unwrap_or(drivers.unloaded);
        relearn_secrets(&drivers, state).await;
        Ok(drivers)
    }

    /// Makes the stop that was just recorded durable, and registers the head.
    pub(super) async fn conclude(&self, mut recorder: Recorder) -> Result<State, Error> {
        recorder.flush().await?;
        self.register_head(recorder.recorded()).await?;
        Ok(recorder.into_recorded())
    }

    /// Registers the run's head unless that is done. A crash can come between a stop and its
    /// registration, so this is safe to call again.
    pub(super) async fn register_head(&self, state: &State) -> Result<(), Error> {
        let (store, run, head) = (self.store().await?, state.opening.run.clone(), state.head);
        let known = store.registered(&run).await?.unwrap_or_default();
        if known.heads.last() == Some(&head) {
            return Ok(());
        }
        if let Some(table) = store.table() {
            table.make_room_for_a_stop(&run, &known).await?;
        }
        let stop =
            Registration::Stopped { run: run.clone(), head, summary: state.summary().into() };
        store.register(stop).await.map_err(|error| {
            Error::Ledger(format!(
                "run {run} is {}, but that cannot be registered: {error}",
                state.run_state(false)
            ))
        })
    }
}

/// Returns the state as it will be once a writer has attached and recorded `events`.
pub(super) fn after(state: &State, purpose: Purpose, events: &[Event]) -> Result<State, Error> {
    let actor = Actor { purpose, host: host_name(), key: None, details: Default::default() };
    let (mut next, now) = (state.clone(), Time::now().max(state.last_event));
    for event in state.arrival(actor).into_iter().chain(events.iter().cloned()) {
        next.suppose(event, now).map_err(|Impossible(rule)| {
            Error::Input(format!("run {} cannot go on: {rule}", state.opening.run))
        })?;
    }
    Ok(next)
}

/// Like [`after`], but with no `events` no writer attaches.
pub(super) fn after_any<'a>(
    state: &'a State,
    purpose: Purpose,
    events: &[Event],
) -> Result<Cow<'a, State>, Error> {
    Ok(if events.is_empty() {
        Cow::Borrowed(state)
    } else {
        Cow::Owned(after(state, purpose, events)?)
    })
}

/// Returns those of the run's secrets that are set in this process's environment.
pub(super) fn secrets_of(opening: &Opening) -> Arc<Secrets> {
    let secrets = Secrets::default();
    opening.secrets.iter().for_each(|name| _ = secrets.learn_from_environment(name));
    crate::credentials::learn_inherited(&secrets, |_| true);
    secrets.into()
}

pub(super) fn unmasked<'a>(state: &'a State, secrets: &Arc<Secrets>) -> Cow<'a, State> {
    let mut masking = Masking::new(&state.opening, secrets.clone());
    if masking.is_needed() { Cow::Owned(masking.unmask(state)) } else { Cow::Borrowed(state) }
}

/// Fails if a secret that is part of a name has changed. The steps would make everything again
/// under the names that the new value gives.
pub(super) fn refuse_changed_secret(state: &State) -> Result<(), Error> {
    let names = state.resources.iter().map(|resource| &resource.address.name);
    match names.chain(state.opening.vars.values()).find_map(|text| masked_secret(text)) {
        Some(secret) => Err(Error::Input(format!(
            "the secret {secret} is part of a name and has changed since the run started; restore it"
        ))),
        None => Ok(()),
    }
}

pub(super) fn status(state: &State) -> Status {
    Status::of(state, state.run_state(false))
}

/// Fails if a command was interrupted on another host, since only that host can prove
/// that its processes are gone.
pub(super) fn refuse_elsewhere(state: &State) -> Result<(), Error> {
    let here = Place::Host(host_name());
    let unfinished =
        state.steps.iter().filter(|step| step.spec.kind == StepKind::Command && !step.passed());
    let mut processes = unfinished
        .flat_map(|step| state.resources_of(step))
        .filter(|it| it.is(kind::PROCESSES) && it.request.is_some());
    match processes.find(|it| !it.standing.is_settled() && it.address.place != here) {
        None => Ok(()),
        Some(interrupted) => Err(Error::Input(format!(
            "the command of step {} was interrupted on {} and may still be running; resume there, give up with `quittance teardown {run}`, or if that machine is gone, `quittance waive {run} {} --reason TEXT`",
            state.step_name(interrupted),
            interrupted.address.place,
            shell_word(&format!("{}/{}", interrupted.address.kind, interrupted.address.name)),
            run = state.opening.run
        ))),
    }
}
