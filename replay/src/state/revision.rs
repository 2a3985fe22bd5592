//! What is on record of a held run's life: its revisions, retries and extensions.

use quittance_ledger::{Evidence, Outcome, Time};
use serde::Serialize;

use super::{Resource, Stamp, State, Step};

#[derive(Clone, Debug, Default)]
pub struct RevisionRecord {
    pub began: Stamp,
    /// Its first writer's [`Actor::who`](quittance_ledger::Actor::who).
    pub who: String,
    /// The git commit that the writer saw, with `+dirty` if files had changed.
    pub commit: String,
    pub vars: Evidence,
    pub secrets: Vec<String>,
    /// How its steps ended. Set once another revision supersedes it.
    pub outcome: Option<Outcome>,
    /// The start of its pruning.
    pub pruning: Option<Stamp>,
    /// The end of its pruning.
    pub pruned: Option<Stamp>,
}

/// A person had a held run's failed steps run again.
#[derive(Clone, Debug, Serialize)]
pub struct Retry {
    pub at: Time,
    pub who: String,
    pub revision: u32,
    pub steps: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Extension {
    pub at: Time,
    pub who: String,
    /// `None` is never.
    pub expires: Option<Time>,
}

impl State {
    /// The latest revision's number, which is 1 for a run that was never revised.
    pub fn revision(&self) -> u32 {
        self.revisions.len().max(1) as u32
    }

    pub fn revision_at(&self, stamp: Stamp) -> u32 {
        self.revisions.partition_point(|revision| revision.began <= stamp).max(1) as u32
    }

    /// The last superseded revision that passed, or 0 if none did.
    pub fn last_passed_revision(&self) -> u32 {
        let passed = self.revisions.iter().rposition(|it| it.outcome == Some(Outcome::Passed));
        passed.map_or(0, |index| index as u32 + 1)
    }

    /// Whether the latest revision has passed, and its pruning has yet to start.
    pub fn awaits_pruning(&self) -> bool {
        matches!(&self.revisions[..], [_, .., latest] if latest.pruning.is_none())
            && self.teardown.is_none()
            && self.outcome() == Some(Outcome::Passed)
    }

    pub fn is_pruning(&self) -> bool {
        let latest = self.revisions.last().filter(|_| !self.is_torn_down());
        latest.is_some_and(|it| it.pruning.is_some() && it.pruned.is_none())
    }

    /// The start of the latest revision that has passed and been pruned. No step from before that
    /// has any part in what is deployed.
    pub fn last_complete_revision(&self) -> Stamp {
        let complete = self.revisions.iter().rfind(|revision| revision.pruned.is_some());
        complete.map(|revision| revision.began).unwrap_or_default()
    }

    /// Yields the names of the secrets that what is deployed may hold.
    pub fn secrets_in_use(&self) -> impl Iterator<Item = &String> {
        let since = self.last_complete_revision();
        let recent = self.revisions.iter().filter(move |revision| revision.began >= since);
        self.opening.secrets.iter().filter(move |name| {
            self.revisions.is_empty() || recent.clone().any(|it| it.secrets.contains(name))
        })
    }

    /// Whether a teardown or a pruning includes the resource.
    pub fn is_to_go(&self, resource: &Resource) -> bool {
        self.is_torn_down()
            || resource.step.is_some_and(|step| self.step(step).dismantled)
            || self.lineage(resource).any(|it| it.dropped)
    }

    /// What a pruning has yet to settle.
    pub fn unpruned(&self) -> impl Iterator<Item = &Resource> {
        let unsettled = self.resources.iter().filter(|it| !it.standing.is_settled());
        unsettled.filter(|it| self.is_to_go(it) && !self.is_spared(it))
    }

    /// The attempts that the step needed in the revision that it passed in, if more than one.
    pub fn tries_to_pass(&self, step: &Step) -> Option<usize> {
        let revision = step.history.last().filter(|_| step.passed())?.revision;
        let tries = step.history.iter().rev().take_while(|it| it.revision == revision);
        Some(tries.count()).filter(|tries| *tries > 1)
    }
}
