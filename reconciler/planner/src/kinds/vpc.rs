//! A VPC, which cannot be deleted while anything is in it.

use quittance_ledger::Tie;

use super::network_interface::Detail;
use crate::context::{Kind, Meaning, Namesakes};
use crate::world::Relative;

pub const KIND: &str = "AWS::EC2::VPC";

pub(crate) struct Vpc;

impl Kind for Vpc {
    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.sighting.detail() {
            Some(Detail { managed: true, .. }) => Meaning::Wait,
            // It goes the way of its instance, which is a relative too.
            Some(Detail { attached: true, .. }) => Meaning::Ignore,
            // Network plugins leak these, and they hold nothing.
            Some(Detail { .. }) => Meaning::Own(Tie::Inside),
            None => Meaning::usual(Namesakes::Reported, relative),
        }
    }
}
