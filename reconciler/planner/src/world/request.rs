//! The changes that the planner can order.

use std::sync::Arc;

use quittance_ledger::fact::{self, Pair};
use quittance_ledger::{Evidence, Operation, digest, evidence};
use serde_json::Value;

use super::{CommandWork, Marks, Relay, Sighting, StackWork};

/// A request changes one resource.
#[derive(Clone, Debug)]
pub enum Request {
    /// Creates the resource, and fails if its address is taken.
    Create {
        /// The resource is to look like this.
        body: Arc<Value>,
        /// It is to carry these. Without any, it does not become the run's.
        marks: Marks,
    },
    /// Updates the resource, provided that it is still the same one.
    Update {
        /// The resource is to look like this.
        body: Arc<Value>,
        /// It is to carry these.
        marks: Marks,
        /// This fact is noted once the update is accepted.
        receipt: Pair,
        /// No command has a share in it any more, so the fields that one once set are the manifest's.
        takes_over: bool,
        /// The id of the step that asks.
        step: String,
    },
    /// Sets a stack's policy.
    SetPolicy {
        /// The policy, as JSON.
        policy: String,
        /// This fact is noted once the request is accepted.
        receipt: Pair,
    },
    /// Takes up a stack's rollback that has failed.
    ContinueRollback {
        /// The server ignores a second request with this token.
        token: String,
    },
    /// Prepares a change set.
    Prepare {
        /// The change set brings this about.
        stack: Arc<StackWork>,
        /// The change set gets this name.
        name: String,
        /// The stack is yet to be built.
        creates: bool,
        /// The stack is to carry these.
        marks: Marks,
    },
    /// Executes a change set.
    Execute {
        /// This is its ARN.
        change_set: String,
        /// The server ignores a second request with this token.
        token: String,
    },
    /// Runs a command to its end.
    Run {
        /// This is what runs.
        command: Arc<CommandWork>,
        /// The command gets these, to put on what it creates.
        marks: Marks,
        /// Its output goes to the log of this name.
        log_name: String,
    },
    /// Withdraws work that nobody has taken up yet, or stops an update that is under way.
    Cancel,
    /// Removes one batch of what the resource holds.
    Empty,
    /// Deletes the resource.
    Delete {
        /// The server ignores a second request with this token. Most kinds have none.
        token: Option<String>,
        /// The members with these logical ids are left where they are.
        abandon: Vec<String>,
    },
    /// Asks an HTTP API to create or to cancel, in place of the resource's own service.
    Http {
        /// This is sent.
        call: Arc<HttpCall>,
        /// It asks for this.
        operation: Operation,
        /// The API gets these, to put on what it creates.
        marks: Marks,
    },
    /// Passes on what a tracked command asked for.
    Relay(Relay),
}

impl Request {
    /// Names the request for the ledger.
    pub fn operation(&self) -> Operation {
        match self {
            Self::Create { .. } => Operation::Create,
            Self::Update { .. } | Self::SetPolicy { .. } | Self::ContinueRollback { .. } => {
                Operation::Update
            }
            Self::Prepare { .. } => Operation::Prepare,
            Self::Execute { .. } => Operation::Execute,
            Self::Run { .. } => Operation::Run,
            Self::Cancel => Operation::Cancel,
            Self::Empty => Operation::Empty,
            Self::Delete { .. } => Operation::Delete,
            Self::Http { operation, .. } => *operation,
            Self::Relay(relay) => relay.operation,
        }
    }

    /// Returns what the request's intent records.
    pub fn evidence(&self) -> Evidence {
        match self {
            Self::Prepare { name, .. } => evidence([("change_set_name", name)]),
            Self::Execute { change_set, token } => {
                evidence([(fact::CHANGE_SET.0, change_set), ("token", token)])
            }
            Self::Delete { token, abandon } => {
                let abandon = (!abandon.is_empty()).then(|| ("abandon", abandon.join(" ")));
                evidence(token.clone().map(|token| ("token", token)).into_iter().chain(abandon))
            }
            Self::SetPolicy { policy, .. } => evidence([("stack_policy", digest(policy))]),
            Self::ContinueRollback { token } => evidence([("token", token)]),
            Self::Http { call, .. } => evidence([fact::HTTP_METHOD.is(&call.method)]),
            Self::Update { step, .. } => evidence([fact::ACTING_STEP.is(step)]),
            Self::Relay(relay) => {
                evidence([fact::BY_TOOL.set(), fact::ACTING_STEP.is(&relay.step)])
            }
            _ => Evidence::new(),
        }
    }
}

/// The run file describes this request. It is never recorded, since it may hold secrets.
#[derive(Clone, Debug, Default)]
pub struct HttpCall {
    /// This is a method such as `POST`.
    pub method: String,
    /// The request goes here.
    pub url: String,
    /// It has these headers.
    pub headers: Evidence,
    /// It has this body. A string is sent as it is, and anything else but null as JSON.
    pub body: Value,
    /// The marks are added to the body.
    pub body_takes_marks: bool,
    /// It is signed for this AWS service and region.
    pub sigv4: Option<(String, String)>,
}

/// The server accepted a request.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    /// This goes into the ledger with the answer.
    pub evidence: Evidence,
    /// A `Create` made this.
    pub made: Option<Box<Sighting>>,
}

impl Receipt {
    /// Makes a receipt that holds the id by which the server's logs know the request.
    pub fn with_request_id(id: Option<&str>) -> Self {
        Self { evidence: evidence(id.map(|id| fact::REQUEST_ID.is(id))), made: None }
    }
}
