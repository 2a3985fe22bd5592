//! Learns the values in the Secrets that tracked commands make, so that they can be masked.

use kube::core::params::ListParams;
use quittance_planner::kinds::helm_release::release_of;
use serde_json::Value;

use super::{Cluster, text};
use crate::cloud::{Fault, Marks};
use crate::secrets::{Secrets, values_in};

/// Each value is kept in every form that it could be echoed in, so an archive would cost too much.
const MAX_VALUE_BYTES: usize = 64 << 10;

impl Cluster {
    /// Helm's records are left out. They are compressed, and hold the chart's own Secrets.
    pub(super) fn learn_secret(&self, name: &str, secret: &Value, secrets: &Secrets) {
        if release_of(&self.address("Secret", None, name)).is_some() {
            return;
        }
        for (key, value) in values_in(secret).filter(|(_, it)| it.len() <= MAX_VALUE_BYTES) {
            secrets.learn_from_object(&format!("{name}/{key}"), &value);
        }
    }

    /// Reads the run's own Secrets in `namespace`, for a writer that did not see them pass.
    pub async fn relearn_secrets(&self, namespace: &str, secrets: &Secrets) -> Result<(), Fault> {
        let connection = self.connect().await?;
        let api =
            connection.api("Secret", None).await?.ok_or_else(|| Fault::incomplete("Secret"))?;
        let ours = ListParams::default()
            .labels(&format!("{}={}", Marks::LABELS[0], self.run))
            .fields("type!=helm.sh/release.v1");
        let learn = |secret: Value| {
            self.learn_secret(text(&secret["metadata"]["name"]), &secret, secrets);
            None::<()>
        };
        connection.list(&api, Some(namespace), &ours, true, learn).await.map(drop)
    }
}
