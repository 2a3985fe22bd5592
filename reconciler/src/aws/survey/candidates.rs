//! Looks at the candidates that no checked row has read.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_cloudformation::types::StackEvent;
use futures::future::join_all;
use quittance_ledger::Address;
use quittance_planner::evidence::cloud_control::{Clues, Resolved};
use quittance_planner::evidence::indexed::{self, Check};

use super::indexes::Candidate;
use crate::aws::kinds::snapshot::Sort;
use crate::aws::kinds::stack::{Entry, NO_ROW, Whereabouts};
use crate::aws::rows::STACK_TAG;
use crate::aws::{Arn, Region, each};
use crate::cloud::{Fault, Inventory, Marks, Sighting, Target, fact};

/// The CloudFormation type, if the catalog has just one with ARNs of this form.
fn type_of(arn: &str) -> Option<&'static str> {
    let checked = quittance_catalog::checked_rows_of(arn).first().map(|(row, _)| *row);
    let generated = || <[_; 1]>::try_from(quittance_catalog::generated_rows_of(arn)).ok();
    checked.or_else(|| Some(generated()?[0])).map(|row| row.kind.as_str())
}

impl Region<'_> {
    /// Adds each candidate that cannot be dismissed. A read that fails leaves it unconfirmed.
    pub(super) async fn confirm(&self, candidates: &[&Candidate], inventory: &mut Inventory) {
        let stacks = BTreeSet::from_iter(candidates.iter().filter_map(|it| it.tags.get(STACK_TAG)));
        let stacks = Vec::from_iter(stacks);
        let events = each(&stacks, |stack| self.events(stack, |_| false)).await;
        let events = events.into_iter().map(|it| it.ok().flatten().unwrap_or_default());
        let events = BTreeMap::from_iter(stacks.iter().copied().zip(events));
        let looks = Vec::from_iter(candidates.iter().map(|candidate| {
            let history = candidate.tags.get(STACK_TAG).map_or(&[][..], |stack| &events[stack]);
            self.look_at(candidate, history)
        }));
        inventory.sightings.extend(join_all(looks).await.into_iter().flatten());
    }

    async fn look_at(&self, candidate: &Candidate, events: &[StackEvent]) -> Option<Sighting> {
        let (arn, marks) = (Arn::parse(&candidate.arn)?, candidate.marks());
        let kind =
            type_of(&candidate.arn).map_or_else(|| format!("AWS::{}", arn.service), String::from);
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
                self.unidentified(stack, &member, NO_ROW)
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
        let check = match fact::PHYSICAL_ID.of(&sighting) {
            _ if is_reported_deleted => Check::ReportedDeleted,
            // Only an exclusive account has unmarked candidates, and most are in its baseline.
            _ if !sighting.marks.show_a_run() => Check::NotAsked,
            None if let Some((kind, found)) = self.find_by_arn(&candidate.arn).await => {
                let address = self.address(kind, &candidate.arn);
                return Some(indexed::found_by_its_row(Sighting { address, ..sighting }, found));
            }
            physical_id => self.check(&sighting.address, physical_id, None).await,
        };
        indexed::confirm(sighting, check)
    }

    async fn find_by_arn(&self, arn: &str) -> Option<(&'static str, Resolved)> {
        for row in quittance_catalog::generated_rows_of(arn) {
            if let Some(found) = self.resolve_by(row, &Clues::only(arn)).await {
                return Some((&row.kind, found));
            }
        }
        None
    }

    /// Returns `None` unless the checked rows that have such ARNs can tell.
    async fn is_there(&self, arn: &str) -> Option<bool> {
        let rows = quittance_catalog::checked_rows_of(arn);
        for (row, name) in &rows {
            if self.get(row, name).await.ok()?.is_some() {
                return Some(true);
            }
        }
        (!rows.is_empty()).then_some(false)
    }

    /// Asks the best-informed service about the ARN at `listed`. `recorded` is its record, if any.
    async fn check(
        &self,
        listed: &Address,
        physical_id: Option<&str>,
        recorded: Option<&Target>,
    ) -> Check {
        let arn = Arn::parse(&listed.name);
        let has_its_own_row = recorded.is_some_and(|it| fact::BY_ROW.of(it));
        if !has_its_own_row && let Some(is_there) = self.is_there(&listed.name).await {
            return Check::Exists(is_there);
        }
        match (arn.and_then(Sort::in_arn), recorded.filter(|it| fact::RESOLVED.of(it).is_some())) {
            (Some((sort, id)), _) => {
                Check::Snapshot(sort.get(self, id).await.map(|it| it.map(Box::new)))
            }
            (_, Some(resolved)) => Check::Resolved(self.read_resolved(resolved).await),
            // Only its service is known, and not its type.
            _ if listed.kind.split("::").count() < 3 => Check::NotAsked,
            _ => Check::Resolved(
                self.resolve(&listed.kind, &Clues::only(physical_id.unwrap_or(&listed.name))).await,
            ),
        }
    }

    pub(in crate::aws) async fn check_again(&self, target: &Target) -> Check {
        self.check(&target.address, fact::PHYSICAL_ID.of(target), Some(target)).await
    }

    pub(in crate::aws) async fn marks_in_the_index(
        &self,
        target: &Target,
    ) -> Result<Option<Marks>, Fault> {
        Ok(self.index_entry(&target.address.name).await?.map(|entry| entry.marks()))
    }
}
