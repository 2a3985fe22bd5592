//! Sends a tool's write once the loop has decided on it, and gives the tool the reply.
//!
//! An apply that creates stays an apply, since a POST would change which manager owns the fields.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderValue};
use http::{Method, Request, Response, StatusCode};
use kube::client::Body;
use quittance_ledger::{Address, Evidence, Operation, evidence};

use super::body::Content;
use super::passage::Answered;
use super::protobuf::Metadata;
use super::status::Status;
use crate::cloud::{Fault, Marks, Receipt, Relay, Target, Verb, fact};
use crate::executor::secret_places::places_fact;
use crate::gateway::ticket::{Ticket, unsent};
use crate::kube::Cluster;
use crate::kube::connection::Connection;
use crate::kube::discovery::{Api, METADATA};
use crate::kube::transport::{Call, JSON, Reply};
use crate::kube::writes::NO_SUCH_VERSION;
use crate::secrets::Secrets;

/// A tool's write to one object.
#[derive(Clone)]
pub(super) struct Write {
    pub request: Request<()>,
    /// Where the request goes, with the credentials of the context that the tool chose.
    pub upstream: Arc<Cluster>,
    pub api: Api,
    pub address: Address,
    pub content: Content,
    /// It goes to the object itself, and not to a subresource.
    pub is_whole: bool,
    /// The body has the marks that the command was given, which then stand for the claim's own.
    pub has_own_marks: bool,
}

impl Write {
    /// Builds the call, with what is set in `wanted`.
    pub fn into_call(self, wanted: Metadata) -> Call {
        let Self { mut request, address, content, .. } = self;
        let becomes_json = match content {
            Content::Deletion(_) | Content::Eviction(_) => true,
            Content::Object(_) => request.method() != Method::PATCH,
            _ => false,
        };
        if becomes_json {
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        }
        request.headers_mut().remove(ACCEPT_ENCODING);
        let name = address.local_name();
        Call::for_tool(request.map(|()| content.encode(name, wanted))).about(name)
    }
}

pub(super) enum Relayed {
    Replied(Answered),
    /// The request was sent as a creation, and something was there already.
    NameTaken(Response<Body>),
}

impl Cluster {
    /// The server's messages and warnings can quote the body, so only the tool gets those.
    pub(crate) async fn relay(
        &self,
        target: &Target,
        relay: &Relay,
        secrets: &Secrets,
    ) -> Result<Receipt, Fault> {
        let (write, tool) = Ticket::redeem::<Write>(&relay.request)?;
        let prepared = async {
            self.connect().await?;
            let connection = write.upstream.connect().await?;
            Ok((fenced(&connection, &write, relay).await?, connection))
        };
        let (call, connection) = match prepared.await {
            Ok(prepared) => prepared,
            Err(status) => {
                tool.reply(Relayed::Replied(Err(status)));
                return Err(unsent("it was not sent"));
            }
        };
        let response =
            async { connection.transport_for(call.headers()).await?.exchange(&call).await }.await;
        let read = response.as_ref().map_err(Fault::clone).and_then(|it| Reply::read(it, &call));
        // The reply also has the values that the server or a webhook has filled in.
        if let Some(reply) = read.as_ref().ok().filter(|_| write.api.kind == "Secret") {
            self.learn_secret(write.address.local_name(), &reply.body, secrets);
        }
        tool.reply(outcome(response, relay.operation));
        let Reply { body, audit_id, .. } = read.map_err(|mut fault| {
            (fault.cause.message, fault.retry_after) = (String::new(), None);
            fault
        })?;
        let mut receipt = Receipt::with_request_id(audit_id.as_deref());
        if write.is_whole && relay.operation != Operation::Delete {
            receipt.evidence.extend(places_fact(&body, target, secrets));
        }
        if relay.operation == Operation::Create && relay.marks.show_a_run() {
            let applied = write.request.method() == Method::PATCH;
            let mut made =
                self.sight(&write.api, &body).with(applied.then(|| fact::APPLIED_BY_TOOL.set()));
            if write.api.kind != write.address.kind {
                (made.address.kind, made.facts) = (write.address.kind.clone(), Evidence::new());
            }
            let made =
                Some(made).filter(|it| !it.identity.is_empty() && it.address == write.address);
            receipt.made = Some(made.ok_or_else(|| Fault::incomplete("UID"))?.into());
        }
        Ok(receipt)
    }
}

fn outcome(response: Result<Response<Bytes>, Fault>, operation: Operation) -> Relayed {
    match response.map(|it| it.map(Body::from)) {
        Ok(reply) if reply.status() == StatusCode::CONFLICT && operation == Operation::Create => {
            Relayed::NameTaken(reply)
        }
        response => Relayed::Replied(response.map_err(Status::from)),
    }
}

/// Builds the call that can do what the loop has allowed and nothing else, with the marks in it.
async fn fenced(connection: &Connection, write: &Write, relay: &Relay) -> Result<Call, Status> {
    let (name, mut content) = (write.address.local_name(), write.content.clone());
    let mut wanted = Metadata::default();
    if write.is_whole && relay.marks.show_a_run() && !write.has_own_marks {
        wanted.labels = content.default_labels(&write.api.kind, name)?;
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
    Ok(Write { content, ..write.clone() }.into_call(wanted))
}
