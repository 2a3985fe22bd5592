//! CloudWatch log groups.

use async_trait::async_trait;
use aws_sdk_cloudwatchlogs::Client;
use aws_sdk_cloudwatchlogs::operation::RequestId;
use aws_sdk_cloudwatchlogs::types::LogGroup;
use quittance_ledger::Time;
use quittance_planner::kinds::logs::LOG_GROUP as KIND;
use quittance_planner::kinds::logs::group_of;

use crate::aws::reader::{Found, Listed, Reader, pairs};
use crate::aws::{Arn, OrFault, Region, gather};
use crate::cloud::{Fault, Receipt, Relation, Relative, Sighting, Target};

pub struct Groups;

/// Lists the groups that a service has made for a member of a type that has no reader.
pub async fn made_for(region: &Region<'_>, member: &Target) -> Result<Vec<Relative>, Fault> {
    let Some(name) = group_of(&member.address.kind, &member.address.name) else {
        return Ok(Vec::new());
    };
    let mut groups = Groups.describe(region, Some(&name)).await?;
    groups.retain(|it| name.ends_with('/') || it.log_group_name() == Some(&name));
    let groups = gather(groups.iter().map(|group| Groups.sight(region, group))).await?;
    let mut relatives = Relation::NamedAfter.of(groups.into_iter().flatten());
    if !relatives.is_empty() {
        relatives.extend(Relation::SameName.of(region.successor_of(member).await?));
    }
    Ok(relatives)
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
            let tags = pairs(listed.tags());
            Found { name, arn, unique_id: None, created: group.creation_time().map(Time), tags }
                .sighting(self, region)
        }))
    }
}

#[async_trait]
impl Reader for Groups {
    fn kind(&self) -> &str {
        KIND
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource
            .strip_prefix("log-group:")
            .filter(|_| arn.service == "logs")
            .map(|name| name.trim_end_matches(":*"))
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let request = region.reads(Client::new).describe_log_groups().log_group_name_prefix(name);
        let mut groups = request.into_paginator().items().send();
        while let Some(group) = groups.try_next().await.or_fault()? {
            if group.log_group_name() == Some(name) {
                return self.sight(region, &group).await;
            }
        }
        Ok(None)
    }

    fn is_listed_with_dates(&self) -> bool {
        true
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        Ok(self
            .describe(region, None)
            .await?
            .into_iter()
            .filter_map(|group| {
                Some(Listed {
                    created: group.creation_time.map(Time),
                    ..Listed::named(group.log_group_name?)
                })
            })
            .collect())
    }

    async fn is_empty(&self, region: &Region<'_>, name: &str) -> Result<bool, Fault> {
        let request = region.reads(Client::new).describe_log_streams().log_group_name(name);
        let page = request.limit(1).send().await.or_fault()?;
        Ok(page.log_streams().is_empty() && page.next_token.is_none())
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
