//! Each test gives the planner a state and observations, and asserts the plan. No server runs.

mod aws;
mod claims;
mod dating;
mod evidence;
mod guards;
mod kubernetes;
mod links;
mod members;
mod order;
mod preview;
mod pruning;
mod queue_record;
mod rows;
mod run_kinds;
mod scans;
mod stack;
mod steps;
mod story;
mod tracking;
