//! What is on record of a held run's life: its revisions, retries and extensions.

use quittance_ledger::{Evidence, Outcome, Time};
use serde::Serialize;

use super::{Resource, Stamp, State, Step};

/// This is one revision of an environment.
#[derive(Clone, Debug, Default)]
pub struct RevisionRecord {
    /// This event began it.
    pub began: Stamp,
    /// This names its first writer, as [`Actor::who`](quittance_ledger::Actor::who) does.
    pub who: String,
    /// That writer saw this git commit, with `+dirty` if files had changed.
    pub commit: String,
    /// It had these variables.
    pub vars: Evidence,
    /// Its files read these secrets.
    pub secrets: Vec<String>,
    /// Once another revision has superseded it, this says how its steps ended.
    pub outcome: Option<Outcome>,
    /// This event started its pruning.
    pub pruning: Option<Stamp>,
    /// This event ended its pruning.
    pub pruned: Option<Stamp>,
}

/// A person had a held run's failed steps run again.
#[derive(Clone, Debug, Serialize)]
pub struct Retry {
    /// It was recorded at this time.
    pub at: Time,
    /// This names the writer.
    pub who: String,
    /// The run was at this revision.
    pub revision: u32,
    /// The steps with these ids became due again.
    pub steps: Vec<String>,
}

/// A person moved the run's expiry.
#[derive(Clone, Debug, Serialize)]
pub struct Extension {
    /// It was recorded at this time.
    pub at: Time,
    /// This names the writer.
    pub who: String,
    /// This is the new expiry, or `None` if there is none any more.
    pub expires: Option<Time>,
}

impl State {
    /// Returns the number of the latest revision, which is 1 for a run that was never revised.
    pub fn revision(&self) -> u32 {
        self.revisions.len().max(1) as u32
    }

    /// Returns the number of the revision that the run was at when `stamp` was recorded.
    pub fn revision_at(&self, stamp: Stamp) -> u32 {
        self.revisions.partition_point(|revision| revision.began <= stamp).max(1) as u32
    }

    /// Returns the number of the last superseded revision that passed, or 0 if none did.
    pub fn last_passed_revision(&self) -> u32 {
        let passed = self.revisions.iter().rposition(|it| it.outcome == Some(Outcome::Passed));
        passed.map_or(0, |index| index as u32 + 1)
    }

    /// Tells whether the latest revision has passed, and its pruning has yet to start.
    pub fn awaits_pruning(&self) -> bool {
        matches!(&self.revisions[..], [_, .., latest] if latest.pruning.is_none())
            && self.teardown.is_none()
            && self.outcome() == Some(Outcome::Passed)
    }

    /// Tells whether the latest revision's pruning has started and not ended.
    pub fn is_pruning(&self) -> bool {
        let latest = self.revisions.last().filter(|_| !self.is_torn_down());
        latest.is_some_and(|it| it.pruning.is_some() && it.pruned.is_none())
    }

    /// Returns when the latest revision began that has passed and been pruned. No step from before
    /// that has any part in what is deployed.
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

    /// Tells whether a teardown or a pruning includes the resource.
    pub fn is_to_go(&self, resource: &Resource) -> bool {
        self.is_torn_down()
            || resource.step.is_some_and(|step| self.step(step).dismantled)
            || self.lineage(resource).any(|it| it.dropped)
    }

    /// Yields what keeps a pruning from its end.
    pub fn unpruned(&self) -> impl Iterator<Item = &Resource> {
        let unsettled = self.resources.iter().filter(|it| !it.standing.is_settled());
        unsettled.filter(|it| self.is_to_go(it) && !self.is_spared(it))
    }

    /// Returns how many attempts the step needed in the revision that it passed in, if it did pass
    /// and not at the first.
    pub fn tries_to_pass(&self, step: &Step) -> Option<usize> {
        let revision = step.history.last().filter(|_| step.passed())?.revision;
        let tries = step.history.iter().rev().take_while(|it| it.revision == revision);
        Some(tries.count()).filter(|tries| *tries > 1)
    }
}
