//! `kubernetes` steps: from files to objects, each with its name chosen.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use quittance_ledger::{Address, Place, Rules, StepDefinition, StepKind, digest};
use quittance_planner::keep_and_shared::shared;
use quittance_planner::world::object::MANIFEST_DIGEST;
use quittance_planner::world::{KubernetesWork, ObjectWork, Turn, Work};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{ClusterUse, Step, StepKeys, cluster_of};
use crate::runfile::files::{Document, files_under};
use crate::runfile::limits::{SECRET_WEIGHT, Size};
use crate::runfile::render::{Rendered, Renderer, UNKNOWN, Use, unfilled};
use crate::runfile::schema::{Text, or_empty};
use crate::runfile::{kubectl, order};
use crate::secrets::values_in;

const MAX_OBJECTS: usize = 20_000;
/// The API server ends a generated name with five of these.
const NAME_LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
/// Fields that only a server may set, but that a manifest from `kubectl get -o yaml` has.
const SERVER_FIELDS: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// Kubernetes objects of any kind.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    /// Files, or folders of `.yaml`, `.yml` and `.json` files.
    pub manifests: Vec<Text>,
    /// For objects that name none.
    pub namespace: Option<Text>,
    /// Wait until workloads are ready or complete. Default true.
    pub wait: Option<bool>,
    /// With false, the manifests are applied as written, `${{ }}` included. Default true.
    pub references: Option<bool>,
    /// Objects, as `KIND` or `KIND/name`, that are used if they exist, and never deleted.
    #[serde(default, deserialize_with = "or_empty")]
    pub shared: Vec<Text>,
    pub cluster: Option<Text>,
}

impl StepKeys for Kubernetes {
    fn kind(&self) -> StepKind {
        StepKind::Kubernetes
    }

    fn render(&self, renderer: &mut Renderer, _: &Step, spec: &StepDefinition) -> Rendered<Work> {
        renderer.manifests(self, &cluster_of(spec))
    }

    fn complete(&self, renderer: &mut Renderer, spec: &mut StepDefinition) -> Rendered<()> {
        renderer.shared(&self.shared).map(|patterns| spec.shared = patterns)
    }

    fn cluster_use(&self) -> ClusterUse {
        ClusterUse::Always
    }

    fn cluster(&self) -> Option<&Text> {
        self.cluster.as_ref()
    }
}

/// One step's objects, while its files are being read.
struct Gathering<'a> {
    place: &'a Place,
    namespace: String,
    references: bool,
    objects: Vec<ObjectWork>,
    /// The objects so far, including the hooks that are left out.
    seen: usize,
    generated: HashSet<String>,
}

impl Renderer<'_> {
    /// Reads the step's manifests. Every address gets a namespace, which may be empty, since only
    /// the cluster knows which kinds have none.
    fn manifests(&mut self, step: &Kubernetes, place: &Place) -> Rendered<Work> {
        let mut gathering = Gathering {
            place,
            namespace: self.optional(step.namespace.as_ref())?.unwrap_or_default(),
            references: step.references.unwrap_or(true),
            objects: Vec::new(),
            seen: 0,
            generated: HashSet::new(),
        };
        let mut complete = true;
        for text in &step.manifests {
            match self.input(text)? {
                Some(path) => self.gather_files(&path, text, &mut gathering)?,
                None => complete = false,
            }
        }
        let mut objects = gathering.objects;
        if objects.is_empty() && complete {
            let document = &self.blueprint.document;
            let line = step
                .manifests
                .first()
                .map_or_else(|| document.line_of("manifests", 1), |it| it.line);
            return Err(document
                .mistake(line, "these manifests hold no objects to create; check the paths"));
        }
        self.touched.notes.extend(drop_repeats(&mut objects));
        for pattern in self.shared(&step.shared)?.iter().filter(|_| complete) {
            if !objects.iter().any(|object| shared::matches(pattern, &object.address)) {
                self.touched.notes.push(format!("`{pattern}` under `shared` matches no object"));
            }
        }
        order::arrange(&mut objects);
        Ok(Work::Kubernetes(KubernetesWork { objects, wait: step.wait.unwrap_or(true) }))
    }

    fn gather_files(&mut self, path: &Path, at: &Text, gathering: &mut Gathering) -> Rendered<()> {
        let root = self.blueprint.folder.join(path);
        let files = files_under(&root).map_err(|why| self.mistake(at, why))?;
        if let Some(advice) =
            files.iter().filter(|it| **it != root).find_map(|it| rendering_advice(it))
        {
            return Err(self.mistake(at, advice));
        }
        for file in files {
            let extension = file.extension().and_then(|it| it.to_str()).map(str::to_lowercase);
            if file != root && !matches!(extension.as_deref(), Some("yaml" | "yml" | "json")) {
                continue;
            }
            let within = file.strip_prefix(&root).unwrap_or(&file).components();
            let document = self.read(&path.components().chain(within).collect::<PathBuf>(), at)?;
            let (bodies, size) = kubectl::documents(&document)?;
            // A failed generator often leaves an empty file, and its objects would be pruned.
            let is_generated = self.blueprint.produced.iter().any(|(_, it)| path.starts_with(it));
            if document.text.trim().is_empty() && (file == root || is_generated) {
                self.object_to(
                    document.mistake(
                        1,
                        "this manifest is empty; if that is meant, put a comment in it",
                    ),
                )?;
            }
            // The file's own bytes are counted already, and aliases add the rest.
            let more = Size { bytes: size.bytes.saturating_sub(document.text.len()), ..size };
            self.touched.size.spend(more).map_err(|why| document.mistake(1, why))?;
            let run_file = std::mem::replace(&mut self.file, document.path.clone());
            for (line, body) in bodies {
                self.gather(body, (&document, line), gathering)?;
            }
            self.file = run_file;
        }
        Ok(())
    }

    fn gather(
        &mut self,
        mut body: Value,
        (document, line): (&Document, u64),
        gathering: &mut Gathering,
    ) -> Rendered<()> {
        if let Some(items) = list_items(&mut body) {
            return items
                .into_iter()
                .try_for_each(|it| self.gather(it, (document, line), gathering));
        }
        if gathering.seen == MAX_OBJECTS {
            return Err(document
                .mistake(line, format!("the step has more than {MAX_OBJECTS} objects; split it")));
        }
        gathering.seen += 1;
        let hook = Hook::of(&body);
        if hook == Hook::Never {
            let [kind, name] = [&body["kind"], &body["metadata"]["name"]]
                .map(|it| it.as_str().unwrap_or_default());
            self.touched.notes.push(format!(
                "{kind} {name} is a Helm hook for deletion or rollback, and is not created"
            ));
            return Ok(());
        }
        let namespace = body["metadata"]["namespace"].clone();
        if gathering.references {
            self.tree(&mut body, "", Use::Value).map_err(|mut error| {
                error.why +=
                    "; to apply a file as it is written, set `references: false` on the step";
                unfilled(document, line, error)
            })?;
        }
        if body["metadata"]["namespace"] == "" && namespace != "" {
            self.object_to(
                document
                    .mistake(line, format!("the namespace {namespace} is empty; give it a value")),
            )?;
        }
        let address =
            self.address_of(&body, gathering).map_err(|why| document.mistake(line, why))?;
        body["metadata"]["name"] = address.local_name().into();
        strip_server_fields(&mut body);
        if address.kind == "Secret" {
            self.learn_secret(address.local_name(), &body)
                .map_err(|why| document.mistake(line, why))?;
        }
        if let Some(attempt) = self.attempt.filter(|it| it.revisable) {
            let digest = digest(format!("{} {body}", attempt.marks.run));
            body["metadata"]["annotations"][MANIFEST_DIGEST] = digest.into();
        }
        if address.kind == "Secret" {
            encode_string_data(&mut body);
        }
        if hook == Hook::Test {
            let (kind, name) = (body["kind"].as_str().unwrap_or_default(), address.local_name());
            self.touched
                .notes
                .push(format!("{kind} {name} is a Helm test hook, and is created last"));
        }
        gathering.objects.push(ObjectWork {
            address,
            body: Arc::new(body),

            source: document.at(line),
            turn: Turn { is_test: hook == Hook::Test, ..Turn::default() },
        });
        Ok(())
    }

    fn address_of(&self, body: &Value, gathering: &mut Gathering) -> Result<Address, String> {
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let missing =
            |field| format!("this object has no `{field}`, or it is not a string; add it");
        if body["apiVersion"].as_str().is_some_and(|it| it.starts_with("kustomize.config.k8s.io/"))
        {
            return Err(rendering_advice(Path::new("kustomization.yaml")).unwrap_or_default());
        }
        let version = text(&body["apiVersion"]).ok_or_else(|| missing("apiVersion"))?;
        let kind = text(&body["kind"]).ok_or_else(|| missing("kind"))?;
        let metadata = &body["metadata"];
        let generated =
            || text(&metadata["generateName"]).map(|it| self.generate_name(&it, gathering));
        let name =
            text(&metadata["name"]).or_else(generated).ok_or_else(|| missing("metadata.name"))?;
        let namespace = text(&metadata["namespace"]).unwrap_or(gathering.namespace.clone());
        if let Some(wrong) = [&name, &namespace].into_iter().find(|it| escapes_its_path(it)) {
            return Err(format!("`{wrong}` cannot be the name of an object"));
        }
        let is_not_a_map = |key: &&str| !matches!(metadata[key], Value::Null | Value::Object(_));
        if let Some(key) = ["labels", "annotations"].into_iter().find(is_not_a_map) {
            return Err(format!("`metadata.{key}` must be a map"));
        }
        let kind =
            version.split_once('/').map_or(kind.clone(), |(group, _)| format!("{kind}.{group}"));
        Ok(Address::new(kind, gathering.place, format!("{namespace}/{name}")))
    }

    /// Picks the name for a `generateName` here, so that it can be claimed before the request. It
    /// is the same after a crash, and new for each attempt.
    fn generate_name(&self, prefix: &str, gathering: &mut Gathering) -> String {
        let attempt =
            self.attempt.map(|it| format!("{} {} {}", it.marks.run, it.step.0, it.number));
        let mut seed = format!("{} {}", attempt.unwrap_or_default(), gathering.seen - 1);
        // An attempt that started under the first rules has already claimed its names.
        if self.attempt.is_some_and(|attempt| attempt.rules == Rules::default()) {
            return prefix.chars().take(55).collect::<String>() + &digest(seed)[..8];
        }
        loop {
            let name = generated_name(prefix, &seed);
            if gathering.generated.insert(name.clone()) {
                return name;
            }
            seed.push('+');
        }
    }

    fn learn_secret(&mut self, name: &str, secret: &Value) -> Result<(), String> {
        for (key, value) in values_in(secret) {
            self.touched.size.spend(Size::of_text(value.len() * SECRET_WEIGHT))?;
            self.blueprint.secrets.learn_from_object(&format!("{name}/{key}"), &value);
        }
        Ok(())
    }
}

/// Says whether a name would lead a request to the path of something else.
pub(crate) fn escapes_its_path(name: &str) -> bool {
    name.contains(['/', '%']) || [".", ".."].contains(&name)
}

/// Makes a name from a `generateName` as the API server would. Its letters follow from `seed`.
pub(crate) fn generated_name(prefix: &str, seed: &str) -> String {
    let letter = |byte: &u8| char::from(NAME_LETTERS[usize::from(*byte) % NAME_LETTERS.len()]);
    prefix.chars().take(58).chain(Sha256::digest(seed)[..5].iter().map(letter)).collect()
}

/// When Helm would create an object of a rendered chart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hook {
    WithTheRest,
    Test,
    Never,
}

impl Hook {
    fn of(body: &Value) -> Self {
        let events = body["metadata"]["annotations"]["helm.sh/hook"].as_str().unwrap_or_default();
        let events = events.split(',').map(|event| event.trim().to_lowercase());
        let events: Vec<_> =
            events.filter(|it| !it.ends_with("-delete") && !it.ends_with("-rollback")).collect();
        match events.iter().all(|event| event.starts_with("test")) {
            _ if events.is_empty() => Self::Never,
            true => Self::Test,
            false => Self::WithTheRest,
        }
    }
}

/// Keeps the last of each object that is given more than once, and names those that differed.
pub(crate) fn drop_repeats(objects: &mut Vec<ObjectWork>) -> Vec<String> {
    let (mut last, mut kept, mut notes) = (HashMap::new(), vec![true; objects.len()], Vec::new());
    for (index, object) in
        objects.iter().enumerate().filter(|(_, it)| !it.address.name.contains(UNKNOWN))
    {
        let Some(earlier) = last.insert(&object.address, index) else { continue };
        kept[earlier] = false;
        if objects[earlier].body != object.body {
            let (name, first) = (object.address.local_name(), &objects[earlier].source);
            notes.push(format!("{name} at {} replaces the one at {first}", object.source));
        }
    }
    let mut kept = kept.into_iter();
    objects.retain(|_| kept.next() == Some(true));
    notes
}

/// Takes the items out of `body`, if it is a list. The server writes them without a kind, so they
/// get theirs from the list's.
fn list_items(body: &mut Value) -> Option<Vec<Value>> {
    let kind = body["kind"].as_str()?.to_owned();
    let is_list = kind.ends_with("List")
        || body["metadata"]["name"].is_null() && body["metadata"]["generateName"].is_null();
    let mut items = match body.get_mut("items").filter(|_| is_list)? {
        Value::Array(items) => std::mem::take(items),
        Value::Null => Vec::new(),
        _ => return None,
    };
    let untyped = |item: &&mut Value| {
        item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null()
    };
    for item in items.iter_mut().filter(untyped) {
        item["kind"] = kind.strip_suffix("List").unwrap_or(&kind).into();
        item["apiVersion"] = body["apiVersion"].clone();
    }
    Some(items)
}

/// Tells the user how to render a folder, if this file shows it to be a chart or a kustomization.
fn rendering_advice(file: &Path) -> Option<String> {
    let (what, command) = match file.file_name()?.to_str()? {
        "kustomization.yaml" | "kustomization.yml" | "Kustomization" => {
            ("a kustomization", "kubectl kustomize")
        }
        "Chart.yaml" => ("a Helm chart", "helm template"),
        _ => return None,
    };
    Some(format!(
        "this is {what}, not manifests; deploy it in a command step with `track: true`, or render it there with `{command} FOLDER > rendered.yaml`, and name that file under `produces` and `manifests`"
    ))
}

/// The server moves `stringData` into `data` without making it ours, so a later apply would neither
/// remove a dropped key nor notice a changed one.
fn encode_string_data(secret: &mut Value) {
    let is_plain =
        |map: &Value| map.as_object().is_some_and(|it| it.values().all(Value::is_string));
    if !is_plain(&secret["stringData"]) || !matches!(secret["data"], Value::Null | Value::Object(_))
    {
        return;
    }
    let plain = secret.as_object_mut().and_then(|fields| fields.remove("stringData"));
    for (key, value) in plain.iter().filter_map(Value::as_object).flatten() {
        secret["data"][key] = STANDARD.encode(value.as_str().unwrap_or_default()).into();
    }
}

fn strip_server_fields(body: &mut Value) {
    let exported = body["metadata"]["uid"].is_string();
    let remove = |object: &mut Value, pointer: &str, keys: &[&str]| {
        if let Some(fields) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    remove(body, "", &["status"]);
    remove(body, "/metadata", &SERVER_FIELDS);
    // The server refuses a copy that has the original's addresses or selector.
    if exported && body["kind"] == "Service" && body["spec"]["clusterIP"] != "None" {
        remove(body, "/spec", &["clusterIP", "clusterIPs"]);
    }
    if exported && body["kind"] == "Job" && body["spec"]["manualSelector"] != true {
        let generated = [
            "controller-uid",
            "job-name",
            "batch.kubernetes.io/controller-uid",
            "batch.kubernetes.io/job-name",
        ];
        remove(body, "/spec", &["selector"]);
        remove(body, "/metadata/labels", &generated);
        remove(body, "/spec/template/metadata/labels", &generated);
    }
}
