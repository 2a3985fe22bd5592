//! KMS aliases. With neither tags nor a generated id, Cloud Control could not tell them apart.

use async_trait::async_trait;
use aws_sdk_kms::Client;
use aws_sdk_kms::operation::RequestId;

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Fault, Receipt, Sighting, Target};

pub struct Aliases;

#[async_trait]
impl Reader for Aliases {
    fn kind(&self) -> &str {
        "AWS::KMS::Alias"
    }

    fn name_in<'a>(&self, _: Arn<'a>, _: &'a str) -> Option<&'a str> {
        None
    }

    fn is_taggable(&self) -> bool {
        false
    }

    /// Finds the alias in the list, since KMS has no call that reads one.
    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        Ok(self
            .list(region)
            .await?
            .into_iter()
            .find(|it| it.name == name)
            .and_then(|it| it.sighting))
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let pages =
            region.reads(Client::new).list_aliases().limit(100).into_paginator().items().send();
        let aliases = pages.try_collect().await.or_fault()?;
        let found = aliases.iter().filter_map(|alias| {
            let (name, arn) = alias.alias_name().zip(alias.alias_arn())?;
            Some(Found {
                name,
                arn,
                unique_id: None,
                created: time(alias.creation_date()),
                tags: Vec::new(),
            })
        });
        Ok(found.map(|it| Listed::in_full(it.sighting(self, region))).collect())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let request = region.writes(Client::new).delete_alias().alias_name(&target.address.name);
        Ok(Receipt::with_request_id(request.send().await.or_fault()?.request_id()))
    }
}
