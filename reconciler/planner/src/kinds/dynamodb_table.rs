//! A DynamoDB table.

use crate::context::Kind;
use crate::world::Sighting;

pub const KIND: &str = "AWS::DynamoDB::Table";

pub struct Detail {
    pub deletion_protection: bool,
}

pub(crate) struct Table;

impl Kind for Table {
    fn protection(&self, sighting: &Sighting) -> Option<String> {
        let protected = sighting.detail::<Detail>()?.deletion_protection;
        protected.then(|| "it has deletion protection; turn that off".into())
    }
}
