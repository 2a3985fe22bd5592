//! What a command has used the gateway for, besides the writes that go through the loop.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use quittance_ledger::{Address, Evidence, evidence, fact};
use quittance_planner::world::object;
use quittance_planner::world::processes::READ_FROM;

use super::route::Route;
use crate::cloud::Fault;
use crate::kube::Cluster;

#[derive(Default)]
pub(super) struct Usage {
    used: AtomicBool,
    /// The objects of dropped steps, each with the `READ_FROM` entry that a read of it adds.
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

    pub fn is_watching(&self) -> bool {
        !self.watched.is_empty()
    }

    pub async fn note_read(
        &self,
        cluster: &Cluster,
        route: &Route,
        query: &str,
    ) -> Result<(), Fault> {
        let Some(name) = &route.name else {
            self.note_helm_list(route, query);
            return Ok(());
        };
        let api = cluster.connect().await?.api_at(&route.version, &route.plural).await?;
        let address = api.map(|it| cluster.address(&it.kind, route.namespace.as_deref(), name));
        let step = address.and_then(|it| self.watched.get(&it)).cloned();
        self.read_from.lock().unwrap_or_else(PoisonError::into_inner).extend(step);
        Ok(())
    }

    /// Helm finds a release by listing its records, and never reads one by name.
    fn note_helm_list(&self, route: &Route, query: &str) {
        let mut parameters = form_urlencoded::parse(query.as_bytes());
        let selector = parameters.find(|(name, _)| name == "labelSelector").unwrap_or_default().1;
        let required = |label: &str| {
            selector.split(',').find_map(|it| it.strip_prefix(label)?.strip_prefix('='))
        };
        let is_listed = |record: &Address| {
            let release = object::helm_release_of(record);
            required("owner") == Some("helm")
                && release.is_some_and(|release| required("name").is_none_or(|it| it == release))
                && route.namespace.as_deref().is_none_or(|it| Some(it) == record.namespace())
        };
        let entries = self
            .watched
            .iter()
            .filter(|(address, _)| is_listed(address))
            .map(|(_, entry)| entry.clone());
        self.read_from.lock().unwrap_or_else(PoisonError::into_inner).extend(entries);
    }

    /// Returns what is to be recorded with the command's processes.
    pub fn facts(&self) -> Evidence {
        let steps = self.read_from.lock().unwrap_or_else(PoisonError::into_inner);
        let read = (!steps.is_empty()).then(|| READ_FROM.is(steps.iter().map(String::as_str)));
        let unused = (!self.used.load(Ordering::Relaxed)).then(|| fact::GATEWAY_UNUSED.set());
        evidence(read.into_iter().chain(unused))
    }
}
