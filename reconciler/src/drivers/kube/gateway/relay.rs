//! Sends a tool's write once the loop has decided on it, and gives the tool the reply.

use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderValue};
use http::{Method, Request, Response, StatusCode};
use kube::client::Body;
use quittance_ledger::{Address, Operation, evidence};
use tokio::sync::oneshot;

use super::body::Content;
use super::passage::{Answered, for_the_tool};
use super::protobuf::Metadata;
use super::status::Status;
use crate::cloud::{Class, Fault, Marks, Receipt, Refusal, Relay, ToolRequest, Verb, fact};
use crate::drivers::kube::Cluster;
use crate::drivers::kube::connection::Connection;
use crate::drivers::kube::discovery::{Api, METADATA};
use crate::drivers::kube::transport::{Call, JSON, Reply};
use crate::drivers::kube::writes::NO_SUCH_VERSION;
use crate::secrets::Secrets;

/// A tool wants this done to one object.
#[derive(Clone)]
pub(super) struct Write {
    pub request: Request<()>,
    pub api: Api,
    pub address: Address,
    pub content: Content,
    /// It goes to the object itself, and not to a subresource.
    pub is_whole: bool,
}

pub(super) struct Outcome {
    pub reply: Answered,
    /// The request was sent as a creation, and something was there already.
    pub name_taken: bool,
}

/// This travels through the loop in a [`ToolRequest`]. If it is dropped, the tool is told so.
pub(super) struct Ticket(Mutex<Option<(Write, oneshot::Sender<Outcome>)>>);

impl Ticket {
    pub fn new(write: Write, reply: oneshot::Sender<Outcome>) -> Self {
        Self(Mutex::new(Some((write, reply))))
    }

    /// Returns `None` if nobody is waiting for the reply any more.
    fn redeem(request: &ToolRequest) -> Option<(Write, oneshot::Sender<Outcome>)> {
        let Self(held) = request.ticket.downcast_ref()?;
        held.lock().unwrap_or_else(PoisonError::into_inner).take().filter(|it| !it.1.is_closed())
    }
}

pub(crate) fn refuse(request: &ToolRequest, refusal: Refusal) {
    let Some((write, reply)) = Ticket::redeem(request) else { return };
    let status = match refusal {
        Refusal::NotFound => Status::not_found(&write.address),
        Refusal::Forbidden(why) => Status::forbidden(why),
        Refusal::Undecided(why) => Status::new(
            StatusCode::BAD_GATEWAY,
            format!("it cannot be told whose {} is: {why}", write.address),
        ),
    };
    _ = reply.send(Outcome { reply: Err(status), name_taken: false });
}

impl Cluster {
    /// The server's messages and warnings can quote the body, so only the tool gets those.
    pub(crate) async fn relay(&self, relay: &Relay, secrets: &Secrets) -> Result<Receipt, Fault> {
        let unsent = |why| Fault::new(Class::Conflict, why, "");
        let (write, reply) =
            Ticket::redeem(&relay.request).ok_or_else(|| unsent("the tool no longer waits"))?;
        let prepared = async {
            let connection = self.connect().await?;
            Ok((fenced(&connection, &write, relay).await?, connection))
        };
        let (call, connection) = match prepared.await {
            Ok(prepared) => prepared,
            Err(status) => {
                _ = reply.send(Outcome { reply: Err(status), name_taken: false });
                return Err(unsent("it was not sent"));
            }
        };
        let response = connection.transport.exchange(&call).await;
        let read = response.as_ref().map_err(Fault::clone).and_then(|it| Reply::read(it, &call));
        // The reply also has the values that the server or a webhook has filled in.
        if let Some(reply) = read.as_ref().ok().filter(|_| write.api.kind == "Secret") {
            self.learn_secret(write.address.local_name(), &reply.body, secrets);
        }
        _ = reply.send(outcome(response, relay.operation));
        let Reply { body, audit_id, .. } = read.map_err(|mut fault| {
            (fault.cause.message, fault.retry_after) = (String::new(), None);
            fault
        })?;
        let mut receipt = Receipt::with_request_id(audit_id.as_deref());
        if relay.operation == Operation::Create && relay.marks.show_a_run() {
            let applied = write.request.method() == Method::PATCH;
            let made =
                self.sight(&write.api, &body).with(applied.then(|| fact::APPLIED_BY_TOOL.set()));
            let made =
                Some(made).filter(|it| !it.identity.is_empty() && it.address == write.address);
            receipt.made = Some(made.ok_or_else(|| Fault::incomplete("UID"))?.into());
        }
        Ok(receipt)
    }
}

fn outcome(response: Result<Response<Bytes>, Fault>, operation: Operation) -> Outcome {
    let conflict = response.as_ref().is_ok_and(|it| it.status() == StatusCode::CONFLICT);
    let reply = response.map_err(Status::from).and_then(|it| for_the_tool(it.map(Body::from)));
    Outcome { reply, name_taken: conflict && operation == Operation::Create }
}

/// Builds the call that can do what the loop has allowed and nothing else, with the marks in it.
async fn fenced(connection: &Connection, write: &Write, relay: &Relay) -> Result<Call, Status> {
    let (name, mut content) = (write.address.local_name(), write.content.clone());
    let mut wanted = Metadata::default();
    if write.is_whole && relay.marks.show_a_run() {
        wanted.labels = content.default_labels(&write.api.kind)?;
        wanted.labels.extend(evidence(relay.marks.pairs(Marks::LABELS)));
    }
    match (&relay.identity, relay.request.verb) {
        (None, Verb::Create) => wanted.name = name.into(),
        (None, _) => wanted.resource_version = NO_SUCH_VERSION.into(),
        (Some(identity), _) => {
            let expected = content.metadata()?.uid;
            if !expected.is_empty() && expected != *identity {
                let why = format!("{} has the UID {identity}, not {expected}", write.address);
                return Err(Status::new(StatusCode::CONFLICT, why));
            }
            wanted.uid.clone_from(identity);
        }
    }
    if content.clears_labels() && !wanted.labels.is_empty() {
        let read = write.api.get_at(&write.address)?.accepting(METADATA);
        let object = connection.transport.read(&read).await?.body;
        content.clear_only(
            object["metadata"]["labels"].as_object().into_iter().flat_map(|it| it.keys()),
        );
    }
    let mut request = write.request.clone();
    let becomes_json = match content {
        Content::Deletion(_) | Content::Eviction(_) => true,
        Content::Object(_) => request.method() != Method::PATCH,
        _ => false,
    };
    if becomes_json {
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    }
    request.headers_mut().remove(ACCEPT_ENCODING);
    Ok(Call::for_tool(request.map(|()| content.encode(name, wanted))).about(name))
}
