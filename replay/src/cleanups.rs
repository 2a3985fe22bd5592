//! What came of the steps' `cleanup` commands.

use std::fmt;

use quittance_ledger::{Answer, Outcome, fact};
use serde::Serialize;

use crate::{Standing, State, Step};

#[derive(Clone, Debug, Serialize)]
pub struct Cleanup {
    pub step: String,
    /// `Aborted` if it could not be started, or its end was never seen.
    pub outcome: Outcome,
    pub reason: Option<String>,
}

impl Cleanup {
    /// Returns `None` if the step has had no cleanup, or one that may still be running.
    pub fn of(state: &State, step: &Step) -> Option<Self> {
        let processes = state.resource(step.cleanup?);
        let answer = processes.request.as_ref().and_then(|request| request.answer.as_ref());
        let (outcome, reason) = match (answer, fact::FAILURE.of(processes)) {
            (_, Some(failure)) => (Outcome::Failed, Some(failure)),
            (Some(Answer::Accepted), _) => (Outcome::Passed, None),
            (Some(Answer::Refused(why) | Answer::Deferred(why) | Answer::Lost(why)), _) => {
                (Outcome::Aborted, Some(why.as_str()))
            }
            _ if processes.standing == Standing::Released => {
                (Outcome::Aborted, processes.reason.as_deref())
            }
            _ if processes.standing.is_settled() => (Outcome::Aborted, Some("it was interrupted")),
            _ => return None,
        };
        Some(Self { step: step.spec.id.clone(), outcome, reason: reason.map(String::from) })
    }

    pub(crate) fn all(state: &State) -> Vec<Self> {
        state.steps.iter().filter_map(|step| Self::of(state, step)).collect()
    }
}

impl fmt::Display for Cleanup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (step, reason) = (&self.step, self.reason.as_deref().unwrap_or_default());
        let what = match self.outcome {
            Outcome::Passed => return write!(f, "the cleanup of step {step} passed"),
            Outcome::Failed => "failed",
            Outcome::Aborted => "was not carried out",
        };
        write!(f, "the cleanup of step {step} {what}, so teardown went on without it: {reason}")
    }
}
