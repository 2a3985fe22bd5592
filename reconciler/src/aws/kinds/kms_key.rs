//! KMS keys, which can only be scheduled for deletion.

use async_trait::async_trait;
use aws_sdk_kms::Client;
use aws_sdk_kms::operation::RequestId;
use aws_sdk_kms::types::{KeyManagerType, KeyState};

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Cause, Fault, Phase, Receipt, Sighting, Target};

const SHORTEST_WAIT_DAYS: i32 = 7;

pub struct Keys;

#[async_trait]
impl Reader for Keys {
    fn kind(&self) -> &str {
        "AWS::KMS::Key"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource.strip_prefix("key/").filter(|_| arn.service == "kms")
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let client = region.reads(Client::new);
        let Some(found) =
            client.describe_key().key_id(name).send().await.or_missing(&["NotFoundException"])?
        else {
            return Ok(None);
        };
        let key = found.key_metadata.ok_or_else(|| Fault::incomplete("key"))?;
        // AWS makes its own keys on first use. Nobody can tag or delete them.
        if key.key_manager() == Some(&KeyManagerType::Aws) {
            return Ok(None);
        }
        let tags = client
            .list_resource_tags()
            .key_id(name)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        let (arn, tags) = (
            key.arn().unwrap_or(name),
            tags.iter().map(|tag| (tag.tag_key(), tag.tag_value())).collect(),
        );
        let mut sighting =
            Found { name, arn, unique_id: Some(arn), created: time(key.creation_date()), tags }
                .sighting(self, region);
        if matches!(
            key.key_state(),
            Some(KeyState::PendingDeletion | KeyState::PendingReplicaDeletion)
        ) {
            let date =
                time(key.deletion_date()).map(|date| format!(" on {date}")).unwrap_or_default();
            (sighting.phase, sighting.note) = (
                Phase::DeletionScheduled,
                Cause::new(format!("the key is pending deletion{date}"), ""),
            );
        }
        Ok(Some(sighting))
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let keys = region
            .reads(Client::new)
            .list_keys()
            .limit(1000)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(keys.into_iter().filter_map(|key| key.key_id).map(Listed::named).collect())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let request =
            region.writes(Client::new).schedule_key_deletion().key_id(&target.address.name);
        Ok(Receipt::with_request_id(
            request
                .pending_window_in_days(SHORTEST_WAIT_DAYS)
                .send()
                .await
                .or_fault()?
                .request_id(),
        ))
    }
}
