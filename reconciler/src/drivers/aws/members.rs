//! What a stack holds, what imports from it, and CloudFormation's record of members that are gone.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{Stack, StackEvent, StackResourceSummary, TemplateStage};
use quittance_ledger::{Proof, Tie, evidence, kind};
use serde::Deserialize;

use super::fault::OrMissing;
use super::readers::{self, reader};
use super::stack::{NO_SUCH_STACK, event_status, status};
use super::{Region, gather, time};
use crate::cloud::{
    Absence, Bond, Class, Fault, Phase, Presence, Relative, Sighting, Target, fact,
};
use crate::runfile::parse_template;
use crate::secrets::is_masked;

pub(super) const NO_READER: &str = "no reader covers its type";
const POLICIES: [&str; 4] = ["Delete", "Retain", "RetainExceptOnCreate", "Snapshot"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Policies {
    resources: Declarations,
}

type Declarations = BTreeMap<String, serde_json::Value>;

/// A member's `DeletionPolicy` and `UpdateReplacePolicy`. One that the template has dropped has none.
fn policies<'a>(kind: &str, id: &str, declared: Option<&'a Declarations>) -> [Option<&'a str>; 2] {
    let Some(declared) = declared else { return [Some(fact::UNKNOWN_POLICY); 2] };
    let Some(declaration) = declared.get(id) else { return [None; 2] };
    let stated = |key: &str| match &declaration[key] {
        serde_json::Value::Null => None,
        // A function such as `Ref` hides the value.
        policy => policy.as_str().filter(|it| POLICIES.contains(it)).or(Some(fact::UNKNOWN_POLICY)),
    };
    let in_cluster = !declaration["Properties"]["DBClusterIdentifier"].is_null();
    let default = match kind {
        "AWS::RDS::DBCluster" => "Snapshot",
        "AWS::RDS::DBInstance" if !in_cluster => "Snapshot",
        _ => "Delete",
    };
    [stated("DeletionPolicy").or(Some(default)), stated("UpdateReplacePolicy")]
}

impl Region<'_> {
    pub(super) async fn list_members(&self, arn: &str) -> Result<Vec<StackResourceSummary>, Fault> {
        let pages = self
            .reads(Client::new)
            .list_stack_resources()
            .stack_name(arn)
            .into_paginator()
            .items()
            .send();
        Ok(pages.try_collect().await.or_saying(NO_SUCH_STACK)?.unwrap_or_default())
    }

    pub(super) async fn stack_kin(&self, target: &Target) -> Result<Vec<Relative>, Fault> {
        let arn = target.id();
        let (stack, summaries) =
            futures::try_join!(self.describe_stack(arn), self.list_members(arn))?;
        let declared = if summaries.is_empty() {
            Some(BTreeMap::new())
        } else {
            self.declarations(arn).await?
        };
        let members =
            gather(summaries.iter().map(|summary| self.member(arn, summary, &declared))).await?;
        let mut kin = readers::related(Bond::Tied(Tie::Member), members.into_iter().flatten());
        if let Some(stack) = stack.filter(|stack| status(stack) != "DELETE_COMPLETE") {
            kin.extend(readers::related(Bond::User, self.importers(&stack).await?));
            return Ok(kin);
        }
        if let Some(paths) = target.fact(fact::SSM_PATHS) {
            kin.extend(readers::related(
                Bond::Tied(Tie::Named),
                readers::parameters_under(self, paths).await?,
            ));
        }
        kin.extend(readers::related(
            Bond::Successor,
            self.living_stack(&target.address.name).await?,
        ));
        Ok(kin)
    }

    /// Each resource as the template declares it, after transforms. `None` if it cannot be read.
    async fn declarations(&self, arn: &str) -> Result<Option<Declarations>, Fault> {
        let request = self
            .reads(Client::new)
            .get_template()
            .stack_name(arn)
            .template_stage(TemplateStage::Processed);
        let body = request
            .send()
            .await
            .or_saying(NO_SUCH_STACK)?
            .and_then(|template| template.template_body);
        Ok(body.and_then(|body| parse_template::<Policies>(&body)).map(|it| it.resources))
    }

    async fn member(
        &self,
        stack: &str,
        summary: &StackResourceSummary,
        declared: &Option<Declarations>,
    ) -> Result<Option<Sighting>, Fault> {
        let (Some(kind), Some(logical_id), Some(physical_id)) = (
            summary.resource_type(),
            summary.logical_resource_id(),
            summary.physical_resource_id().filter(|id| !id.is_empty()),
        ) else {
            return Ok(None);
        };
        // After a failure the id may be that of the stranger's thing which was in the way.
        let standing = !matches!(
            summary.resource_status().map(|it| it.as_str()),
            Some("DELETE_COMPLETE" | "CREATE_FAILED")
        );
        let read = match reader(kind) {
            _ if kind == kind::STACK && physical_id.starts_with("arn:") => {
                self.nested_stack(physical_id).await
            }
            Some(reader) if standing => reader.get(self, reader.name_of(physical_id)).await,
            _ => Ok(None),
        };
        let mut sighting = match read {
            Ok(Some(sighting)) => sighting,
            Ok(None) if reader(kind).is_none() => {
                self.unfenced(stack, kind, logical_id, physical_id, NO_READER)
            }
            Ok(None) => self.unfenced(
                stack,
                kind,
                logical_id,
                physical_id,
                "it could not be read while its stack lived",
            ),
            Err(fault) if fault.class == Class::Denied => {
                self.unfenced(stack, kind, logical_id, physical_id, "reading it was denied")
            }
            Err(fault) => return Err(fault),
        };
        let [policy, replace_policy] = policies(kind, logical_id, declared.as_ref());
        let reported = time(summary.last_updated_timestamp()).map(|it| it.0.to_string());
        let late = !readers::implicit_log_groups(kind, physical_id).is_empty();
        let facts = [
            (fact::STACK, Some(stack)),
            (fact::LOGICAL_ID, Some(logical_id)),
            (fact::DELETION_POLICY, policy),
            (fact::REPLACE_POLICY, replace_policy),
            (fact::REPORTED, reported.as_deref()),
            (fact::LATE_KIN, late.then_some("true")),
        ];
        sighting
            .facts
            .extend(evidence(facts.into_iter().filter_map(|(name, value)| Some((name, value?)))));
        Ok(Some(sighting))
    }

    /// Even a deleted one, since its own members must still be judged.
    async fn nested_stack(&self, arn: &str) -> Result<Option<Sighting>, Fault> {
        match self.describe_stack(arn).await? {
            Some(stack) => self.sight_stack(&stack).await.map(Some),
            None => Ok(None),
        }
    }

    /// A member that is known only by what CloudFormation says of it.
    pub(super) fn unfenced(
        &self,
        stack: &str,
        kind: &str,
        logical_id: &str,
        physical_id: &str,
        why: &str,
    ) -> Sighting {
        let address = reader(kind).map_or_else(
            || self.address(kind, physical_id),
            |it| it.address(self, it.name_of(physical_id)),
        );
        Sighting {
            facts: evidence([
                (fact::STACK, stack),
                (fact::LOGICAL_ID, logical_id),
                (fact::UNFENCED, why),
            ]),
            ..Sighting::new(address, format!("{stack}#{logical_id}#{physical_id}"), None)
        }
    }

    async fn importers(&self, stack: &Stack) -> Result<Vec<Sighting>, Fault> {
        let exports = stack.outputs().iter().filter_map(|output| output.export_name());
        let names = gather(exports.map(|export| async move {
            let pages = self
                .reads(Client::new)
                .list_imports()
                .export_name(export)
                .into_paginator()
                .items()
                .send();
            Ok(pages
                .try_collect()
                .await
                .or_saying("is not imported by any stack")?
                .unwrap_or_default())
        }));
        let names: std::collections::BTreeSet<_> = names.await?.into_iter().flatten().collect();
        Ok(gather(names.iter().map(|name| self.living_stack(name)))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    pub(super) async fn unfenced_presence(
        &self,
        targets: &[Target],
    ) -> Result<Vec<Presence>, Fault> {
        let events = match targets[0].fact(fact::STACK) {
            Some(stack) => self.events(stack, |_| false).await?,
            None => Some(Vec::new()),
        };
        let events = events.as_deref();
        gather(targets.iter().map(|target| async move {
            if let Some(reader) =
                reader(&target.address.kind).filter(|_| !is_masked(&target.address.name))
            {
                match reader.get(self, &target.address.name).await? {
                    None => return Ok(Presence::read(None)),
                    // CloudFormation calls a key deleted once that is scheduled.
                    Some(it) if it.phase == Phase::Doomed => {
                        return Ok(Presence::read(Some(Sighting {
                            identity: target.id().into(),
                            ..it
                        })));
                    }
                    Some(_) => {}
                }
            }
            let events = events
                .ok_or_else(|| Fault::invalid("CloudFormation no longer has its stack's events"))?;
            Ok(match deletion_of(events, target) {
                Some(event) => Presence::Absent(Absence {
                    ended: time(event.timestamp()),
                    ..Absence::by(Proof::StackEvent)
                }),
                None => Presence::read(Some(Sighting::new(
                    target.address.clone(),
                    target.id(),
                    target.created,
                ))),
            })
        }))
        .await
    }

    /// Whether the stack that made `target` reports having deleted it.
    pub(super) async fn reported_deleted(&self, target: &Target) -> Result<bool, Fault> {
        let Some(stack) = target.fact(fact::STACK) else { return Ok(false) };
        Ok(self
            .events(stack, |_| false)
            .await?
            .is_some_and(|events| deletion_of(&events, target).is_some()))
    }
}

/// The member's newest event, if that is its deletion. An update can give a logical id a second resource.
fn deletion_of<'a>(events: &'a [StackEvent], member: &Target) -> Option<&'a StackEvent> {
    let name = &member.address.name;
    let about_it = |event: &&StackEvent| {
        let physical_id = event.physical_resource_id().unwrap_or_default();
        let same = physical_id.is_empty() || physical_id.ends_with(name) || is_masked(name);
        event.logical_resource_id() == member.fact(fact::LOGICAL_ID) && same
    };
    events.iter().find(about_it).filter(|event| event_status(event) == "DELETE_COMPLETE")
}
