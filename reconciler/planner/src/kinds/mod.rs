//! The rules of each kind of resource.
//!
//! A kind that is not registered here is deleted once it is shown to be the run's, and of its
//! relatives only a Kubernetes object's dependants become the run's.

pub mod cluster_role;
pub mod dynamodb_table;
pub mod ebs_volume;
mod eks_cluster;
pub mod helm_release;
pub mod job;
pub mod logs;
mod lost_claim;
pub mod network_interface;
mod open_claim;
mod processes;
pub mod protected_stack;
pub mod queue_api;
pub mod queue_record;
pub mod security_group;
pub mod service;
pub(crate) mod stack;
mod stateful_set;
mod unseen;
mod volume_claim;
pub mod vpc;

use quittance_ledger::kind;

use crate::context::{DeletedBefore, Kinds, Lookup, Namesakes, Properties, Rank};
use crate::world::eks;
use crate::world::object::NAMESPACE;
use crate::world::volumes::{STATEFUL_SET, VOLUME_CLAIM};

const DATABASES: [&str; 7] = [
    "AWS::DocDB::DBCluster",
    "AWS::ElastiCache::CacheCluster",
    "AWS::ElastiCache::ReplicationGroup",
    "AWS::Neptune::DBCluster",
    "AWS::RDS::DBCluster",
    "AWS::RDS::DBInstance",
    "AWS::Redshift::Cluster",
];

pub fn built_in() -> Kinds {
    let mut kinds = Kinds::default();
    register_properties(&mut kinds);
    kinds.register(kind::LOST_CLAIM, lost_claim::LostClaim);
    kinds.register(kind::OPEN_CLAIM, open_claim::OpenClaim);
    kinds.register(kind::PROCESSES, processes::Processes);
    kinds.register(kind::PROTECTED_STACK, protected_stack::ProtectedStack);
    kinds.register(kind::UNSEEN, unseen::Unseen);
    kinds.register(kind::STACK, stack::Stack);
    kinds.register(kind::QUEUE_RECORD, queue_record::QueueRecord);
    kinds.register(dynamodb_table::KIND, dynamodb_table::Table);
    kinds.register(ebs_volume::KIND, ebs_volume::Volume);
    kinds.register(eks::KIND, eks_cluster::Cluster);
    kinds.register(network_interface::KIND, network_interface::Interface);
    kinds.register(security_group::KIND, security_group::SecurityGroup);
    kinds.register(vpc::KIND, vpc::Vpc);
    kinds.register(cluster_role::KIND, cluster_role::ClusterRole);
    kinds.register(service::KIND, service::Service);
    kinds.register(STATEFUL_SET, stateful_set::StatefulSet);
    for kind in [VOLUME_CLAIM, NAMESPACE] {
        kinds.register(kind, volume_claim::HasVolumes);
    }
    for kind in helm_release::KINDS {
        kinds.register(kind, helm_release::MaybeRecord);
    }
    kinds
}

/// The kinds that need no code.
fn register_properties(kinds: &mut Kinds) {
    let usual = Properties::default();
    let log_writer = Properties { namesakes: Namesakes::OwnedWithPurge, ..usual };
    // A child run counts as empty unless it owns a holder, and has its own `teardown_timeout`.
    let child_run = Properties {
        rank: Rank::ChildRun,
        holds_data: true,
        deleted_before: DeletedBefore::Retry,
        has_own_time_limit: true,
        ..usual
    };
    let table: [(&[&str], Properties); 8] = [
        (&[kind::CHILD_RUN], child_run),
        // On record only if it landed on a stranger's placeholder. Others go with their stack.
        (&[kind::CHANGE_SET], Properties { lookup: Lookup::UniqueId, ..usual }),
        (&[logs::FUNCTION], Properties { namesakes: Namesakes::Owned, ..usual }),
        // One late log line is enough.
        (&[logs::LOG_GROUP], Properties { is_made_on_demand: true, ..usual }),
        (&logs::GROUPS.map(|(kind, _)| kind), log_writer),
        (&DATABASES, Properties { has_snapshots: true, ..log_writer }),
        (
            &["AWS::KMS::Key", "AWS::SecretsManager::Secret"],
            Properties { can_be_restored: true, ..usual },
        ),
        (&job::KINDS, Properties { deleted_before: DeletedBefore::Retry, ..usual }),
    ];
    for (names, properties) in table {
        names.iter().for_each(|kind| kinds.register(kind, properties));
    }
}
