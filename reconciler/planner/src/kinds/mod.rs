//! The rules of each kind of resource.
//!
//! An AWS type goes by its row in the catalog. Any other kind that is not registered here is deleted
//! once it is shown to be the run's, and of its relatives only a Kubernetes object's dependants become the run's.

mod aws;
mod call;
pub mod cluster_role;
pub mod ebs_volume;
pub mod helm_release;
pub mod job;
mod lost_claim;
mod open_claim;
mod processes;
pub mod protected_stack;
pub mod queue_api;
pub mod queue_record;
pub mod service;
pub(crate) mod stack;
mod stateful_set;
mod unseen;
mod volume_claim;

use quittance_ledger::kind;

use crate::context::{DeletedBefore, Kinds, Lookup, Properties, Rank};
use crate::world::object::NAMESPACE;
use crate::world::volumes::{STATEFUL_SET, VOLUME_CLAIM};

pub fn built_in() -> Kinds {
    let mut kinds = Kinds::new(aws::rules_of);
    register_properties(&mut kinds);
    kinds.register(kind::CALL, call::Call);
    kinds.register(kind::LOST_CLAIM, lost_claim::LostClaim);
    kinds.register(kind::OPEN_CLAIM, open_claim::OpenClaim);
    kinds.register(kind::PROCESSES, processes::Processes);
    kinds.register(kind::PROTECTED_STACK, protected_stack::ProtectedStack);
    kinds.register(kind::UNSEEN, unseen::Unseen);
    kinds.register(kind::STACK, stack::Stack);
    kinds.register(kind::QUEUE_RECORD, queue_record::QueueRecord);
    kinds.register(ebs_volume::KIND, ebs_volume::Volume);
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
    // A child run counts as empty unless it owns a holder, and has its own `teardown_timeout`.
    let child_run = Properties {
        rank: Rank::ChildRun,
        holds_data: true,
        deleted_before: DeletedBefore::Retry,
        has_own_time_limit: true,
        ..usual
    };
    let table: [(&[&str], Properties); 3] = [
        (&[kind::CHILD_RUN], child_run),
        // On record only if it landed on a stranger's placeholder. Others go with their stack.
        (&[kind::CHANGE_SET], Properties { lookup: Lookup::UniqueId, ..usual }),
        (&job::KINDS, Properties { deleted_before: DeletedBefore::Retry, ..usual }),
    ];
    for (names, properties) in table {
        names.iter().for_each(|kind| kinds.register(kind, properties));
    }
}
