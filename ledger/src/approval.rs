//! What a step puts before its approvers, and what people sign in answer.

use serde::{Deserialize, Serialize};

use crate::{Signature, StepId};

/// A step that has approvers says with this what it is about to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    /// This step does nothing more until the proposal is approved.
    pub step: StepId,
    /// A stack or CDK step proposes to execute the prepared change set with this ARN. Any other
    /// step proposes to start.
    pub change_set: Option<String>,
    /// Each of these is a name and a value, such as a parameter or an object. Secrets are masked.
    pub details: Vec<(String, String)>,
}

impl Proposal {
    /// Puts a proposal together.
    pub fn new(step: StepId, change_set: Option<String>, details: Vec<(String, String)>) -> Self {
        Self { step, change_set, details }
    }
}

/// With this, a person approves a proposal or signs off a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consent {
    /// The person gave this name.
    pub name: String,
    /// The person gave this reference, which may be empty.
    pub ticket: String,
    /// The event that holds this says which statement the signature covers.
    pub signature: Signature,
}

impl Consent {
    /// Puts a consent together.
    pub fn new(name: &str, ticket: &str, signature: Signature) -> Self {
        Self { name: name.into(), ticket: ticket.into(), signature }
    }
}
