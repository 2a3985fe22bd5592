//! The fold's rules, each shown by a story that the fold accepts up to its last event.

mod change_sets;
mod events;
mod giving_up;
mod opening;
mod ownership;
mod property;
mod proposals;
mod requests;
mod revisions;
mod settlement;
mod steps;
mod stopping;
mod story;
mod tools;
mod writers;
