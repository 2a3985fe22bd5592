//! `plan`, `up --dry-run` and `teardown --dry-run`. Each sets the scene for the planner's dry run,
//! and writes nothing anywhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use quittance_ledger::{Actor, Event, Opening, Purpose, StepDefinition, StepId, Time};
use quittance_planner::preview::{DryRun, Forecast, Next, in_order};
use quittance_planner::pruning::sits_out;
use quittance_planner::world::{Attempt, Work};
use quittance_replay::{State, Step};

use super::environment::options_for;
use super::keep::require_keepable;
use super::opening::Mode;
use super::preflight::{confirm_scope, preflight};
use super::preview::Preview;
use super::reload::Source;
use super::revision::Prepared;
use super::writer::{after, unmasked};
use super::{Quittance, RunOptions, step_called};
use crate::Error;
use crate::drivers::Drivers;
use crate::executor::foresee;

const CLUSTER_TOOLS: [&str; 7] =
    ["helm", "helmfile", "kubectl", "kustomize", "skaffold", "kapp", "oc"];

impl Quittance {
    pub(crate) async fn plan(&self, options: &RunOptions, offline: bool) -> Result<Preview, Error> {
        let (blueprint, opening) = self.draft(options, Mode::Steps)?;
        let (secrets, steps, settings) =
            (blueprint.secrets(), blueprint.steps.clone(), blueprint.settings());
        let (mut works, mut notes, mut drivers) = (Vec::new(), Vec::new(), None);
        if offline {
            for step in 0..steps.len() {
                let (work, touched) = blueprint.trial(step, opening.scope.aws.as_ref())?;
                works.push(work);
                notes.extend(blueprint.notes(step, &touched, true));
            }
            require_keepable(&blueprint, &works, None)?;
        } else {
            let checked = preflight(self, blueprint, opening.clone(), true).await?;
            (works, notes, drivers) = (checked.works, checked.notes, Some(checked.drivers));
        }
        let opening = drivers.as_ref().map_or(opening, |it| it.opening.clone());
        notes.extend(works.iter().filter_map(|work| suggest_tracking(&opening, work)));
        let mut opened = State::default();
        opened
            .suppose(Event::Opened(opening.clone().into()), Time::now())
            .map_err(|it| Error::Internal(it.to_string()))?;
        let state = after(&opened, Purpose::Run, &settings)?;
        let works = (0..).map(StepId).zip(works.into_iter().map(Arc::new)).collect();
        let mut dry_run = DryRun::of_steps(state, works, offline);
        let mut forecast = match drivers {
            Some(drivers) => forecast(drivers, dry_run).await?,
            None => match dry_run.advance(Time::now()) {
                Ok(Next::Done(forecast)) => forecast,
                _ => return Err(Error::Internal("an offline plan needs the cloud".into())),
            },
        };
        forecast.notes.splice(0..0, notes);
        let preview = Preview::of(&opening.run, &steps, in_order(steps.iter()), forecast, &secrets);
        Ok(Preview { scope: if offline { Vec::new() } else { pins(&opening) }, ..preview })
    }

    pub(crate) async fn preview_up(
        &self,
        name: &str,
        options: &RunOptions,
    ) -> Result<Preview, Error> {
        let lookup = self.look_up(name).await?;
        let Some(open) = lookup.open().filter(|state| !state.is_torn_down()) else {
            let mut preview = self.plan(&options_for(&lookup.free, options), false).await?;
            let unfinished = lookup.open().map(|it| &it.opening.run);
            preview.notes.extend(
                unfinished.map(|run| format!("the teardown of run {run} would come first")),
            );
            return Ok(preview);
        };
        let run = &open.opening.run;
        let (blueprint, files) =
            self.draft_for(&options_for(run, options), Mode::Environment, lookup.open())?;
        let goes_on = self.is_unfinished_work_on(open, &blueprint, &files);
        let Prepared { drivers, mut state, mut notes, .. } =
            self.prepare_revision(open, blueprint, files).await?;
        state.discarding = self.discards_for(open, &drivers).await?;
        if goes_on {
            state.discarding.extend_from_slice(&unmasked(open, &drivers.secrets).discarding);
        }
        let mut works = BTreeMap::new();
        for step in state.current_steps() {
            let work = match drivers.work(&Attempt::next(&state, step)).await {
                Ok(work) => work,
                Err(_) if sits_out(&state, step) => continue,
                Err(_) => {
                    let id = &step.spec.id;
                    notes.push(format!("step {id}: it needs what an earlier step has yet to give, so its list is a guess"));
                    guess_work(&drivers, step).await?
                }
            };
            works.insert(step.id, Arc::new(work));
        }
        let (secrets, steps) = (drivers.secrets.clone(), definitions(&state));
        let scope =
            vec![format!("revision {}, in the run's own account and clusters", state.revision())];
        let mut forecast = forecast(drivers, DryRun::of_steps(state, works, false)).await?;
        forecast.notes.splice(0..0, notes);
        Ok(Preview {
            scope,
            ..Preview::of(run, &steps, in_order(steps.iter()), forecast, &secrets)
        })
    }

    pub(crate) async fn preview_teardown(
        &self,
        run: &str,
        only: Option<&str>,
    ) -> Result<Preview, Error> {
        let state = self.store().await?.load(run).await?.state;
        let only = only.map(|step| step_called(&state, step).map(|step| step.id)).transpose()?;
        let drivers = self.drivers(&state, Source::Recorded, false).await?;
        confirm_scope(&drivers, &state).await?;
        let discards = self.discards_for(&state, &drivers).await?;
        let (secrets, steps) = (drivers.secrets.clone(), definitions(&state));
        let actor = Actor { key: None, ..self.actor(Purpose::Teardown, Default::default(), None) };
        let (now, state) =
            (Time::now().max(state.last_event), unmasked(&state, &secrets).into_owned());
        let dry_run = DryRun::of_teardown(state, actor, only, discards, now)
            .map_err(|why| Error::Internal(why.0))?;
        let backwards = in_order(steps.iter()).into_iter().rev().collect();
        Ok(Preview::of(run, &steps, backwards, forecast(drivers, dry_run).await?, &secrets))
    }
}

async fn forecast(drivers: Drivers, dry_run: DryRun) -> Result<Forecast, Error> {
    let secrets = drivers.secrets.clone();
    foresee(Arc::new(drivers), dry_run, Time::now()).await.map_err(|error| match error {
        Error::Input(why) => Error::Input(secrets.mask_name(&why)),
        other => other,
    })
}

fn definitions(state: &State) -> Vec<StepDefinition> {
    state.steps.iter().map(|step| step.spec.clone()).collect()
}

/// Renders the step with stand-ins for the outputs that it needs.
async fn guess_work(drivers: &Drivers, step: &Step) -> Result<Work, Error> {
    let blueprint = drivers.blueprint.as_ref().ok_or_else(|| Error::Internal("no files".into()))?;
    let aws = drivers.opening.scope.aws.as_ref();
    let (mut work, _) = blueprint.trial(blueprint.position(&step.spec.id)?, aws)?;
    if let (Work::Kubernetes(work), Some(name)) = (&mut work, &step.spec.cluster) {
        _ = async { drivers.cluster(name)?.resolve_namespaces(&mut work.objects, &[]).await }.await;
    }
    Ok(work)
}

fn pins(Opening { scope, .. }: &Opening) -> Vec<String> {
    let aws = scope
        .aws
        .iter()
        .map(|aws| format!("account {} in {}", aws.account, aws.regions.join(", ")));
    let clusters = scope.clusters.iter().map(|(name, cluster)| match &cluster.pin {
        Some(pin) => {
            let uids =
                pin.namespace_uids.iter().map(|(namespace, uid)| format!(", {namespace} {uid}"));
            format!("cluster {name}{}", String::from_iter(uids))
        }
        None => format!("cluster {name}, pinned once it exists"),
    });
    aws.chain(clusters).collect()
}

/// Suggests `track` for a command that has a cluster in its scope, or names a tool for one.
fn suggest_tracking(opening: &Opening, work: &Work) -> Option<String> {
    let Work::Command(command) = work else { return None };
    let mut words = command.argv.iter().flat_map(|it| it.split(|c: char| !c.is_alphanumeric()));
    let likely =
        !opening.scope.clusters.is_empty() || words.any(|word| CLUSTER_TOOLS.contains(&word));
    (likely && !command.track).then(|| format!(
        "step {}: its command is not tracked, so what it creates in a cluster without the run's marks would stay; remove `track: false`",
        command.step
    ))
}
