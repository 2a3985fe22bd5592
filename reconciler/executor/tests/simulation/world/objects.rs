//! The cluster: objects, the controllers that make more of them, and the garbage collector.

use std::sync::Arc;
use std::time::Duration;

use quittance_executor::cloud::Marks;
use quittance_ledger::Address;
use quittance_planner::kinds::job;
use quittance_planner::world::object::namespace_of;
use quittance_planner::world::volumes;
use serde_json::Value;

use super::{Thing, World, cluster};

impl World {
    pub(super) fn create_object(
        &mut self,
        address: &Address,
        marks: &Marks,
        body: Arc<Value>,
    ) -> Thing {
        let failed = address.kind == job::KIND && self.chance(10);
        // A late copy of a request can follow a stranger's deletion of what the request made.
        let is_a_copy = self.things.iter().any(|it| it.address == *address && it.marks == *marks);
        let object = self.add(address, marks);
        object.needs_a_person = is_a_copy;
        // Only a shared object is created without marks.
        (object.body, object.failed, object.spared) =
            (body, failed, marks.run.is_empty() && address.kind != job::KIND);
        let object = object.clone();
        if [job::KIND, volumes::STATEFUL_SET].contains(&&*address.kind) {
            let pod = Address::new("Pod", &cluster(), format!("ns/pod-of-{}", object.id));
            self.add_for(&object, &pod, &Marks::default()).owners = vec![object.id.clone()];
        }
        let claim = Self::claim_of(address);
        if address.kind == volumes::STATEFUL_SET && self.at(&claim).is_none() {
            let claim = self.add_for(&object, &claim, &Marks::default()).clone();
            let volume = Address::new("PersistentVolume", &cluster(), format!("for-{}", claim.id));
            // Its reclaim policy is `Retain`.
            let retained = self.chance(20);
            self.add_for(&claim, &volume, &Marks::default()).needs_a_person = retained;
        }
        object
    }

    pub(super) fn lacks_namespace(&self, object: &Address) -> bool {
        let namespace = namespace_of(object).filter(|it| it.name != "ns");
        namespace.is_some_and(|it| self.at(&it).is_none_or(|it| it.gone.is_some()))
    }

    pub fn claim_of(stateful_set: &Address) -> Address {
        let name = format!("ns/data-{}-0", stateful_set.local_name());
        Address::new(volumes::VOLUME_CLAIM, &cluster(), name)
    }

    pub(super) fn update_object(&mut self, object: &Thing, body: Arc<Value>) {
        // A waiver lets an object stay, and does not freeze it.
        if object.address.kind != crate::scenario::SHARED_KIND && object.foreign {
            self.check_right(object, "changed");
        }
        self.with_id(&object.id).unwrap().body = body;
    }

    pub(super) fn delete_object(&mut self, object: &Thing, after: Duration) {
        if object.address.kind == "PersistentVolume" {
            self.violations.push(format!("{} was deleted past its driver", object.address));
        }
        let along = self.living().filter(|it| it.foreign && it.owners == [object.id.clone()]);
        for stranger in Vec::from_iter(along.filter(|_| self.failed_searches < 3).cloned()) {
            self.check_right(&stranger, "taken along");
        }
        for inside in Vec::from_iter(
            self.contents(object).into_iter().filter(|it| it.gone.is_none()).cloned(),
        ) {
            self.check_right(&inside, "deleted with its namespace");
        }
        self.remove(&object.id, after);
    }

    /// What has no other owner goes too, and so does a claim's volume. Both may linger.
    pub(super) fn collect_garbage(&mut self, owner: &Thing, after: Duration) {
        for id in Vec::from_iter(self.contents(owner).iter().map(|it| it.id.clone())) {
            self.remove(&id, after);
        }
        let goes = |it: &&Thing| {
            let is_its_volume = owner.address.kind == volumes::VOLUME_CLAIM
                && it.cause.as_ref() == Some(&owner.id)
                && !it.needs_a_person;
            is_its_volume || it.owners == [owner.id.clone()]
        };
        for id in Vec::from_iter(self.living().filter(goes).map(|it| it.id.clone())) {
            let extra = self.up_to(Duration::from_secs(20));
            self.remove(&id, after + extra);
        }
        let shared = self.things.iter_mut().filter(|it| it.owners.len() > 1);
        shared.for_each(|it| it.owners.retain(|id| *id != owner.id));
    }
}
