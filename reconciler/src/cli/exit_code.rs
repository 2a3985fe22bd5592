//! The exit code that each ending of a run gives.

use quittance_ledger::{Outcome, RunState, Verdict};
use quittance_replay::{RunStanding, Status};

pub const INTERRUPTED: u8 = 130;

/// Returns the exit code of `run` and `resume`.
pub fn exit_code(status: &Status) -> u8 {
    match (status.standing, status.exit_code) {
        (RunStanding::Held(_) | RunStanding::Closed(_), Some(own @ 1..)) => own,
        _ => standing_code(status),
    }
}

/// Like [`exit_code`], but never a command's own.
pub fn standing_code(status: &Status) -> u8 {
    match status.standing {
        RunStanding::AwaitingApproval | RunStanding::Approved => 6,
        RunStanding::StuckPruning
        | RunStanding::Unresolved(Some(_))
        | RunStanding::Stalled(Verdict::Residue | Verdict::Unproven) => 3,
        RunStanding::Held(None | Some(Outcome::Passed))
        | RunStanding::Closed(Some(Outcome::Passed)) => 0,
        RunStanding::Held(Some(Outcome::Failed)) | RunStanding::Closed(Some(Outcome::Failed)) => 1,
        _ => INTERRUPTED,
    }
}

pub fn verdict_code(status: &Status) -> u8 {
    status.verdict.map_or(INTERRUPTED, |verdict| if verdict == Verdict::Clean { 0 } else { 3 })
}

pub fn partial_code(status: &Status) -> u8 {
    let stuck = status.resources.iter().any(|it| it.dismantled && !it.state.is_settled());
    if status.state == RunState::Held {
        3 * u8::from(stuck || !status.scope.is_empty())
    } else {
        verdict_code(status)
    }
}
