//! The kinds of step. Each file has one kind's keys, its checks, and how it becomes work.

mod cdk;
mod check;
mod command;
mod kubernetes;
mod queue;
mod stack;

use std::time::Duration;

use quittance_ledger::{Place, StepDefinition, StepKind, When};
use quittance_planner::world::Work;
use schemars::JsonSchema;
use serde::Deserialize;

use self::cdk::Cdk;
use self::check::Check;
pub(super) use self::command::Command;
use self::kubernetes::Kubernetes;
pub(crate) use self::kubernetes::{drop_repeats, escapes_its_path, generated_name};
use self::queue::Queue;
pub(crate) use self::queue::QueueNames;
use self::stack::Stack;
use super::Blueprint;
use super::render::{Rendered, Renderer};
use super::schema::{Text, or_empty};

/// One step, of exactly one kind.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: Text,
    /// The steps that must pass first. Default: the one above.
    pub needs: Option<Vec<Text>>,
    /// The limit for one attempt. Default 1h for stacks, 5m for checks, 30m otherwise.
    pub timeout: Option<Text>,
    /// Further attempts after a failure.
    #[serde(default)]
    pub retries: u32,
    /// An attempt whose outcome is unknown fails and is never repeated.
    #[serde(default)]
    pub once: bool,
    /// Whether the step runs while all goes well, after a failure, or in both cases.
    #[serde(default)]
    pub when: Condition,
    /// Public key files. One of their holders must approve the step before it acts.
    #[serde(default, deserialize_with = "or_empty")]
    pub approvers: Vec<Text>,
    /// Which of several clusters the step works in.
    pub cluster: Option<Text>,
    pub stack: Option<Stack>,
    pub cdk: Option<Cdk>,
    pub kubernetes: Option<Kubernetes>,
    pub queue: Option<Queue>,
    pub command: Option<Command>,
    pub check: Option<Check>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    #[default]
    Success,
    Failure,
    Always,
}

impl Step {
    pub fn when(&self) -> When {
        match self.when {
            Condition::Success => When::Success,
            Condition::Failure => When::Failure,
            Condition::Always => When::Always,
        }
    }

    /// Lists the kinds that are given. A valid step has exactly one.
    pub fn kinds(&self) -> impl Iterator<Item = &dyn StepKeys> {
        fn given(keys: &Option<impl StepKeys>) -> Option<&dyn StepKeys> {
            keys.as_ref().map(|keys| keys as _)
        }
        let Self { stack, cdk, kubernetes, queue, command, check, .. } = self;
        [given(stack), given(cdk), given(kubernetes), given(queue), given(command), given(check)]
            .into_iter()
            .flatten()
    }

    /// Returns the cluster that the step names, on itself or among its kind's keys.
    pub fn named_cluster(&self) -> Option<&Text> {
        self.cluster.as_ref().or(self.kinds().find_map(StepKeys::cluster))
    }
}

/// Implemented by the keys of each kind of step.
pub trait StepKeys {
    fn kind(&self) -> StepKind;

    /// Fills in the keys' references, and checks all that can be checked without the cloud.
    fn render(&self, renderer: &mut Renderer, step: &Step, spec: &StepDefinition)
    -> Rendered<Work>;

    /// Adds to `spec` what teardown must obey without the run file.
    fn complete(&self, _renderer: &mut Renderer, _spec: &mut StepDefinition) -> Rendered<()> {
        Ok(())
    }

    fn default_timeout(&self) -> Duration {
        Duration::from_secs(1800)
    }

    fn uses_aws(&self) -> bool {
        false
    }

    fn cluster_use(&self) -> ClusterUse {
        ClusterUse::Never
    }

    fn cluster(&self) -> Option<&Text> {
        None
    }

    /// Lists the paths that the step writes and later steps may read.
    fn produces(&self) -> &[Text] {
        &[]
    }

    /// Refuses an output name that the step is already known not to have.
    fn check_output(&self, _blueprint: &Blueprint, _name: &str) -> Result<(), String> {
        Err("only stack, cdk, queue and command steps have outputs".into())
    }
}

/// Which cluster a step gets if it names none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClusterUse {
    Never,
    /// The run's cluster, if there is just one.
    IfOnlyOne,
    /// The run's only cluster. With several, the step must name one.
    IfAny,
    /// Like `IfAny`, and a run without a cluster gets the default one.
    Always,
}

fn cluster_of(spec: &StepDefinition) -> Place {
    Place::Cluster(spec.cluster.clone().unwrap_or_default())
}

/// Only a `cdk` step has its outputs by stack, and their names then have a slash.
fn check_output_form(name: &str, by_stack: bool) -> Result<(), String> {
    match name.contains('/') == by_stack {
        true => Ok(()),
        false => Err("a cdk step has steps.ID.stacks.NAME.outputs.X, and other steps have steps.ID.outputs.X".into()),
    }
}
