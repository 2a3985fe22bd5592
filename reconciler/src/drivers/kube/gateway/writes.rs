//! Turns a request that changes something into requests to the loop, one for each object.

use bytes::Bytes;
use futures::future::join_all;
use http::{Method, Request, StatusCode};
use kube::core::params::{DeleteParams, ListParams};
use quittance_ledger::random_id;
use serde_json::Value;
use tokio::sync::oneshot;

use super::Port;
use super::body::{Content, Format};
use super::delete_options::DeleteOptions;
use super::passage::Answered;
use super::relay::{Outcome, Ticket, Write};
use super::route::{Route, parameter};
use super::status::{Status, success};
use crate::cloud::{Class, Fault, ToolRequest, Verb};
use crate::drivers::kube::discovery::Api;
use crate::drivers::kube::text;
use crate::runfile::{escapes_its_path, generated_name};

/// The bodies of these subresources have the object's metadata, and so can name its UID.
const WITH_METADATA: [&str; 7] =
    ["status", "scale", "finalize", "approval", "ephemeralcontainers", "resize", "binding"];
/// A request that may create or change is decided again this often if it finds the name taken.
const MAX_ROUNDS: usize = 3;
/// No kind allows a name nearly as long, and a claim must fit into one event.
const MAX_NAME_BYTES: usize = 4096;

impl Port {
    pub(super) async fn write(&self, route: Route, request: Request<Bytes>) -> Answered {
        let connection = self.cluster.connect().await?;
        let api = connection.api_at(&route.version, &route.plural).await?;
        let Some(api) = api.filter(|it| it.namespaced == route.namespace.is_some()) else {
            let why = format!("the server could not find the requested resource {}", route.plural);
            return Err(Status::new(StatusCode::NOT_FOUND, why));
        };
        if !api.stored && api.resource.kind.ends_with("Review") {
            return self.pass(request).await;
        }
        let (verb, content) = understand(&route, &api, &request)?;
        // A tool prints its request if that fails, so this comes before any refusal.
        if api.kind == "Secret" {
            let name = route.name.clone().unwrap_or(content.metadata()?.name);
            self.cluster.learn_secret(&name, &content.values(), &self.secrets);
        }
        let dry_run = match &content {
            Content::Deletion(options) | Content::Eviction(options) => options.is_dry_run(),
            Content::Opaque(_) => false,
            _ => parameter(request.uri(), "dryRun").is_some_and(|it| it == "All"),
        };
        if dry_run {
            return self.pass(request).await;
        }
        if !api.stored {
            let why = "cannot be listed and deleted, so what it does cannot be tracked";
            return Err(Status::forbidden(format!("{} {why}", api.kind)));
        }
        let name = match (&route.name, verb) {
            (Some(name), _) => name.clone(),
            (None, Verb::Create) => name_for(&content)?,
            (None, _) => String::new(),
        };
        let address = self.cluster.address(&api.kind, route.namespace.as_deref(), &name);
        if address.name.len() > MAX_NAME_BYTES {
            return Err(Status::new(StatusCode::UNPROCESSABLE_ENTITY, "the name is too long"));
        }
        if let Err(outside) = self.cluster.confine(route.namespace.as_deref()) {
            return Err(Status::forbidden(format!(
                "{address}: {outside}, where not even `shared` reaches"
            )));
        }
        let is_whole = route.subresource.is_none();
        let write = Write { request: request.map(drop), api, address, content, is_whole };
        match name.is_empty() {
            true => self.delete_collection(&write).await,
            false => self.submit(&write, verb).await,
        }
    }

    /// Hands the write to the loop, and waits for what comes of it.
    async fn submit(&self, write: &Write, mut verb: Verb) -> Answered {
        for round in 1.. {
            let (reply, outcome) = oneshot::channel();
            let (processes, address) = (self.processes.clone(), write.address.clone());
            let ticket = Box::new(Ticket::new(write.clone(), reply));
            // If the loop has ended, the ticket is dropped here, which shows below.
            _ = self.to_the_loop.send(ToolRequest { processes, address, verb, ticket });
            match outcome.await {
                Ok(Outcome { name_taken: true, .. })
                    if verb != Verb::Create && round < MAX_ROUNDS =>
                {
                    verb = Verb::Put { expects_none: false };
                }
                Ok(outcome) => return outcome.reply,
                Err(_) => break,
            }
        }
        let why = format!("there was no reply about {} within `request_timeout`", write.address);
        Err(Status::new(StatusCode::GATEWAY_TIMEOUT, why))
    }

    /// Deletes the matching objects one by one, so that each is decided on and fenced by its UID.
    async fn delete_collection(&self, write: &Write) -> Answered {
        let given = |name| parameter(write.request.uri(), name);
        let (label_selector, field_selector) = (given("labelSelector"), given("fieldSelector"));
        let selectors = ListParams { label_selector, field_selector, ..ListParams::default() };
        let one = |object: Value| Some(deletion_of(self, write, text(&object["metadata"]["name"])));
        let connection = self.cluster.connect().await?;
        let listed = connection.list(&write.api, write.address.namespace(), &selectors, false, one);
        let writes = Result::<Vec<_>, _>::from_iter(listed.await.map_err(as_the_server_said)?)?;
        let (mut failure, mut refusals) = (None, Vec::new());
        for reply in join_all(writes.iter().map(|it| self.submit(it, Verb::Delete))).await {
            match reply {
                Ok(it) if it.status().is_success() || it.status() == StatusCode::NOT_FOUND => {}
                Err(status) if status.code == StatusCode::NOT_FOUND => {}
                Ok(response) => failure = Some(response),
                Err(status) => refusals.push(status),
            }
        }
        let more = refusals.len().saturating_sub(1);
        match refusals.into_iter().next() {
            Some(mut first) => {
                first.message += &format!(" ({more} more were left too, and the rest deleted)");
                Err(first)
            }
            None => Ok(failure.unwrap_or_else(success)),
        }
    }
}

/// Says what the request would do, and reads its body.
fn understand(
    route: &Route,
    api: &Api,
    request: &Request<Bytes>,
) -> Result<(Verb, Content), Status> {
    let verb = match (request.method(), &route.name, route.subresource.as_deref()) {
        (&Method::DELETE, _, None) => {
            return Ok((Verb::Delete, Content::Deletion(DeleteOptions::of_deletion(request)?)));
        }
        (&Method::POST, _, Some("eviction")) => {
            return Ok((Verb::Delete, Content::Eviction(DeleteOptions::of_eviction(request)?)));
        }
        (_, _, Some(part)) if !WITH_METADATA.contains(&part) => {
            return Ok((Verb::Change, Content::Opaque(request.body().clone())));
        }
        (&Method::POST, None, _) => Verb::Create,
        (&Method::PUT, Some(_), None) => Verb::Put { expects_none: false },
        (&Method::PATCH, Some(_), None) if Format::of(request)? == Format::Apply => {
            // An extension's own server may not heed the precondition that stands in for a read.
            Verb::Put { expects_none: !api.is_custom() }
        }
        (&Method::PATCH, Some(_), _) | (&Method::POST | &Method::PUT, _, Some(_)) => Verb::Change,
        (method, ..) => {
            let why = format!("{method} is not something that can be done to {}", route.plural);
            return Err(Status::new(StatusCode::METHOD_NOT_ALLOWED, why));
        }
    };
    Ok((verb, Content::read(request)?))
}

/// Returns the name of an object that is to be created. A claim needs it before the request is
/// sent, so the gateway generates one in the server's place.
fn name_for(content: &Content) -> Result<String, Status> {
    let metadata = content.metadata()?;
    let name = match (metadata.name, metadata.generate_name) {
        (name, prefix) if name.is_empty() && !prefix.is_empty() => {
            generated_name(&prefix, &random_id())
        }
        (name, _) => name,
    };
    if name.is_empty() || escapes_its_path(&name) {
        let why = "`metadata.name` or `generateName` is required, and must be fit for a path";
        return Err(Status::new(StatusCode::UNPROCESSABLE_ENTITY, why));
    }
    Ok(name)
}

/// Narrows the deletion of a collection to the object called `name`.
fn deletion_of(port: &Port, collection: &Write, name: &str) -> Result<Write, Status> {
    let (Api { kind, .. }, namespace) = (&collection.api, collection.address.namespace());
    let mut write =
        Write { address: port.cluster.address(kind, namespace, name), ..collection.clone() };
    let built = collection.api.requests(namespace).delete(name, &DeleteParams::default());
    *write.request.uri_mut() = built.map_err(Status::bad_request)?.uri().clone();
    Ok(write)
}

fn as_the_server_said(fault: Fault) -> Status {
    match fault.class {
        Class::Denied => Status::forbidden(fault),
        Class::Invalid => Status::bad_request(fault),
        _ => fault.into(),
    }
}
