//! The pods that use a volume claim, and the workloads and custom resources whose next pod would.

use futures::future::try_join_all;
use kube::core::params::ListParams;
use quittance_ledger::Address;
use serde_json::Value;

use super::{Cluster, readiness};
use crate::cloud::{Class, Fault, Sighting};
use crate::runfile::names_under;

/// Old ReplicaSets are only history.
const WORKLOADS: [&str; 7] = [
    "Pod",
    "Deployment.apps",
    "StatefulSet.apps",
    "DaemonSet.apps",
    "ReplicationController",
    "Job.batch",
    "CronJob.batch",
];

impl Cluster {
    pub async fn mounts(&self, claim: &Address) -> Result<Vec<Sighting>, Fault> {
        let connection = &self.connect().await?;
        let (apis, _) = connection.all_apis().await?;
        let users = apis.iter().filter(|api| {
            api.namespaced && api.is_custom() || WORKLOADS.contains(&api.kind.as_str())
        });
        let each = users.map(|api| async move {
            let keep = |object: Value| {
                let mounts = names_under(&object["spec"], &["claimName", "existingClaim"])
                    .contains(claim.local_name());
                let is_over = readiness::ending(&api.kind, &object).is_some()
                    || !object["metadata"]["deletionTimestamp"].is_null();
                (mounts && !is_over).then(|| self.sight(api, &object))
            };
            match connection
                .list_if_served(api, claim.namespace(), &ListParams::default(), true, keep)
                .await
            {
                // A role that may not list a kind of workload deploys none.
                Err(fault) if fault.class == Class::Denied && api.kind != "Pod" => Ok(Vec::new()),
                listed => listed,
            }
        });
        Ok(try_join_all(each).await?.concat())
    }
}
