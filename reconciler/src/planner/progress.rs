//! How far the planner got with something, and how several such results add up.

use crate::cloud::Fault;

pub(super) type Progress<T = ()> = Result<T, Halt>;

#[derive(Clone, Debug)]
pub(super) enum Halt {
    /// A record, look or request of ours comes first. No timeout counts this against anyone.
    Pending,
    /// A look showed that the world is not there yet.
    Waiting(String),
    /// A look failed for good.
    Blind(Fault),
    /// The attempt, or the deletion, cannot succeed.
    Failed(String),
    Approval,
    /// A resource was given up on. It is known to remain, or it could not be accounted for.
    Stuck {
        what: String,
        remains: bool,
    },
}

impl Halt {
    pub fn waiting(reason: impl Into<String>) -> Self {
        Self::Waiting(reason.into())
    }

    /// Whether going round the loop again can change it.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Pending | Self::Waiting(_))
    }

    /// A failure ends an attempt at once. Otherwise nothing is final while something still moves.
    fn precedence(&self) -> u8 {
        match self {
            Self::Failed(_) => 6,
            Self::Waiting(_) => 5,
            Self::Pending => 4,
            Self::Blind(_) => 3,
            Self::Stuck { remains, .. } => 1 + u8::from(*remains),
            Self::Approval => 0,
        }
    }
}

/// Goes through every item, since each may have work to start, and keeps the halt that matters most.
pub(super) fn all(results: impl IntoIterator<Item = Progress>) -> Progress {
    let halts = results.into_iter().filter_map(Result::err);
    let first_of_highest =
        |kept: Halt, next: Halt| if next.precedence() > kept.precedence() { next } else { kept };
    halts.reduce(first_of_highest).map_or(Ok(()), Err)
}

/// Treats a final halt as done, where others must go on regardless.
pub(super) fn at_rest(progress: Progress) -> Progress {
    progress.or_else(|halt| if halt.is_transient() { Err(halt) } else { Ok(()) })
}
