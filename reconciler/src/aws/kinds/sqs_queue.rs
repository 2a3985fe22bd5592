//! SQS queues.

use async_trait::async_trait;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::operation::RequestId;
use aws_sdk_sqs::types::QueueAttributeName;
use quittance_ledger::Time;

use crate::aws::reader::{Found, Listed, Reader, pairs};
use crate::aws::{Arn, OrFault, Region};
use crate::cloud::{Fault, Receipt, Sighting, Target};

const MISSING: &[&str] = &["AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist"];

pub struct Queues;

async fn url(region: &Region<'_>, name: &str) -> Result<String, Fault> {
    region
        .reads(Client::new)
        .get_queue_url()
        .queue_name(name)
        .send()
        .await
        .or_fault()?
        .queue_url
        .ok_or_else(|| Fault::incomplete("queue URL"))
}

#[async_trait]
impl Reader for Queues {
    fn kind(&self) -> &str {
        "AWS::SQS::Queue"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        (arn.service == "sqs").then_some(arn.resource)
    }

    fn name_of<'a>(&self, url: &'a str) -> &'a str {
        url.rsplit('/').next().unwrap_or(url)
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let read = async {
            let (client, url) = (region.reads(Client::new), url(region, name).await?);
            let described = client
                .get_queue_attributes()
                .queue_url(&url)
                .attribute_names(QueueAttributeName::CreatedTimestamp)
                .send()
                .await
                .or_fault()?;
            let seconds = described
                .attributes()
                .and_then(|it| it.get(&QueueAttributeName::CreatedTimestamp)?.parse::<i64>().ok());
            let created = Some(Time(
                seconds.ok_or_else(|| Fault::incomplete("creation time"))?.saturating_mul(1000),
            ));
            let listed = client.list_queue_tags().queue_url(url).send().await.or_fault()?;
            Ok::<_, Fault>(
                Found {
                    name,
                    arn: &region.arn("sqs", name),
                    unique_id: None,
                    created,
                    tags: pairs(listed.tags()),
                }
                .sighting(self, region),
            )
        };
        read.await.or_missing(MISSING)
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        // Without a page size, SQS stops at 1,000 and gives no token.
        let urls = region
            .reads(Client::new)
            .list_queues()
            .max_results(1000)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(urls.iter().map(|url| Listed::named(self.name_of(url).into())).collect())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_queue()
            .queue_url(url(region, &target.address.name).await?)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
