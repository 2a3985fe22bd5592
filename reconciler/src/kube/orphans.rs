//! Finds by name what an object left behind, if it went before its UID was known.

use std::collections::BTreeSet;

use kube::core::params::ListParams;
use quittance_ledger::Address;

use super::connection::Connection;
use super::relatives::{Owned, dependant_kinds};
use super::{Cluster, text};
use crate::cloud::{Fault, Sighting, Target};

impl Cluster {
    /// Lists the objects whose owner is gone. Each comes with the address of the object of the
    /// targets' kind that it descends from.
    pub(super) async fn orphans(
        &self,
        connection: &Connection,
        targets: &[Target],
    ) -> Result<Vec<(Address, Sighting)>, Fault> {
        let kind = targets[0].address.kind.as_str();
        let namespaces: BTreeSet<_> = targets.iter().map(|it| it.address.namespace()).collect();
        let mut orphans = Vec::new();
        for owner_kind in [kind].into_iter().chain(dependant_kinds(kind).iter().copied()) {
            let Some(api) = connection.api(owner_kind, None).await? else { continue };
            let owned =
                self.owned_objects(connection, owner_kind, targets, api.is_custom()).await?;
            if owned.is_empty() {
                continue;
            }
            // Owners are listed last, so that one which goes in between counts as gone.
            let mut living = BTreeSet::new();
            for namespace in namespaces.iter().flat_map(|it| self.scopes(&api, *it)) {
                let owners =
                    self.sightings(connection, &api, namespace, &ListParams::default()).await?;
                living.extend(owners.into_iter().map(|it| it.identity));
            }
            for Owned { sighting, references, .. } in &owned {
                let gone = references.iter().filter(|owner| {
                    owner["kind"].as_str() == owner_kind.split('.').next()
                        && !living.contains(text(&owner["uid"]))
                });
                let namespace = sighting.address.namespace().filter(|_| api.namespaced);
                for name in gone.map(|owner| text(&owner["name"])) {
                    // A Deployment names its ReplicaSets, and a CronJob its Jobs, `NAME-SUFFIX`.
                    let stem = name.rsplit_once('-').filter(|_| owner_kind != kind);
                    let maker = self.address(kind, namespace, stem.map_or(name, |it| it.0));
                    orphans.push((maker, sighting.clone()));
                }
            }
        }
        Ok(orphans)
    }
}
