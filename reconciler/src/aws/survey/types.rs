//! Listing the checked types that a scan covers, and reading what is new or a candidate.

use std::collections::{BTreeMap, BTreeSet};

use quittance_catalog::{Row, Scan};
use quittance_ledger::Evidence;

use super::indexes::Candidate;
use crate::aws::rows::listing::Listed;
use crate::aws::{Region, each};
use crate::cloud::{
    Cause, Class, Extent, Fault, Horizon, Inventory, Phase, Sighting, fact, name_token,
};

/// With more candidates of one type than this, a listing is cheaper than reading each.
const WORTH_A_LISTING: usize = 50;
/// With more unreadable resources of one type than this, the whole type is reported as a gap.
const MOST_NAMED: usize = 20;

/// How much of a type a scan answers for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Share {
    Candidates,
    /// What is marked, if the role may list the type.
    Marked,
    Whole,
}

/// A scan's work for one type.
pub(super) struct Task<'a> {
    pub row: &'static Row,
    pub share: Share,
    /// By the row's name for each.
    pub candidates: BTreeMap<String, &'a Candidate>,
}

impl Region<'_> {
    /// The rows that can be listed here. A global service is only scanned with the first region.
    pub(super) fn listable_rows(&self) -> impl Iterator<Item = &'static Row> {
        let is_first = self.aws.default_region().as_ref() == Some(&self.name);
        quittance_catalog::checked_rows()
            .filter(move |it| it.can_be_listed() && (is_first || !it.global))
    }

    /// Returns the candidates that their rows cannot tell about, and that something else may yet.
    pub(super) async fn read_types<'a>(
        &self,
        tasks: &[Task<'a>],
        extent: &Extent,
        inventory: &mut Inventory,
    ) -> Vec<&'a Candidate> {
        let listings = each(tasks, |task| async move {
            let is_worth_it = task.candidates.len() > WORTH_A_LISTING && task.row.list.is_some();
            match task.share != Share::Candidates || is_worth_it {
                true => self.list(task.row).await.map(Some),
                false => Ok(None),
            }
        });
        let mut reads = Vec::new();
        for (task, listing) in tasks.iter().zip(listings.await) {
            let names = match listing {
                Ok(Some(listing)) => task.names_to_read(listing, extent, &mut inventory.sightings),
                unlisted => {
                    unlisted.err().inspect(|fault| task.record_gap(fault, inventory));
                    task.candidates.keys().cloned().collect()
                }
            };
            reads.extend(names.into_iter().map(|name| (task, name)));
        }
        let results = each(&reads, |(task, name)| self.get(task.row, name)).await;
        let (mut unreadable, mut refused) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for ((task, name), result) in reads.iter().zip(results) {
            let has_a_fallback = task.share != Share::Whole && task.row.scan != Scan::Always;
            match (result, task.candidates.get(name)) {
                (Ok(None), Some(candidate)) if may_be_another_services(task.row, candidate) => {
                    refused.push(*candidate)
                }
                (Ok(sighting), _) => inventory.sightings.extend(
                    sighting.filter(|it| task.share != Share::Marked || it.marks.show_a_run()),
                ),
                (Err(fault), Some(candidate)) if fault.is_lasting() && has_a_fallback => {
                    refused.push(*candidate)
                }
                (Err(fault), None)
                    if task.share == Share::Marked && fault.class == Class::Denied =>
                {
                    task.record_gap(&fault, inventory)
                }
                (Err(fault), _) => unreadable
                    .entry(&task.row.kind)
                    .or_default()
                    .push(self.unread(task, name, &fault)),
            }
        }
        for (kind, sightings) in unreadable {
            match &sightings[..] {
                [first, ..] if sightings.len() > MOST_NAMED => inventory.gaps.push(format!(
                    "the marks of {} of the type {kind}, such as {} ({})",
                    sightings.len(),
                    first.address.name,
                    first.note
                )),
                _ => inventory.unreadable.extend(sightings),
            }
        }
        refused
    }

    fn unread(&self, task: &Task, name: &str, fault: &Fault) -> Sighting {
        let sighting =
            Sighting::new(self.address_by(task.row, name), format!("unread#{name}"), None);
        let note = Cause::new(fault.in_brief(), "");
        Sighting { phase: Phase::Unconfirmed, note, ..sighting }.with([fact::UNREAD.set()])
    }

    /// Returns, for each type that is listed without dates, the tokens of the names that exist now.
    pub async fn undated_names(&self) -> Result<Evidence, Fault> {
        let is_wanted = |row: &&Row| match &self.aws.scope.kinds[..] {
            [] => matches!(row.scan, Scan::Always | Scan::Baseline),
            kinds => kinds.contains(&row.kind),
        };
        let is_undated = |row: &&Row| !row.lists_dates || row.dated_late;
        let undated = Vec::from_iter(self.listable_rows().filter(is_wanted).filter(is_undated));
        let listings = each(&undated, |row| self.list(row)).await;
        // Without its list, all of a type is read, and nothing of it that lacks a date is deleted.
        let listed = undated.iter().zip(listings).filter_map(|(row, listing)| {
            let tokens = Vec::from_iter(listing.ok()?.iter().map(|it| name_token(&it.name)));
            Some((row.kind.clone(), tokens.join(" ")))
        });
        Ok(listed.collect())
    }
}

/// Two services can hand out ARNs of one form, and neither need know the other's.
fn may_be_another_services(row: &Row, candidate: &Candidate) -> bool {
    let others = quittance_catalog::generated_rows_of(&candidate.arn);
    others.iter().any(|it| it.read.service != row.read.service)
}

impl Task<'_> {
    fn record_gap(&self, fault: &Fault, inventory: &mut Inventory) {
        let list = match self.share {
            Share::Candidates => return,
            Share::Marked if fault.class == Class::Denied => &mut inventory.blind_spots,
            Share::Marked | Share::Whole => &mut inventory.gaps,
        };
        let gap = format!("every {} ({})", self.row.kind, fault.in_brief());
        if !list.contains(&gap) {
            list.push(gap);
        }
    }

    /// Returns the names that must be read. What the listing shows in full goes to `sightings`.
    fn names_to_read(
        &self,
        listing: Vec<Listed>,
        extent: &Extent,
        sightings: &mut Vec<Sighting>,
    ) -> Vec<String> {
        let horizon = if let Extent::NewSince(horizon) = extent { Some(horizon) } else { None };
        let old_names = horizon.and_then(|it| it.names.get(&self.row.kind));
        let old_names = BTreeSet::from_iter(old_names.into_iter().flat_map(|it| it.split(' ')));
        let is_old = |listed: &Listed| match (listed.created, horizon) {
            (Some(created), Some(Horizon { time, .. })) => !created.no_earlier_than(*time),
            _ => old_names.contains(&*name_token(&listed.name)),
        };
        // A parameter's ARN does not show whether its name starts with a slash.
        let is_candidate = |name: &str| {
            self.candidates.contains_key(name) || self.candidates.contains_key(&format!("/{name}"))
        };
        let is_listed = self.share != Share::Candidates;
        let mut names = Vec::new();
        for listed in listing {
            match listed.sighting {
                Some(it) if is_listed || it.marks.show_a_run() => sightings.push(it),
                None if is_listed && !is_old(&listed) || is_candidate(&listed.name) => {
                    names.push(listed.name)
                }
                _ => {}
            }
        }
        names
    }
}
