//! IAM roles.

use async_trait::async_trait;
use aws_sdk_iam::Client;
use aws_sdk_iam::operation::RequestId;

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Class, Contents, Fault, Receipt, Sighting, Target};

pub(super) const MISSING: &[&str] = &["NoSuchEntity"];

pub struct Roles;

/// Returns the last part of an IAM ARN whose resource begins with `start`, as in `role/path/name`.
pub(super) fn name_after<'a>(arn: Arn<'a>, start: &str) -> Option<&'a str> {
    arn.resource.strip_prefix(start).filter(|_| arn.service == "iam")?.rsplit('/').next()
}

async fn profiles_of(region: &Region<'_>, role: &str) -> Result<Vec<String>, Fault> {
    let profiles = region
        .reads(Client::new)
        .list_instance_profiles_for_role()
        .role_name(role)
        .into_paginator()
        .items()
        .send();
    Ok(profiles
        .try_collect()
        .await
        .or_missing(MISSING)?
        .into_iter()
        .flatten()
        .map(|it| it.instance_profile_name)
        .collect())
}

pub(super) async fn unlink(
    region: &Region<'_>,
    role: &str,
    profile: &str,
) -> Result<Receipt, Fault> {
    let request = region
        .writes(Client::new)
        .remove_role_from_instance_profile()
        .role_name(role)
        .instance_profile_name(profile);
    Ok(Receipt::with_request_id(request.send().await.or_fault()?.request_id()))
}

#[async_trait]
impl Reader for Roles {
    fn kind(&self) -> &str {
        "AWS::IAM::Role"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        name_after(arn, "role/")
    }

    fn is_global(&self) -> bool {
        true
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let Some(found) = region
            .reads(Client::new)
            .get_role()
            .role_name(name)
            .send()
            .await
            .or_missing(MISSING)?
        else {
            return Ok(None);
        };
        let role = found.role.ok_or_else(|| Fault::incomplete("role"))?;
        let tags = role.tags().iter().map(|tag| (tag.key(), tag.value())).collect();
        let found = Found {
            name,
            arn: role.arn(),
            unique_id: Some(role.role_id()),
            created: time(Some(role.create_date())),
            tags,
        };
        Ok(Some(found.sighting(self, region)))
    }

    fn is_listed_with_dates(&self) -> bool {
        true
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let roles = region
            .reads(Client::new)
            .list_roles()
            .max_items(1000)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(roles.into_iter().map(|it| Listed::dated(it.role_name, Some(&it.create_date))).collect())
    }

    async fn contents(&self, region: &Region<'_>, name: &str) -> Result<Contents, Fault> {
        Ok(if profiles_of(region, name).await?.is_empty() {
            Contents::Nothing
        } else {
            Contents::Links
        })
    }

    /// Takes the role out of one instance profile. The profile itself is not deleted.
    async fn empty(&self, region: &Region<'_>, name: &str) -> Result<Receipt, Fault> {
        match profiles_of(region, name).await?.first() {
            Some(profile) => unlink(region, name, profile).await,
            None => Ok(Receipt::default()),
        }
    }

    /// IAM demands that a role's policies are removed first. That is only done once nothing else
    /// would stop the deletion.
    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let (reads, writes, name) =
            (region.reads(Client::new), region.writes(Client::new), &target.address.name);
        if let Some(profile) = profiles_of(region, name).await?.first() {
            let why = format!(
                "it is in the instance profile {profile} (`purge: true` on the step takes it out)"
            );
            return Err(Fault::new(Class::Conflict, why, ""));
        }
        for policy in reads
            .list_role_policies()
            .role_name(name)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?
        {
            writes
                .delete_role_policy()
                .role_name(name)
                .policy_name(policy)
                .send()
                .await
                .or_fault()?;
        }
        for policy in reads
            .list_attached_role_policies()
            .role_name(name)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?
        {
            writes
                .detach_role_policy()
                .role_name(name)
                .set_policy_arn(policy.policy_arn)
                .send()
                .await
                .or_fault()?;
        }
        Ok(Receipt::with_request_id(
            writes.delete_role().role_name(name).send().await.or_fault()?.request_id(),
        ))
    }
}
