//! The objects that have the API server call a Service: webhooks and APIServices.

use futures::future::try_join_all;
use kube::core::params::ListParams;
use quittance_planner::kinds::service::{self, Caller};
use serde_json::Value;

use super::{API_SERVICE, Cluster, DEFINITION, items, text};
use crate::cloud::{Class, Fault};

const KINDS: [&str; 4] = [
    "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
    "MutatingWebhookConfiguration.admissionregistration.k8s.io",
    API_SERVICE,
    DEFINITION,
];

impl Cluster {
    pub async fn callers(&self) -> Result<Vec<Caller>, Fault> {
        if !self.namespaces.is_empty() {
            return Err(Fault::new(Class::Denied, "the run is confined to namespaces", ""));
        }
        let connection = &self.connect().await?;
        let each = KINDS.map(|kind| async move {
            let Some(api) = connection.api(kind, None).await? else { return Ok(Vec::new()) };
            let keep = |object: Value| {
                let callers = services(&object).map(|called| {
                    let (namespace, name) = (text(&called["namespace"]), text(&called["name"]));
                    let service = self.address(service::KIND, Some(namespace), name);
                    Caller { sighting: self.sight(&api, &object), service }
                });
                Some(Vec::from_iter(callers))
            };
            connection.list(&api, None, &ListParams::default(), true, keep).await
        });
        Ok(try_join_all(each).await?.into_iter().flatten().flatten().collect())
    }
}

/// Yields the references to Services in an object of any of the kinds.
fn services(object: &Value) -> impl Iterator<Item = &Value> {
    let hooks = items(&object["webhooks"]).chain([&object["spec"]["conversion"]["webhook"]]);
    let called = hooks.map(|hook| &hook["clientConfig"]["service"]);
    called.chain([&object["spec"]["service"]]).filter(|it| it.is_object())
}
