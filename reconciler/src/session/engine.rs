//! For workflow engines that choose their steps as they go.

use std::time::Duration;

use quittance_ledger::{Event, Outcome, Purpose, RunState, StepDefinition, StepId, StepKind, kind};
use quittance_planner::Goal;
use quittance_replay::{State, Status};
use serde::Serialize;

use super::opening::Mode;
use super::reload::Source;
use super::writer::status;
use super::{Quittance, RunOptions, step_called};
use crate::Error;
use crate::cloud::Marks;
use crate::runfile::is_step_id;

/// How long the workloads of a step's previous attempt get to go.
const LAST_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// The marks of one attempt. Whatever is created with them belongs to the run.
#[derive(Clone, Debug, Serialize)]
pub struct StepMarks {
    /// The run's id.
    pub run: String,
    /// The step's id.
    pub step: String,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// The labels that Kubernetes objects must carry, as `k=v,k=v`.
    pub labels: String,
    /// The tags that AWS resources must carry, as `k=v,k=v`.
    pub tags: String,
    /// The value of `QUITTANCE_PARENT` that makes a new run a child of the attempt.
    pub parent: String,
}

impl Quittance {
    /// Pins the file's scope and opens a kept run for an engine. The file's steps are not run.
    pub async fn open(&self, options: &RunOptions) -> Result<Status, Error> {
        self.start(options, Mode::Engine).await
    }

    /// Proves the step's last attempt gone, and starts a new one. The inner error is the run's
    /// status if that could not be proven.
    pub async fn claim(
        &self,
        run: &str,
        step: &str,
    ) -> Result<Result<StepMarks, Box<Status>>, Error> {
        let state = self.with_run(run, async |lock, state| {
            require_open(&state)?;
            let (id, addition) = match state.step_named(step) {
                Some(known) if known.passed() => {
                    return Err(Error::Input(format!(
                        "step {step} has passed, and never runs again"
                    )));
                }
                Some(known) => (known.id, None),
                None if !is_step_id(step) => {
                    return Err(Error::Input(format!(
                        "`{step}` is not a step id; use up to 64 letters, digits, `-` and `_`"
                    )));
                }
                None => (
                    StepId(state.steps.len() as u32),
                    Some(Event::StepAdded(external_step(&state, step).stored_spec().into())),
                ),
            };
            self.pursue(
                lock,
                state,
                Source::Recorded,
                (Purpose::Run, Goal::Claim(id)),
                Vec::from_iter(addition),
            )
            .await
        });
        let state = state.await?;
        let step = step_called(&state, step)?;
        let current = state
            .resources_of(step)
            .find(|it| it.is(kind::OPEN_CLAIM) && it.recorded > state.attached);
        let Some(claim) =
            current.and_then(|it| it.claim.as_ref()).filter(|_| state.rest == Some(RunState::Held))
        else {
            return Ok(Err(status(&state).into()));
        };
        let marks = Marks::new(&state.opening.uid, &claim.nonce);
        Ok(Ok(StepMarks {
            run: run.into(),
            step: step.spec.id.clone(),
            attempt: step.attempt,
            labels: marks.joined(Marks::LABELS),
            tags: marks.joined(Marks::TAGS),
            parent: format!("{run}/{}", marks.claim),
        }))
    }

    /// Binds what the attempt made, and records whether it passed.
    pub async fn finish(&self, run: &str, step: &str, passed: bool) -> Result<Status, Error> {
        let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
        self.continue_run(run, |state| match step_called(state, step)? {
            known if known.outcome() == Some(outcome) => Ok(None),
            known if known.is_running() => {
                require_open(state).map(|()| Some((Purpose::Run, Goal::Finish(known.id, outcome))))
            }
            _ => Err(Error::Input(format!(
                "step {step} has no attempt under way; `quittance claim` starts one"
            ))),
        })
        .await
    }
}

fn require_open(state: &State) -> Result<(), Error> {
    match (state.opening.policy.engine_driven, state.teardown) {
        (true, None) if !state.waived_places.is_empty() => Err(Error::Input(format!(
            "a place of run {0} is waived, so no step can go on; end it with `quittance teardown {0}`",
            state.opening.run
        ))),
        (true, None) => Ok(()),
        (true, Some(_)) => {
            Err(Error::Input(format!("run {} is being torn down, or has been", state.opening.run)))
        }
        (false, _) => Err(Error::Input(format!(
            "run {} follows a run file; `quittance open` starts one for an engine",
            state.opening.run
        ))),
    }
}

/// Describes a step that an engine adds. It is taken to need every step before it, so teardown goes
/// in reverse order of claiming.
fn external_step(state: &State, id: &str) -> StepDefinition {
    let needs = state.steps.last().map(|last| last.id).into_iter().collect();
    StepDefinition {
        id: id.into(),
        kind: StepKind::External,
        needs,
        timeout: LAST_ATTEMPT_TIMEOUT.min(state.opening.policy.teardown_timeout),
        open_claim: true,
        ..StepDefinition::default()
    }
}
