//! SNS topics, named by ARN. They have no creation time, so their mark tells them apart.

use async_trait::async_trait;
use aws_sdk_sns::Client;
use aws_sdk_sns::operation::RequestId;

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region};
use crate::cloud::{Fault, Receipt, Sighting, Target};

const MISSING: &[&str] = &["NotFound", "ResourceNotFound"];

pub struct Topics;

#[async_trait]
impl Reader for Topics {
    fn kind(&self) -> &str {
        "AWS::SNS::Topic"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, whole: &'a str) -> Option<&'a str> {
        (arn.service == "sns" && !arn.resource.contains([':', '/'])).then_some(whole)
    }

    async fn get(&self, region: &Region<'_>, arn: &str) -> Result<Option<Sighting>, Fault> {
        let client = region.reads(Client::new);
        if client.get_topic_attributes().topic_arn(arn).send().await.or_missing(MISSING)?.is_none()
        {
            return Ok(None);
        }
        Ok(client.list_tags_for_resource().resource_arn(arn).send().await.or_missing(MISSING)?.map(
            |listed| {
                let tags = listed.tags().iter().map(|tag| (tag.key(), tag.value())).collect();
                Found { name: arn, arn, unique_id: None, created: None, tags }
                    .sighting(self, region)
            },
        ))
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let topics = region
            .reads(Client::new)
            .list_topics()
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(topics.into_iter().filter_map(|topic| topic.topic_arn).map(Listed::named).collect())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_topic()
            .topic_arn(&target.address.name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
