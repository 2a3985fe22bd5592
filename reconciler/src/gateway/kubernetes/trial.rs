//! Dry runs of a tool's write, by which the server says what it would make of it.

use bytes::Bytes;
use http::{Method, Response, StatusCode};
use kube::client::Body;
use serde_json::Value;

use super::body::Content;
use super::hiding::{LAST_APPLIED, hide, remove};
use super::passage::Answered;
use super::protobuf::Metadata;
use super::relay::Write;
use super::status::Status;
use crate::kube::transport::{Call, Reply};
use quittance_planner::steps::drift::contains;

/// No object has this UID, so a server that ignores `dryRun` still changes nothing.
const NO_SUCH_UID: &str = "00000000-0000-0000-0000-000000000000";

impl Write {
    async fn dry_run(&self, uid: &str) -> Result<(Call, Response<Bytes>), Status> {
        let (mut write, uri) = (self.clone(), self.request.uri());
        let joint = if uri.query().is_some() { '&' } else { '?' };
        *write.request.uri_mut() =
            format!("{uri}{joint}dryRun=All").parse().map_err(Status::bad_request)?;
        match &mut write.content {
            Content::Deletion(options) | Content::Eviction(options) => {
                options.dry_run = vec!["All".into()]
            }
            // An extension's own subresource has no dry run, so its object is read.
            Content::Opaque(body) => {
                *write.request.uri_mut() = write.api.get_at(&write.address)?.uri().clone();
                (*write.request.method_mut(), *body) = (Method::GET, Bytes::new());
            }
            _ => {}
        }
        let call = write.into_call(Metadata { uid: uid.into(), ..Metadata::default() });
        let response = self
            .upstream
            .connect()
            .await?
            .transport_for(call.headers())
            .await?
            .exchange(&call)
            .await?;
        Ok((call, response))
    }

    /// Returns the server's own answer to a write whose object is not there.
    pub(super) async fn answer_not_found(&self) -> Answered {
        match self.dry_run(NO_SUCH_UID).await {
            Ok((_, response))
                if [StatusCode::NOT_FOUND, StatusCode::FORBIDDEN].contains(&response.status()) =>
            {
                Ok(response.map(Body::from))
            }
            _ => Err(Status::not_found(&self.address)),
        }
    }

    /// Returns the server's answer, if the write would leave the object as it is.
    pub(super) async fn answer_if_no_op(&self) -> Option<Response<Body>> {
        let connection = self.upstream.connect().await.ok()?;
        let live =
            connection.transport.find(&self.api.get_at(&self.address).ok()?).await.ok()??;
        let uid = live["metadata"]["uid"].as_str()?.to_owned();
        let live = without_bookkeeping(live);
        // An extension's own server may not heed `dryRun`, so it only gets what is there already.
        let states_nothing_new = match &self.content {
            Content::Object(body) | Content::Merge(body) => {
                contains(&live, &without_bookkeeping(body.clone()))
            }
            _ => false,
        };
        if self.api.is_custom() && !states_nothing_new {
            return None;
        }
        let (call, response) = self.dry_run(&uid).await.ok()?;
        (without_bookkeeping(Reply::read(&response, &call).ok()?.body) == live)
            .then(|| response.map(Body::from))
    }
}

/// Leaves out what only says who has written an object, and how.
fn without_bookkeeping(mut object: Value) -> Value {
    hide(&mut object, &[]);
    for path in [&["managedFields"][..], &["resourceVersion"], &["annotations", LAST_APPLIED]] {
        object.get_mut("metadata").map(|metadata| remove(metadata, path));
    }
    // Helm's `--create-namespace` labels the namespace with its own name.
    if object["kind"] == "Namespace"
        && object["metadata"]["labels"]["name"] == object["metadata"]["name"]
    {
        remove(&mut object, &["metadata", "labels", "name"]);
    }
    object
}
