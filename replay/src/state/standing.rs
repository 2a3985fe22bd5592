//! How a run stands. Advice, exit codes, resumption, reports and audits all start from this.

use quittance_ledger::{Outcome, Purpose, RunState, Verdict};

use super::State;

/// A [`RunState`], with what tells its cases apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunStanding {
    Running,
    /// Its writer died or was signalled before the teardown.
    Interrupted,
    /// It stopped with a verdict before the teardown: its steps could not go on, or it was proven.
    Stalled(Verdict),
    /// Its writer died or was signalled during the teardown.
    HalfTornDown,
    AwaitingApproval,
    /// It has every approval that it stopped for.
    Approved,
    Held(Option<Outcome>),
    /// It is held, and something that its last revision dropped is still there.
    StuckPruning,
    /// Its teardown has ended with this verdict, or with none that still counts.
    Unresolved(Option<Verdict>),
    Closed(Option<Outcome>),
}

impl State {
    /// The journal cannot say whether its writer is alive, so the caller gives `run_state`.
    pub fn standing_in(&self, run_state: RunState) -> RunStanding {
        match run_state {
            RunState::Running => RunStanding::Running,
            RunState::Interrupted if self.is_torn_down() => RunStanding::HalfTornDown,
            RunState::Interrupted => {
                self.verdict.map_or(RunStanding::Interrupted, RunStanding::Stalled)
            }
            RunState::Waiting if self.awaits_anyone() => RunStanding::AwaitingApproval,
            RunState::Waiting => RunStanding::Approved,
            RunState::Held if self.is_pruning() => RunStanding::StuckPruning,
            RunState::Held => RunStanding::Held(self.outcome()),
            RunState::Unresolved => RunStanding::Unresolved(self.verdict),
            RunState::Closed => RunStanding::Closed(self.outcome()),
        }
    }

    /// How the run stands if no process holds it.
    pub fn standing(&self) -> RunStanding {
        self.standing_in(self.run_state(false))
    }

    pub fn is_closed(&self) -> bool {
        self.run_state(false) == RunState::Closed
    }

    /// Whether the run was going to tear itself down, and its writer never stopped. If no process
    /// holds such a run, that writer has died.
    pub fn was_cut_off(&self) -> bool {
        let policy = &self.opening.policy;
        let may_be_wanted = policy.keep
            || policy.keep_on_failure
            || policy.engine_driven
            || self.was_held
            || !self.extensions.is_empty();
        let mut workers = (self.writers.iter())
            .filter(|it| matches!(it.actor.purpose, Purpose::Run | Purpose::Teardown));
        let has_died = workers.next_back().is_some_and(|it| !it.stopped);
        let never_rested = self.teardown.is_none() && workers.all(|it| !it.stopped);
        has_died && !may_be_wanted && (self.is_torn_down() || never_rested) && !self.is_closed()
    }

    /// Whether the run only records a search of the account, and owns nothing.
    pub fn is_a_scan(&self) -> bool {
        self.opening.policy.account_wide
    }
}

impl RunStanding {
    /// Whether every step has passed, and nothing is owed but a held run's teardown.
    pub fn has_passed(self) -> bool {
        matches!(self, Self::Held(Some(Outcome::Passed)) | Self::Closed(Some(Outcome::Passed)))
    }
}
