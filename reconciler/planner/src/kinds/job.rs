//! Jobs and Pods, which run to an end and cannot be started again by an update.

pub const KIND: &str = "Job.batch";
pub const KINDS: [&str; 2] = [KIND, "Pod"];
