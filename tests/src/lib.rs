//! The lab: an AWS emulator and a real Kubernetes control plane on loopback, behind a fault proxy.
//!
//! These are test fixtures, so they panic where the product would return an error.

mod authority;
mod aws;
mod cluster;
pub mod conform;
mod crowd;
mod http;
mod kubelet;
mod programs;
pub mod proxy;
mod queue_api;
mod sandbox;
mod servers;
mod terminal;
mod worker;

pub use authority::Authority;
pub use aws::{Aws, elements};
pub use cluster::Cluster;
pub use crowd::crowd;
pub use programs::{Binaries, cargo, cargo_build, checkout, pack, tool};
pub use queue_api::{Manner, QueueApi};
pub use sandbox::{Ran, Running, Sandbox, eventually};
pub use servers::Lab;
pub use terminal::Terminal;
pub use worker::{Crash, Worker};
