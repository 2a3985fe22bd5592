//! The snapshots that a stack can leave. They are read, and never deleted.

use async_trait::async_trait;
use quittance_ledger::Time;
use serde_json::Value;

use super::{Driver, unsupported};
use crate::aws::client::{entries, text};
use crate::aws::{Arn, Region};
use crate::cloud::{Fault, Presence, Receipt, Request, Sighting, Target};

/// A replication group without cluster mode has a primary and up to five replicas.
const MOST_NODES: u8 = 9;

#[derive(Clone, Copy)]
pub struct Sort {
    /// Also the name of the catalog's call that reads one.
    pub kind: &'static str,
    service: &'static str,
    /// The prefix of the id in an ARN.
    in_arn: &'static str,
    /// The types that have such snapshots, each with the calls that list them. A later call is
    /// only made if those before it find none.
    sources: &'static [(&'static str, &'static [&'static str])],
}

pub static SORTS: [Sort; 5] = [
    Sort {
        kind: "AWS::RDS::DBSnapshot",
        service: "rds",
        in_arn: "snapshot:",
        sources: &[("AWS::RDS::DBInstance", &["snapshots_of_an_instance"])],
    },
    Sort {
        kind: "AWS::RDS::DBClusterSnapshot",
        service: "rds",
        in_arn: "cluster-snapshot:",
        sources: &[
            ("AWS::RDS::DBCluster", &["snapshots_of_a_cluster"]),
            ("AWS::DocDB::DBCluster", &["snapshots_of_a_cluster"]),
            ("AWS::Neptune::DBCluster", &["snapshots_of_a_cluster"]),
        ],
    },
    Sort {
        kind: "AWS::ElastiCache::Snapshot",
        service: "elasticache",
        in_arn: "snapshot:",
        sources: &[
            ("AWS::ElastiCache::CacheCluster", &["snapshots_of_a_cache"]),
            ("AWS::ElastiCache::ReplicationGroup", &["snapshots_of_a_cache_group"]),
        ],
    },
    Sort {
        kind: "AWS::Redshift::Snapshot",
        service: "redshift",
        in_arn: "snapshot:",
        sources: &[(
            "AWS::Redshift::Cluster",
            &["snapshots_of_a_warehouse", "snapshots_of_a_warehouses_name"],
        )],
    },
    Sort {
        kind: "AWS::EC2::Snapshot",
        service: "ec2",
        in_arn: "snapshot/",
        sources: &[("AWS::EC2::Volume", &["snapshots_of_a_volume"])],
    },
];

impl Sort {
    /// The sort and id in a snapshot's ARN.
    pub fn in_arn(arn: Arn<'_>) -> Option<(Self, &str)> {
        let mut sorts = SORTS.into_iter().filter(|it| it.service == arn.service);
        sorts.find_map(|it| Some((it, arn.resource.strip_prefix(it.in_arn)?.rsplit('/').next()?)))
    }

    fn of_source(kind: &str) -> Option<(Self, &'static [&'static str])> {
        SORTS
            .into_iter()
            .find_map(|sort| Some((sort, sort.sources.iter().find(|it| it.0 == kind)?.1)))
    }

    pub async fn get(self, region: &Region<'_>, id: &str) -> Result<Option<Sighting>, Fault> {
        Ok(self.list(region, self.kind, id).await?.into_iter().find(|it| it.address.name == id))
    }

    async fn list(self, region: &Region<'_>, call: &str, id: &str) -> Result<Vec<Sighting>, Fault> {
        let lowercase = id.to_lowercase();
        let nodes = (1..=MOST_NODES).map(|node| format!("{lowercase}-{node:03}")).collect();
        let values = [("Id", id.into()), ("Nodes", nodes), ("Lowercase", lowercase.into())];
        let sight = |snapshot: &Value| {
            let id = text(&snapshot[0]).ok_or_else(|| Fault::incomplete("snapshot's id"))?;
            let arn = region.arn(self.service, &format!("{}{id}", self.in_arn));
            Ok(Sighting::new(region.address(self.kind, id), arn, snapshot[1].as_i64().map(Time)))
        };
        entries(region.ask(call, values).await?).iter().map(sight).collect()
    }
}

impl Region<'_> {
    pub async fn snapshots_of(&self, source: &Target) -> Result<Vec<Sighting>, Fault> {
        let (sort, calls) = Sort::of_source(&source.address.kind)
            .ok_or_else(|| Fault::invalid("its snapshots cannot be listed"))?;
        for call in calls {
            let snapshots = sort.list(self, call, &source.address.name).await?;
            if !snapshots.is_empty() {
                return Ok(snapshots);
            }
        }
        Ok(Vec::new())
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
