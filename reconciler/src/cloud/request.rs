//! Changes to the world, and the proof that each was written down first.

use std::sync::Arc;

use quittance_ledger::{Evidence, Operation, evidence};
use serde_json::Value;

use super::{CommandWork, Marks, Sighting, StackWork, Target};
use crate::executor::Durable;

#[derive(Clone, Debug)]
pub enum Request {
    /// Fails if the address is taken.
    Create {
        body: Arc<Value>,
        marks: Marks,
    },
    /// `receipt` names the fact that is noted once the update is accepted, and its value.
    Update {
        body: Arc<Value>,
        marks: Marks,
        receipt: (String, String),
    },
    Prepare {
        stack: Arc<StackWork>,
        name: String,
        creates: bool,
        marks: Marks,
    },
    Execute {
        change_set: String,
        token: String,
    },
    Run {
        command: Arc<CommandWork>,
        marks: Marks,
        log_name: String,
    },
    Cancel,
    Empty,
    /// A second deletion of a stack needs a new token.
    Delete {
        token: String,
    },
}

impl Request {
    pub fn operation(&self) -> Operation {
        match self {
            Self::Create { .. } => Operation::Create,
            Self::Update { .. } => Operation::Update,
            Self::Prepare { .. } => Operation::Prepare,
            Self::Execute { .. } => Operation::Execute,
            Self::Run { .. } => Operation::Run,
            Self::Cancel => Operation::Cancel,
            Self::Empty => Operation::Empty,
            Self::Delete { .. } => Operation::Delete,
        }
    }

    /// What the intent records.
    pub(crate) fn evidence(&self) -> Evidence {
        match self {
            Self::Prepare { name, .. } => evidence([("change_set_name", name)]),
            Self::Execute { change_set, token } => {
                evidence([("change_set", change_set), ("token", token)])
            }
            Self::Delete { token } if !token.is_empty() => evidence([("token", token)]),
            _ => Evidence::new(),
        }
    }
}

/// A request whose `Intended` event is durable. There is no other way to make one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Intent {
    pub target: Target,
    pub request: Request,
}

impl Intent {
    pub(crate) fn new(target: Target, request: Request, _: &Durable) -> Self {
        Self { target, request }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Receipt {
    pub evidence: Evidence,
    /// What a `Create` made.
    pub made: Option<Box<Sighting>>,
}

impl Receipt {
    pub fn with_request_id(id: Option<&str>) -> Self {
        Self { evidence: evidence(id.map(|id| ("request_id", id))), made: None }
    }
}
