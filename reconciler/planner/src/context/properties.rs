//! What is constant for a kind of resource.

/// The defaults suit most kinds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties {
    /// Its place in the teardown of its step. An object's follows from its role instead.
    pub rank: Rank,
    pub lookup: Lookup,
    /// A later writer does not read it again once it is settled.
    pub is_read_once: bool,
    /// Facts of its own without which it cannot be addressed or judged.
    pub decisive_facts: &'static [&'static str],
    pub namesakes: Namesakes,
    /// What is named after it can outlive it, and is compared with the time of its end.
    pub dates_namesakes: bool,
    /// Services make one of its name again whenever they miss it.
    pub is_made_on_demand: bool,
    /// A stack can leave a snapshot of it.
    pub has_snapshots: bool,
    /// Its scheduled deletion can be cancelled.
    pub can_be_restored: bool,
    pub holds_data: bool,
    pub has_links: bool,
    /// Its service refuses a deletion until it has finished what it is doing.
    pub waits_while_busy: bool,
    pub deleted_before: DeletedBefore,
    pub reach: Reach,
    /// Its requests have a time limit of their own, in place of `request_timeout`.
    pub has_own_time_limit: bool,
}

/// The order in which the resources of a step are deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Local processes can make anything, so they go first.
    Processes,
    /// All that carries an open claim's mark must be on record before the rest can be ordered.
    OpenClaim,
    /// A child run may use anything that its parent's step made.
    ChildRun,
    /// A worker can make objects for a record.
    QueueRecord,
    /// Kubernetes objects, lowest number first.
    Object(u8),
    /// The objects may run on what a stack provides.
    Stack,
    #[default]
    Other,
}

impl Rank {
    /// What a sweep did find can go, even if the sweep could not see everything.
    pub(crate) fn blocks_later_ranks(self) -> bool {
        self != Self::OpenClaim
    }
}

/// What a read of the resource goes by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lookup {
    /// Something else can take a name once it is free.
    #[default]
    Name,
    /// An ARN that is never used again.
    UniqueId,
    /// The claim's nonce, so no secret is needed to find it.
    Nonce,
}

/// What becomes of the things that are named after the resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Namesakes {
    #[default]
    Reported,
    Owned,
    /// Only `purge` deletes them. With no checked row, a successor that has the name can go unseen.
    OwnedWithPurge,
}

/// What an earlier attempt's resource must be gone before, besides the end of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeletedBefore {
    #[default]
    Nothing,
    Retry,
    /// A revision builds on everything else that is there.
    RetryOrRevision,
}

/// What else an open claim's mark can end up on, so that a scan covers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Nothing,
    /// Kubernetes objects of this kind.
    Objects(&'static str),
    Anything,
}
