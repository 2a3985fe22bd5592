//! The real binaries against the lab. One target, so that all tests share one lab.

mod absence;
mod approvals;
mod audit;
mod cdk;
mod checks;
mod commands;
mod faults;
mod hard_teardowns;
mod inputs;
mod kill_sweep;
mod kubernetes;
mod lifecycle;
mod manual;
mod output;
mod proof;
mod queue;
mod recovery;
mod released;
mod secret_names;
mod secrets;
mod stacks;
mod strangers;
mod table;
mod updates;
mod world;
