//! Finds the objects of a Helm release by the label and the annotations that Helm gives them.

use futures::future::join_all;
use kube::core::params::ListParams;
use quittance_planner::kinds::helm_release::ListReleased;
use serde_json::Value;

use super::{Cluster, text};
use crate::cloud::{Class, Fault, Sighting};

impl Cluster {
    pub async fn released(&self, query: &ListReleased) -> Result<Vec<Sighting>, Fault> {
        let connection = &self.connect().await?;
        let (apis, _) = connection.all_apis().await?;
        let managed = &ListParams::default().labels("app.kubernetes.io/managed-by=Helm");
        let wanted = [&query.release, query.record.namespace().unwrap_or_default()];
        let lists =
            apis.iter().flat_map(|api| self.scopes(api, None).into_iter().map(move |it| (api, it)));
        let listings = join_all(lists.map(|(api, namespace)| async move {
            let keep = |object: Value| {
                let annotations = &object["metadata"]["annotations"];
                let named = ["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"]
                    .map(|key| text(&annotations[key]));
                (named == wanted).then(|| self.sight(api, &object))
            };
            match connection.list_if_served(api, namespace, managed, false, keep).await {
                // Helm had the same role, so it can hardly have made a kind that we may not list.
                Err(fault) if fault.class == Class::Denied => Ok(Vec::new()),
                listed => listed,
            }
        }));
        Ok(Result::<Vec<_>, _>::from_iter(listings.await)?.concat())
    }
}
