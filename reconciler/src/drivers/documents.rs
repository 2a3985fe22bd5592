//! Reads the resources that can show a secret, as the documents that `SECRET_PLACES` points into.

use quittance_ledger::fact::Pair;
use quittance_ledger::{Place, kind};
use quittance_planner::world::stack::Detail;
use quittance_replay::Resource;
use serde_json::{Value, json};

use super::Drivers;
use crate::cloud::{Answers, Fault, Intent, ReadPresence, Request, Target};
use crate::executor::secret_places::places_fact;

impl Drivers {
    /// Says where one of our own requests puts secrets.
    pub(super) fn secret_places(&self, Intent { target, request, .. }: &Intent) -> Option<Pair> {
        match (request, &target.address.place) {
            (Request::Create { body, .. } | Request::Update { body, .. }, Place::Cluster(_)) => {
                places_fact(body, target, &self.secrets)
            }
            (Request::Prepare { stack, .. }, _) => {
                places_fact(&json!({"parameters": stack.parameters}), target, &self.secrets)
            }
            _ => None,
        }
    }

    /// Reads the resource, and any earlier versions of it that its service keeps.
    pub async fn documents(&self, resource: &Resource) -> Result<Vec<Value>, Fault> {
        if !resource.is(kind::STACK) {
            return self.cluster_at(&resource.address.place)?.versions_of(&resource.address).await;
        }
        let target =
            Target { identity: resource.identity.clone(), ..Target::at(resource.address.clone()) };
        let presence = self.answer(ReadPresence(target)).await?;
        let detail = presence.sighting().and_then(|it| it.detail::<Detail>());
        Ok(Vec::from_iter(
            detail.map(|it| json!({"parameters": it.parameters, "outputs": it.outputs})),
        ))
    }
}
