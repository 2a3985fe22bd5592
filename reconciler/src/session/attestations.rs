//! A person's word on a run: approvals and waivers. Neither touches the cloud.

use std::collections::BTreeSet;

use quittance_ledger::{
    Consent, Event, Evidence, Place, PlaceWaiver, PublicKey, Purpose, RunState, SigningKey,
    Statement,
};
use quittance_replay::{PendingChange, Resource, State, Status, Step};

use super::tampering::require_signatures;
use super::writer::{secrets_of, status, unmasked};
use super::{Quittance, step_called};
use crate::Error;
use crate::executor::Masking;
use crate::runfile::suggest;

/// Names the person who gives an approval, a waiver or a sign-off.
#[derive(Clone, Debug, Default)]
pub struct Signer {
    /// The ledger and the report show this name.
    pub name: String,
    /// This refers to a ticket for the decision, and is empty if there is none.
    pub ticket: String,
}

impl Quittance {
    /// Signs, with this value's key, all that `step` is waiting to have approved.
    pub async fn approve(&self, run: &str, step: &str, signer: &Signer) -> Result<Status, Error> {
        self.approve_expecting(run, step, signer, &[]).await
    }

    /// Does as [`approve`](Self::approve). If any digests are `expected`, it refuses unless the
    /// step is waiting on just those.
    pub async fn approve_expecting(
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
            if let Some(why) = objection(state, step, &key.public(), &pending, expected) {
                return Err(Error::Input(why));
            }
            let mut shown = Vec::new();
            pending.iter().for_each(|it| _ = it.write(&mut shown));
            String::from_utf8_lossy(&shown).lines().for_each(|line| self.observer.note(line));
            approvals(state, step, &pending, key, signer)
        })
        .await
    }

    /// Records who accepts that a resource stays. It is signed if this value has a key.
    pub async fn waive(
        &self,
        run: &str,
        resource: &str,
        reason: &str,
        Signer { name, ticket }: &Signer,
    ) -> Result<Status, Error> {
        self.attest(run, Purpose::Waive, |state| {
            let reason = recordable(state, reason)?;
            // A person may give the name as `status` shows it, or as the cloud does.
            let resource = resource_called(state, resource).map(|it| it.id).or_else(|unknown| {
                let state = unmasked(state, &secrets_of(&state.opening));
                resource_called(&state, resource).map(|it| it.id).map_err(|_| unknown)
            })?;
            let signature = self.key.as_ref().map(|key| {
                key.sign(&Statement::waiver(&state.opening.uid, resource, &reason, name, ticket))
            });
            let signature = signature.transpose()?;
            Ok(vec![Event::Waived {
                resource,
                reason,
                name: name.clone(),
                ticket: ticket.clone(),
                signature,
            }])
        })
        .await
    }

    /// Records who accepts that a region or cluster can no longer be read, with all that the run
    /// has there. A teardown can then take down the rest, and close the run.
    pub async fn waive_place(
        &self,
        run: &str,
        place: &str,
        reason: &str,
        Signer { name, ticket }: &Signer,
    ) -> Result<Status, Error> {
        self.attest(run, Purpose::Waive, |state| {
            let reason = recordable(state, reason)?;
            let mut waiver = PlaceWaiver::new(place_called(state, place)?, &reason, name, ticket);
            let statement = Statement::place_waiver(&state.opening.uid, &waiver);
            waiver.signature = self.key.as_ref().map(|key| key.sign(&statement)).transpose()?;
            Ok(vec![Event::PlaceWaived(waiver.into())])
        })
        .await
    }

    /// Records `words` as a writer that touches no cloud, and leaves the run as it was.
    pub(super) async fn attest(
        &self,
        run: &str,
        purpose: Purpose,
        words: impl FnOnce(&State) -> Result<Vec<Event>, Error>,
    ) -> Result<Status, Error> {
        let state = self.with_run(run, async |lock, state| {
            let words = words(&state)?;
            // Only a clerical writer leaves the scans standing that a verdict rests on.
            let had_verdict = state.verdict.is_some() && purpose.is_clerical();
            let resting = state.run_state(false);
            let actor = self.actor(purpose, Evidence::new(), None);
            let masking = Masking::new(&state.opening, secrets_of(&state.opening));
            let mut recorder = self.attach(lock, state, actor, masking).await?;
            words.into_iter().try_for_each(|event| recorder.append(event))?;
            let resting =
                if resting == RunState::Unresolved { RunState::Interrupted } else { resting };
            recorder.stop(resting, had_verdict)?;
            self.conclude(recorder).await
        });
        Ok(status(&state.await?))
    }
}

/// Says why `key` cannot approve what the step is waiting on, if it cannot.
fn objection(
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
    } else if !step.spec.approvers.contains(key) {
        Some(format!("this key is not among the `approvers` of step {id}"))
    } else if pending.is_empty() {
        Some(format!("step {id} is not waiting for approval"))
    } else if expected.is_empty() || digests == expected.iter().map(|it| Some(&**it)).collect() {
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

fn recordable(state: &State, reason: &str) -> Result<String, Error> {
    match reason.trim().is_empty() {
        true => Err(Error::Input("a waiver needs a reason".into())),
        false => Ok(secrets_of(&state.opening).mask(reason)),
    }
}

/// Finds a region or cluster by its name in the run file, or as `status` shows it.
fn place_called(state: &State, wanted: &str) -> Result<Place, Error> {
    let places = state.places();
    let named = places.iter().filter_map(|place| match place {
        Place::Region(name) | Place::Cluster(name) => Some((name.as_str(), place)),
        Place::Host(_) | Place::Ledger => None,
    });
    let found = named.clone().find(|(name, place)| *name == wanted || place.to_string() == wanted);
    found.map(|(_, place)| place.clone()).ok_or_else(|| {
        let choices = suggest(wanted, named.map(|(name, _)| name));
        Error::Input(format!(
            "the run has no region or cluster `{wanted}` left to waive; {choices}"
        ))
    })
}

/// Finds the one unsettled resource with this name, `KIND/name` or identity.
fn resource_called<'a>(state: &'a State, name: &str) -> Result<&'a Resource, Error> {
    let unsettled = state.resources.iter().filter(|resource| !resource.standing.is_settled());
    let qualified = |it: &Resource| format!("{}/{}", it.address.kind, it.address.name);
    match unsettled
        .clone()
        .filter(|it| it.names().any(|it| it == name) || qualified(it) == name)
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only),
        [] => Err(Error::Input(format!(
            "nothing unresolved is called `{name}`; {}",
            suggest(name, unsettled.map(|it| it.address.name.as_str()).take(50))
        ))),
        ref several => {
            let names: Vec<_> = several
                .iter()
                .map(|it| it.identity.clone().unwrap_or_else(|| qualified(it)))
                .collect();
            Err(Error::Input(format!(
                "several resources are called `{name}`; name one of {}",
                names.join(", ")
            )))
        }
    }
}
