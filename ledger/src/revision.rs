//! New inputs for a run that is held.

use serde::{Deserialize, Serialize};

use crate::stored::RevisedStep;
use crate::{Evidence, Opening, Policy, StepDefinition, StepId};

/// New inputs and steps for an environment, which replace those of the [`Opening`]. It has no
/// scope, since that never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub name: String,
    pub run_file: String,
    pub inputs: Evidence,
    pub vars: Evidence,
    /// The secrets that the new files read. Earlier ones may still be part of a name.
    pub secrets: Vec<String>,
    /// Its expiry, its timings and what a signal does count from now on. The rest must not differ.
    pub policy: Policy,
    /// All of the new steps. One that is not among them is dropped.
    pub steps: Vec<RevisedStep>,
}

impl Revision {
    /// `files` is the opening that the new files would give a new run. Each of `steps` has the number
    /// that its id has always had, or else the next one, and its `needs` are such numbers too.
    pub fn new(files: Opening, steps: impl IntoIterator<Item = (StepId, StepDefinition)>) -> Self {
        let Opening { name, run_file, inputs, vars, secrets, policy, .. } = files;
        let steps = steps.into_iter().map(|(id, step)| RevisedStep {
            spec: step.stored_spec(),
            options: step.stored_options(id),
            when: step.when,
        });
        Self { name, run_file, inputs, vars, secrets, policy, steps: steps.collect() }
    }
}
