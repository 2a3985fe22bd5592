//! What the run file lets stay: `keep` and `shared`.

pub mod keep;
pub mod shared;
