//! What the user lets stay, by `keep` and `shared`, or lets go, by `--discard`.

pub mod discard;
pub mod keep;
pub mod shared;
