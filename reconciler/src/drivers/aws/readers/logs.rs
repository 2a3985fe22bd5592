//! CloudWatch log groups, including those that services make by themselves.

use async_trait::async_trait;
use aws_sdk_cloudwatchlogs::Client;
use aws_sdk_cloudwatchlogs::operation::RequestId;
use aws_sdk_cloudwatchlogs::types::LogGroup;
use quittance_ledger::Time;

use super::{Found, Listing, Reader};
use crate::cloud::{Fault, Receipt, Sighting, Target};
use crate::drivers::aws::fault::OrMissing;
use crate::drivers::aws::{Arn, Region, gather};

pub struct Groups;

/// The groups that no stack owns, and that a late log line brings back.
pub fn implicit_log_groups(kind: &str, name: &str) -> Vec<String> {
    let insights = ["application", "dataplane", "host", "performance"]
        .map(|it| format!("/aws/containerinsights/{name}/{it}"));
    match kind {
        "AWS::Lambda::Function" => vec![format!("/aws/lambda/{name}")],
        "AWS::EKS::Cluster" => {
            [format!("/aws/eks/{name}/cluster")].into_iter().chain(insights).collect()
        }
        _ => Vec::new(),
    }
}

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
        Ok(request.into_paginator().items().send().try_collect().await?)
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
    fn kind(&self) -> &'static str {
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
            .await?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
