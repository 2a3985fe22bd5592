//! The rules of each kind of resource, and the registry that finds them.
//!
//! A kind without a file here has the trait's defaults: it is deleted once it is shown to be the
//! run's, and none of its relatives becomes the run's.

pub(crate) mod change_set;
pub(crate) mod child_run;
pub mod cluster_role;
pub(crate) mod database;
pub mod dynamodb_table;
pub mod ebs_volume;
pub mod eks_cluster;
pub mod helm_release;
pub mod job;
pub mod lambda_function;
pub mod log_group;
pub mod log_writer;
pub(crate) mod lost_claim;
pub mod network_interface;
pub(crate) mod object;
pub(crate) mod open_claim;
pub(crate) mod processes;
pub mod protected_stack;
pub mod queue_api;
pub mod queue_record;
pub(crate) mod scheduled_deletion;
pub mod security_group;
pub mod service;
pub(crate) mod stack;
pub(crate) mod stateful_set;
pub(crate) mod unseen;
pub(crate) mod volume_claim;
pub mod vpc;

use crate::context::{Kind, NoRulesOfItsOwn};

impl Kind for NoRulesOfItsOwn {}
