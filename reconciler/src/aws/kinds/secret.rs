//! Secrets Manager secrets. Their values are never read.

use async_trait::async_trait;
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::operation::RequestId;

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Cause, Fault, Phase, Receipt, Sighting, Target};

const SHORTEST_WAIT_DAYS: i64 = 7;

pub struct Secrets;

#[async_trait]
impl Reader for Secrets {
    fn kind(&self) -> &str {
        "AWS::SecretsManager::Secret"
    }

    /// Uses the whole ARN as the name, since it ends in random characters.
    fn name_in<'a>(&self, arn: Arn<'a>, whole: &'a str) -> Option<&'a str> {
        (arn.service == "secretsmanager").then_some(whole)
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let found = region.reads(Client::new).describe_secret().secret_id(name).send().await;
        Ok(found.or_missing(&["ResourceNotFoundException"])?.map(|secret| {
            let (arn, tags) = (
                secret.arn().unwrap_or(name),
                secret.tags().iter().filter_map(|tag| tag.key().zip(tag.value())).collect(),
            );
            let sighting = Found {
                name: arn,
                arn,
                unique_id: Some(arn),
                created: time(secret.created_date()),
                tags,
            }
            .sighting(self, region);
            match secret.deleted_date() {
                Some(_) => Sighting {
                    phase: Phase::DeletionScheduled,
                    note: Cause::new("the secret is scheduled for deletion", ""),
                    ..sighting
                },
                None => sighting,
            }
        }))
    }

    fn is_listed_with_dates(&self) -> bool {
        true
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let pages = region
            .reads(Client::new)
            .list_secrets()
            .max_results(100)
            .into_paginator()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(pages
            .into_iter()
            .flat_map(|page| page.secret_list.unwrap_or_default())
            .filter_map(|it| Some(Listed::dated(it.arn?, it.created_date.as_ref())))
            .collect())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let request = region.writes(Client::new).delete_secret().secret_id(target.id());
        let request = if target.purge {
            request.force_delete_without_recovery(true)
        } else {
            request.recovery_window_in_days(SHORTEST_WAIT_DAYS)
        };
        Ok(Receipt::with_request_id(request.send().await.or_fault()?.request_id()))
    }
}
