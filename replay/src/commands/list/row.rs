//! One run of a listing, and whether it needs attention.

use std::fmt;

use quittance_ledger::{PublicKey, RunState, Summary, Time};
use serde::Serialize;

use crate::index::Listing;
use crate::owner::Owner;

/// Why a person should look at a run, most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Attention {
    /// A teardown or a pruning has ended, and something is or may be left.
    Stuck,
    /// `reap --dead` would take it.
    Dead,
    /// `reap` would take it.
    Due,
    Interrupted,
    Approval,
}

impl fmt::Display for Attention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A run's summary, and what the register has no field for.
#[derive(Serialize)]
pub(super) struct Row {
    #[serde(flatten)]
    pub run: Summary,
    /// Parallel to the names in `approvals`.
    pub approval_keys: Vec<PublicKey>,
    /// What the verdict did not see. A table's register does not say, so there it can be `None`.
    pub not_seen: Option<Vec<String>>,
    #[serde(flatten)]
    pub owner: Owner,
    pub owned: usize,
    pub attention: Option<Attention>,
    #[serde(rename = "scan")]
    pub is_a_scan: bool,
}

impl Row {
    pub fn new(listing: Listing, is_live: bool) -> Self {
        let Listing { summary, approval_keys, not_seen, owner, owned, is_a_scan, .. } = listing;
        let state = if is_live { RunState::Running } else { summary.state };
        let run = Summary { state, exceptions: listing.staying, ..summary };
        let not_seen = Some(not_seen);
        let row = Self { run, approval_keys, not_seen, owner, owned, attention: None, is_a_scan };
        let attention = match state {
            RunState::Running | RunState::Closed => None,
            _ if is_a_scan => None,
            _ if state == RunState::Unresolved || listing.is_stuck_pruning => {
                Some(Attention::Stuck)
            }
            _ if listing.was_cut_off => Some(Attention::Dead),
            _ if row.is_due(Time::now()) => Some(Attention::Due),
            RunState::Interrupted => Some(Attention::Interrupted),
            RunState::Waiting => Some(Attention::Approval),
            _ => None,
        };
        Self { attention, ..row }
    }

    pub fn from_register(summary: &Summary) -> Self {
        Self {
            run: summary.clone(),
            approval_keys: Vec::new(),
            not_seen: None,
            owner: Owner { actor: summary.who.clone(), link: None },
            owned: 0,
            attention: None,
            is_a_scan: false,
        }
    }

    pub fn is_open(&self) -> bool {
        self.run.state != RunState::Closed && !self.is_a_scan
    }

    pub fn expires(&self) -> Option<Time> {
        self.run.expires.filter(|_| self.is_open())
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.run.state != RunState::Running && self.expires().is_some_and(|it| it <= now)
    }

    /// Sorts the runs that need attention first, and then the others that are open.
    pub fn urgency(&self) -> impl Ord + use<> {
        (self.attention.is_none(), self.attention, !self.is_open())
    }
}
