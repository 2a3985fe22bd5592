//! What every rule is handed: the state, fresh answers, the plan so far, and each kind's rules.

pub(crate) mod attempt;
mod kind;
mod observations;
mod observe;
mod plan;
mod planner;
mod progress;
mod properties;
pub(crate) mod records;
pub(crate) mod requests;
pub(crate) mod secrets;

pub use self::kind::{Blocker, Kind, Kinds, Meaning, ObjectKind, StackKind, is_holder};
pub(crate) use self::observations::{Failures, Observation};
pub use self::observations::{Observations, Queries};
pub(crate) use self::observe::Freshness;
pub use self::plan::{Append, Goal, Order, Plan, Situation, Stop, stays_up};
pub use self::planner::Planner;
pub use self::progress::{Halt, Progress};
pub(crate) use self::progress::{all, at_rest};
pub use self::properties::{DeletedBefore, Lookup, Namesakes, Properties, Rank, Reach};
pub use self::secrets::lacks_a_secret;
