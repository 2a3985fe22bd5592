//! A ClusterRole. A controller gathers the rules of an aggregated one, and can make it again.

use quittance_ledger::fact::Flag;
use quittance_replay::Resource;

use crate::context::{Kind, Namesakes, ObjectKind, Properties};

pub const KIND: &str = "ClusterRole.rbac.authorization.k8s.io";
/// A controller gathers the role's rules from other roles.
pub const AGGREGATED: Flag = Flag("aggregated");

pub(crate) struct ClusterRole;

impl Kind for ClusterRole {
    fn properties(&self) -> Properties {
        Properties { namesakes: Namesakes::Owned, ..Properties::default() }
    }

    fn as_object(&self) -> Option<&dyn ObjectKind> {
        Some(self)
    }
}

impl ObjectKind for ClusterRole {
    /// Deleting a part first would prompt the controller to apply the whole again.
    fn goes_before_its_peers(&self, role: &Resource) -> bool {
        AGGREGATED.of(role)
    }
}
