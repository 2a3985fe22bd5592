//! What a stack holds, and what imports from it.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{Stack, StackResourceSummary, TemplateStage};
use quittance_ledger::fact::{Millis, Policy, Text};
use quittance_ledger::{Evidence, evidence, kind};
use quittance_planner::world::calls::LOGS_TO;
use quittance_planner::world::stack::{IMPORTS, SSM_PATHS};

use super::roster::{Entry, Whereabouts};
use super::{NO_SUCH_STACK, status};
use crate::aws::kinds::change_set::given;
use crate::aws::{OrFault, Region, each, gather, rows};
use crate::cloud::{Fault, Relation, Relative, Sighting, Target, fact};
use crate::runfile::Declarations;
use quittance_planner::evidence::cloud_control::{Clues, SETTINGS};

/// A row's fact, for the log group that the resource is set to write to.
const LOG_GROUP: Text = Text("log_group");

struct Context<'a> {
    stack: &'a str,
    declared: Declarations,
    /// The value of a `Ref` to each member and parameter.
    references: Evidence,
}

impl Region<'_> {
    pub(super) async fn list_members(&self, arn: &str) -> Result<Vec<StackResourceSummary>, Fault> {
        let pages = self
            .reads::<Client>()
            .list_stack_resources()
            .stack_name(arn)
            .into_paginator()
            .items()
            .send();
        Ok(pages.try_collect().await.or_saying(NO_SUCH_STACK)?.unwrap_or_default())
    }

    pub(super) async fn stack_relatives(&self, target: &Target) -> Result<Vec<Relative>, Fault> {
        let arn = target.id();
        let stack = self.describe_stack(arn).await?;
        let roster = match &stack {
            Some(stack) => self.roster(stack).await?,
            None => Vec::new(),
        };
        let declared = if roster.is_empty() {
            Declarations::default()
        } else {
            self.declarations(arn).await?
        };
        let parameters = stack.iter().flat_map(Stack::parameters);
        let parameters = parameters
            .filter_map(|it| it.parameter_key().zip(it.resolved_value().or(it.parameter_value())));
        let ids = roster.iter().rev().map(|it| (&*it.logical_id, &*it.physical_id));
        let context = Context { stack: arn, declared, references: evidence(parameters.chain(ids)) };
        let reads = each(&roster, |entry| self.read_member(&context, entry)).await;
        let members =
            roster.iter().zip(reads).map(|(entry, read)| self.member(&context, entry, read));
        let mut relatives = Relation::Member.of(members.collect::<Result<Vec<_>, _>>()?);
        if let Some(stack) = stack.filter(|stack| status(stack) != "DELETE_COMPLETE") {
            relatives.extend(Relation::User.of(self.importers(&stack).await?));
            return Ok(relatives);
        }
        let paths = Vec::from_iter(SSM_PATHS.of(target));
        relatives.extend(Relation::NamedAfter.of(self.parameters_under(&paths).await?));
        relatives.extend(Relation::SameName.of(self.living_stack(&target.address.name).await?));
        Ok(relatives)
    }

    async fn declarations(&self, arn: &str) -> Result<Declarations, Fault> {
        Ok(self.template_of(arn).await?.as_deref().map(Declarations::parse).unwrap_or_default())
    }

    /// Reads the stack's template as it is after transforms.
    pub async fn template_of(&self, stack: &str) -> Result<Option<String>, Fault> {
        let request = self.reads::<Client>().get_template().stack_name(stack);
        let reply = request.template_stage(TemplateStage::Processed).send().await;
        Ok(reply.or_saying(NO_SUCH_STACK)?.and_then(|template| template.template_body))
    }

    pub async fn parameters_of(&self, stack: &str) -> Result<Evidence, Fault> {
        Ok(self.describe_stack(stack).await?.map(|it| given(it.parameters())).unwrap_or_default())
    }

    async fn read_member(&self, context: &Context<'_>, entry: &Entry) -> Result<Sighting, Fault> {
        let Entry { kind, logical_id, physical_id, .. } = entry;
        let read = match rows::certain(kind) {
            _ if kind == kind::STACK && physical_id.starts_with("arn:") => {
                self.nested_stack(physical_id).await?
            }
            _ if entry.whereabouts == Whereabouts::Gone => None,
            Some(row) => self.get(row, &self.member_address(entry).name).await?,
            None => {
                let declared = context.declared.properties(logical_id, &context.references);
                let declared =
                    declared.filter(|_| entry.is_current).map(|it| (logical_id.as_str(), it));
                let clues = Clues { id: physical_id, declared };
                return Ok(match self.identify(kind, &clues).await? {
                    Some(member) => member.with([fact::PHYSICAL_ID.is(physical_id)]),
                    None => self.member_without_a_row(context.stack, entry, &clues).await,
                });
            }
        };
        Ok(read.unwrap_or_else(|| {
            self.unidentified(context.stack, entry, "it could not be read while its stack lived")
        }))
    }

    /// Returns `None` if no checked row finds the member, which shows nothing about it.
    async fn identify(&self, kind: &str, clues: &Clues<'_>) -> Result<Option<Sighting>, Fault> {
        let (row, declared) = (quittance_catalog::checked(kind), clues.declared.as_ref());
        let name = row.and_then(|row| row.name_of_member(clues.id, declared.map(|it| &it.1)));
        let Some((row, name)) = row.zip(name) else { return Ok(None) };
        self.get(row, &name)
            .await
            .or_else(|fault| if fault.is_lasting() { Ok(None) } else { Err(fault) })
    }

    /// A member that can never be read does not hold back its stack, whose report then counts.
    fn member(
        &self,
        context: &Context,
        entry: &Entry,
        read: Result<Sighting, Fault>,
    ) -> Result<Sighting, Fault> {
        let (Context { stack, declared, .. }, Entry { kind, logical_id, physical_id, .. }) =
            (context, entry);
        let sighting = match read {
            Ok(sighting) => sighting,
            Err(fault) if fault.is_lasting() => self.unidentified(
                stack,
                entry,
                &format!("it cannot be read ({})", fault.in_brief()),
            ),
            Err(mut fault) => {
                fault.cause.code += &format!(", for the member {kind} {physical_id}");
                return Err(fault);
            }
        };
        let stated = declared.deletion_policy(logical_id, kind).filter(|_| entry.is_current);
        let policy = match entry.whereabouts {
            Whereabouts::LeftBehind | Whereabouts::Moved => {
                stated.filter(|it| it.retains()).or(Some(Policy::Retain))
            }
            Whereabouts::Held | Whereabouts::Gone => stated,
        };
        let has_log_groups =
            quittance_catalog::traits(kind).is_some_and(|it| !it.log_groups.is_empty());
        let is_its_usual_group = |group: &str| {
            let traits = quittance_catalog::traits(kind).into_iter();
            traits.flat_map(|it| it.log_groups_of(&sighting.address.name)).any(|it| it == group)
        };
        let facts = [
            Some(fact::STACK.is(*stack)),
            Some(fact::LOGICAL_ID.is(logical_id)),
            policy.map(|it| fact::DELETION_POLICY.is(it)),
            declared.replace_policy(logical_id).map(|it| fact::REPLACE_POLICY.is(it)),
            entry.reported.map(|it| fact::REPORTED.is(Millis(it))),
            entry.is_imported.then(|| fact::IMPORTED.set()),
            (entry.whereabouts == Whereabouts::Moved).then(|| fact::MOVED.set()),
            (entry.whereabouts == Whereabouts::LeftBehind && stated.is_none())
                .then(|| fact::FORMER.set()),
            (policy.is_some_and(Policy::retains) && declared.is_named_by(logical_id, &SETTINGS))
                .then(|| fact::SERVES_THE_ACCOUNT.set()),
            has_log_groups.then(|| fact::LATE_RELATIVES.set()),
            LOG_GROUP.of(&sighting).filter(|it| !is_its_usual_group(it)).map(|it| LOGS_TO.is([it])),
        ];
        Ok(sighting.with(facts.into_iter().flatten()))
    }

    /// Reads a nested stack even if it is deleted, since its own members must still be judged.
    async fn nested_stack(&self, arn: &str) -> Result<Option<Sighting>, Fault> {
        match self.describe_stack(arn).await? {
            Some(stack) => self.sight_stack(&stack).await.map(Some),
            None => Ok(None),
        }
    }

    async fn importers(&self, stack: &Stack) -> Result<Vec<Sighting>, Fault> {
        let exports = stack
            .outputs()
            .iter()
            .filter_map(|output| output.output_key().zip(output.export_name()));
        let imports = gather(exports.map(|(output, export)| async move {
            let pages = self
                .reads::<Client>()
                .list_imports()
                .export_name(export)
                .into_paginator()
                .items()
                .send();
            let names = pages.try_collect().await.or_saying("is not imported by any stack")?;
            Ok((output, names.unwrap_or_default()))
        }));
        let mut importers = BTreeMap::<_, Vec<_>>::new();
        for (output, names) in imports.await? {
            names.into_iter().for_each(|name| importers.entry(name).or_default().push(output));
        }
        let importers = gather(importers.iter().map(|(name, outputs)| async move {
            Ok(self
                .living_stack(name)
                .await?
                .map(|it| it.with([IMPORTS.is(outputs.iter().copied())])))
        }));
        Ok(importers.await?.into_iter().flatten().collect())
    }
}
