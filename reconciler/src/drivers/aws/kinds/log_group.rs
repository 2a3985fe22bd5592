//! CloudWatch log groups.

use async_trait::async_trait;
use aws_sdk_cloudwatchlogs::Client;
use aws_sdk_cloudwatchlogs::operation::RequestId;
use aws_sdk_cloudwatchlogs::types::LogGroup;
use quittance_ledger::Time;

use crate::cloud::{Fault, Receipt, Sighting, Target};
use crate::drivers::aws::reader::{Found, Listing, Reader};
use crate::drivers::aws::{Arn, OrFault, Region, gather};

pub struct Groups;

impl Groups {
    async fn describe(
        &self,
        region: &Region<'_>,
        prefix: Option<&str>,
    ) -> Result<Vec<LogGroup>, Fault> {
        let request = region
            .reads(Client::new)
            .describe_log_groups()
            .set_log_group_name_prefix(prefix.map(String::from));
        request.into_paginator().items().send().try_collect().await.or_fault()
    }

    async fn sight(
        &self,
        region: &Region<'_>,
        group: &LogGroup,
    ) -> Result<Option<Sighting>, Fault> {
        let name = group.log_group_name().ok_or_else(|| Fault::incomplete("log group name"))?;
        let arn = &region.arn("logs", &format!("log-group:{name}"));
        let tags =
            region.reads(Client::new).list_tags_for_resource().resource_arn(arn).send().await;
        Ok(tags.or_missing(&["ResourceNotFoundException"])?.map(|listed| {
            let tags = listed
                .tags
                .iter()
                .flatten()
                .map(|(key, value)| (key.as_str(), value.as_str()))
                .collect();
            Found { name, arn, unique_id: None, created: group.creation_time().map(Time), tags }
                .sighting(self, region)
        }))
    }
}

#[async_trait]
impl Reader for Groups {
    fn kind(&self) -> &str {
        "AWS::Logs::LogGroup"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource
            .strip_prefix("log-group:")
            .filter(|_| arn.service == "logs")
            .map(|name| name.trim_end_matches(":*"))
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        match self
            .describe(region, Some(name))
            .await?
            .iter()
            .find(|group| group.log_group_name() == Some(name))
        {
            Some(group) => self.sight(region, group).await,
            None => Ok(None),
        }
    }

    async fn names(&self, region: &Region<'_>) -> Result<Vec<String>, Fault> {
        Ok(self
            .describe(region, None)
            .await?
            .into_iter()
            .filter_map(|group| group.log_group_name)
            .collect())
    }

    async fn list(&self, region: &Region<'_>) -> Result<Listing, Fault> {
        let groups = self.describe(region, None).await?;
        gather(groups.iter().map(|group| async move { Ok(self.sight(region, group).await) })).await
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_log_group()
            .log_group_name(&target.address.name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
