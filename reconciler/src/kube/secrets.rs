//! Reads the secrets that the run's objects hold, so that they can be masked.

use kube::core::params::ListParams;
use quittance_ledger::Address;
use quittance_planner::world::object::helm_release_of;
use serde_json::Value;

use super::{Cluster, items, text};
use crate::cloud::{Fault, Marks};
use crate::secrets::{Secrets, values_in};

/// Each value is kept in every form that it could be echoed in, so an archive would cost too much.
const MAX_VALUE_BYTES: usize = 64 << 10;

impl Cluster {
    /// Helm's records are left out. They are compressed, and hold the chart's own Secrets.
    pub(crate) fn learn_secret(&self, name: &str, secret: &Value, secrets: &Secrets) {
        if helm_release_of(&self.address("Secret", None, name)).is_some() {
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

    /// Reads an object whole, and then the earlier pod templates that its controller keeps.
    pub async fn versions_of(&self, address: &Address) -> Result<Vec<Value>, Fault> {
        let connection = self.connect().await?;
        let Some(api) = connection.api(&address.kind, None).await? else { return Ok(Vec::new()) };
        let Some(object) = connection.transport.find(&api.get_at(address)?).await? else {
            return Ok(Vec::new());
        };
        let (kind, template) = match address.kind.as_str() {
            "Deployment.apps" => ("ReplicaSet.apps", ""),
            "StatefulSet.apps" | "DaemonSet.apps" => ("ControllerRevision.apps", "/data"),
            _ => return Ok(vec![object]),
        };
        let api = connection.api(kind, None).await?.ok_or_else(|| Fault::incomplete(kind))?;
        let template_of = |version: Value| {
            let mut owners = items(&version["metadata"]["ownerReferences"]);
            let is_owned = owners.any(|owner| owner["uid"] == object["metadata"]["uid"]);
            version.pointer(template).filter(|_| is_owned).cloned()
        };
        let earlier = connection
            .list(&api, address.namespace(), &ListParams::default(), true, template_of)
            .await?;
        Ok([vec![object], earlier].concat())
    }
}
