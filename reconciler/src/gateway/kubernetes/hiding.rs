//! Takes the marks out of what a command reads, unless it wrote them itself.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use kube::client::Body;
use quittance_planner::world::object::MANIFEST_DIGEST;
use serde_json::Value;

use super::Shared;
use super::status::Status;
use crate::cloud::{Class, Fault, Marks};
use crate::kube::text;
use crate::kube::transport::JSON;

pub(super) type Streamed = UnsyncBoxBody<Bytes, kube::Error>;

const OTHER_ENCODINGS: [&str; 4] = [
    "application/vnd.kubernetes.protobuf",
    "application/cbor-seq",
    "application/cbor",
    "application/yaml",
];
/// kubectl's note of the manifest that it last applied.
pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The prefix of every mark's name.
const PREFIX: &str = "quittance/";

/// Asks for plain JSON. Clients decode a reply by its own type, and JSON is also YAML.
pub(super) fn ask_for_json(headers: &mut HeaderMap) {
    headers.remove(ACCEPT_ENCODING);
    let accepted = headers.get(ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or(JSON).to_owned();
    let accepted =
        OTHER_ENCODINGS.iter().fold(accepted, |accepted, other| accepted.replace(other, JSON));
    headers.insert(ACCEPT, accepted.parse().unwrap_or(HeaderValue::from_static(JSON)));
}

/// The events of a watch are passed on one by one, and any other reply once it is whole.
pub(super) async fn reply(
    response: Response<Body>,
    is_a_watch: bool,
    gateway: Arc<Shared>,
) -> Result<Response<Streamed>, Status> {
    let (mut head, body) = response.into_parts();
    if !head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(JSON.as_bytes()))
    {
        return Ok(Response::from_parts(head, body.boxed_unsync()));
    }
    head.headers.remove(CONTENT_LENGTH);
    if !is_a_watch {
        let bytes = body
            .collect_bytes()
            .await
            .map_err(|error| Fault::caused_by(Class::Unavailable, "the reply broke off", error))?;
        let body = Full::new(without_marks(bytes, &gateway.line.handed_out))
            .map_err(|never| match never {});
        return Ok(Response::from_parts(head, body.boxed_unsync()));
    }
    let mut pending = BytesMut::new();
    let events = body.into_data_stream().map_ok(move |chunk| {
        let mut whole = BytesMut::new();
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            pending.extend_from_slice(part);
            if part.ends_with(b"\n") {
                whole.extend_from_slice(&without_marks(
                    pending.split().freeze(),
                    &gateway.line.handed_out,
                ));
            }
        }
        Frame::data(whole.freeze())
    });
    Ok(Response::from_parts(head, StreamBody::new(events).boxed_unsync()))
}

fn without_marks(bytes: Bytes, own: &[String]) -> Bytes {
    let marked = str::from_utf8(&bytes).ok().filter(|text| text.contains(PREFIX));
    let Some(mut document) = marked.and_then(|text| serde_json::from_str(text).ok()) else {
        return bytes;
    };
    hide(&mut document, own);
    format!("{document}\n").into()
}

/// Goes through an object, a list, a table or an event. `own` has the nonces that stay visible.
pub(super) fn hide(document: &mut Value, own: &[String]) {
    if let Some(metadata) = document.get_mut("metadata") {
        let claim = text(&metadata["labels"][Marks::LABELS[1]]);
        if own.iter().all(|nonce| nonce != claim) {
            hide_entries(metadata, "labels", &Marks::LABELS);
            hide_in_last_applied(metadata);
        }
        hide_entries(metadata, "annotations", &[MANIFEST_DIGEST]);
    }
    let kind = text(&document["kind"]);
    let within = match kind {
        "Table" => "rows",
        "" => "object",
        _ if kind.ends_with("List") => "items",
        _ => return,
    };
    match document.get_mut(within) {
        Some(Value::Array(items)) => items.iter_mut().for_each(|item| hide(item, own)),
        Some(object) => hide(object, own),
        None => {}
    }
}

/// After kubectl's apply on the server, the server copies our form of the body into this annotation.
fn hide_in_last_applied(metadata: &mut Value) -> Option<()> {
    let note = metadata.get_mut("annotations")?.get_mut(LAST_APPLIED)?;
    let mut applied: Value =
        serde_json::from_str(note.as_str().filter(|it| it.contains(PREFIX))?).ok()?;
    Marks::LABELS.iter().for_each(|mark| _ = remove(&mut applied, &["metadata", "labels", mark]));
    remove(&mut applied, &["metadata", "uid"]);
    *note = format!("{applied}\n").into();
    Some(())
}

fn hide_entries(metadata: &mut Value, map: &str, names: &[&str]) {
    for name in names {
        remove(metadata, &[map, name]);
        let path = ["fieldsV1", "f:metadata", &format!("f:{map}"), &format!("f:{name}")];
        if let Some(managers) = metadata.get_mut("managedFields").and_then(Value::as_array_mut) {
            // The server lists no manager that has no fields.
            managers.retain_mut(|it| !remove(it, &path) || it.get("fieldsV1").is_some());
            if managers.is_empty() {
                remove(metadata, &["managedFields"]);
            }
        }
    }
}

/// Removes what is at `path`, and each map on the way that has nothing else. Says whether it was there.
pub(super) fn remove(value: &mut Value, path: &[&str]) -> bool {
    let (Some(fields), [key, below @ ..]) = (value.as_object_mut(), path) else { return false };
    let Some(inner) = fields.get_mut(*key) else { return false };
    let was_there = below.is_empty() || remove(inner, below);
    // In `managedFields`, a dot stands for the map itself.
    let is_emptied = inner.as_object().is_some_and(|it| it.keys().all(|key| key == "."));
    if below.is_empty() || was_there && is_emptied {
        fields.remove(*key);
    }
    was_there
}
