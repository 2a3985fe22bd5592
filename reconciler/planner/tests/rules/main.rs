//! Each test gives the planner a state and observations, and asserts the plan. No server runs.

mod aws;
mod claims;
mod guards;
mod kubernetes;
mod members;
mod preview;
mod queue_record;
mod run_kinds;
mod stack;
mod steps;
mod story;
