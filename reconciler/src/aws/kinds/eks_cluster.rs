//! EKS clusters, and the volumes and security group that they leave.

use async_trait::async_trait;
use aws_sdk_eks::Client;
use aws_sdk_eks::operation::RequestId;
use aws_sdk_eks::types::{Cluster, ClusterStatus};
use quittance_ledger::fact::Text;
use quittance_planner::world::eks::KIND;

use super::ec2::Ec2;
use crate::aws::reader::{Found, Listed, Reader, pairs};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Fault, Phase, Receipt, Relation, Relative, Sighting, Target};

/// The id of the security group that EKS made for the cluster.
const SECURITY_GROUP: Text = Text("security_group");

pub struct Clusters;

async fn describe(region: &Region<'_>, name: &str) -> Result<Option<Cluster>, Fault> {
    let described = region
        .reads(Client::new)
        .describe_cluster()
        .name(name)
        .send()
        .await
        .or_missing(&["ResourceNotFoundException"])?;
    described
        .map(|described| described.cluster.ok_or_else(|| Fault::incomplete("cluster")))
        .transpose()
}

impl Region<'_> {
    /// Returns the API server's URL, and its certificate authority in base64.
    pub async fn eks_endpoint(&self, name: &str) -> Result<(String, Option<String>), Fault> {
        let cluster = describe(self, name).await?.ok_or_else(|| {
            Fault::invalid(format!("there is no EKS cluster {name} in {}", self.name))
        })?;
        let endpoint = cluster.endpoint.ok_or_else(|| Fault::incomplete("endpoint"))?;
        Ok((endpoint, cluster.certificate_authority.and_then(|authority| authority.data)))
    }
}

#[async_trait]
impl Reader for Clusters {
    fn kind(&self) -> &str {
        KIND
    }

    fn log_groups(&self, name: &str) -> Vec<String> {
        let insights = ["application", "dataplane", "host", "performance"]
            .map(|it| format!("/aws/containerinsights/{name}/{it}"));
        [format!("/aws/eks/{name}/cluster")].into_iter().chain(insights).collect()
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource.strip_prefix("cluster/").filter(|_| arn.service == "eks")
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        Ok(describe(region, name).await?.map(|cluster| {
            let (arn, created) = (cluster.arn().unwrap_or(name), time(cluster.created_at()));
            let mut sighting =
                Found { name, arn, unique_id: None, created, tags: pairs(cluster.tags()) }
                    .sighting(self, region);
            let group = cluster
                .resources_vpc_config()
                .and_then(|network| network.cluster_security_group_id());
            sighting.facts.extend(group.map(|id| SECURITY_GROUP.is(id)));
            let deleting = cluster.status() == Some(&ClusterStatus::Deleting);
            Sighting { phase: if deleting { Phase::Deleting } else { Phase::Ready }, ..sighting }
        }))
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let pages = region.reads(Client::new).list_clusters().into_paginator().items().send();
        Ok(pages.try_collect().await.or_fault()?.into_iter().map(Listed::named).collect())
    }

    async fn related(&self, region: &Region<'_>, target: &Target) -> Result<Vec<Relative>, Fault> {
        let tag = format!("tag:kubernetes.io/cluster/{}", target.address.name);
        let mut relatives =
            Relation::NamedAfter.of(Ec2::Volume.matching(region, Some((&tag, "owned"))).await?);
        if let Some(id) = SECURITY_GROUP.of(target).filter(|id| !id.is_empty()) {
            relatives
                .extend(Relation::ProvisionedFor.of(Ec2::SecurityGroup.get(region, id).await?));
        }
        Ok(relatives)
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_cluster()
            .name(&target.address.name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
