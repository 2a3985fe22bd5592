//! What only one object of a cluster can have at a time, such as a node port. An object that a
//! revision drops would hold that against its successor until the pruning, which then never comes.

use std::collections::BTreeSet;

use quittance_ledger::fact;
use quittance_replay::{Resource, Standing, Step};
use serde_json::Value;

use super::reuse;
use crate::context::{Freshness, Halt, Planner, Progress, all};
use crate::kinds::service;
use crate::world::ObjectWork;
use crate::world::object::{Live, items};
use crate::{ownership, pruning};

/// Lists the slots that an object of `kind` has, or that its manifest asks for.
pub fn of(kind: &str, object: &Value) -> BTreeSet<String> {
    let spec = &object["spec"];
    let slot = |sort: &str, value: &Value| {
        let is_set = !value.is_null() && *value != 0 && *value != "" && *value != "None";
        is_set.then(|| format!("{sort} {}", value.to_string().trim_matches('"')))
    };
    match kind {
        service::KIND => {
            let ports = items(&spec["ports"])
                .map(|port| &port["nodePort"])
                .chain([&spec["healthCheckNodePort"]]);
            let addresses =
                items(&spec["clusterIPs"]).chain([&spec["clusterIP"], &spec["loadBalancerIP"]]);
            ports
                .filter_map(|port| slot("node port", port))
                .chain(addresses.filter_map(|it| slot("address", it)))
                .collect()
        }
        "DaemonSet.apps" => {
            let containers = items(&spec["template"]["spec"]["containers"]);
            containers
                .flat_map(|it| items(&it["ports"]))
                .filter_map(|port| slot("host port", &port["hostPort"]))
                .collect()
        }
        // The admission webhooks of ingress controllers refuse a second rule for a host and path.
        "Ingress.networking.k8s.io" => {
            let routes = items(&spec["rules"]).flat_map(|rule| {
                items(&rule["http"]["paths"])
                    .map(|path| format!("route {}{}", rule["host"], path["path"]))
            });
            routes.collect()
        }
        _ => BTreeSet::new(),
    }
}

/// Says whether the manifest of `holder` leaves `object` all of the slots that it asks for.
pub(crate) fn gives_way(holder: &ObjectWork, object: &ObjectWork) -> bool {
    of(&object.address.kind, &holder.body).is_disjoint(&of(&object.address.kind, &object.body))
}

/// Frees the slots that `object` asks for, as far as the run's other objects give them up in this
/// revision. `wave` is what is sent together with it.
pub(super) fn make_room<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    object: &ObjectWork,
    wave: &[ObjectWork],
) -> Progress {
    all(holders(p, step, object)?.into_iter().map(|holder| {
        let Some(manifest) = wave.iter().find(|it| it.address == holder.address) else {
            return if pruning::will_drop(p, holder)? {
                reuse::replace(p, step, holder)
            } else {
                Ok(())
            };
        };

        let is_updated =
            fact::UPDATED_BY.of(holder, &step.spec.id) == Some(&step.attempt.to_string());
        if is_updated || !gives_way(manifest, object) {
            return Ok(());
        }
        // Its own update frees the slot. Of those that wait for each other, one is made again.
        match holder.address > object.address && !holders(p, step, manifest)?.is_empty() {
            true => reuse::replace(p, step, holder),
            false => Err(Halt::Pending),
        }
    }))
}

/// Lists the run's objects from earlier revisions that have one of the slots of `object`.
fn holders<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    object: &ObjectWork,
) -> Progress<Vec<&'a Resource>> {
    let (state, address, mut holders) = (p.state, &object.address, Vec::new());
    let wanted = of(&address.kind, &object.body);
    if wanted.is_empty() {
        return Ok(holders);
    }
    let others = state.resources.iter().filter(|other| {
        other.standing == Standing::Owned
            && (&other.address.kind, &other.address.place) == (&address.kind, &address.place)
            && other.address.name != address.name
            && state.revision_at(other.recorded) < state.revision()
    });
    all(others.map(|other| {
        let presence = p.presence(other, Freshness::after(step.started.max(other.touched)))?;
        let held = ownership::same(other, presence).map(|it| of(&address.kind, Live::of(it)));
        holders.extend(held.is_some_and(|held| !held.is_disjoint(&wanted)).then_some(other));
        Ok(())
    }))?;
    Ok(holders)
}
