//! Which step changed what, and whose approval that has put a resource under.

use quittance_ledger::{
    Evidence, Operation, Place, PublicKey, ResourceId, Rules, StepId, fact, kind,
};

use super::fold::{Checked, require};
use super::{Resource, Review, Stamp, State, Step};

/// A request by which a step changed a resource. Teardown and pruning are no step's act.
#[derive(Clone, Copy, Debug)]
pub struct Act {
    pub resource: ResourceId,
    pub step: StepId,
    /// The request's intent.
    pub stamp: Stamp,
}

/// The approvers under whom a resource was last changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gate<'a> {
    pub step: StepId,
    pub approvers: &'a [PublicKey],
}

impl State {
    pub(super) fn note_act(
        &mut self,
        id: ResourceId,
        operation: Operation,
        evidence: &Evidence,
        stamp: Stamp,
    ) {
        let resource = self.resource(id);
        let is_in_a_cloud = matches!(resource.address.place, Place::Region(_) | Place::Cluster(_));
        if self.teardown.is_some() || !is_in_a_cloud || operation == Operation::Prepare {
            return;
        }
        let named = fact::ACTING_STEP.of(evidence).and_then(|name| self.step_named(name));
        let executed = resource.preparations.last().filter(|_| operation == Operation::Execute);
        let likely = executed.map(|it| it.change_set.step).or(resource.step);
        let candidates = named.into_iter().chain(likely.map(|id| self.step(id))).chain(&self.steps);
        let Some(step) = { candidates }.find(|step| step.is_running()) else { return };
        let (act, is_gated) = (Act { resource: id, step: step.id, stamp }, has_approvers(step));
        self.acts.push(act);
        if is_gated {
            self.resources[id.0 as usize].approved = Some(act);
        }
    }

    /// Forgets the resource's latest request, which the server has turned down.
    pub(super) fn retract_act(&mut self, id: ResourceId) {
        let sent = self.resource(id).request.as_ref().map(|it| it.sent).unwrap_or_default();
        if let Ok(position) = self.acts.binary_search_by_key(&sent, |act| act.stamp) {
            self.acts.remove(position);
        }
    }

    /// A stack that has taken the place of a failed one has that one's gate.
    fn approved_act(&self, resource: &Resource) -> Option<Act> {
        let act = self.at(&resource.address).filter(|it| !it.pruned).find_map(|it| it.approved);
        act.filter(|_| self.rules >= Rules::SAFE_DEFAULTS)
    }

    fn gate_of(&self, resource: &Resource) -> Option<Gate<'_>> {
        let act = self.approved_act(resource)?;
        Some(Gate { step: act.step, approvers: self.approvers_at(act.step, act.stamp) })
    }

    fn approvers_at(&self, step: StepId, stamp: Stamp) -> &[PublicKey] {
        &self.step(step).definition_at(stamp).approvers
    }

    /// A key that a revision brings only counts once a change under that revision was approved.
    pub(super) fn approvers_of_a_change(&self, stack: &Resource, step: &Step) -> Vec<PublicKey> {
        let mut own = step.spec.approvers.clone();
        let Some(act) = self.approved_act(stack) else { return own };
        if self.revision_at(act.stamp) != self.revision() {
            let prepared = self.at(&stack.address).flat_map(|it| &it.preparations);
            let executed = prepared.filter_map(|it| Some((it.change_set.step, it.executed?)));
            let known = Vec::from_iter(executed.flat_map(|(step, at)| self.approvers_at(step, at)));
            own.retain(|key| known.contains(&key));
        }
        if own.is_empty() { self.approvers_at(act.step, act.stamp).into() } else { own }
    }

    /// Returns the gate that has yet to approve the pruning of `resource`, if there is one.
    pub fn gate_to_pruning(&self, resource: &Resource) -> Option<Gate<'_>> {
        let gate = self.gate_of(resource).filter(|_| !resource.standing.is_settled())?;
        let step = self.step(gate.step);
        // Whoever approved the step's new objects has seen this one missing.
        let was_shown = !resource.is(kind::STACK) && !step.dropped && has_approvers(step);
        let is_approved = self.pruning_review(resource).is_some_and(|it| !it.approvals.is_empty());
        (!was_shown && !is_approved).then_some(gate)
    }

    /// Returns the proposal to prune `resource`. An approved one lasts while the resource is spared.
    pub fn pruning_review(&self, resource: &Resource) -> Option<&Review> {
        let review = self.reviews.iter().rfind(|it| it.prunes.contains(&resource.id))?;
        let is_current = self.revision_at(review.proposed) == self.revision();
        let is_unchanged = resource.approved.is_none_or(|act| act.stamp < review.proposed);
        let lasts = resource.spared && is_unchanged && !review.approvals.is_empty();
        (is_current || lasts).then_some(review)
    }

    pub(super) fn propose_pruning(
        &mut self,
        step: StepId,
        resources: Vec<ResourceId>,
        stamp: Stamp,
    ) -> Checked {
        resources.iter().try_for_each(|id| self.resource_mut(*id).map(drop))?;
        let going = resources.iter().map(|id| self.resource(*id));
        let gate = going.clone().next().and_then(|it| self.gate_to_pruning(it));
        let is_due = gate.is_some_and(|gate| gate.step == step)
            && going.clone().all(|it| self.gate_to_pruning(it) == gate);
        require(is_due, "a pruning is proposed that needs no such approval")?;
        let details =
            going.map(|it| ("prune".into(), format!("{} in {}", it.address, it.address.place)));
        let review = Review {
            approvers: gate.map(|gate| gate.approvers.into()).unwrap_or_default(),
            details: details.collect(),
            prunes: resources.iter().copied().collect(),
            ..self.blank_review(step, stamp)
        };
        self.reviews.push(Review { digest: self.digest_of(&review, None), ..review });
        Ok(())
    }
}

fn has_approvers(step: &Step) -> bool {
    !step.spec.approvers.is_empty()
}
