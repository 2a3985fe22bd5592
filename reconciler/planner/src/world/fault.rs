//! Why a call gave no result. A fault is never an absence.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Decides whether, and for how long, a failed call is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The server wants fewer calls, and did nothing.
    Throttled,
    /// The credentials have run out, and fresh ones may be on their way.
    Expired,
    /// There was no answer, or a server error. A write may have been applied.
    Unavailable,
    Denied,
    /// Something else got there first, or is in the way for now.
    Conflict,
    /// The same call would fail again.
    Invalid,
    /// The account or cluster in reach is not the pinned one.
    OutOfScope,
}

/// Tells apart faults of one class, for a driver that must.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// The server itself says that the very thing that was asked for is not there.
    NoSuchObject,
    /// Something on the way answered 404 without naming the thing, which shows nothing about it.
    NoSuchPath,
    /// The snapshot that a list was being read from has expired.
    ListExpired,
    /// The server's validation, as opposed to a policy or a permission, refused the content.
    Unprocessable,
    TimedOut,
    /// The server answered with success, and its reply cannot be parsed.
    Garbled,
}

/// Text from outside. Only `code` is sure to hold no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    /// The server's error code, or a short text of our own.
    pub code: String,
    /// Free text, on which no decision rests.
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

#[derive(Clone)]
pub struct Fault {
    pub class: Class,
    /// The only part of the fault that is shown or recorded, and so the part that is masked.
    pub cause: Cause,
    pub symptom: Option<Symptom>,
    /// The call's name in the server's API.
    pub call: Option<Box<str>>,
    /// The call's id in the server's logs.
    pub request_id: Option<Box<str>>,
    pub retry_after: Option<Duration>,
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl Fault {
    pub fn new(class: Class, code: impl Into<String>, message: impl Into<String>) -> Self {
        let (cause, call, request_id) = (Cause::new(code, message), None, None);
        Self { class, cause, symptom: None, call, request_id, retry_after: None, source: None }
    }

    /// The message includes all of the error's sources, since the innermost usually says most.
    pub fn caused_by(
        class: Class,
        code: impl Into<String>,
        error: impl Into<Box<dyn Error + Send + Sync>>,
    ) -> Self {
        let error = error.into();
        Self::new(class, code, with_its_sources(&*error)).with_source(error)
    }

    pub fn invalid(what: impl Into<String>) -> Self {
        Self::new(Class::Invalid, what, "")
    }

    /// For a reply that lacks something that the API promises.
    pub fn incomplete(what: &str) -> Self {
        Self::new(Class::Unavailable, format!("the reply has no {what}"), "")
    }

    /// Keeps `error` as the source, and leaves the wording as it is.
    pub fn with_source(self, error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { source: Some(error.into().into()), ..self }
    }

    pub fn reclassed(self, class: Class) -> Self {
        Self { class, ..self }
    }

    pub fn in_call(self, call: Option<&str>) -> Self {
        Self { call: call.map(Box::from), ..self }
    }

    pub fn with_symptom(self, symptom: Symptom) -> Self {
        Self { symptom: Some(symptom), ..self }
    }

    /// Names the call and the code. Unlike the message, these need no masking.
    pub fn in_brief(&self) -> String {
        Cause::new(self.call.clone().unwrap_or_default(), &self.cause.code).to_string()
    }

    /// Says whether the same read would fail again, however long one waited.
    pub fn is_lasting(&self) -> bool {
        matches!(self.class, Class::Denied | Class::Invalid) || self.shows(Symptom::Garbled)
    }

    pub fn shows(&self, symptom: Symptom) -> bool {
        self.symptom == Some(symptom)
    }
}

/// Outside the generic constructor, so that it is compiled once and not for each error type.
fn with_its_sources(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |it| (*it).source());
    let mut texts: Vec<_> = chain.map(ToString::to_string).collect();
    texts.dedup_by(|source, outer| outer.ends_with(source.as_str()));
    texts.join(": ")
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.iter().try_for_each(|call| write!(f, "{call}: "))?;
        self.cause.fmt(f)
    }
}

/// The source is left out, since nothing has masked it.
impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.class, self.cause)
    }
}

impl Error for Fault {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
