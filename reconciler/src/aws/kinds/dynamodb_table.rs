//! DynamoDB tables.

use async_trait::async_trait;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::RequestId;
use aws_sdk_dynamodb::types::{Select, TableStatus};
use quittance_planner::kinds::dynamodb_table::{Detail, KIND};

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Fault, Phase, Receipt, Sighting, Target};

const MISSING: &[&str] = &["ResourceNotFoundException"];

pub struct Tables;

#[async_trait]
impl Reader for Tables {
    fn kind(&self) -> &str {
        KIND
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource
            .strip_prefix("table/")
            .filter(|name| arn.service == "dynamodb" && !name.contains('/'))
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let client = region.reads(Client::new);
        let Some(described) =
            client.describe_table().table_name(name).send().await.or_missing(MISSING)?
        else {
            return Ok(None);
        };
        let table = described.table.ok_or_else(|| Fault::incomplete("table"))?;
        let arn = table.table_arn().unwrap_or(name);
        let (mut tags, mut token) = (Vec::new(), None);
        // A table that is being created or deleted has no tags to list.
        while let Some(page) = client
            .list_tags_of_resource()
            .resource_arn(arn)
            .set_next_token(token)
            .send()
            .await
            .or_missing(MISSING)?
        {
            tags.extend(page.tags.unwrap_or_default());
            token = page.next_token;
            if token.is_none() {
                break;
            }
        }
        let tags = tags.iter().map(|tag| (tag.key(), tag.value())).collect();
        let found = Found {
            name,
            arn,
            unique_id: table.table_id(),
            created: time(table.creation_date_time()),
            tags,
        };
        let deletion_protection = table.deletion_protection_enabled() == Some(true);
        Ok(Some(Sighting {
            phase: if table.table_status() == Some(&TableStatus::Deleting) {
                Phase::Deleting
            } else {
                Phase::Ready
            },
            ..found.sighting(self, region).with_detail(Detail { deletion_protection })
        }))
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let pages = region.reads(Client::new).list_tables().into_paginator().items().send();
        Ok(pages.try_collect().await.or_fault()?.into_iter().map(Listed::named).collect())
    }

    /// The item count that describes a table can be six hours old.
    async fn is_empty(&self, region: &Region<'_>, name: &str) -> Result<bool, Fault> {
        let scan = region.reads(Client::new).scan().table_name(name).consistent_read(true);
        let page = scan.select(Select::Count).limit(1).send().await.or_fault()?;
        Ok(page.count == 0 && page.last_evaluated_key.is_none())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_table()
            .table_name(&target.address.name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
