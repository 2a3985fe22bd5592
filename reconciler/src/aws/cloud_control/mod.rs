//! Cloud Control, which reads and deletes the types that have no reader.

mod identifier;
mod schema;

use aws_sdk_cloudcontrol::Client;
use aws_sdk_cloudcontrol::operation::RequestId;
use aws_sdk_cloudcontrol::types::OperationStatus;
use quittance_ledger::Address;
use quittance_planner::evidence::cloud_control::{Clues, Description, Resolved, is_a_setting};
use serde_json::Value;

pub(super) use self::schema::Schemas;
use super::kinds::unsupported;
use super::reader::STACK_TAG;
use super::{OrFault, Region};
use crate::cloud::{Cause, Class, Fault, Marks, Phase, Receipt, Request, Sighting, Target, fact};

const MISSING: &[&str] = &["ResourceNotFoundException", "ResourceNotFound"];
/// Server errors, but a handler that still gives one after the SDK's retries always will.
const BROKEN_HANDLER: [&str; 2] = ["HandlerFailureException", "HandlerInternalFailureException"];

fn resolved(identifier: &str, properties: &Value) -> Resolved {
    let marks = Marks::read(Marks::TAGS, |key| tag(properties, key));
    Resolved::new(identifier, marks, tag(properties, STACK_TAG))
}

/// Types keep their tags in a list or a map, under a name that ends in `Tags`.
fn tag<'a>(properties: &'a Value, key: &str) -> Option<&'a str> {
    let holders = properties.as_object()?.iter().filter(|(name, _)| name.ends_with("Tags"));
    holders.into_iter().find_map(|(_, tags)| match tags.as_array() {
        Some(list) => list.iter().find(|tag| tag["Key"] == key)?["Value"].as_str(),
        None => tags[key].as_str(),
    })
}

impl Region<'_> {
    async fn properties(&self, kind: &str, identifier: &str) -> Result<Option<Value>, Fault> {
        let request = self.reads(Client::new).get_resource().type_name(kind).identifier(identifier);
        let found = match request.send().await.or_missing(MISSING) {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(None),
            Err(fault) if BROKEN_HANDLER.contains(&&*fault.cause.code) => {
                return Err(fault.reclassed(Class::Invalid));
            }
            Err(fault) => return Err(fault),
        };
        let properties = found.resource_description.and_then(|it| it.properties);
        let properties = properties.and_then(|text| serde_json::from_str(&text).ok());
        properties.map(Some).ok_or_else(|| Fault::incomplete("properties"))
    }

    /// Looks for the identifier of a resource that is thought to live. `None` proves nothing.
    pub(super) async fn resolve(
        &self,
        kind: &str,
        clues: &Clues<'_>,
    ) -> Result<Option<Resolved>, Fault> {
        if is_a_setting(kind, clues.id, &self.caller.account) {
            return Err(Fault::invalid("it is a setting of the whole account"));
        }
        let schema = self.schema(kind).await?;
        let mut refusal = None;
        for identifier in self.identifiers(kind, &schema, clues).await? {
            match self.properties(kind, &identifier).await {
                Ok(Some(properties)) => {
                    let description = Description {
                        identifier: &identifier,
                        properties: &properties,
                        identifier_parts: schema.parts(),
                        read_only: schema.read_only(),
                        clues,
                        account: &self.caller.account,
                        region: &self.name,
                    };
                    return Ok(Some(resolved(&identifier, &properties).described_by(&description)));
                }
                Ok(None) => {}
                // An identifier of the wrong form is refused, and the next may be right.
                Err(fault) if fault.class == Class::Invalid => refusal = Some(fault),
                Err(fault) => return Err(fault),
            }
        }
        refusal.map_or(Ok(None), Err)
    }

    /// Reads the target under the identifier that once resolved. `None` proves that it is gone.
    pub(super) async fn read_resolved(&self, target: &Target) -> Result<Option<Resolved>, Fault> {
        let identifier = fact::RESOLVED.of(target);
        let identifier =
            identifier.ok_or_else(|| Fault::invalid("Cloud Control never found it"))?;
        let properties = self.properties(&target.address.kind, identifier).await?;
        Ok(properties.map(|it| resolved(identifier, &it)))
    }

    /// Returns whatever has the identifier of a member that is gone, as far as that can be told.
    pub(super) async fn successor_of(&self, member: &Target) -> Result<Option<Sighting>, Fault> {
        let Address { kind, name, .. } = &member.address;
        let is_there = async {
            Ok::<_, Fault>(match fact::RESOLVED.of(member) {
                // Cloud Control goes on describing a cluster that has been deleted.
                _ if kind == "AWS::ECS::Cluster" => {
                    self.is_active_in_ecs(&self.arn("ecs", &format!("cluster/{name}"))).await?
                        == Some(true)
                }
                Some(_) => {
                    let found = self.read_resolved(member).await?;
                    found.is_some_and(|it| it.is_same_as(member) != Some(true))
                }
                None => self.resolve(kind, &Clues::only(name)).await?.is_some(),
            })
        };
        match is_there.await {
            Err(fault) if fault.is_lasting() => Ok(None),
            is_there => Ok(is_there?.then(|| Sighting::new(member.address.clone(), name, None))),
        }
    }

    /// Says how the target's latest deletion stands. Cloud Control forgets a request after a week.
    pub(super) async fn deletion_progress(&self, target: &Target) -> Result<(Phase, Cause), Fault> {
        let Some(token) = fact::DELETION_REQUEST.of(target) else {
            return Ok((Phase::Ready, Cause::default()));
        };
        let request = self.reads(Client::new).get_resource_request_status().request_token(token);
        let status = request.send().await.or_missing(&["RequestTokenNotFoundException"])?;
        let progress = status.and_then(|it| it.progress_event);
        Ok(match progress.as_ref().and_then(|it| Some((it, it.operation_status()?))) {
            Some((_, OperationStatus::Pending | OperationStatus::InProgress)) => {
                (Phase::Deleting, Cause::new("Cloud Control to delete it", ""))
            }
            Some((failure, OperationStatus::Failed)) => {
                let code = failure.error_code().map_or("", |code| code.as_str());
                (
                    Phase::DeleteFailed,
                    Cause::new(code, failure.status_message().unwrap_or_default()),
                )
            }
            _ => (Phase::Ready, Cause::default()),
        })
    }

    /// The deletion has no precondition, so the generated id or the mark is read once more first.
    pub(super) async fn send_to_cloud_control(
        &self,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        let (Request::Delete { .. }, Some(identifier)) = (request, fact::RESOLVED.of(target))
        else {
            return Err(unsupported(target, request));
        };
        if !self.read_resolved(target).await?.is_some_and(|now| now.may_be_deleted_as(target)) {
            let why = "it has gone or been replaced since it was last read";
            return Err(Fault::new(Class::Conflict, why, ""));
        }
        let delete = self.writes(Client::new).delete_resource().type_name(&target.address.kind);
        let accepted = delete.identifier(identifier).send().await.or_fault()?;
        let mut receipt = Receipt::with_request_id(accepted.request_id());
        let token = accepted.progress_event.and_then(|it| it.request_token);
        receipt.evidence.extend(token.map(|it| fact::DELETION_REQUEST.is(it)));
        Ok(receipt)
    }
}
