//! What might be needed to finish a finalizer. Whoever takes one off must be allowed to write to the
//! object, so the run's roles show which of its workloads could be that controller.

use std::collections::BTreeSet;

use quittance_ledger::{Address, Operation, Place, ResourceId};
use quittance_replay::{Resource, Standing};
use serde_json::Value;

use super::finalizers::Stuck;
use super::needs::sight;
use crate::context::requests::sent_since;
use crate::context::{Planner, Progress, all};
use crate::world::access::{self, ServiceAccount};
use crate::world::aws::can_carry_a_cluster;
use crate::world::object::{self, Live, NAMESPACE, Role, mentions};

#[derive(Clone, Copy)]
struct Object<'a> {
    record: &'a Resource,
    body: &'a Value,
}

impl<'a> Object<'a> {
    fn role(self) -> Role {
        Role::of(&self.record.address.kind)
    }

    fn namespace(self) -> Option<&'a str> {
        self.record.address.namespace()
    }

    fn account(self) -> Option<ServiceAccount<'a>> {
        self.namespace()
            .filter(|_| self.role() == Role::Workload)
            .map(|it| access::account_of(it, self.body))
    }

    fn texts(self) -> impl Iterator<Item = &'a str> {
        mentions(self.body).into_iter().chain(mentions(&self.body["metadata"]["annotations"]))
    }
}

/// Returns those of the `later` resources that the `stuck` objects may need. They go with `going`.
pub(super) fn needed_by<'a>(
    p: &mut Planner<'a>,
    stuck: &[Stuck],
    going: &[&Resource],
    later: &[&'a Resource],
) -> Progress<Vec<&'a Resource>> {
    let objects = read_objects(p)?;
    let mut needed = BTreeSet::from_iter(going.iter().map(|it| it.id));
    needed.extend(stuck.iter().map(|it| it.object.id));
    let kinds =
        BTreeSet::from_iter(stuck.iter().map(|it| (&*it.object.address.kind, &it.finalizers)));
    for (kind, finalizers) in kinds {
        needed.extend(controllers_and_rights(p, &objects, kind, finalizers));
    }
    let kept = with_all_that_they_use(&objects, needed);
    // Nothing shows what code, a stack, or the values in a ConfigMap or a Secret refer to.
    let may_name_anything =
        later.iter().any(|it| p.rules(it).is_stack() && !it.standing.is_settled())
            || kept.iter().any(|it| {
                it.role() == Role::Workload || it.record.is("ConfigMap") || it.record.is("Secret")
            });
    let texts = BTreeSet::from_iter(kept.iter().flat_map(|it| it.texts()));
    let kept = BTreeSet::from_iter(kept.iter().map(|it| it.record.id));
    let is_needed = |it: &&Resource| match it.address.place {
        Place::Cluster(_) => kept.contains(&it.id) || it.standing == Standing::Claimed,
        _ => {
            may_name_anything
                || can_carry_a_cluster(&it.address.kind)
                || it.names().any(|name| texts.iter().any(|text| text.contains(name)))
        }
    };
    Ok(later.iter().copied().filter(is_needed).collect())
}

/// Reads the run's objects of every step, since an operator and its settings can be in different ones.
fn read_objects<'a>(p: &mut Planner<'a>) -> Progress<Vec<Object<'a>>> {
    let (state, mut objects) = (p.state, Vec::new());
    let owned = state.resources.iter().filter(|it| it.standing == Standing::Owned);
    all(owned.filter(|it| object::role(&it.address).is_some()).map(|record| {
        objects.extend(sight(p, record)?.map(|it| Object { record, body: Live::of(it) }));
        Ok(())
    }))?;
    Ok(objects)
}

/// Finds the workloads that could finalize an object of `kind`, and the roles and bindings of anyone
/// who could. A role or an account that is not the run's may allow anything.
fn controllers_and_rights(
    p: &Planner,
    objects: &[Object],
    kind: &str,
    finalizers: &[&str],
) -> Vec<ResourceId> {
    let roles = Vec::from_iter(objects.iter().filter(|it| access::is_a_role(&it.record.address)));
    let bindings =
        Vec::from_iter(objects.iter().filter(|it| access::is_a_binding(&it.record.address)));
    let grants = |binding: &&&Object| {
        let role = access::role_of(&binding.record.address, binding.body);
        match roles.iter().find(|it| it.record.address == role) {
            Some(own) => access::allows_writing(own.body, kind),
            None => !teardown_deleted(p, &role),
        }
    };
    let granting = Vec::from_iter(bindings.iter().filter(grants));
    let domains = finalizers.iter().filter_map(|it| Some(it.split_once('/')?.0));
    let domains = Vec::from_iter(
        domains.chain(kind.split_once('.').map(|it| it.1)).filter(|it| it.contains('.')),
    );
    let could_finalize = |workload: &&Object| {
        workload.account().is_some_and(|account| {
            granting.iter().any(|it| access::binds(it.body, account))
                || !account.is_the_default()
                    && !objects.iter().any(|it| account.is_at(&it.record.address))
                || workload.texts().any(|text| domains.iter().any(|it| text.contains(it)))
        })
    };
    let grantees = Vec::from_iter(granting.iter().flat_map(|it| access::subjects(it.body)));
    let rights =
        bindings.iter().filter(|it| access::subjects(it.body).any(|it| grantees.contains(&it)));
    // Such a role may be aggregated into someone else's.
    let roles = roles.iter().filter(|it| access::allows_writing(it.body, kind));
    let found = objects.iter().filter(could_finalize).chain(rights.chain(roles).copied());
    found.map(|it| it.record.id).collect()
}

fn teardown_deleted(p: &Planner, address: &Address) -> bool {
    let began = p.teardown_began().seq;
    p.state.at(address).any(|it| sent_since(it, Operation::Delete, began).is_some())
}

fn with_all_that_they_use<'a>(
    objects: &[Object<'a>],
    first: BTreeSet<ResourceId>,
) -> Vec<Object<'a>> {
    let (mut kept, mut others): (Vec<Object>, Vec<Object>) =
        objects.iter().partition(|it| first.contains(&it.record.id));
    let mut visited = 0;
    while let Some(user) = kept.get(visited).copied() {
        let texts = BTreeSet::from_iter(user.texts());
        kept.extend(others.extract_if(.., |other| may_use(user, &texts, *other)));
        visited += 1;
    }
    kept
}

fn may_use(user: Object, texts: &BTreeSet<&str>, other: Object) -> bool {
    let (address, own) = (&other.record.address, &user.record.address);
    let is_a_neighbour = user.namespace().is_some() && user.namespace() == other.namespace();
    let group = own.kind.split_once('.').unwrap_or_default().1;
    let by_role = match (user.role(), other.role()) {
        // A controller can read anything beside it, and stops if a kind that it watches goes.
        (Role::Workload, role) => {
            is_a_neighbour
                || matches!(role, Role::Definition | Role::Hook | Role::Custom)
                || user.account().is_some_and(|it| access::binds(other.body, it))
        }
        (_, Role::Workload) => is_a_neighbour && user.record.is("Service"),
        (Role::Custom, Role::Definition) => other.body["spec"]["group"] == group,
        // Operators find their credentials and settings by convention.
        (Role::Custom, Role::Custom) => true,
        (Role::Custom, _) => is_a_neighbour && other.record.is("Secret"),
        _ => false,
    };
    let is_its_namespace = other.record.is(NAMESPACE) && user.namespace() == Some(&address.name);
    let is_named = texts.contains(address.local_name()) || texts.contains(&*address.name);
    address.place == own.place && (by_role || is_its_namespace || is_named)
}
