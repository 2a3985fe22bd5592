//! `stack` steps, and the options that `cdk` steps share with them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use quittance_ledger::{Address, Place, StepDefinition, StepKind, digest, evidence, kind};
use quittance_planner::world::stack::SSM_PATHS;
use quittance_planner::world::{Creation, Declared, STAGED_TEMPLATE, StackWork, Template, Work};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Step, StepKeys, check_output_form};
use crate::cloud::{Marks, fact};
use crate::runfile::Blueprint;
use crate::runfile::Declarations;
use crate::runfile::files::{Dialect, Document, suggest, tidy};
use crate::runfile::packaging::refuse_local_paths;
use crate::runfile::parameters::{Given, Parameters};
use crate::runfile::render::{Rendered, Renderer, Use};
use crate::runfile::schema::{Text, Texts, or_empty};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
pub const MAX_INLINE_BYTES: usize = 51_200;
const MAX_TEMPLATE_BYTES: usize = 1 << 20;
pub const CAPABILITIES: [&str; 3] =
    ["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"];

/// Declares a step's keys together with those that `stack` and `cdk` share. serde's `flatten` would
/// lose positions and the check for unknown keys.
macro_rules! with_stack_options {
    ($(#[$doc:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($own)*
            /// One of `aws.regions`.
            pub region: Option<Text>,
            #[serde(default, deserialize_with = "or_empty")]
            pub parameters: Parameters,
            #[serde(default, deserialize_with = "or_empty")]
            pub tags: Texts,
            pub capabilities: Option<Vec<Text>>,
            /// The ARN of the role that CloudFormation acts under.
            pub role: Option<Text>,
            /// Where to put a template of more than 51,200 bytes.
            pub template_bucket: Option<Text>,
            /// Empty the stack's buckets, repositories and vaults, and delete what it retains.
            #[serde(default)]
            pub purge: bool,
            /// Logical ids that may stay, as `LogicalId` or `Stack/LogicalId`.
            #[serde(default, deserialize_with = "or_empty")]
            pub keep: Vec<Text>,
            /// Other people's resources that members may change, as `TYPE` or `TYPE/name`.
            #[serde(default, deserialize_with = "or_empty")]
            pub shared: Vec<Text>,
            /// Let the CSI volumes of the stack's EKS cluster stay.
            #[serde(default)]
            pub keep_volumes: bool,
            /// Parameter paths that the stack's software writes to.
            #[serde(default, deserialize_with = "or_empty")]
            pub ssm_paths: Vec<Text>,
            /// Public key files. One of their holders must approve each change set.
            #[serde(default, deserialize_with = "or_empty")]
            pub approvers: Vec<Text>,
        }

        impl $name {
            pub fn options(&self) -> StackOptions<'_> {
                StackOptions {
                    region: self.region.as_ref(),
                    parameters: &self.parameters,
                    tags: &self.tags,
                    capabilities: self.capabilities.as_deref(),
                    role: self.role.as_ref(),
                    template_bucket: self.template_bucket.as_ref(),
                    purge: self.purge,
                    keep: &self.keep,
                    shared: &self.shared,
                    keep_volumes: self.keep_volumes,
                    ssm_paths: &self.ssm_paths,
                    approvers: &self.approvers,
                }
            }
        }
    };
}
pub(super) use with_stack_options;

#[derive(Clone, Copy)]
pub struct StackOptions<'a> {
    pub region: Option<&'a Text>,
    pub parameters: &'a Parameters,
    pub tags: &'a Texts,
    pub capabilities: Option<&'a [Text]>,
    pub role: Option<&'a Text>,
    pub template_bucket: Option<&'a Text>,
    pub purge: bool,
    pub keep: &'a [Text],
    pub shared: &'a [Text],
    pub keep_volumes: bool,
    pub ssm_paths: &'a [Text],
    pub approvers: &'a [Text],
}

impl StackOptions<'_> {
    pub(super) fn complete(
        self,
        renderer: &mut Renderer,
        spec: &mut StepDefinition,
    ) -> Rendered<()> {
        (spec.purge, spec.keep_volumes) = (self.purge, self.keep_volumes);
        spec.keep = renderer.all_fixed(self.keep)?;
        spec.shared = renderer.shared(self.shared)?;
        renderer.add_approvers(self.approvers, spec)
    }
}

with_stack_options! {
    /// A CloudFormation stack, deployed through a change set.
    Stack {
        pub name: Text,
        /// The template's path. It is sent as it is written.
        pub template: Text,
        /// A file of parameters, as the AWS CLI or CodePipeline reads it. `parameters` overrides it.
        pub parameters_file: Option<Text>,
    }
}

impl StepKeys for Stack {
    fn kind(&self) -> StepKind {
        StepKind::Stack
    }

    fn render(&self, renderer: &mut Renderer, _: &Step, spec: &StepDefinition) -> Rendered<Work> {
        renderer.stack(self, spec)
    }

    fn complete(&self, renderer: &mut Renderer, spec: &mut StepDefinition) -> Rendered<()> {
        self.options().complete(renderer, spec)
    }

    fn default_timeout(&self) -> Duration {
        DEFAULT_TIMEOUT
    }

    fn uses_aws(&self) -> bool {
        true
    }

    fn check_output(&self, blueprint: &Blueprint, name: &str) -> Result<(), String> {
        check_output_form(name, false)?;
        let path = Some(tidy(&self.template.value));
        let path = path.filter(|path| {
            !blueprint.produced.iter().any(|(_, produced)| path.starts_with(produced))
        });
        // A template that cannot be read is reported for its own step.
        let read = |path: &PathBuf| {
            let outline = Outline::of(&Document::read(&blueprint.folder.join(path)).ok()?).ok()?;
            outline
                .transform
                .is_none()
                .then(|| outline.outputs.unwrap_or_default().into_keys().collect())
        };
        let mut known = blueprint.template_outputs.lock().unwrap_or_else(PoisonError::into_inner);
        match path.and_then(|path| known.entry(path).or_insert_with_key(read).as_ref()) {
            Some(outputs) if !outputs.contains(name) => Err(format!(
                "the template has no output `{name}`; {}",
                suggest(name, outputs.iter().map(String::as_str))
            )),
            _ => Ok(()),
        }
    }
}

/// The parts of a template that can be checked without CloudFormation.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Outline {
    pub parameters: Option<BTreeMap<String, BTreeMap<String, serde_json::Value>>>,
    pub outputs: Option<BTreeMap<String, IgnoredAny>>,
    /// With a macro, the template can gain parameters and outputs that are not written in it.
    pub transform: Option<IgnoredAny>,
    #[serde(rename = "Resources")]
    _resources: IgnoredAny,
}

impl Outline {
    pub fn of(template: &Document) -> Rendered<Self> {
        let outline = template.parse(Dialect::Template)?.into_iter().next();
        outline.ok_or_else(|| template.mistake(1, "the template is empty; it needs `Resources`"))
    }

    /// Refuses a parameter, given at some line of `document`, that the template does not have.
    fn check_parameters<'a>(
        &self,
        document: &Document,
        mut given: impl Iterator<Item = (&'a String, u64)>,
    ) -> Rendered<()> {
        let unknown = given.find(|(name, _)| !self.declares(name) && self.transform.is_none());
        let Some((name, line)) = unknown else { return Ok(()) };
        let declared = self.parameters.iter().flatten().map(|(name, _)| name.as_str());
        Err(document.mistake(
            line,
            format!("the template has no parameter `{name}`; {}", suggest(name, declared)),
        ))
    }

    pub fn declares(&self, parameter: &str) -> bool {
        self.parameters.as_ref().is_some_and(|declared| declared.contains_key(parameter))
    }
}

impl Renderer<'_> {
    fn stack(&mut self, stack: &Stack, spec: &StepDefinition) -> Rendered<Work> {
        let options = stack.options();
        let name = self.name(&stack.name)?;
        let address = Address::new(kind::STACK, &Place::Region(self.region(options.region)?), name);
        let mut work = self.stack_work(address, options, &stack.name)?;
        let file = stack.parameters_file.as_ref().map(|at| self.parameters_file(at, &mut work));
        let file = file.transpose()?;
        // Without the parameters that a command is yet to produce, the template cannot be checked.
        let complete = file.as_ref().is_none_or(Option::is_some);
        if let Some(path) = self.input(&stack.template)? {
            let template = self.read(&path, &stack.template)?;
            let outline = Outline::of(&template)?;
            refuse_local_paths(&template)?;
            work.declared = Declarations::parse(&template.text).summary();
            let own = options.parameters.iter().map(|(name, it)| (name, it.line));
            outline.check_parameters(&self.blueprint.document, own)?;
            if let Some((document, given)) = file.flatten() {
                let names = given.parameters.iter().map(|(name, it)| (name, it.line));
                outline.check_parameters(&document, names)?;
            }
            if complete {
                self.attach(&mut work, template, &outline, options, &stack.template)?;
            }
        }
        Ok(Work::Stack(Arc::new(StackWork { reviewed: !spec.approvers.is_empty(), ..work })))
    }

    /// Adds what the file gives and the run file does not. Returns `None` if it is not there yet.
    fn parameters_file(
        &mut self,
        at: &Text,
        work: &mut StackWork,
    ) -> Rendered<Option<(Document, Given)>> {
        let Some(path) = self.input(at)? else { return Ok(None) };
        let document = self.read(&path, at)?;
        let given = Given::read(&document)?;
        refuse_marks(&document, &given.tags)?;
        for (all, more) in
            [(&mut work.parameters, &given.parameters), (&mut work.tags, &given.tags)]
        {
            for (name, text) in more {
                all.entry(name.clone()).or_insert_with(|| text.value.clone());
            }
        }
        work.policy.clone_from(&given.stack_policy);
        Ok(Some((document, given)))
    }

    /// Renders all of a stack's work except its template, which [`attach`](Self::attach) adds.
    pub(super) fn stack_work(
        &mut self,
        address: Address,
        options: StackOptions,
        at: &Text,
    ) -> Rendered<StackWork> {
        let name = &address.name;
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if !plain
            || !name.starts_with(|first: char| first.is_ascii_alphabetic())
            || name.len() > 128
        {
            return Err(self.mistake(at, format!("`{name}` is not a stack name; use up to 128 letters, digits and hyphens, starting with a letter")));
        }
        refuse_marks(&self.blueprint.document, options.tags)?;
        let capabilities = options.capabilities.unwrap_or_default();
        if let Some(wrong) =
            capabilities.iter().find(|it| !CAPABILITIES.contains(&it.value.as_str()))
        {
            return Err(self.mistake(
                wrong,
                format!(
                    "unknown capability `{}`; {}",
                    wrong.value,
                    suggest(&wrong.value, CAPABILITIES)
                ),
            ));
        }
        let paths = self.list(options.ssm_paths, Use::Name)?;
        if let Some(index) = paths
            .iter()
            .position(|path| !path.starts_with('/') || path.trim_matches('/').is_empty())
        {
            return Err(self.mistake(
                &options.ssm_paths[index],
                "an SSM path starts with `/` and names at least one level",
            ));
        }
        let execution_role = self.optional(options.role)?;
        let paths = (!paths.is_empty()).then(|| SSM_PATHS.is(paths.iter().map(String::as_str)));
        Ok(StackWork {
            address,
            output_prefix: String::new(),
            after: Vec::new(),
            template: Template::Inline(String::new()),
            template_digest: String::new(),
            parameters: self.parameters(options.parameters)?,
            tags: self.map(options.tags, Use::Name)?,
            capabilities: self.list(capabilities, Use::Name)?,
            facts: evidence(
                paths
                    .into_iter()
                    .chain(execution_role.as_deref().map(|role| fact::USES.is([role]))),
            ),
            execution_role,
            notification_arns: Vec::new(),
            no_echo: Vec::new(),
            policy: None,
            declared: Declared::default(),
            reviewed: false,
        })
    }

    /// Gives `work` its template, unless that is already published.
    pub(super) fn attach(
        &mut self,
        work: &mut StackWork,
        template: Document,
        outline: &Outline,
        options: StackOptions,
        at: &Text,
    ) -> Rendered<()> {
        let mut declared = outline.parameters.iter().flatten();
        if let Some((name, _)) = declared
            .find(|(name, it)| !it.contains_key("Default") && !work.parameters.contains_key(*name))
        {
            return Err(self.mistake(
                at,
                format!(
                    "{} needs the parameter {name}; give it under `parameters`",
                    template.path.display()
                ),
            ));
        }
        let is_set = |flag: &serde_json::Value| {
            flag == true || flag.as_str().is_some_and(|it| it.eq_ignore_ascii_case("true"))
        };
        let declared = outline.parameters.iter().flatten();
        let hidden = declared.filter(|(_, it)| it.get("NoEcho").is_some_and(is_set));
        work.no_echo = hidden.map(|(name, _)| name.clone()).collect();
        self.guard_no_echo(work, options.parameters)?;
        let text = as_sent(&template.text);
        let bytes = text.len();
        work.template_digest = template.digest;
        work.template = match (self.optional(options.template_bucket)?, &work.template) {
            _ if bytes <= MAX_INLINE_BYTES => Template::Inline(text),
            _ if bytes > MAX_TEMPLATE_BYTES => {
                return Err(self.mistake(
                    at,
                    format!(
                        "the template has {bytes} bytes, and CloudFormation takes 1 MB; split it"
                    ),
                ));
            }
            (_, Template::Published(_)) => return Ok(()),
            (Some(bucket), _) => {
                let run = self.attempt.map_or("", |attempt| &attempt.marks.run);
                let name = format!(
                    "{bucket}/quittance/{run}/{}-{}.template",
                    work.address.name,
                    digest(&text)
                );
                Template::Staged(Creation {
                    address: Address::new(STAGED_TEMPLATE, &work.address.place, name),
                    body: Arc::new(text.into()),
                    facts: evidence([fact::USES.is([bucket.as_str()])]),
                })
            }
            (None, _) => {
                let fix = "name a bucket in the stack's region with `template_bucket`";
                return Err(self.mistake(at, format!("the template has {bytes} bytes, over the {MAX_INLINE_BYTES} that can be sent inline; {fix}")));
            }
        };
        Ok(())
    }
}

fn refuse_marks(document: &Document, tags: &Texts) -> Rendered<()> {
    match tags.iter().find(|(key, _)| Marks::TAGS.contains(&key.as_str())) {
        Some((mark, at)) => {
            Err(document
                .mistake(at.line, format!("the tag {mark} is the run's own mark; remove it")))
        }
        None => Ok(()),
    }
}

/// Returns the template as it is written, but without carriage returns at line ends or empty
/// documents at its end. Editors add those, and CloudFormation would count or refuse them.
fn as_sent(template: &str) -> String {
    let mut text = template.replace("\r\n", "\n");
    let is_empty = |document: &str| {
        document.lines().all(|line| line.trim().is_empty() || line.trim().starts_with('#'))
    };
    while let Some((document, _)) = text.rsplit_once("\n---").filter(|(_, next)| is_empty(next)) {
        text.truncate(document.len() + 1);
    }
    text
}
