//! The changes that the planner can order.

use std::sync::Arc;

use quittance_ledger::fact::{self, Pair};
use quittance_ledger::{Evidence, Operation, digest, evidence};
use quittance_replay::pattern_of;
use serde_json::Value;

use super::aws::{Link, PROTECTION};
use super::calls::By;
use super::{CommandWork, Marks, Relay, Sighting, StackWork};

/// A change to one resource.
#[derive(Clone, Debug)]
pub enum Request {
    /// Creates the resource, and fails if its address is taken.
    Create {
        body: Arc<Value>,
        /// If empty, the resource does not become the run's.
        marks: Marks,
    },
    /// Updates the resource, provided that it is still the same one.
    Update {
        body: Arc<Value>,
        marks: Marks,
        /// The fact to note once the update is accepted.
        receipt: Pair,
        /// No command shares the object any more, so fields that one once set are the manifest's.
        takes_over: bool,
        /// The id of the step that asks.
        step: String,
    },
    SetPolicy {
        /// As JSON.
        policy: String,
        /// The fact to note once the request is accepted.
        receipt: Pair,
    },
    /// Resumes a stack's failed rollback.
    ContinueRollback {
        /// The server ignores a second request with this token.
        token: String,
    },
    Prepare {
        stack: Arc<StackWork>,
        name: String,
        /// The stack is yet to be built.
        creates: bool,
        marks: Marks,
    },
    Execute {
        /// The change set's ARN.
        change_set: String,
        /// The server ignores a second request with this token.
        token: String,
    },
    /// Runs a command to its end.
    Run {
        command: Arc<CommandWork>,
        /// For the command to put on what it creates.
        marks: Marks,
        log_name: String,
    },
    /// Withdraws work that nobody has taken up yet, or stops an update that is under way.
    Cancel,
    /// Removes one batch of what the resource holds.
    Empty,
    Unlink(Link),
    /// Turns off the deletion protection that a tracked command turned on.
    Unprotect,
    Delete {
        /// The server ignores a second request with this token. Most kinds have none.
        token: Option<String>,
        /// The logical ids of the members to leave in place.
        abandon: Vec<String>,
    },
    /// Asks an HTTP API to create or to cancel, in place of the resource's own service.
    Http {
        call: Arc<HttpCall>,
        operation: Operation,
        /// For the API to put on what it creates.
        marks: Marks,
    },
    /// Passes on what a tracked command asked for.
    Relay(Relay),
}

impl Request {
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
            Self::Unlink(_) | Self::Unprotect => Operation::Unlink,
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
            Self::Unlink(link) => evidence([fact::LINK.is(&link.name)]),
            Self::Unprotect => evidence([fact::LINK.is(PROTECTION)]),
            Self::SetPolicy { policy, .. } => evidence([("stack_policy", digest(policy))]),
            Self::ContinueRollback { token } => evidence([("token", token)]),
            Self::Http { call, .. } => evidence([fact::HTTP_METHOD.is(&call.method)]),
            Self::Update { step, .. } => evidence([fact::ACTING_STEP.is(step)]),
            Self::Relay(relay) => {
                let mut known = evidence([fact::BY_TOOL.set(), fact::ACTING_STEP.is(&relay.step)]);
                if let Some(call) = &relay.request.hints.call {
                    let named = call.changes.iter().filter(|it| it.by == By::Name);
                    let names = Vec::from_iter(named.map(|it| pattern_of(&it.address)));
                    let names = names.iter().map(String::as_str);
                    known.extend((names.len() > 1).then(|| fact::CHANGES_ALSO.is(names)));
                    known.extend([fact::ACTION.is(&call.action)]);
                }
                known
            }
            _ => Evidence::new(),
        }
    }
}

/// A request from the run file. It is never recorded, since it may hold secrets.
#[derive(Clone, Debug, Default)]
pub struct HttpCall {
    pub method: String,
    pub url: String,
    pub headers: Evidence,
    /// A string is sent as it is, and anything else but null as JSON.
    pub body: Value,
    pub body_takes_marks: bool,
    /// The AWS service and region to sign for.
    pub sigv4: Option<(String, String)>,
}

/// What came back from an accepted request.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    /// Recorded with the answer.
    pub evidence: Evidence,
    /// What a `Create` made.
    pub made: Option<Box<Sighting>>,
}

impl Receipt {
    pub fn with_request_id(id: Option<&str>) -> Self {
        Self { evidence: evidence(id.map(|id| fact::REQUEST_ID.is(id))), made: None }
    }
}
