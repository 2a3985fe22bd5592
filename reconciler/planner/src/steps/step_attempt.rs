//! A fact's value that names one attempt of one step.

use std::fmt::{self, Display};
use std::str::FromStr;

use quittance_replay::Step;

/// Stored as `step/attempt`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StepAttempt {
    pub step: String,
    attempt: u32,
}

impl StepAttempt {
    pub fn latest(step: &Step) -> Self {
        Self { step: step.spec.id.clone(), attempt: step.attempt }
    }
}

impl Display for StepAttempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.step, self.attempt)
    }
}

impl FromStr for StepAttempt {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (step, attempt) = text.split_once('/').ok_or(())?;
        Ok(Self { step: step.into(), attempt: attempt.parse().map_err(drop)? })
    }
}
