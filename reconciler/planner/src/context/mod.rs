//! What every rule is handed: the state, fresh answers, the plan so far, and each kind's rules.

mod kind;
pub mod masks;
mod observations;
mod observe;
mod planner;
mod progress;
pub(crate) mod requests;

pub(crate) use self::kind::PUT_THE_RUN_ID_IN;
pub use self::kind::{Blocker, Kind, Meaning, Rank, Reach};
pub(crate) use self::observations::{Failures, Observation};
pub use self::observations::{Observations, Queries};
pub(crate) use self::observe::Freshness;
pub use self::planner::Planner;
pub use self::progress::{Halt, Progress};
pub(crate) use self::progress::{all, at_rest};
