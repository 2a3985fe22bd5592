//! An EKS cluster. It leaves log groups, volumes and a security group, and takes its objects along.

use quittance_ledger::{Address, ClusterAccess, Place, Tie};
use quittance_replay::State;

use crate::context::{Kind, Meaning};
use crate::world::{Relation, Relative};

/// An address names the kind like this.
pub const KIND: &str = "AWS::EKS::Cluster";

pub(crate) struct Cluster;

impl Kind for Cluster {
    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.relation {
            Relation::NamedAfter => Meaning::Own(Tie::Named),
            Relation::ProvisionedFor => Meaning::Own(Tie::Dependant),
            other => Meaning::by_default(other),
        }
    }

    fn host_of(&self, state: &State, place: &Place) -> Option<Address> {
        let Place::Cluster(name) = place else { return None };
        match &state.opening.scope.clusters.get(name)?.pin.as_ref()?.access {
            ClusterAccess::Eks { name, region } => {
                Some(Address::new(KIND, &Place::Region(region.clone()), name))
            }
            ClusterAccess::Context(_) | ClusterAccess::InCluster => None,
        }
    }
}
