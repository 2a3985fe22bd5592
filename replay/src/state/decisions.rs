//! What people were asked to decide about a run, and what they decided.

use std::collections::BTreeSet;
use std::fmt;

use quittance_ledger::{
    Evidence, Outcome, PublicKey, ResourceId, RunState, StepId, StepKind, Time,
};
use serde::Serialize;

use super::{Approval, Preparation, Stamp, State, Step, checkout_of};

/// This is all that a step has put before its approvers.
#[derive(Clone, Debug)]
pub struct Review {
    /// This step asks.
    pub step: StepId,
    /// This event recorded its proposal.
    pub proposed: Stamp,
    /// A stack or CDK step asks to execute the change set with this ARN.
    pub change_set: Option<String>,
    /// The resources that it asks to delete, if it is a proposal to prune.
    pub prunes: BTreeSet<ResourceId>,
    /// The writer that asked saw this git commit, with `+dirty` and a digest if files had changed.
    pub commit: String,
    /// The run had these variables.
    pub vars: Evidence,
    /// It had pinned these inputs, with all that its commands had produced.
    pub inputs: Evidence,
    /// These say what the step will do.
    pub details: Vec<(String, String)>,
    /// This covers all of the above and the change set's changes. An approver signs it.
    pub digest: String,
    /// The keys that may approve it.
    pub approvers: Vec<PublicKey>,
    /// The step goes on once there is one of these.
    pub approvals: Vec<Approval>,
}

impl Review {
    /// Tells whether it proposes to start `step`, as opposed to a change set or a pruning.
    pub fn starts(&self, step: StepId) -> bool {
        self.step == step && self.change_set.is_none() && self.prunes.is_empty()
    }
}

/// A person accepted that a resource stays, or that a place can no longer be looked at.
#[derive(Clone, Debug, Serialize)]
pub struct Waiver {
    /// The waiver was recorded at this time.
    pub at: Time,
    /// This names the resource or the place.
    pub of: String,
    /// The person gave this reason.
    pub reason: String,
    /// The person gave this name. Only the key is verified.
    pub name: String,
    /// The person gave this reference, which may be empty.
    pub ticket: String,
    /// This key signed the waiver, if any did.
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

/// A person signed the run off.
#[derive(Clone, Debug)]
pub struct SignOff {
    /// This event recorded it.
    pub stamp: Stamp,
    /// The person gave this name. Only the key is verified.
    pub name: String,
    /// The person gave this reference, which may be empty.
    pub ticket: String,
    /// This key signed.
    pub key: PublicKey,
}

impl State {
    /// Yields every approval, with the step that it is for.
    pub fn approvals_by_step(&self) -> impl Iterator<Item = (StepId, &Approval)> {
        let of_change_sets = self.preparations().map(|it| (it.change_set.step, &it.approvals));
        let others = self.reviews.iter().filter(|it| it.change_set.is_none());
        (of_change_sets.chain(others.map(|it| (it.step, &it.approvals))))
            .flat_map(|(step, approvals)| approvals.iter().map(move |it| (step, it)))
    }

    /// Returns what was proposed with a change set. One from an older version has nothing.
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

    /// Tells whether the step may not start yet for want of an approval.
    pub fn awaits_review(&self, step: &Step) -> bool {
        step.needs_approval_to_start()
            && self.standing_review(step).is_none_or(|review| review.approvals.is_empty())
    }

    /// Yields the proposals to start or to prune that the run is stopped at.
    pub fn pending_reviews(&self) -> impl Iterator<Item = &Review> {
        let goes_on = self.teardown.is_none() && !self.has_failed();
        let gated = self.current_steps().filter(move |it| goes_on && it.needs_approval_to_start());
        let prunings = self.reviews.iter().filter(move |it| {
            goes_on && !it.prunes.is_empty() && self.revision_at(it.proposed) == self.revision()
        });
        let starts = gated.filter_map(|step| self.latest_review(step));
        starts.chain(prunings).filter(|it| it.approvals.is_empty())
    }

    /// Tells whether any step is stopped for want of an approval.
    pub fn awaits_anyone(&self) -> bool {
        self.pending_approvals().next().is_some() || self.pending_reviews().next().is_some()
    }

    /// Tells whether a writer has looked at the cloud since event `seq`, which supersedes a
    /// sign-off from before.
    pub fn has_looked_since(&self, seq: u64) -> bool {
        self.attached.seq > seq
    }

    /// The proof of an account passes with no step, and so does an engine's run that got none.
    pub(crate) fn has_run_a_step(&self) -> bool {
        self.steps.iter().any(|step| step.attempt > 0)
    }

    /// Tells whether no step has run, unless the run is the proof of an account.
    pub(crate) fn has_released_nothing(&self) -> bool {
        !self.has_run_a_step() && !self.opening.policy.account_wide
    }

    pub(crate) fn has_passed_clean(&self) -> bool {
        self.rest == Some(RunState::Closed) && self.outcome() == Some(Outcome::Passed)
    }

    /// Returns the digest of every input, with those that steps pinned as they ran.
    pub(crate) fn all_inputs(&self) -> Evidence {
        let mut inputs = self.opening.inputs.clone();
        inputs.extend(self.current_steps().flat_map(|step| step.pinned_inputs.clone()));
        inputs
    }
}
