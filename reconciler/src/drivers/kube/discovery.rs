//! Which kinds a cluster serves, and where. Each group is asked on its own, so one broken group harms no other.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quittance_ledger::Address;
use serde_json::Value;
use tokio::sync::Mutex;

use super::connection::Connection;
use super::transport::{Call, NO_SUCH_PATH, NOT_FOUND};
use super::{CLUSTER_ROLE, Cluster, items, text};
use crate::cloud::{Class, Fault, ObjectWork, Role};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) fn escape(part: &str) -> String {
    utf8_percent_encode(part, ESCAPED).to_string()
}

#[derive(Clone, Debug)]
pub(super) struct Api {
    /// `Kind.group`, or `Kind` in the core group.
    pub kind: String,
    /// `group/version`, or `v1`.
    pub version: String,
    pub plural: String,
    pub namespaced: bool,
    /// It can be listed and deleted, so it is a thing and not a view or an action.
    pub stored: bool,
}

impl Api {
    pub fn path(&self, namespace: Option<&str>, name: Option<&str>) -> String {
        let namespace = namespace
            .filter(|_| self.namespaced)
            .map(|it| format!("/namespaces/{}", escape(it)))
            .unwrap_or_default();
        let name = name.map(|name| format!("/{}", escape(name))).unwrap_or_default();
        format!("{}{namespace}/{}{name}", root(&self.version), self.plural)
    }

    pub fn path_of(&self, address: &Address) -> String {
        self.path(address.namespace(), Some(address.local_name()))
    }

    /// Whether a person could mean this kind by `name`.
    pub fn is_called(&self, name: &str) -> bool {
        let (kind, group) = self.kind.split_once('.').unwrap_or((&self.kind, ""));
        [kind, &self.plural, &self.kind, &format!("{}.{group}", self.plural)]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name))
    }

    pub fn is_custom(&self) -> bool {
        Role::of(&self.kind) == Role::Custom && self.kind != "Ingress.networking.k8s.io"
    }

    /// Whether `fault` concerns this kind alone: no permission, or a conversion webhook that is down.
    pub fn is_out_of_reach(&self, fault: &Fault) -> bool {
        fault.class == Class::Denied || self.is_custom() && fault.cause.message.contains("webhook")
    }

    /// Nothing is needed from such an object but its metadata, so a Secret's data is never fetched.
    pub fn is_passive(&self) -> bool {
        // Only its body shows whether a ClusterRole is aggregated.
        Role::of(&self.kind) == Role::Support && self.kind != CLUSTER_ROLE
    }
}

fn root(version: &str) -> String {
    if version.contains('/') { format!("/apis/{version}") } else { format!("/api/{version}") }
}

/// The kinds that have been seen, by `group/version`.
#[derive(Default)]
pub(super) struct Catalog(Mutex<HashMap<String, Arc<Vec<Api>>>>);

impl Connection {
    /// A discovery document of the kind `expected`, and not some gateway's page.
    async fn document(&self, path: String, expected: &str) -> Result<Value, Fault> {
        let document = self.transport.read(&Call::get(path)).await?.body;
        if document["kind"] == expected { Ok(document) } else { Err(Fault::incomplete(expected)) }
    }

    /// Every `group/version` that the server has, each group's preferred one first.
    async fn versions(&self) -> Result<Vec<String>, Fault> {
        let groups = self.document("/apis".into(), "APIGroupList").await?;
        Ok(["v1".into()]
            .into_iter()
            .chain(items(&groups["groups"]).flat_map(versions_of))
            .collect())
    }

    /// Anything on the way can answer 404, so only the list of groups shows that one is not there.
    async fn read_version(&self, version: &str) -> Result<Arc<Vec<Api>>, Fault> {
        let document = match self.document(root(version), "APIResourceList").await {
            Err(fault)
                if [NO_SUCH_PATH, NOT_FOUND].contains(&&*fault.cause.code)
                    && !self.versions().await?.iter().any(|it| it == version) =>
            {
                Value::Null
            }
            document => document?,
        };
        let resources =
            items(&document["resources"]).filter(|resource| !text(&resource["name"]).contains('/'));
        let api = |resource: &serde_json::Value| Api {
            kind: version.split_once('/').map_or(text(&resource["kind"]).into(), |(group, _)| {
                format!("{}.{group}", text(&resource["kind"]))
            }),
            version: version.into(),
            plural: text(&resource["name"]).into(),
            namespaced: resource["namespaced"] == true,
            stored: ["list", "delete"]
                .iter()
                .all(|verb| items(&resource["verbs"]).any(|it| it == verb)),
        };
        Ok(Arc::new(resources.map(api).collect()))
    }

    /// Asks the server unless the kind has been seen. `version` narrows it to one `group/version`.
    pub(super) async fn api(
        &self,
        kind: &str,
        version: Option<&str>,
    ) -> Result<Option<Api>, Fault> {
        let mut catalog = self.catalog.0.lock().await;
        let wanted =
            |api: &&Api| api.kind == kind && version.is_none_or(|version| api.version == version);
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

    pub(super) async fn forget(&self, api: &Api) {
        self.catalog.0.lock().await.remove(&api.version);
    }

    /// Every kind that the server has now, and the groups that could not be asked.
    pub(super) async fn all_apis(&self) -> Result<(Vec<Api>, Vec<String>), Fault> {
        let versions = self.versions().await?;
        let (mut apis, mut seen, mut gaps) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (version, read) in versions
            .iter()
            .zip(join_all(versions.iter().map(|version| self.read_version(version))).await)
        {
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

    /// A kind as a person writes it: `Deployment`, `deployments` or `Deployment.apps`.
    pub(super) async fn api_called(&self, name: &str) -> Result<Option<Api>, Fault> {
        if let Some(api) = self.api(name, None).await? {
            return Ok(Some(api));
        }
        Ok(self.all_apis().await?.0.into_iter().find(|api| api.is_called(name)))
    }
}

/// The preferred version first.
fn versions_of(group: &serde_json::Value) -> Vec<String> {
    let mut versions: Vec<String> =
        items(&group["versions"]).map(|it| text(&it["groupVersion"]).into()).collect();
    versions.sort_by_key(|version| group["preferredVersion"]["groupVersion"] != **version);
    versions
}

impl Cluster {
    /// Settles each object's namespace, and keeps the last of any that is given twice, as
    /// `kubectl apply` would. Returns a complaint about the first kind that is unknown.
    /// `earlier` holds the definitions that other steps will have created.
    pub async fn locate(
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
    pub(super) fn confine(&self, namespace: Option<&str>) -> Result<(), Fault> {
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

    /// The first of the declared `kinds` that the cluster does not have.
    pub async fn unknown_kind(&self) -> Result<Option<&str>, Fault> {
        let connection = self.connect().await?;
        for kind in &self.kinds {
            // One with a group may be defined later in the run.
            if !kind.contains('.') && connection.api_called(kind).await?.is_none() {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }
}
