//! Stacks: their state, their fingerprint and their deletion.

mod events;
mod members;
mod roster;
mod scan;
mod unidentified;

use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::operation::RequestId;
use aws_sdk_cloudformation::types::{ResourceStatus, Stack};
use quittance_ledger::{Evidence, Proof, Time, digest, evidence, kind};
use quittance_planner::world::stack::{DELETION_ROLE, Detail, placeholder_marks};

use self::events::describe_event;
pub(crate) use self::events::event_status;
pub(crate) use self::roster::{Entry, Whereabouts};
pub(crate) use self::unidentified::NO_ROW;
use super::{Driver, unsupported};
use crate::aws::{OrFault, Region, time};
use crate::cloud::{
    Absence, Cause, Class, Fault, Marks, Phase, Presence, Receipt, Relative, Request, Sighting,
    Target, fact,
};

pub(super) const NO_SUCH_STACK: &str = "does not exist";
/// An operation's latest event is only worth a call once it has taken this long.
const SLOW: Duration = Duration::from_secs(5);

pub(crate) fn status(stack: &Stack) -> &str {
    stack.stack_status().map_or("", |status| status.as_str())
}

/// When the stack's latest operation began.
fn last_changed(stack: &Stack) -> Option<Time> {
    let began = [stack.creation_time(), stack.last_updated_time(), stack.deletion_time()];
    began.into_iter().filter_map(time).max()
}

fn marks_of(stack: &Stack) -> Marks {
    Marks::read(Marks::TAGS, |key| stack.tags().iter().find(|tag| tag.key() == Some(key))?.value())
}

pub struct Stacks;

#[async_trait]
impl Driver for Stacks {
    async fn presence(&self, region: &Region<'_>, target: &Target) -> Result<Presence, Fault> {
        region.stack_presence(target).await
    }

    async fn relatives(
        &self,
        region: &Region<'_>,
        target: &Target,
    ) -> Result<Vec<Relative>, Fault> {
        region.stack_relatives(target).await
    }

    async fn send(
        &self,
        region: &Region<'_>,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        match request {
            Request::Prepare { stack, name, creates, marks } => {
                let prepare = |client| region.prepare(client, target, stack, name, *creates, marks);
                region.change_stack(&stack.facts, prepare).await
            }
            Request::Execute { change_set, token } => {
                region.execute(target, change_set, token).await
            }
            Request::SetPolicy { policy, .. } => region.set_policy(target, policy).await,
            Request::ContinueRollback { token } => region.continue_rollback(target, token).await,
            Request::Unprotect => region.unprotect(target).await,
            Request::Cancel => region.cancel_update(target).await,
            Request::Delete { token, abandon } => {
                region.delete_stack(target, token.clone(), abandon).await
            }
            other => Err(unsupported(target, other)),
        }
    }
}

impl Region<'_> {
    /// Describes a stack by name or ARN.
    /// An ARN also finds one that was deleted in the last 90 days.
    async fn describe_stack(&self, id: &str) -> Result<Option<Stack>, Fault> {
        match self
            .reads::<Client>()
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

    async fn living_stack(&self, id: &str) -> Result<Option<Sighting>, Fault> {
        match self.describe_stack(id).await?.filter(|stack| status(stack) != "DELETE_COMPLETE") {
            Some(stack) => self.sight_stack(&stack).await.map(Some),
            None => Ok(None),
        }
    }

    async fn stack_presence(&self, target: &Target) -> Result<Presence, Fault> {
        let stack = self.describe_stack(target.id()).await?;
        if let Some(stack) = stack.as_ref().filter(|it| status(it) != "DELETE_COMPLETE") {
            let sighting = self.sight_stack(stack).await?;
            return Ok(Presence::read(Some(self.with_progress(stack, sighting).await?)));
        }
        let mut absence = Absence::by(Proof::Read);
        if let Some(arn) = &target.identity {
            let ended = self.latest_event(arn).await?.and_then(|event| time(event.timestamp()));
            let successor =
                self.living_stack(&target.address.name).await?.filter(|it| it.identity != *arn);
            absence = Absence {
                ended,
                ..successor.map_or(absence, |it| Absence::replaced_by(&it.identity))
            };
        }
        Ok(Presence::Absent(absence))
    }

    /// Adds what is holding up a slow or stuck stack.
    async fn with_progress(
        &self,
        stack: &Stack,
        mut sighting: Sighting,
    ) -> Result<Sighting, Fault> {
        let is_slow = last_changed(stack).is_none_or(|it| Time::now().since(it) > SLOW);
        if is_slow && matches!(sighting.phase, Phase::Busy | Phase::Deleting) {
            // The event is only shown to the user, so a failure to read it is ignored.
            let latest = self.latest_event(&sighting.identity).await.ok().flatten();
            sighting.note = latest.as_ref().map_or(sighting.note, describe_event);
        }
        if sighting.phase != Phase::DeleteFailed {
            return Ok(sighting);
        }
        let members = self.list_members(&sighting.identity).await?.into_iter();
        let failed = members.filter(|it| it.resource_status == Some(ResourceStatus::DeleteFailed));
        let undeleted =
            failed.filter_map(|it| it.logical_resource_id.zip(it.resource_type)).collect();
        let detail = Detail { undeleted, ..sighting.detail().cloned().unwrap_or_default() };
        Ok(sighting.with_detail(detail))
    }

    pub async fn sight_stack(&self, stack: &Stack) -> Result<Sighting, Fault> {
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
        sighting.owners.extend(stack.parent_id().map(String::from));
        sighting.facts.extend(stack.parent_id().map(|parent| fact::TAGGED_STACK.is(parent)));
        let outputs = evidence(
            stack
                .outputs()
                .iter()
                .filter_map(|output| output.output_key().zip(output.output_value())),
        );
        let mut detail = Detail {
            in_review: None,
            last_change_set: stack.change_set_id.clone(),
            outputs,
            parameters: evidence(
                stack
                    .parameters()
                    .iter()
                    .filter_map(|it| it.parameter_key().zip(it.parameter_value())),
            ),
            creation_failed: ["CREATE_FAILED", "ROLLBACK_COMPLETE", "ROLLBACK_FAILED"]
                .contains(&status(stack)),
            termination_protection: stack.enable_termination_protection() == Some(true),
            creating: status(stack) == "CREATE_IN_PROGRESS",
            updating: status(stack) == "UPDATE_IN_PROGRESS",
            rollback_failed: status(stack) == "UPDATE_ROLLBACK_FAILED",
            undeleted: Vec::new(),
        };
        if status(stack) == "REVIEW_IN_PROGRESS" {
            // A placeholder's tags cannot be relied on. The names of its change sets are its marks.
            let change_sets = self.change_sets_on(name).await?;
            sighting.marks = placeholder_marks(&change_sets);
            detail.in_review = Some(change_sets);
        } else {
            sighting.marks = marks_of(stack);
        }
        Ok(sighting.with_detail(detail))
    }

    async fn cancel_update(&self, target: &Target) -> Result<Receipt, Fault> {
        self.change_stack(&target.facts, |client| async move {
            let cancelled = client.cancel_update_stack().stack_name(target.id()).send().await;
            Ok(Receipt::with_request_id(cancelled.or_fault()?.request_id()))
        })
        .await
    }

    async fn unprotect(&self, target: &Target) -> Result<Receipt, Fault> {
        let request =
            self.writes::<Client>().update_termination_protection().stack_name(target.id());
        let reply = request.enable_termination_protection(false).send().await.or_fault()?;
        Ok(Receipt::with_request_id(reply.request_id()))
    }

    async fn continue_rollback(&self, target: &Target, token: &str) -> Result<Receipt, Fault> {
        self.change_stack(&target.facts, |client| async move {
            let request = client
                .continue_update_rollback()
                .stack_name(target.id())
                .client_request_token(token);
            Ok(Receipt::with_request_id(request.send().await.or_fault()?.request_id()))
        })
        .await
    }

    /// The CDK's roles play no part, since only a `stack` step has a policy.
    async fn set_policy(&self, target: &Target, policy: &str) -> Result<Receipt, Fault> {
        let request = self.writes::<Client>().set_stack_policy().stack_name(target.id());
        Ok(Receipt::with_request_id(
            request.stack_policy_body(policy).send().await.or_fault()?.request_id(),
        ))
    }

    async fn delete_stack(
        &self,
        target: &Target,
        token: Option<String>,
        abandon: &[String],
    ) -> Result<Receipt, Fault> {
        let arn = target.identity.as_ref();
        let arn = arn.ok_or_else(|| Fault::invalid("a stack is only deleted by its ARN"))?;
        let deleted = self.change_stack(&target.facts, |client| async move {
            let request = (client.delete_stack().stack_name(arn))
                .set_client_request_token(token)
                .set_role_arn(DELETION_ROLE.of(target).map(String::from))
                .set_retain_resources((!abandon.is_empty()).then(|| abandon.into()));
            Ok(Receipt::with_request_id(request.send().await.or_fault()?.request_id()))
        });
        deleted.await.map_err(|mut fault| {
            if fault.cause.message.contains("cannot be assumed") {
                let name = &target.address.name;
                fault.cause.code +=
                    &format!(" (`teardown --role {name}=ARN` deletes it under another role)");
            } else if fault.cause.message.contains("_IN_PROGRESS") {
                fault.class = Class::Conflict;
            }
            fault
        })
    }

    /// Describes each part of a stack that `protect` watches, the larger ones by digest. The result
    /// is empty if there is no such stack.
    pub async fn fingerprint(&self, name: &str) -> Result<Evidence, Fault> {
        let Some(stack) = self.describe_stack(name).await? else { return Ok(Evidence::new()) };
        let arn = stack.stack_id().unwrap_or(name);
        let template = self
            .reads::<Client>()
            .get_template()
            .stack_name(arn)
            .send()
            .await
            .or_fault()?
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

    /// Returns the ARN of a CDK bootstrap stack, and fails unless it is healthy and new enough.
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
            .detail::<Detail>()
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
