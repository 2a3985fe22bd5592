//! The gateway through which a tracked command reaches its clusters and AWS.
//!
//! It lives as long as one command, and contacts nothing until the command does. Reads pass through
//! with the marks hidden. Each write is handed to the loop, which records an intent before it is
//! passed on, or turns it down. A protocol classifies a request, prepares it, reads the reply and
//! words a refusal. All else is common to both.

pub(crate) mod aws;
mod kubernetes;
mod listener;
mod ticket;

use std::path::Path;
use std::sync::Arc;

use quittance_ledger::{Address, Evidence, fact};
use quittance_planner::world::CommandWork;
use quittance_planner::world::calls::CALLED_AWS;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::aws::Accounts;
use crate::cloud::{Class, Fault, Hints, ToolRequest, Verb};
use crate::kube::Clusters;
use crate::secrets::Secrets;
pub use aws::check_aws_request;
pub use kubernetes::check_gateway_request;
pub(crate) use ticket::refuse;
use ticket::{Outcome, Ticket};

/// Dropping it closes every port and connection of the gateway.
pub(crate) struct Gateway {
    open: DropGuard,
    kubernetes: Option<kubernetes::Gateway>,
    aws: Option<Arc<aws::Gateway>>,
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
    pub to_the_loop: &'a mpsc::UnboundedSender<ToolRequest>,
}

/// What the command's environment gains, and what it must not have.
#[derive(Default)]
pub(crate) struct Environment {
    pub set: Evidence,
    pub unset: Vec<String>,
}

/// One command's line to the loop.
#[derive(Clone)]
struct Line {
    processes: Address,
    to_the_loop: mpsc::UnboundedSender<ToolRequest>,
    /// The nonces of the marks that the command may write itself.
    handed_out: Vec<String>,
    secrets: Arc<Secrets>,
    closed: CancellationToken,
}

impl Line {
    /// Hands a write to the loop, and waits for what comes of it. `None` is no reply in time.
    async fn submit<W: Send + 'static, R: Send + 'static>(
        &self,
        (address, verb, hints): (Address, Verb, Hints),
        write: W,
    ) -> Option<Outcome<R>> {
        let (ticket, outcome) = Ticket::issue(write);
        let processes = self.processes.clone();
        // If the loop has ended, the ticket is dropped here, which shows below.
        _ = self.to_the_loop.send(ToolRequest { processes, address, verb, hints, ticket });
        outcome.await
    }

    /// Says why a request may not give a resource this name, if it may not.
    fn objection_to_name(&self, name: &str) -> Option<String> {
        let variable = self.secrets.credential_in(name)?;
        Some(format!(
            "the name holds the credential in {variable}, and names are recorded; list it under `secrets` to have it masked"
        ))
    }

    /// Starts a task that ends with the gateway at the latest.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(task));
    }
}

impl Caller<'_> {
    /// Returns the absolute path of a file in its scratch folder.
    fn path_of(&self, name: &str) -> Result<String, Fault> {
        let path = std::path::absolute(self.scratch.join(name)).map_err(cannot_open)?;
        Ok(path.display().to_string())
    }
}

impl Gateway {
    /// Listens for each protocol that is tracked, and points `environment` there.
    pub async fn open(
        clusters: &Arc<Clusters>,
        accounts: &Arc<Accounts>,
        caller: &Caller<'_>,
        environment: &mut Environment,
    ) -> Result<Self, Fault> {
        let line = Line {
            processes: caller.processes.clone(),
            to_the_loop: caller.to_the_loop.clone(),
            handed_out: caller.work.handed_out.clone(),
            secrets: caller.secrets.clone(),
            closed: CancellationToken::new(),
        };
        let open = line.closed.clone().drop_guard();
        let aws = (caller.work.tracks_aws)
            .then(|| aws::Gateway::open(accounts, caller, line.clone(), environment))
            .transpose()?;
        let kubernetes = match caller.work.track {
            true => {
                let set = &mut environment.set;
                Some(kubernetes::Gateway::open(clusters, caller, line, aws.clone(), set).await?)
            }
            false => None,
        };
        Ok(Self { open, kubernetes, aws })
    }

    pub fn close(self, has_failed: bool) -> Closed {
        drop(self.open);
        let unused = || Closed { facts: [fact::GATEWAY_UNUSED.set()].into(), ..Closed::default() };
        let mut closed = self.kubernetes.map_or_else(unused, |it| it.close(has_failed));
        if let Some(aws) = self.aws {
            if aws.was_used() {
                closed.facts.remove(fact::GATEWAY_UNUSED.0);
                closed.facts.extend([CALLED_AWS.set()]);
            }
            closed.hint = closed.hint.or(aws.trouble());
        }
        closed
    }
}

fn cannot_open(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Fault {
    Fault::caused_by(Class::Invalid, "the gateway cannot be opened", error)
}
