//! The control `approval`: the named steps, and all later changes to their work, were approved.

use std::collections::{BTreeSet, HashMap};

use quittance_ledger::{Outcome, StepId, StepKind, Time};

use super::policy::{Policy, Requirement, Role};
use crate::state::has_change_sets;
use crate::{Act, Approval, Stamp, State, Step};

const EVERY_STEP: &str = "*";

/// Returns `None` if the policy asks for no approval of this release.
pub fn faults(state: &State, policy: &Policy, required: &[&Requirement]) -> Option<Vec<String>> {
    let mut ids =
        BTreeSet::from_iter(required.iter().flat_map(|it| &it.approval).map(String::as_str));
    ids.first()?;
    let (record, mut faults) = (Record { state, policy }, Vec::new());
    if ids.remove(EVERY_STEP) {
        let changers = changers(state).filter(|step| !ids.contains(&*step.spec.id));
        faults.extend(changers.filter_map(|step| record.unapproved(step)));
    }
    faults.extend(ids.iter().filter_map(|id| match state.step_named(id) {
        Some(step) if !step.dropped => record.unapproved(step).or_else(|| {
            if step.spec.approvers.is_empty() {
                return Some(format!("step {id} has no `approvers`"));
            }
            let was_skipped = state.outcome() == Some(Outcome::Passed) && !step.passed();
            was_skipped.then(|| format!("the run passed without step {id}"))
        }),
        _ => Some(format!("it has no step {id}")),
    }));
    let gated = Vec::from_iter(ids.iter().filter_map(|id| state.step_named(id)).map(|it| it.id));
    faults.extend(record.changes_by_others(&gated));
    Some(faults)
}

/// Yields the steps that created or changed something, and the programs that nobody watched.
pub fn changers(state: &State) -> impl Iterator<Item = &Step> {
    let acted = BTreeSet::from_iter(state.acts.iter().map(|act| act.step));
    state.steps.iter().filter(move |step| {
        let is_unwatched = step
            .definitions_run()
            .any(|spec| matches!(spec.kind, StepKind::Command | StepKind::External) && !spec.track);
        let has_found =
            state.resources_of(step).any(|it| it.origin.is_some() && it.parent().is_none());
        acted.contains(&step.id) || is_unwatched || has_found
    })
}

struct Record<'a> {
    state: &'a State,
    policy: &'a Policy,
}

impl Record<'_> {
    fn unapproved(&self, step: &Step) -> Option<String> {
        let own = self.state.preparations().filter(|it| it.change_set.step == step.id);
        let executions = own.filter_map(|it| Some((it.executed?.at, &it.approvals[..])));
        let starts = step.history.iter().map(|attempt| attempt.started);
        let starts = starts.filter(|started| !has_change_sets(step.definition_at(*started)));
        let starts = starts.map(|started| (started.at, self.approvals_to_start(step, started)));
        let unapproved =
            executions.chain(starts).filter(|(at, approvals)| !self.counts(approvals, *at));
        let (at, id) = (unapproved.map(|(at, _)| at).min()?, &step.spec.id);
        Some(format!("step {id} acted at {at} with no approval that the policy counts"))
    }

    /// Describes the first unapproved change by each other step to what a `gated` step had changed.
    fn changes_by_others(&self, gated: &[StepId]) -> Vec<String> {
        let (state, mut approved, mut faults) = (self.state, HashMap::new(), Vec::new());
        let mut reported = BTreeSet::from_iter(gated.iter().copied());
        for act in &state.acts {
            let resource = state.resource(act.resource);
            if gated.contains(&act.step) {
                approved.insert(&resource.address, act.step);
            }
            let gate = state.lineage(resource).find_map(|it| approved.get(&it.address));
            if let Some(gate) = gate
                && !self.was_approved(act)
                && reported.insert(act.step)
            {
                let [id, gate] = [act.step, *gate].map(|it| &state.step(it).spec.id);
                faults.push(format!(
                    "step {id} changed {} of step {gate} at {}, with no approval that the policy counts",
                    resource.address, act.stamp.at
                ));
            }
        }
        faults
    }

    fn was_approved(&self, act: &Act) -> bool {
        let step = self.state.step(act.step);
        let preparations = &self.state.resource(act.resource).preparations;
        let approvals = match has_change_sets(step.definition_at(act.stamp)) {
            // A stack step's other requests only make way for its change set.
            true => match preparations.iter().find(|it| it.executed == Some(act.stamp)) {
                Some(executed) => &executed.approvals,
                None => return true,
            },
            false => self.approvals_to_start(step, act.stamp),
        };
        self.counts(approvals, act.stamp.at)
    }

    fn approvals_to_start(&self, step: &Step, acted: Stamp) -> &[Approval] {
        let state = self.state;
        let review = state.reviews.iter().rfind(|review| {
            review.starts(step.id)
                && review.proposed < acted
                && state.revision_at(review.proposed) == state.revision_at(acted)
        });
        review.map_or(&[], |it| &it.approvals)
    }

    fn counts(&self, approvals: &[Approval], acted: Time) -> bool {
        let has_role = |approval: &Approval| {
            self.policy.objection(&approval.key, Role::Approve, approval.at).is_none()
        };
        approvals.iter().any(|it| it.at <= acted && has_role(it))
    }
}
