//! Databases and caches, of which CloudFormation can take a snapshot when it deletes them.

use super::log_writer::LogWriter;
use crate::context::{Kind, Meaning};
use crate::world::Relative;

pub(crate) const KINDS: [&str; 7] = [
    "AWS::DocDB::DBCluster",
    "AWS::ElastiCache::CacheCluster",
    "AWS::ElastiCache::ReplicationGroup",
    "AWS::Neptune::DBCluster",
    "AWS::RDS::DBCluster",
    "AWS::RDS::DBInstance",
    "AWS::Redshift::Cluster",
];

pub(crate) struct Database;

impl Kind for Database {
    fn meaning(&self, relative: &Relative) -> Meaning {
        LogWriter.meaning(relative)
    }

    fn namesakes_need_purge(&self) -> bool {
        LogWriter.namesakes_need_purge()
    }

    fn can_be_snapshotted(&self) -> bool {
        true
    }
}
