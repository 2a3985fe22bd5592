//! Why a call gave no result. A fault is never an absence.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The class of a fault decides whether, and for how long, the call is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The server wants fewer calls, and did nothing.
    Throttled,
    /// The credentials have run out, and fresh ones may be on their way.
    Expired,
    /// There was no answer, or a server error. A write may have been applied.
    Unavailable,
    /// The credentials lack a permission.
    Denied,
    /// Something else got there first, or is in the way for now.
    Conflict,
    /// The same call would fail again.
    Invalid,
    /// The account or cluster in reach is not the pinned one.
    OutOfScope,
}

/// A driver that must tell some faults of one class apart marks them with this.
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
    /// The call used up its time.
    TimedOut,
    /// The server answered with success, and its reply cannot be parsed.
    Garbled,
}

/// These are words from outside. Only `code` is sure to hold no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    /// This is the server's error code, or a short text of our own.
    pub code: String,
    /// This is free text, on which no decision rests.
    pub message: String,
}

impl Cause {
    /// Makes a cause, of which either part may be empty.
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

/// A call failed.
#[derive(Clone)]
pub struct Fault {
    /// This says what the failure means for the call.
    pub class: Class,
    /// This is all of the fault that is shown or recorded, so it is what gets masked.
    pub cause: Cause,
    /// This is set where the class is too coarse for the driver.
    pub symptom: Option<Symptom>,
    /// The server's API has this name for the call.
    pub call: Option<Box<str>>,
    /// The server's logs know the call by this id.
    pub request_id: Option<Box<str>>,
    /// The server wants to be left alone for this long.
    pub retry_after: Option<Duration>,
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl Fault {
    /// Makes a fault that no other error lies behind.
    pub fn new(class: Class, code: impl Into<String>, message: impl Into<String>) -> Self {
        let (cause, call, request_id) = (Cause::new(code, message), None, None);
        Self { class, cause, symptom: None, call, request_id, retry_after: None, source: None }
    }

    /// Makes a fault from `error`. The message has all of its sources, since the innermost one is
    /// usually the one that tells.
    pub fn caused_by(
        class: Class,
        code: impl Into<String>,
        error: impl Into<Box<dyn Error + Send + Sync>>,
    ) -> Self {
        let error = error.into();
        Self::new(class, code, with_its_sources(&*error)).with_source(error)
    }

    /// Makes the fault of a call that would fail again.
    pub fn invalid(what: impl Into<String>) -> Self {
        Self::new(Class::Invalid, what, "")
    }

    /// Makes the fault of a reply that lacks something that the API promises.
    pub fn incomplete(what: &str) -> Self {
        Self::new(Class::Unavailable, format!("the reply has no {what}"), "")
    }

    /// Keeps `error` as the source, and leaves the wording as it is.
    pub fn with_source(self, error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { source: Some(error.into().into()), ..self }
    }

    /// Gives the fault another class, where the caller knows better what it means.
    pub fn reclassed(self, class: Class) -> Self {
        Self { class, ..self }
    }

    /// Says which call it was that failed.
    pub fn in_call(self, call: Option<&str>) -> Self {
        Self { call: call.map(Box::from), ..self }
    }

    /// Marks the fault with `symptom`.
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

    /// Says whether the fault is marked with `symptom`.
    pub fn shows(&self, symptom: Symptom) -> bool {
        self.symptom == Some(symptom)
    }
}

/// This stands outside the generic constructor, so that it is compiled once and not for each error type.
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
