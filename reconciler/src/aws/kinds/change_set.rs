//! Change sets: the only way in which a stack is created or updated.

use async_trait::async_trait;
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::operation::RequestId;
use aws_sdk_cloudformation::operation::describe_change_set::DescribeChangeSetOutput;
use aws_sdk_cloudformation::types::{
    Capability, ChangeSetType, Parameter, ResourceChange, Tag, TemplateStage,
};
use quittance_ledger::{Address, Change, Evidence, evidence, fact, kind};
use quittance_planner::world::stack::{CHANGE_SET_START, NOTIFIES, NamedChangeSet};
use quittance_planner::world::{ChangeSetPhase, ChangeSetView, StackWork, Template};

use super::stack::{NO_SUCH_STACK, Stacks};
use super::{Driver, unsupported};
use crate::aws::attachments::{Deployment, can_attach};
use crate::aws::{OrFault, Region};
use crate::cloud::{Cause, Class, Fault, Marks, Presence, Receipt, Request, Sighting, Target};

/// A change set that fails with one of these messages found the stack already as wanted.
const NO_CHANGES: [&str; 2] = ["didn't contain changes", "No updates are to be performed"];

/// Each nested stack's logical id, with the ARN of its own change set.
type Nested = Vec<(String, String)>;

impl Region<'_> {
    pub(super) async fn prepare(
        &self,
        client: Client,
        target: &Target,
        work: &StackWork,
        name: &str,
        creates: bool,
        marks: &Marks,
    ) -> Result<Receipt, Fault> {
        let tags = work
            .tags
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .chain(marks.pairs(Marks::TAGS));
        let parameter = |(key, value): (&String, &String)| {
            Parameter::builder().parameter_key(key).parameter_value(value).build()
        };
        let request = client
            .create_change_set()
            .stack_name(if creates { &target.address.name } else { target.id() })
            .change_set_name(name)
            .client_token(name)
            .change_set_type(if creates { ChangeSetType::Create } else { ChangeSetType::Update })
            .set_role_arn(work.execution_role.clone())
            .set_include_nested_stacks((work.reviewed || !creates).then_some(true))
            // Only an empty list takes the old ones off, and those may be someone else's.
            .set_notification_arns(
                Some(work.notification_arns.clone())
                    .filter(|it| !it.is_empty() || NOTIFIES.of(target)),
            )
            .set_parameters(
                (!work.parameters.is_empty())
                    .then(|| work.parameters.iter().map(parameter).collect()),
            )
            .set_capabilities(
                (!work.capabilities.is_empty())
                    .then(|| work.capabilities.iter().map(|it| Capability::from(&**it)).collect()),
            )
            .set_tags(Some(
                tags.map(|(key, value)| Tag::builder().key(key).value(value).build()).collect(),
            ));
        let request = match &work.template {
            Template::Inline(body) => request.template_body(body),
            Template::Published(path) => request.template_url(self.object_url(path)?),
            Template::Staged(object) => {
                request.template_url(self.object_url(&object.address.name)?)
            }
        };
        let prepared = request.send().await.or_fault()?;
        let ids = [
            (fact::REQUEST_ID.0, prepared.request_id()),
            (fact::CHANGE_SET.0, prepared.id()),
            ("stack", prepared.stack_id()),
        ];
        Ok(Receipt {
            evidence: evidence(ids.into_iter().filter_map(|(name, id)| Some((name, id?)))),
            made: None,
        })
    }

    pub(super) async fn execute(
        &self,
        target: &Target,
        arn: &str,
        token: &str,
    ) -> Result<Receipt, Fault> {
        self.change_stack(&target.facts, |client| async move {
            let request =
                client.execute_change_set().change_set_name(arn).client_request_token(token);
            Ok(Receipt::with_request_id(request.send().await.or_fault()?.request_id()))
        })
        .await
    }

    /// Reads a change set and then its stack, so that the stack's state is never the older one.
    pub async fn change_set(
        &self,
        stack: &Target,
        id: &str,
    ) -> Result<(Option<ChangeSetView>, Presence), Fault> {
        let described = self.describe_change_set(id, Some(&stack.address.name)).await?;
        let view = match described {
            Some((view, nested)) => Some(self.with_details(view, nested).await?),
            None => None,
        };
        if let Some(view) = &view {
            let name = id.split('/').nth(1).unwrap_or(id);
            let expected = [
                (&view.arn, format!("changeSet/{name}/")),
                (&view.stack_arn, format!("stack/{}/", stack.address.name)),
            ];
            if let Some((arn, _)) = expected
                .iter()
                .find(|(arn, start)| !arn.starts_with(&self.arn("cloudformation", start)))
            {
                return Err(Fault::new(
                    Class::Invalid,
                    format!("{arn} is not in the expected account, region or name"),
                    "",
                ));
            }
        }
        Ok((view, Stacks.presence(self, stack).await?))
    }

    /// Adds what takes further calls: the changes within nested stacks, or the cause of a failure.
    async fn with_details(
        &self,
        mut view: ChangeSetView,
        mut nested: Nested,
    ) -> Result<ChangeSetView, Fault> {
        view.attachments = self.attachments_of(&view).await?;
        while let Some((path, arn)) =
            nested.pop().filter(|_| view.phase == ChangeSetPhase::Available)
        {
            let described = self.describe_change_set(&arn, None).await?;
            let (inner, deeper) =
                described.ok_or_else(|| Fault::incomplete("nested change set"))?;
            let within = |id: &str| format!("{path}/{id}");
            let changes = inner.changes.into_iter();
            view.changes
                .extend(changes.map(|it| Change { logical_id: within(&it.logical_id), ..it }));
            view.policy_actions
                .extend(inner.policy_actions.into_iter().map(|(id, action)| (within(&id), action)));
            view.unexplained.extend(inner.unexplained.iter().map(|id| within(id)));
            nested.extend(deeper.into_iter().map(|(id, arn)| (within(&id), arn)));
        }
        if view.phase == ChangeSetPhase::Unusable {
            let findings = self.validation_errors(&view.arn).await;
            let findings = findings
                .unwrap_or_else(|fault| vec![format!("its events cannot be read: {fault}")]);
            findings.iter().for_each(|it| view.reason.message += &format!("; {it}"));
        }
        Ok(view)
    }

    /// Reads a change set that a command is about to execute, without its nested stacks.
    pub async fn change_set_alone(
        &self,
        id: &str,
        stack: Option<&str>,
    ) -> Result<Option<ChangeSetView>, Fault> {
        let Some((view, _)) = self.describe_change_set(id, stack).await? else { return Ok(None) };
        Ok(Some(ChangeSetView { attachments: self.attachments_of(&view).await?, ..view }))
    }

    /// Lists what the members that it makes or changes would change outside their stack.
    async fn attachments_of(&self, view: &ChangeSetView) -> Result<Vec<Address>, Fault> {
        let is_attached = |it: &&Change| can_attach(&it.resource_type) && it.action != "Remove";
        let members = Vec::from_iter(view.changes.iter().filter(is_attached));
        if members.is_empty() || view.phase != ChangeSetPhase::Available {
            return Ok(Vec::new());
        }
        let client = self.reads::<Client>();
        let described = client.describe_change_set().change_set_name(&view.arn);
        let described = described.send().await.or_fault()?;
        let template = client.get_template().change_set_name(&view.arn);
        let template = template.template_stage(TemplateStage::Processed).send().await.or_fault()?;
        self.attachments(Deployment {
            name: described.stack_name().unwrap_or_default(),
            template: template.template_body().unwrap_or_default(),
            parameters: given(described.parameters()),
            is_changed: &|id| members.iter().any(|it| it.logical_id == id),
        })
        .await
    }

    /// A change set that fails early validation only says so. Its events say why.
    async fn validation_errors(&self, arn: &str) -> Result<Vec<String>, Fault> {
        let pages = self
            .reads::<Client>()
            .describe_events()
            .change_set_name(arn)
            .into_paginator()
            .items()
            .send();
        let events = pages.try_collect().await.or_fault()?;
        let errors = events.iter().filter_map(|event| {
            let place = event.validation_path().or(event.logical_resource_id()).unwrap_or_default();
            Some(format!(
                "{place}: {}",
                event.validation_status_reason().or(event.hook_status_reason())?
            ))
        });
        Ok(errors.collect())
    }

    async fn describe_change_set(
        &self,
        id: &str,
        stack: Option<&str>,
    ) -> Result<Option<(ChangeSetView, Nested)>, Fault> {
        let stack = stack.filter(|_| !id.starts_with("arn:")).map(String::from);
        let request =
            self.reads::<Client>().describe_change_set().change_set_name(id).set_stack_name(stack);
        let (mut token, mut changes, mut nested) = (None, Vec::new(), Nested::new());
        let (mut policy_actions, mut unexplained) = (Evidence::new(), Vec::new());
        loop {
            let page = request
                .clone()
                .set_next_token(token)
                .send()
                .await
                .or_missing(&["ChangeSetNotFound"]);
            let Some(page) = page.or_saying(NO_SUCH_STACK)?.flatten() else { return Ok(None) };
            for change in page.changes().iter().filter_map(|change| change.resource_change()) {
                let summary = summarize(change);
                policy_actions.extend(
                    change
                        .policy_action()
                        .map(|it| (summary.logical_id.clone(), it.as_str().into())),
                );
                let is_nested = summary.resource_type == kind::STACK && summary.action == "Modify";
                unexplained.extend(
                    (is_nested && change.change_set_id.is_none())
                        .then(|| summary.logical_id.clone()),
                );
                changes.push(summary);
                nested.extend(change.logical_resource_id.clone().zip(change.change_set_id.clone()));
            }
            token = page.next_token.clone();
            if token.is_none() {
                let (phase, reason) = progress(&page);
                let (arn, stack_arn) = page
                    .change_set_id
                    .zip(page.stack_id)
                    .ok_or_else(|| Fault::incomplete("change set id"))?;
                return Ok(Some((
                    ChangeSetView {
                        arn,
                        stack_arn,
                        phase,
                        changes,
                        policy_actions,
                        unexplained,
                        attachments: Vec::new(),
                        reason,
                    },
                    nested,
                )));
            }
        }
    }

    /// Lists the stack's change sets, oldest first.
    pub(super) async fn change_sets_on(&self, stack: &str) -> Result<Vec<NamedChangeSet>, Fault> {
        let pages = self
            .reads::<Client>()
            .list_change_sets()
            .stack_name(stack)
            .into_paginator()
            .items()
            .send();
        let mut summaries = pages.try_collect().await.or_saying(NO_SUCH_STACK)?.unwrap_or_default();
        // If two have the same time, a stranger's counts as the older.
        summaries.sort_by_key(|summary| {
            (
                summary.creation_time,
                summary.change_set_name().is_some_and(|name| name.starts_with(CHANGE_SET_START)),
            )
        });
        Ok(summaries
            .into_iter()
            .filter_map(|summary| {
                Some(NamedChangeSet { name: summary.change_set_name?, arn: summary.change_set_id? })
            })
            .collect())
    }
}

pub struct ChangeSets;

#[async_trait]
impl Driver for ChangeSets {
    async fn presence(&self, region: &Region<'_>, target: &Target) -> Result<Presence, Fault> {
        let view = region.describe_change_set(target.id(), None).await?;
        Ok(Presence::read(
            view.map(|(view, _)| Sighting::new(target.address.clone(), view.arn, None)),
        ))
    }

    async fn send(
        &self,
        region: &Region<'_>,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        let Request::Delete { .. } = request else { return Err(unsupported(target, request)) };
        let delete = region.writes::<Client>().delete_change_set().change_set_name(target.id());
        Ok(Receipt::with_request_id(delete.send().await.or_fault()?.request_id()))
    }
}

pub(super) fn given(parameters: &[Parameter]) -> Evidence {
    evidence(parameters.iter().filter_map(|it| it.parameter_key().zip(it.parameter_value())))
}

fn summarize(change: &ResourceChange) -> Change {
    Change {
        action: change.action().map_or("", |action| action.as_str()).into(),
        logical_id: change.logical_resource_id().unwrap_or_default().into(),
        resource_type: change.resource_type().unwrap_or_default().into(),
        replacement: change.replacement().map_or("", |replacement| replacement.as_str()).into(),
    }
}

fn progress(described: &DescribeChangeSetOutput) -> (ChangeSetPhase, Cause) {
    let status = described.status().map_or("", |status| status.as_str());
    let execution = described.execution_status().map_or("", |status| status.as_str());
    let reason = described.status_reason().unwrap_or_default();
    let phase = match (status, execution) {
        (_, "EXECUTE_IN_PROGRESS") => ChangeSetPhase::Executing,
        (_, "EXECUTE_COMPLETE") => ChangeSetPhase::Executed,
        (_, "EXECUTE_FAILED") => ChangeSetPhase::ExecutionFailed,
        ("CREATE_PENDING" | "CREATE_IN_PROGRESS", _) | ("CREATE_COMPLETE", "UNAVAILABLE") => {
            ChangeSetPhase::Preparing
        }
        ("CREATE_COMPLETE", "AVAILABLE") => ChangeSetPhase::Available,
        ("FAILED", _) if NO_CHANGES.iter().any(|words| reason.contains(words)) => {
            ChangeSetPhase::NoChanges
        }
        _ => ChangeSetPhase::Unusable,
    };
    (phase, Cause::new(format!("{status}, {execution}"), reason))
}
