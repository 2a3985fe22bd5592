//! `up` and `down`: a name that stands for one held run after another.

use std::path::Path;

use quittance_ledger::{Event, Opening, Purpose, RunState, StepKind, fact, is_run_id};
use quittance_planner::Goal;
use quittance_replay::{State, Status, commit_of};

use super::held::renewed_expiry;
use super::opening::Mode;
use super::reload::{Source, places_nearby, same_inputs};
use super::writer::{secrets_of, status, unmasked};
use super::{Quittance, RunOptions};
use crate::Error;
use crate::runfile::{Blueprint, name_of_folder, release_name};
use crate::store::RunLock;

/// Leaves room for a hyphen and three digits within an id's 40 characters.
const MAX_NAME_CHARS: usize = 36;

/// What the ledger has under an environment's name.
pub(super) struct Lookup {
    /// The last run that `up` opened under the name.
    pub latest: Option<State>,
    /// The id that the next run would get.
    pub free: String,
}

impl Lookup {
    pub fn open(&self) -> Option<&State> {
        self.latest.as_ref().filter(|state| !state.is_closed())
    }
}

impl Quittance {
    /// Opens the run `NAME-1` and holds it, or revises the run of that name that is open. Once that
    /// is closed, opens `NAME-2`. Only the file, the variables and the command of `options` count.
    pub async fn up(&self, name: &str, options: &RunOptions) -> Result<Status, Error> {
        loop {
            let lookup = self.look_up(name).await?;
            let run = lookup.open().map_or(&lookup.free, |state| &state.opening.run);
            let options = &options_for(run, options);
            let mut files = Some(self.draft_for(
                options,
                Mode::Environment,
                lookup.open().filter(|it| !it.is_torn_down()),
            )?);
            // Preflight comes before the lock is taken, so that a refusal leaves nothing behind.
            let checked = match files.take_if(|_| lookup.open().is_none()) {
                Some((blueprint, opening)) => Some(self.check_new_run(blueprint, opening).await?),
                None => None,
            };
            let mut lock = self.store().await?.lock_and_load(run).await?;
            let result = match (lock.run.as_ref().map(|run| run.state.clone()), checked, files) {
                (None, Some(checked), _) => self.begin(&mut lock, checked, Some(name)).await,
                (Some(state), _, Some(files)) => {
                    self.continue_or_revise(&mut lock, state, options, files).await
                }
                // Another process has opened the run in the meantime.
                _ => Err(Error::Locked),
            };
            lock.release().await;
            let state = result?;
            if !state.is_closed() || self.was_interrupted() {
                return Ok(status(&state));
            }
        }
    }

    /// Tears down the open run of that name. Returns `None` if there is none.
    pub async fn down(&self, name: &str) -> Result<Option<Status>, Error> {
        let Some(latest) = self.look_up(name).await?.latest else {
            return self.refuse_id_of_open_run(name).await.map(|()| None);
        };
        // For a closed run, this registers a stop that a crash has left unregistered.
        let status = self.teardown(&latest.opening.run).await?;
        Ok((!latest.is_closed()).then_some(status))
    }

    /// Fails if `up` has never opened a run of this name here. A job that has the wrong ledger, or a
    /// typo in the name, would otherwise pass and leave the environment up.
    pub(crate) async fn require_environment(&self, name: &str) -> Result<(), Error> {
        let (lookup, store) = (self.look_up(name).await?, self.store().await?);
        if lookup.latest.is_some() || store.is_salvaged(&format!("{name}-1")).await? {
            return Ok(());
        }
        self.refuse_id_of_open_run(name).await?;
        let fix = match store.has(name).await? {
            true => format!("for the run with that id, use `quittance teardown {name}`"),
            false => "check the name and the ledger, or add `--if-exists`".into(),
        };
        Err(Error::Input(format!(
            "there has never been an environment {name} in {}; {fix}",
            store.name()
        )))
    }

    /// Projects that share a ledger may pick the same name. Fails if the current folder has run
    /// files, `usual` or one where the environment had its own, and all are another project's. To a
    /// one-line environment, another checkout is another project too.
    pub(crate) async fn refuse_another_projects(
        &self,
        name: &str,
        usual: &Path,
    ) -> Result<(), Error> {
        let lookup = self.look_up(name).await?;
        let Some(opening) = lookup.open().map(|state| &state.opening) else { return Ok(()) };
        let files = places_nearby(Path::new(&opening.run_file)).chain([usual]);
        let mut names = Vec::from_iter(files.filter_map(|file| Some((file, release_name(file)?))));
        let here = std::env::current_dir().unwrap_or_default();
        if opening.is_one_line() {
            let (ours, theirs) = (name_of_folder(&here), Path::new(&opening.run_file));
            if here.starts_with(theirs)
                || theirs.starts_with(&here)
                || ours == name_of_folder(theirs)
            {
                return Ok(());
            }
            names.extend(here.join(".git").exists().then_some((&*here, ours)));
        }
        let secrets = secrets_of(opening);
        match names
            .first()
            .filter(|_| names.iter().all(|(_, it)| secrets.mask_name(it) != opening.name))
        {
            Some((file, here)) => Err(Error::Input(format!(
                "{name} is an environment of `{}`, and {} belongs to `{here}`, so nothing was deleted; run `down` in that project's folder, or give `teardown` the id of its run",
                opening.name,
                file.display()
            ))),
            None => Ok(()),
        }
    }

    /// A job that gave a run's id for a name would otherwise pass, and leave the run up.
    async fn refuse_id_of_open_run(&self, id: &str) -> Result<(), Error> {
        let run = self.store().await?.find(id).await?.map(|run| run.state);
        let open = run.filter(|it| !it.is_closed());
        open.and_then(|it| it.environment).map_or(Ok(()), |name| {
            Err(Error::Input(format!(
                "{id} is the id of a run, and `down` takes the name that `up` was given; use `quittance down {name}`"
            )))
        })
    }

    async fn continue_or_revise(
        &self,
        lock: &mut RunLock,
        state: State,
        options: &RunOptions,
        (blueprint, opening): (Blueprint, Opening),
    ) -> Result<State, Error> {
        let run = &state.opening.run;
        if state.is_closed() {
            return Ok(state);
        }
        if state.is_torn_down() {
            self.observer.note(&format!("run {run} is being torn down, and that comes first"));
            return self
                .pursue(
                    lock,
                    state,
                    Source::Recorded,
                    (Purpose::Teardown, Goal::Teardown),
                    Vec::new(),
                )
                .await;
        }
        if self.is_unfinished_work_on(&state, &blueprint, &opening)
            && let Ok(drivers) = self.drivers(&state, Source::given(options), true).await
        {
            self.observer.note(&format!(
                "going on with revision {} of run {run}; its steps that have passed do not run again",
                state.revision()
            ));
            let expires = renewed_expiry(&state, &blueprint);
            let renewal =
                (expires != state.opening.policy.expires).then_some(Event::Extended { expires });
            let (aim, first) = ((Purpose::Run, Goal::Run), Vec::from_iter(renewal));
            return self.drive_with(lock, state, (drivers, true), aim, first).await;
        }
        self.revise(lock, state, blueprint, opening).await
    }

    /// Says whether the run stopped in the middle of the very files that are given again. A new
    /// revision would then throw away an approval, or the one attempt of a `once` step.
    pub(super) fn is_unfinished_work_on(
        &self,
        state: &State,
        blueprint: &Blueprint,
        files: &Opening,
    ) -> bool {
        let awaits_a_person = state.run_state(false) == RunState::Waiting;
        if state.outcome().is_some() && !awaits_a_person
            || state.teardown.is_some()
            || !state.waived_places.is_empty()
        {
            return false;
        }
        let actor = self.actor(Purpose::Run, Default::default(), Some(blueprint));
        // What only a command reads is not pinned, so only a clean checkout vouches for it.
        let comparable = awaits_a_person
            || fact::DIRTY.of(&actor) == Some(false)
            || !state
                .current_steps()
                .any(|it| it.spec.kind == StepKind::Command && it.passed() && !it.spec.once);
        comparable
            && state.summary().commit == commit_of(&actor)
            && same_inputs(&unmasked(state, &secrets_of(&state.opening)).opening, files).is_ok()
    }

    /// A run that `up` did not open is someone else's, even if its id fits.
    pub(super) async fn look_up(&self, name: &str) -> Result<Lookup, Error> {
        if !is_run_id(name) || name.len() > MAX_NAME_CHARS {
            return Err(Error::Input(format!(
                "`{name}` is not a name; use up to {MAX_NAME_CHARS} lower-case letters, digits and hyphens, with no hyphen at either end"
            )));
        }
        let (store, id) = (self.store().await?, |number: u32| format!("{name}-{number}"));
        let mut count = 0;
        while store.has(&id(count + 1)).await? {
            count += 1;
        }
        for run in (1..=count).rev().map(id) {
            let state = match store.load(&run).await {
                Err(_) if store.is_salvaged(&run).await? => break,
                loaded => loaded?.state,
            };
            if state.environment.as_deref() == Some(name) {
                return Ok(Lookup { latest: Some(state), free: id(count + 1) });
            }
        }
        Ok(Lookup { latest: None, free: id(count + 1) })
    }

    /// Turns an environment's name into the id of its latest run, unless a run has that very id.
    /// Whatever goes wrong here is left for the command itself to report.
    pub(crate) async fn resolve(&self, run: &mut String) {
        let Ok(Lookup { latest: Some(state), .. }) = self.look_up(run).await else { return };
        let latest = state.opening.run;
        let is_taken = async { self.store().await?.has(run).await };
        match is_taken.await {
            Ok(false) => *run = latest,
            _ => self.observer.note(&format!(
                "{run} is taken as the id of a run; for the environment of that name, give {latest}"
            )),
        }
    }
}

pub(super) fn options_for(run: &str, options: &RunOptions) -> RunOptions {
    RunOptions { id: Some(run.into()), keep: true, keep_on_failure: false, ..options.clone() }
}
