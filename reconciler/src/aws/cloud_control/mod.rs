//! Cloud Control, which reads and deletes what no row has found.

mod identifier;
mod schema;

use quittance_planner::evidence::cloud_control::{Clues, Description, Resolved};
use serde_json::Value;

pub(super) use self::schema::Schemas;
use super::client::{scope_of, text};
use super::rows::STACK_TAG;
use super::{OrFault, Region};
use crate::cloud::{Cause, Class, Fault, Marks, Phase, Receipt, Target, fact};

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
        let read =
            self.ask("cloud_control_read", [("Type", kind.into()), ("Id", identifier.into())]);
        let found = match read.await.or_missing(MISSING) {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(None),
            Err(fault) if BROKEN_HANDLER.contains(&&*fault.cause.code) => {
                return Err(fault.reclassed(Class::Invalid));
            }
            Err(fault) => return Err(fault),
        };
        let properties = text(&found).and_then(|text| serde_json::from_str(text).ok());
        properties.map(Some).ok_or_else(|| Fault::incomplete("properties"))
    }

    pub(super) async fn resolve_by_cloud_control(
        &self,
        kind: &str,
        clues: &Clues<'_>,
    ) -> Result<Option<Resolved>, Fault> {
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

    pub(super) async fn read_by_cloud_control(
        &self,
        target: &Target,
    ) -> Result<Option<Resolved>, Fault> {
        let identifier = fact::RESOLVED.of(target);
        let identifier =
            identifier.ok_or_else(|| Fault::invalid("Cloud Control never found it"))?;
        let properties = self.properties(&target.address.kind, identifier).await?;
        Ok(properties.map(|it| resolved(identifier, &it)))
    }

    /// Cloud Control forgets a request after a week.
    pub(super) async fn progress_in_cloud_control(
        &self,
        token: &str,
    ) -> Result<(Phase, Cause), Fault> {
        let progress = self.ask("cloud_control_progress", [("Id", token.into())]).await?;
        let [status, code, message] =
            ["status", "code", "message"].map(|it| progress[it].as_str().unwrap_or_default());
        Ok(match status {
            "PENDING" | "IN_PROGRESS" => {
                (Phase::Deleting, Cause::new("Cloud Control to delete it", ""))
            }
            "FAILED" => (Phase::DeleteFailed, Cause::new(code, message)),
            _ => (Phase::Ready, Cause::default()),
        })
    }

    /// The deletion has no precondition, so the generated id or the mark is read once more first.
    pub(super) async fn delete_by_cloud_control(
        &self,
        target: &Target,
        identifier: &str,
    ) -> Result<Receipt, Fault> {
        if !self.read_by_cloud_control(target).await?.is_some_and(|it| it.may_be_deleted_as(target))
        {
            let why = "it has gone or been replaced since it was last read";
            return Err(Fault::new(Class::Conflict, why, ""));
        }
        let scope =
            scope_of([("Type", target.address.kind.as_str().into()), ("Id", identifier.into())]);
        let delete = quittance_catalog::call("cloud_control_delete");
        let (mut receipt, token) = self.change(delete, &Value::Null, &scope).await?;
        receipt.evidence.extend(text(&token).map(|it| fact::DELETION_REQUEST.is(it)));
        Ok(receipt)
    }
}
