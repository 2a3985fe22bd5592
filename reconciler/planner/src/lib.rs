//! Decides what a run does next, from its state, its observations, its goal and the time.
//!
//! [`plan()`] is a pure function: it reads no clock, opens no file and sends nothing. What is true
//! of one kind of resource stands in [`kinds`], and how one kind of step advances in [`steps`].
//!
//! The folders are layers, and each imports only from those before it: `world`, `evidence`,
//! `context`, `keeping`, `ownership`, `scans`, `sparing`, `teardown`, `proof`, `pruning`, `tracking`,
//! `kinds`, `steps`, `preview`.

pub mod context;
pub mod evidence;
pub mod keeping;
pub mod kinds;
pub mod ownership;
mod plan;
pub mod preview;
pub mod proof;
pub mod pruning;
pub mod scans;
pub mod sparing;
pub mod steps;
pub mod teardown;
mod tracking;
pub mod world;

pub use context::{Append, Goal, Observations, Order, Plan, Queries, Situation, Stop};
pub use plan::{plan, resumption};
