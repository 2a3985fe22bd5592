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
use std::sync::Arc;

use quittance_ledger::{Address, Evidence, random_id};
use quittance_planner::steps::command::{CommandWork, WENT_AROUND};
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Cluster, Clusters, kubeconfig};
use crate::cloud::{Class, Fault, ToolRequest};
use crate::secrets::Secrets;
use carry_back::Lent;
use contexts::{Context, Offer};
pub use fuzzing::check_gateway_request;
use listener::Identity;
pub(crate) use relay::refuse;
use usage::Usage;

/// The kubeconfig that leads to a gateway has this name.
pub(super) const KUBECONFIG_FILE: &str = "quittance-gateway.json";
/// This variable holds the `KUBECONFIG` that the command would have had without tracking.
pub(super) const DIRECT_KUBECONFIG: &str = "QUITTANCE_DIRECT_KUBECONFIG";

/// Tells the token of an earlier gateway from one that is meant for the cluster.
const TOKEN_PREFIX: &str = "quittance-gateway-";

/// Each read that is under way takes a connection to the cluster, and Helm starts hundreds at once.
const CONCURRENT_READS: usize = 32;

/// Dropping this closes every port and connection of the gateway.
pub(crate) struct Gateway {
    open: DropGuard,
    shared: Arc<Shared>,
    lent: Lent,
}

/// The command for which the gateway is opened.
pub(crate) struct Caller<'a> {
    /// Its processes are on record at this address.
    pub processes: Address,
    pub work: &'a CommandWork,
    /// Only its user can read this folder, which goes with its processes.
    pub scratch: &'a Path,
    /// What it writes to Secrets is added to these.
    pub secrets: &'a Arc<Secrets>,
}

/// What all ports of a gateway have in common.
struct Shared {
    clusters: Arc<Clusters>,
    may_join: bool,
    /// The nonces of the marks that the command may write itself.
    handed_out: Vec<String>,
    processes: Address,
    token: String,
    usage: Usage,
    secrets: Arc<Secrets>,
    to_the_loop: mpsc::UnboundedSender<ToolRequest>,
    closed: CancellationToken,
}

/// Serves the requests for one context.
struct Port {
    gateway: Arc<Shared>,
    /// The way in, with the context's own credentials, or why there is none.
    door: Result<Arc<Cluster>, String>,
    is_current: bool,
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
        let shared = Arc::new(Shared {
            clusters: clusters.clone(),
            may_join: work.may_join,
            handed_out: work.handed_out.clone(),
            processes: processes.clone(),
            token: format!("{TOKEN_PREFIX}{}", random_id()),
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
        let (offer, file) = (Offer::to_command(clusters, work).await, within(KUBECONFIG_FILE)?);
        let document = serve(&shared, &offer, &file)?;
        let own =
            std::env::join_paths(kubeconfig::paths()).unwrap_or_default().display().to_string();
        let direct = environment.insert("KUBECONFIG".into(), file.clone()).unwrap_or(own);
        environment.insert(DIRECT_KUBECONFIG.into(), direct);
        // Discovery is cached by host and port, and a later gateway may get the same port.
        environment.insert("KUBECACHEDIR".into(), within("cache")?);
        // Terraform's providers read this in place of `KUBECONFIG`.
        let for_terraform = match Offer::in_place_of_terraforms_own() {
            Some(refusal) => Some(
                within("terraform.json")
                    .and_then(|file| serve(&shared, &refusal, &file).map(|_| file))?,
            ),
            None => Some(file.clone()).filter(|_| !offer.contexts.is_empty()),
        };
        environment.extend(for_terraform.map(|file| ("KUBE_CONFIG_PATH".into(), file)));
        let lent = Lent { file: file.into(), document, is_carried_back: work.cluster.is_none() };
        Ok(Self { open, shared, lent })
    }

    /// Closes the gateway. Returns the facts about how the command has used it, and why its changes
    /// to its kubeconfig were lost, if they were.
    pub fn close(self) -> (Evidence, Option<String>) {
        drop(self.open);
        let mut facts = self.shared.usage.facts();
        let Some(edited) = self.lent.edited() else { return (facts, None) };
        let servers = self.lent.added_servers(&edited);
        facts.extend(
            (!servers.is_empty()).then(|| WENT_AROUND.is(servers.iter().map(String::as_str))),
        );
        let lost = self.lent.carry_back(&edited).err();
        (facts, lost.map(|fault| format!("its changes to the kubeconfig cannot be kept: {fault}")))
    }
}

/// Opens a port for each context, and writes the kubeconfig that leads to them.
fn serve(shared: &Arc<Shared>, offer: &Offer, file: &str) -> Result<Value, Fault> {
    let identity = Identity::of_this_process().map_err(cannot_open)?;
    let listen = |(name, Context { door, .. }): (&String, &Context)| {
        let port = Port {
            gateway: shared.clone(),
            door: door.clone(),
            is_current: *name == offer.current,
            places: Mutex::default(),
            reads: Semaphore::new(CONCURRENT_READS),
        };
        listener::listen(port, identity).map_err(cannot_open)
    };
    let addresses = Result::<Vec<_>, _>::from_iter(offer.contexts.iter().map(listen))?;
    let document = offer.kubeconfig(&addresses, &identity.certificate, &shared.token);
    std::fs::write(file, document.to_string()).map_err(cannot_open)?;
    Ok(document)
}

fn cannot_open(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Fault {
    Fault::caused_by(Class::Invalid, "the gateway cannot be opened", error)
}
