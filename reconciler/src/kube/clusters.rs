//! The run's clusters, and which of them a context of the user's kubeconfig leads to.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use quittance_ledger::{Address, Cluster as Spec, ClusterAccess, ClusterPin, Opening, Place};
use tokio::sync::{Mutex, mpsc};

use super::connection::{Connection, SYSTEM_NAMESPACE, check_pin, namespace_uid};
use super::watch::Watches;
use super::{Cluster, Link};
use crate::aws::Aws;
use crate::cloud::{Class, Fault};
use crate::runfile::IMPLICIT_CLUSTER;

pub(crate) struct Clusters {
    by_name: RwLock<BTreeMap<String, Arc<Cluster>>>,
    /// Held while a cluster may join, so that two contexts of one cluster do not both bring it in.
    joining: Mutex<()>,
    run: String,
    timeout: Duration,
    aws: Option<Arc<Aws>>,
    changes: mpsc::UnboundedSender<Address>,
}

impl Clusters {
    pub fn new(
        opening: &Opening,
        aws: Option<Arc<Aws>>,
        changes: mpsc::UnboundedSender<Address>,
    ) -> Self {
        let (run, timeout) = (opening.uid.clone(), opening.policy.request_timeout);
        let clusters = Self {
            by_name: RwLock::default(),
            joining: Mutex::default(),
            run,
            timeout,
            aws,
            changes,
        };
        for (name, spec) in &opening.scope.clusters {
            clusters.add(name, clusters.make(name, spec));
        }
        clusters
    }

    fn make(&self, name: &str, spec: &Spec) -> Cluster {
        let place = Place::Cluster(name.into());
        Cluster {
            watches: Watches::new(&place, &self.run, self.changes.clone()),
            run: self.run.clone(),
            place,
            namespaces: spec.namespaces.clone(),
            kinds: spec.kinds.clone(),
            access: spec.access.clone(),
            aws: self.aws.clone(),
            timeout: self.timeout,
            link: Mutex::new(Link { pin: spec.pin.clone(), connection: None }),
            is_bare_context: false,
            arrival: None,
        }
    }

    fn add(&self, name: &str, cluster: Cluster) -> Arc<Cluster> {
        let cluster = Arc::new(cluster);
        self.by_name
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.into(), cluster.clone());
        cluster
    }

    pub fn get(&self, name: &str) -> Option<Arc<Cluster>> {
        self.by_name.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    pub fn all(&self) -> BTreeMap<String, Arc<Cluster>> {
        self.by_name.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Lists the pinned clusters, with the confined ones first.
    pub(crate) async fn pinned(&self) -> Vec<(String, Arc<Cluster>, ClusterPin)> {
        let mut pinned = Vec::new();
        for (name, cluster) in self.all() {
            let pin = cluster.link.lock().await.pin.clone();
            pinned.extend(pin.map(|pin| (name, cluster, pin)));
        }
        pinned.sort_by_key(|(_, cluster, _)| cluster.namespaces.is_empty());
        pinned
    }

    /// Returns a handle on whatever `access` leads to. Nothing is contacted yet.
    pub(crate) fn bare_context(&self, name: &str, access: ClusterAccess) -> Arc<Cluster> {
        Cluster { is_bare_context: true, ..self.make(name, &unpinned(access)) }.into()
    }

    /// Says whether the current context can be reached, and leads to none of the run's clusters.
    pub async fn is_current_context_foreign(&self) -> bool {
        let context = self.bare_context("", ClusterAccess::Context(String::new()));
        self.reached_through(&context).await.is_ok_and(|clusters| clusters.is_empty())
    }

    /// Lists the run's clusters that `context` leads to. Two can be confined to parts of one.
    pub(super) async fn reached_through(
        &self,
        context: &Arc<Cluster>,
    ) -> Result<Vec<Arc<Cluster>>, Fault> {
        let (connection, mut reached) = (context.connect().await?, Vec::new());
        for (_, cluster, pin) in self.pinned().await {
            // A narrow role cannot read what the cluster is pinned by.
            let known = cluster.link.lock().await.connection.clone();
            let is_same_server = known.is_some_and(|it| it.server() == connection.server());
            let checked = if is_same_server {
                Ok(())
            } else {
                check_pin(&connection, &pin, &cluster.place).await
            };
            match checked {
                Ok(()) => reached.push(cluster),
                Err(fault)
                    if matches!(
                        fault.class,
                        Class::OutOfScope | Class::Invalid | Class::Denied
                    ) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(reached)
    }

    /// Returns the cluster that a write through `context` to `namespace` belongs to. If the run has
    /// none, pins it if `may_join`.
    pub async fn place_of(
        &self,
        context: &Arc<Cluster>,
        namespace: Option<&str>,
        may_join: bool,
        is_current: bool,
    ) -> Result<Arc<Cluster>, Fault> {
        let _turn = self.joining.lock().await;
        let reached = self.reached_through(context).await?;
        let fitting = reached.iter().find(|it| it.confine(namespace).is_ok());
        let cluster = match fitting.or(reached.first().filter(|_| !may_join)) {
            Some(cluster) => cluster.clone(),
            None if may_join => {
                self.join(&*context.connect().await?, namespace, is_current).await?
            }
            None => {
                let why = format!(
                    "{} is not among the run file's `clusters`; add it there",
                    context.place
                );
                return Err(Fault::new(Class::Denied, why, ""));
            }
        };
        Ok(cluster)
    }

    /// A role that may not read `kube-system` is confined to the namespace that it writes to.
    async fn join(
        &self,
        connection: &Connection,
        namespace: Option<&str>,
        is_current: bool,
    ) -> Result<Arc<Cluster>, Fault> {
        let (anchor, uid) = match (namespace_uid(connection, SYSTEM_NAMESPACE).await, namespace) {
            (Err(fault), Some(own)) if fault.class == Class::Denied => {
                (own, namespace_uid(connection, own).await)
            }
            (uid, _) => (SYSTEM_NAMESPACE, uid),
        };
        let cannot =
            |why: String| format!("the cluster cannot be pinned by its namespace {anchor}: {why}");
        let uid = uid.map_err(|fault| Fault::new(fault.class, cannot(fault.in_brief()), ""))?;
        let uid =
            uid.ok_or_else(|| Fault::new(Class::Denied, cannot("there is none".into()), ""))?;
        let access = connection.access.clone();
        let spec = Spec {
            namespaces: Vec::from_iter((anchor != SYSTEM_NAMESPACE).then(|| anchor.into())),
            pin: Some(ClusterPin {
                access: access.clone(),
                namespace_uids: [(anchor.into(), uid)].into(),
            }),
            ..unpinned(access)
        };
        let stem = match &spec.access {
            ClusterAccess::Context(name) if !is_current => name,
            _ => IMPLICIT_CLUSTER,
        };
        let names =
            [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
        let is_free =
            |name: &String| self.get(name).is_none() && (is_current || name != IMPLICIT_CLUSTER);
        let name = { names }.find(is_free).unwrap_or_default();
        let arrival = Some((spec.clone(), connection.transport.date().await?));
        Ok(self.add(&name, Cluster { arrival, ..self.make(&name, &spec) }))
    }
}

fn unpinned(access: ClusterAccess) -> Spec {
    Spec { access, namespaces: Vec::new(), kinds: Vec::new(), after: Vec::new(), pin: None }
}
