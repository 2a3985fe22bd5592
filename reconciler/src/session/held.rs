//! What a held run can be asked besides a revision: to go on, to try again, and to live longer.

use std::path::Path;
use std::time::Duration;

use quittance_ledger::{Event, Outcome, Purpose, RunState, StepId, Time, When};
use quittance_planner::{Goal, resumption};
use quittance_replay::{State, Status, Step};

use super::Quittance;
use super::writer::{after_any, status};
use crate::Error;
use crate::runfile::Blueprint;
use crate::store::RunLock;

impl Quittance {
    /// Runs a held run's failed steps again, and then the rest. With nothing to retry, it acts like
    /// [`resume`](Self::resume).
    pub async fn retry(&self, run: &str, file: Option<&Path>) -> Result<Status, Error> {
        let state = self.with_run(run, async |lock, state| {
            match (steps_to_retry(&state)?, resumption(&state)) {
                (Some(steps), _) => {
                    let retried = vec![Event::Retried { steps }];
                    self.pursue(lock, state, file.into(), (Purpose::Run, Goal::Run), retried).await
                }
                (None, Some(_)) => self.go_on_from(lock, state, file).await,
                (None, None) if !self.discards.is_empty() => {
                    self.go_on_from(lock, state, file).await
                }
                (None, None) => {
                    self.observer
                        .note(&format!("run {run} has passed, so there is nothing to retry"));
                    self.register_head(&state).await.map(|()| state)
                }
            }
        });
        Ok(status(&state.await?))
    }

    /// Goes on from where the journal ends. A discard takes up again what a pruning has spared.
    pub(super) async fn go_on_from(
        &self,
        lock: &mut RunLock,
        state: State,
        file: Option<&Path>,
    ) -> Result<State, Error> {
        let (run, is_discarding) = (&state.opening.run, !self.discards.is_empty());
        let prunes_again = is_discarding && state.can_prune_again();
        let first = Vec::from_iter(
            prunes_again.then(|| Event::PruningStarted { revision: state.revision() }),
        );
        let aim = resumption(&*after_any(&state, Purpose::Run, &first)?);
        match aim {
            Some(aim) => self.pursue(lock, state, file.into(), aim, first).await,
            None if is_discarding
                && state.run_state(false) == RunState::Held
                && state.outcome() != Some(Outcome::Passed) =>
            {
                Err(Error::Input(format!(
                    "run {run} is held after a failure, so `resume` would discard nothing; add `--retry`, or give `--discard` to `up`"
                )))
            }
            None => {
                if is_discarding {
                    self.observer
                        .note(&format!("run {run} has nothing spared, so nothing is discarded"));
                }
                self.register_head(&state).await.map(|()| state)
            }
        }
    }

    /// Moves the expiry to `lifetime` from now. With `None`, the run never expires.
    pub async fn extend(&self, run: &str, lifetime: Option<Duration>) -> Result<Status, Error> {
        self.attest(run, Purpose::Run, |state| {
            refuse_if_torn_down(state)?;
            Ok(vec![Event::Extended { expires: lifetime.map(|it| Time::now() + it) }])
        })
        .await
    }
}

/// Returns an environment's expiry if its lifetime restarts now. What `extend` gave it stands.
pub(super) fn renewed_expiry(state: &State, files: &Blueprint) -> Option<Time> {
    let mut renewed = files.expiry()?;
    if files.has_no_say_in_expiry() {
        renewed = renewed.max(state.opening.policy.expires?);
    }
    state.extensions.last().map_or(Some(renewed), |extension| Some(extension.expires?.max(renewed)))
}

fn refuse_if_torn_down(state: &State) -> Result<(), Error> {
    match state.is_torn_down() {
        true => {
            Err(Error::Input(format!("run {} is being torn down, or has been", state.opening.run)))
        }
        false => Ok(()),
    }
}

/// Returns `None` if the run is not held after a failure or an interruption.
fn steps_to_retry(state: &State) -> Result<Option<Vec<StepId>>, Error> {
    refuse_if_torn_down(state)?;
    let run = &state.opening.run;
    if state.opening.policy.engine_driven {
        return Err(Error::Input(format!(
            "an engine drives run {run}; `quittance claim` starts a step again"
        )));
    }
    if state.run_state(false) != RunState::Held || state.outcome() == Some(Outcome::Passed) {
        return Ok(None);
    }
    let unfinished = |step: &Step| !step.passed() && step.spec.when != When::Failure;
    let depends_on_unfinished = |step: &Step| {
        state.current_steps().any(|it| unfinished(it) && state.depends_on(step.id, it.id))
    };
    let again = state.current_steps().filter(|step| match step.spec.when {
        _ if step.finish.is_none() => false,
        When::Success => !step.passed(),
        _ if step.spec.once => unfinished(step),
        when => when == When::Failure || !step.passed() || depends_on_unfinished(step),
    });
    let obstacle = match (
        again.clone().find(|it| it.spec.once),
        state.current_steps().find(|it| it.dismantled),
    ) {
        (_, Some(step)) => format!("step {} has been taken down", step.spec.id),
        (Some(step), _) => format!("step {} is `once`", step.spec.id),
        _ => return Ok(Some(again.map(|step| step.id).collect())),
    };
    Err(Error::Input(format!("run {run} cannot be retried, since {obstacle}")))
}
