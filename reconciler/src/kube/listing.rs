//! Reads: whole lists, the presence of many objects at once, and scans.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use futures::future::{join_all, try_join_all};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::Selector;
use kube::core::params::ListParams;
use quittance_ledger::{Evidence, Proof};
use quittance_planner::world::masks;
use quittance_planner::world::object::{PLURAL, Role};
use serde_json::Value;

use super::connection::Connection;
use super::discovery::Api;
use super::transport::{Call, JSON};
use super::{Cluster, text};
use crate::cloud::{
    Absence, Class, Fault, Inventory, Marks, Presence, Select, Sighting, Survey, Symptom, Target,
};

const PAGE: u32 = 500;
const MAX_RESTARTS: u32 = 3;
/// With at least this many objects in a namespace, one list is cheaper than a read of each.
const LIST_FROM: usize = 32;
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

impl Connection {
    /// Reads the whole list from one snapshot, or gives a fault.
    pub(crate) async fn list<T>(
        &self,
        api: &Api,
        namespace: Option<&str>,
        selectors: &ListParams,
        whole: bool,
        keep: impl Fn(Value) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let (mut kept, mut restarts) = (Vec::new(), 0);
        let mut params = selectors.clone().limit(PAGE);
        loop {
            let call = Call::new(api.requests(namespace).list(&params))?;
            let call = call.accepting(if whole { JSON } else { METADATA_LIST });
            let mut page = match self.transport.read(&call).await {
                // The snapshot has expired. Going on from here could miss something.
                Err(fault) if fault.shows(Symptom::ListExpired) && restarts < MAX_RESTARTS => {
                    (kept, params.continue_token, restarts) = (Vec::new(), None, restarts + 1);
                    continue;
                }
                reply => reply?.body,
            };
            match page["items"].take() {
                Value::Array(objects) => kept.extend(objects.into_iter().filter_map(&keep)),
                _ if text(&page["kind"]).ends_with("List") && page["metadata"].is_object() => {}
                _ => return Err(Fault::incomplete("list")),
            }
            match text(&page["metadata"]["continue"]) {
                "" => return Ok(kept),
                token => params.continue_token = Some(token.into()),
            }
        }
    }

    /// Like [`list`](Self::list), for a kind that may have gone since discovery showed it.
    pub(super) async fn list_if_served<T>(
        &self,
        api: &Api,
        namespace: Option<&str>,
        selectors: &ListParams,
        whole: bool,
        keep: impl Fn(Value) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let read = || async {
            let listed = self.list(api, namespace, selectors, whole, &keep).await;
            self.unless_kind_is_gone(api, listed).await
        };
        Ok(self.transport.until_discovery_agrees(read).await?.unwrap_or_default())
    }

    /// Turns a failure into `None` if the kind no longer exists. Its path stops answering when its
    /// definition is deleted, but only discovery can confirm that.
    async fn unless_kind_is_gone<T>(
        &self,
        api: &Api,
        result: Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        match result {
            Err(fault) if fault.shows(Symptom::NoSuchPath) => {
                self.forget(api).await;
                self.api(&api.kind, None).await?.map_or(Ok(None), |_| Err(fault))
            }
            other => other.map(Some),
        }
    }
}

impl Cluster {
    pub(super) async fn sightings(
        &self,
        connection: &Connection,
        api: &Api,
        namespace: Option<&str>,
        selectors: &ListParams,
    ) -> Result<Vec<Sighting>, Fault> {
        let keep = |object: Value| Some(self.sight(api, &object));
        connection.list_if_served(api, namespace, selectors, !api.needs_only_metadata(), keep).await
    }

    pub(super) async fn read_one(
        &self,
        connection: &Connection,
        api: &Api,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Sighting>, Fault> {
        let call = api.get(namespace, name)?.accepting(api.enough_for_a_sighting());
        match connection.transport.find(&call).await?.map(|object| self.sight_live(api, object)) {
            // Without this check, any reply would pass for another object that has taken the name.
            Some(sighting) if sighting.identity.is_empty() => Err(Fault::incomplete("UID")),
            sighting => Ok(sighting),
        }
    }

    /// Reads whether each target exists. They must all be of one kind.
    pub(super) async fn read_presence(
        &self,
        connection: &Connection,
        targets: &[Target],
    ) -> Result<Vec<Presence>, Fault> {
        targets.iter().try_for_each(|target| self.confine(target.address.namespace()))?;
        if targets.iter().any(|target| masks::is_masked(&target.address.name)) {
            return Err(Fault::invalid(
                "an object of its kind has a secret in its name, which was not recorded",
            ));
        }
        if let Some(api) = connection.api(&targets[0].address.kind, None).await? {
            let read = self.read_all(connection, &api, targets).await;
            if let Some(presences) = connection.unless_kind_is_gone(&api, read).await? {
                return Ok(presences);
            }
        }
        if Role::of(&targets[0].address.kind) != Role::Custom {
            let why = "the cluster does not list its kind, which is built in and cannot have gone";
            return Err(Fault::new(Class::Unavailable, why, ""));
        }
        // A definition can exist while none of its versions is served.
        if let Some((plural, (_, group))) =
            targets.iter().find_map(|it| PLURAL.of(it)).zip(targets[0].address.kind.split_once('.'))
        {
            let definition =
                Call::get_built_in::<CustomResourceDefinition>(&format!("{plural}.{group}"))?;
            if connection.transport.find(&definition).await?.is_some() {
                return Err(Fault::new(
                    Class::Unavailable,
                    "its kind is defined but not served",
                    "",
                ));
            }
        }
        Ok(vec![Presence::Absent(Absence::by(Proof::Container)); targets.len()])
    }

    async fn read_all(
        &self,
        connection: &Connection,
        api: &Api,
        targets: &[Target],
    ) -> Result<Vec<Presence>, Fault> {
        let mut by_namespace = BTreeMap::<_, BTreeSet<_>>::new();
        for target in targets {
            by_namespace
                .entry(target.address.namespace())
                .or_default()
                .insert(target.address.local_name());
        }
        let found = try_join_all(by_namespace.iter().map(|(namespace, names)| async move {
            if names.len() < LIST_FROM {
                let each = try_join_all(
                    names.iter().map(|name| self.read_one(connection, api, *namespace, name)),
                )
                .await?;
                return Ok(each.into_iter().flatten().collect());
            }
            let keep = |object: Value| {
                names
                    .contains(text(&object["metadata"]["name"]))
                    .then(|| self.sight_live(api, object))
            };
            connection
                .list(api, *namespace, &ListParams::default(), !api.needs_only_metadata(), keep)
                .await
        }));
        let found: HashMap<_, _> = found
            .await?
            .into_iter()
            .flatten()
            .map(|it: Sighting| (it.address.name.clone(), it))
            .collect();
        Ok(targets
            .iter()
            .map(|target| Presence::read(found.get(&target.address.name).cloned()))
            .collect())
    }

    /// Returns the namespaces in which to list a kind: `namespace`, or all that the run may see.
    /// `None` stands for the whole cluster.
    pub(super) fn scopes<'a>(
        &'a self,
        api: &Api,
        namespace: Option<&'a str>,
    ) -> Vec<Option<&'a str>> {
        match (api.namespaced, namespace, self.namespaces.is_empty()) {
            (true, Some(namespace), _) => vec![Some(namespace)],
            (_, _, true) => vec![None],
            (true, None, false) => self.namespaces.iter().map(|it| Some(it.as_str())).collect(),
            (false, _, false) => Vec::new(),
        }
    }

    fn selectors(&self, select: &Select, api: &Api) -> ListParams {
        let (all, label) = (ListParams::default(), Marks::LABELS[0]);
        match select {
            Select::Run(uid) => all.labels(&format!("{label}={uid}")),
            Select::AnyRun => all.labels(label),
            // The baseline only has the declared kinds, so every object of another would look new.
            Select::Everything if self.rules_out(api) => {
                all.labels(&format!("{label}={}", self.run))
            }
            Select::Everything => all,
        }
    }

    pub async fn survey(
        &self,
        Survey { kinds, select, may_be_denied, .. }: &Survey,
    ) -> Result<Inventory, Fault> {
        let connection = self.connect().await?;
        let mut inventory = Inventory::default();
        let mut wanted = Vec::new();
        if kinds.is_none() {
            let (apis, gaps) = connection.all_apis().await?;
            (wanted, inventory.unavailable) =
                (apis.into_iter().map(|api| (api, None)).collect(), self.unavailable(gaps));
        }
        for (kind, namespace) in kinds.iter().flatten() {
            let api = if self.kinds.contains(kind) {
                connection.api_called(kind).await?
            } else {
                connection.api(kind, None).await?
            };
            wanted.extend(api.map(|api| (api, namespace.as_deref())));
        }
        let lists: Vec<_> = wanted
            .iter()
            .flat_map(|(api, namespace)| {
                self.scopes(api, *namespace).into_iter().map(move |scope| (api, scope))
            })
            .collect();
        let listings = join_all(lists.iter().map(|(api, scope)| async {
            self.sightings(&connection, api, *scope, &self.selectors(select, api)).await
        }))
        .await;
        for ((api, _), listing) in lists.iter().zip(listings) {
            match listing {
                Ok(sightings) => inventory.sightings.extend(sightings),
                Err(fault) if api.is_out_of_reach(&fault) => {
                    let is_expected_denial =
                        *may_be_denied && fault.class == crate::cloud::Class::Denied;
                    let list = if is_expected_denial {
                        &mut inventory.blind_spots
                    } else {
                        &mut inventory.gaps
                    };
                    list.push(format!("{} ({})", api.kind, fault.cause.code))
                }
                Err(fault) => return Err(fault),
            }
        }
        let namespaces: BTreeSet<_> = lists
            .iter()
            .filter(|it| it.0.namespaced)
            .map(|it| it.1.unwrap_or("all namespaces"))
            .collect();
        let names: BTreeSet<_> = lists.iter().map(|(api, _)| api.kind.as_str()).collect();
        let what = match (kinds, names.len()) {
            (_, 0) => "no kinds, since the run has claimed none here".into(),
            (None, count) => format!("all {count} kinds"),
            _ => Vec::from_iter(names).join(", "),
        };
        let place = if namespaces.is_empty() {
            String::new()
        } else {
            format!(" in {}", Vec::from_iter(namespaces).join(", "))
        };
        Ok(Inventory { covered: what + &place, ..inventory })
    }

    /// Reads, in full, the objects that a check asserts on.
    pub async fn items(
        &self,
        kind: &str,
        namespace: Option<&str>,
        name: Option<&str>,
        labels: &Evidence,
    ) -> Result<Vec<Value>, Fault> {
        let connection = self.connect().await?;
        let api = connection
            .api_called(kind)
            .await?
            .ok_or_else(|| Fault::invalid(format!("the cluster has no kind {kind}")))?;
        let namespace =
            Some(namespace.unwrap_or(&connection.default_namespace)).filter(|_| api.namespaced);
        self.confine(namespace)?;
        let mut objects = match name {
            Some(name) => {
                Vec::from_iter(connection.transport.find(&api.get(namespace, name)?).await?)
            }
            None => {
                let selector = Selector::from_iter(labels.clone());
                let labelled = ListParams::default().labels_from(&selector);
                connection.list(&api, namespace, &labelled, true, Some).await?
            }
        };
        objects.retain(|object| {
            labels.iter().all(|(key, value)| object["metadata"]["labels"][key] == **value)
        });
        // CEL's `all` is true for an empty list, and missing data must not pass a check.
        if objects.is_empty() {
            return Err(Fault::invalid(format!("no {} matches", api.kind)));
        }
        objects.iter_mut().for_each(|object| object["kind"] = api.kind.split('.').next().into());
        Ok(objects)
    }
}
