//! Deploys a release, tears it down, and proves that nothing is left.
//!
//! ```no_run
//! use quittance::{Quittance, RunOptions};
//!
//! # async fn release() -> Result<(), quittance::Error> {
//! let mut options = RunOptions::new("quittance.yaml");
//! options.id = Some("rc-42".into());
//! let status = Quittance::new(".quittance").run(&options).await?;
//! println!("{:?} and {:?}", status.outcome, status.verdict);
//! # Ok(())
//! # }
//! ```

#![deny(missing_docs)]

mod assertion;
mod aws;
mod cli;
mod credentials;
mod drivers;
mod gateway;
mod kube;
mod locks;
mod process;
mod runfile;
mod session;
mod ssh_agent;
mod store;

use quittance_executor::{self as executor, cloud, secrets};

pub use quittance_executor::{Error, Observer};
pub use quittance_ledger::{Outcome, RunState, Verdict};
pub use quittance_replay::Status;
pub use runfile::OneLine;
pub use session::{Outcomes, Quittance, Reaping, Remedies, RunOptions, Signer, StepMarks};
pub use store::RebuiltRegister;

/// For the workspace's own binary and tests. Not part of the public interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::cli::main;
    pub use crate::gateway::{check_aws_request, check_gateway_request};
    pub use crate::runfile::{Reference, Unfilled, interpolate, read_as_kubectl};
}
