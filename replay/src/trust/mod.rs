//! What a ledger proves to someone who does not trust its writer.

mod checkpoint;
mod envelope;
mod signoff;
mod verify;

pub(crate) use checkpoint::checkpoint;
pub use signoff::sign_off;
pub(crate) use verify::{AuditInputs, verify};
