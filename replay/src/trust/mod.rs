//! What a ledger proves to someone who does not trust its writer.

mod algorithms;
mod checkpoint;
mod envelope;
mod inspection;
mod keys;
pub(crate) mod logs;
mod signoff;
pub(crate) mod times;
mod timestamp;
mod verify;

pub(crate) use checkpoint::{CHECKPOINT_TYPE, Checkpoint, checkpoint};
pub(crate) use inspection::{Inspection, Inspector, note_on_absent_logs};
pub use keys::read_key;
pub(crate) use signoff::children;
pub use signoff::{require_fit_for_sign_off, write_bundle};
pub(crate) use timestamp::Authorities;
pub(crate) use verify::{AuditInputs, verify};
