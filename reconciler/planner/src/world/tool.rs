//! What a tracked command asks the gateway for, and what the planner makes of it.

use std::any::Any;
use std::sync::Arc;

use quittance_ledger::{Address, Cluster, Operation, Time};

use super::Marks;

/// A tracked command wants to change one object, and waits for the reply.
#[derive(Debug)]
pub struct ToolRequest {
    /// The command's processes are on record at this address.
    pub processes: Address,
    /// The object is here, or is to be.
    pub address: Address,
    /// The command wants this done to it.
    pub verb: Verb,
    /// What else the gateway knows about it.
    pub hints: Hints,
    /// The gateway keeps the request itself in this, so that no rule can see or record its body.
    pub ticket: Box<dyn Any + Send + Sync>,
}

/// What the gateway can tell of a request without showing its body.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// It is a deletion that leaves the object's dependants behind.
    pub orphans: bool,
    /// It is a creation whose object will not carry the marks.
    pub drops_marks: bool,
    /// It may leave the object as it is, which a dry run has yet to show.
    pub may_be_idle: bool,
    /// The cluster, with its own time, if this writer was the first to reach it.
    pub new_cluster: Option<(Cluster, Time)>,
}

/// A tool can ask for one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// The request creates the object, and fails if the name is taken.
    Create,
    /// The request creates the object or changes it, whichever is called for.
    Put {
        /// The object is probably missing, so a creation is tried without a read before it.
        expects_none: bool,
    },
    /// The request changes an object that is there.
    Change,
    /// The request deletes the object.
    Delete,
    /// The request makes no object at its address, so what it does cannot be followed.
    Unknown,
    /// No request: the command has added the server in the address to its kubeconfig.
    LogIn,
}

/// A tool's request is passed on like this.
#[derive(Clone, Debug)]
pub struct Relay {
    /// The tool asked for this.
    pub request: Arc<ToolRequest>,
    /// The id of the step whose command asked.
    pub step: String,
    /// The request must do this and nothing else.
    pub operation: Operation,
    /// A change or a deletion must only reach the object with this identity.
    pub identity: Option<String>,
    /// The object is to carry these, unless they are empty.
    pub marks: Marks,
}

/// A tool's request gets no intent, for one of these reasons.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// There is no object to change or delete.
    NotFound,
    /// The run may not do that, as the text explains.
    Forbidden(String),
    /// A read that the decision needs has failed, as the text explains.
    Undecided(String),
    /// The object is not the run's, so a dry run must first show whether it would change.
    Untried,
    /// The record says that the request is not followed, so the gateway passes it on by itself.
    Unwatched,
}
