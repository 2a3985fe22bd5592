//! A `kubernetes` step: create or update each object, wave by wave, and wait until it is ready.

use std::time::Duration;

use quittance_ledger::{Answer, Operation};
use quittance_replay::{Resource, Step};

use super::looks::Fresh;
use super::progress::all;
use super::requests::sent_since;
use super::{Halt, Planner, Progress, Topic};
use crate::cloud::{ObjectWork, Phase, Presence, Request, Role, Sighting};

/// How long a custom resource's controller gets to say that it is not ready.
const FIRST_WORD: Duration = Duration::from_secs(5);
/// The fact that names the step and attempt for which a Job or a Pod was seen to succeed.
const SUCCEEDED: &str = "succeeded_for";

/// The fact that holds the latest attempt of `step` to have updated an object.
pub(super) fn applied_by(step: &Step) -> String {
    format!("updated_by/{}", step.spec.id)
}

impl<'a> Planner<'a> {
    pub(super) fn apply_objects(
        &mut self,
        step: &'a Step,
        objects: &[ObjectWork],
        wait: bool,
    ) -> Progress {
        let mut applied = Vec::new();
        for wave in objects.chunk_by(|one, other| one.turn.wave == other.turn.wave) {
            if wait && wave[0].turn.is_test {
                self.all_ready(step, &applied)?;
            }
            let mut fresh = Vec::new();
            all(wave.iter().map(|object| {
                if wait {
                    self.await_webhooks(step, object, &applied)?;
                }
                self.apply(step, object).map(|resource| fresh.push(resource))
            }))?;
            let definitions =
                fresh.iter().filter(|it| Role::of(&it.address.kind) == Role::Definition);
            all(definitions.map(|resource| self.ready(step, resource)))?;
            applied.extend(fresh);
        }
        if wait { self.all_ready(step, &applied) } else { Ok(()) }
    }

    fn all_ready(&mut self, step: &Step, applied: &[&Resource]) -> Progress {
        let active = applied.iter().filter(|it| Role::of(&it.address.kind) >= Role::Workload);
        all(active.map(|resource| self.ready(step, resource)))
    }

    /// A webhook with no server behind it yet would refuse the object, or be passed over.
    fn await_webhooks(
        &mut self,
        step: &Step,
        object: &ObjectWork,
        applied: &[&Resource],
    ) -> Progress {
        let turn = &object.turn;
        if turn.servers.is_empty() && turn.possible_servers.is_empty() {
            return Ok(());
        }
        let request = self.state.at(&object.address).next().and_then(|it| it.request.as_ref());
        let refused = request.is_some_and(|it| matches!(it.answer, Some(Answer::Deferred(_))));
        let names = turn.servers.iter().chain(turn.possible_servers.iter().filter(|_| refused));
        let servers = applied.iter().filter(|it| {
            it.is("Deployment.apps") && names.clone().any(|name| name == it.address.local_name())
        });
        all(servers.map(|server| self.ready(step, server)))
    }

    fn apply(&mut self, step: &'a Step, object: &ObjectWork) -> Progress<&'a Resource> {
        let resource = self.claim(step, &object.address, &object.facts, Vec::new())?;
        let ours_to_make = resource.step == Some(step.id) && resource.attempt == step.attempt;
        if ours_to_make && resource.claim.is_some() {
            return self.create(step, resource, object).map(|()| resource);
        }
        let receipt = (applied_by(step), step.attempt.to_string());
        if resource.facts.get(&receipt.0) == Some(&receipt.1) {
            return Ok(resource);
        }
        if resource.identity.is_none() {
            let maker = self.state.step_name(resource);
            return Err(Halt::Waiting(format!("step {maker} to create {}", object.address)));
        }
        if sent_since(resource, Operation::Update, step.started.seq).is_some() {
            Self::not_refused(resource, step.started.seq)?;
            self.still_there(resource, self.current(resource))?;
        }
        self.send(
            resource,
            Request::Update { body: object.body.clone(), marks: self.marks(resource), receipt },
        )
    }

    /// Once seen ready, an object stays so for this attempt.
    fn ready(&mut self, step: &Step, resource: &Resource) -> Progress {
        let attempt = format!("{}/{}", step.spec.id, step.attempt);
        if resource.fact(SUCCEEDED) == Some(&attempt) {
            return Ok(());
        }
        let changed = resource.touched.max(step.started);
        let fresh = Fresh::after(changed);
        let ending = match self.presence(resource, fresh)? {
            Presence::Absent(absence) => &absence.ending,
            Presence::Present(_) => &self.still_there(resource, fresh)?.ending,
        };
        let failed = |why| Err(Halt::Failed(format!("{} failed: {why}", resource.address)));
        match ending {
            // It may be cleaned away at any moment, and a resumed step must still know.
            Some(Ok(())) => return self.note(resource, [(SUCCEEDED, &attempt)]),
            Some(Err(why)) => return failed(why),
            None => {}
        }
        let sighting = self.still_there(resource, fresh)?;
        let patience = changed.at + FIRST_WORD.min(step.spec.timeout / 3);
        match sighting.phase {
            Phase::Ready
                if sighting.silent
                    && self.asked_at(&Topic::Presence(resource.id)).at < patience =>
            {
                if self.pause_until(patience).is_ok() {
                    self.presence(resource, fresh.asked_from(patience))?;
                }
                self.watch(resource, format!("{}: a word from its controller", resource.address))
            }
            Phase::Ready => Ok(()),
            Phase::Failed => failed(&sighting.note),
            _ => self.watch(resource, format!("{}: {}", resource.address, sighting.note)),
        }
    }

    pub(super) fn still_there(
        &mut self,
        resource: &Resource,
        fresh: Fresh,
    ) -> Progress<&'a Sighting> {
        let sighting = self.presence(resource, fresh)?.sighting();
        let same =
            sighting.filter(|sighting| resource.identity.as_ref() == Some(&sighting.identity));
        same.ok_or_else(|| {
            Halt::Failed(format!("{} was deleted or replaced while the step ran", resource.address))
        })
    }
}
