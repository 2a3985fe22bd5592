//! Decides what a run does next, from its state, its observations, its goal and the time.
//!
//! [`plan`] is a pure function: it reads no clock, opens no file and sends nothing. The modules at
//! this level hold what is true of every resource. What is true of one kind of resource stands in
//! [`kinds`], and how one kind of step advances stands in [`steps`].

mod approval;
mod attempts;
mod claims;
mod cleanup;
mod comeback;
pub mod data;
mod dependants;
mod derivation;
mod exclusive;
mod fence;
mod findings;
pub mod keep;
pub mod kinds;
pub mod masks;
mod members;
mod observations;
mod observe;
mod ownership;
mod plan;
mod planner;
pub mod preview;
mod progress;
mod proof;
pub mod pruning;
mod recheck;
mod references;
mod removal;
mod requests;
pub mod reuse;
mod scans;
pub mod shared;
pub mod snapshots;
pub mod steps;
mod teardown;
mod tracking;
pub mod world;

pub use cleanup::{cleanup_is_due, written_cleanup};
pub use exclusive::baseline_key;
pub use observations::{Observations, Queries};
pub use plan::{Append, Goal, Order, Plan, Situation, Stop, plan, resumption, stays_up};
pub use planner::Planner;
pub use progress::{Halt, Progress};
pub use proof::{finished_scan, unfinished_scan};
pub use quittance_ledger::fact;
