//! The pods that use a volume claim.

use kube::core::params::ListParams;
use quittance_ledger::Address;
use serde_json::Value;

use super::{Cluster, items, text};
use crate::cloud::{Fault, Sighting};

impl Cluster {
    pub async fn mounts(&self, claim: &Address) -> Result<Vec<Sighting>, Fault> {
        let connection = self.connect().await?;
        let api = connection.api("Pod", None).await?.ok_or_else(|| Fault::incomplete("Pod"))?;
        let keep = |pod: Value| {
            let mounts = items(&pod["spec"]["volumes"])
                .any(|it| it["persistentVolumeClaim"]["claimName"] == claim.local_name());
            let is_over = matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
                || !pod["metadata"]["deletionTimestamp"].is_null();
            (mounts && !is_over).then(|| self.sight(&api, &pod))
        };
        connection.list(&api, claim.namespace(), &ListParams::default(), true, keep).await
    }
}
