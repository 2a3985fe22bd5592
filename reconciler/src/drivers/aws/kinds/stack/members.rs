//! What a stack holds, what imports from it, and CloudFormation's record of members that are gone.

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{Stack, StackEvent, StackResourceSummary, TemplateStage};
use quittance_ledger::{Proof, kind};
use quittance_planner::fact::Millis;
use quittance_planner::kinds::stack::SSM_PATHS;
use quittance_planner::masks::is_masked;

use super::{Declarations, NO_SUCH_STACK, event_status, status};
use crate::cloud::{
    Absence, Class, Fault, Phase, Presence, Relation, Relative, Sighting, Target, fact,
};
use crate::drivers::aws::kinds::ssm_parameter::parameters_under;
use crate::drivers::aws::{OrFault, Region, gather, time};

pub const NO_READER: &str = "no reader covers its type";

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

    pub(super) async fn stack_relatives(&self, target: &Target) -> Result<Vec<Relative>, Fault> {
        let arn = target.id();
        let (stack, summaries) =
            futures::try_join!(self.describe_stack(arn), self.list_members(arn))?;
        let declared = if summaries.is_empty() {
            Declarations::default()
        } else {
            self.declarations(arn).await?
        };
        let members =
            gather(summaries.iter().map(|summary| self.member(arn, summary, &declared))).await?;
        let mut relatives = Relation::Member.of(members.into_iter().flatten());
        if let Some(stack) = stack.filter(|stack| status(stack) != "DELETE_COMPLETE") {
            relatives.extend(Relation::User.of(self.importers(&stack).await?));
            return Ok(relatives);
        }
        let paths = Vec::from_iter(SSM_PATHS.of(target));
        relatives.extend(Relation::NamedAfter.of(parameters_under(self, &paths).await?));
        relatives.extend(Relation::SameName.of(self.living_stack(&target.address.name).await?));
        Ok(relatives)
    }

    /// Reads the stack's template as it is after transforms.
    async fn declarations(&self, arn: &str) -> Result<Declarations, Fault> {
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
        Ok(body.as_deref().map(Declarations::parse).unwrap_or_default())
    }

    async fn member(
        &self,
        stack: &str,
        summary: &StackResourceSummary,
        declared: &Declarations,
    ) -> Result<Option<Sighting>, Fault> {
        let (Some(kind), Some(logical_id), Some(physical_id)) = (
            summary.resource_type(),
            summary.logical_resource_id(),
            summary.physical_resource_id().filter(|id| !id.is_empty()),
        ) else {
            return Ok(None);
        };
        // After a failed creation, the id may be that of a stranger's resource with the same name.
        let standing = !matches!(
            summary.resource_status().map(|it| it.as_str()),
            Some("DELETE_COMPLETE" | "CREATE_FAILED")
        );
        let reader = self.aws.registry.reader(kind);
        let read = match reader {
            _ if kind == kind::STACK && physical_id.starts_with("arn:") => {
                self.nested_stack(physical_id).await
            }
            Some(reader) if standing => reader.get(self, reader.name_of(physical_id)).await,
            _ => Ok(None),
        };
        let unidentified = |why| self.unidentified(stack, kind, logical_id, physical_id, why);
        let sighting = match read {
            Ok(Some(sighting)) => sighting,
            Ok(None) if reader.is_none() => unidentified(NO_READER),
            Ok(None) => unidentified("it could not be read while its stack lived"),
            Err(fault) if fault.class == Class::Denied => unidentified("reading it was denied"),
            Err(fault) => return Err(fault),
        };
        let has_log_groups = reader.is_some_and(|it| !it.log_groups(physical_id).is_empty());
        let facts = [
            Some(fact::STACK.is(stack)),
            Some(fact::LOGICAL_ID.is(logical_id)),
            declared.deletion_policy(logical_id, kind).map(|it| fact::DELETION_POLICY.is(it)),
            declared.replace_policy(logical_id).map(|it| fact::REPLACE_POLICY.is(it)),
            time(summary.last_updated_timestamp()).map(|it| fact::REPORTED.is(Millis(it))),
            has_log_groups.then(|| fact::LATE_RELATIVES.set()),
        ];
        Ok(Some(sighting.with(facts.into_iter().flatten())))
    }

    /// Reads a nested stack even if it is deleted, since its own members must still be judged.
    async fn nested_stack(&self, arn: &str) -> Result<Option<Sighting>, Fault> {
        match self.describe_stack(arn).await? {
            Some(stack) => self.sight_stack(&stack).await.map(Some),
            None => Ok(None),
        }
    }

    /// Makes the sighting of a member that is known only by what CloudFormation says of it.
    pub fn unidentified(
        &self,
        stack: &str,
        kind: &str,
        logical_id: &str,
        physical_id: &str,
        why: &str,
    ) -> Sighting {
        let address = self.aws.registry.reader(kind).map_or_else(
            || self.address(kind, physical_id),
            |it| it.address(self, it.name_of(physical_id)),
        );
        Sighting::new(address, format!("{stack}#{logical_id}#{physical_id}"), None).with([
            fact::STACK.is(stack),
            fact::LOGICAL_ID.is(logical_id),
            fact::UNIDENTIFIED.is(why),
        ])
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

    pub async fn unidentified_presence(&self, targets: &[Target]) -> Result<Vec<Presence>, Fault> {
        let events = match fact::STACK.of(&targets[0]) {
            Some(stack) => self.events(stack, |_| false).await?,
            None => Some(Vec::new()),
        };
        let events = events.as_deref();
        gather(targets.iter().map(|target| async move {
            if let Some(reader) = self
                .aws
                .registry
                .reader(&target.address.kind)
                .filter(|_| !is_masked(&target.address.name))
            {
                match reader.get(self, &target.address.name).await? {
                    None => return Ok(Presence::read(None)),
                    // CloudFormation reports a key as deleted as soon as its deletion is scheduled.
                    Some(it) if it.phase == Phase::DeletionScheduled => {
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

    /// Says whether the stack that made `target` reports having deleted it.
    pub async fn reported_deleted(&self, target: &Target) -> Result<bool, Fault> {
        let Some(stack) = fact::STACK.of(target) else { return Ok(false) };
        Ok(self
            .events(stack, |_| false)
            .await?
            .is_some_and(|events| deletion_of(&events, target).is_some()))
    }
}

/// Returns the member's newest event, if that is its deletion. The physical id is compared too,
/// since an update can give a logical id a second resource.
fn deletion_of<'a>(events: &'a [StackEvent], member: &Target) -> Option<&'a StackEvent> {
    let name = &member.address.name;
    let about_it = |event: &&StackEvent| {
        let physical_id = event.physical_resource_id().unwrap_or_default();
        let same = physical_id.is_empty() || physical_id.ends_with(name) || is_masked(name);
        event.logical_resource_id() == fact::LOGICAL_ID.of(member) && same
    };
    events.iter().find(about_it).filter(|event| event_status(event) == "DELETE_COMPLETE")
}
