//! Reaching a cluster, and making sure that it is the pinned one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, HeaderMap};
use k8s_openapi::api::core::v1::Namespace;
use kube::core::Request;
use kube::core::params::PostParams;
use kube::{Client, Config};
use quittance_ledger::{ClusterAccess, ClusterPin, Evidence, Place, Time};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::discovery::Catalog;
use super::kubeconfig::{self, unusable};
use super::transport::{Call, Transport};
use super::{Cluster, oidc, text};
use crate::aws::Aws;
use crate::cloud::{Class, Fault};

/// Well within the 15 minutes for which EKS accepts a token.
const TOKEN_LIFETIME: Duration = Duration::from_secs(5 * 60);

/// The namespace that a cluster is pinned by, unless the run is confined to others.
pub(crate) const SYSTEM_NAMESPACE: &str = "kube-system";

pub(crate) struct Connection {
    pub transport: Transport,
    pub catalog: Catalog,
    pub default_namespace: String,
    pub access: ClusterAccess,
    renew_at: Option<Instant>,
    /// The configuration without any credentials, and the transport that is made from it when needed.
    anonymous: (Config, OnceCell<Transport>),
}

impl Connection {
    pub fn server(&self) -> (&http::Uri, Option<&http::Uri>) {
        (&self.anonymous.0.cluster_url, self.anonymous.0.proxy_url.as_ref())
    }

    /// Returns the transport for a tool's request. One that has a token of its own must not also get
    /// the run's certificate.
    pub async fn transport_for(&self, headers: &HeaderMap) -> Result<&Transport, Fault> {
        if !headers.contains_key(AUTHORIZATION) {
            return Ok(&self.transport);
        }
        let (config, transport) = &self.anonymous;
        let open = async || {
            Ok(Transport::new(
                Client::try_from(config.clone()).map_err(unusable)?,
                self.transport.timeout,
            ))
        };
        transport.get_or_try_init(open).await
    }
}

pub(crate) fn in_cluster() -> Result<Config, Fault> {
    let mut config = Config::incluster().map_err(unusable)?;
    config.proxy_url = kubeconfig::proxy_for(&config.cluster_url)?;
    Ok(config)
}

/// Fails unless one of the pinned namespaces is there with its UID, which no other cluster has.
pub(crate) async fn check_pin(
    connection: &Connection,
    pin: &ClusterPin,
    place: &Place,
) -> Result<(), Fault> {
    let mut doubts = Vec::new();
    for (namespace, uid) in &pin.namespace_uids {
        doubts.push(match namespace_uid(connection, namespace).await {
            Ok(Some(found)) if found == *uid => return Ok(()),
            Ok(Some(found)) => Fault::new(
                Class::OutOfScope,
                format!(
                    "{place} is not the one that the run is pinned to: its namespace {namespace} has the UID {found}, not {uid}"
                ),
                "",
            ),
            // It may be the right cluster, so the run's other places can still be worked on.
            Ok(None) => Fault::invalid(format!(
                "{place} has no namespace {namespace}, which the run is pinned to"
            )),
            Err(fault) => fault,
        });
    }
    doubts.into_iter().max_by_key(|it| it.class == Class::OutOfScope).map_or(Ok(()), Err)
}

impl Cluster {
    /// Returns the connection, and opens a new one if its credentials need renewing. Every call
    /// goes through this, so the pin is checked before any answer is believed.
    pub(crate) async fn connect(&self) -> Result<Arc<Connection>, Fault> {
        let mut link = self.link.lock().await;
        let is_usable = |connection: &Arc<Connection>| {
            !connection.transport.was_rejected()
                && connection.renew_at.is_none_or(|at| Instant::now() < at)
        };
        if let Some(connection) = link.connection.clone().filter(is_usable) {
            return Ok(connection);
        }
        if self.is_bare_context {
            let (config, access) = self.configure(&self.access).await?;
            let connection = self.open(config, access).await?;
            // Its writes are attributed to the cluster that it first led to.
            if link.connection.as_ref().is_some_and(|last| last.server() != connection.server()) {
                return Err(Fault::new(
                    Class::OutOfScope,
                    format!("{} now leads to another server", self.place),
                    "",
                ));
            }
            return Ok(link.connection.insert(Arc::new(connection)).clone());
        }
        let pin = link
            .pin
            .as_ref()
            .ok_or_else(|| Fault::invalid(format!("{} is not pinned yet", self.place)))?;
        // Another machine may know the same cluster under another context, so the current one and
        // the pod's own account are tried too. The pin then shows whether it is the right cluster.
        let (config, access) = match (self.configure(&pin.access).await, &pin.access) {
            (Err(fault), ClusterAccess::Context(_) | ClusterAccess::InCluster) => {
                let current = self.configure(&ClusterAccess::Context(String::new())).await;
                let fallback =
                    current.or_else(|_| in_cluster().map(|it| (it, ClusterAccess::InCluster)));
                fallback.map_err(|_| fault)?
            }
            (configured, _) => configured?,
        };
        let connection = self.open(config, access).await?;
        check_pin(&connection, pin, &self.place).await?;
        Ok(link.connection.insert(Arc::new(connection)).clone())
    }

    /// Returns the cluster's pin. If it has none yet, this connects and reads the UIDs that
    /// identify it. `fill` fills in the references in an EKS cluster's name.
    pub async fn pin(
        &self,
        fill: impl FnOnce(&str) -> Result<String, Fault>,
    ) -> Result<ClusterPin, Fault> {
        let mut link = self.link.lock().await;
        if let Some(pin) = &link.pin {
            return Ok(pin.clone());
        }
        let access = match &self.access {
            ClusterAccess::Eks { name, region } => {
                let default =
                    || self.aws.as_ref().and_then(|aws| aws.default_region()).unwrap_or_default();
                ClusterAccess::Eks {
                    name: fill(name)?,
                    region: if region.is_empty() { default() } else { region.clone() },
                }
            }
            other => other.clone(),
        };
        let (config, access) = self.configure(&access).await?;
        let connection = self.open(config, access.clone()).await?;
        let mut namespace_uids = Evidence::new();
        for namespace in self
            .namespaces
            .iter()
            .map(String::as_str)
            .chain(self.namespaces.is_empty().then_some(SYSTEM_NAMESPACE))
        {
            let missing = || {
                Fault::invalid(format!(
                    "it has no namespace {namespace}; a run can only be confined to ones that exist"
                ))
            };
            namespace_uids.insert(
                namespace.into(),
                namespace_uid(&connection, namespace).await?.ok_or_else(missing)?,
            );
        }
        link.connection = Some(Arc::new(connection));
        Ok(link.pin.insert(ClusterPin { access, namespace_uids }).clone())
    }

    /// Returns the client's configuration, and `access` with the name of its context filled in.
    async fn configure(&self, access: &ClusterAccess) -> Result<(Config, ClusterAccess), Fault> {
        match access {
            ClusterAccess::InCluster => Ok((in_cluster()?, ClusterAccess::InCluster)),
            ClusterAccess::Context(name) => {
                let (config, name) =
                    kubeconfig::config(oidc::read_renewed(name, self.timeout).await?, name)?;
                Ok((config, ClusterAccess::Context(name)))
            }
            ClusterAccess::Eks { name, region } => {
                let token = self.account()?.region(region).await?.eks_token(name).await?;
                let document = self.eks_kubeconfig(name, region, json!({"token": token})).await?;
                let document = serde_json::from_value(document).map_err(unusable)?;
                Ok((kubeconfig::config(document, name)?.0, access.clone()))
            }
        }
    }

    fn account(&self) -> Result<&Aws, Fault> {
        self.aws.as_deref().ok_or_else(|| Fault::invalid("the run has no AWS account"))
    }

    async fn eks_kubeconfig(&self, name: &str, region: &str, user: Value) -> Result<Value, Fault> {
        let (server, authority) = self.account()?.region(region).await?.eks_endpoint(name).await?;
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority-data": authority}}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }))
    }

    async fn open(&self, mut config: Config, access: ClusterAccess) -> Result<Connection, Fault> {
        // The client would repeat writes by itself, and each needs its own intent.
        config.default_retry = false;
        let mut anonymous = config.clone();
        anonymous.auth_info = Default::default();
        // A credential plugin runs here, and may hang.
        let building = tokio::time::timeout(
            self.timeout,
            tokio::task::spawn_blocking(|| Client::try_from(config)),
        )
        .await;
        let failed = |error: Box<dyn std::error::Error + Send + Sync>| {
            Fault::caused_by(Class::Expired, "there are no credentials for the cluster", error)
        };
        let built = building.map_err(|_| failed("its plugin does not answer".into()))?;
        let client =
            built.map_err(|error| failed(error.into()))?.map_err(|error| failed(error.into()))?;
        Ok(Connection {
            transport: Transport::new(client, self.timeout),
            catalog: Catalog::default(),
            default_namespace: self.usable_namespace(anonymous.default_namespace.clone()),
            anonymous: (anonymous, OnceCell::new()),
            renew_at: matches!(access, ClusterAccess::Eks { .. })
                .then(|| Instant::now() + TOKEN_LIFETIME),
            access,
        })
    }

    /// Returns `configured`, or the first namespace that the run is confined to if it lies outside.
    pub(crate) fn usable_namespace(&self, configured: String) -> String {
        self.namespaces
            .first()
            .filter(|_| !self.namespaces.contains(&configured))
            .cloned()
            .unwrap_or(configured)
    }

    pub async fn time(&self) -> Result<Time, Fault> {
        self.connect().await?.transport.date().await
    }

    /// Returns the user name that the cluster knows us by, or `None` if it will not say.
    pub async fn user(&self) -> Result<Option<String>, Fault> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let reviews = Request::new("/apis/authentication.k8s.io/v1/selfsubjectreviews");
        let call = Call::new(reviews.create(&PostParams::default(), review.to_string().into()))?;
        let reply = self.connect().await?.transport.read(&call).await.ok();
        Ok(reply.map(|reply| text(&reply.body["status"]["userInfo"]["username"]).into()))
    }

    /// Returns a value for `KUBECONFIG` that leads a command to this cluster, and writes `file` for
    /// it. Returns `None` if the cluster is not pinned yet, or is the one that we run in.
    pub async fn kubeconfig_for_commands(&self, file: &Path) -> Result<Option<String>, Fault> {
        if self.link.lock().await.pin.is_none() {
            return Ok(None);
        }
        let (document, theirs) = match &self.connect().await?.access {
            ClusterAccess::InCluster => return Ok(None),
            ClusterAccess::Context(name) => {
                let choice = json!({"apiVersion": "v1", "kind": "Config", "current-context": name});
                (choice, kubeconfig::paths())
            }
            ClusterAccess::Eks { name, region } => {
                let program = std::env::current_exe()
                    .ok()
                    .filter(|path| path.ends_with("quittance"))
                    .unwrap_or("quittance".into());
                let args = ["eks-token", name, "--region", region];
                let exec = json!({"apiVersion": CREDENTIAL_VERSION, "command": program, "args": args, "interactiveMode": "Never"});
                (self.eks_kubeconfig(name, region, json!({"exec": exec})).await?, Vec::new())
            }
        };
        std::fs::write(file, document.to_string()).map_err(unusable)?;
        let paths =
            std::env::join_paths([file.to_owned()].into_iter().chain(theirs)).map_err(unusable)?;
        Ok(Some(paths.to_string_lossy().into()))
    }
}

const CREDENTIAL_VERSION: &str = "client.authentication.k8s.io/v1";

/// Returns what a kubeconfig's credential plugin must print for an EKS cluster.
pub(crate) async fn eks_credential(cluster: &str, region: &str) -> Result<Value, Fault> {
    let scope = quittance_ledger::AwsScope { regions: vec![region.into()], ..Default::default() };
    let token = Aws::new(&scope, Duration::from_secs(30))
        .await
        .region(region)
        .await?
        .eks_token(cluster)
        .await?;
    let status = json!({"token": token, "expirationTimestamp": Time::now() + TOKEN_LIFETIME});
    Ok(json!({"apiVersion": CREDENTIAL_VERSION, "kind": "ExecCredential", "status": status}))
}

pub(crate) async fn namespace_uid(
    connection: &Connection,
    name: &str,
) -> Result<Option<String>, Fault> {
    let namespace = connection.transport.find(&Call::get_built_in::<Namespace>(name)?).await?;
    Ok(namespace.map(|namespace| text(&namespace["metadata"]["uid"]).into()))
}
