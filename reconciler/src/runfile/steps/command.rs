//! `command` steps.

use std::sync::Arc;

use quittance_ledger::{Evidence, StepKind, StepSpec};
use quittance_planner::steps::Work;
use quittance_planner::steps::command::CommandWork;
use schemars::JsonSchema;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{ClusterUse, Step, StepKeys, check_output_form};
use crate::runfile::Blueprint;
use crate::runfile::files::tidy;
use crate::runfile::interpolate::interpolate;
use crate::runfile::render::{Rendered, Renderer, Use, unfilled};
use crate::runfile::schema::{Text, Texts, or_empty};

/// A local program. What it creates with its marks belongs to the run.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// A list is the program and its arguments. A string goes to `sh`.
    pub run: Invocation,
    #[serde(default, deserialize_with = "or_empty")]
    pub env: Texts,
    /// Paths that it writes and later steps read.
    #[serde(default, deserialize_with = "or_empty")]
    pub produces: Vec<Text>,
    /// Empty what it made before deleting that.
    #[serde(default)]
    pub purge: bool,
    pub cluster: Option<Text>,
}

#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum Invocation {
    Shell(String),
    Argv(Vec<Text>),
}

/// This is written by hand, since `untagged` would turn the argument `1.10` into a number first.
impl<'de> Deserialize<'de> for Invocation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Invocation;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a shell command, or a list of a program and its arguments")
            }

            fn visit_str<E>(self, script: &str) -> Result<Invocation, E> {
                Ok(Invocation::Shell(script.into()))
            }

            fn visit_bool<E>(self, program: bool) -> Result<Invocation, E> {
                Ok(Invocation::Shell(program.to_string()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, argv: A) -> Result<Invocation, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(argv)).map(Invocation::Argv)
            }
        }

        deserializer.deserialize_any(Either)
    }
}

impl StepKeys for Command {
    fn kind(&self) -> StepKind {
        StepKind::Command
    }

    fn render(&self, renderer: &mut Renderer, step: &Step, spec: &StepSpec) -> Rendered<Work> {
        renderer.command(self, spec, step.id.line)
    }

    fn complete(&self, _: &mut Renderer, spec: &mut StepSpec) -> Rendered<()> {
        (spec.open_claim, spec.purge) = (true, self.purge);
        Ok(())
    }

    fn cluster_use(&self) -> ClusterUse {
        ClusterUse::IfOnlyOne
    }

    fn cluster(&self) -> Option<&Text> {
        self.cluster.as_ref()
    }

    fn produces(&self) -> &[Text] {
        &self.produces
    }

    fn check_output(&self, _: &Blueprint, name: &str) -> Result<(), String> {
        check_output_form(name, false)
    }
}

impl Renderer<'_> {
    fn command(&mut self, command: &Command, spec: &StepSpec, line: u64) -> Rendered<Work> {
        let document = &self.blueprint.document;
        let argv = match &command.run {
            Invocation::Argv(argv) if argv.is_empty() => {
                return Err(document.mistake(line, "`run` is empty; name a program"));
            }
            Invocation::Argv(argv) => {
                [vec![self.name(&argv[0])?], self.list(&argv[1..], Use::Value)?].concat()
            }
            Invocation::Shell(script) => {
                let refused = "a value could become shell code here; pass it under `env`, or write `run` as a list";
                let script = interpolate(script, |_| Err(refused.into()))
                    .map_err(|it| unfilled(document, line, it))?;
                vec!["sh".into(), "-ec".into(), script]
            }
        };
        Ok(Work::Command(Arc::new(CommandWork {
            env: self.map(&command.env, Use::Value)?,
            produces: self
                .list(&command.produces, Use::Name)?
                .iter()
                .map(|it| tidy(it).to_string_lossy().into())
                .collect(),
            ..self.program(argv, spec)
        })))
    }

    pub(super) fn program(&self, argv: Vec<String>, spec: &StepSpec) -> CommandWork {
        CommandWork {
            step: spec.id.clone(),
            argv,
            folder: self.blueprint.folder.clone(),
            env: Evidence::new(),
            cluster: spec.cluster.clone(),
            produces: Vec::new(),
            timeout: spec.timeout,
        }
    }
}
