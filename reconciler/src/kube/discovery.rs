//! Which kinds a cluster serves, and where.
//!
//! Each group is queried separately, so that a broken one does not affect the others.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use kube::core::discovery::verbs;
use kube::core::params::GetParams;
use kube::core::{ApiResource, DynamicObject, GroupVersion, Request, Resource};
use quittance_ledger::Address;
use quittance_planner::kinds::service;
use quittance_planner::world::ObjectWork;
use quittance_planner::world::access;
use quittance_planner::world::object::Role;
use serde_json::Value;
use tokio::sync::Mutex;

use super::connection::Connection;
use super::transport::{Call, JSON};
use super::{API_SERVICE, Cluster, items, text};
use crate::cloud::{Class, Fault, Symptom, Unavailable};

/// Unlike kube-core's own header, lets a server that cannot strip objects send them whole.
pub(crate) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Debug)]
pub(crate) struct Api {
    /// `Kind.group`, or just `Kind` in the core group.
    pub kind: String,
    pub resource: ApiResource,
    pub namespaced: bool,
    /// Whether the kind can be listed and deleted, which a view or an action cannot.
    pub stored: bool,
    /// The server takes a POST of the kind.
    pub can_be_created: bool,
}

impl Api {
    fn new(version: &GroupVersion, listed: &Value) -> Self {
        let (name, plural) = (text(&listed["kind"]), text(&listed["name"]));
        let kind = match version.group.as_str() {
            "" => name.into(),
            group => format!("{name}.{group}"),
        };
        let allows = |verb: &str| items(&listed["verbs"]).any(|it| it == verb);
        Self {
            kind,
            resource: ApiResource::from_gvk_with_plural(&version.clone().with_kind(name), plural),
            namespaced: listed["namespaced"] == true,
            stored: allows(verbs::LIST) && allows(verbs::DELETE),
            can_be_created: allows(verbs::CREATE),
        }
    }

    /// Returns the builder of requests for this kind in `namespace`, or in the whole cluster.
    pub fn requests(&self, namespace: Option<&str>) -> Request {
        Request::new(DynamicObject::url_path(&self.resource, namespace.filter(|_| self.namespaced)))
    }

    pub fn get(&self, namespace: Option<&str>, name: &str) -> Result<Call, Fault> {
        Ok(Call::new(self.requests(namespace).get(name, &GetParams::default()))?.about(name))
    }

    pub fn get_at(&self, address: &Address) -> Result<Call, Fault> {
        self.get(address.namespace(), address.local_name())
    }

    /// Returns the media types that ask for as much of one object as a sighting needs.
    pub fn enough_for_a_sighting(&self) -> &'static str {
        if self.needs_only_metadata() { METADATA } else { JSON }
    }

    /// Says whether `name` is the kind or its plural, in any case and with or without the group.
    pub fn is_called(&self, name: &str) -> bool {
        let ApiResource { kind, group, plural, .. } = &self.resource;
        [kind, plural, &self.kind, &format!("{plural}.{group}")]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name))
    }

    pub fn is_custom(&self) -> bool {
        Role::of(&self.kind) == Role::Custom && self.kind != "Ingress.networking.k8s.io"
    }

    /// Says whether `fault` concerns this kind alone, as a denial or a broken
    /// conversion webhook does.
    pub fn is_out_of_reach(&self, fault: &Fault) -> bool {
        fault.class == Class::Denied || self.is_custom() && fault.cause.message.contains("webhook")
    }

    /// Says whether only the metadata of such an object is needed. That holds for a Secret, so
    /// a sighting never fetches its data.
    pub fn needs_only_metadata(&self) -> bool {
        // Only the body shows a Service's ports, a role's rules, and a binding's subjects.
        let has_a_telling_body = self.kind == service::KIND || self.kind.ends_with(access::GROUP);
        Role::of(&self.kind) == Role::Support && !has_a_telling_body
    }
}

/// A cache of the kinds that discovery has shown, by `group/version`.
#[derive(Default)]
pub(crate) struct Catalog(Mutex<HashMap<String, Arc<Vec<Api>>>>);

impl Connection {
    /// Reads a discovery document. Its kind must be stated, or a gateway's page would pass for it.
    /// Extensions write the rest loosely, and kubectl lets them.
    async fn document(&self, path: &str, kind: &str) -> Result<Value, Fault> {
        let document = self.transport.read(&Call::get(path)?).await?.body;
        (document["kind"] == kind).then_some(document).ok_or_else(|| Fault::incomplete(kind))
    }

    /// Lists every `group/version` that the server has, each group's preferred one first.
    async fn versions(&self) -> Result<Vec<String>, Fault> {
        let document = self.document("/apis", "APIGroupList").await?;
        let groups =
            document["groups"].as_array().ok_or_else(|| Fault::incomplete("API groups"))?;
        Ok(["v1".into()].into_iter().chain(groups.iter().flat_map(versions_of)).collect())
    }

    /// Lists the kinds of one `group/version`. Any proxy on the way can answer 404, so the version
    /// only counts as missing if the list of groups lacks it too.
    async fn read_version(&self, version: &str) -> Result<Arc<Vec<Api>>, Fault> {
        let (group, name) = version.split_once('/').unwrap_or(("", version));
        let root = if group.is_empty() { "api" } else { "apis" };
        let document = match self.document(&format!("/{root}/{version}"), "APIResourceList").await {
            Err(fault)
                if fault.shows(Symptom::NoSuchPath)
                    && !self.versions().await?.iter().any(|it| it == version) =>
            {
                serde_json::json!({"resources": null})
            }
            document => document?,
        };
        let resources = document.get("resources").filter(|it| it.is_array() || it.is_null());
        let resources = items(resources.ok_or_else(|| Fault::incomplete("resources"))?);
        let version = GroupVersion::gv(group, name);
        // A name with a slash is a subresource.
        Ok(Arc::new(
            resources
                .filter(|it| !text(&it["name"]).contains('/'))
                .map(|it| Api::new(&version, it))
                .collect(),
        ))
    }

    /// Finds a kind, and queries the server unless it is cached.
    /// `version` narrows the search to one `group/version`.
    pub(crate) async fn api(
        &self,
        kind: &str,
        version: Option<&str>,
    ) -> Result<Option<Api>, Fault> {
        let mut catalog = self.catalog.0.lock().await;
        let wanted = |api: &&Api| {
            api.kind == kind && version.is_none_or(|version| api.resource.api_version == version)
        };
        if let Some(api) = catalog.values().flat_map(|apis| apis.iter()).find(wanted) {
            return Ok(Some(api.clone()));
        }
        let versions = match (version, kind.split_once('.')) {
            (Some(version), _) => vec![version.into()],
            (None, None) => vec!["v1".into()],
            (None, Some((_, group))) => {
                let mut versions = self.versions().await?;
                versions.retain(|it| it.split_once('/').is_some_and(|(of, _)| of == group));
                versions
            }
        };
        for version in versions {
            let apis = self.read_version(&version).await?;
            catalog.insert(version, apis.clone());
            if let Some(api) = apis.iter().find(wanted) {
                return Ok(Some(api.clone()));
            }
        }
        Ok(None)
    }

    /// Finds the kind that has the path `plural` in one `group/version`.
    pub(crate) async fn api_at(&self, version: &str, plural: &str) -> Result<Option<Api>, Fault> {
        let mut catalog = self.catalog.0.lock().await;
        let find =
            |apis: &Arc<Vec<Api>>| apis.iter().find(|it| it.resource.plural == plural).cloned();
        if let Some(api) = catalog.get(version).and_then(find) {
            return Ok(Some(api));
        }
        let apis = self.read_version(version).await?;
        Ok(find(catalog.entry(version.into()).insert_entry(apis).get()))
    }

    pub(crate) async fn forget(&self, api: &Api) {
        self.catalog.0.lock().await.remove(&api.resource.api_version);
    }

    /// Lists every stored kind that the server has now, and each `group/version` that
    /// did not answer.
    pub(crate) async fn all_apis(&self) -> Result<(Vec<Api>, Vec<String>), Fault> {
        let versions = self.versions().await?;
        let (mut apis, mut seen, mut gaps) = (Vec::new(), BTreeSet::new(), Vec::new());
        let reads = versions
            .iter()
            .map(|version| self.transport.until_discovery_agrees(|| self.read_version(version)));
        for (version, read) in versions.iter().zip(join_all(reads).await) {
            match read {
                Ok(read) => {
                    apis.extend(read.iter().filter(|api| seen.insert(api.kind.clone())).cloned())
                }
                Err(fault)
                    if version != "v1"
                        && !matches!(fault.class, Class::Throttled | Class::Expired) =>
                {
                    gaps.push(version.clone());
                }
                Err(fault) => return Err(fault),
            }
        }
        // Events expire by themselves.
        apis.retain(|api| {
            api.stored && !matches!(api.kind.as_str(), "Event" | "Event.events.k8s.io")
        });
        Ok((apis, gaps))
    }

    /// Finds a kind by the name that a person writes: `Deployment`, `deployments` or
    /// `Deployment.apps`.
    pub(crate) async fn api_called(&self, name: &str) -> Result<Option<Api>, Fault> {
        if let Some(api) = self.api(name, None).await? {
            return Ok(Some(api));
        }
        Ok(self.all_apis().await?.0.into_iter().find(|api| api.is_called(name)))
    }
}

/// Lists the group's versions, with the preferred one first.
fn versions_of(group: &Value) -> Vec<String> {
    let mut versions =
        Vec::from_iter(items(&group["versions"]).map(|it| text(&it["groupVersion"]).to_owned()));
    versions.sort_by_key(|version| group["preferredVersion"]["groupVersion"] != **version);
    versions
}

impl Cluster {
    /// Names the APIService behind each `group/version` that did not answer.
    pub(crate) fn unavailable(&self, versions: Vec<String>) -> Vec<Unavailable> {
        let unavailable = versions.into_iter().map(|version| {
            let (group, name) = version.split_once('/').unwrap_or_default();
            let registration = self.address(API_SERVICE, None, &format!("{name}.{group}"));
            Unavailable { version, registration }
        });
        unavailable.collect()
    }

    /// Settles each object's namespace, and keeps the last of any that is given twice, as
    /// `kubectl apply` would. Returns a complaint about the first kind that is unknown.
    /// `earlier` holds the definitions that other steps will have created.
    pub async fn resolve_namespaces(
        &self,
        objects: &mut Vec<ObjectWork>,
        earlier: &[Arc<serde_json::Value>],
    ) -> Result<Option<String>, Fault> {
        let connection = self.connect().await?;
        let own = objects
            .iter()
            .filter(|it| Role::of(&it.address.kind) == Role::Definition)
            .map(|it| &it.body);
        let scope = |body: &Arc<serde_json::Value>| {
            let spec = &body["spec"];
            (
                format!("{}.{}", text(&spec["names"]["kind"]), text(&spec["group"])),
                spec["scope"] != "Cluster",
            )
        };
        let defined: HashMap<_, _> = earlier.iter().chain(own).map(scope).collect();
        let mut unknown = None;
        for ObjectWork { address, body, source, .. } in objects.iter_mut() {
            let version = text(&body["apiVersion"]);
            let namespaced = match defined.get(&address.kind) {
                Some(namespaced) => Some(*namespaced),
                None => {
                    connection.api(&address.kind, Some(version)).await?.map(|api| api.namespaced)
                }
            };
            if namespaced.is_none() {
                let fix = "check the spelling, or create its CustomResourceDefinition in this or an earlier step";
                unknown.get_or_insert(format!(
                    "{source}: {} has no kind {} in {version}; {fix}",
                    self.place,
                    text(&body["kind"])
                ));
            }
            let namespace = address
                .namespace()
                .filter(|it| !it.is_empty())
                .unwrap_or(&connection.default_namespace);
            *address = self.address(
                &address.kind,
                Some(namespace).filter(|_| namespaced != Some(false)),
                address.local_name(),
            );
            if !address.name.contains(crate::runfile::UNKNOWN)
                && let Err(outside) = self.confine(address.namespace())
            {
                return Err(Fault::new(
                    Class::Invalid,
                    "",
                    format!("{source}: {address}: {outside}"),
                ));
            }
        }
        crate::runfile::drop_repeats(objects);
        Ok(unknown)
    }

    /// Refuses what lies outside the namespaces that the run is confined to.
    pub(crate) fn confine(&self, namespace: Option<&str>) -> Result<(), Fault> {
        if self.namespaces.is_empty()
            || self.namespaces.iter().any(|it| Some(it.as_str()) == namespace)
        {
            return Ok(());
        }
        Err(Fault::invalid(format!(
            "it is outside the namespaces that the run is confined to ({})",
            self.namespaces.join(", ")
        )))
    }

    /// Returns the first of the declared `kinds` that the cluster does not have.
    pub async fn unknown_kind(&self) -> Result<Option<&str>, Fault> {
        let connection = self.connect().await?;
        for kind in &self.kinds {
            // A kind with a group is not checked, since a later step may define it.
            if !kind.contains('.') && connection.api_called(kind).await?.is_none() {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }
}
