//! A `kubernetes` step: create or update each object, role by role, and wait until it is ready.

use quittance_ledger::Operation;
use quittance_replay::{Resource, Step};

use super::looks::Fresh;
use super::progress::all;
use super::requests::sent_since;
use super::{Halt, Planner, Progress};
use crate::cloud::{ObjectWork, Phase, Request, Role};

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
        let role = |object: &ObjectWork| Role::of(&object.address.kind);
        let mut applied = Vec::new();
        for tier in objects.chunk_by(|one, other| role(one) == role(other)) {
            // A hook with no server behind it yet would refuse the custom resources.
            if wait
                && role(&tier[0]) == Role::Custom
                && objects.iter().any(|it| role(it) == Role::Hook)
            {
                let servers = applied.iter().filter(|it: &&&Resource| it.is("Deployment.apps"));
                all(servers.map(|resource| self.ready(step, resource)))?;
            }
            let first = applied.len();
            all(tier
                .iter()
                .map(|object| self.apply(step, object).map(|resource| applied.push(resource))))?;
            if role(&tier[0]) == Role::Definition {
                all(applied[first..].iter().map(|resource| self.ready(step, resource)))?;
            }
        }
        let settles =
            |resource: &&&Resource| wait && Role::of(&resource.address.kind) >= Role::Workload;
        all(applied.iter().filter(settles).map(|resource| self.ready(step, resource)))
    }

    fn apply(&mut self, step: &'a Step, object: &ObjectWork) -> Progress<&'a Resource> {
        let resource = self.claim(step, &object.address, &object.facts, Vec::new())?;
        if resource.step == Some(step.id) && resource.attempt == step.attempt {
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

    fn ready(&mut self, step: &Step, resource: &Resource) -> Progress {
        // Once seen ready it stays so for this attempt, even if a Job is then cleaned away.
        let sighting =
            self.still_there(resource, Fresh::after(resource.touched.max(step.started)))?;
        match sighting.phase {
            Phase::Ready => Ok(()),
            Phase::Failed => {
                Err(Halt::Failed(format!("{} failed: {}", resource.address, sighting.note)))
            }
            _ => self.watch(resource, format!("{}: {}", resource.address, sighting.note)),
        }
    }

    pub(super) fn still_there(
        &mut self,
        resource: &Resource,
        fresh: Fresh,
    ) -> Progress<&'a crate::cloud::Sighting> {
        let sighting = self.presence(resource, fresh)?.sighting();
        let same =
            sighting.filter(|sighting| resource.identity.as_ref() == Some(&sighting.identity));
        same.ok_or_else(|| {
            Halt::Failed(format!("{} was deleted or replaced while the step ran", resource.address))
        })
    }
}
