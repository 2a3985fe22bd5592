//! Keys and secrets, whose deletion is only scheduled, and can be cancelled until its date.

use crate::context::Kind;

pub(crate) const KINDS: [&str; 2] = ["AWS::KMS::Key", "AWS::SecretsManager::Secret"];

pub(crate) struct ScheduledDeletion;

impl Kind for ScheduledDeletion {
    fn can_be_restored(&self) -> bool {
        true
    }
}
