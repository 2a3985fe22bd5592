//! A ClusterRole. A controller gathers the rules of an aggregated one, and can make it again.

use quittance_ledger::Tie;
use quittance_ledger::fact::Flag;
use quittance_replay::Resource;

use super::object::ObjectKind;
use crate::context::Meaning;
use crate::world::{Relation, Relative};

/// An address names the kind like this.
pub const KIND: &str = "ClusterRole.rbac.authorization.k8s.io";
/// A controller gathers the role's rules from other roles.
pub const AGGREGATED: Flag = Flag("aggregated");

pub(crate) struct ClusterRole;

impl ObjectKind for ClusterRole {
    /// Deleting a part first would prompt the controller to apply the whole again.
    fn goes_before_its_peers(&self, role: &Resource) -> bool {
        AGGREGATED.of(role)
    }

    fn own_meaning(&self, relative: &Relative) -> Option<Meaning> {
        (relative.relation == Relation::NamedAfter).then_some(Meaning::Own(Tie::Named))
    }
}
