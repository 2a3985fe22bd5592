//! Quittance's record: events, the hash-chained journal, the register and signatures.
//!
//! This crate knows how bytes are laid down and read back. What the events mean, and which
//! sequences of them are possible, is decided by `quittance-replay`.

mod address;
mod approval;
mod delegation;
mod error;
mod event;
pub mod fact;
mod folder;
mod frame;
mod journal;
mod key;
mod opening;
mod payload;
mod reader;
mod register;
mod revision;
mod signature;
mod ssh;
mod step;
pub mod stored;
mod time;

pub use address::{Address, Evidence, Place, evidence, kind};
pub use approval::{Consent, Proposal};
pub use delegation::Delegation;
pub use error::{Damage, Error};
pub use event::{Entry, Event, ResourceId, StepId};
pub use folder::{FileStorage, Folder, private_folder};
pub use frame::{Chain, FORMAT, Hash, Head, Header, MAX_BODY_BYTES, Series, digest, random_id};
pub use journal::{Journal, Storage};
pub use key::{PrivateKey, PublicKey, SigningKey};
pub use opening::{
    AwsScope, Cluster, ClusterAccess, ClusterPin, Home, Opening, Parent, Policy, Scope, StepKind,
    is_run_id, salvage_id,
};
pub use payload::{
    Actor, Answer, Change, ChangeSet, Operation, Origin, Outcome, PlaceWaiver, Proof, Purpose,
    Rules, RunState, Salvage, Scan, Tie, Verdict,
};
pub use reader::{Batch, Reader, Record, intact_entries};
pub use register::{Rebuild, Register, Registered, Registration, Summary};
pub use revision::Revision;
pub use signature::{Signature, Statement, netstrings};
pub use step::{StepDefinition, When};
pub use time::Time;
