//! Events to state to verdict, and everything that reads a Quittance ledger without changing it.
//!
//! ```no_run
//! use quittance_replay::Archive;
//!
//! let run = Archive::new(".quittance").load("rc-42")?;
//! println!("{:?}", run.state.verdict);
//! # Ok::<(), quittance_replay::Error>(())
//! ```

#![deny(missing_docs)]

mod archive;
mod cleanups;
mod commands;
mod coverage;
mod damage;
mod error;
mod history;
mod index;
mod narrate;
mod replay;
mod report;
mod state;
mod status;
mod text;
mod trust;

pub use archive::Archive;
pub use cleanups::{COMMAND_FAILURE, Cleanup};
pub use commands::{Needs, ReadCommand, ReadOptions};
pub use coverage::{GATEWAY_UNUSED, is_custom_resource};
pub use damage::{REBUILD_ADVICE, SoundPart, salvage_advice};
pub use error::Error;
pub use history::{FailedAttempt, History, LatePass, RevisionStatus};
pub use narrate::narrate;
pub use replay::{Run, replay};
pub use report::{Format, report};
pub use state::{
    Approval, AttemptRecord, BY_TOOL, Claim, Extension, FORMER_MEMBER, Finish, Impossible,
    Preparation, Problem, Request, Resource, Retry, RevisionRecord, SHARED, Stamp, Standing, State,
    Step, Teardown, commit_of,
};
pub use status::{
    CAN_ABANDON, MASK_START, MONTHLY_PRICE, NEEDS_SECRET, Outputs, ResourceStatus, Status,
};
pub use text::{printable, table};
pub use trust::sign_off;
