//! Looks at the candidates whose types have no reader.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_cloudformation::types::StackEvent;
use futures::future::join_all;
use quittance_ledger::Address;
use quittance_planner::evidence::cloud_control::Clues;
use quittance_planner::evidence::indexed::{self, Check};

use super::arn_types::type_of;
use super::indexes::Candidate;
use crate::aws::kinds::snapshot::Sort;
use crate::aws::kinds::stack::{Entry, NO_READER, Whereabouts};
use crate::aws::reader::STACK_TAG;
use crate::aws::{Arn, Region};
use crate::cloud::{Fault, Inventory, Marks, Sighting, Target, fact};

impl Region<'_> {
    /// Adds each candidate that cannot be dismissed. A read that fails leaves it unconfirmed.
    pub(super) async fn confirm(&self, candidates: &[&Candidate], inventory: &mut Inventory) {
        let in_ecs = candidates.iter().filter(|it| it.service() == "ecs").map(|it| it.arn.as_str());
        let active = self.active_in_ecs(&Vec::from_iter(in_ecs)).await;
        let candidates =
            Vec::from_iter(candidates.iter().filter(|it| active.get(&*it.arn) != Some(&false)));
        let stacks = BTreeSet::from_iter(candidates.iter().filter_map(|it| it.tags.get(STACK_TAG)));
        let stacks = Vec::from_iter(stacks);
        let events = self.each(&stacks, |stack| self.events(stack, |_| false)).await;
        let events = events.into_iter().map(|it| it.ok().flatten().unwrap_or_default());
        let events = BTreeMap::from_iter(stacks.iter().copied().zip(events));
        let looks = Vec::from_iter(candidates.iter().map(|candidate| {
            let history = candidate.tags.get(STACK_TAG).map_or(&[][..], |stack| &events[stack]);
            self.look_at(
                candidate,
                history,
                candidate.is_live || active.contains_key(&*candidate.arn),
            )
        }));
        inventory.sightings.extend(join_all(looks).await.into_iter().flatten());
    }

    async fn look_at(
        &self,
        candidate: &Candidate,
        events: &[StackEvent],
        is_live: bool,
    ) -> Option<Sighting> {
        let (arn, marks) = (Arn::parse(&candidate.arn)?, candidate.marks());
        let kind = type_of(arn).map_or_else(|| format!("AWS::{}", arn.service), String::from);
        let listed = Sighting::new(self.address(&kind, &candidate.arn), &candidate.arn, None);
        let stack = candidate.tags.get(STACK_TAG);
        let is_the_member = |member: &Entry| {
            candidate.tags.get("aws:cloudformation:logical-id") == Some(&member.logical_id)
                && indexed::is_the_member(
                    &listed.address,
                    &self.member_address(member),
                    &member.physical_id,
                )
        };
        let member = events.iter().filter_map(Entry::after).find(is_the_member).zip(stack);
        let is_reported_deleted =
            member.as_ref().is_some_and(|(it, _)| it.whereabouts == Whereabouts::Gone);
        let sighting = match member {
            // An exclusive account's baseline knows a stranger's member by its stack's report.
            Some((member, stack)) if !marks.show_a_run() => {
                self.unidentified(stack, &member, NO_READER)
            }
            Some((member, _)) => {
                Sighting { address: self.address(&member.kind, &candidate.arn), ..listed }
                    .with([fact::INDEXED.set(), fact::PHYSICAL_ID.is(member.physical_id)])
            }
            None => listed.with([fact::INDEXED.set()]),
        };
        let facts = Vec::from_iter(
            stack
                .map(|it| fact::TAGGED_STACK.is(it))
                .into_iter()
                .chain(marks.show_a_run().then(|| fact::MARK.is(&marks.claim))),
        );
        let sighting = Sighting { marks, ..sighting }.with(facts);
        let check = match is_live {
            true => Check::Exists(true),
            _ if is_reported_deleted => Check::ReportedDeleted,
            // Only an exclusive account has unmarked candidates, and most are in its baseline.
            _ if !sighting.marks.show_a_run() => Check::NotAsked,
            _ => self.check(&sighting.address, fact::PHYSICAL_ID.of(&sighting), None).await,
        };
        indexed::confirm(sighting, check)
    }

    /// Asks the best-informed service about the ARN at `listed`. `recorded` is its record, if any.
    async fn check(
        &self,
        listed: &Address,
        physical_id: Option<&str>,
        recorded: Option<&Target>,
    ) -> Check {
        let arn = Arn::parse(&listed.name);
        if let Some(arn) = arn
            && let Some(is_there) = self.is_in_ec2(arn).await
        {
            return Check::Exists(is_there);
        }
        match (arn.and_then(Sort::in_arn), recorded.filter(|it| fact::RESOLVED.of(it).is_some())) {
            (Some((sort, id)), _) => {
                Check::Snapshot(sort.get(self, id).await.map(|it| it.map(Box::new)))
            }
            (_, Some(resolved)) => Check::CloudControl(self.read_resolved(resolved).await),
            // Only its service is known, and not its type.
            _ if listed.kind.split("::").count() < 3 => Check::NotAsked,
            _ => Check::CloudControl(
                self.resolve(&listed.kind, &Clues::only(physical_id.unwrap_or(&listed.name))).await,
            ),
        }
    }

    pub(in crate::aws) async fn check_again(&self, target: &Target) -> Result<Check, Fault> {
        let arn = target.address.name.as_str();
        #[cfg(feature = "all-readers")]
        if super::iam::covers(arn) {
            return Ok(Check::Exists(self.iam_entry(arn).await?.is_some()));
        }
        if Arn::parse(arn).is_some_and(|it| it.service == "ecs")
            && let Some(is_active) = self.active_in_ecs(&[arn]).await.remove(arn)
        {
            return Ok(Check::Exists(is_active));
        }
        Ok(self.check(&target.address, fact::PHYSICAL_ID.of(target), Some(target)).await)
    }

    pub(in crate::aws) async fn marks_in_the_index(
        &self,
        target: &Target,
    ) -> Result<Option<Marks>, Fault> {
        Ok(self.index_entry(&target.address.name).await?.map(|entry| entry.marks()))
    }
}
