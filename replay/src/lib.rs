//! Events to state to verdict, and everything that reads a Quittance ledger without changing it.
//!
//! ```no_run
//! use quittance_replay::Archive;
//!
//! let run = Archive::new(".quittance").load("rc-42")?;
//! println!("{:?}", run.state.verdict);
//! # Ok::<(), quittance_replay::Error>(())
//! ```

mod advice;
mod archive;
mod audit;
pub mod blanks;
mod cleanups;
mod commands;
mod coverage;
mod damage;
mod error;
mod files;
mod history;
mod index;
mod names;
mod narrate;
mod owner;
mod pending;
mod period;
mod replay;
mod report;
mod state;
mod status;
mod templates;
mod text;
mod trust;

pub use advice::{pattern_of, shell_word};
pub use archive::{Archive, DEFAULT_LEDGER};
pub use audit::reconcile::read_log;
pub use cleanups::Cleanup;
pub use commands::{Connections, Needs, Offline, ReadCommand, ReadOptions};
pub use coverage::is_custom_resource;
pub use damage::{REBUILD_ADVICE, SoundPart, salvage_advice};
pub use error::Error;
pub use history::{FailedAttempt, History, LatePass, RevisionStatus};
pub use names::{NAMESPACE, helm_release_of, namespace_of};
pub use narrate::{narrate, narrate_briefly};
pub use pending::PendingChange;
pub use replay::{Run, replay};
pub use report::{Format, report};
pub use state::{
    Act, Approval, AttemptRecord, Claim, Discard, Extension, Finish, Gap, Gate, Impossible,
    Preparation, Problem, Request, Resource, Retry, Review, RevisionRecord, RunStanding, SignOff,
    Stamp, Standing, State, Step, Teardown, Waiver, Writer, checkout_of, commit_of,
};
pub use status::{Outputs, ResourceStatus, Status, Style};
pub use text::{counted, json as write_json, printable, table};
pub use trust::{read_key, require_fit_for_sign_off, write_bundle};
