//! The snapshots that a stack can leave. They are read, and never deleted.

use async_trait::async_trait;
use serde::Deserialize;

use super::ec2::calls::{self, EC2};
use super::{Driver, unsupported};
use crate::aws::plain_client::Service;
use crate::aws::{Access, Arn, OrFault, Region};
use crate::cloud::{Fault, Presence, Receipt, Request, Sighting, Target};

const RDS: Service = Service { name: "rds", id: "RDS", version: "2014-10-31" };
const REPLICATION_GROUP: &str = "ReplicationGroupId";
const REDSHIFT: &str = "AWS::Redshift::Cluster";

/// A service's API names for one sort of snapshot.
#[derive(Clone, Copy)]
pub struct Sort {
    pub kind: &'static str,
    service: Service,
    action: &'static str,
    /// The prefix of the id in an ARN.
    in_arn: &'static str,
    id_parameter: &'static str,
    /// The types that have such snapshots, each with the parameter that names the source.
    sources: &'static [(&'static str, &'static str)],
    /// Parameters that narrow a list to the snapshots that outlive their source.
    lasting: &'static [(&'static str, &'static str)],
    missing: &'static [&'static str],
}

pub const SORTS: [Sort; 5] = [
    Sort {
        kind: "AWS::RDS::DBSnapshot",
        service: RDS,
        action: "DescribeDBSnapshots",
        in_arn: "snapshot:",
        id_parameter: "DBSnapshotIdentifier",
        sources: &[("AWS::RDS::DBInstance", "DBInstanceIdentifier")],
        lasting: &[("SnapshotType", "manual")],
        missing: &["DBSnapshotNotFound", "DBSnapshotNotFoundFault"],
    },
    Sort {
        kind: "AWS::RDS::DBClusterSnapshot",
        service: RDS,
        action: "DescribeDBClusterSnapshots",
        in_arn: "cluster-snapshot:",
        id_parameter: "DBClusterSnapshotIdentifier",
        sources: &[
            ("AWS::RDS::DBCluster", "DBClusterIdentifier"),
            ("AWS::DocDB::DBCluster", "DBClusterIdentifier"),
            ("AWS::Neptune::DBCluster", "DBClusterIdentifier"),
        ],
        lasting: &[("SnapshotType", "manual")],
        missing: &["DBClusterSnapshotNotFoundFault"],
    },
    Sort {
        kind: "AWS::ElastiCache::Snapshot",
        service: Service { name: "elasticache", id: "ElastiCache", version: "2015-02-02" },
        action: "DescribeSnapshots",
        in_arn: "snapshot:",
        id_parameter: "SnapshotName",
        sources: &[
            ("AWS::ElastiCache::CacheCluster", "CacheClusterId"),
            ("AWS::ElastiCache::ReplicationGroup", REPLICATION_GROUP),
        ],
        lasting: &[("SnapshotSource", "user")],
        missing: &["SnapshotNotFoundFault"],
    },
    Sort {
        kind: "AWS::Redshift::Snapshot",
        service: Service { name: "redshift", id: "Redshift", version: "2012-12-01" },
        action: "DescribeClusterSnapshots",
        in_arn: "snapshot:",
        id_parameter: "SnapshotIdentifier",
        sources: &[(REDSHIFT, "ClusterIdentifier")],
        lasting: &[("SnapshotType", "manual"), ("ClusterExists", "false")],
        missing: &["ClusterSnapshotNotFound"],
    },
    Sort {
        kind: "AWS::EC2::Snapshot",
        service: EC2,
        action: "DescribeSnapshots",
        in_arn: "snapshot/",
        id_parameter: "snapshot-id",
        sources: &[("AWS::EC2::Volume", "volume-id")],
        lasting: &[("Owner.1", "self")],
        missing: &[],
    },
];

#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "DescribeSnapshotsResult", alias = "DescribeClusterSnapshotsResult")]
    #[serde(alias = "DescribeDBSnapshotsResult", alias = "DescribeDBClusterSnapshotsResult")]
    page: Page,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default, rename = "Snapshots", alias = "DBSnapshots", alias = "DBClusterSnapshots")]
    list: List,
    #[serde(default, rename = "Marker")]
    marker: String,
}

#[derive(Default, Deserialize)]
struct List {
    #[serde(default, rename = "$value")]
    snapshots: Vec<Snapshot>,
}

#[derive(Deserialize)]
struct Snapshot {
    #[serde(rename = "snapshotId", alias = "SnapshotName", alias = "SnapshotIdentifier")]
    #[serde(alias = "DBSnapshotIdentifier", alias = "DBClusterSnapshotIdentifier")]
    id: String,
    #[serde(rename = "SnapshotCreateTime", alias = "startTime")]
    created: Option<String>,
    /// A cache's snapshot is only dated for each of its nodes.
    #[serde(default, rename = "NodeSnapshots")]
    nodes: Nodes,
    #[serde(default, rename = "ReplicationGroupId")]
    group: String,
    #[serde(default, rename = "CacheClusterId")]
    cache: String,
}

impl Snapshot {
    /// Without cluster mode, a group's snapshot only names the node that it was taken from.
    fn is_of_group(&self, group: &str) -> bool {
        let node = self
            .cache
            .rsplit_once('-')
            .filter(|(_, it)| it.len() == 3 && it.parse::<u16>().is_ok());
        self.group.eq_ignore_ascii_case(group)
            || node.is_some_and(|(it, _)| it.eq_ignore_ascii_case(group))
    }
}

#[derive(Default, Deserialize)]
struct Nodes {
    #[serde(default, rename = "NodeSnapshot")]
    each: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    #[serde(rename = "SnapshotCreateTime")]
    created: Option<String>,
}

impl Sort {
    /// The sort and id in a snapshot's ARN.
    pub fn in_arn(arn: Arn<'_>) -> Option<(Self, &str)> {
        let mut sorts = SORTS.into_iter().filter(|it| it.service.name == arn.service);
        sorts.find_map(|it| Some((it, arn.resource.strip_prefix(it.in_arn)?.rsplit('/').next()?)))
    }

    pub async fn get(self, region: &Region<'_>, id: &str) -> Result<Option<Sighting>, Fault> {
        let found =
            self.describe(region, (self.id_parameter, id), &[]).await.or_missing(self.missing)?;
        Ok(found.into_iter().flatten().find(|it| it.address.name == id))
    }

    async fn describe(
        self,
        region: &Region<'_>,
        (name, value): (&str, &str),
        narrowed: &[(&str, &str)],
    ) -> Result<Vec<Sighting>, Fault> {
        let mut parameters = narrowed.to_vec();
        let snapshots = if self.service.name == EC2.name {
            parameters.extend([("Filter.1.Name", name), ("Filter.1.Value.1", value)]);
            calls::list(region, self.action, &parameters).await?
        } else if name == REPLICATION_GROUP {
            let all = self.pages(region, &parameters).await?;
            all.into_iter().filter(|it| it.is_of_group(value)).collect()
        } else {
            parameters.push((name, value));
            self.pages(region, &parameters).await?
        };
        let sight = |Snapshot { id, created, nodes, .. }| {
            let created = created.or_else(|| nodes.each.into_iter().find_map(|it| it.created));
            let arn = region.arn(self.service.name, &format!("{}{id}", self.in_arn));
            Sighting::new(
                region.address(self.kind, &id),
                arn,
                created.and_then(|it| it.parse().ok()),
            )
        };
        Ok(snapshots.into_iter().map(sight).collect())
    }

    async fn pages(
        self,
        region: &Region<'_>,
        parameters: &[(&str, &str)],
    ) -> Result<Vec<Snapshot>, Fault> {
        let client = region.plain(self.service, Access::Read);
        let (mut snapshots, mut marker) = (Vec::new(), String::new());
        loop {
            let mut parameters = parameters.to_vec();
            parameters.extend((!marker.is_empty()).then_some(("Marker", &*marker)));
            let (Reply { page }, _) = client.query(self.action, &parameters).await?;
            snapshots.extend(page.list.snapshots);
            match page.marker {
                next if next.is_empty() => return Ok(snapshots),
                next if next == marker => {
                    return Err(Fault::incomplete("token for a further page"));
                }
                next => marker = next,
            }
        }
    }
}

impl Region<'_> {
    pub async fn snapshots_of(&self, source: &Target) -> Result<Vec<Sighting>, Fault> {
        for sort in SORTS {
            if let Some((_, parameter)) = sort.sources.iter().find(|it| it.0 == source.address.kind)
            {
                let named = (*parameter, &*source.address.name);
                let snapshots = sort.describe(self, named, sort.lasting).await?;
                if source.address.kind != REDSHIFT || !snapshots.is_empty() {
                    return Ok(snapshots);
                }
                // Redshift lists no snapshot of a deleted cluster while another has its name.
                let of_a_namesake = [("SnapshotType", "manual"), ("ClusterExists", "true")];
                let snapshots = sort.describe(self, named, &of_a_namesake).await;
                return Ok(snapshots.or_missing(&["ClusterNotFound"])?.unwrap_or_default());
            }
        }
        Err(Fault::invalid("no reader covers its snapshots"))
    }
}

#[async_trait]
impl Driver for Sort {
    async fn presence(&self, region: &Region<'_>, target: &Target) -> Result<Presence, Fault> {
        Ok(Presence::read(self.get(region, &target.address.name).await?))
    }

    async fn send(
        &self,
        _: &Region<'_>,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        Err(unsupported(target, request))
    }
}
