//! A security group, which cannot be deleted while an interface is in it.

use super::network_interface::Detail;
use crate::context::{Kind, Meaning, Namesakes};
use crate::world::Relative;

/// An address names the kind like this.
pub const KIND: &str = "AWS::EC2::SecurityGroup";

pub(crate) struct SecurityGroup;

impl Kind for SecurityGroup {
    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.sighting.detail() {
            Some(Detail { managed: true, .. }) => Meaning::Wait,
            Some(Detail { attached: true, .. }) => Meaning::Ignore,
            // Being in our group does not make an interface ours, as being in our VPC does.
            _ => Meaning::usual(Namesakes::Reported, relative),
        }
    }
}
