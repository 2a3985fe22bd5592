//! Backup vaults and their recovery points.

use async_trait::async_trait;
use aws_sdk_backup::Client;
use aws_sdk_backup::operation::RequestId;

use super::{Found, Reader, pairs};
use crate::drivers::aws::fault::OrMissing;
use crate::cloud::{Contents, Fault, Receipt, Sighting, Target};
use crate::drivers::aws::{Arn, Region, time};

const BATCH: i32 = 20;

pub struct Vaults;

async fn recovery_points(region: &Region<'_>, vault: &str) -> Result<Vec<String>, Fault> {
    let request = region.reads(Client::new).list_recovery_points_by_backup_vault().backup_vault_name(vault);
    let page = request.max_results(BATCH).send().await?;
    Ok(page.recovery_points.into_iter().flatten().filter_map(|point| point.recovery_point_arn).collect())
}

#[async_trait]
impl Reader for Vaults {
    fn kind(&self) -> &'static str {
        "AWS::Backup::BackupVault"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource.strip_prefix("backup-vault:").filter(|_| arn.service == "backup")
    }

    /// From the list, since describing a missing vault is answered with "access denied".
    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let client = region.reads(Client::new);
        let vaults = client.list_backup_vaults().into_paginator().items().send().try_collect().await?;
        let Some(vault) = vaults.iter().find(|vault| vault.backup_vault_name() == Some(name)) else { return Ok(None) };
        let arn = vault.backup_vault_arn().unwrap_or(name);
        let pages = client.list_tags().resource_arn(arn).into_paginator().send().try_collect().await;
        Ok(pages.or_missing(&["ResourceNotFoundException"])?.map(|pages| {
            let tags = pages.iter().flat_map(|page| pairs(page.tags())).collect();
            Found { name, arn, unique_id: None, created: time(vault.creation_date()), tags }.sighting(self, region)
        }))
    }

    async fn names(&self, region: &Region<'_>) -> Result<Vec<String>, Fault> {
        let vaults = region.reads(Client::new).list_backup_vaults().into_paginator().items().send().try_collect().await?;
        Ok(vaults.into_iter().filter_map(|vault| vault.backup_vault_name).collect())
    }

    async fn contents(&self, region: &Region<'_>, name: &str) -> Result<Contents, Fault> {
        Ok(if recovery_points(region, name).await?.is_empty() { Contents::Nothing } else { Contents::Data })
    }

    async fn empty(&self, region: &Region<'_>, name: &str) -> Result<Receipt, Fault> {
        let mut receipt = Receipt::default();
        for arn in recovery_points(region, name).await? {
            let request = region.writes(Client::new).delete_recovery_point().backup_vault_name(name).recovery_point_arn(arn);
            // One that is already being deleted is in no state to be deleted again.
            let deleted = request.send().await.or_missing(&["ResourceNotFoundException", "InvalidResourceStateException"])?;
            receipt = deleted.map_or(receipt, |deleted| Receipt::with_request_id(deleted.request_id()));
        }
        Ok(receipt)
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region.writes(Client::new).delete_backup_vault().backup_vault_name(&target.address.name).send().await?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
