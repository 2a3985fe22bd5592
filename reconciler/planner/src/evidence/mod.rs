//! What services' replies show: whether something is there or gone, and whether it is the same one.

pub mod cloud_control;
pub mod indexed;
pub mod rows;
pub mod unidentified;
pub mod volume_claims;
