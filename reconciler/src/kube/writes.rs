//! Creates and deletes. A deletion only acts on the object with the expected UID.

use std::sync::Arc;

use kube::core::params::{DeleteParams, Patch, PatchParams, Preconditions};
use quittance_ledger::{Evidence, evidence};
use quittance_planner::kinds::job;
use quittance_planner::world::object::{MANIFEST_DIGEST, Role};
use serde_json::Value;

use super::connection::Connection;
use super::discovery::Api;
use super::transport::{Call, JSON, Reply};
use super::updates::Update;
use super::waiting::can_end;
use super::{Cluster, MANAGER};
use crate::cloud::{Class, Fault, Intent, Marks, Receipt, Request, Symptom, Target, fact};

/// No object has this version. The server ignores it when an apply or a PUT creates the object, and
/// otherwise answers 409, so such a request cannot land on a stranger's object.
pub(crate) const NO_SUCH_VERSION: &str = "1";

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
        let api = served(&connection, target, version).await?;
        match request {
            Request::Create { body, marks } => {
                let body = marked(target, body, marks);
                let receipt = self.create(&connection, &api, target, &body).await?;
                Ok(Receipt { made: receipt.made.filter(|_| marks.show_a_run()), ..receipt })
            }
            Request::Update { body, marks, takes_over, .. } => {
                let update = Update {
                    connection: &connection,
                    api: &api,
                    target,
                    body: marked(target, body, marks),
                };
                Ok(receipt(&update.send(*takes_over).await?))
            }
            Request::Delete { .. } => delete(&connection, &api, target).await,
            other => Err(Fault::invalid(format!("no driver can {} {address}", other.operation()))),
        }
    }

    async fn create(
        &self,
        connection: &Arc<Connection>,
        api: &Api,
        target: &Target,
        body: &Value,
    ) -> Result<Receipt, Fault> {
        let namespace = target.address.namespace();
        if can_end(&api.kind) {
            self.watches.start(connection, api, namespace);
            self.watches.await_start(&api.kind, namespace).await;
        }
        // In an environment, the first change is a single write if the fields were applied.
        // An extension's own server may not heed the precondition that makes that safe.
        let is_revisable = body["metadata"]["annotations"][MANIFEST_DIGEST].is_string();
        let call = match is_revisable && !api.is_custom() {
            true => creating_apply(api, target, body.clone())?,
            false => post(api, target, body, "")?,
        };
        let call = call.accepting(api.enough_for_a_sighting());
        let reply = connection.transport.send(&call).await.map_err(with_namespace_advice)?;
        let made = Some(self.sight(api, &reply.body)).filter(|it| !it.identity.is_empty());
        let made = made.ok_or_else(|| Fault::incomplete("UID"))?;
        Ok(Receipt { made: Some(made.into()), ..receipt(&reply) })
    }
}

pub(crate) async fn served(
    connection: &Connection,
    target: &Target,
    version: Option<&str>,
) -> Result<Api, Fault> {
    let api = connection.api(&target.address.kind, version).await?;
    api.ok_or_else(|| Fault::new(Class::Conflict, "the cluster does not serve its kind", ""))
}

/// kube-core's parameters for a create have no field validation.
pub(crate) fn post(api: &Api, target: &Target, body: &Value, more: &str) -> Result<Call, Fault> {
    let path = api.requests(target.address.namespace()).url_path;
    let post =
        http::Request::post(format!("{path}?fieldManager={MANAGER}&fieldValidation=Strict{more}"));
    Ok(Call::new(post.body(body.to_string().into()))?.with_content_type(JSON))
}

pub(crate) fn apply_params() -> PatchParams {
    PatchParams::apply(MANAGER).force().validation_strict()
}

/// The only thing that such a request can find missing is the namespace.
fn creating_apply(api: &Api, target: &Target, mut body: Value) -> Result<Call, Fault> {
    body["metadata"]["resourceVersion"] = NO_SUCH_VERSION.into();
    let call = patch(api, target, &apply_params(), Patch::Apply(body))?;
    Ok(call.about(target.address.namespace().unwrap_or_default()))
}

async fn delete(connection: &Connection, api: &Api, target: &Target) -> Result<Receipt, Fault> {
    let (address, name) = (&target.address, target.address.local_name());
    // In the foreground, a controller stays until its pods are gone. An operator would fight that,
    // so other kinds are deleted in the background.
    let is_controller = Role::of(&address.kind) == Role::Workload && address.kind != "Pod";
    let params =
        if is_controller { DeleteParams::foreground() } else { DeleteParams::background() };
    let params = params
        .preconditions(Preconditions { uid: Some(target.id().into()), resource_version: None });
    let call = Call::new(api.requests(address.namespace()).delete(name, &params))?.about(name);
    match connection.transport.send(&call).await {
        Err(fault) if fault.shows(Symptom::NoSuchObject) => {
            Ok(Receipt::with_request_id(fault.request_id.as_deref()))
        }
        reply => Ok(receipt(&reply?)),
    }
}

pub(crate) fn patch(
    api: &Api,
    target: &Target,
    params: &PatchParams,
    patch: Patch<Value>,
) -> Result<Call, Fault> {
    let (namespace, name) = (target.address.namespace(), target.address.local_name());
    Ok(Call::new(api.requests(namespace).patch(name, params, &patch))?.about(name))
}

fn receipt(reply: &Reply) -> Receipt {
    let mut receipt = Receipt::with_request_id(reply.audit_id.as_deref());
    if !reply.warnings.is_empty() {
        receipt.evidence.extend([fact::WARNING.is(reply.warnings.join("; "))]);
    }
    receipt
}

/// Adds advice to the fault for a missing namespace. Preflight cannot catch that mistake, since any
/// earlier step may create the namespace.
fn with_namespace_advice(mut fault: Fault) -> Fault {
    if fault.shows(Symptom::NoSuchObject) && fault.cause.message.starts_with("namespaces ") {
        fault.cause.message += "; add a Namespace to the manifests, or name one that exists";
    }
    fault
}

/// A Job or ReplicationController with no labels gets its template's. Marks would prevent that.
pub(crate) fn default_labels(kind: &str, object: &Value) -> Evidence {
    let has_none = object["metadata"]["labels"].as_object().is_none_or(|it| it.is_empty());
    let inherits = has_none && [job::KIND, "ReplicationController"].contains(&kind);
    let labels = object["spec"]["template"]["metadata"]["labels"].as_object().filter(|_| inherits);
    evidence(labels.into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_str()?))))
}

pub(crate) fn marked(target: &Target, body: &Value, marks: &Marks) -> Value {
    let mut body = body.clone();
    body["metadata"]["namespace"] = target.address.namespace().into();
    for (label, value) in default_labels(&target.address.kind, &body) {
        body["metadata"]["labels"][label] = value.into();
    }
    for (label, value) in marks.pairs(Marks::LABELS).into_iter().filter(|_| marks.show_a_run()) {
        body["metadata"]["labels"][label] = value.into();
    }
    body
}
