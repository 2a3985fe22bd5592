//! Turns a request that changes something into requests to the loop, one for each object.

use bytes::Bytes;
use futures::future::join_all;
use http::header::AUTHORIZATION;
use http::{Method, Request, StatusCode};
use kube::core::params::{DeleteParams, ListParams};
use quittance_ledger::random_id;
use quittance_planner::world::object::NAMESPACE;
use quittance_planner::world::volumes::STATEFUL_SET;
use serde_json::Value;

use super::Port;
use super::body::{Content, Format};
use super::delete_options::DeleteOptions;
use super::passage::Answered;
use super::protobuf::Metadata;
use super::relay::{Relayed, Write};
use super::route::{Route, parameter};
use super::status::{Status, success};
use crate::cloud::{Class, Fault, Hints, Marks, Refusal, Verb};
use crate::gateway::ticket::Outcome;
use crate::kube::discovery::Api;
use crate::kube::{Cluster, text};
use crate::runfile::{escapes_its_path, generated_name};

/// OpenShift's other names for a Namespace. The second asks the server to make one, without labels.
const PROJECT: &str = "Project.project.openshift.io";
const PROJECT_REQUEST: &str = "ProjectRequest.project.openshift.io";
/// How often a create-or-change request is decided again after it finds the name taken.
const MAX_ROUNDS: usize = 4;
/// No kind allows a name nearly as long, and a claim must fit into one event.
const MAX_NAME_BYTES: usize = 4096;

impl Port {
    pub(super) async fn write(&self, route: Route, request: Request<Bytes>) -> Answered {
        if let Some(rejection) = self.token_rejection(&request).await? {
            return Ok(rejection);
        }
        let (upstream, namespace) = (self.upstream()?.clone(), route.namespace.as_deref());
        let api = upstream.connect().await?.api_at(&route.version, &route.plural).await?;
        let Some(api) = api.filter(|it| it.namespaced == namespace.is_some()) else {
            let why = format!("the server could not find the requested resource {}", route.plural);
            return Err(Status::new(StatusCode::NOT_FOUND, why));
        };
        if !api.stored
            && (api.resource.kind.ends_with("Review") || route.plural == "processedtemplates")
        {
            return self.pass(request).await;
        }
        let (verb, content) = classify(&route, &api, &request)?;
        // A tool prints its request if that fails, so this comes before any refusal.
        if api.kind == "Secret" {
            let name = route.name.clone().unwrap_or(content.metadata()?.name);
            upstream.learn_secret(&name, &content.values(), &self.gateway.line.secrets);
        }
        let dry_run = match &content {
            Content::Deletion(options) | Content::Eviction(options) => options.is_dry_run(),
            Content::Opaque(_) => false,
            _ => parameter(request.uri(), "dryRun").is_some_and(|it| it == "All"),
        };
        if dry_run {
            return self.pass(request).await;
        }
        let name = match (&route.name, verb) {
            (Some(name), _) => name.clone(),
            (None, Verb::Create) => name_for(&content)?,
            (None, _) => String::new(),
        };
        let switched = || self.is_current.then(|| self.gateway.context_switch_message())?;
        if let Some(why) = self.write_refusal.get_or_init(switched) {
            return Err(Status::forbidden(why));
        }
        let place = self.place(namespace, self.gateway.may_join).await?;
        let kind =
            if [PROJECT, PROJECT_REQUEST].contains(&&*api.kind) { NAMESPACE } else { &api.kind };
        let address = place.address(kind, namespace, &name);
        if address.name.len() > MAX_NAME_BYTES {
            return Err(Status::new(StatusCode::UNPROCESSABLE_ENTITY, "the name is too long"));
        }
        if let Some(why) = self.gateway.line.objection_to_name(&address.name) {
            return Err(Status::forbidden(why));
        }
        if let Err(outside) = place.confine(namespace) {
            return Err(Status::forbidden(format!(
                "{address}: {outside}, where not even `shared` reaches"
            )));
        }
        let labels = content.metadata()?.labels;
        let [run, claim] = Marks::LABELS.map(|mark| labels.get(mark));
        let has_own_marks = run == Some(&place.run)
            && claim.is_some_and(|it| self.gateway.line.handed_out.contains(it));
        let is_whole = route.subresource.is_none();
        let write = Write {
            request: request.map(drop),
            upstream,
            api,
            address,
            content,
            is_whole,
            has_own_marks,
        };
        match name.is_empty() && verb == Verb::Delete {
            true => self.delete_collection(&place, &write).await,
            false => self.submit(&place, &write, verb).await,
        }
    }

    /// Hands the write to the loop, and waits for what comes of it.
    async fn submit(&self, place: &Cluster, write: &Write, mut verb: Verb) -> Answered {
        let mut hints = Hints {
            orphans: matches!(&write.content, Content::Deletion(it) | Content::Eviction(it) if it.orphans(&write.api.kind)),
            drops_marks: write.api.kind == PROJECT_REQUEST,
            deletes_when_scaled: write.api.kind == STATEFUL_SET
                && write.content.deletes_when_scaled(),
            may_be_idle: write.is_whole && verb != Verb::Delete,
            new_cluster: place.arrival.clone(),
            call: None,
        };
        let mut may_renew = !write.request.headers().contains_key(AUTHORIZATION);
        for round in 1.. {
            let asked = (write.address.clone(), verb, hints.clone());
            let Some(outcome) = self.gateway.line.submit(asked, write.clone()).await else { break };
            match outcome {
                Outcome::Relayed(Relayed::NameTaken(_))
                    if verb != Verb::Create && round < MAX_ROUNDS =>
                {
                    verb = Verb::Put { expects_none: false }
                }
                Outcome::Relayed(Relayed::NameTaken(response)) => return Ok(response),
                // The run's credentials are fetched again for the next request.
                Outcome::Relayed(Relayed::Replied(Ok(response)))
                    if response.status() == StatusCode::UNAUTHORIZED && may_renew =>
                {
                    may_renew = false
                }
                Outcome::Relayed(Relayed::Replied(reply)) => return reply,
                Outcome::Refused(Refusal::Untried) => match write.answer_if_no_op().await {
                    Some(response) => return Ok(response),
                    None => hints.may_be_idle = false,
                },
                Outcome::Refused(Refusal::Unwatched | Refusal::OnlyAdditions) => {
                    let body = write.content.clone().encode("", Metadata::default());
                    return self.pass(write.request.clone().map(|()| body.into())).await;
                }
                Outcome::Refused(Refusal::NotFound) => return write.answer_not_found().await,
                Outcome::Refused(Refusal::Forbidden(why) | Refusal::Taken(why)) => {
                    return Err(Status::forbidden(why));
                }
                Outcome::Refused(Refusal::Undecided(why)) => {
                    let why = format!("it cannot be told whose {} is: {why}", write.address);
                    return Err(Status::new(StatusCode::BAD_GATEWAY, why));
                }
            }
        }
        let why = format!("there was no reply about {} within `request_timeout`", write.address);
        Err(Status::new(StatusCode::GATEWAY_TIMEOUT, why))
    }

    /// Deletes the matching objects one by one, so that each is decided on and fenced by its UID.
    async fn delete_collection(&self, place: &Cluster, write: &Write) -> Answered {
        let given = |name| parameter(write.request.uri(), name);
        let (label_selector, field_selector) = (given("labelSelector"), given("fieldSelector"));
        let selectors = ListParams { label_selector, field_selector, ..ListParams::default() };
        let to_deletion =
            |object: Value| Some(deletion_of(place, write, text(&object["metadata"]["name"])));
        let connection = write.upstream.connect().await?;
        let listed =
            connection.list(&write.api, write.address.namespace(), &selectors, false, to_deletion);
        let writes = Result::<Vec<_>, _>::from_iter(listed.await.map_err(listing_failure)?)?;
        let (mut failure, mut refusals) = (None, Vec::new());
        for reply in join_all(writes.iter().map(|it| self.submit(place, it, Verb::Delete))).await {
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
                first.message += &match more {
                    0 => " (the rest were deleted)".into(),
                    _ => format!(" ({more} more were left too, and the rest deleted)"),
                };
                Err(first)
            }
            None => Ok(failure.unwrap_or_else(success)),
        }
    }
}

/// Says what the request would do, and reads its body.
fn classify(route: &Route, api: &Api, request: &Request<Bytes>) -> Result<(Verb, Content), Status> {
    if !api.stored && api.kind != PROJECT_REQUEST {
        // A Binding changes a pod, which may be someone else's.
        let only_asks =
            api.can_be_created && request.method() == Method::POST && api.kind != "Binding";
        let refusal = || {
            Status::forbidden(format!(
                "{} cannot be listed and deleted, so what it does cannot be tracked",
                api.kind
            ))
        };
        return only_asks
            .then(|| (Verb::Unknown, Content::Opaque(request.body().clone())))
            .ok_or_else(refusal);
    }
    let verb = match (request.method(), &route.name, route.subresource.as_deref()) {
        (&Method::DELETE, _, None) => {
            return Ok((Verb::Delete, Content::Deletion(DeleteOptions::of_deletion(request)?)));
        }
        (&Method::POST, _, Some("eviction")) => {
            return Ok((Verb::Delete, Content::Eviction(DeleteOptions::of_eviction(request)?)));
        }
        _ if !route.has_objects() => {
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
fn deletion_of(place: &Cluster, collection: &Write, name: &str) -> Result<Write, Status> {
    let (kind, namespace) = (&collection.address.kind, collection.address.namespace());
    let mut write = Write { address: place.address(kind, namespace, name), ..collection.clone() };
    let built = collection.api.requests(namespace).delete(name, &DeleteParams::default());
    *write.request.uri_mut() = built.map_err(Status::bad_request)?.uri().clone();
    Ok(write)
}

fn listing_failure(fault: Fault) -> Status {
    match fault.class {
        Class::Invalid => Status::bad_request(fault),
        _ => fault.into(),
    }
}
