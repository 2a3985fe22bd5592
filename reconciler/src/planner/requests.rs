//! Claiming, sending and binding: the moves that every kind of resource shares.

use quittance_ledger::{Address, Answer, Event, Evidence, Operation, Origin, Place, Tie, Time};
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
            purge: self.state.teardown.is_some() && self.state.purges(resource),
            awaited: self.state.teardown.is_none()
                && self.may_delete()
                && resource.identity.is_some()
                && sent_since(resource, Operation::Delete, 0).is_none(),
        }
    }

    /// The marks of the claim that the resource goes back to.
    pub(super) fn marks(&self, resource: &Resource) -> Marks {
        let claim = match (&resource.claim, resource.origin) {
            (Some(claim), _) => claim.nonce.clone(),
            (_, Some(Origin::Marked { claim: source }))
            | (_, Some(Origin::Derived { parent: source, .. })) => {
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
                Some(sighting) => {
                    self.take_in_furnishing(claimed, sighting)?;
                    return Err(Halt::Failed(name_taken(&claimed.address)));
                }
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

    /// What Kubernetes puts in an owned namespace goes with it, and may be updated until then.
    fn take_in_furnishing(&mut self, claim: &Resource, sighting: &Sighting) -> Progress {
        if !is_furnished(&claim.address) || !self.is_in_our_namespace(&claim.address)? {
            return Ok(());
        }
        let namespace = self.owned_namespace(&claim.address);
        let Some(namespace) = namespace.filter(|_| sighting.marks.run.is_empty()) else {
            return Ok(());
        };
        self.found(Origin::Derived { parent: namespace.id, tie: Tie::Follower }, sighting)
    }
}

/// Whether Kubernetes itself puts an object at `address` in every namespace.
pub(crate) fn is_furnished(address: &Address) -> bool {
    matches!(
        (address.kind.as_str(), address.local_name()),
        ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
    )
}

/// What to do about a name that is taken. Not every name is the author's to choose.
pub(crate) fn name_advice(address: &Address) -> &'static str {
    match address.kind.split('.').next() {
        _ if is_furnished(address) => {
            "Kubernetes puts it in every namespace, so only one in a Namespace that the run creates can be changed"
        }
        Some("CustomResourceDefinition" | "APIService") => {
            "its name is fixed, so leave it out of the manifests, or use another cluster"
        }
        _ => "put ${{ run.id }} in its name",
    }
}

pub(super) fn name_taken(address: &Address) -> String {
    let (place, advice) = (&address.place, name_advice(address));
    format!("{address} already exists in {place} and is not this run's; {advice}")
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
