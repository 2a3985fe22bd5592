//! Decides what a run does next, from its state, its observations, its goal and the time.
//!
//! [`plan()`] is a pure function: it reads no clock, opens no file and sends nothing. What is true
//! of one kind of resource stands in [`kinds`], and how one kind of step advances in [`steps`].
//!
//! The folders are layers, and each imports only from those before it: `world`, `evidence`,
//! `context`, `keep_and_shared`, `ownership`, `scans`, `deletion_guard`, `teardown`, `proof`,
//! `pruning`, `command_requests`, `kinds`, `steps`, `preview`.

mod command_requests;
pub mod context;
pub mod deletion_guard;
pub mod evidence;
pub mod keep_and_shared;
pub mod kinds;
pub mod ownership;
mod plan;
pub mod preview;
pub mod proof;
pub mod pruning;
pub mod scans;
pub mod steps;
pub mod teardown;
pub mod world;

pub use context::{Append, Goal, Observations, Order, Plan, Queries, Situation, Stop};
pub use plan::{plan, resumption};
