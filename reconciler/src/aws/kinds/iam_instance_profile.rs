//! IAM instance profiles.

use async_trait::async_trait;
use aws_sdk_iam::Client;
use aws_sdk_iam::operation::RequestId;

use super::iam_role::{MISSING, name_after, unlink};
use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Fault, Receipt, Sighting, Target};

pub struct Profiles;

impl Profiles {
    async fn describe(
        &self,
        region: &Region<'_>,
        name: &str,
    ) -> Result<Option<aws_sdk_iam::types::InstanceProfile>, Fault> {
        let found = region
            .reads(Client::new)
            .get_instance_profile()
            .instance_profile_name(name)
            .send()
            .await
            .or_missing(MISSING)?;
        found
            .map(|found| found.instance_profile.ok_or_else(|| Fault::incomplete("profile")))
            .transpose()
    }
}

#[async_trait]
impl Reader for Profiles {
    fn kind(&self) -> &str {
        "AWS::IAM::InstanceProfile"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        name_after(arn, "instance-profile/")
    }

    fn name_of<'a>(&self, name_or_arn: &'a str) -> &'a str {
        name_or_arn.rsplit('/').next().unwrap_or(name_or_arn)
    }

    fn is_global(&self) -> bool {
        true
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        Ok(self.describe(region, name).await?.map(|profile| {
            let tags = profile.tags().iter().map(|tag| (tag.key(), tag.value())).collect();
            let (unique_id, created) =
                (Some(profile.instance_profile_id()), time(Some(profile.create_date())));
            Found { name, arn: profile.arn(), unique_id, created, tags }.sighting(self, region)
        }))
    }

    fn is_listed_with_dates(&self) -> bool {
        true
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let profiles = region
            .reads(Client::new)
            .list_instance_profiles()
            .max_items(1000)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(profiles
            .into_iter()
            .map(|it| Listed::dated(it.instance_profile_name, Some(&it.create_date)))
            .collect())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let name = &target.address.name;
        for role in self.describe(region, name).await?.iter().flat_map(|profile| profile.roles()) {
            unlink(region, role.role_name(), name).await?;
        }
        let deleted = region
            .writes(Client::new)
            .delete_instance_profile()
            .instance_profile_name(name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
