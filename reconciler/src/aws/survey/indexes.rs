//! The tag indexes. They suggest candidates and prove nothing: each lags, and keeps deleted ones.

use std::collections::BTreeMap;

use aws_sdk_resourcegroupstagging::Client;
use aws_sdk_resourcegroupstagging::types::{ResourceTagMapping, TagFilter};
use quittance_ledger::{Evidence, evidence};
use serde::Deserialize;

use crate::aws::kinds::ec2::calls;
use crate::aws::{Arn, OrFault, Region};
use crate::cloud::{Class, Fault, Inventory, Marks, Select, Survey};

/// EC2's limit.
const IDS_IN_A_FILTER: usize = 200;

/// Says whether only the index of the partition's main region lists what has this ARN. A bucket's
/// has no region either, but its own region lists it.
fn is_global(arn: &str) -> bool {
    Arn::parse(arn).is_some_and(|arn| arn.region.is_empty() && arn.service != "s3")
}

pub(super) struct Candidate {
    pub arn: String,
    pub tags: Evidence,
    /// Its own service has just shown it, so it needs no confirmation.
    pub is_live: bool,
}

impl Candidate {
    pub fn marks(&self) -> Marks {
        Marks::read(Marks::TAGS, |key| self.tags.get(key).map(String::as_str))
    }

    pub fn service(&self) -> &str {
        Arn::parse(&self.arn).map_or("", |arn| arn.service)
    }

    fn indexed(mapping: &ResourceTagMapping) -> Option<Self> {
        let tags = evidence(mapping.tags().iter().map(|tag| (tag.key(), tag.value())));
        Some(Self { arn: mapping.resource_arn.clone()?, tags, is_live: false })
    }
}

impl Region<'_> {
    /// Queries the indexes. A denial is only a blind spot, unless the scan is for `any_type`.
    pub(super) async fn candidates(
        &self,
        survey: &Survey,
        any_type: bool,
        inventory: &mut Inventory,
    ) -> Vec<Candidate> {
        let mut or_record_gap =
            |what: &str, required: bool, mut listed: Vec<Result<Vec<Candidate>, Fault>>| {
                let fault = match listed.pop()? {
                    Ok(candidates) => return Some(candidates),
                    Err(fault) => fault,
                };
                let optional = fault.class == Class::Denied && !required;
                let list = if optional { &mut inventory.blind_spots } else { &mut inventory.gaps };
                list.push(format!("{what} ({})", fault.in_brief()));
                None
            };
        let tagged = self.each(&[()], |()| self.tagged(&survey.select)).await;
        let mut candidates =
            or_record_gap("the tagging index", any_type, tagged).unwrap_or_default();
        candidates.retain(|it| it.service() != "cloudformation");
        if survey.kinds.is_some() {
            return candidates;
        }
        let is_first = self.aws.default_region().as_ref() == Some(&self.name);
        if let Some(home) = self.home_outside_the_scope().filter(|_| is_first) {
            let global = self.each(&[()], |()| home.tagged(&survey.select)).await;
            let global =
                or_record_gap("the tags of global services", false, global).into_iter().flatten();
            candidates.extend(global.filter(|it| is_global(&it.arn) && it.marks().show_a_run()));
        }
        // EC2's own index is the more current, and the tagging API leaves out much of IAM.
        let in_ec2 = self.each(&[()], |()| self.marked_in_ec2(&survey.select)).await;
        if let Some(in_ec2) = or_record_gap("EC2's tags", false, in_ec2) {
            candidates.retain(|it| it.service() != "ec2" || !it.marks().show_a_run());
            candidates.extend(in_ec2);
        }
        #[cfg(feature = "all-readers")]
        if is_first {
            let in_iam = self.each(&[()], |()| self.marked_in_iam(&survey.extent)).await;
            let in_iam =
                or_record_gap("IAM's policies and users", false, in_iam).unwrap_or_default();
            candidates.retain(|it| in_iam.iter().all(|live| live.arn != it.arn));
            candidates.extend(in_iam);
        }
        candidates
    }

    fn home_outside_the_scope(&self) -> Option<Self> {
        let name =
            self.home().filter(|home| self.aws.scope.regions.iter().all(|it| it != home))?.into();
        Some(Region { name, aws: self.aws, caller: self.caller })
    }

    async fn tagged(&self, select: &Select) -> Result<Vec<Candidate>, Fault> {
        let filter = TagFilter::builder().key(Marks::TAGS[0]);
        let filters = match select {
            Select::Run(uid) => Some(vec![filter.values(uid).build()]),
            Select::AnyRun => Some(vec![filter.build()]),
            Select::Everything => None,
        };
        let request = self.reads(Client::new).get_resources().set_tag_filters(filters);
        let pages = request.resources_per_page(100).into_paginator().items().send();
        Ok(pages.try_collect().await.or_fault()?.iter().filter_map(Candidate::indexed).collect())
    }

    /// Returns the entry for `arn`, from the index that is the most current for it.
    pub(super) async fn index_entry(&self, arn: &str) -> Result<Option<Candidate>, Fault> {
        if let Some(Arn { service: "ec2", resource, .. }) = Arn::parse(arn) {
            let id = resource.rsplit('/').next().unwrap_or(resource);
            match self.ec2_tags(&[("resource-id", &[id])]).await {
                Err(fault) if fault.class == Class::Denied => {}
                tagged => return Ok(tagged?.into_iter().find(|it| it.arn.ends_with(id))),
            }
        }

        let home = self.home_outside_the_scope().filter(|_| is_global(arn));
        let request =
            home.as_ref().unwrap_or(self).reads(Client::new).get_resources().resource_arn_list(arn);
        let listed = request.send().await.or_fault()?.resource_tag_mapping_list;
        let listed = listed.ok_or_else(|| Fault::incomplete("list of resources"))?;
        Ok(listed.iter().filter_map(Candidate::indexed).find(|it| it.arn == arn))
    }

    async fn marked_in_ec2(&self, select: &Select) -> Result<Vec<Candidate>, Fault> {
        let marked = match select {
            Select::Run(uid) => {
                self.ec2_tags(&[("key", &Marks::TAGS[..1]), ("value", &[uid])]).await?
            }
            Select::AnyRun | Select::Everything => {
                self.ec2_tags(&[("key", &Marks::TAGS[..1])]).await?
            }
        };
        // Only the tag that was asked for has come back.
        let ids = Vec::from_iter(marked.iter().filter_map(|it| it.arn.rsplit('/').next()));
        let mut candidates = Vec::new();
        for ids in ids.chunks(IDS_IN_A_FILTER) {
            candidates.extend(self.ec2_tags(&[("resource-id", ids)]).await?);
        }
        Ok(candidates)
    }

    async fn ec2_tags(&self, filters: &[(&str, &[&str])]) -> Result<Vec<Candidate>, Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Tag {
            resource_id: String,
            resource_type: String,
            key: String,
            #[serde(default)]
            value: String,
        }

        let mut parameters = Vec::new();
        for (filter, (name, values)) in (1..).zip(filters) {
            parameters.push((format!("Filter.{filter}.Name"), *name));
            parameters.extend(
                (1..)
                    .zip(*values)
                    .map(|(index, it)| (format!("Filter.{filter}.Value.{index}"), *it)),
            );
        }
        let parameters =
            Vec::from_iter(parameters.iter().map(|(name, value)| (name.as_str(), *value)));
        let mut tags = BTreeMap::<_, Evidence>::new();
        for tag in calls::list::<Tag>(self, "DescribeTags", &parameters).await? {
            let arn = self.arn("ec2", &format!("{}/{}", tag.resource_type, tag.resource_id));
            tags.entry(arn).or_default().insert(tag.key, tag.value);
        }
        Ok(tags.into_iter().map(|(arn, tags)| Candidate { arn, tags, is_live: false }).collect())
    }
}
