//! The gateway's Kubernetes protocol: a kubeconfig, and a port for each cluster.

mod body;
mod carry_back;
mod contexts;
mod delete_options;
mod fuzzing;
mod hiding;
mod lent;
mod passage;
mod protobuf;
mod relay;
mod route;
mod status;
mod tls;
mod trial;
mod usage;
mod writes;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use quittance_ledger::{Evidence, digest, random_id};
use quittance_planner::world::processes::WENT_AROUND;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore};

use super::{Caller, Closed, Line, aws, cannot_open};
use crate::cloud::Fault;
use crate::kube::kubeconfig::{DIRECT_KUBECONFIG, KUBECONFIG_FILE};
use crate::kube::{Cluster, Clusters, kubeconfig};
use contexts::{Context, Offer, users_current_context};
pub use fuzzing::check_gateway_request;
use lent::Lent;
use tls::Identity;
use usage::Usage;

/// Tells the token of an earlier gateway from one that is meant for the cluster.
const TOKEN_PREFIX: &str = "quittance-gateway-";

/// Each read that is under way takes a connection to the cluster, and Helm starts hundreds at once.
const CONCURRENT_READS: usize = 32;

pub(super) struct Gateway {
    shared: Arc<Shared>,
    lent: Arc<Lent>,
}

/// What all ports of a gateway have in common.
struct Shared {
    clusters: Arc<Clusters>,
    may_join: bool,
    line: Line,
    /// The same command's gateway to AWS, which knows its keys and its EKS clusters.
    aws: Option<Arc<aws::Gateway>>,
    /// The seed of the users' tokens.
    seed: String,
    /// The current context that the command was given, unless the run file has decided that.
    followed: Option<String>,
    usage: Usage,
}

impl Shared {
    fn token_of(&self, user: &str) -> String {
        format!("{TOKEN_PREFIX}{}", digest(format!("{} {user}", self.seed)))
    }

    /// Returns a message if the user's kubeconfig has switched context since the command began.
    fn context_switch_message(&self) -> Option<String> {
        let now = users_current_context()
            .filter(|now| self.followed.as_ref().is_some_and(|it| it != now))?;
        Some(format!(
            "the context {now} became current in your own kubeconfig while the command ran, which only counts from the next step"
        ))
    }
}

/// Serves the requests for one context.
struct Port {
    gateway: Arc<Shared>,
    /// The cluster, reached with the context's own credentials, or why it cannot be.
    upstream: Result<Arc<Cluster>, String>,
    token: String,
    is_current: bool,
    /// Why it refuses writes, as decided at the first write.
    write_refusal: OnceLock<Option<String>>,
    /// By namespace, the run's cluster that a write belongs to.
    places: Mutex<HashMap<Option<String>, Arc<Cluster>>>,
    reads: Semaphore,
}

impl Gateway {
    /// Listens for each context, and points `environment` at the ports.
    pub async fn open(
        clusters: &Arc<Clusters>,
        caller: &Caller<'_>,
        line: Line,
        aws: Option<Arc<aws::Gateway>>,
        environment: &mut Evidence,
    ) -> Result<Self, Fault> {
        let (work, within) = (caller.work, |name| caller.path_of(name));
        let offer = Offer::for_command(clusters, work).await;
        let shared = Arc::new(Shared {
            clusters: clusters.clone(),
            may_join: work.may_join,
            line,
            aws,
            seed: random_id(),
            followed: work.cluster.is_none().then(|| offer.current.clone()),
            usage: Usage::watching(work.watched.clone()),
        });
        let file = within(KUBECONFIG_FILE)?;
        let document = serve(&shared, &offer, &file)?;
        let own =
            std::env::join_paths(kubeconfig::paths()).unwrap_or_default().display().to_string();
        let direct = environment.insert("KUBECONFIG".into(), file.clone()).unwrap_or(own);
        environment.insert(DIRECT_KUBECONFIG.into(), direct);
        // Discovery is cached by host and port, and a later gateway may get the same port.
        environment.insert("KUBECACHEDIR".into(), within("cache")?);
        // Terraform's providers read this in place of `KUBECONFIG`.
        let for_terraform = match Offer::refusal_for_terraform() {
            Some(refusal) => Some(
                within("terraform.json")
                    .and_then(|file| serve(&shared, &refusal, &file).map(|_| file))?,
            ),
            None => Some(file.clone()).filter(|_| !offer.contexts.is_empty()),
        };
        environment.extend(for_terraform.map(|file| ("KUBE_CONFIG_PATH".into(), file)));
        let read = |path| std::fs::read(&path).ok().map(|bytes| (path, bytes));
        let originals =
            kubeconfig::paths().into_iter().filter(|it| it.is_file()).filter_map(read).collect();
        let lent = Arc::new(Lent {
            file: file.into(),
            document,
            originals: std::sync::Mutex::new(originals),
        });
        shared.line.spawn(lent.clone().report_logins(shared.clone()));
        shared.line.spawn(lent.clone().guard_originals());
        Ok(Self { shared, lent })
    }

    pub fn close(self, has_failed: bool) -> Closed {
        let hint = has_failed.then(|| self.shared.context_switch_message()).flatten();
        let mut closed = Closed { facts: self.shared.usage.facts(), unsaved: None, hint };
        let unrestored = self.lent.restore_overwritten().err();
        closed.unsaved =
            unrestored.map(|fault| format!("your kubeconfig cannot be restored: {fault}"));
        let Some(edited) = self.lent.edited() else { return closed };
        let servers = self.lent.added_servers(&edited, &self.shared);
        closed.facts.extend(
            (!servers.is_empty()).then(|| WENT_AROUND.is(servers.iter().map(String::as_str))),
        );
        let lost = self.shared.followed.as_ref().and_then(|_| self.lent.carry_back(&edited).err());
        let lost =
            lost.map(|fault| format!("its changes to the kubeconfig cannot be kept: {fault}"));
        closed.unsaved = closed.unsaved.or(lost);
        closed
    }
}

/// Listens for each cluster, and writes the kubeconfig that leads there.
fn serve(shared: &Arc<Shared>, offer: &Offer, file: &str) -> Result<Value, Fault> {
    let identity = Identity::of_this_process().map_err(cannot_open)?;
    let port = |(name, Context { upstream, user, .. }): (&String, &Context)| Port {
        gateway: shared.clone(),
        upstream: upstream.clone(),
        token: shared.token_of(user),
        is_current: *name == offer.current,
        write_refusal: OnceLock::new(),
        places: Mutex::default(),
        reads: Semaphore::new(CONCURRENT_READS),
    };
    let mut served = Vec::new();
    for group in offer.by_cluster() {
        let ports = group.iter().copied().map(port).collect();
        served.push((group, tls::listen(ports, identity).map_err(cannot_open)?));
    }
    let document = offer.kubeconfig(&served, &identity.certificate, shared);
    std::fs::write(file, document.to_string()).map_err(cannot_open)?;
    Ok(document)
}
