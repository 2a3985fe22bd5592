//! Creates, updates and deletes. The last two are fenced by UID.

use serde_json::{Value, json};

use super::connection::Connection;
use super::discovery::Api;
use super::listing::METADATA;
use super::transport::{Call, NOT_FOUND, Reply};
use super::waiting::can_end;
use super::{Cluster, MANAGER, items};
use crate::cloud::{Class, Fault, Intent, Marks, Receipt, Request, Role, Target, fact};

const OPTIONS: &str = "?fieldManager=quittance&fieldValidation=Strict";

impl Cluster {
    pub async fn send(&self, Intent { target, request, .. }: &Intent) -> Result<Receipt, Fault> {
        let address = &target.address;
        self.confine(address.namespace())?;
        let connection = self.connect().await?;
        let version = match request {
            Request::Create { body, .. } | Request::Update { body, .. } => {
                body["apiVersion"].as_str()
            }
            _ => None,
        };
        let api = connection.api(&address.kind, version).await?;
        let api = api.ok_or_else(|| {
            Fault::new(Class::Conflict, "the cluster does not serve its kind", "")
        })?;
        match request {
            Request::Create { body, marks } => {
                if can_end(&api.kind) {
                    self.watches.start(&connection, &api, address.namespace());
                    self.watches.await_start(&api.kind, address.namespace()).await;
                }
                let call = Call::write(
                    "POST",
                    api.path(address.namespace(), None) + OPTIONS,
                    &marked(target, body, marks),
                );
                let reply = connection
                    .transport
                    .send(&Call {
                        accept: if api.is_passive() { METADATA } else { call.accept },
                        ..call
                    })
                    .await
                    .map_err(with_namespace_advice)?;
                let made = Some(self.sight(&api, &reply.body))
                    .filter(|it| !it.identity.is_empty())
                    .ok_or_else(|| Fault::incomplete("UID"))?;
                Ok(Receipt { made: Some(made.into()), ..receipt(&reply) })
            }
            Request::Update { body, marks, .. } => {
                claim_fields(&connection, &api, target).await?;
                let mut body = marked(target, body, marks);
                body["metadata"]["uid"] = target.id().into();
                let call = Call::write(
                    "PATCH",
                    format!("{}{OPTIONS}&force=true", api.path_of(address)),
                    &body,
                );
                Ok(receipt(
                    &connection
                        .transport
                        .send(&Call { content_type: "application/apply-patch+yaml", ..call })
                        .await?,
                ))
            }
            Request::Delete { .. } => {
                // A controller then stays until its pods are gone. An operator would fight that.
                let controller = Role::of(&address.kind) == Role::Workload && address.kind != "Pod";
                let options = json!({"preconditions": {"uid": target.id()}, "propagationPolicy": if controller { "Foreground" } else { "Background" }});
                match connection
                    .transport
                    .send(&Call::write("DELETE", api.path_of(address), &options))
                    .await
                {
                    Err(fault) if fault.cause.code == NOT_FOUND => {
                        Ok(Receipt::with_request_id(fault.request_id.as_deref()))
                    }
                    reply => Ok(receipt(&reply?)),
                }
            }
            other => Err(Fault::invalid(format!("no driver can {} {address}", other.operation()))),
        }
    }
}

fn receipt(reply: &Reply) -> Receipt {
    let mut receipt = Receipt::with_request_id(reply.audit_id.as_deref());
    if !reply.warnings.is_empty() {
        receipt.evidence.insert(fact::WARNING.into(), reply.warnings.join("; "));
    }
    receipt
}

/// Preflight cannot refuse this, since any earlier step may be what creates the namespace.
fn with_namespace_advice(mut fault: Fault) -> Fault {
    if fault.cause.code == NOT_FOUND && fault.cause.message.starts_with("namespaces ") {
        fault.cause.message += "; add a Namespace to the manifests, or name one that exists";
    }
    fault
}

fn marked(target: &Target, body: &Value, marks: &Marks) -> Value {
    let mut body = body.clone();
    body["metadata"]["namespace"] = target.address.namespace().into();
    for (label, value) in marks.pairs(Marks::LABELS) {
        body["metadata"]["labels"][label] = value.into();
    }
    body
}

/// Files the fields of our create under our apply, so that an update removes those it leaves out.
async fn claim_fields(connection: &Connection, api: &Api, target: &Target) -> Result<(), Fault> {
    let path = api.path_of(&target.address);
    let object = connection
        .transport
        .read(&Call { accept: METADATA, ..Call::get(path.clone()) })
        .await?
        .body;
    let mut managers = items(&object["metadata"]["managedFields"]);
    let applied =
        managers.clone().any(|entry| entry["manager"] == MANAGER && entry["operation"] == "Apply");
    let Some(index) = managers.position(|entry| entry["manager"] == MANAGER).filter(|_| !applied)
    else {
        return Ok(());
    };
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": target.id()},
        {"op": "test", "path": format!("/metadata/managedFields/{index}/manager"), "value": MANAGER},
        {"op": "replace", "path": format!("/metadata/managedFields/{index}/operation"), "value": "Apply"},
    ]);
    let call = Call {
        content_type: "application/json-patch+json",
        accept: METADATA,
        ..Call::write("PATCH", path, &patch)
    };
    // A failed test means that the object changed in between.
    let overtaken = |fault: Fault| {
        if fault.class == Class::Invalid {
            Fault { class: Class::Conflict, ..fault }
        } else {
            fault
        }
    };
    connection.transport.send(&call).await.map(drop).map_err(overtaken)
}
