//! Backup vaults and their recovery points.

use async_trait::async_trait;
use aws_sdk_backup::Client;
use aws_sdk_backup::operation::RequestId;
use aws_sdk_backup::types::{
    BackupVaultListMember, RecoveryPointByBackupVault, RecoveryPointStatus,
};

use crate::aws::reader::{Found, Listed, Reader, pairs};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Class, Contents, Fault, Receipt, Sighting, Target};

const BATCH: usize = 20;

pub struct Vaults;

async fn recovery_points(
    region: &Region<'_>,
    vault: &str,
) -> Result<Vec<RecoveryPointByBackupVault>, Fault> {
    let request =
        region.reads(Client::new).list_recovery_points_by_backup_vault().backup_vault_name(vault);
    request.into_paginator().items().send().try_collect().await.or_fault()
}

#[async_trait]
impl Reader for Vaults {
    fn kind(&self) -> &str {
        "AWS::Backup::BackupVault"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource.strip_prefix("backup-vault:").filter(|_| arn.service == "backup")
    }

    /// Finds the vault in the list, since AWS answers "access denied" if a missing
    /// one is described.
    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let client = region.reads(Client::new);
        let vaults = vaults(region).await?;
        let Some(vault) = vaults.iter().find(|vault| vault.backup_vault_name() == Some(name))
        else {
            return Ok(None);
        };
        let arn = vault.backup_vault_arn().unwrap_or(name);
        let pages =
            client.list_tags().resource_arn(arn).into_paginator().send().try_collect().await;
        Ok(pages.or_missing(&["ResourceNotFoundException"])?.map(|pages| {
            let tags = pages.iter().flat_map(|page| pairs(page.tags())).collect();
            Found { name, arn, unique_id: None, created: time(vault.creation_date()), tags }
                .sighting(self, region)
        }))
    }

    fn is_listed_with_dates(&self) -> bool {
        true
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let vaults = vaults(region).await?;
        Ok(vaults
            .into_iter()
            .filter_map(|it| Some(Listed::dated(it.backup_vault_name?, it.creation_date.as_ref())))
            .collect())
    }

    async fn contents(&self, region: &Region<'_>, name: &str) -> Result<Contents, Fault> {
        Ok(if recovery_points(region, name).await?.is_empty() {
            Contents::Nothing
        } else {
            Contents::Data
        })
    }

    async fn empty(&self, region: &Region<'_>, name: &str) -> Result<Receipt, Fault> {
        let mut points = recovery_points(region, name).await?;
        points.retain(|point| point.status() != Some(&RecoveryPointStatus::Deleting));
        // A deletion can be accepted and only leave the point expired, so deleting an expired point
        // does not count as progress.
        let expired = |point: &RecoveryPointByBackupVault| {
            point.status() == Some(&RecoveryPointStatus::Expired)
        };
        points.sort_by_key(expired);
        let mut outcome = Err(Fault::new(
            Class::Conflict,
            "its recovery points are expired or still being deleted",
            "",
        ));
        for point in points.iter().take(BATCH) {
            let request =
                region.writes(Client::new).delete_recovery_point().backup_vault_name(name);
            let deleted =
                request.set_recovery_point_arn(point.recovery_point_arn.clone()).send().await;
            if let Some(deleted) =
                deleted.or_missing(&["ResourceNotFoundException"])?.filter(|_| !expired(point))
            {
                outcome = Ok(Receipt::with_request_id(deleted.request_id()));
            }
        }
        outcome
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_backup_vault()
            .backup_vault_name(&target.address.name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}

async fn vaults(region: &Region<'_>) -> Result<Vec<BackupVaultListMember>, Fault> {
    let pages = region.reads(Client::new).list_backup_vaults().into_paginator().items().send();
    pages.try_collect().await.or_fault()
}
