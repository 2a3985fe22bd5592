//! What would go with a Namespace or a PersistentVolume.

use futures::future::join_all;
use kube::core::params::ListParams;
use quittance_ledger::Address;
use quittance_planner::world::volumes;
use serde_json::Value;

use super::connection::Connection;
use super::relatives::owner_references;
use super::volumes::with_metadata;
use super::{Cluster, text};
use crate::cloud::{Class, Fault, Inventory, Sighting};

impl Cluster {
    pub async fn contents(&self, container: &Address) -> Result<Inventory, Fault> {
        let connection = self.connect().await?;
        match container.kind.as_str() {
            volumes::VOLUME => {
                let sightings = Vec::from_iter(self.bound_claim(&connection, container).await?);
                Ok(Inventory { sightings, ..Inventory::default() })
            }
            _ => self.objects_in(&connection, &container.name).await,
        }
    }

    async fn objects_in(
        &self,
        connection: &Connection,
        namespace: &str,
    ) -> Result<Inventory, Fault> {
        let (mut apis, unavailable) = connection.all_apis().await?;
        apis.retain(|api| api.namespaced);
        let listings = join_all(apis.iter().map(|api| async move {
            let keep = |object: Value| {
                let owners = owner_references(api, &object)
                    .iter()
                    .map(|it| text(&it["uid"]).into())
                    .collect();
                let sighting = Sighting { owners, ..self.sight(api, &object) };
                Some(if api.kind == volumes::VOLUME_CLAIM {
                    with_metadata(sighting, &object)
                } else {
                    sighting
                })
            };
            let whole = api.kind == volumes::STATEFUL_SET;
            connection
                .list_if_served(api, Some(namespace), &ListParams::default(), whole, keep)
                .await
        }));
        let mut inventory =
            Inventory { unavailable: self.unavailable(unavailable), ..Inventory::default() };

        for (api, listing) in apis.iter().zip(listings.await) {
            match listing {
                Ok(listed) => inventory.sightings.extend(listed),
                Err(fault)
                    if api.is_out_of_reach(&fault)
                        || fault.class != Class::Throttled && api.is_custom() =>
                {
                    inventory.gaps.push(format!("{} ({})", api.kind, fault.cause.code));
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(inventory)
    }

    async fn bound_claim(
        &self,
        connection: &Connection,
        volume: &Address,
    ) -> Result<Option<Sighting>, Fault> {
        let api =
            async |kind| connection.api(kind, None).await?.ok_or_else(|| Fault::incomplete(kind));
        let read = api(volumes::VOLUME).await?.get_at(volume)?;
        let volume = connection.transport.find(&read).await?.unwrap_or_default();
        let claim = &volume["spec"]["claimRef"];
        let Some(name) = claim["name"].as_str() else { return Ok(None) };
        self.read_one(
            connection,
            &api(volumes::VOLUME_CLAIM).await?,
            claim["namespace"].as_str(),
            name,
        )
        .await
    }
}
