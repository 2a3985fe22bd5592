//! What a cluster's control plane makes by itself, whoever uses the cluster.

use foldhash::HashSet;
use quittance_ledger::Address;
use quittance_ledger::fact::Flag;

use crate::world::{Inventory, Sighting};

/// The API server registers this APIService for a definition, and removes it after that.
pub const AUTOMANAGED: Flag = Flag("automanaged");

/// What else a scan has found.
pub(crate) struct Listed<'a> {
    identities: HashSet<&'a str>,
    addresses: HashSet<&'a Address>,
}

impl<'a> Listed<'a> {
    pub fn of(inventory: &'a Inventory) -> Self {
        let all = inventory.sightings.iter();
        let identities = all.clone().map(|it| it.identity.as_str()).collect();
        Self { identities, addresses: all.map(|it| &it.address).collect() }
    }
}

/// Says whether the object comes and goes with nodes, or with another that is judged in its place.
pub(super) fn is_churn(object: &Sighting, listed: &Listed) -> bool {
    let address = &object.address;
    let has_its_controller =
        object.controlled && object.owners.iter().any(|it| listed.identities.contains(&**it));
    match address.kind.as_str() {
        "Node"
        | "CSINode.storage.k8s.io"
        | "CNINode.vpcresources.k8s.aws"
        | "CSIStorageCapacity.storage.k8s.io"
        | "VolumeAttachment.storage.k8s.io"
        | "ResourceSlice.resource.k8s.io"
        | "CertificateSigningRequest.certificates.k8s.io"
        | "IPAddress.networking.k8s.io" => true,
        "Pod"
        | "ReplicaSet.apps"
        | "ControllerRevision.apps"
        | "Job.batch"
        | "EndpointSlice.discovery.k8s.io" => has_its_controller,
        "Endpoints" => {
            listed.addresses.contains(&Address { kind: "Service".into(), ..address.clone() })
        }
        // An operator's own lease, for its election, is not among these.
        "Lease.coordination.k8s.io" => ["kube-node-lease/", "kube-system/apiserver-"]
            .iter()
            .any(|it| address.name.starts_with(it)),
        _ => AUTOMANAGED.of(object),
    }
}
