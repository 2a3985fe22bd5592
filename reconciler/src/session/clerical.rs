//! A person's word on a run: approvals and waivers. Neither touches the cloud.

use quittance_ledger::{Event, Evidence, Purpose, RunState, Statement};
use quittance_replay::{Resource, State, Status};

use super::writer::status;
use super::{Quittance, step_called};
use crate::Error;
use crate::runfile::suggest;

/// Who gives their word.
#[derive(Clone, Debug, Default)]
pub struct Signer {
    pub name: String,
    /// Empty if there is none.
    pub ticket: String,
}

impl Quittance {
    /// Signs, with this value's key, the change sets that `step` is waiting on.
    pub async fn approve(
        &self,
        run: &str,
        step: &str,
        Signer { name, ticket }: &Signer,
    ) -> Result<Status, Error> {
        let key = self
            .key
            .as_ref()
            .ok_or_else(|| Error::Input("an approval is signed, so it needs `--key PEM`".into()))?;
        self.attest(run, Purpose::Approve, |state| {
            let step = step_called(state, step)?;
            let refused = |why: String| Err(Error::Input(why));
            if state.run_keys.contains(&key.public()) {
                return refused(
                    "this is the run's own key, which cannot approve; use an approver's key".into(),
                );
            }
            if !step.spec.approvers.contains(&key.public()) {
                return refused(format!(
                    "this key is not among the `approvers` of step {}",
                    step.spec.id
                ));
            }
            let pending =
                state.pending_approvals().map(|it| &it.change_set).filter(|it| it.step == step.id);
            let approvals: Vec<_> = pending
                .map(|change_set| Event::Approved {
                    change_set: change_set.arn.clone(),
                    name: name.clone(),
                    ticket: ticket.clone(),
                    signature: key.sign(&Statement::approval(
                        &state.opening.uid,
                        change_set,
                        name,
                        ticket,
                    )),
                })
                .collect();
            if approvals.is_empty() {
                refused(format!("step {} is not waiting for approval", step.spec.id))
            } else {
                Ok(approvals)
            }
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
        if reason.trim().is_empty() {
            return Err(Error::Input("a waiver needs a reason".into()));
        }
        self.attest(run, Purpose::Waive, |state| {
            let secrets = crate::secrets::Secrets::default();
            state.opening.secrets.iter().for_each(|name| _ = secrets.learn_from_environment(name));
            let (resource, reason) = (resource_called(state, resource)?.id, secrets.mask(reason));
            let signature = self.key.as_ref().map(|key| {
                key.sign(&Statement::waiver(&state.opening.uid, resource, &reason, name, ticket))
            });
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

    async fn attest(
        &self,
        run: &str,
        purpose: Purpose,
        words: impl FnOnce(&State) -> Result<Vec<Event>, Error>,
    ) -> Result<Status, Error> {
        let state = self.with_run(run, async |hold, state| {
            let words = words(&state)?;
            let (resting, had_verdict) = (state.run_state(false), state.verdict.is_some());
            let mut recorder =
                self.attach(hold, state, self.actor(purpose, Evidence::new(), None)).await?;
            words.into_iter().try_for_each(|event| recorder.append(event))?;
            let resting =
                if resting == RunState::Unresolved { RunState::Interrupted } else { resting };
            recorder.stop(resting, had_verdict)?;
            self.conclude(recorder).await
        });
        Ok(status(&state.await?))
    }
}

/// By name, `KIND/name`, or identity.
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
