//! Scans of a region. They cost each listing's pages, and a read of what is new or a candidate.

mod candidates;
mod indexes;
mod types;

use std::collections::BTreeMap;

use quittance_catalog::{Row, Scan};
use quittance_ledger::{Time, kind};

use self::indexes::Candidates;
use self::types::{Share, Task};
use super::{OrFault, Region, ServerClock};
use crate::cloud::{Class, Extent, Fault, Inventory, Survey};

impl Region<'_> {
    pub async fn survey(&self, survey: &Survey) -> Result<Inventory, Fault> {
        let Survey { kinds, select, extent, open_claims, .. } = survey;
        let is_named = |kind: &str| kinds.iter().flatten().any(|(it, _)| it == kind);
        let (mut inventory, any_type) =
            (Inventory::default(), kinds.is_none() || is_named(kind::STACK));
        let named = Vec::from_iter(self.listable_rows().filter(|it| is_named(&it.kind)));
        let mut covered = match kinds {
            None => vec!["the common types"],
            Some(_) => named.iter().map(|it| it.kind.as_str()).collect(),
        };
        let (mut candidates, is_narrowed) =
            (Candidates::default(), matches!(extent, Extent::NewSince(_)));
        if any_type && !matches!(extent, Extent::Listed) || is_narrowed && !named.is_empty() {
            candidates = self.candidates(survey, any_type, &mut inventory).await;
            covered.push("candidates from the tagging API");
        }
        let share = |row: &Row| match row.scan {
            _ if is_named(&row.kind) => Share::Whole,
            _ if kinds.is_some() => Share::Candidates,
            // EC2's own index of tags is as current as its lists.
            _ if row.read.service == "ec2" && candidates.has_all_of_ec2 && is_narrowed => {
                Share::Candidates
            }
            Scan::Always => Share::Whole,
            Scan::IfAllowed => Share::Marked,
            Scan::Baseline | Scan::ByIndex => Share::Candidates,
        };
        let task = |row, share| Task { row, share, candidates: BTreeMap::new() };
        let listed = self.listable_rows().filter(|it| share(it) != Share::Candidates);
        let mut tasks = BTreeMap::from_iter(listed.map(|row| (&row.kind, task(row, share(row)))));
        let mut others = Vec::new();
        for candidate in &candidates.all {
            let mut rows = quittance_catalog::checked_rows_of(&candidate.arn);
            // Only an exclusive account has unmarked candidates, and most are in its baseline.
            let is_marked = candidate.marks().show_a_run();
            rows.retain(|(row, _)| is_marked || row.scan == Scan::Always || is_named(&row.kind));
            // A read that shows no tags would make the candidate look unmarked.
            rows.retain(|(row, _)| row.tags.is_some());
            others.extend((rows.is_empty() && any_type).then_some(candidate));
            for (row, name) in rows.into_iter().filter(|(row, _)| any_type || is_named(&row.kind)) {
                let task = tasks.entry(&row.kind).or_insert(task(row, Share::Candidates));
                task.candidates.insert(name, candidate);
            }
        }
        let tasks = Vec::from_iter(tasks.into_values());
        others.extend(self.read_types(&tasks, extent, &mut inventory).await);
        self.confirm(&others, &mut inventory).await;
        // Stacks are listed last, so that the stack of every member that was seen is among them.
        let stacks = if any_type { Some(self.stacks().await?) } else { None };
        if let Some(stacks) = &stacks {
            inventory.sightings.extend(self.sight_stacks(stacks, select).await?);
            covered.push("stacks");
        }
        inventory.sightings.retain(|sighting| select.admits(&sighting.marks));
        match self.name_listing_stacks(&mut inventory.sightings, stacks, open_claims).await {
            // A run whose `kinds` leave out stacks has said that its commands deploy none.
            Err(fault) if fault.class == Class::Denied && !any_type => {
                inventory.blind_spots.push(format!("stacks ({})", fault.in_brief()));
            }
            named => named?,
        }
        inventory.covered = match covered.is_empty() {
            true => "nothing beyond what was read by name".into(),
            false => covered.join(", "),
        };
        Ok(inventory)
    }

    pub async fn time(&self) -> Result<Time, Fault> {
        let clock = ServerClock::default();
        let sts = self.reads::<aws_sdk_sts::Client>();
        sts.get_caller_identity().customize().interceptor(clock.clone()).send().await.or_fault()?;
        clock.last().ok_or_else(|| Fault::incomplete("date"))
    }
}

/// The kinds that a run file's `aws.kinds` may name.
pub(crate) fn scannable_kinds() -> impl Iterator<Item = &'static str> + Clone {
    let rows = quittance_catalog::checked_rows().filter(|it| it.can_be_listed());
    rows.map(|it| it.kind.as_str()).chain([kind::STACK])
}
