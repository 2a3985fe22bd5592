//! `kubernetes` steps: from files to objects, each with its name chosen.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use quittance_ledger::{Address, Evidence, Place, digest};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::files::{Dialect, Document, files_under};
use super::render::{NAMES_A_SECRET, Rendered, Renderer, Use, unfilled};
use super::schema::Kubernetes;
use crate::cloud::{ObjectWork, Role, Work};

const MAX_OBJECTS: usize = 20_000;
/// What `kubectl get -o yaml` shows and only a server may set.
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

impl Renderer<'_> {
    /// Each name has its namespace, or an empty one. The cluster knows which kinds have none.
    pub(super) fn manifests(&mut self, step: &Kubernetes, place: &Place) -> Rendered<Work> {
        let namespace = self.optional(step.namespace.as_ref())?.unwrap_or_default();
        let mut objects = Vec::new();
        let mut complete = true;
        for text in &step.manifests {
            let Some(path) = self.input(text)? else {
                complete = false;
                continue;
            };
            let root = self.blueprint.folder.join(&path);
            for file in files_under(&root).map_err(|why| self.mistake(text, why))? {
                let extension = file.extension().and_then(|it| it.to_str()).map(str::to_lowercase);
                if file == root || matches!(extension.as_deref(), Some("yaml" | "yml" | "json")) {
                    let within = file.strip_prefix(&root).unwrap_or(&file).components();
                    let document = self.read(
                        &path.components().chain(within).collect::<std::path::PathBuf>(),
                        text,
                    )?;
                    for Spanned { value, referenced, .. } in document.parse(Dialect::Manifest)? {
                        self.add_objects(
                            value,
                            (&document, referenced.line()),
                            (place, &namespace),
                            &mut objects,
                        )?;
                    }
                }
            }
        }
        if objects.is_empty() && complete {
            let line = step
                .manifests
                .first()
                .map_or_else(|| self.blueprint.document.line_of("manifests", 1), |text| text.line);
            return Err(self
                .blueprint
                .document
                .mistake(line, "these manifests hold no objects; check the paths"));
        }
        objects.sort_by_cached_key(|object| Role::of(&object.address.kind));
        Ok(Work::Objects { objects, wait: step.wait.unwrap_or(true) })
    }

    fn add_objects(
        &mut self,
        mut body: Value,
        (document, line): (&Document, u64),
        (place, default_namespace): (&Place, &str),
        objects: &mut Vec<ObjectWork>,
    ) -> Rendered<()> {
        if body["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
            && body["items"].is_array()
        {
            let Value::Array(items) = body["items"].take() else { return Ok(()) };
            let mut items = items.into_iter();
            return items.try_for_each(|item| {
                self.add_objects(item, (document, line), (place, default_namespace), objects)
            });
        }
        if objects.len() == MAX_OBJECTS {
            return Err(document
                .mistake(line, format!("the step has more than {MAX_OBJECTS} objects; split it")));
        }
        self.tree(&mut body, "", Use::Value).map_err(|it| unfilled(document, line, it))?;
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let missing = |field| {
            document.mistake(
                line,
                format!("this object has no `{field}`, or it is not a string; add it"),
            )
        };
        let version = text(&body["apiVersion"]).ok_or_else(|| missing("apiVersion"))?;
        let kind = text(&body["kind"]).ok_or_else(|| missing("kind"))?;
        let generated = text(&body["metadata"]["generateName"])
            .map(|prefix| self.generate_name(&prefix, objects.len()));
        let name = text(&body["metadata"]["name"])
            .or(generated)
            .ok_or_else(|| missing("metadata.name"))?;
        let namespace = text(&body["metadata"]["namespace"]).unwrap_or(default_namespace.into());
        if let Some(wrong) = [&name, &namespace]
            .into_iter()
            .find(|it| it.contains(['/', '%']) || [".", ".."].contains(&it.as_str()))
        {
            return Err(
                document.mistake(line, format!("`{wrong}` cannot be the name of an object"))
            );
        }
        if self.blueprint.secrets.within(&format!("{namespace}/{name}")) {
            return Err(document.mistake(line, NAMES_A_SECRET));
        }
        if !matches!(body["metadata"]["labels"], Value::Null | Value::Object(_)) {
            return Err(document.mistake(line, "`metadata.labels` must be a map"));
        }
        body["metadata"]["name"] = name.clone().into();
        strip_server_fields(&mut body);
        let kind =
            version.split_once('/').map_or(kind.clone(), |(group, _)| format!("{kind}.{group}"));
        if kind == "Secret" {
            self.learn_secret(&name, &body);
        }
        let address = Address::new(kind, place, format!("{namespace}/{name}"));
        objects.push(ObjectWork {
            address,
            body: Arc::new(body),
            facts: Evidence::new(),
            source: document.at(line),
        });
        Ok(())
    }

    /// The same after a crash and new for each attempt, so that the claim can come before the request.
    fn generate_name(&self, prefix: &str, position: usize) -> String {
        let seed = self
            .attempt
            .map(|it| format!("{} {} {}", it.marks.run, it.step.0, it.number))
            .unwrap_or_default();
        format!(
            "{}{}",
            prefix.chars().take(55).collect::<String>(),
            &digest(format!("{seed} {position}"))[..8]
        )
    }

    fn learn_secret(&self, name: &str, secret: &Value) {
        let entries = |field| {
            secret[field]
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(key, it)| Some((key, it.as_str()?)))
        };
        let decoded = entries("data").map(|(key, value)| {
            (key, BASE64_STANDARD.decode(value.trim()).unwrap_or(value.into()))
        });
        for (key, value) in
            decoded.chain(entries("stringData").map(|(key, value)| (key, value.into())))
        {
            self.blueprint.secrets.learn_from_object(&format!("{name}/{key}"), &value);
        }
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
    // These belong to the original, and the server refuses them on a copy.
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
