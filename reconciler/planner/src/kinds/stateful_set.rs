//! A StatefulSet. Its volume claims are named after it, have no owner reference, and outlive it.

use quittance_ledger::Tie;

use super::Meaning;
use super::object::ObjectKind;
use crate::fact::List;
use crate::world::{Relation, Relative};

/// An address names the kind like this.
pub const KIND: &str = "StatefulSet.apps";
/// A StatefulSet has volume claim templates of these names.
pub const CLAIM_TEMPLATES: List = List::words("claim_templates");

pub(super) struct StatefulSet;

impl ObjectKind for StatefulSet {
    fn own_meaning(&self, relative: &Relative) -> Option<Meaning> {
        (relative.relation == Relation::NamedAfter).then_some(Meaning::Own(Tie::Named))
    }

    fn leaves_namesakes(&self) -> bool {
        true
    }
}
