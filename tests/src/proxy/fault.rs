//! What the proxy can do to a call.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;

#[derive(Clone)]
pub enum Fault {
    /// Answers in the server's place.
    Reply(u16, String),
    /// The same with a status, a code and a message, in the API's own form.
    Error(u16, &'static str, String),
    /// A 429 that asks for this many seconds of quiet.
    RetryAfter(u64),
    DropRequest,
    /// The server applies the request, and the client never hears of it.
    DropReply,
    Delay(Duration),
    Rewrite(Arc<dyn Fn(String) -> String + Send + Sync>),
    /// SIGKILL, with the request not applied.
    KillBefore,
    /// SIGKILL, with the request applied and unanswered.
    KillAfter,
    Signal(Signal),
    /// Answers an exec as if `cat` ran in the pod, since the lab has no kubelet.
    Cat,
}

impl Fault {
    pub fn deny() -> Self {
        Self::Error(403, "AccessDenied", "the lab says no".into())
    }

    pub fn throttle() -> Self {
        Self::Error(429, "ThrottlingException", "slow down".into())
    }

    pub fn hang() -> Self {
        Self::Delay(Duration::from_secs(3600))
    }

    pub fn rewrite(rewrite: impl Fn(String) -> String + Send + Sync + 'static) -> Self {
        Self::Rewrite(Arc::new(rewrite))
    }

    pub fn replace(from: &'static str, to: &'static str) -> Self {
        Self::rewrite(move |reply| reply.replace(from, to))
    }
}
