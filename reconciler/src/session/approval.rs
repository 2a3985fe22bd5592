//! Approving what a step is waiting to do.

use std::collections::BTreeSet;

use quittance_ledger::{Consent, Event, PublicKey, Purpose, SigningKey, Statement};
use quittance_replay::{PendingChange, State, Status, Step};

use super::tampering::require_signatures;
use super::writer::status;
use super::{Quittance, Signer, step_called};
use crate::Error;

impl Quittance {
    /// Signs, with the configured key, what `step` is waiting to have approved. Refuses unless that
    /// has exactly the `expected` digests, which the status shows.
    pub async fn approve(
        &self,
        run: &str,
        step: &str,
        signer: &Signer,
        expected: &[String],
    ) -> Result<Status, Error> {
        let key = self.required_key("an approval")?;
        self.attest(run, Purpose::Approve, |state| {
            let step = step_called(state, step)?;
            require_signatures(state)?;
            let pending = status(state).awaiting_approval;
            let pending = Vec::from_iter(pending.iter().filter(|it| it.step() == step.spec.id));
            if let Some(why) = approval_refusal(state, step, &key.public(), &pending, expected) {
                return Err(Error::Input(why));
            }
            let mut shown = Vec::new();
            pending.iter().for_each(|it| _ = it.write(&mut shown));
            String::from_utf8_lossy(&shown).lines().for_each(|line| self.observer.note(line));
            approvals(state, step, &pending, key, signer)
        })
        .await
    }
}

/// Says why `key` cannot approve what the step is waiting on, if it cannot.
fn approval_refusal(
    state: &State,
    step: &Step,
    key: &PublicKey,
    pending: &[&PendingChange],
    expected: &[String],
) -> Option<String> {
    let (run, id) = (&state.opening.run, &step.spec.id);
    let digests = BTreeSet::from_iter(pending.iter().map(|it| it.digest()));
    if state.run_keys.contains(key) {
        Some("this is the run's own key, which cannot approve; use an approver's key".into())
    } else if !pending.iter().all(|it| it.admits(key)) {
        Some(format!("this key is not among the `approvers` of what step {id} is waiting to do"))
    } else if pending.is_empty() {
        Some(format!("step {id} is not waiting for approval"))
    } else if digests == expected.iter().map(|it| Some(&**it)).collect() {
        None
    } else if digests.contains(&None) {
        Some(format!("step {id} has no digest to expect yet; `quittance resume {run}` records one"))
    } else {
        Some(format!(
            "step {id} is not waiting on what `--expect` names, so nothing was approved; review it again with `quittance status {run}`"
        ))
    }
}

/// A change set gets an approval of its own too, which readers of earlier ledgers look for.
fn approvals(
    state: &State,
    step: &Step,
    pending: &[&PendingChange],
    key: &SigningKey,
    Signer { name, ticket }: &Signer,
) -> Result<Vec<Event>, Error> {
    let (uid, mut events) = (&state.opening.uid, Vec::new());
    for digest in pending.iter().filter_map(|it| it.digest()) {
        let signature = key.sign(&Statement::step_approval(uid, digest, name, ticket))?;
        let consent = Consent::new(name, ticket, signature).into();
        events.push(Event::StepApproved { digest: digest.into(), consent });
    }
    let change_sets = state.pending_approvals().map(|it| &it.change_set);
    for change_set in change_sets.filter(|it| it.step == step.id) {
        events.push(Event::Approved {
            change_set: change_set.arn.clone(),
            name: name.clone(),
            ticket: ticket.clone(),
            signature: key.sign(&Statement::approval(uid, change_set, name, ticket))?,
        });
    }
    Ok(events)
}
