//! What holds for a Kubernetes object of any kind, and the few ways in which a kind can differ.

use quittance_ledger::{Address, StepKind, Tie};
use quittance_replay::{Resource, State, Step};

use crate::context::{Kind, Meaning, PUT_THE_RUN_ID_IN, Planner, Progress, Rank};
use crate::keeping::shared;
use crate::world::object::{PLURAL, Role, namespace_of};
use crate::world::{Relation, Relative, Request, Sighting, holders, volumes};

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

pub(crate) struct AnyObject;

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
            _ => volumes::CLAIM_TEMPLATES.of(object).next().map(|_| "its volume claims hold data"),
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
