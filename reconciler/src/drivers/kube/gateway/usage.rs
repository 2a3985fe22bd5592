//! What a command has used the gateway for, besides the writes that go through the loop.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use quittance_ledger::{Address, Evidence, evidence};
use quittance_planner::fact::Flag;
use quittance_planner::steps::command::READ_FROM;
use quittance_replay::GATEWAY_UNUSED;

use super::route::Route;
use crate::cloud::Fault;
use crate::drivers::kube::Cluster;

#[derive(Default)]
pub(super) struct Usage {
    used: AtomicBool,
    /// This has the id of a dropped step under each of its objects.
    watched: BTreeMap<Address, String>,
    read_from: Mutex<BTreeSet<String>>,
}

impl Usage {
    pub fn watching(watched: BTreeMap<Address, String>) -> Self {
        Self { watched, ..Self::default() }
    }

    pub fn note_request(&self) {
        self.used.store(true, Ordering::Relaxed);
    }

    pub async fn note_read(&self, cluster: &Cluster, route: &Route) -> Result<(), Fault> {
        let Some(name) = route.name.as_ref().filter(|_| !self.watched.is_empty()) else {
            return Ok(());
        };
        let api = cluster.connect().await?.api_at(&route.version, &route.plural).await?;
        let address = api.map(|it| cluster.address(&it.kind, route.namespace.as_deref(), name));
        let step = address.and_then(|it| self.watched.get(&it)).cloned();
        self.read_from.lock().unwrap_or_else(PoisonError::into_inner).extend(step);
        Ok(())
    }

    /// Returns what is to be recorded with the command's processes.
    pub fn facts(&self) -> Evidence {
        let steps = self.read_from.lock().unwrap_or_else(PoisonError::into_inner);
        let read = (!steps.is_empty()).then(|| READ_FROM.is(steps.iter().map(String::as_str)));
        let unused = (!self.used.load(Ordering::Relaxed)).then(|| Flag(GATEWAY_UNUSED).set());
        evidence(read.into_iter().chain(unused))
    }
}
