//! The rules of each kind of resource, and the registry that finds them.
//!
//! A kind without a file here has the trait's defaults: it is deleted once it is shown to be the
//! run's, and none of its relatives becomes the run's.

mod change_set;
mod child_run;
pub mod cluster_role;
mod database;
pub mod dynamodb_table;
pub mod ebs_volume;
pub mod eks_cluster;
pub mod helm_release;
pub mod job;
pub mod lambda_function;
pub mod log_group;
pub mod log_writer;
mod lost_claim;
pub mod network_interface;
pub mod object;
pub(crate) mod open_claim;
pub mod processes;
pub mod protected_stack;
pub mod queue_api;
pub mod queue_record;
mod scheduled_deletion;
pub mod security_group;
pub mod service;
pub mod stack;
pub mod stateful_set;
pub(crate) mod unseen;
pub mod volume_claim;
pub mod vpc;

use std::collections::BTreeMap;

use quittance_ledger::{Address, Place, kind};
use quittance_replay::State;

use crate::context::Kind;

/// This holds the rules of every kind, by its name in an address.
pub struct Kinds(BTreeMap<String, Box<dyn Kind>>);

struct NoRulesOfItsOwn;

impl Kind for NoRulesOfItsOwn {}

impl Kinds {
    /// Registers the kinds that Quittance comes with.
    pub fn built_in() -> Self {
        let mut kinds = Self(BTreeMap::new());
        kinds.register(kind::CHILD_RUN, child_run::ChildRun);
        kinds.register(kind::LOST_CLAIM, lost_claim::LostClaim);
        kinds.register(kind::OPEN_CLAIM, open_claim::OpenClaim);
        kinds.register(kind::PROCESSES, processes::Processes);
        kinds.register(kind::PROTECTED_STACK, protected_stack::ProtectedStack);

        kinds.register(kind::UNSEEN, unseen::Unseen);
        kinds.register(kind::STACK, stack::Stack);
        kinds.register(kind::CHANGE_SET, change_set::ChangeSet);
        kinds.register(kind::QUEUE_RECORD, queue_record::QueueRecord);
        kinds.register(dynamodb_table::KIND, dynamodb_table::Table);
        kinds.register(ebs_volume::KIND, ebs_volume::Volume);
        kinds.register(eks_cluster::KIND, eks_cluster::Cluster);
        kinds.register(lambda_function::KIND, lambda_function::Function);
        kinds.register(network_interface::KIND, network_interface::Interface);
        kinds.register(security_group::KIND, security_group::SecurityGroup);
        kinds.register(vpc::KIND, vpc::Vpc);
        kinds.register(log_group::KIND, log_group::Group);
        for (kind, _) in log_writer::GROUPS {
            kinds.register(kind, log_writer::LogWriter);
        }
        for kind in database::KINDS {
            kinds.register(kind, database::Database);
        }
        for kind in scheduled_deletion::KINDS {
            kinds.register(kind, scheduled_deletion::ScheduledDeletion);
        }

        kinds.register(cluster_role::KIND, cluster_role::ClusterRole);
        kinds.register(service::KIND, service::Service);
        kinds.register(stateful_set::KIND, stateful_set::StatefulSet);
        for kind in [volume_claim::KIND, object::NAMESPACE] {
            kinds.register(kind, volume_claim::HasVolumes);
        }
        for kind in helm_release::KINDS {
            kinds.register(kind, helm_release::MaybeRecord);
        }
        for kind in job::KINDS {
            kinds.register(kind, job::Job);
        }
        kinds
    }

    /// Gives `kind` these rules, in place of any that it had.
    pub fn register(&mut self, kind: &str, rules: impl Kind + 'static) {
        self.0.insert(kind.into(), Box::new(rules));
    }

    /// Returns the rules for what is at `address`.
    pub fn of(&self, address: &Address) -> &dyn Kind {
        match (self.0.get(&address.kind), &address.place) {
            (Some(rules), _) => &**rules,
            (None, Place::Cluster(_)) => &object::AnyObject,
            (None, _) => &NoRulesOfItsOwn,
        }
    }

    /// Returns the address of the resource that `place` is, if a kind's rules know of one.
    pub(crate) fn host_of(&self, state: &State, place: &Place) -> Option<Address> {
        self.0.values().find_map(|rules| rules.host_of(state, place))
    }

    /// Lists the registered kinds by name.
    pub fn registered(&self) -> impl Iterator<Item = (&str, &dyn Kind)> {
        self.0.iter().map(|(kind, rules)| (kind.as_str(), &**rules))
    }
}
