//! New inputs for a run that is held.

use serde::{Deserialize, Serialize};

use crate::stored::RevisedStep;
use crate::{Evidence, Opening, Policy, StepDefinition, StepId};

/// A revision pins new inputs for an environment, and its steps supersede the earlier ones. It has
/// no scope, since that never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// The run file gives this name to what is being released.
    pub name: String,
    /// This replaces [`Opening::run_file`].
    pub run_file: String,
    /// These replace [`Opening::inputs`].
    pub inputs: Evidence,
    /// These replace [`Opening::vars`].
    pub vars: Evidence,
    /// The new files read these secrets. Earlier ones may still be part of a name.
    pub secrets: Vec<String>,
    /// Its expiry, its timings and what a signal does count from now on. The rest must not differ.
    pub policy: Policy,
    /// These are all of the new steps. One that is not among them is dropped.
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
