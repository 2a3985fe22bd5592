//! The words in which the planner and the drivers speak: queries, their answers, and requests.

mod change_set;
mod fault;
pub(crate) mod holders;
mod query;
mod request;
mod sighting;
mod survey;
mod tool;

pub use self::change_set::{ChangeSetPhase, ChangeSetView, ReadChangeSet};
pub use self::fault::{Cause, Class, Fault, Symptom};
pub use self::query::{
    Contact, Diagnose, ListRelatives, MakeContact, PinCluster, Query, ReadAddress, ReadClock,
    ReadPresence,
};
pub use self::request::{HttpCall, Receipt, Request};
pub use self::sighting::{
    Absence, Contents, Ending, Marks, Phase, Presence, Relation, Relative, Sighting, Target,
};
pub use self::survey::{
    Extent, Horizon, Inventory, Search, Select, Survey, Unavailable, name_token,
};
pub use self::tool::{Hints, Refusal, Relay, ToolRequest, Verb};
