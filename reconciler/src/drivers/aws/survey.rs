//! Scans of a region. The tagging API only gives candidates, which their own service must confirm.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_resourcegroupstagging::types::{ResourceTagMapping, TagFilter};
use quittance_ledger::{Evidence, Time, kind};

use super::kinds::stack::{NO_READER, event_status, status};
use super::reader::{Reader, STACK_TAG};
use super::{Arn, OrFault, Region, ServerClock, gather};
use crate::cloud::{
    Class, Fault, Inventory, Marks, Phase, Select, Sighting, Survey, fact, name_token,
};

impl Region<'_> {
    /// Returns the readers of the `wanted` types.
    /// A global service is only scanned with the first region.
    fn readers_for(&self, wanted: impl Fn(&str) -> bool) -> Vec<&dyn Reader> {
        let here =
            |reader: &&dyn Reader| reader.address(self, "").place == self.address("", "").place;
        self.aws.registry.readers().filter(|reader| wanted(reader.kind())).filter(here).collect()
    }

    pub async fn survey(&self, Survey { kinds, select, .. }: &Survey) -> Result<Inventory, Fault> {
        let wanted =
            |kind: &str| kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|(it, _)| it == kind));
        let mut inventory = Inventory::default();
        let mut covered = Vec::new();
        let direct = self.readers_for(wanted);
        let listings =
            gather(direct.iter().map(|reader| async move { Ok(reader.list(self).await) })).await?;
        for (reader, listing) in direct.iter().zip(listings) {
            covered.extend(listing.is_ok().then(|| reader.kind()));
            for read in listing.unwrap_or_else(|fault| vec![Err(fault)]) {
                match read {
                    Ok(sighting) => inventory.sightings.extend(sighting),
                    Err(fault) if fault.class == Class::Denied => inventory.gaps.push(format!(
                        "every {} ({})",
                        reader.kind(),
                        fault.cause.code
                    )),
                    Err(fault) => return Err(fault),
                }
            }
        }
        if wanted(kind::STACK) {
            let (stacks, tagged) =
                futures::try_join!(self.stacks(select), self.tagged(select, &covered))?;
            inventory.sightings.extend(stacks.into_iter().chain(tagged));
            if kinds.is_none() && covered.len() == direct.len() {
                covered = vec!["every type that has a reader"];
            }
            covered.extend(["stacks", "candidates from the tagging API"]);
        }
        inventory.sightings.retain(|sighting| select.admits(&sighting.marks));
        inventory.covered = if covered.is_empty() {
            "nothing beyond what was read by name".into()
        } else {
            covered.join(", ")
        };
        Ok(inventory)
    }

    async fn stacks(&self, select: &Select) -> Result<Vec<Sighting>, Fault> {
        let pages = self
            .reads(aws_sdk_cloudformation::Client::new)
            .describe_stacks()
            .into_paginator()
            .items()
            .send();
        let stacks = pages.try_collect().await.or_fault()?;
        // A run finds its own placeholders through its claims.
        let skipped = |status: &str| {
            status == "DELETE_COMPLETE"
                || status == "REVIEW_IN_PROGRESS" && matches!(select, Select::Run(_))
        };
        gather(
            stacks
                .iter()
                .filter(|stack| !skipped(status(stack)))
                .map(|stack| self.sight_stack(stack)),
        )
        .await
    }

    async fn tagged(&self, select: &Select, listed: &[&str]) -> Result<Vec<Sighting>, Fault> {
        let filter = TagFilter::builder().key(Marks::TAGS[0]);
        let filters = match select {
            Select::Run(uid) => Some(vec![filter.values(uid).build()]),
            Select::AnyRun => Some(vec![filter.build()]),
            Select::Everything => None,
        };
        let request = self
            .reads(aws_sdk_resourcegroupstagging::Client::new)
            .get_resources()
            .set_tag_filters(filters);
        let candidates = request
            .resources_per_page(100)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        let (mut readable, mut others) = (Vec::new(), Vec::new());
        for candidate in &candidates {
            let Some(arn) = candidate
                .resource_arn()
                .and_then(Arn::parse)
                .filter(|arn| arn.service != "cloudformation")
            else {
                continue;
            };
            match self
                .aws
                .registry
                .readers()
                .find_map(|reader| Some((reader, reader.name_in(arn, candidate.resource_arn()?)?)))
            {
                Some((reader, _)) if listed.contains(&reader.kind()) => {}
                Some(known) => readable.push(known),
                None => others.push(candidate),
            }
        }
        let mut sightings: Vec<_> =
            gather(readable.iter().map(|(reader, name)| reader.get(self, name)))
                .await?
                .into_iter()
                .flatten()
                .collect();
        sightings.extend(self.confirm_by_stack(&others).await?);
        Ok(sightings)
    }

    /// For types without a reader, CloudFormation's record confirms or dismisses what it made.
    async fn confirm_by_stack(
        &self,
        candidates: &[&ResourceTagMapping],
    ) -> Result<Vec<Sighting>, Fault> {
        let tag = |candidate: &ResourceTagMapping, key: &str| {
            Some(candidate.tags().iter().find(|tag| tag.key() == key)?.value().to_owned())
        };
        let stacks: BTreeSet<_> =
            candidates.iter().filter_map(|candidate| tag(candidate, STACK_TAG)).collect();
        let events = gather(stacks.iter().map(|stack| self.events(stack, |_| false))).await?;
        let events: BTreeMap<_, _> = stacks.iter().zip(events).collect();
        let judge = |candidate: &&ResourceTagMapping| {
            let arn = candidate.resource_arn()?;
            let (stack, logical_id) =
                (tag(candidate, STACK_TAG), tag(candidate, "aws:cloudformation:logical-id"));
            let history =
                stack.as_ref().and_then(|stack| events.get(stack)?.as_ref()).into_iter().flatten();
            let mut history =
                history.filter(|event| event.logical_resource_id() == logical_id.as_deref());
            let exact = history.clone().find(|event| {
                event.physical_resource_id().is_some_and(|id| !id.is_empty() && arn.ends_with(id))
            });
            let sighting = match (exact.or(history.next()), &stack) {
                (Some(event), _) if event_status(event) == "DELETE_COMPLETE" => return None,
                (Some(event), Some(stack)) => {
                    let (kind, physical_id) =
                        (event.resource_type()?, event.physical_resource_id().unwrap_or(arn));
                    self.unidentified(
                        stack,
                        kind,
                        event.logical_resource_id()?,
                        physical_id,
                        NO_READER,
                    )
                    .with([fact::TAGGED_STACK.is(stack)])
                }
                _ => {
                    let address = self.address(&format!("AWS::{}", Arn::parse(arn)?.service), arn);
                    Sighting { phase: Phase::Unconfirmed, ..Sighting::new(address, arn, None) }
                }
            };
            let marks = Marks::read(Marks::TAGS, |key| {
                Some(candidate.tags().iter().find(|tag| tag.key() == key)?.value())
            });
            Some(Sighting { marks, ..sighting })
        };
        Ok(candidates.iter().filter_map(judge).collect())
    }

    pub async fn time(&self) -> Result<Time, Fault> {
        let clock = ServerClock::default();
        let sts = self.reads(aws_sdk_sts::Client::new);
        sts.get_caller_identity().customize().interceptor(clock.clone()).send().await.or_fault()?;
        clock.last().ok_or_else(|| Fault::incomplete("date"))
    }

    /// Returns, for each type that has no creation time, the tokens of the names that exist now.
    pub async fn undated_names(&self) -> Result<Evidence, Fault> {
        let kinds = &self.aws.scope.kinds;
        let declared = |kind: &str| kinds.is_empty() || kinds.iter().any(|it| it == kind);
        let undated: Vec<_> =
            self.readers_for(declared).into_iter().filter(|reader| !reader.is_dated()).collect();
        let listings =
            gather(undated.iter().map(|reader| async move { Ok(reader.names(self).await) }))
                .await?;
        let mut undated_names = Evidence::new();
        for (reader, names) in undated.iter().zip(listings) {
            match names {
                Ok(names) => {
                    _ = undated_names.insert(
                        reader.kind().into(),
                        names.iter().map(|it| name_token(it)).collect::<Vec<_>>().join(" "),
                    )
                }
                // Without the list, a marked thing of this kind is reported instead of deleted.
                Err(fault) if fault.class == Class::Denied => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(undated_names)
    }
}
