//! The pods that use a volume claim, and the workloads whose next pod would.

use futures::future::try_join_all;
use kube::core::params::ListParams;
use quittance_ledger::Address;
use serde_json::Value;

use super::{Cluster, items, text};
use crate::cloud::{Class, Fault, Sighting};

/// Each kind has the volumes of its pods at this path. Old ReplicaSets and Jobs are only history.
const VOLUMES: [(&str, &str); 5] = [
    ("Pod", "/spec/volumes"),
    ("Deployment.apps", "/spec/template/spec/volumes"),
    ("StatefulSet.apps", "/spec/template/spec/volumes"),
    ("DaemonSet.apps", "/spec/template/spec/volumes"),
    ("CronJob.batch", "/spec/jobTemplate/spec/template/spec/volumes"),
];

impl Cluster {
    pub async fn mounts(&self, claim: &Address) -> Result<Vec<Sighting>, Fault> {
        let connection = &self.connect().await?;
        let each = VOLUMES.map(|(kind, path)| async move {
            let api = connection.api(kind, None).await?.ok_or_else(|| Fault::incomplete(kind))?;
            let keep = |object: Value| {
                let mut volumes = object.pointer(path).into_iter().flat_map(items);
                let mounts = volumes
                    .any(|it| it["persistentVolumeClaim"]["claimName"] == claim.local_name());
                let is_over = matches!(text(&object["status"]["phase"]), "Succeeded" | "Failed")
                    || !object["metadata"]["deletionTimestamp"].is_null();
                (mounts && !is_over).then(|| self.sight(&api, &object))
            };
            match connection.list(&api, claim.namespace(), &ListParams::default(), true, keep).await
            {
                // A role that may not list a kind of workload deploys none.
                Err(fault) if fault.class == Class::Denied && kind != "Pod" => Ok(Vec::new()),
                listed => listed,
            }
        });
        Ok(try_join_all(each).await?.concat())
    }
}
