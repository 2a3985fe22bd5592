//! Searches every kind for what descends from the run's objects, or carries its mark.

use std::collections::{HashMap, HashSet};

use futures::future::{join_all, try_join_all};
use kube::core::params::ListParams;
use serde_json::Value;

use super::discovery::Api;
use super::relatives::owner_references;
use super::{Cluster, text};
use crate::cloud::{Class, Fault, Inventory, Marks, Search, Sighting};

impl Cluster {
    /// Searches by listing only metadata, and only where a dependant of these owners can be.
    pub async fn dependants(&self, search: &Search) -> Result<Inventory, Fault> {
        let connection = self.connect().await?;
        let (apis, unavailable) = connection.all_apis().await?;
        let mut inventory =
            Inventory { unavailable: self.unavailable(unavailable), ..Inventory::default() };
        let namespaces: Vec<_> = match search.namespaces.contains(&None) {
            true => vec![None],
            false => search.namespaces.iter().map(Option::as_deref).collect(),
        };
        let mut lists = Vec::new();
        for api in &apis {
            for namespace in namespaces.iter().filter(|it| api.namespaced || it.is_none()) {
                lists.extend(self.scopes(api, *namespace).into_iter().map(|scope| (api, scope)));
            }
        }
        let connection = &connection;
        let listings = join_all(lists.iter().map(|(api, namespace)| async move {
            let keep = |object: Value| {
                let references = owner_references(api, &object);
                let is_marked = object["metadata"]["labels"][Marks::LABELS[0]] == self.run;
                (is_marked || !references.is_empty()).then(|| Sighting {
                    owners: references.iter().map(|it| text(&it["uid"]).into()).collect(),
                    ..self.sight(api, &object)
                })
            };
            connection.list_if_served(api, *namespace, &ListParams::default(), false, keep).await
        }));

        let (mut candidates, mut searched) = (Vec::new(), HashSet::new());
        for ((api, _), listing) in lists.iter().zip(listings.await) {
            match listing {
                Ok(listed) => {
                    searched.insert(&api.kind);
                    candidates.extend(listed.into_iter().map(|it| (*api, it)));
                }
                // Someone else's broken extension must not hide what the other kinds show.
                Err(fault) if fault.class == Class::Denied || api.is_custom() => {
                    inventory.gaps.push(format!("{} ({})", api.kind, fault.cause.code));
                }
                Err(fault) => return Err(fault),
            }
        }
        inventory.gaps.dedup();
        inventory.covered = format!("{} kinds", searched.len());

        let lineage = lineage(search, &candidates);
        candidates.retain(|(_, it)| lineage.contains(&it.identity) || it.marks.run == self.run);
        let whole = candidates.into_iter().map(|(api, sighting)| async move {
            // A dependant is read in full if its metadata does not show what it can leave behind.
            if api.needs_only_metadata()
                || api.kind == "Pod"
                || search.owners.contains(&sighting.identity)
            {
                return Ok(Some(sighting));
            }
            let (namespace, name) = (sighting.address.namespace(), sighting.address.local_name());
            match self.read_one(connection, api, namespace, name).await {
                Err(fault) if fault.class != Class::Denied => Err(fault),
                Ok(Some(read)) if read.identity == sighting.identity => Ok(Some(read)),
                _ => Ok(Some(sighting)),
            }
        });
        inventory.sightings = try_join_all(whole).await?.into_iter().flatten().collect();
        Ok(inventory)
    }
}

/// Returns the identities of the candidates that descend from the search's owners, at any depth.
fn lineage(search: &Search, candidates: &[(&Api, Sighting)]) -> HashSet<String> {
    let mut by_owner = HashMap::<&String, Vec<&String>>::new();
    for (_, candidate) in candidates {
        for owner in &candidate.owners {
            by_owner.entry(owner).or_default().push(&candidate.identity);
        }
    }
    let (mut lineage, mut unvisited) = (HashSet::new(), Vec::from_iter(&search.owners));
    while let Some(owner) = unvisited.pop() {
        let dependants = by_owner.remove(owner).unwrap_or_default();
        lineage.extend(dependants.iter().copied().cloned());
        unvisited.extend(dependants);
    }
    lineage
}
