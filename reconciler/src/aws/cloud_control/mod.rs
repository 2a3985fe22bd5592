//! Cloud Control, which reads and deletes the types that have no reader.
//!
//! It answers "not found" for a wrong identifier too. So that only shows absence for an identifier
//! under which the resource was once found. Properties can hold secrets, and never leave this module.

mod identifier;
mod schema;

use aws_sdk_cloudcontrol::Client;
use aws_sdk_cloudcontrol::operation::RequestId;
use aws_sdk_cloudcontrol::types::OperationStatus;
use quittance_ledger::{Address, Evidence};
use serde_json::Value;

pub(super) use self::identifier::Clues;
pub(super) use self::schema::Schemas;
use super::kinds::unsupported;
use super::many::is_lasting;
use super::reader::STACK_TAG;
use super::{OrFault, Region};
use crate::cloud::{Cause, Class, Fault, Marks, Phase, Receipt, Request, Sighting, Target, fact};

const MISSING: &[&str] = &["ResourceNotFoundException", "ResourceNotFound"];
/// The services of types that start like these go on describing what has been deleted.
const LINGERING: [&str; 11] = [
    "AWS::Batch::JobDefinition",
    "AWS::EC2::CustomerGateway",
    "AWS::EC2::EC2Fleet",
    "AWS::EC2::NatGateway",
    "AWS::EC2::SpotFleet",
    "AWS::EC2::TransitGateway",
    "AWS::EC2::VPCEndpoint",
    "AWS::EC2::VPCPeeringConnection",
    "AWS::EC2::VPN",
    "AWS::ECS::",
    "AWS::KMS::",
];

/// These are settings of a whole region, which only look as if they had an id of their own.
const SETTINGS: [&str; 2] = ["AWS::ApiGateway::Account", "AWS::SES::VdmAttributes"];
/// These are server errors, but a type's handler that still gives one after the SDK's retries will
/// always do so.
const BROKEN_HANDLER: [&str; 2] = ["HandlerFailureException", "HandlerInternalFailureException"];

/// Says whether Cloud Control may still find a resource of this type once it has been deleted.
pub(super) fn lingers(kind: &str) -> bool {
    LINGERING.iter().any(|start| kind.starts_with(start))
}

/// Cloud Control has found a resource.
pub(super) struct Resolved {
    marks: Marks,
    facts: Evidence,
}

impl Resolved {
    fn new(identifier: &str, properties: &Value) -> Self {
        let marks = Marks::read(Marks::TAGS, |key| tag(properties, key));
        let facts = [
            Some(fact::RESOLVED.is(identifier)),
            (!marks.claim.is_empty()).then(|| fact::MARK.is(&marks.claim)),
            tag(properties, STACK_TAG).map(|stack| fact::TAGGED_STACK.is(stack)),
        ];
        Self { marks, facts: facts.into_iter().flatten().collect() }
    }

    /// Says whether this is still the resource that `target` was found as, and no namesake. Returns
    /// `None` if that had neither a generated id nor a mark to tell by.
    pub fn is_same_as(&self, target: &Target) -> Option<bool> {
        let then = if fact::RESOLVED.of(target).is_some() { &target.facts } else { &self.facts };
        let by_mark = || fact::MARK.of(then).map(|mark| mark == self.marks.claim);
        fact::GENERATED_ID.of(then).then_some(true).or_else(by_mark)
    }

    pub fn add_to(self, sighting: Sighting) -> Sighting {
        let marks = if self.marks.show_a_run() { self.marks } else { sighting.marks.clone() };
        Sighting { marks, ..sighting }.with(self.facts)
    }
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
        // A setting can still be read once its stack has gone, and others rely on it.
        if SETTINGS.contains(&kind) || clues.id == self.caller.account {
            return Err(Fault::invalid("it is a setting of the whole account"));
        }
        let schema = self.schema(kind).await?;
        let mut refusal = None;
        for identifier in self.identifiers(kind, &schema, clues).await? {
            match self.properties(kind, &identifier).await {
                Ok(Some(properties)) => {
                    let mut resolved = Resolved::new(&identifier, &properties);
                    let is_unique = self.is_generated(&schema, &identifier, &properties)
                        || clues.is_named_by_its_stack(&schema);
                    if is_unique && !identifier::is_a_nested_name(&identifier, &properties) {
                        resolved.facts.extend([fact::GENERATED_ID.set()]);
                    }
                    return Ok(Some(resolved));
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
        Ok(properties.map(|it| Resolved::new(identifier, &it)))
    }

    /// Returns whatever has the identifier of a member that is gone, as far as that can be told.
    pub(super) async fn successor_of(&self, member: &Target) -> Result<Option<Sighting>, Fault> {
        let Address { kind, name, .. } = &member.address;
        let is_there = async {
            Ok(match fact::RESOLVED.of(member) {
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
            Err(fault) if is_lasting(&fault) => Ok(None),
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
        let is_still_ours = |now: Resolved| {
            now.is_same_as(target) == Some(true)
                && fact::MARK.of(&now.facts).is_none_or(|it| Some(it) == fact::MARK.of(target))
        };
        if !self.read_resolved(target).await?.is_some_and(is_still_ours) {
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
