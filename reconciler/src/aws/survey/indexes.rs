//! The tag indexes. They suggest candidates and prove nothing: each lags, and keeps deleted ones.

use std::collections::BTreeMap;

use quittance_ledger::Evidence;
use serde_json::{Value, json};

use crate::aws::client::{entries, text};
use crate::aws::{Arn, Region};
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
}

#[derive(Default)]
pub(super) struct Candidates {
    pub all: Vec<Candidate>,
    /// EC2's own index has answered.
    pub has_all_of_ec2: bool,
}

impl Candidate {
    pub fn marks(&self) -> Marks {
        Marks::read(Marks::TAGS, |key| self.tags.get(key).map(String::as_str))
    }

    pub fn service(&self) -> &str {
        Arn::parse(&self.arn).map_or("", |arn| arn.service)
    }

    fn all_in(picked: Value) -> Vec<Self> {
        let pair = |tag: &Value| Some((tag[0].as_str()?.to_owned(), tag[1].as_str()?.to_owned()));
        let candidate = |entry: &Value| {
            let tags = entry["tags"].as_array().into_iter().flatten().filter_map(pair).collect();
            Some(Self { arn: text(&entry["arn"])?.into(), tags })
        };
        entries(picked).iter().filter_map(candidate).collect()
    }
}

impl Region<'_> {
    /// Queries the indexes. A denial is only a blind spot, unless the scan is for `any_type`.
    pub(super) async fn candidates(
        &self,
        survey: &Survey,
        any_type: bool,
        inventory: &mut Inventory,
    ) -> Candidates {
        let mut or_record_gap =
            |what: &str, required: bool, listed: Result<Vec<Candidate>, Fault>| {
                let fault = match listed {
                    Ok(candidates) => return Some(candidates),
                    Err(fault) => fault,
                };
                let optional = fault.class == Class::Denied && !required;
                let list = if optional { &mut inventory.blind_spots } else { &mut inventory.gaps };
                list.push(format!("{what} ({})", fault.in_brief()));
                None
            };
        let tagged = self.tagged(&survey.select).await;
        let mut all = or_record_gap("the tagging index", any_type, tagged).unwrap_or_default();
        all.retain(|it| it.service() != "cloudformation");
        if survey.kinds.is_some() {
            return Candidates { all, has_all_of_ec2: false };
        }
        let is_first = self.aws.default_region().as_ref() == Some(&self.name);
        if let Some(home) = self.home_outside_the_scope().filter(|_| is_first) {
            let global = home.tagged(&survey.select).await;
            let global =
                or_record_gap("the tags of global services", false, global).into_iter().flatten();
            all.extend(global.filter(|it| is_global(&it.arn) && it.marks().show_a_run()));
        }
        let in_ec2 = or_record_gap("EC2's tags", false, self.marked_in_ec2(&survey.select).await);
        let has_all_of_ec2 = in_ec2.is_some();
        // EC2's own index is the more current.
        all.retain(|it| !has_all_of_ec2 || it.service() != "ec2" || !it.marks().show_a_run());
        all.extend(in_ec2.into_iter().flatten());
        Candidates { all, has_all_of_ec2 }
    }

    fn home_outside_the_scope(&self) -> Option<Self> {
        let home = self.home().filter(|home| self.aws.scope.regions.iter().all(|it| it != home))?;
        Some(self.in_region(home))
    }

    async fn tagged(&self, select: &Select) -> Result<Vec<Candidate>, Fault> {
        let filters = match select {
            Select::Run(uid) => json!([{"Key": Marks::TAGS[0], "Values": [uid]}]),
            Select::AnyRun => json!([{"Key": Marks::TAGS[0]}]),
            Select::Everything => Value::Null,
        };
        Ok(Candidate::all_in(self.ask("tagged", [("Filters", filters)]).await?))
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
        let listed =
            home.as_ref().unwrap_or(self).ask("tags_of_an_arn", [("Arn", arn.into())]).await?;
        if !listed.is_array() {
            return Err(Fault::incomplete("list of resources"));
        }
        Ok(Candidate::all_in(listed).into_iter().find(|it| it.arn == arn))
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
        let filters = filters.iter().map(|(name, values)| json!({"Name": name, "Values": values}));
        let mut tags = BTreeMap::<_, Evidence>::new();
        for tag in entries(self.ask("ec2_tags", [("Filters", filters.collect())]).await?) {
            let [sort, id, key, value] =
                [0, 1, 2, 3].map(|it| tag[it].as_str().unwrap_or_default());
            let arn = self.arn("ec2", &format!("{sort}/{id}"));
            tags.entry(arn).or_default().insert(key.into(), value.into());
        }
        Ok(tags.into_iter().map(|(arn, tags)| Candidate { arn, tags }).collect())
    }
}
