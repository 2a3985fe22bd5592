//! Why a call gave no result. A fault is never an absence.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Throttled,
    /// The credentials have run out, and fresh ones may be on their way.
    Expired,
    /// No answer, or a server error. A write may have been applied.
    Unavailable,
    Denied,
    /// Something else got there first, or is in the way for now.
    Conflict,
    Invalid,
    /// The account or cluster in reach is not the pinned one.
    OutOfScope,
}

/// Words from outside. Only `code` is sure to hold no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    pub code: String,
    pub message: String,
}

impl Cause {
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joint = if self.code.is_empty() || self.message.is_empty() { "" } else { ": " };
        write!(f, "{}{joint}{}", self.code, self.message)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    pub class: Class,
    pub cause: Cause,
    pub request_id: Option<String>,
    /// How long the server wants to be left alone.
    pub retry_after: Option<Duration>,
}

impl Fault {
    pub fn new(class: Class, code: impl Into<String>, message: impl fmt::Display) -> Self {
        let cause = Cause::new(code, message.to_string());
        Self { class, cause, request_id: None, retry_after: None }
    }

    pub fn invalid(what: impl Into<String>) -> Self {
        Self::new(Class::Invalid, what, "")
    }

    /// A reply that lacks something that the API promises.
    pub fn incomplete(what: &str) -> Self {
        Self::new(Class::Unavailable, format!("the reply has no {what}"), "")
    }
}
