//! How far the planner got with something, and how several such results add up.

use crate::world::Fault;

/// `Ok` means that nothing more is owed. A halt says what stands in the way.
pub type Progress<T = ()> = Result<T, Halt>;

/// Why the planner cannot go further with something in this plan.
#[derive(Clone, Debug)]
pub enum Halt {
    /// An event, query or request of ours comes first. No timeout counts this against anyone.
    Pending,
    /// An observation showed that the world is not there yet. The text says what is awaited.
    Waiting(String),
    /// A query has failed for good.
    Unreadable(Fault),
    /// The attempt, or the deletion, cannot succeed.
    Failed(String),
    /// A person must approve a change first.
    Approval,
    /// A resource was given up on.
    Stuck {
        /// Which resource, and why.
        what: String,
        /// The resource is known to remain. Otherwise it could not be accounted for.
        remains: bool,
    },
}

impl Halt {
    pub(crate) fn waiting(reason: impl Into<String>) -> Self {
        Self::Waiting(reason.into())
    }

    /// Gives up on something of which it cannot be told whether anything remains.
    pub(crate) fn unaccounted(why: impl Into<String>) -> Self {
        Self::Stuck { what: why.into(), remains: false }
    }

    /// Says whether going round the loop again can change the halt.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Pending | Self::Waiting(_))
    }

    /// A failure ends an attempt at once. Otherwise nothing is final while something still moves.
    fn precedence(&self) -> u8 {
        match self {
            Self::Failed(_) => 6,
            Self::Waiting(_) => 5,
            Self::Pending => 4,
            Self::Unreadable(_) => 3,
            Self::Stuck { remains, .. } => 1 + u8::from(*remains),
            Self::Approval => 0,
        }
    }
}

/// Goes through every item, since each may have work to start, and keeps the weightiest halt.
pub(crate) fn all(results: impl IntoIterator<Item = Progress>) -> Progress {
    let halts = results.into_iter().filter_map(Result::err);
    let first_of_highest =
        |kept: Halt, next: Halt| if next.precedence() > kept.precedence() { next } else { kept };
    halts.reduce(first_of_highest).map_or(Ok(()), Err)
}

/// Treats a final halt as done, where others must go on regardless.
pub(crate) fn at_rest(progress: Progress) -> Progress {
    progress.or_else(|halt| if halt.is_transient() { Err(halt) } else { Ok(()) })
}
