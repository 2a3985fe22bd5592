//! What the run file lets stay: `keep` and `shared`.

pub(crate) mod attachments;
pub mod keep;
pub mod shared;
