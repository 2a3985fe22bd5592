//! What a step puts before its approvers, and what people sign in answer.

use serde::{Deserialize, Serialize};

use crate::{Signature, StepId};

/// What a step is about to do. It goes no further until its approvers agree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub step: StepId,
    /// The ARN of the change set that a stack or CDK step would execute. Other steps propose to
    /// start.
    pub change_set: Option<String>,
    /// Names and values, such as parameters or objects. Secrets are masked.
    pub details: Vec<(String, String)>,
}

impl Proposal {
    pub fn new(step: StepId, change_set: Option<String>, details: Vec<(String, String)>) -> Self {
        Self { step, change_set, details }
    }
}

/// A person's approval of a proposal, or sign-off of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consent {
    pub name: String,
    pub ticket: String,
    /// The enclosing event says which statement is signed.
    pub signature: Signature,
}

impl Consent {
    pub fn new(name: &str, ticket: &str, signature: Signature) -> Self {
        Self { name: name.into(), ticket: ticket.into(), signature }
    }
}
