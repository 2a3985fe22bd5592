//! A DynamoDB table.

use crate::context::Kind;
use crate::world::Sighting;

/// An address names the kind like this.
pub const KIND: &str = "AWS::DynamoDB::Table";

/// The driver adds this to a table's sighting.
pub struct Detail {
    /// Someone has turned on its deletion protection.
    pub deletion_protection: bool,
}

pub(crate) struct Table;

impl Kind for Table {
    fn protection(&self, sighting: &Sighting) -> Option<String> {
        let protected = sighting.detail::<Detail>()?.deletion_protection;
        protected.then(|| "it has deletion protection; turn that off".into())
    }
}
