//! A stack's events, and the failure among them that caused the others.

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::StackEvent;
use quittance_ledger::kind;

use super::NO_SUCH_STACK;
use crate::aws::{OrFault, Region};
use crate::cloud::{Cause, Fault};

const CASCADE: [&str; 2] = ["Resource creation cancelled", "Resource update cancelled"];
const MAX_NESTING: usize = 16;

pub fn event_status(event: &StackEvent) -> &str {
    event.resource_status().map_or("", |status| status.as_str())
}

pub(super) fn is_about_the_stack(event: &StackEvent) -> bool {
    event.physical_resource_id() == event.stack_id()
}

pub fn describe_event(event: &StackEvent) -> Cause {
    let code = format!(
        "{} ({}) {}",
        event.logical_resource_id().unwrap_or_default(),
        event.resource_type().unwrap_or_default(),
        event_status(event)
    );
    Cause::new(code, event.resource_status_reason().unwrap_or_default())
}

impl Region<'_> {
    pub(super) async fn latest_event(&self, arn: &str) -> Result<Option<StackEvent>, Fault> {
        let page = self
            .reads::<Client>()
            .describe_stack_events()
            .stack_name(arn)
            .send()
            .await
            .or_saying(NO_SUCH_STACK)?;
        Ok(page.and_then(|page| page.stack_events?.into_iter().next()))
    }

    /// Lists a stack's events, newest first, up to and including the first that is `enough`.
    /// Returns `None` if CloudFormation does not know the stack.
    pub async fn events(
        &self,
        arn: &str,
        enough: impl Fn(&StackEvent) -> bool,
    ) -> Result<Option<Vec<StackEvent>>, Fault> {
        let mut stream = self
            .reads::<Client>()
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

    /// Finds the failure that caused the others in the stack's latest operation. That is the oldest
    /// which is not a cancellation, followed down into nested stacks.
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
            let is_original_failure = |event: &&StackEvent| {
                event_status(event).ends_with("_FAILED")
                    && !CASCADE.iter().any(|it| reason(event).contains(it))
            };
            let Some(failure) =
                events.iter().filter(is_original_failure).rfind(|event| !is_about_the_stack(event))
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
            // A rollback may since have deleted the nested stack. That is a later operation, so
            // only the start of the operation that failed is searched for.
            starts.retain(|start| start[..6] == event_status(failure)[..6]);
            arn = nested.into();
        }
        Ok(cause)
    }
}
