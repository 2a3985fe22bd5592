//! From new files to the event that revises an environment. A refusal here has changed nothing.

use std::collections::BTreeSet;

use quittance_ledger::{
    Cluster, ClusterAccess, Event, Evidence, Opening, Outcome, Purpose, Revision, Rules,
    StepDefinition, StepId,
};
use quittance_planner::Goal;
use quittance_replay::{State, shell_word};

use super::Quittance;
use super::held::renewed_expiry;
use super::preflight::{pin, refusal, try_steps};
use super::secrets::relearn_secrets;
use super::writer::{after, after_any, refuse_changed_secret, refuse_elsewhere, unmasked};
use crate::Error;
use crate::drivers::Drivers;
use crate::runfile::{Blueprint, IMPLICIT_CLUSTER, can_be_recorded};
use crate::store::RunLock;

/// A revision that has passed every check.
pub(super) struct Prepared {
    /// Drivers with the new files, and the run's own scope and pins.
    pub drivers: Drivers,
    /// Events that end the attempts under way, and begin the revision.
    pub events: Vec<Event>,
    /// The run's state after `events`. It holds secrets, so nothing of it may be shown.
    pub state: State,
    pub notes: Vec<String>,
}

impl Quittance {
    pub(super) async fn revise(
        &self,
        lock: &mut RunLock,
        state: State,
        blueprint: Blueprint,
        files: Opening,
    ) -> Result<State, Error> {
        let Prepared { drivers, events, state: revised, .. } =
            self.prepare_revision(&state, blueprint, files).await?;
        refuse_elsewhere(&revised)?;
        drop(revised);
        self.drive_with(lock, state, (drivers, true), (Purpose::Run, Goal::Run), events).await
    }

    pub(super) async fn prepare_revision(
        &self,
        state: &State,
        blueprint: Blueprint,
        files: Opening,
    ) -> Result<Prepared, Error> {
        if let Some(place) = state.waived_places.first() {
            return Err(Error::Input(format!(
                "{place} is waived, so no step can go on; {}",
                advice_to_start_over(state)
            )));
        }
        let secrets = blueprint.secrets();
        state.opening.secrets.iter().for_each(|name| _ = secrets.learn_from_environment(name));
        let state = &*unmasked(state, &secrets);
        refuse_changed_secret(state)?;
        // Projects that share a ledger may pick the same name, and one would prune the other.
        if files.name != state.opening.name {
            let (run, then) = (&state.opening.run, secrets.mask_name(&state.opening.name));
            let restore = match files.is_one_line() {
                true => format!("add `--name {}`", shell_word(&then)),
                false => "restore `name`".into(),
            };
            return Err(Error::Input(format!(
                "{}: run {run} is a release of `{then}`, and this one has another `name`; if it is another project's, give this environment a name of its own, and otherwise {restore}",
                blueprint.position_of("name")
            )));
        }

        // The new files are pinned afresh, to see where they would lead by themselves.
        let mut afresh = Drivers::new(self.host(), &files, Some(blueprint), secrets.clone()).await;
        pin(&mut afresh).await?;
        let joined = Vec::from_iter(join_implicit_cluster(state, &afresh).await?);
        let state = &*after_any(state, Purpose::Run, &joined)?;
        require_same_scope(state, &afresh)?;
        let (uid, home, scope) = (&state.opening.uid, &state.opening.home, &state.opening.scope);
        let opening =
            Opening { uid: uid.clone(), home: home.clone(), scope: scope.clone(), ..files };
        let mut drivers =
            Drivers::new(self.host(), &opening, afresh.blueprint.take(), secrets).await;
        let (_, notes) = try_steps(&mut drivers, Some(state)).await?;

        let running = state.steps.iter().filter(|step| step.is_running());
        let mut events = Vec::from_iter(running.map(|step| Event::StepFinished {
            step: step.id,
            outcome: Outcome::Aborted,
            reason: "a new revision superseded it".into(),
            outputs: Evidence::new(),
        }));
        events.extend(
            drivers.blueprint.as_ref().map(|it| revision(state, it, drivers.opening.clone())),
        );
        if !events.iter().cloned().all(can_be_recorded) {
            let why = "the variables, paths, steps and `shared` patterns are too large to record together";
            return Err(refusal(&drivers, "steps", why));
        }
        let state = after(state, Purpose::Run, &events)?;
        events.splice(0..0, joined);
        drivers.opening = state.opening.clone();
        relearn_secrets(&drivers, &state).await;
        Ok(Prepared { drivers, events, state, notes })
    }
}

/// A step keeps the number that its id has always had, and a new id gets the next one.
fn revision(state: &State, blueprint: &Blueprint, mut files: Opening) -> Event {
    let mut unused = (state.steps.len() as u32..).map(StepId);
    let number = |spec: &StepDefinition| {
        state.step_named(&spec.id).map(|it| it.id).or_else(|| unused.next())
    };
    let numbers = Vec::from_iter(blueprint.steps.iter().filter_map(number));
    let steps = blueprint.steps.iter().cloned().map(|mut step| {
        step.needs.iter_mut().for_each(|need| *need = numbers[need.0 as usize]);
        step
    });
    files.policy.expires = renewed_expiry(state, blueprint);
    Event::Revised(Revision::new(files, numbers.iter().copied().zip(steps)).into())
}

/// In a run that began with commands alone, the first `kubernetes` step brings its cluster in.
async fn join_implicit_cluster(state: &State, afresh: &Drivers) -> Result<Option<Event>, Error> {
    let known = &state.opening.scope.clusters;
    let is_open = state.opened_under() >= Rules::SAFE_DEFAULTS
        && known.keys().all(|name| state.joined_clusters.contains(name))
        && !known.contains_key(IMPLICIT_CLUSTER)
        && afresh.blueprint.as_ref().is_some_and(|it| !it.declares_clusters());
    let uids = |cluster: &Cluster| cluster.pin.as_ref().map(|pin| pin.namespace_uids.clone());
    let new = afresh.opening.scope.clusters.get(IMPLICIT_CLUSTER);
    let Some(cluster) = new.filter(|new| is_open && known.values().all(|it| uids(it) != uids(new)))
    else {
        return Ok(None);
    };
    let time = async { afresh.cluster(IMPLICIT_CLUSTER)?.time().await }.await;
    let time = time.map_err(|fault| refusal(afresh, "kubernetes", fault))?;
    Ok(Some(Event::ClusterJoined {
        name: IMPLICIT_CLUSTER.into(),
        cluster: cluster.clone().into(),
        time,
    }))
}

fn advice_to_start_over(state: &State) -> String {
    format!("run `quittance down {}` first", state.environment.as_deref().unwrap_or_default())
}

/// The new files may use less than the run's scope, but nothing else, and in no other way.
fn require_same_scope(state: &State, afresh: &Drivers) -> Result<(), Error> {
    let difference = aws_difference(state, afresh).map(|it| ("aws", it)).or_else(|| {
        let mut clusters = afresh.opening.scope.clusters.iter();
        clusters.find_map(|(name, now)| {
            Some(("clusters", cluster_difference(state, afresh, name, now)?))
        })
    });
    difference.map_or(Ok(()), |(key, what)| {
        let (run, advice) = (&state.opening.run, advice_to_start_over(state));
        Err(refusal(
            afresh,
            key,
            format!("the scope of run {run} cannot change, and {what}; restore that, or {advice}"),
        ))
    })
}

fn aws_difference(state: &State, afresh: &Drivers) -> Option<String> {
    let now = afresh.opening.scope.aws.as_ref()?;
    let Some(then) = &state.opening.scope.aws else {
        return Some("it has no AWS account".into());
    };
    let protects = |written: &String| {
        let mut protected = state.protected.keys();
        protected.any(|it| *written == it.name || *written == format!("{}/{}", it.place, it.name))
    };
    let mut protect = afresh.blueprint.iter().flat_map(|it| &it.protect);
    let has_a_new_region = now.regions.iter().any(|it| !then.regions.contains(it));
    if (&now.partition, &now.account) != (&then.partition, &then.account) {
        Some(format!("its account is {}, not {}", then.account, now.account))
    } else if has_a_new_region || now.regions.first() != then.regions.first() {
        Some(format!("its regions are {}, not {}", then.regions.join(", "), now.regions.join(", ")))
    } else if (now.exclusive, &now.ignore, &now.kinds)
        != (then.exclusive, &then.ignore, &then.kinds)
    {
        Some("it has another `exclusive`, `ignore` or `kinds`".into())
    } else {
        protect.find(|it| !protects(it)).map(|stack| format!("it does not protect {stack}"))
    }
}

fn cluster_difference(
    state: &State,
    afresh: &Drivers,
    name: &String,
    now: &Cluster,
) -> Option<String> {
    let Some(then) = state.opening.scope.clusters.get(name) else {
        return Some(format!("it has no cluster {name}"));
    };
    let makers_then = then.after.iter().map(|it| &state.step(*it).spec.id);
    let makers_now = now.after.iter().map(|it| &afresh.opening.steps[it.0 as usize].id);
    let same_makers = BTreeSet::from_iter(makers_then) == BTreeSet::from_iter(makers_now);
    let exclusive = afresh.blueprint.iter().find_map(|it| it.exclusive.get(name));
    let same_settings = (&now.namespaces, &now.kinds) == (&then.namespaces, &then.kinds)
        && exclusive == state.exclusive_clusters.get(name);
    // A context's name differs from machine to machine, so only the UIDs tell.
    let same_cluster = match (&now.pin, &then.pin, &now.access) {
        (Some(now), Some(then), _) => now.namespace_uids == then.namespace_uids,
        (None, _, ClusterAccess::Eks { .. }) => now.access == then.access && same_makers,
        _ => false,
    };
    match (same_settings, same_cluster) {
        (false, _) => Some(format!(
            "its cluster {name} has other `namespaces`, `kinds`, `exclusive` or `ignore`"
        )),
        (_, false) => Some(format!(
            "its cluster {name} is not the one that these files and credentials lead to"
        )),
        _ => None,
    }
}
