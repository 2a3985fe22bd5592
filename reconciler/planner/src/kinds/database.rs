//! Databases and caches, of which CloudFormation can take a snapshot when it deletes them.

use super::Kind;

pub(super) const KINDS: [&str; 7] = [
    "AWS::DocDB::DBCluster",
    "AWS::ElastiCache::CacheCluster",
    "AWS::ElastiCache::ReplicationGroup",
    "AWS::Neptune::DBCluster",
    "AWS::RDS::DBCluster",
    "AWS::RDS::DBInstance",
    "AWS::Redshift::Cluster",
];

pub(super) struct Database;

impl Kind for Database {
    fn can_be_snapshotted(&self) -> bool {
        true
    }
}
