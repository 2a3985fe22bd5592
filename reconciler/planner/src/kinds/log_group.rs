//! A CloudWatch log group.

use crate::context::Kind;

/// An address names the kind like this.
pub const KIND: &str = "AWS::Logs::LogGroup";

pub(crate) struct Group;

impl Kind for Group {
    /// One late log line is enough.
    fn is_made_on_demand(&self) -> bool {
        true
    }
}
