//! An EC2 network interface.

use crate::context::Kind;
use crate::world::Sighting;

pub const KIND: &str = "AWS::EC2::NetworkInterface";

pub struct Detail {
    /// A service made it, and removes it by itself.
    pub managed: bool,
    pub attached: bool,
}

pub(crate) struct Interface;

impl Kind for Interface {
    fn protection(&self, sighting: &Sighting) -> Option<String> {
        let Detail { managed, attached } = sighting.detail()?;
        (*managed || *attached).then(|| "it is attached, or managed by a service".into())
    }
}
