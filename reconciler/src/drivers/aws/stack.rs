//! Stacks: their state, their events, their fingerprint and their deletion.

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::operation::RequestId;
use aws_sdk_cloudformation::types::{Stack, StackEvent};
use quittance_ledger::{Evidence, Proof, digest, evidence, kind};

use super::fault::OrMissing;
use super::{Region, time};
use crate::cloud::{
    Absence, Cause, Detail, Fault, Marks, Phase, Presence, Receipt, Sighting, StackDetail, Target,
    fact,
};

pub(super) const NO_SUCH_STACK: &str = "does not exist";
const CASCADE: [&str; 2] = ["Resource creation cancelled", "Resource update cancelled"];
const MAX_NESTING: usize = 16;

pub(super) fn status(stack: &Stack) -> &str {
    stack.stack_status().map_or("", |status| status.as_str())
}

pub(super) fn event_status(event: &StackEvent) -> &str {
    event.resource_status().map_or("", |status| status.as_str())
}

fn is_about_the_stack(event: &StackEvent) -> bool {
    event.physical_resource_id() == event.stack_id()
}

fn describe_event(event: &StackEvent) -> Cause {
    let code = format!(
        "{} ({}) {}",
        event.logical_resource_id().unwrap_or_default(),
        event.resource_type().unwrap_or_default(),
        event_status(event)
    );
    Cause::new(code, event.resource_status_reason().unwrap_or_default())
}

impl Region<'_> {
    /// By ARN this also finds a stack that was deleted in the last 90 days.
    pub(super) async fn describe_stack(&self, id: &str) -> Result<Option<Stack>, Fault> {
        match self
            .reads(Client::new)
            .describe_stacks()
            .stack_name(id)
            .send()
            .await
            .or_saying(NO_SUCH_STACK)?
        {
            Some(found) => found
                .stacks
                .and_then(|mut stacks| stacks.pop())
                .map(Some)
                .ok_or_else(|| Fault::incomplete("stack")),
            None => Ok(None),
        }
    }

    pub(super) async fn living_stack(&self, id: &str) -> Result<Option<Sighting>, Fault> {
        match self.describe_stack(id).await?.filter(|stack| status(stack) != "DELETE_COMPLETE") {
            Some(stack) => self.sight_stack(&stack).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn stack_presence(&self, target: &Target) -> Result<Presence, Fault> {
        if let Some(mut sighting) = self.living_stack(target.id()).await? {
            if matches!(sighting.phase, Phase::Busy | Phase::Deleting) {
                // Only for show, so a failure here changes nothing.
                let latest = self.latest_event(&sighting.identity).await.ok().flatten();
                sighting.note = latest.as_ref().map_or(sighting.note, describe_event);
            }
            return Ok(Presence::read(Some(sighting)));
        }
        let mut absence = Absence::by(Proof::Read);
        if let Some(arn) = &target.identity {
            absence.ended = self.latest_event(arn).await?.and_then(|event| time(event.timestamp()));
            if let Some(successor) =
                self.living_stack(&target.address.name).await?.filter(|it| it.identity != *arn)
            {
                absence.proof = Proof::Replaced;
                absence.evidence = evidence([(
                    "note",
                    format!("its name now belongs to {}, which is left alone", successor.identity),
                )]);
            }
        }
        Ok(Presence::Absent(absence))
    }

    pub(super) async fn sight_stack(&self, stack: &Stack) -> Result<Sighting, Fault> {
        let (name, arn) = stack
            .stack_name()
            .zip(stack.stack_id())
            .ok_or_else(|| Fault::incomplete("stack id"))?;
        let mut sighting =
            Sighting::new(self.address(kind::STACK, name), arn, time(stack.creation_time()));
        sighting.phase = match status(stack) {
            "REVIEW_IN_PROGRESS" | "CREATE_COMPLETE" | "UPDATE_COMPLETE" | "IMPORT_COMPLETE" => {
                Phase::Ready
            }
            "DELETE_IN_PROGRESS" => Phase::Deleting,
            "DELETE_FAILED" => Phase::DeleteFailed,
            other if other.ends_with("_IN_PROGRESS") => Phase::Busy,
            _ => Phase::Failed,
        };
        sighting.note = Cause::new(status(stack), stack.stack_status_reason().unwrap_or_default());
        let protected = stack.enable_termination_protection() == Some(true);
        sighting.shield = protected.then(|| "it has termination protection; turn that off".into());
        sighting.owners.extend(stack.parent_id().map(String::from));
        sighting
            .facts
            .extend(evidence(stack.parent_id().map(|parent| (fact::TAGGED_STACK, parent))));
        let outputs = evidence(
            stack
                .outputs()
                .iter()
                .filter_map(|output| output.output_key().zip(output.output_value())),
        );
        let mut detail =
            StackDetail { in_review: None, last_change_set: stack.change_set_id.clone(), outputs };
        if status(stack) == "REVIEW_IN_PROGRESS" {
            // A placeholder's tags cannot be relied on. The names of its change sets are its marks.
            let change_sets = self.change_sets_on(name).await?;
            let nonce = change_sets
                .first()
                .and_then(|(name, _)| name.strip_prefix("quittance-")?.split('-').next());
            sighting.marks = nonce
                .map(|it| Marks { run: "that left this placeholder".into(), claim: it.into() })
                .unwrap_or_default();
            detail.in_review = Some(change_sets);
        } else {
            sighting.marks = Marks::read(Marks::TAGS, |key| {
                stack.tags().iter().find(|tag| tag.key() == Some(key))?.value()
            });
        }
        Ok(Sighting { detail: Detail::Stack(detail.into()), ..sighting })
    }

    async fn latest_event(&self, arn: &str) -> Result<Option<StackEvent>, Fault> {
        let page = self
            .reads(Client::new)
            .describe_stack_events()
            .stack_name(arn)
            .send()
            .await
            .or_saying(NO_SUCH_STACK)?;
        Ok(page.and_then(|page| page.stack_events?.into_iter().next()))
    }

    /// Newest first, up to and including the first that is `enough`. `None` for an unknown stack.
    pub(super) async fn events(
        &self,
        arn: &str,
        enough: impl Fn(&StackEvent) -> bool,
    ) -> Result<Option<Vec<StackEvent>>, Fault> {
        let mut stream = self
            .reads(Client::new)
            .describe_stack_events()
            .stack_name(arn)
            .into_paginator()
            .items()
            .send();
        let mut events = Vec::new();
        while let Some(event) = stream.next().await {
            let Some(event) = event.or_saying(NO_SUCH_STACK)? else { return Ok(None) };
            events.push(event);
            if events.last().is_some_and(&enough) {
                break;
            }
        }
        Ok(Some(events))
    }

    /// The oldest real failure of the latest operation, followed down into nested stacks.
    pub async fn root_cause(&self, arn: &str) -> Result<Cause, Fault> {
        let (mut arn, mut cause) = (arn.to_owned(), Cause::new("its events give no reason", ""));
        let mut starts = vec!["CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "DELETE_IN_PROGRESS"];
        for _ in 0..MAX_NESTING {
            let began = |event: &StackEvent| {
                is_about_the_stack(event) && starts.contains(&event_status(event))
            };
            let events = self.events(&arn, began).await?.unwrap_or_default();
            let reason =
                |event: &StackEvent| event.resource_status_reason().unwrap_or_default().to_owned();
            let real = |event: &&StackEvent| {
                event_status(event).ends_with("_FAILED")
                    && !CASCADE.iter().any(|it| reason(event).contains(it))
            };
            let Some(failure) =
                events.iter().filter(real).rfind(|event| !is_about_the_stack(event))
            else {
                let explained = events.iter().rfind(|event| {
                    !began(event) && is_about_the_stack(event) && !reason(event).is_empty()
                });
                return Ok(explained.map_or(cause, describe_event));
            };
            cause = describe_event(failure);
            let nested = failure.physical_resource_id().filter(|id| {
                id.starts_with("arn:") && failure.resource_type() == Some(kind::STACK)
            });
            let Some(nested) = nested else { break };
            // A rollback has since deleted the nested stack, which is a later operation of its own.
            starts.retain(|start| start[..6] == event_status(failure)[..6]);
            arn = nested.into();
        }
        Ok(cause)
    }

    pub(super) async fn delete_stack(
        &self,
        target: &Target,
        token: &str,
    ) -> Result<Receipt, Fault> {
        let arn = target
            .identity
            .as_ref()
            .ok_or_else(|| Fault::invalid("a stack is only deleted by its ARN"))?;
        let request = self
            .stack_writes(&target.facts)
            .await?
            .delete_stack()
            .stack_name(arn)
            .client_request_token(token);
        Ok(Receipt::with_request_id(request.send().await?.request_id()))
    }

    /// A digest of each part of a stack that `protect` watches.
    pub async fn fingerprint(&self, name: &str) -> Result<Evidence, Fault> {
        let Some(stack) = self.describe_stack(name).await? else { return Ok(Evidence::new()) };
        let arn = stack.stack_id().unwrap_or(name);
        let template = self
            .reads(Client::new)
            .get_template()
            .stack_name(arn)
            .send()
            .await?
            .template_body
            .unwrap_or_default();
        let members = self.list_members(arn).await?;
        let sorted = |pairs: Vec<(Option<&str>, Option<&str>)>| {
            digest(
                serde_json::json!(pairs.into_iter().collect::<std::collections::BTreeSet<_>>())
                    .to_string(),
            )
        };
        Ok(evidence([
            ("arn", arn.to_owned()),
            ("status", status(&stack).to_owned()),
            (
                "parameters",
                sorted(
                    stack
                        .parameters()
                        .iter()
                        .map(|it| (it.parameter_key(), it.parameter_value()))
                        .collect(),
                ),
            ),
            (
                "outputs",
                sorted(
                    stack.outputs().iter().map(|it| (it.output_key(), it.output_value())).collect(),
                ),
            ),
            ("tags", sorted(stack.tags().iter().map(|it| (it.key(), it.value())).collect())),
            ("protection", (stack.enable_termination_protection() == Some(true)).to_string()),
            ("template", digest(template)),
            (
                "members",
                sorted(
                    members
                        .iter()
                        .map(|it| (it.logical_resource_id(), it.physical_resource_id()))
                        .collect(),
                ),
            ),
        ]))
    }

    /// The ARN of a CDK bootstrap stack that is healthy and new enough.
    pub async fn bootstrap(&self, name: &str, least_version: u64) -> Result<String, Fault> {
        let unfit = |why: String| {
            Fault::invalid(format!(
                "the bootstrap stack {name} in {} {why}; run `cdk bootstrap` yourself",
                self.name
            ))
        };
        let stack = self.living_stack(name).await?.ok_or_else(|| unfit("does not exist".into()))?;
        let status = stack.note.code.as_str();
        let version = stack
            .stack()
            .and_then(|detail| detail.outputs.get("BootstrapVersion")?.parse().ok())
            .unwrap_or(0);
        if !["CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"].contains(&status) {
            return Err(unfit(format!("is {status}")));
        }
        if version < least_version {
            return Err(unfit(format!("has version {version}, and the app needs {least_version}")));
        }
        Ok(stack.identity)
    }
}
