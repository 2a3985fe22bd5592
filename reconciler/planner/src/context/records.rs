//! Looking up the run's records by identity, nonce, use and container.

use foldhash::HashMap;
use quittance_ledger::{Address, Place, fact};
use quittance_replay::{Resource, Standing, State};

use super::{Kinds, Planner, is_holder};
use crate::world::masks;
use crate::world::object;

/// Few plans need these lookups, so they are built on first use.
#[derive(Default)]
pub(crate) struct Index<'a> {
    /// What the run owns or once owned.
    pub by_identity: HashMap<&'a str, &'a Resource>,
    pub by_nonce: HashMap<&'a str, &'a Resource>,
    /// The unsettled resources, under each name that they depend on.
    pub by_use: HashMap<&'a str, Vec<&'a Resource>>,
    /// The owned Kubernetes objects that hold data or have been spared.
    pub holders: Vec<&'a Resource>,
    /// The run's own resources that a waiver or an exception lets stay.
    pub exceptions: Vec<&'a Resource>,
    /// Those with a secret in their name or identity that this process lacks.
    pub masked: Vec<&'a Resource>,
}

impl<'a> Index<'a> {
    pub fn of(state: &'a State, kinds: &Kinds) -> Self {
        let (mut index, has_secrets) = (Self::default(), !state.opening.secrets.is_empty());
        for resource in &state.resources {
            if has_secrets && resource.names().any(masks::is_masked) {
                index.masked.push(resource);
            }
            if let Some(identity) = resource.identity.as_deref().filter(|_| resource.was_owned()) {
                index.by_identity.insert(identity, resource);
            }
            let holds = || resource.spared || is_holder(kinds, &resource.address, resource);
            if resource.standing == Standing::Owned
                && matches!(resource.address.place, Place::Cluster(_))
                && holds()
            {
                index.holders.push(resource);
            }
            if resource.standing.is_exception() && resource.was_owned() {
                index.exceptions.push(resource);
            }
            if let Some(claim) = &resource.claim {
                index.by_nonce.insert(&claim.nonce, resource);
            }
            if !resource.standing.is_settled() {
                for name in fact::USES.of(resource).chain(fact::BUILT_ON.of(resource)) {
                    index.by_use.entry(name).or_default().push(resource);
                }
            }
        }
        index
    }
}

/// Returns the resource with this identity, if the run owns it or once did.
pub(crate) fn owned<'a>(p: &Planner<'a>, identity: &str) -> Option<&'a Resource> {
    p.index().by_identity.get(identity).copied()
}

/// Returns the container of `address`, if the ledger says that the run owns it.
pub(crate) fn owned_container<'a>(p: &Planner<'a>, address: &Address) -> Option<&'a Resource> {
    let container = object::namespace_of(address)?;
    p.state.at(&container).find(|it| it.standing == Standing::Owned)
}
