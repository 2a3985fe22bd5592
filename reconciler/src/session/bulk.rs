//! Work across runs: `reap` and `resume --all`. One bad run never stops the others.

use futures::StreamExt;
use quittance_ledger::{Purpose, RunState, Time};
use quittance_planner::{Goal, resumption};
use quittance_replay::{RunStanding, State, Status};
use wildmatch::WildMatch;

use super::Quittance;
use super::writer::status;
use crate::Error;

const RUNS_AT_ONCE: usize = 8;

/// Each run's id and its result.
pub type Outcomes = Vec<(String, Result<Status, Error>)>;

/// Which runs are reaped. The default is those that are past their expiry.
#[derive(Clone, Debug, Default)]
pub struct Reaping {
    /// Also those whose process has died before it could tear them down.
    pub dead: bool,
    /// Only those whose release has such a name, where `*` matches anything.
    pub name: Option<String>,
}

impl Reaping {
    fn takes_if_dead(&self, state: &State) -> bool {
        self.dead && state.was_cut_off()
    }

    fn takes(&self, state: &State) -> bool {
        !state.is_a_scan()
            && (state.is_expired(Time::now()) || self.takes_if_dead(state))
            && self.name.as_ref().is_none_or(|it| WildMatch::new(it).matches(&state.opening.name))
    }
}

impl Quittance {
    /// Lists the runs that `reaping` takes, and that have no live writer. Nothing is changed.
    pub async fn due(&self, reaping: &Reaping) -> Result<Outcomes, Error> {
        self.abandoned(|state| reaping.takes(state), |_| false).await
    }

    /// Tears down the runs that are [`due`](Self::due).
    pub async fn reap(&self, reaping: &Reaping) -> Result<Outcomes, Error> {
        // The run is read again under the lock, since `up` or `extend` may have moved its expiry.
        let tear_down = |state: &State| match state.run_state(false) {
            _ if !reaping.takes(state) => Err(Error::Locked),
            RunState::Closed => Ok(None),
            _ => Ok(Some((Purpose::Teardown, Goal::Teardown))),
        };
        // A lease outlives its holder. Only taking the lock shows whether it is still being renewed.
        let may_have_died = |state: &State| self.table.is_some() && reaping.takes_if_dead(state);
        let due = self.abandoned(|state| reaping.takes(state), may_have_died).await?;
        Ok(self.each(due, async |run| self.continue_run(run, tear_down).await).await)
    }

    /// Resumes every run that is interrupted, approved or unresolved.
    /// A child is left to its parent.
    pub async fn resume_all(&self) -> Result<Outcomes, Error> {
        let resumable = |state: &State| {
            let is_at_rest = matches!(
                state.standing(),
                RunStanding::Held(_) | RunStanding::StuckPruning | RunStanding::AwaitingApproval
            );
            !is_at_rest && state.opening.parent.is_none() && !state.is_a_scan()
        };
        // Nobody is there to give a one-line run's command its input, and without that it might pass.
        let unattended = |state: &State| match resumption(state) {
            Some((purpose, Goal::Run))
                if state.opening.is_one_line() && state.outcome().is_none() =>
            {
                Ok(Some((purpose, Goal::Abort)))
            }
            aim => Ok(aim),
        };
        let runs = self.abandoned(resumable, |_| false).await?;
        Ok(self.each(runs, async |run| self.continue_run(run, unattended).await).await)
    }

    async fn abandoned(
        &self,
        wanted: impl Fn(&State) -> bool,
        even_if_live: impl Fn(&State) -> bool,
    ) -> Result<Outcomes, Error> {
        let store = self.store().await?;
        let mut found = Vec::new();
        for run in store.open_runs().await? {
            let read = async {
                let state = match store.load(&run).await {
                    Err(_) if store.is_salvaged(&run).await? => return Ok(None),
                    loaded => loaded?.state,
                };
                let abandoned = !state.is_closed()
                    && wanted(&state)
                    && (even_if_live(&state) || !store.is_live(&run).await?);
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
