//! Confirms or dismisses the candidates whose types have no reader.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_cloudformation::types::StackEvent;
use futures::future::join_all;
use quittance_ledger::Proof;
use quittance_planner::evidence::indexed::is_arn_of;

use super::arn_types::type_of;
use super::indexes::Candidate;
use crate::aws::cloud_control::{Clues, lingers};
use crate::aws::kinds::snapshot::Sort;
use crate::aws::kinds::stack::{Entry, NO_READER, Whereabouts};
use crate::aws::reader::STACK_TAG;
use crate::aws::{Arn, Region};
use crate::cloud::{Absence, Fault, Inventory, Phase, Presence, Sighting, Target, fact};

/// What has an ARN that starts with one of these can carry the tags and the name of the member that it copies.
const COPIES: [&str; 5] = ["snapshot", "cluster-snapshot", "backup", "recovery-point", "image"];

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
        let judged = Vec::from_iter(candidates.iter().map(|candidate| {
            let history = candidate.tags.get(STACK_TAG).map_or(&[][..], |stack| &events[stack]);
            self.judge(
                candidate,
                history,
                candidate.is_live || active.contains_key(&*candidate.arn),
            )
        }));
        inventory.sightings.extend(join_all(judged).await.into_iter().flatten());
    }

    async fn judge(
        &self,
        candidate: &Candidate,
        events: &[StackEvent],
        is_live: bool,
    ) -> Option<Sighting> {
        let (arn, marks) = (Arn::parse(&candidate.arn)?, candidate.marks());
        let kind = type_of(arn).map_or_else(|| format!("AWS::{}", arn.service), String::from);
        let listed = Sighting::new(self.address(&kind, &candidate.arn), &candidate.arn, None);
        let stack = candidate.tags.get(STACK_TAG);
        let is_the_member = |it: &Entry| {
            let holds_id = arn.resource.contains(&it.physical_id)
                && !COPIES.iter().any(|it| arn.resource.starts_with(it));
            // The index lists a database cluster a second time, under an id that no event has.
            let is_alias =
                arn.resource.starts_with("cluster:cluster-") && it.kind.ends_with("::DBCluster");
            candidate.tags.get("aws:cloudformation:logical-id") == Some(&it.logical_id)
                && (is_arn_of(&listed.address, &self.member_address(it)) || holds_id || is_alias)
        };
        let sighting = match events.iter().filter_map(Entry::after).find(is_the_member).zip(stack) {
            Some((member, _)) if member.whereabouts == Whereabouts::Gone && !is_live => {
                return None;
            }
            // The baseline of an exclusive account knows a stranger's member by its stack's word.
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
        // Only an exclusive account has unmarked candidates, and most of them are in its baseline.
        if is_live || !sighting.marks.show_a_run() {
            return Some(Sighting {
                phase: if is_live { Phase::Ready } else { Phase::Unconfirmed },
                ..sighting
            });
        }
        if let Some(there) = self.is_in_ec2(arn).await {
            return there.then_some(sighting);
        }
        match Sort::in_arn(arn) {
            Some((sort, id)) => match sort.get(self, id).await {
                Ok(snapshot) => snapshot.map(|it| Sighting {
                    marks: sighting.marks,
                    facts: sighting.facts,
                    ..it
                }),
                Err(_) => Some(Sighting { phase: Phase::Unconfirmed, ..sighting }),
            },
            None => Some(self.confirmed_if_found(sighting).await),
        }
    }

    async fn confirmed_if_found(&self, sighting: Sighting) -> Sighting {
        let kind = &sighting.address.kind;
        let name = fact::PHYSICAL_ID.of(&sighting).unwrap_or(&sighting.address.name);
        let unconfirmed = Sighting { phase: Phase::Unconfirmed, ..sighting.clone() };
        if kind.split("::").count() < 3 {
            return unconfirmed;
        }
        match self.resolve(kind, &Clues::only(name)).await {
            Ok(Some(found)) if lingers(kind) => found.add_to(unconfirmed),
            Ok(Some(found)) => found.add_to(sighting),
            Ok(None) => unconfirmed.with([fact::NOT_RESOLVED.set()]),
            Err(_) => unconfirmed,
        }
    }

    /// Looks again for something that is known by its ARN alone, in the best way that there is.
    pub(in crate::aws) async fn indexed_presence(
        &self,
        target: &Target,
    ) -> Result<Presence, Fault> {
        let arn = target.address.name.as_str();
        let sighting = Sighting::new(target.address.clone(), target.id(), None)
            .with(fact::PHYSICAL_ID.of(target).map(|it| fact::PHYSICAL_ID.is(it)));
        #[cfg(feature = "all-readers")]
        if super::iam::covers(arn) {
            return Ok(Presence::read(self.iam_entry(arn).await?.map(|_| sighting)));
        }
        if Arn::parse(arn).is_some_and(|it| it.service == "ecs")
            && let Some(active) = self.active_in_ecs(&[arn]).await.remove(arn)
        {
            return Ok(Presence::read(active.then_some(sighting)));
        }
        if let Some(parsed) = Arn::parse(arn)
            && let Some(there) = self.is_in_ec2(parsed).await
        {
            return Ok(Presence::read(there.then_some(sighting)));
        }
        if let Some((sort, id)) = Arn::parse(arn).and_then(Sort::in_arn) {
            return Ok(Presence::read(sort.get(self, id).await?.map(|_| sighting)));
        }
        let sighting = match fact::RESOLVED.of(target) {
            None => self.confirmed_if_found(sighting).await,
            Some(_) => match self.read_resolved(target).await? {
                None => return Ok(Presence::read(None)),
                Some(_) if lingers(&target.address.kind) => {
                    Sighting { phase: Phase::Unconfirmed, ..sighting }
                }
                Some(_) => sighting,
            },
        };
        // The index was the only ground for naming it, so without its entry no ground is left.
        let still_counts =
            |it: &Candidate| fact::MARK.of(target).is_none() || it.marks().show_a_run();
        if sighting.phase == Phase::Unconfirmed
            && self.index_entry(arn).await?.filter(still_counts).is_none()
        {
            let note = "the tagging index no longer lists it".into();
            return Ok(Presence::Absent(Absence::noting(Proof::Read, note)));
        }
        Ok(Presence::read(Some(sighting)))
    }
}
