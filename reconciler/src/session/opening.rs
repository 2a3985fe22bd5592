//! Starting a run: its id, its parent, and its first events.

use std::sync::Arc;

use quittance_ledger::{Event, Opening, Parent, Purpose, Rules, is_run_id, random_id};
use quittance_planner::{Goal, resumption};
use quittance_replay::{State, Status};

use super::attaching::Journal;
use super::preflight::{Preflight, preflight};
use super::reload::{Source, same_inputs};
use super::writer::{secrets_of, status, unmasked};
use super::{Quittance, RunOptions};
use crate::Error;
use crate::executor::{Masking, drive};
use crate::runfile::Blueprint;
use crate::secrets::Secrets;
use crate::store::RunLock;

/// How much of the run file is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Steps,
    /// The steps are used, and the run can be revised.
    Environment,
    /// Only the scope is used, and an engine supplies the steps.
    Engine,
    /// Only the scope is used, and it is searched for any run's marks.
    Account,
}

impl Quittance {
    pub(super) fn draft(
        &self,
        options: &RunOptions,
        mode: Mode,
    ) -> Result<(Blueprint, Opening), Error> {
        self.draft_for(options, mode, None)
    }

    /// Like [`draft`](Self::draft). An `open` run keeps the defaults that it started with.
    pub(super) fn draft_for(
        &self,
        options: &RunOptions,
        mode: Mode,
        open: Option<&State>,
    ) -> Result<(Blueprint, Opening), Error> {
        let rules = open.map_or(Rules::CURRENT, State::opened_under);
        let id = |name: &str| {
            options.id.clone().unwrap_or_else(|| {
                generated_id(if mode == Mode::Account { "account" } else { name })
            })
        };
        open.map_or(Ok(()), |state| require_same_form(state, options))?;
        let blueprint = match (&options.command, mode) {
            (Some(command), Mode::Steps | Mode::Environment) => {
                let folder = std::env::current_dir().map_err(|error| {
                    Error::Input(format!("the current folder cannot be used: {error}"))
                })?;
                let earlier = open.map(|state| (&*self.ledger, state));
                Blueprint::of_one_line(command, &folder, id, Arc::default(), earlier)?
            }
            (None, Mode::Steps | Mode::Environment) => load_steps(options, id, rules)?,
            (_, Mode::Engine | Mode::Account) => {
                Blueprint::load_scope(&options.file, id, &options.vars)?
            }
        };
        let is_repeated = mode != Mode::Environment && open.is_some();
        if let Some(objection) = blueprint.objections.first().filter(|_| !is_repeated) {
            return Err(Error::Input(blueprint.secrets().mask_name(&objection.0)));
        }
        if matches!(mode, Mode::Steps | Mode::Environment) && blueprint.steps.is_empty() {
            return Err(Error::Input(format!(
                "{}: there are no `steps`; add at least one",
                blueprint.position_of("steps")
            )));
        }
        let mut opening = blueprint.draft.clone();
        let policy = &mut opening.policy;
        (policy.keep, policy.keep_on_failure) = (options.keep, options.keep_on_failure);
        (policy.engine_driven, policy.account_wide) = (mode == Mode::Engine, mode == Mode::Account);
        if mode == Mode::Account && opening.scope.aws.is_none() && opening.scope.clusters.is_empty()
        {
            return Err(Error::Input(format!(
                "{}: there is nothing to scan; add `aws` or `clusters`",
                blueprint.position_of("name")
            )));
        }
        Ok((blueprint, opening))
    }

    pub(super) async fn start(&self, options: &RunOptions, mode: Mode) -> Result<Status, Error> {
        let store = self.store().await?;
        let known = match options.id.as_deref().filter(|id| is_run_id(id)) {
            Some(id) if store.has(id).await? => Some(store.load(id).await?.state),
            _ => None,
        };
        let (blueprint, opening) = self.draft_for(options, mode, known.as_ref())?;
        // Preflight comes before the lock is taken, so that a refusal leaves nothing behind.
        let checked = match known {
            Some(state) if mode == Mode::Steps => {
                self.require_same_checkout(&state, &blueprint).map(|()| None)?
            }
            Some(_) => None,
            None => Some(self.check_new_run(blueprint, opening.clone()).await?),
        };
        let mut lock = store.lock_and_load(&opening.run).await?;
        let result = match (lock.run.as_ref().map(|run| run.state.clone()), checked) {
            (Some(state), _) => self.start_again(&mut lock, state, options, &opening).await,
            (None, Some(checked)) => self.begin(&mut lock, checked, None).await,
            (None, None) => Err(store.no_such_run(&opening.run)),
        };
        lock.release().await;
        Ok(status(&result?))
    }

    pub(super) async fn check_new_run(
        &self,
        blueprint: Blueprint,
        opening: Opening,
    ) -> Result<Preflight, Error> {
        self.store().await?.require_sound_register()?;
        let opening = Opening { parent: self.parent().await?, ..opening };
        // Each step is rendered again when it runs, so the trials need not stay in memory.
        Ok(Preflight { works: Vec::new(), ..preflight(self, blueprint, opening, true).await? })
    }

    async fn start_again(
        &self,
        lock: &mut RunLock,
        state: State,
        options: &RunOptions,
        wanted: &Opening,
    ) -> Result<State, Error> {
        let mode = |it: &Opening| (it.policy.engine_driven, it.policy.account_wide);
        if mode(&state.opening) != mode(wanted) {
            return Err(Error::Input(format!(
                "the id {} belongs to another sort of run; use another id",
                wanted.run
            )));
        }
        same_inputs(&unmasked(&state, &secrets_of(&state.opening)).opening, wanted)
            .map_err(|changed| Error::Input(changed.with_advice(&wanted.run)))?;
        if self.parent().await?.is_some_and(|parent| Some(parent) != state.opening.parent) {
            let fix = "a child belongs to one attempt of its parent's step, so leave out `--id`";
            return Err(Error::Input(format!(
                "run {} was not started by this command; {fix}",
                wanted.run
            )));
        }
        if options.keep && state.is_closed() {
            self.observer.note(&format!(
                "NOTHING WAS DEPLOYED: run {} is closed, and an id is never used again; use another id, or `quittance up NAME`",
                wanted.run
            ));
        }
        match resumption(&state) {
            Some(aim) => self.pursue(lock, state, Source::given(options), aim, Vec::new()).await,
            None => self.register_head(&state).await.map(|()| state),
        }
    }

    /// Opens the run and drives it. `environment` is its name, if `up` opens it.
    pub(super) async fn begin(
        &self,
        lock: &mut RunLock,
        Preflight { drivers, identities, baseline, .. }: Preflight,
        environment: Option<&str>,
    ) -> Result<State, Error> {
        let blueprint = drivers.blueprint.as_ref();
        let mut opening = Opening { home: self.store().await?.home(), ..drivers.opening.clone() };
        opening.policy.expires = blueprint.and_then(Blueprint::expiry);
        let goal = if opening.policy.engine_driven { Goal::Hold } else { Goal::Run };
        let name = environment.map(|name| Event::EnvironmentOpened { name: name.into() });
        let discards = Some(self.discards.clone()).filter(|it| !it.is_empty());
        let settings = (name.into_iter())
            .chain(blueprint.into_iter().flat_map(Blueprint::settings))
            .chain(baseline)
            .chain(discards.map(|patterns| Event::Discarded { patterns }));
        let (uid, masking) = (opening.uid.clone(), Masking::new(&opening, drivers.secrets.clone()));
        let events = [vec![Event::Opened(opening.into())], settings.collect()];
        let actor = self.actor(Purpose::Run, identities, blueprint);
        let mut recorder = self
            .attach(lock, Journal::New { uid, copies: Vec::new(), events }, actor, masking)
            .await?;
        drive(&mut recorder, Arc::new(drivers), goal, self.signal.subscribe()).await?;
        self.conclude(recorder).await
    }

    /// Finds the run whose command started this process. It must use the same ledger, or it could
    /// not find this run later.
    async fn parent(&self) -> Result<Option<Parent>, Error> {
        let Some(stated) = std::env::var("QUITTANCE_PARENT").ok().filter(|it| !it.is_empty())
        else {
            return Ok(None);
        };
        let (run, claim) = stated.split_once('/').unwrap_or((&stated, ""));
        let parent = self.store().await?.find(run).await?;
        let is_open_claim = |resource: &quittance_replay::Resource| {
            !resource.standing.is_settled()
                && resource.claim.as_ref().is_some_and(|it| it.nonce == claim)
        };
        if parent.is_none_or(|parent| !parent.state.resources.iter().any(is_open_claim)) {
            let fix = "use the parent's ledger, or unset QUITTANCE_PARENT to run on its own";
            return Err(Error::Input(format!(
                "this is a child of run {run}, which has no such open claim in this ledger; {fix}"
            )));
        }
        Ok(Some(Parent { run: run.into(), claim: claim.into() }))
    }
}

/// As a revision, a lone command would drop every step of the run file, and the other way round.
fn require_same_form(state: &State, options: &RunOptions) -> Result<(), Error> {
    let form = match (state.opening.is_one_line(), options.command.is_some()) {
        (true, false) => "a command, and not a run file",
        (false, true) => "a run file, and not a command",
        _ => return Ok(()),
    };
    let fix = state.environment.as_ref().map_or("use another id".into(), |name| {
        format!("use another name, or run `quittance down {name}` first")
    });
    Err(Error::Input(format!("run {} was deployed from {form}; {fix}", state.opening.run)))
}

pub(super) fn load_steps(
    options: &RunOptions,
    id: impl FnOnce(&str) -> String,
    rules: Rules,
) -> Result<Blueprint, Error> {
    let secrets = Arc::new(Secrets::default());
    Blueprint::load(&options.file, id, &options.vars, secrets.clone(), rules)
        .map_err(|mistake| Error::Input(secrets.mask_name(&mistake.0)))
}

fn generated_id(name: &str) -> String {
    let words = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let stem: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(24).collect();
    format!(
        "{}-{}",
        Some(stem.trim_end_matches('-')).filter(|it| !it.is_empty()).unwrap_or("run"),
        &random_id()[..8]
    )
}
