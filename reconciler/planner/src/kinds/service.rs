//! A Service. Its Endpoints have its name and no owner reference.

use quittance_ledger::Tie;

use super::Meaning;
use super::object::ObjectKind;
use crate::world::{Relation, Relative};

/// An address names the kind like this.
pub const KIND: &str = "Service";

pub(super) struct Service;

impl ObjectKind for Service {
    fn own_meaning(&self, relative: &Relative) -> Option<Meaning> {
        (relative.relation == Relation::NamedAfter).then_some(Meaning::Own(Tie::Named))
    }

    fn leaves_namesakes(&self) -> bool {
        true
    }
}
