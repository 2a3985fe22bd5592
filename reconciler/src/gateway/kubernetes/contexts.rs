//! The contexts that a tracked command gets: the user's own, and the clusters of the run file.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::Kubeconfig;
use quittance_ledger::ClusterAccess;
use quittance_planner::world::CommandWork;
use serde_json::{Value, json};

use super::{KUBECONFIG_FILE, Shared};
use crate::kube::connection::in_cluster;
use crate::kube::{Cluster, Clusters, kubeconfig};

/// The user of a context that has none, or that only the run file has.
pub(super) const USER: &str = "quittance";

pub(super) struct Context {
    /// The cluster that requests go to, or the error message that they get instead.
    pub upstream: Result<Arc<Cluster>, String>,
    namespace: Option<String>,
    /// Each cluster name gets a port, and each user a token.
    pub cluster: String,
    pub user: String,
}

impl Context {
    /// A context that the user's kubeconfig does not have.
    fn synthetic(
        name: &str,
        upstream: Result<Arc<Cluster>, String>,
        namespace: Option<String>,
    ) -> Self {
        Self { upstream, namespace, cluster: format!("quittance-{name}"), user: USER.into() }
    }
}

/// The contexts of one cluster, with their names.
pub(super) type Group<'a> = Vec<(&'a String, &'a Context)>;

#[derive(Default)]
pub(super) struct Offer {
    pub contexts: BTreeMap<String, Context>,
    pub current: String,
}

impl Offer {
    pub async fn for_command(clusters: &Clusters, work: &CommandWork) -> Self {
        let mut offer = match kubeconfig::paths()
            .iter()
            .any(|path| path.exists())
            .then(kubeconfig::read)
        {
            Some(Err(fault)) => Self::only("unusable", Err(fault.to_string()), None),
            Some(Ok(theirs)) if !theirs.contexts.is_empty() => Self::mirroring(theirs, clusters),
            _ => in_cluster().map_or_else(
                |_| Self::default(),
                |pod| {
                    let upstream = clusters.bare_context("in-cluster", ClusterAccess::InCluster);
                    Self::only("in-cluster", Ok(upstream), Some(pod.default_namespace))
                },
            ),
        };
        let pinned = clusters.pinned().await;
        for (name, cluster, pin) in pinned.iter().rev() {
            let is_declared = |context: &String| {
                !work.may_join && context != name && pinned.iter().any(|it| it.0 == *context)
            };
            let theirs = match &pin.access {
                ClusterAccess::Context(theirs) if !is_declared(theirs) => {
                    offer.contexts.get_mut(theirs).map(|it| (theirs, it))
                }
                _ => None,
            };
            let is_step_cluster = work.cluster.as_ref() == Some(name);
            let is_in_users_kubeconfig = theirs.is_some();
            if is_step_cluster {
                offer.current = theirs.as_ref().map_or(name, |(theirs, _)| theirs).clone();
            }
            if let Some((_, context)) = theirs {
                context.upstream = Ok(cluster.clone());
                if !work.may_join && !cluster.namespaces.is_empty() {
                    context.namespace = Some(
                        cluster
                            .usable_namespace(context.namespace.take().unwrap_or("default".into())),
                    );
                }
            }
            if !work.may_join || is_step_cluster && !is_in_users_kubeconfig {
                let connection = cluster.link.lock().await.connection.clone();
                let namespace = connection.map(|it| it.default_namespace.clone());
                offer
                    .contexts
                    .insert(name.clone(), Context::synthetic(name, Ok(cluster.clone()), namespace));
            }
        }
        offer
    }

    /// Returns an offer that only refuses, if Terraform is set to use a kubeconfig that is not the
    /// run's. The gateway's would send it to another cluster, and its own would not be tracked.
    pub fn refusal_for_terraform() -> Option<Self> {
        let real = |path: PathBuf| {
            let in_home =
                path.strip_prefix("~").ok().and_then(|it| Some(std::env::home_dir()?.join(it)));
            in_home.unwrap_or(path).canonicalize().ok()
        };
        let ours = Vec::from_iter(kubeconfig::paths().into_iter().filter_map(real));
        let set =
            |variable| Some((variable, std::env::var_os(variable).filter(|it| !it.is_empty())?));
        let (variable, listed) = set("KUBE_CONFIG_PATH").or_else(|| set("KUBE_CONFIG_PATHS"))?;
        let theirs = std::env::split_paths(&listed)
            .filter(|it| !it.ends_with(KUBECONFIG_FILE))
            .filter_map(real);
        let why = format!(
            "{variable} names another file than KUBECONFIG; give Quittance that file as KUBECONFIG, or set `track: false`"
        );
        { theirs }.any(|path| !ours.contains(&path)).then(|| Self::only("unusable", Err(why), None))
    }

    fn only(name: &str, upstream: Result<Arc<Cluster>, String>, namespace: Option<String>) -> Self {
        Self {
            contexts: [(name.into(), Context::synthetic(name, upstream, namespace))].into(),
            current: name.into(),
        }
    }

    fn mirroring(theirs: Kubeconfig, clusters: &Clusters) -> Self {
        let contexts = theirs.contexts.into_iter().map(|named| {
            let upstream =
                Ok(clusters.bare_context(&named.name, ClusterAccess::Context(named.name.clone())));
            let context = named.context.unwrap_or_default();
            let user = context.user.unwrap_or(USER.into());
            (
                named.name,
                Context { upstream, namespace: context.namespace, cluster: context.cluster, user },
            )
        });
        Self { contexts: contexts.collect(), current: theirs.current_context.unwrap_or_default() }
    }

    /// Groups the contexts by cluster. The current one comes first, and then those that are pinned.
    pub fn by_cluster(&self) -> Vec<Group<'_>> {
        let mut contexts = Vec::from_iter(&self.contexts);
        let is_unpinned =
            |it: &Context| it.upstream.as_ref().is_ok_and(|cluster| cluster.is_bare_context);
        contexts.sort_by_key(|(name, it)| (**name != self.current, is_unpinned(it)));
        let mut groups: Vec<Group> = Vec::new();
        for (name, context) in contexts {
            match groups.iter_mut().find(|group| group[0].1.cluster == context.cluster) {
                Some(group) => group.push((name, context)),
                None => groups.push(vec![(name, context)]),
            }
        }
        groups
    }

    /// `served` has each group of contexts with the address at which its cluster is served.
    pub fn kubeconfig(
        &self,
        served: &[(Group, SocketAddr)],
        certificate: &str,
        gateway: &Shared,
    ) -> Value {
        let authority = BASE64_STANDARD.encode(certificate);
        let clusters = served.iter().map(|(group, address)| {
            let cluster = json!({"server": format!("https://{address}"), "certificate-authority-data": authority});
            json!({"name": group[0].1.cluster, "cluster": cluster})
        });
        let mut listed = BTreeSet::new();
        let users = served.iter().flat_map(|(group, _)| group).map(|(_, it)| &it.user);
        let users = users.filter(|it| listed.insert(*it));
        let users =
            users.map(|user| json!({"name": user, "user": {"token": gateway.token_of(user)}}));
        let contexts =
            self.contexts.iter().map(|(name, Context { namespace, cluster, user, .. })| {
                let mut context = json!({"cluster": cluster, "user": user});
                namespace.iter().for_each(|namespace| context["namespace"] = json!(namespace));
                json!({"name": name, "context": context})
            });
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.current,
            "clusters": Value::from_iter(clusters),
            "users": Value::from_iter(users),
            "contexts": Value::from_iter(contexts),
        })
    }
}

/// Names the current context of the user's own kubeconfig, as it is now.
pub(super) fn users_current_context() -> Option<String> {
    kubeconfig::read().ok()?.current_context
}
