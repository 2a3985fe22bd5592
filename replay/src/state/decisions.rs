//! What people were asked to decide about a run, and what they decided.

use std::collections::BTreeSet;
use std::fmt;

use quittance_ledger::{
    Evidence, Outcome, PublicKey, ResourceId, RunState, StepId, StepKind, Time,
};
use serde::Serialize;

use super::{Approval, Preparation, Stamp, State, Step, checkout_of};

/// All that a step has put before its approvers.
#[derive(Clone, Debug)]
pub struct Review {
    pub step: StepId,
    pub proposed: Stamp,
    /// The ARN of the change set that a stack or CDK step asks to execute.
    pub change_set: Option<String>,
    /// The resources that it asks to delete, if it is a proposal to prune.
    pub prunes: BTreeSet<ResourceId>,
    /// The git commit that the writer saw, with `+dirty` and a digest if files had changed.
    pub commit: String,
    pub vars: Evidence,
    /// The pinned inputs, with all that the run's commands had produced.
    pub inputs: Evidence,
    pub details: Vec<(String, String)>,
    /// What an approver signs. It covers the proposal and the change set's changes.
    pub digest: String,
    pub approvers: Vec<PublicKey>,
    /// One is enough.
    pub approvals: Vec<Approval>,
}

impl Review {
    /// Whether it proposes to start `step`, as opposed to a change set or a pruning.
    pub fn starts(&self, step: StepId) -> bool {
        self.step == step && self.change_set.is_none() && self.prunes.is_empty()
    }
}

/// A person accepted that a resource stays, or that a place can no longer be looked at.
#[derive(Clone, Debug, Serialize)]
pub struct Waiver {
    pub at: Time,
    /// The resource or the place.
    pub of: String,
    pub reason: String,
    /// As given. Only the key is verified.
    pub name: String,
    pub ticket: String,
    pub key: Option<PublicKey>,
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, ticket, reason, .. } = self;
        let signed = self.key.as_ref().map_or("unsigned".into(), |key| format!("signed by {key}"));
        let joint = if ticket.is_empty() { "" } else { ", " };
        write!(f, "waived by {name} ({signed}{joint}{ticket}): {reason}")
    }
}

#[derive(Clone, Debug)]
pub struct SignOff {
    pub stamp: Stamp,
    /// As given. Only the key is verified.
    pub name: String,
    pub ticket: String,
    pub key: PublicKey,
}

impl State {
    pub fn approvals_by_step(&self) -> impl Iterator<Item = (StepId, &Approval)> {
        let of_change_sets = self.preparations().map(|it| (it.change_set.step, &it.approvals));
        let others = self.reviews.iter().filter(|it| it.change_set.is_none());
        (of_change_sets.chain(others.map(|it| (it.step, &it.approvals))))
            .flat_map(|(step, approvals)| approvals.iter().map(move |it| (step, it)))
    }

    /// What was proposed with a change set. `None` for one from an older version.
    pub fn review_of(&self, preparation: &Preparation) -> Option<&Review> {
        self.reviews.iter().rfind(|it| it.change_set.as_ref() == Some(&preparation.change_set.arn))
    }

    /// Returns the step's latest proposal to start, unless what it rested on has changed. Within a
    /// revision the files are pinned, so only the steps that it needs can change its work.
    fn latest_review(&self, step: &Step) -> Option<&Review> {
        let review = self.reviews.iter().rfind(|it| it.starts(step.id))?;
        let mut needs = step.spec.needs.iter().filter_map(|need| self.step(*need).last_finish());
        let stands = self.revision_at(review.proposed) == self.revision()
            && needs.all(|finish| finish.stamp < review.proposed);
        stands.then_some(review)
    }

    /// Returns the proposal under which the present writer may start the step. A command can read
    /// files that are not pinned, so its proposal only holds for the checkout that it was made in.
    pub fn standing_review(&self, step: &Step) -> Option<&Review> {
        self.latest_review(step)
            .filter(|it| step.spec.kind != StepKind::Command || it.commit == self.checkout())
    }

    pub(super) fn checkout(&self) -> String {
        self.actor.as_ref().map(checkout_of).unwrap_or_default()
    }

    pub fn awaits_review(&self, step: &Step) -> bool {
        step.needs_approval_to_start()
            && self.standing_review(step).is_none_or(|review| review.approvals.is_empty())
    }

    /// Yields the proposals to start or to prune that the run is stopped at.
    pub fn pending_reviews(&self) -> impl Iterator<Item = &Review> {
        let goes_on = self.teardown.is_none() && !self.has_failed();
        let gated = self.current_steps().filter(move |it| goes_on && it.needs_approval_to_start());
        let prunings = self.reviews.iter().filter(move |review| {
            goes_on
                && !review.prunes.is_empty()
                && self.revision_at(review.proposed) == self.revision()
        });
        let starts = gated.filter_map(|step| self.latest_review(step));
        starts.chain(prunings).filter(|it| it.approvals.is_empty())
    }

    pub fn awaits_anyone(&self) -> bool {
        self.pending_approvals().next().is_some() || self.pending_reviews().next().is_some()
    }

    /// Whether a writer has looked at the cloud since event `seq`, which supersedes a sign-off from
    /// before.
    pub fn has_looked_since(&self, seq: u64) -> bool {
        self.attached.seq > seq
    }

    /// The proof of an account passes with no step, and so does an engine's run that got none.
    pub(crate) fn has_run_a_step(&self) -> bool {
        self.steps.iter().any(|step| step.attempt > 0)
    }

    /// No step has run, and the run is not the proof of an account.
    pub(crate) fn has_released_nothing(&self) -> bool {
        !self.has_run_a_step() && !self.is_a_scan()
    }

    pub(crate) fn has_passed_clean(&self) -> bool {
        self.rest == Some(RunState::Closed) && self.outcome() == Some(Outcome::Passed)
    }

    pub(crate) fn all_inputs(&self) -> Evidence {
        let mut inputs = self.opening.inputs.clone();
        inputs.extend(self.current_steps().flat_map(|step| step.pinned_inputs.clone()));
        inputs
    }
}
