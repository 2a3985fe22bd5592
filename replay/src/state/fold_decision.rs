//! The transitions for proposals, approvals, waivers and sign-offs.

use quittance_ledger::{
    ChangeSet, Consent, Event, Evidence, Proposal, PublicKey, Signature, Statement, StepId, digest,
    netstrings,
};

use super::fold::{Checked, require};
use super::{Approval, Impossible, Review, SignOff, Stamp, State, Waiver};

impl State {
    pub(super) fn propose(&mut self, proposal: Proposal, stamp: Stamp) -> Checked {
        let Proposal { step, change_set, details, .. } = proposal;
        self.step_mut(step)?;
        let prepared = self.pending_approvals().find(|preparation| {
            preparation.change_set.step == step
                && Some(&preparation.change_set.arn) == change_set.as_ref()
        });
        let due = match change_set {
            Some(_) => prepared.is_some(),
            None => self.step(step).needs_approval_to_start() && !self.step(step).is_running(),
        };
        require(due, "something is proposed that needs no approval now")?;
        let approvers =
            prepared.map_or(&self.step(step).spec.approvers, |it| &it.approvers).clone();
        let review = Review { change_set, details, approvers, ..self.blank_review(step, stamp) };
        let digest = self.digest_of(&review, prepared.map(|it| &it.change_set));
        self.reviews.push(Review { digest, ..review });
        Ok(())
    }

    pub(super) fn blank_review(&self, step: StepId, proposed: Stamp) -> Review {
        Review {
            step,
            proposed,
            change_set: None,
            prunes: Default::default(),
            commit: self.checkout(),
            vars: self.opening.vars.clone(),
            inputs: self.all_inputs(),
            details: Vec::new(),
            digest: String::new(),
            approvers: Vec::new(),
            approvals: Vec::new(),
        }
    }

    /// The number of the event is left out, since it changes when a salvage copies the event.
    pub(super) fn digest_of(&self, review: &Review, change_set: Option<&ChangeSet>) -> String {
        let encode = |map: &Evidence| netstrings(map.iter().flat_map(|(name, it)| [&**name, it]));
        let changes = change_set.into_iter().flat_map(|set| {
            let changes = set.changes.iter();
            let changes = changes
                .flat_map(|it| [&it.action, &it.logical_id, &it.resource_type, &it.replacement]);
            [&set.arn, &set.template_digest].into_iter().chain(changes)
        });
        digest(netstrings([
            &*self.opening.uid,
            &self.reviews.len().to_string(),
            &self.step(review.step).spec.id,
            &review.commit,
            &encode(&review.vars),
            &encode(&review.inputs),
            &netstrings(review.details.iter().flat_map(|(name, it)| [&**name, it])),
            &netstrings(changes.map(String::as_str)),
        ]))
    }

    pub(super) fn approve_step(&mut self, digest: &str, consent: Consent, stamp: Stamp) -> Checked {
        let Consent { name, ticket, signature, .. } = consent;
        let position = self.reviews.iter().position(|it| it.digest == digest);
        let position = position.ok_or(Impossible("an unknown proposal is approved"))?;
        self.require_approver(&self.reviews[position].approvers, &signature.key)?;
        let statement = Statement::step_approval(&self.opening.uid, digest, &name, &ticket);
        require(signature.vouches_for(&statement), "the signature does not match the approval")?;
        let approval = Approval { name, ticket, key: signature.key, at: stamp.at };
        self.reviews[position].approvals.push(approval);
        Ok(())
    }

    pub(super) fn approve(
        &mut self,
        arn: &str,
        name: String,
        ticket: String,
        signature: Signature,
        stamp: Stamp,
    ) -> Checked {
        let preparation = self.preparations().find(|it| it.change_set.arn == arn);
        let preparation = preparation.ok_or(Impossible("an unknown change set is approved"))?;
        let change_set = &preparation.change_set;
        self.require_approver(&preparation.approvers, &signature.key)?;
        let statement = Statement::approval(&self.opening.uid, change_set, &name, &ticket);
        require(signature.vouches_for(&statement), "the signature does not match the approval")?;
        let has_seen = |review: &Review| review.approvals.iter().any(|it| it.key == signature.key);
        let informed = self.review_of(preparation).is_none_or(has_seen);
        require(informed, "a change set is approved without what was proposed with it")?;
        let mut prepared = self.resources.iter_mut().flat_map(|it| &mut it.preparations);
        if let Some(preparation) = prepared.find(|it| it.change_set.arn == arn) {
            preparation.approvals.push(Approval { name, ticket, key: signature.key, at: stamp.at });
        }
        Ok(())
    }

    fn require_approver(&self, approvers: &[PublicKey], key: &PublicKey) -> Checked {
        require(approvers.contains(key), "the key is not among the step's approvers")?;
        require(!self.run_keys.contains(key), "the run's own key approves")
    }

    /// Returns the reason that the waived resources are to show.
    pub(super) fn add_waiver(&mut self, waiver: Waiver) -> String {
        let reason = waiver.to_string();
        self.waivers.push(waiver);
        reason
    }

    /// If `event` is the next one and has a signature, returns that with the text that it covers.
    pub(crate) fn signed_in<'a>(&self, event: &'a Event) -> Option<(Statement, &'a Signature)> {
        let uid = &self.opening.uid;
        Some(match event {
            Event::Signed(signature) => (Statement::head(&self.head.hash), signature),
            Event::Approved { change_set, name, ticket, signature } => {
                let prepared = self.preparations().find(|it| it.change_set.arn == *change_set)?;
                (Statement::approval(uid, &prepared.change_set, name, ticket), signature)
            }
            Event::StepApproved { digest, consent } => (
                Statement::step_approval(uid, digest, &consent.name, &consent.ticket),
                &consent.signature,
            ),
            Event::Waived { resource, reason, name, ticket, signature } => {
                (Statement::waiver(uid, *resource, reason, name, ticket), signature.as_ref()?)
            }
            Event::PlaceWaived(waiver) => {
                (Statement::place_waiver(uid, waiver), waiver.signature.as_ref()?)
            }
            Event::SignedOff(consent) => {
                (self.sign_off_statement(&consent.name, &consent.ticket), &consent.signature)
            }
            _ => return None,
        })
    }

    /// A sign-off covers the journal as its writer found it.
    fn sign_off_statement(&self, name: &str, ticket: &str) -> Statement {
        let found = self.writers.last().map(|writer| writer.follows).unwrap_or_default();
        Statement::sign_off(&self.opening.uid, &found.hash, name, ticket)
    }

    pub(super) fn sign_off(&mut self, consent: Consent, stamp: Stamp) -> Checked {
        let Consent { name, ticket, signature, .. } = consent;
        require(self.has_passed_clean(), "a run is signed off that has not passed clean")?;
        let statement = self.sign_off_statement(&name, &ticket);
        require(signature.vouches_for(&statement), "the signature does not match the sign-off")?;
        self.sign_offs.push(SignOff { stamp, name, ticket, key: signature.key });
        Ok(())
    }
}
