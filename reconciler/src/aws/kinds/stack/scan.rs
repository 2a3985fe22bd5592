//! The stacks of a region, and which of a scan's finds they made.

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{Stack, StackStatus};
use quittance_ledger::{Time, kind};
use quittance_planner::ownership::aliases::may_be_member;

use super::roster::Whereabouts;
use super::{last_changed, marks_of, status};
use crate::aws::{OrFault, Region, each, gather, time};
use crate::cloud::{Class, Fault, Select, Sighting, fact};

impl Region<'_> {
    /// Lists the stacks that are not deleted.
    pub async fn stacks(&self) -> Result<Vec<Stack>, Fault> {
        let pages = self.reads::<Client>().describe_stacks().into_paginator().items().send();
        let mut stacks = pages.try_collect().await.or_fault()?;
        stacks.retain(|stack| status(stack) != "DELETE_COMPLETE");
        Ok(stacks)
    }

    pub async fn sight_stacks(
        &self,
        stacks: &[Stack],
        select: &Select,
    ) -> Result<Vec<Sighting>, Fault> {
        // A run finds its own placeholders through its claims.
        let wanted =
            |it: &&Stack| status(it) != "REVIEW_IN_PROGRESS" || !matches!(select, Select::Run(_));
        gather(stacks.iter().filter(wanted).map(|stack| self.sight_stack(stack))).await
    }

    /// A stack passes its marks on to its members, and a third of all types get no tag that names
    /// the stack. So whatever could be bound to an open claim is looked up in the rosters of the
    /// stacks that changed since. Their own marks do not tell, since a rollback removes those.
    pub async fn name_listing_stacks(
        &self,
        sightings: &mut [Sighting],
        living: Option<Vec<Stack>>,
        open_claims: &[(String, Time)],
    ) -> Result<(), Fault> {
        let open_claim_of =
            |it: &Sighting| open_claims.iter().find(|(nonce, _)| *nonce == it.marks.claim);
        let mut suspects = Vec::from_iter(sightings.iter_mut().filter(|sighting| {
            open_claim_of(sighting).is_some()
                && sighting.address.kind != kind::STACK
                && fact::TAGGED_STACK.of(&**sighting).is_none()
        }));
        let Some(since) = suspects.iter().filter_map(|it| Some(open_claim_of(it)?.1)).min() else {
            return Ok(());
        };
        let mut stacks = match living {
            Some(living) => living,
            None => self.stacks().await?,
        };
        stacks.retain(|stack| {
            last_changed(stack).is_some_and(|it| it.no_earlier_than(since))
                || open_claims.iter().any(|it| it.0 == marks_of(stack).claim)
        });
        stacks.extend(self.deleted_stacks(since).await?);
        let rosters = each(&stacks, |stack| self.roster(stack)).await;
        for (stack, roster) in stacks.iter().zip(rosters) {
            let nonce = marks_of(stack).claim;
            let roster = match roster {
                // A stack that is out of our reach was out of the command's too.
                Err(fault) if fault.class == Class::Denied && nonce.is_empty() => continue,
                roster => roster?,
            };
            // While a stack works, it can have made something whose id it does not know yet.
            let busy =
                status(stack).ends_with("_IN_PROGRESS") && status(stack) != "REVIEW_IN_PROGRESS";
            let members = roster.iter().filter(|it| it.whereabouts != Whereabouts::Gone);
            let members = Vec::from_iter(members.map(|it| self.member_address(it)));
            for suspect in &mut suspects {
                let is_listed = members.iter().any(|member| may_be_member(member, suspect));
                if busy && suspect.marks.claim == nonce || is_listed {
                    suspect.facts.extend(stack.stack_id().map(|arn| fact::LISTING_STACK.is(arn)));
                }
            }
        }
        Ok(())
    }

    /// Lists the stacks that were deleted no earlier than `since`, however old they were.
    async fn deleted_stacks(&self, since: Time) -> Result<Vec<Stack>, Fault> {
        let request =
            self.reads::<Client>().list_stacks().stack_status_filter(StackStatus::DeleteComplete);
        let summaries = request.into_paginator().items().send().try_collect().await.or_fault()?;
        let recent = summaries.iter().filter(|summary| {
            time(summary.deletion_time()).is_none_or(|it| it.no_earlier_than(since))
        });
        let stacks = gather(recent.filter_map(|it| Some(self.describe_stack(it.stack_id()?))));
        Ok(stacks.await?.into_iter().flatten().collect())
    }
}
