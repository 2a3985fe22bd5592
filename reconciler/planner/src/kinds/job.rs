//! Jobs and Pods, which run to an end and cannot be started again by an update.

use super::object::ObjectKind;

/// An address names a Job like this.
pub const KIND: &str = "Job.batch";
/// These kinds run to an end, after which the cluster may clean them away.
pub const KINDS: [&str; 2] = [KIND, "Pod"];

pub(crate) struct Job;

impl ObjectKind for Job {
    fn runs_to_an_end(&self) -> bool {
        true
    }
}
