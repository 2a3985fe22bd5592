//! What a tracked command asks the gateway for, and what the planner makes of it.
//!
//! The planner is never given a request's body, so no rule can record one.

use std::any::Any;
use std::sync::Arc;

use quittance_ledger::{Address, Cluster, Operation, Time};

use super::Marks;
use super::calls::Call;

/// A tracked command's request to change one object. The command waits for the reply.
#[derive(Debug)]
pub struct ToolRequest {
    /// The record of the command's processes.
    pub processes: Address,
    pub address: Address,
    pub verb: Verb,
    pub hints: Hints,
    /// The request itself, opaque so that no rule can see or record its body.
    pub ticket: Box<dyn Any + Send + Sync>,
}

/// What the gateway can tell of a request without showing its body.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// It is a deletion that leaves the object's dependants behind.
    pub orphans: bool,
    /// It is a creation whose object will not carry the marks.
    pub drops_marks: bool,
    /// It gives a StatefulSet `whenScaled: Delete`.
    pub deletes_when_scaled: bool,
    /// It may leave the object as it is, which a dry run has yet to show.
    pub may_be_idle: bool,
    /// The cluster, with its own time, if this writer was the first to reach it.
    pub new_cluster: Option<(Cluster, Time)>,
    /// What it does, if it goes to AWS.
    pub call: Option<Arc<Call>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Fails if the name is taken.
    Create,
    /// Creates the object or changes it, whichever is called for.
    Put {
        /// The object is probably missing, so a creation is tried without a read before it.
        expects_none: bool,
    },
    /// Changes an object that is there.
    Change,
    Delete,
    /// The request makes no object at its address, so what it does cannot be followed.
    Unknown,
    /// No request: the command has added the server in the address to its kubeconfig.
    LogIn,
    /// Writes data to the AWS resource at the address, or starts code. It gets no intent.
    MoveData,
    /// Deletes or overwrites data in the AWS resource at the address. It gets no intent either.
    DestroyData,
    /// Goes to AWS, or to a cluster, in a way that cannot be tracked. The address says how.
    GoAround,
}

/// A tool's request, as it is to be passed on.
#[derive(Clone, Debug)]
pub struct Relay {
    pub request: Arc<ToolRequest>,
    /// The id of the step whose command asked.
    pub step: String,
    /// The request must do this and nothing else.
    pub operation: Operation,
    /// The only identity that a change or a deletion may reach.
    pub identity: Option<String>,
    /// Put on the object, unless empty.
    pub marks: Marks,
}

/// Why a tool's request gets no intent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// There is no object to change or delete.
    NotFound,
    Forbidden(String),
    /// It would create what is there already, and is not the run's.
    Taken(String),
    /// A read that the decision needs has failed.
    Undecided(String),
    /// The object is not the run's, so a dry run must first show whether it would change.
    Untried,
    /// The record says that the request is not followed, so the gateway passes it on by itself.
    Unwatched,
    /// The same, for data that goes to a store which is not known to be the run's, or shared.
    OnlyAdditions,
}
