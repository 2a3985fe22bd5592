//! Scans of a region. They cost each listing's pages, and a read of what is new or a candidate.

mod arn_types;
mod candidates;
mod ec2;
mod ecs;
#[cfg(feature = "all-readers")]
mod iam;
mod indexes;

use std::collections::{BTreeMap, BTreeSet};

use quittance_ledger::{Evidence, Time, kind};

use self::indexes::Candidate;
use super::reader::{Listed, Reader};
use super::{Arn, OrFault, Region, ServerClock};
use crate::cloud::{
    Cause, Class, Extent, Fault, Horizon, Inventory, Phase, Sighting, Survey, fact, name_token,
};

/// With more candidates of one type than this, a listing is cheaper than reading each.
const WORTH_A_LISTING: usize = 50;
/// With more unreadable resources of one type than this, the whole type is reported as a gap.
const MOST_NAMED: usize = 20;

/// A scan's work for one type.
struct Task<'a> {
    reader: &'a dyn Reader,
    /// The scan answers for all of the type, and not only for the candidates.
    whole: bool,
    candidates: BTreeSet<&'a str>,
}

impl Region<'_> {
    /// A global service is only scanned with the first region.
    fn readers_for(&self, wanted: impl Fn(&str) -> bool) -> Vec<&dyn Reader> {
        let is_in_this_region =
            |reader: &&dyn Reader| reader.address(self, "").place == self.address("", "").place;
        let readers = self.aws.registry.readers();
        readers
            .filter(|it| it.is_taggable() && wanted(it.kind()))
            .filter(is_in_this_region)
            .collect()
    }

    pub async fn survey(&self, survey: &Survey) -> Result<Inventory, Fault> {
        let Survey { kinds, select, extent, open_claims, .. } = survey;
        let wanted =
            |kind: &str| kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|(it, _)| it == kind));
        let (mut inventory, any_type) = (Inventory::default(), wanted(kind::STACK));
        let task = |reader, whole| Task { reader, whole, candidates: BTreeSet::new() };
        let direct = self.readers_for(wanted).into_iter();
        let mut tasks = BTreeMap::from_iter(direct.map(|it| (it.kind(), task(it, true))));
        let mut covered = match kinds {
            None => vec!["every type that has a reader"],
            Some(_) => tasks.keys().copied().collect(),
        };
        let mut candidates = Vec::new();
        if any_type && !matches!(extent, Extent::Listed)
            || matches!(extent, Extent::NewSince(_)) && !tasks.is_empty()
        {
            candidates = self.candidates(survey, any_type, &mut inventory).await;
            covered.push("candidates from the tagging API");
        }
        let mut others = Vec::new();
        for candidate in &candidates {
            match self.reader_of(candidate) {
                Some((reader, name)) if any_type || wanted(reader.kind()) => {
                    tasks
                        .entry(reader.kind())
                        .or_insert(task(reader, false))
                        .candidates
                        .insert(name);
                }
                None if any_type => others.push(candidate),
                _ => {}
            }
        }
        self.read_types(&Vec::from_iter(tasks.into_values()), extent, &mut inventory).await;
        self.confirm(&others, &mut inventory).await;
        // Stacks are listed last, so that the stack of every member that was seen is among them.
        let stacks = if any_type {
            Some(self.each(&[()], |()| self.stacks()).await.remove(0)?)
        } else {
            None
        };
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

    fn reader_of<'a>(&'a self, candidate: &'a Candidate) -> Option<(&'a dyn Reader, &'a str)> {
        let arn = Arn::parse(&candidate.arn)?;
        self.aws.registry.readers().find_map(|it| Some((it, it.name_in(arn, &candidate.arn)?)))
    }

    async fn read_types(&self, tasks: &[Task<'_>], extent: &Extent, inventory: &mut Inventory) {
        let listings = self.each(tasks, |task| async move {
            match task.whole || task.candidates.len() > WORTH_A_LISTING {
                true => task.reader.list(self).await.map(Some),
                false => Ok(None),
            }
        });
        let mut reads = Vec::new();
        for (task, listing) in tasks.iter().zip(listings.await) {
            let names = match listing {
                Ok(Some(listing)) => task.names_to_read(listing, extent, &mut inventory.sightings),
                unlisted => {
                    let fault = unlisted.err().filter(|_| task.whole);
                    inventory.gaps.extend(
                        fault.map(|it| format!("every {} ({})", task.reader.kind(), it.in_brief())),
                    );
                    task.candidates.iter().map(ToString::to_string).collect()
                }
            };
            reads.extend(names.into_iter().map(|name| (task.reader, name)));
        }
        let results = self.each(&reads, |(reader, name)| reader.get(self, name)).await;
        let mut unreadable = BTreeMap::<_, Vec<_>>::new();
        for ((reader, name), result) in reads.iter().zip(results) {
            match result {
                Ok(sighting) => inventory.sightings.extend(sighting),
                Err(fault) => {
                    let sighting =
                        Sighting::new(reader.address(self, name), format!("unread#{name}"), None);
                    let note = Cause::new(fault.in_brief(), "");
                    let sighting = Sighting { phase: Phase::Unconfirmed, note, ..sighting };
                    unreadable
                        .entry(reader.kind())
                        .or_default()
                        .push(sighting.with([fact::UNREAD.set()]));
                }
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
    }

    pub async fn time(&self) -> Result<Time, Fault> {
        let clock = ServerClock::default();
        let sts = self.reads(aws_sdk_sts::Client::new);
        sts.get_caller_identity().customize().interceptor(clock.clone()).send().await.or_fault()?;
        clock.last().ok_or_else(|| Fault::incomplete("date"))
    }

    /// Returns, for each type that is listed without dates, the tokens of the names that exist now.
    pub async fn undated_names(&self) -> Result<Evidence, Fault> {
        let kinds = &self.aws.scope.kinds;
        let mut undated =
            self.readers_for(|kind| kinds.is_empty() || kinds.iter().any(|it| it == kind));
        undated.retain(|reader| !reader.is_listed_with_dates());
        let listings = self.each(&undated, |reader| reader.list(self)).await;
        // Without its list, all of a type is read, and nothing of it that lacks a date is deleted.
        let listed = undated.iter().zip(listings).filter_map(|(reader, listing)| {
            let tokens = Vec::from_iter(listing.ok()?.iter().map(|it| name_token(&it.name)));
            Some((reader.kind().to_owned(), tokens.join(" ")))
        });
        Ok(listed.collect())
    }
}

impl Task<'_> {
    /// Returns the names that must be read. What the listing shows in full goes to `sightings`.
    fn names_to_read(
        &self,
        listing: Vec<Listed>,
        extent: &Extent,
        sightings: &mut Vec<Sighting>,
    ) -> Vec<String> {
        let horizon = if let Extent::NewSince(horizon) = extent { Some(horizon) } else { None };
        let old_names = horizon.and_then(|it| it.names.get(self.reader.kind()));
        let old_names = BTreeSet::from_iter(old_names.into_iter().flat_map(|it| it.split(' ')));
        let is_old = |listed: &Listed| match (listed.created, horizon) {
            (Some(created), Some(Horizon { time, .. })) => !created.no_earlier_than(*time),
            _ => old_names.contains(&*name_token(&listed.name)),
        };
        // A parameter's ARN does not show whether its name starts with a slash.
        let is_candidate = |name: &str| {
            self.candidates.contains(name) || self.candidates.contains(&*format!("/{name}"))
        };
        let mut names = Vec::new();
        for listed in listing {
            if listed.sighting.is_some() {
                sightings.extend(listed.sighting);
            } else if self.whole && !is_old(&listed) || is_candidate(&listed.name) {
                names.push(listed.name);
            }
        }
        names
    }
}
