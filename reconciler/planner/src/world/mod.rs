//! The words in which the planner and the drivers speak: queries, their answers, and requests.

mod fault;
mod query;
mod request;
mod sighting;
mod survey;
mod tool;

pub use fault::{Cause, Class, Fault, Symptom};
pub use query::{
    Contact, Diagnose, ListRelatives, MakeContact, Outputs, PinCluster, Query, ReadAddress,
    ReadClock, ReadPresence,
};
pub use request::{HttpCall, Receipt, Request};
pub use sighting::{
    Absence, Contents, Ending, Marks, Phase, Presence, Relation, Relative, Sighting, Target,
};
pub use survey::{Extent, Horizon, Inventory, Search, Select, Survey, Unavailable, name_token};
pub use tool::{Hints, Refusal, Relay, ToolRequest, Verb};
