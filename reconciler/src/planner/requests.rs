//! Claiming, sending and binding: the moves that every kind of resource shares.

use quittance_ledger::{Address, Answer, Event, Evidence, Operation, Place, Time};
use quittance_replay::{Resource, Standing, Step};

use super::{Halt, Order, Planner, Progress, Record};
use crate::cloud::{Marks, ObjectWork, Request, Role, Sighting, Target};

const MAX_SENDS: u32 = 15;

impl<'a> Planner<'a> {
    pub(super) fn target(&self, resource: &Resource) -> Target {
        Target {
            address: resource.address.clone(),
            identity: resource.identity.clone(),
            created: resource.created,
            facts: resource.facts.clone(),
            purge: self.state.teardown.is_some() && self.purges(resource),
        }
    }

    pub(super) fn purges(&self, resource: &Resource) -> bool {
        resource.step.is_some_and(|step| self.state.step(step).spec.purge)
    }

    /// The marks of the claim that the resource goes back to.
    pub(super) fn marks(&self, resource: &Resource) -> Marks {
        let claim = match (&resource.claim, resource.origin) {
            (Some(claim), _) => claim.nonce.clone(),
            (_, Some(quittance_ledger::Origin::Marked { claim: source }))
            | (_, Some(quittance_ledger::Origin::Derived { parent: source, .. })) => {
                return self.marks(self.state.resource(source));
            }
            _ => String::new(),
        };
        Marks { run: self.state.opening.uid.clone(), claim }
    }

    pub(super) fn idle(&self, resource: &Resource) -> Progress {
        let occupied = self.busy.contains(&resource.id) || self.handled.contains(&resource.id);
        if occupied { Err(Halt::Pending) } else { Ok(()) }
    }

    /// The run's resource at `address`, claimed for `step` if there is none.
    pub(super) fn claim(
        &mut self,
        step: &Step,
        address: &Address,
        facts: &Evidence,
        open_since: Vec<(Place, Time)>,
    ) -> Progress<&'a Resource> {
        for resource in self.state.at(address) {
            match resource.standing {
                Standing::Claimed | Standing::Owned => {
                    return self.idle(resource).map(|()| resource);
                }
                Standing::Absent
                    if resource.step == Some(step.id) && resource.attempt == step.attempt =>
                {
                    return Err(Halt::Failed(format!("{address} was deleted while the step ran")));
                }
                _ => {}
            }
        }
        if self.added.insert((address.clone(), String::new())) {
            let (address, facts) = (address.clone(), facts.clone());
            self.plan.records.push(Record::Claim { step: step.id, address, open_since, facts });
        }
        Err(Halt::Pending)
    }

    /// Sends `request`, or sends it again after a pause if the last try settled nothing.
    pub(super) fn send<T>(&mut self, resource: &Resource, request: Request) -> Progress<T> {
        let operation = request.operation();
        let last = resource.request.as_ref();
        if let Some(last) =
            last.filter(|it| it.operation == operation && it.sent > self.state.attached)
            && let Some(Answer::Deferred(cause) | Answer::Lost(cause)) = &last.answer
        {
            let failures = last.tries - last.accepted;
            if failures >= MAX_SENDS + last.accepted {
                let address = &resource.address;
                return Err(Halt::Failed(format!(
                    "cannot {operation} {address} in {failures} tries: {cause}"
                )));
            }
            self.pause_until(resource.touched.at + self.backoff(failures))?;
        }
        if self.handled.insert(resource.id) {
            self.plan.orders.push(Order {
                resource: resource.id,
                target: self.target(resource),
                request,
            });
        }
        Err(Halt::Pending)
    }

    /// Fails if the server refused the resource's latest request, and that was sent after `seq`.
    pub(super) fn not_refused(resource: &Resource, seq: u64) -> Progress {
        match resource.request.as_ref().filter(|request| request.sent.seq > seq) {
            Some(quittance_replay::Request {
                operation,
                answer: Some(Answer::Refused(cause)),
                ..
            }) => Err(Halt::Failed(format!("cannot {operation} {}: {cause}", resource.address))),
            _ => Ok(()),
        }
    }

    pub(super) fn bind<T>(&mut self, resource: &Resource, sighting: &Sighting) -> Progress<T> {
        let (identity, facts) = (sighting.identity.clone(), sighting.facts.clone());
        self.record_on(
            resource,
            Event::Bound { resource: resource.id, identity, created: sighting.created, facts },
        )
    }

    /// When no request that went unanswered can take effect any more.
    pub(super) fn quiet_from(&self, resource: &Resource) -> Time {
        match resource.unanswered {
            0 => Time::default(),
            _ => resource.deadline + self.state.opening.policy.settle,
        }
    }

    /// Creates what `claimed` names, exactly once.
    pub(super) fn create(
        &mut self,
        step: &Step,
        claimed: &Resource,
        work: &ObjectWork,
    ) -> Progress {
        if claimed.standing == Standing::Owned {
            return Ok(());
        }
        Self::not_refused(claimed, step.started.seq)?;
        if claimed.request.is_some() {
            // A workload may have run and been cleaned away since the request was lost.
            let unrepeatable =
                step.spec.once && claimed.unanswered > 0 && is_workload(&claimed.address);
            let quiet = if unrepeatable { self.quiet_from(claimed) } else { Time::default() };
            let fresh = self.current(claimed);
            let fresh = if self.now >= quiet { fresh.asked_from(quiet) } else { fresh };
            match self.presence(claimed, fresh)?.sighting() {
                Some(sighting) if self.is_ours(claimed, sighting) => {
                    return self.bind(claimed, sighting);
                }
                Some(_) => return Err(Halt::Failed(name_taken(&claimed.address))),
                None if unrepeatable => {
                    self.pause_until(quiet)?;
                    let address = &claimed.address;
                    return Err(Halt::Failed(format!(
                        "{address} may have run already, and `once` forbids another try"
                    )));
                }
                None => self.await_orphans(claimed, Time::default())?,
            }
        }
        self.send(claimed, Request::Create { body: work.body.clone(), marks: self.marks(claimed) })
    }
}

pub(super) fn name_taken(address: &Address) -> String {
    format!(
        "{address} already exists in {} and is not this run's; put ${{{{ run.id }}}} in its name",
        address.place
    )
}

pub(super) fn role(address: &Address) -> Option<Role> {
    matches!(address.place, Place::Cluster(_)).then(|| Role::of(&address.kind))
}

pub(super) fn is_workload(address: &Address) -> bool {
    role(address) == Some(Role::Workload)
}

/// The latest request, if it was for `operation` and sent after `seq`.
pub(super) fn sent_since(
    resource: &Resource,
    operation: Operation,
    seq: u64,
) -> Option<&quittance_replay::Request> {
    resource
        .request
        .as_ref()
        .filter(|request| request.operation == operation && request.sent.seq > seq)
}
