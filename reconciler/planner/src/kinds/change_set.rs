//! A change set of ours that landed on a stranger's placeholder. Any other goes with its stack.

use crate::context::Kind;

pub(crate) struct ChangeSet;

impl Kind for ChangeSet {
    /// It is read by its ARN, which is never used again.
    fn is_read_by_name(&self) -> bool {
        false
    }
}
