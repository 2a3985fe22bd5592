//! The real world behind [`Cloud`]. This file only routes.

mod children;
mod command;
mod documents;
mod http;

mod preparation;
mod queries;
mod readback;
mod run_names;
mod shells;
mod spawning;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use quittance_ledger::{Address, Delegation, Opening, Place};
use quittance_replay::Outputs;
use tokio::sync::{Mutex, mpsc, watch};

pub(crate) use self::preparation::Cleanups;
use crate::aws::{Accounts, Aws};
use crate::cloud::{Cause, Cloud, Fault, Intent, Receipt, Refusal, Request, ToolRequest, fact};
use crate::executor::Router;
use crate::kube::{Cluster, Clusters};
use crate::process::{self, CHILD_KEY};
use crate::runfile::{Blueprint, Reference, interpolate};
use crate::secrets::Secrets;
use crate::store::Store;
use crate::{Error, Observer, credentials};
use quittance_ledger::SigningKey;
use quittance_replay::Status;

/// A server's message can be of any length, and an event cannot.
const MAX_MESSAGE_CHARS: usize = 4000;
/// How the name of a pinned bootstrap stack starts, among those of pinned files.
pub(crate) const BOOTSTRAP_PIN: &str = "(bootstrap stack";

/// What the drivers need of the program that runs them.
pub(crate) struct Host {
    pub ledger: PathBuf,
    pub runs: Box<dyn Runs>,
    pub observer: Arc<dyn Observer>,
    pub pod_logs: Option<PathBuf>,
    pub key: Option<SigningKey>,
    pub key_path: Option<PathBuf>,
    /// How the key came from a parent run, if it did.
    pub delegation: Option<Delegation>,
}

/// The ledger's other runs, among which are this run's children.
#[async_trait]
pub(crate) trait Runs: Send + Sync {
    async fn store(&self) -> Result<&Store, Error>;

    async fn tear_down(&self, run: &str) -> Result<Status, Error>;
}

/// The drivers for every place in one run's scope.
pub(crate) struct Drivers {
    pub host: Host,
    pub opening: Opening,
    /// The account that was pinned when this writer attached.
    pub aws: Option<Arc<Aws>>,
    accounts: Arc<Accounts>,
    pub clusters: Arc<Clusters>,
    /// Only steps and cleanups need the run file. Teardown and proof go by the ledger alone.
    pub blueprint: Option<Blueprint>,
    /// Why there is no blueprint.
    pub unloaded: String,
    /// What can still be used of a run file that has changed.
    pub cleanups: Option<Cleanups>,
    pub secrets: Arc<Secrets>,
    /// The key that commands get for child runs, if this writer signs.
    child_key: Option<Delegation>,
    /// The damaged runs that this run has taken over. Their children count as its own.
    pub salvaged: Vec<String>,
    interruption: watch::Sender<Option<i32>>,
    /// The objects that the clusters' watches report as changed.
    changes: Mutex<mpsc::UnboundedReceiver<Address>>,
    /// The writes of tracked commands, from their gateways.
    tool_requests:
        (mpsc::UnboundedSender<ToolRequest>, Mutex<mpsc::UnboundedReceiver<ToolRequest>>),
}

impl Drivers {
    pub async fn new(
        host: Host,
        opening: &Opening,
        blueprint: Option<Blueprint>,
        secrets: Arc<Secrets>,
    ) -> Self {
        let timeout = opening.policy.request_timeout;
        let aws = match &opening.scope.aws {
            Some(scope) => Some(Arc::new(Aws::new(scope, timeout).await)),
            None => None,
        };
        let (reports, changes) = mpsc::unbounded_channel();
        let clusters = Clusters::new(opening, aws.clone(), reports).into();
        let child_key = host.key.as_ref().map(|_| Delegation::draw());
        let own_key = host.key_path.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
        let keys =
            [("QUITTANCE_KEY", own_key), (CHILD_KEY, child_key.as_ref().map(Delegation::to_text))];
        for (name, text) in keys {
            secrets.learn_credential(name, &text.unwrap_or_default());
        }
        credentials::learn_inherited(&secrets, |_| true);
        let (to_the_loop, tool_requests) = mpsc::unbounded_channel();
        let opening = opening.clone();
        Self {
            host,
            opening,
            accounts: Accounts::new(aws.clone(), timeout).into(),
            aws,
            clusters,
            blueprint,
            unloaded: "the run file is not loaded".into(),
            cleanups: None,
            secrets,
            child_key,
            interruption: watch::Sender::new(None),
            changes: Mutex::new(changes),
            tool_requests: (to_the_loop, Mutex::new(tool_requests)),
            salvaged: Vec::new(),
        }
    }

    pub fn aws(&self) -> Result<&Aws, Fault> {
        self.accounts.get().ok_or_else(|| Fault::invalid("the run has no AWS account"))
    }

    pub fn cluster(&self, name: &str) -> Result<Arc<Cluster>, Fault> {
        self.clusters
            .get(name)
            .ok_or_else(|| Fault::invalid(format!("the run has no cluster {name}")))
    }

    pub fn cluster_at(&self, place: &Place) -> Result<Arc<Cluster>, Fault> {
        match place {
            Place::Cluster(name) => self.cluster(name),
            _ => Err(Fault::invalid(format!("{place} is no cluster"))),
        }
    }

    pub async fn region(&self, place: &Place) -> Result<crate::aws::Region<'_>, Fault> {
        self.aws()?.region(&place.to_string()).await
    }

    /// Fills in the references in an EKS cluster's name, using only what the ledger holds.
    pub fn cluster_name(&self, written: &str, outputs: &Outputs) -> Result<String, Fault> {
        let filled = interpolate(written, |reference| {
            let value = match reference {
                Reference::RunId => Some(&self.opening.run),
                Reference::Var(name) => self.opening.vars.get(name),
                Reference::Output { step, stack, name } => outputs.get(step).and_then(|values| {
                    values.get(&stack.map_or(name.into(), |stack| format!("{stack}/{name}")))
                }),
                Reference::Labels | Reference::Secret(_) => None,
            };
            value.cloned().ok_or_else(String::new)
        });
        filled.map_err(|unfilled| {
            Fault::invalid(format!(
                "the cluster's name needs `{}`, which has no value",
                unfilled.reference
            ))
        })
    }

    async fn act(&self, intent: &Intent) -> Result<Receipt, Fault> {
        match (&intent.target.address.place, &intent.request) {
            (_, Request::Http { call, operation, marks }) => {
                self.call_queue(call, *operation, marks).await
            }
            (Place::Region(_), Request::Relay(relay)) => crate::gateway::aws::relay(relay).await,
            (Place::Region(region), _) => self.aws()?.region(region).await?.send(intent).await,
            (Place::Cluster(name), Request::Relay(relay)) => {
                self.cluster(name)?.relay(&intent.target, relay, &self.secrets).await
            }
            (Place::Cluster(name), _) => self.cluster(name)?.send(intent).await,
            (Place::Host(_), Request::Run { command, marks, log_name }) => {
                self.run_command(&intent.target, command, marks, log_name).await
            }
            (Place::Host(_), _) => {
                process::stop(&intent.target, self.opening.policy.request_timeout / 3).await
            }
            (Place::Ledger, _) => self.tear_down_child(&intent.target).await,
        }
    }
}

#[async_trait]
impl Cloud for Drivers {
    fn take_queries(self: Arc<Self>, router: &mut Router) {
        queries::take_all(&self, router);
    }

    async fn send(&self, intent: &Intent) -> Result<Receipt, Fault> {
        let mut result = self.act(intent).await;
        match &mut result {
            Err(fault) => self.mask(&mut fault.cause),
            Ok(receipt) => {
                receipt.evidence.extend(self.secret_places(intent));
                if let Some(text) = receipt.evidence.get_mut(fact::WARNING.0) {
                    let mut warning = Cause::new("", std::mem::take(text));
                    self.mask(&mut warning);
                    *text = warning.message;
                }
            }
        }
        result
    }

    /// Only free text is masked here. Names, facts and outputs are masked when they are recorded.
    fn mask(&self, cause: &mut Cause) {
        self.secrets.mask_cause(cause);
        if let Some((end, _)) = cause.message.char_indices().nth(MAX_MESSAGE_CHARS) {
            cause.message.truncate(end);
        }
    }

    fn interrupt(&self, signal: i32) {
        self.interruption.send_replace(Some(signal));
    }

    async fn changes(&self) -> Vec<Address> {
        let mut changed = Vec::new();
        self.changes.lock().await.recv_many(&mut changed, usize::MAX).await;
        changed
    }

    async fn tool_requests(&self) -> Vec<ToolRequest> {
        let mut requests = Vec::new();
        self.tool_requests.1.lock().await.recv_many(&mut requests, usize::MAX).await;
        requests
    }

    fn refuse(&self, request: &ToolRequest, refusal: Refusal) {
        crate::gateway::refuse(request, refusal);
    }
}
