//! The kubeconfig that a command was lent, and the clusters that the command adds to it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use quittance_ledger::{Address, Place};
use quittance_planner::world::object::items;
use serde_json::Value;

use super::Shared;
use crate::cloud::{Hints, ToolRequest, Verb};
use crate::kube::text;
use crate::runfile::read_as_kubectl;

/// Shorter than it takes to start kubectl once.
pub(super) const POLL: Duration = Duration::from_millis(20);

pub(super) struct Lent {
    pub file: PathBuf,
    pub document: Value,
    /// The user's own kubeconfig files, as they last were without the gateway's entries.
    pub originals: Mutex<Vec<(PathBuf, Vec<u8>)>>,
}

pub(super) fn version_of(file: &Path) -> Option<(SystemTime, u64)> {
    file.metadata().and_then(|it| Ok((it.modified()?, it.len()))).ok()
}

impl Lent {
    pub fn edited(&self) -> Option<Value> {
        let text = self.document.to_string();
        let is_edited =
            self.file.is_file() && std::fs::read(&self.file).is_ok_and(|it| it != text.as_bytes());
        is_edited.then(|| read_as_kubectl(&self.file).ok()?.into_iter().next())?
    }

    pub fn leads_to_the_gateway(&self, server: &Value) -> bool {
        items(&self.document["clusters"]).any(|it| it["cluster"]["server"] == *server)
    }

    /// Lists the hosts. The rest of a URL can hold a password.
    pub fn added_servers(&self, edited: &Value, gateway: &Shared) -> Vec<String> {
        let servers = items(&edited["clusters"]).map(|it| &it["cluster"]["server"]);
        let added = servers.filter(|it| !text(it).is_empty() && !self.leads_to_the_gateway(it));
        let host = |server| Some(text(server).parse::<http::Uri>().ok()?.host()?.to_owned());
        let is_watched = |host: &String| gateway.aws.as_ref().is_some_and(|it| it.fronts(host));
        let hosts = added.map(|server| host(server).unwrap_or("a-server".into()));
        hosts.filter(|it| !is_watched(it)).collect()
    }

    /// Tells the loop as soon as the command has added a cluster. By its end it may have logged out
    /// again, or this process may have died.
    pub async fn report_logins(self: Arc<Self>, gateway: Arc<Shared>) {
        let mut seen = None;
        let server = loop {
            tokio::time::sleep(POLL).await;
            let version = version_of(&self.file);
            if std::mem::replace(&mut seen, version) != version
                && let Some(server) =
                    self.edited().and_then(|it| self.added_servers(&it, &gateway).pop())
            {
                break server;
            }
        };
        _ = gateway.line.to_the_loop.send(ToolRequest {
            processes: gateway.line.processes.clone(),
            address: Address::new("", &Place::Ledger, server),
            verb: Verb::LogIn,
            hints: Hints::default(),
            ticket: Box::new(()),
        });
    }
}
