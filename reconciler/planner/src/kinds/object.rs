//! What holds for a Kubernetes object of any kind, and the few ways in which a kind can differ.

use std::collections::BTreeSet;

use quittance_ledger::fact::{Flag, Text};
use quittance_ledger::{Address, StepKind, Tie};
use quittance_replay::{Resource, State, Step};
use serde_json::Value;

use super::stateful_set;
use crate::context::{Kind, Meaning, PUT_THE_RUN_ID_IN, Planner, Progress, Rank};
use crate::keeping::shared;
use crate::world::{Relation, Relative, Request, Sighting, holders};

/// An address names the kind that holds other objects like this.
pub const NAMESPACE: &str = "Namespace";
/// A custom resource has this name in its API's paths. No built-in kind has the fact.
pub const PLURAL: Text = Text("plural");
/// A pod controls it, so it is scratch space or a report about that pod, whatever its kind.
pub const OF_A_POD: Flag = Flag("of_a_pod");

/// The driver adds this to the sighting of an object that it has read by name.
#[derive(Debug, Default)]
pub struct Live {
    /// The object. Of most kinds that only configure, such as a Secret, this has just the metadata.
    pub object: Value,
}

impl Live {
    /// Returns the object behind `sighting`, or null if the driver did not keep it.
    pub fn of(sighting: &Sighting) -> &Value {
        sighting.detail::<Self>().map_or(&Value::Null, |live| &live.object)
    }
}

/// Collects the strings of an object, outside its metadata and status. Only an operator knows which
/// fields refer to other objects, so any of these may.
pub fn mentions(object: &Value) -> BTreeSet<&str> {
    let fields = object.as_object().into_iter().flatten();
    let content = fields
        .filter(|(key, _)| !["metadata", "kind", "apiVersion", "status"].contains(&key.as_str()));
    let (mut strings, mut unvisited) = (BTreeSet::new(), Vec::from_iter(content.map(|(_, it)| it)));
    while let Some(value) = unvisited.pop() {
        strings.extend(value.as_str());
        unvisited.extend(items(value));
        unvisited.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    strings
}

/// Says whether what the cluster deletes with the object can leave something, such as a volume.
pub(crate) fn may_have_lasting_dependants(object: &Resource, sighting: &Sighting) -> bool {
    let spec = &Live::of(sighting)["spec"];
    let pods = [spec, &spec["template"]["spec"], &spec["jobTemplate"]["spec"]["template"]["spec"]];
    let mut volumes = pods.into_iter().flat_map(|pod| items(&pod["volumes"]));
    let makes_claims =
        volumes.any(|it| it["ephemeral"].is_object()) || spec["volumeClaimTemplates"].is_array();
    makes_claims || !matches!(Role::of(&object.address.kind), Role::Support | Role::Workload)
}

/// Yields the items of a list, and nothing for any other value.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// A Kubernetes kind implements this, and gets the rest of [`Kind`] from the rules for all objects.
#[allow(unused_variables)]
pub trait ObjectKind: Send + Sync {
    /// Says what a relative means that is not related by an owner reference.
    fn own_meaning(&self, relative: &Relative) -> Option<Meaning> {
        None
    }

    /// Says whether objects that are named after it can outlive it.
    fn leaves_namesakes(&self) -> bool {
        false
    }

    /// Says whether it is deleted before the other objects of its role.
    fn goes_before_its_peers(&self, object: &Resource) -> bool {
        false
    }

    /// Says whether it runs once, so that a retry needs a new one.
    fn runs_to_an_end(&self) -> bool {
        false
    }

    /// Fails if something that is no relative of the object forbids its deletion.
    fn before_deletion(&self, p: &mut Planner, object: &Resource, sighting: &Sighting) -> Progress {
        Ok(())
    }

    /// Adds to the final scans what the absence of such objects has broken.
    fn last_look(&self, p: &mut Planner) -> Progress {
        Ok(())
    }
}

/// Returns the address of the Namespace that the object is in.
pub fn namespace_of(address: &Address) -> Option<Address> {
    Some(Address::new(NAMESPACE, &address.place, address.namespace()?))
}

pub(super) struct AnyObject;

impl ObjectKind for AnyObject {}

impl<T: ObjectKind> Kind for T {
    fn is_provided(&self, address: &Address) -> bool {
        matches!(
            (address.kind.as_str(), address.local_name()),
            ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
        )
    }

    fn name_advice(&self, address: &Address) -> &'static str {
        match address.kind.split('.').next() {
            _ if self.is_provided(address) => {
                "Kubernetes puts it in every namespace, so only one in a Namespace that the run creates can be changed"
            }
            Some("CustomResourceDefinition" | "APIService") => {
                "its name is fixed, so list it under `shared` to use the one that is there"
            }
            _ => PUT_THE_RUN_ID_IN,
        }
    }

    fn reports_readiness(&self, object: &Resource) -> bool {
        Role::of(&object.address.kind) >= Role::Workload
    }

    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.relation {
            Relation::Dependant => Meaning::Own(Tie::Dependant),
            other => self.own_meaning(relative).unwrap_or(Meaning::by_default(other)),
        }
    }

    fn has_namesakes(&self, _: &Resource) -> bool {
        self.leaves_namesakes()
    }

    fn can_leave_orphans(&self) -> bool {
        true
    }

    fn has_operator(&self, object: &Resource) -> bool {
        PLURAL.of(object).is_some()
    }

    fn container(&self, address: &Address) -> Option<Address> {
        namespace_of(address)
    }

    fn kept_by(&self, state: &State, object: &Resource) -> Option<&'static str> {
        shared::spares(state, object).then_some("shared")
    }

    fn rank(&self, object: &Resource) -> Rank {
        let by_role = Role::Custom as u8 - Role::of(&object.address.kind) as u8;
        Rank::Object(2 * by_role + u8::from(!self.goes_before_its_peers(object)))
    }

    fn is_workload(&self, object: &Resource) -> bool {
        Role::of(&object.address.kind) == Role::Workload
    }

    /// A retry updates what its manifests declare, but nothing says what a command will do next. A
    /// tracked one starts afresh, since Helm and its like refuse to go on from half an install.
    fn goes_before_a_retry(&self, step: &Step, object: &Resource) -> bool {
        self.runs_to_an_end()
            || step.spec.track
            || step.spec.kind != StepKind::Kubernetes && self.is_workload(object)
    }

    fn why_not_replaced(&self, object: &Resource) -> Option<&'static str> {
        match Role::of(&object.address.kind) {
            Role::Namespace => Some("all that is in it would go too"),
            Role::Definition => Some("every object of its kind would go too"),
            // The claims would stay as they are, so the new object would not be what its manifest says.
            _ => stateful_set::CLAIM_TEMPLATES
                .of(object)
                .next()
                .map(|_| "its volume claims hold data"),
        }
    }

    fn holds_data(&self, address: &Address) -> bool {
        holders::in_kubernetes(&address.kind)
    }

    fn deletion(
        &self,
        p: &mut Planner,
        object: &Resource,
        sighting: &Sighting,
    ) -> Progress<Request> {
        self.before_deletion(p, object, sighting)?;
        Ok(Request::Delete { token: None, abandon: Vec::new() })
    }

    fn final_check(&self, p: &mut Planner) -> Progress {
        self.last_look(p)
    }
}

/// An object plays one of these parts in its step. They are deleted in the reverse of this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It holds other objects.
    Namespace,
    /// It defines a kind.
    Definition,
    /// It is configuration, an access rule, a Service or storage.
    Support,
    /// It runs containers.
    Workload,
    /// It routes API requests to a workload, so it must not outlive that.
    Hook,
    /// Its operator must still be there to finalize it.
    Custom,
}

impl Role {
    /// Returns the role of `kind`, which is `Kind.group`, or `Kind` alone in the core group.
    pub fn of(kind: &str) -> Self {
        let (name, group) = kind.split_once('.').unwrap_or((kind, ""));
        match (name, group) {
            ("Namespace", "") => Self::Namespace,
            (_, "apiextensions.k8s.io") => Self::Definition,
            ("ControllerRevision", "apps") => Self::Support,
            ("Pod" | "ReplicationController", "") | (_, "apps" | "batch") => Self::Workload,
            (_, "admissionregistration.k8s.io" | "apiregistration.k8s.io") => Self::Hook,
            // An ingress controller finalizes these as an operator does.
            ("Ingress", "networking.k8s.io") => Self::Custom,
            (
                _,
                ""
                | "autoscaling"
                | "policy"
                | "certificates.k8s.io"
                | "coordination.k8s.io"
                | "discovery.k8s.io"
                | "flowcontrol.apiserver.k8s.io"
                | "networking.k8s.io"
                | "node.k8s.io"
                | "rbac.authorization.k8s.io"
                | "resource.k8s.io"
                | "scheduling.k8s.io"
                | "storage.k8s.io",
            ) => Self::Support,
            _ => Self::Custom,
        }
    }
}
