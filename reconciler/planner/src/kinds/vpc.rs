//! A VPC, which cannot be deleted while anything is in it.

use quittance_ledger::Tie;

use super::network_interface::Detail as Interface;
use super::{Kind, Meaning};
use crate::world::Relative;

/// An address names the kind like this.
pub const KIND: &str = "AWS::EC2::VPC";

pub(super) struct Vpc;

impl Kind for Vpc {
    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.sighting.detail() {
            Some(Interface { managed: true, .. }) => Meaning::Wait,
            // It goes the way of its instance, which is a relative too.
            Some(Interface { attached: true, .. }) => Meaning::Ignore,
            // Network plugins leak these, and they hold nothing.
            Some(Interface { .. }) => Meaning::Own(Tie::Inside),
            None => Meaning::by_default(relative.relation),
        }
    }
}
