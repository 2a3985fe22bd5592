//! IAM's policies and users, which the tagging API cannot be relied on to list.

use aws_sdk_iam::Client;
use aws_sdk_iam::types::PolicyScopeType;
use aws_smithy_types::DateTime;
use quittance_ledger::evidence;

use super::indexes::Candidate;
use crate::aws::{Arn, OrFault, Region, gather, time};
use crate::cloud::{Extent, Fault};

const MISSING: &[&str] = &["NoSuchEntity"];

/// Says whether [`Region::iam_entry`] can read what has this ARN.
pub(super) fn covers(arn: &str) -> bool {
    Arn::parse(arn).is_some_and(|arn| {
        arn.service == "iam"
            && ["policy/", "user/"].iter().any(|start| arn.resource.starts_with(start))
    })
}

impl Region<'_> {
    pub(super) async fn marked_in_iam(&self, extent: &Extent) -> Result<Vec<Candidate>, Fault> {
        let client = self.reads(Client::new);
        let policies = client.list_policies().scope(PolicyScopeType::Local).max_items(1000);
        let policies = policies.into_paginator().items().send().try_collect().await.or_fault()?;
        let users = client.list_users().max_items(1000).into_paginator().items().send();
        let users = users.try_collect().await.or_fault()?;
        let is_new = |created: Option<&DateTime>| match (extent, time(created)) {
            (Extent::NewSince(horizon), Some(created)) => created.no_earlier_than(horizon.time),
            _ => true,
        };
        let policies =
            policies.iter().filter(|it| is_new(it.create_date())).filter_map(|it| it.arn());
        let users = users.iter().filter(|it| is_new(Some(it.create_date()))).map(|it| it.arn());
        let arns = Vec::from_iter(policies.chain(users));
        let entries = gather(arns.iter().map(|arn| self.iam_entry(arn))).await?;
        Ok(entries.into_iter().flatten().filter(|it| it.marks().show_a_run()).collect())
    }

    pub(super) async fn iam_entry(&self, arn: &str) -> Result<Option<Candidate>, Fault> {
        let client = self.reads(Client::new);
        let tags = if arn.contains(":user/") {
            let request = client.get_user().set_user_name(arn.rsplit('/').next().map(String::from));
            request
                .send()
                .await
                .or_missing(MISSING)?
                .map(|reply| reply.user.and_then(|user| user.tags))
        } else {
            let request = client.get_policy().policy_arn(arn);
            request
                .send()
                .await
                .or_missing(MISSING)?
                .map(|reply| reply.policy.and_then(|policy| policy.tags))
        };
        Ok(tags.map(|tags| {
            let tags = evidence(tags.into_iter().flatten().map(|tag| (tag.key, tag.value)));
            Candidate { arn: arn.into(), tags, is_live: true }
        }))
    }
}
