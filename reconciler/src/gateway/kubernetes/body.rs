//! The body of a tool's write, and how marks and preconditions go into it.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, StatusCode};
use quittance_ledger::Evidence;
use quittance_planner::kinds::job;
use quittance_planner::world::volumes::deletes_when_scaled;
use serde_json::{Value, json};

use super::delete_options::DeleteOptions;
use super::protobuf::{Envelope, Job, Metadata, Object, Secret, StatefulSet};
use super::status::Status;
use crate::kube::text;
use crate::kube::transport::JSON;
use crate::kube::writes::default_labels;
use crate::runfile::parse_as_kubectl;

const LABELS: &str = "/metadata/labels";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    /// A whole object in JSON or YAML.
    Text,
    Protobuf,
    Apply,
    /// A merge patch, or a strategic one.
    Merge,
    JsonPatch,
}

impl Format {
    pub fn of(request: &Request<Bytes>) -> Result<Self, Status> {
        let header = request.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let media_type = header.unwrap_or_default().split(';').next().unwrap_or_default();
        match media_type.trim().to_lowercase().as_str() {
            "" | JSON | "application/yaml" => Ok(Self::Text),
            "application/vnd.kubernetes.protobuf" => Ok(Self::Protobuf),
            "application/apply-patch+yaml" => Ok(Self::Apply),
            "application/merge-patch+json" | "application/strategic-merge-patch+json" => {
                Ok(Self::Merge)
            }
            "application/json-patch+json" => Ok(Self::JsonPatch),
            // A client that tries CBOR goes back to JSON after this status.
            other => Err(Status::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                format!("a body of the type {other} cannot be tracked"),
            )),
        }
    }
}

/// Reads JSON, or YAML by the rules that the API server has for it.
pub(super) fn parse(bytes: &[u8]) -> Result<Value, Status> {
    serde_json::from_slice(bytes).or_else(|_| {
        let text = String::from_utf8(bytes.into()).map_err(Status::bad_request)?;
        let documents = parse_as_kubectl("the body", text).map_err(Status::bad_request)?;
        Ok(documents.into_iter().next().unwrap_or_default())
    })
}

#[derive(Clone)]
pub(super) enum Content {
    /// A whole object, or the part of one that is applied.
    Object(Value),
    Protobuf(Envelope),
    Merge(Value),
    JsonPatch(Vec<Value>),
    Deletion(DeleteOptions),
    Eviction(DeleteOptions),
    /// The body for an extension's own subresource, which has no place for a precondition.
    Opaque(Bytes),
}

impl Content {
    /// Reads an object or a patch of one.
    pub fn read(request: &Request<Bytes>) -> Result<Self, Status> {
        let format = Format::of(request)?;
        if format == Format::Protobuf {
            return Envelope::open(request.body()).map(Self::Protobuf);
        }
        let is_map = |it: &Value| it.is_object() || it.is_null();
        match (format, parse(request.body())?) {
            (Format::JsonPatch, Value::Array(steps)) if steps.iter().all(Value::is_object) => {
                Ok(Self::JsonPatch(steps))
            }
            (Format::JsonPatch, _) => Err(Status::bad_request("a JSON patch is a list of maps")),
            (_, body)
                if !(body.is_object()
                    && is_map(&body["metadata"])
                    && is_map(&body["metadata"]["labels"])) =>
            {
                Err(Status::bad_request("the body, its metadata and its labels must be maps"))
            }
            (Format::Merge, patch) => Ok(Self::Merge(patch)),
            (_, object) => Ok(Self::Object(object)),
        }
    }

    /// Returns the names and labels that the body gives the object, and the UID that it expects.
    pub fn metadata(&self) -> Result<Metadata, Status> {
        Ok(match self {
            Self::Protobuf(envelope) => envelope.read::<Object>()?.metadata.unwrap_or_default(),
            Self::Object(body) | Self::Merge(body) => {
                let [name, generate_name, uid] =
                    ["name", "generateName", "uid"].map(|key| text(&body["metadata"][key]).into());
                let labels = body["metadata"]["labels"].as_object().into_iter().flatten();
                let labels =
                    labels.map(|(name, value)| (name.clone(), text(value).into())).collect();
                Metadata { name, generate_name, uid, labels, ..Metadata::default() }
            }
            Self::Deletion(options) | Self::Eviction(options) => {
                let uid = options.preconditions.as_ref().and_then(|it| it.uid.clone());
                Metadata { uid: uid.unwrap_or_default(), ..Metadata::default() }
            }
            Self::JsonPatch(_) | Self::Opaque(_) => Metadata::default(),
        })
    }

    /// Returns what the body would write to a Secret, in the shape of one.
    pub fn values(&self) -> Value {
        let steps = match self {
            Self::Object(body) | Self::Merge(body) => return body.clone(),
            Self::Protobuf(body) => {
                // The server gives its own answer to a body that cannot be read.
                let Secret { data, string_data } = body.read().unwrap_or_default();
                let data = data.iter().map(|(key, it)| (key, BASE64_STANDARD.encode(it)));
                return json!({"data": Value::from_iter(data), "stringData": string_data});
            }
            Self::JsonPatch(steps) => &steps[..],
            _ => &[],
        };
        let mut secret = json!({"data": {}, "stringData": {}});
        for step in steps {
            let (path, value) = (text(&step["path"]).trim_start_matches('/'), &step["value"]);
            let (field, entries) = match path.split_once('/') {
                Some((field, key)) => (field, json!({key: value})),
                None => (path, value.clone()),
            };
            if let (Some(Value::Object(known)), Value::Object(more)) =
                (secret.get_mut(field), entries)
            {
                known.extend(more);
            }
        }
        secret
    }

    /// Returns the labels that the server would give the object if it had no marks.
    pub fn default_labels(&self, kind: &str, name: &str) -> Result<Evidence, Status> {
        let is_a_bare_job = kind == job::KIND && self.metadata()?.labels.is_empty();
        let mut labels = match self {
            Self::Object(body) => default_labels(kind, body),
            Self::Protobuf(job) if is_a_bare_job => {
                let template = job.read::<Job>()?.spec.and_then(|it| it.template);
                template.and_then(|it| it.metadata).unwrap_or_default().labels
            }
            _ => return Ok(Evidence::new()),
        };
        let has_own_selector =
            matches!(self, Self::Object(job) if job["spec"]["manualSelector"] == true);
        if is_a_bare_job && !has_own_selector {
            labels.extend(
                ["job-name", "batch.kubernetes.io/job-name"].map(|key| (key.into(), name.into())),
            );
        }
        Ok(labels)
    }

    /// Says whether the body would give a StatefulSet `whenScaled: Delete`.
    pub fn deletes_when_scaled(&self) -> bool {
        match self {
            Self::Object(body) | Self::Merge(body) => deletes_when_scaled(body),
            Self::Protobuf(body) => {
                let spec = body.read::<StatefulSet>().ok().and_then(|it| it.spec);
                spec.and_then(|it| it.retention).is_some_and(|it| it.when_scaled == "Delete")
            }
            Self::JsonPatch(steps) => steps.iter().any(|step| {
                let field = text(&step["path"]).rsplit('/').next().unwrap_or_default();
                json!({field: step["value"]}).to_string().contains(r#""whenScaled":"Delete""#)
            }),
            _ => false,
        }
    }

    /// Says whether this is a merge patch that takes all labels off, and so would take the marks.
    pub fn clears_labels(&self) -> bool {
        let Self::Merge(patch) = self else { return false };
        patch.pointer(LABELS).is_some_and(|it| it.is_null() || it["$patch"] == "delete")
    }

    /// Makes a merge patch take off these labels one by one.
    pub fn clear_only<'a>(&mut self, labels: impl Iterator<Item = &'a String>) {
        if let Self::Merge(patch) = self {
            patch["metadata"]["labels"] = labels.map(|name| (name.clone(), Value::Null)).collect();
        }
    }

    /// Returns the body with what is set in `wanted`. A UID there becomes a precondition.
    pub fn encode(self, name: &str, wanted: Metadata) -> Vec<u8> {
        let fenced = |mut options: DeleteOptions| {
            options.preconditions.get_or_insert_default().uid = Some(wanted.uid.clone());
            json!(options)
        };
        let body = match self {
            Self::Opaque(bytes) => return bytes.into(),
            Self::Protobuf(envelope) => return envelope.merged(wanted),
            Self::Object(body) | Self::Merge(body) => merged(body, wanted),
            Self::JsonPatch(steps) => extended(steps, wanted),
            Self::Deletion(options) => fenced(options),
            Self::Eviction(options) => json!({
                "apiVersion": "policy/v1", "kind": "Eviction",
                "metadata": {"name": name}, "deleteOptions": fenced(options),
            }),
        };
        body.to_string().into()
    }
}

fn merged(mut body: Value, wanted: Metadata) -> Value {
    let Metadata { name, uid, resource_version, labels, .. } = wanted;
    let fields = [("name", name), ("uid", uid), ("resourceVersion", resource_version)];
    for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
        body["metadata"][key] = value.into();
    }
    for (label, value) in labels {
        body["metadata"]["labels"][label] = value.into();
    }
    body
}

/// Puts a test of the UID before a JSON patch, and the labels back after it.
fn extended(mut steps: Vec<Value>, Metadata { uid, labels, .. }: Metadata) -> Value {
    for step in steps.iter_mut().filter(|_| !labels.is_empty()) {
        let emptied = step["op"] == "remove" || step["op"] == "replace" && step["value"].is_null();
        if emptied && step["path"] == LABELS {
            *step = json!({"op": "replace", "path": LABELS, "value": {}});
        }
        // The tool tests the labels as it was shown them.
        if step["op"] == "test"
            && step["path"] == LABELS
            && (step["value"].is_object() || step["value"].is_null())
        {
            labels.iter().for_each(|(label, value)| step["value"][label] = json!(value));
        }
    }
    let test = json!({"op": "test", "path": "/metadata/uid", "value": uid});
    let marks = labels.iter().map(|(label, value)| {
        json!({"op": "add", "path": format!("{LABELS}/{}", label.replace('/', "~1")), "value": value})
    });
    [test].into_iter().chain(steps).chain(marks).collect()
}
