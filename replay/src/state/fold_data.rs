//! The transitions for holders of data: sparing them, and letting them go.

use quittance_ledger::{ResourceId, Time};
use serde::Serialize;

use super::fold::{Checked, require};
use super::{Resource, Stamp, Standing, State};

#[derive(Clone, Debug, Serialize)]
pub struct Discard {
    pub at: Time,
    pub who: String,
    pub patterns: Vec<String>,
}

impl State {
    pub(super) fn spare(&mut self, id: ResourceId, reason: String, stamp: Stamp) -> Checked {
        require(!self.is_torn_down(), "something is spared at the end of the run")?;
        let owned = self.resource_mut(id)?.standing == Standing::Owned;
        require(owned, "something is spared that the run does not own")?;
        let is_unwanted = self.is_to_go(self.resource(id));
        let resource = self.resource_mut(id)?;
        (resource.passed_over, resource.problem) = (stamp, None);
        if is_unwanted {
            (resource.spared, resource.reason) = (true, Some(reason));
        }
        Ok(())
    }

    pub(super) fn discard(&mut self, patterns: Vec<String>, at: Time) {
        self.discarding.extend_from_slice(&patterns);
        self.discards.push(Discard { at, who: self.writer(), patterns });
    }

    /// Whether the resource, or one that it is a part of, was due to go and has been spared.
    pub fn is_spared(&self, resource: &Resource) -> bool {
        resource.standing == Standing::Owned && self.lineage(resource).any(|it| it.spared)
    }

    pub fn can_prune_again(&self) -> bool {
        self.teardown.is_none()
            && self.revisions.last().is_some_and(|latest| latest.pruned.is_some())
            && self.resources.iter().any(|resource| resource.spared)
    }

    /// A spared resource outlives its pruning, so each later one decides about it afresh.
    pub(super) fn set_spared_roots_dropped(&mut self, dropped: bool) {
        let spared = self.resources.iter().filter(|resource| resource.spared);
        let roots = spared.filter_map(|resource| Some(self.lineage(resource).last()?.id));
        for root in Vec::from_iter(roots) {
            self.resources[root.0 as usize].dropped = dropped;
        }
    }
}

impl Resource {
    pub(super) fn stop_sparing(&mut self) {
        if std::mem::take(&mut self.spared) {
            self.reason = None;
        }
    }
}
