//! An EKS cluster. It leaves log groups, volumes and a security group, and takes its objects along.

use quittance_ledger::Tie;

use crate::context::{Kind, Meaning, Namesakes};
use crate::world::{Relation, Relative};

pub(super) struct Cluster;

impl Kind for Cluster {
    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.relation {
            Relation::ProvisionedFor => Meaning::Own(Tie::Dependant),
            _ => Meaning::usual(Namesakes::Owned, relative),
        }
    }
}
