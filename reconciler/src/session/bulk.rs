//! Work across runs: `reap` and `resume --all`. One bad run never stops the others.

use futures::StreamExt;
use quittance_ledger::{Purpose, RunState, Time};
use quittance_planner::Goal;
use quittance_replay::{RunStanding, State, Status};

use super::Quittance;
use super::writer::status;
use crate::Error;

const RUNS_AT_ONCE: usize = 8;

/// Each run's id and its result.
pub type Outcomes = Vec<(String, Result<Status, Error>)>;

impl Quittance {
    /// Lists the runs that are past their expiry and have no live writer. Nothing is changed.
    pub async fn due(&self) -> Result<Outcomes, Error> {
        self.abandoned(|state| state.is_expired(Time::now())).await
    }

    /// Tears down the runs that are [`due`](Self::due).
    pub async fn reap(&self) -> Result<Outcomes, Error> {
        // The expiry is read again under the lock, since `up` or `extend` may have moved it.
        let tear_down = |state: &State| match state.run_state(false) {
            _ if !state.is_expired(Time::now()) => Err(Error::Locked),
            RunState::Closed => Ok(None),
            _ => Ok(Some((Purpose::Teardown, Goal::Teardown))),
        };
        Ok(self
            .each(self.due().await?, async |run| self.continue_run(run, None, tear_down).await)
            .await)
    }

    /// Resumes every run that is interrupted, approved or unresolved.
    /// A child is left to its parent.
    pub async fn resume_all(&self) -> Result<Outcomes, Error> {
        let resumable = |state: &State| {
            let is_at_rest = matches!(
                state.standing(),
                RunStanding::Held(_) | RunStanding::StuckPruning | RunStanding::AwaitingApproval
            );
            !is_at_rest && state.opening.parent.is_none()
        };
        Ok(self
            .each(self.abandoned(resumable).await?, async |run| self.resume(run, None).await)
            .await)
    }

    async fn abandoned(&self, wanted: impl Fn(&State) -> bool) -> Result<Outcomes, Error> {
        let store = self.store().await?;
        let mut found = Vec::new();
        for run in store.open_runs().await? {
            let read = async {
                let state = match store.load(&run).await {
                    Err(_) if store.is_salvaged(&run).await? => return Ok(None),
                    loaded => loaded?.state,
                };
                let abandoned =
                    !state.is_closed() && wanted(&state) && !store.is_live(&run).await?;
                Ok(abandoned.then(|| status(&state)))
            };
            found.extend(read.await.transpose().map(|result| (run, result)));
        }
        Ok(found)
    }

    async fn each(
        &self,
        runs: Outcomes,
        act: impl AsyncFn(&str) -> Result<Status, Error>,
    ) -> Outcomes {
        let act = &act;
        let acting = runs.into_iter().map(|(run, found)| async move {
            match found {
                Ok(_) if !self.was_interrupted() => (run.clone(), act(&run).await),
                found => (run, found),
            }
        });
        let mut outcomes: Outcomes =
            futures::stream::iter(acting).buffered(RUNS_AT_ONCE).collect().await;
        // A run that another process has locked or extended in the meantime is left alone.
        outcomes.retain(|(_, result)| !matches!(result, Err(Error::Locked)));
        outcomes
    }
}
