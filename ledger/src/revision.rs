//! New inputs for a run that is held.

use serde::{Deserialize, Serialize};

use crate::{Evidence, Opening, Policy, StepOptions, StepSpec, When};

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
    /// Takes all but the steps from the opening that the new files would give a new run.
    pub fn new(files: Opening, steps: Vec<RevisedStep>) -> Self {
        let Opening { name, run_file, inputs, vars, secrets, policy, .. } = files;
        Self { name, run_file, inputs, vars, secrets, policy, steps }
    }
}

/// This is the whole definition of a step in a revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RevisedStep {
    /// Its `needs` are the run's numbers for those steps, and not positions in the new file.
    pub spec: StepSpec,
    /// These have the step's number: the one that its id has always had, or else the next one.
    pub options: StepOptions,
    /// The step runs on this condition.
    pub when: When,
}

impl RevisedStep {
    /// Puts a definition together.
    pub fn new(spec: StepSpec, options: StepOptions, when: When) -> Self {
        Self { spec, options, when }
    }
}
