//! A step's whole definition, as the fold and everything above it see it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{PublicKey, StepId, StepKind};

/// All that the fold and a teardown need of a step. A journal [stores it in parts](crate::stored).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepDefinition {
    pub id: String,
    pub kind: StepKind,
    pub needs: Vec<StepId>,
    pub when: When,
    pub cluster: Option<String>,
    /// The limit of one attempt. A resume starts the time again.
    pub timeout: Duration,
    pub retries: u32,
    /// No second attempt, even after an interruption.
    pub once: bool,
    /// Each attempt hands a mark to someone else.
    pub open_claim: bool,
    /// The command has a gateway. The facts of its processes say to which places.
    pub track: bool,
    /// The run file has a cleanup command. The command itself is never recorded.
    pub cleanup: bool,
    /// Patterns of objects that are not the run's alone, and are never deleted.
    pub shared: Vec<String>,
    /// Teardown may empty what the step made, and delete what its stack retains.
    pub purge: bool,
    /// Logical ids of the members that may stay.
    pub keep: Vec<String>,
    pub keep_volumes: bool,
    pub keep_record: bool,
    /// Unless this is empty, the step needs an approval by one of these keys before it acts.
    pub approvers: Vec<PublicKey>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    /// Unless a step has failed for good.
    #[default]
    Success,
    /// Only once a step has failed for good.
    Failure,
    Always,
}
