//! What every rule is handed: the state, fresh answers, the plan so far, and each kind's rules.

pub(crate) mod attempt;
mod kind;
mod observations;
mod observe;
mod plan;
mod planner;
mod progress;
pub(crate) mod records;
pub(crate) mod requests;
pub(crate) mod secrets;

pub use self::kind::{Blocker, Kind, Kinds, Meaning, Rank, Reach, is_holder};
pub(crate) use self::kind::{NoRulesOfItsOwn, PUT_THE_RUN_ID_IN};
pub(crate) use self::observations::{Failures, Observation};
pub use self::observations::{Observations, Queries};
pub(crate) use self::observe::Freshness;
pub use self::plan::{Append, Goal, Order, Plan, Situation, Stop, stays_up};
pub use self::planner::Planner;
pub use self::progress::{Halt, Progress};
pub(crate) use self::progress::{all, at_rest};
