//! An EKS cluster, which is both a resource and a place.

use quittance_ledger::{Address, ClusterAccess, Place};
use quittance_replay::State;

pub const KIND: &str = "AWS::EKS::Cluster";

/// The address of the resource that `place` is, if it is one.
pub(crate) fn host_of(state: &State, place: &Place) -> Option<Address> {
    let Place::Cluster(name) = place else { return None };
    match &state.opening.scope.clusters.get(name)?.pin.as_ref()?.access {
        ClusterAccess::Eks { name, region } => {
            Some(Address::new(KIND, &Place::Region(region.clone()), name))
        }
        ClusterAccess::Context(_) | ClusterAccess::InCluster => None,
    }
}
