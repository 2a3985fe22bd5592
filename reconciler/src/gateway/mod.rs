//! The gateway through which a tracked command reaches its clusters.
//!
//! It lives as long as one command, and contacts nothing until the command does. Reads pass through
//! with the marks hidden. Each write is handed to the loop, which records an intent before it is
//! passed on, or turns it down.

mod body;
mod carry_back;
mod contexts;
mod delete_options;
mod fuzzing;
mod hiding;
mod lent;
mod listener;
mod passage;
mod protobuf;
mod relay;
mod route;
mod status;
mod trial;
mod usage;
mod writes;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use quittance_ledger::{Address, Evidence, digest, random_id};
use quittance_planner::world::CommandWork;
use quittance_planner::world::processes::WENT_AROUND;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::cloud::{Class, Fault, ToolRequest};
use crate::kube::kubeconfig::{DIRECT_KUBECONFIG, KUBECONFIG_FILE};
use crate::kube::{Cluster, Clusters, kubeconfig};
use crate::secrets::Secrets;
use contexts::{Context, Offer, users_current_context};
pub use fuzzing::check_gateway_request;
use lent::Lent;
use listener::Identity;
pub(crate) use relay::refuse;
use usage::Usage;

/// Tells the token of an earlier gateway from one that is meant for the cluster.
const TOKEN_PREFIX: &str = "quittance-gateway-";

/// Each read that is under way takes a connection to the cluster, and Helm starts hundreds at once.
const CONCURRENT_READS: usize = 32;

/// Dropping it closes every port and connection of the gateway.
pub(crate) struct Gateway {
    open: DropGuard,
    shared: Arc<Shared>,
    lent: Arc<Lent>,
}

/// What came of a command's use of its gateway.
#[derive(Default)]
pub(crate) struct Closed {
    pub facts: Evidence,
    /// Why its changes to its kubeconfig were lost, if they were.
    pub unsaved: Option<String>,
    /// A likely cause, should the command have failed.
    pub hint: Option<String>,
}

/// The command for which the gateway is opened.
pub(crate) struct Caller<'a> {
    /// The address at which its processes are recorded.
    pub processes: Address,
    pub work: &'a CommandWork,
    /// A folder that only its user can read, and that is removed with its processes.
    pub scratch: &'a Path,
    /// Learns the values that the command writes to Secrets.
    pub secrets: &'a Arc<Secrets>,
}

/// What all ports of a gateway have in common.
struct Shared {
    clusters: Arc<Clusters>,
    may_join: bool,
    /// The nonces of the marks that the command may write itself.
    handed_out: Vec<String>,
    processes: Address,
    /// The seed of the users' tokens.
    seed: String,
    /// The current context that the command was given, unless the run file has decided that.
    followed: Option<String>,
    usage: Usage,
    secrets: Arc<Secrets>,
    to_the_loop: mpsc::UnboundedSender<ToolRequest>,
    closed: CancellationToken,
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
        Caller { processes, work, scratch, secrets }: &Caller<'_>,
        to_the_loop: &mpsc::UnboundedSender<ToolRequest>,
        environment: &mut Evidence,
    ) -> Result<Self, Fault> {
        let offer = Offer::for_command(clusters, work).await;
        let shared = Arc::new(Shared {
            clusters: clusters.clone(),
            may_join: work.may_join,
            handed_out: work.handed_out.clone(),
            processes: processes.clone(),
            seed: random_id(),
            followed: work.cluster.is_none().then(|| offer.current.clone()),
            usage: Usage::watching(work.watched.clone()),
            secrets: Arc::clone(secrets),
            to_the_loop: to_the_loop.clone(),
            closed: CancellationToken::new(),
        });
        let open = shared.closed.clone().drop_guard();
        let within = |name| {
            std::path::absolute(scratch.join(name))
                .map(|it| it.display().to_string())
                .map_err(cannot_open)
        };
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
        let lent = Arc::new(Lent { file: file.into(), document });
        let watching = lent.clone().report_logins(shared.clone());
        tokio::spawn(shared.closed.clone().run_until_cancelled_owned(watching));
        Ok(Self { open, shared, lent })
    }

    pub fn close(self, has_failed: bool) -> Closed {
        drop(self.open);
        let hint = has_failed.then(|| self.shared.context_switch_message()).flatten();
        let mut closed = Closed { facts: self.shared.usage.facts(), unsaved: None, hint };
        let Some(edited) = self.lent.edited() else { return closed };
        let servers = self.lent.added_servers(&edited);
        closed.facts.extend(
            (!servers.is_empty()).then(|| WENT_AROUND.is(servers.iter().map(String::as_str))),
        );
        let lost = self.shared.followed.as_ref().and_then(|_| self.lent.carry_back(&edited).err());
        closed.unsaved =
            lost.map(|fault| format!("its changes to the kubeconfig cannot be kept: {fault}"));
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
        served.push((group, listener::listen(ports, identity).map_err(cannot_open)?));
    }
    let document = offer.kubeconfig(&served, &identity.certificate, shared);
    std::fs::write(file, document.to_string()).map_err(cannot_open)?;
    Ok(document)
}

fn cannot_open(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Fault {
    Fault::caused_by(Class::Invalid, "the gateway cannot be opened", error)
}
