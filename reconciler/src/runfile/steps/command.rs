//! `command` steps.

use std::sync::Arc;

use quittance_ledger::{StepDefinition, StepKind};
use quittance_planner::world::{CommandWork, Work};
use schemars::JsonSchema;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{ClusterUse, Step, StepKeys, check_output_form};
use crate::credentials;
use crate::runfile::files::tidy;
use crate::runfile::interpolate::{OPEN, interpolate};
use crate::runfile::render::{Rendered, Renderer, Use, unfilled};
use crate::runfile::schema::{Text, Texts, or_empty};
use crate::runfile::{Blueprint, scripts};

const KUBECONFIGS: [&str; 3] = ["KUBECONFIG", "KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS"];

/// A local program. What it creates while tracked, or with its marks, belongs to the run.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// A list is the program and its arguments. A string goes to `sh`.
    pub run: Invocation,
    /// Whether its requests to Kubernetes and AWS go through Quittance, so that all it creates
    /// belongs to the run, or the list of places where they do. Default true.
    pub track: Option<Tracking>,
    /// Like `run`. It runs at teardown, before Quittance deletes what the step made.
    pub cleanup: Option<Invocation>,
    /// Resources, as `KIND` or `KIND/name`, that it may create or change, and that are never deleted.
    #[serde(default, deserialize_with = "or_empty")]
    pub shared: Vec<Text>,
    #[serde(default, deserialize_with = "or_empty")]
    pub env: Texts,
    /// Paths that it writes and later steps read.
    #[serde(default, deserialize_with = "or_empty")]
    pub produces: Vec<Text>,
    /// Empty what it made before deleting that. Default true if it is tracked in AWS.
    pub purge: Option<bool>,
    pub cluster: Option<Text>,
}

#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum Invocation {
    Shell(String),
    Argv(Vec<Text>),
    /// From the command line, where no word is a reference.
    #[schemars(skip)]
    Typed(Vec<String>),
}

/// Not derived, since `untagged` would turn the argument `1.10` into a number first.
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

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`track` must be `true`, `false` or a list of `kubernetes` and `aws`; no other place can be tracked"
)]
pub enum Tracking {
    Everywhere(bool),
    In(Vec<TrackedPlace>),
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrackedPlace {
    Kubernetes,
    Aws,
}

impl StepKeys for Command {
    fn kind(&self) -> StepKind {
        StepKind::Command
    }

    fn render(
        &self,
        renderer: &mut Renderer,
        step: &Step,
        spec: &StepDefinition,
    ) -> Rendered<Work> {
        renderer.command(self, spec, step.id.line)
    }

    fn complete(&self, renderer: &mut Renderer, spec: &mut StepDefinition) -> Rendered<()> {
        let in_aws = renderer.tracks_aws(self);
        (spec.open_claim, spec.purge) = (true, self.purge.unwrap_or(in_aws));
        (spec.track, spec.cleanup) = (renderer.tracks(self) || in_aws, self.cleanup.is_some());
        renderer.shared(&self.shared).map(|patterns| spec.shared = patterns)
    }

    fn cluster_use(&self) -> ClusterUse {
        if self.stated_tracking() == Some(true) { ClusterUse::IfAny } else { ClusterUse::IfOnlyOne }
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

impl Command {
    pub fn typed(argv: Vec<String>, shared: Vec<Text>) -> Self {
        let (track, cleanup, env, produces, purge, cluster) = Default::default();
        Self { run: Invocation::Typed(argv), shared, track, cleanup, env, produces, purge, cluster }
    }

    /// Whether the run file says that it is tracked in Kubernetes.
    pub fn stated_tracking(&self) -> Option<bool> {
        self.stated_tracking_in(TrackedPlace::Kubernetes)
    }

    fn stated_tracking_in(&self, place: TrackedPlace) -> Option<bool> {
        self.track.as_ref().map(|track| match track {
            Tracking::Everywhere(flag) => *flag,
            Tracking::In(places) => places.contains(&place),
        })
    }

    pub fn cleanup_digest(&self) -> Option<String> {
        self.cleanup.as_ref().map(|cleanup| self.digest(cleanup))
    }

    /// No reference is filled in, so the digest reveals nothing about a secret.
    fn digest(&self, invocation: &Invocation) -> String {
        let words = match invocation {
            Invocation::Argv(argv) => argv.iter().map(|word| word.value.as_str()).collect(),
            Invocation::Shell(script) => vec![script.as_str()],
            // A digest of its words would let a reader try guesses at them.
            Invocation::Typed(_) => return String::new(),
        };
        let env = self.env.iter().flat_map(|(name, text)| [name.as_str(), &text.value]);
        quittance_ledger::digest(quittance_ledger::netstrings(words.into_iter().chain(env)))
    }
}

impl Renderer<'_> {
    fn tracks(&self, command: &Command) -> bool {
        command.stated_tracking().unwrap_or(self.blueprint.tracks_by_default)
    }

    fn tracks_aws(&self, command: &Command) -> bool {
        self.blueprint.tracks_by_default
            && command.stated_tracking_in(TrackedPlace::Aws).unwrap_or(true)
    }

    fn command(&mut self, command: &Command, spec: &StepDefinition, line: u64) -> Rendered<Work> {
        let track = self.tracks(command);
        let in_aws = self.tracks_aws(command);
        let leads_around = |name: &str| {
            track && KUBECONFIGS.contains(&name)
                || in_aws
                    && (name.starts_with("AWS_ENDPOINT_URL")
                        || name.eq_ignore_ascii_case("HTTPS_PROXY"))
        };
        for (name, own) in command.env.iter().filter(|(name, _)| leads_around(name)) {
            let why = format!(
                "a `{name}` of its own would lead the command around `track`; set it for Quittance itself, or set `track: false`"
            );
            self.object_to(self.mistake(own, why))?;
        }
        let mut work =
            self.invocation(command, ("run", &command.run), spec, track || in_aws, line)?;
        work.cleanup = self.cleanup(command, spec, track || in_aws, line)?;
        let words = work.argv.iter().chain(work.cleanup.iter().flat_map(|it| &it.argv));
        work.scripts = scripts::named_in(words, &self.blueprint.folder());
        work.names_a_kubeconfig = work.track
            && (scripts::name_a_kubeconfig(&work.argv, &work.scripts, &self.blueprint.folder())
                || scripts::start_with_a_kubeconfig(&work.argv));
        let produces = self.list(&command.produces, Use::Name)?;
        work.produces = produces.iter().map(|it| tidy(it).to_string_lossy().into()).collect();
        Ok(Work::Command(Arc::new(work)))
    }

    pub(in crate::runfile) fn cleanup(
        &mut self,
        command: &Command,
        spec: &StepDefinition,
        track: bool,
        line: u64,
    ) -> Rendered<Option<Arc<CommandWork>>> {
        let Some(cleanup) = &command.cleanup else { return Ok(None) };
        let work = self.invocation(command, ("cleanup", cleanup), spec, track, line)?;
        Ok(Some(Arc::new(CommandWork { is_cleanup: true, ..work })))
    }

    fn invocation(
        &mut self,
        command: &Command,
        (key, invocation): (&str, &Invocation),
        spec: &StepDefinition,
        track: bool,
        line: u64,
    ) -> Rendered<CommandWork> {
        let (argv, env) = (self.argv(key, invocation, line)?, self.map(&command.env, Use::Value)?);
        // A variable or an output is on record anyway, and a secret has its own mask.
        for (name, text) in command.env.iter().filter(|(_, text)| !text.value.contains(OPEN)) {
            credentials::learn(
                &self.blueprint.secrets,
                &format!("{}/{name}", spec.id),
                name,
                &text.value,
            );
        }
        let may_join = self.blueprint.tracks_by_default && !self.blueprint.declares_clusters();
        let regions = self.blueprint.file.aws.iter().flat_map(|aws| &aws.regions);
        let has_no_use_for_aws =
            self.blueprint.file.aws.is_none() && self.blueprint.draft.scope.aws.is_none();
        Ok(CommandWork {
            env,
            written: command.digest(invocation),
            track: track && command.stated_tracking() != Some(false),
            tracks_aws: track && self.tracks_aws(command),
            may_join_regions: regions.count() == 0,
            keeps_its_region: has_no_use_for_aws,
            is_tracked_by_default: track && command.track.is_none(),
            purges_by_default: spec.purge && command.purge.is_none(),
            may_join,
            salt: self.blueprint.salt.clone(),
            ..self.program(argv, spec)
        })
    }

    fn argv(&mut self, key: &str, invocation: &Invocation, line: u64) -> Rendered<Vec<String>> {
        let document = &self.blueprint.document;
        match invocation {
            Invocation::Typed(argv) if argv.is_empty() => {
                Err(document.mistake(line, "name a program"))
            }
            Invocation::Typed(argv) => Ok(argv.clone()),
            Invocation::Argv(argv) if argv.is_empty() => {
                Err(document.mistake(line, format!("`{key}` is empty; name a program")))
            }
            Invocation::Argv(argv) => {
                Ok([vec![self.name(&argv[0])?], self.list(&argv[1..], Use::Value)?].concat())
            }
            Invocation::Shell(script) => {
                if script.trim().is_empty() {
                    self.object_to(
                        document.mistake(line, format!("`{key}` is empty; give a command")),
                    )?;
                }
                let refused = format!(
                    "a value could become shell code here; pass it under `env`, or write `{key}` as a list"
                );
                let script = interpolate(script, |_| Err(refused.clone()))
                    .map_err(|it| unfilled(document, line, it))?;
                Ok(vec!["sh".into(), "-ec".into(), script])
            }
        }
    }

    pub(super) fn program(&self, argv: Vec<String>, spec: &StepDefinition) -> CommandWork {
        CommandWork {
            step: spec.id.clone(),
            argv,
            folder: self.blueprint.folder.clone(),
            cluster: spec.cluster.clone(),
            timeout: spec.timeout,
            ..CommandWork::default()
        }
    }
}
