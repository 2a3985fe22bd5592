//! What the planner and the drivers exchange (queries, answers and requests), and what is known of
//! AWS types, stacks, objects, volumes and processes.

pub mod access;
pub mod aws;
pub mod calls;
mod change_set;
pub mod eks;
mod fault;
pub(crate) mod holders;
pub mod masks;
pub(crate) mod members;
pub mod object;
pub mod processes;
mod query;
mod request;
mod sighting;
pub mod stack;
mod survey;
mod tool;
pub mod volumes;
mod work;

pub use self::change_set::{ChangeSetPhase, ChangeSetView, ReadChangeSet};
pub use self::fault::{Cause, Class, Fault, Symptom};
pub use self::query::{
    Contact, Diagnose, ListRelatives, MakeContact, PinCluster, Query, ReadAddress, ReadClock,
    ReadPresence,
};
pub use self::request::{HttpCall, Receipt, Request};
pub use self::sighting::{
    Absence, Ending, Marks, Phase, Presence, Relation, Relative, Sighting, Target,
};
pub use self::survey::{
    Extent, Horizon, Inventory, Search, Select, Survey, Unavailable, name_token,
};
pub use self::tool::{Hints, Refusal, Relay, ToolRequest, Verb};
pub(crate) use self::work::outputs;
pub use self::work::{
    Attempt, CdkWork, CheckWork, CommandWork, Creation, Declared, DeclaredMember, KubernetesWork,
    ObjectWork, QueueWork, STAGED_TEMPLATE, Source, StackWork, Template, Turn, UNKNOWN, Work,
};
