//! `stack` steps, and the options that `cdk` steps share with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use quittance_ledger::{Address, Evidence, Place, digest, evidence, kind};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::files::{Dialect, Document, suggest};
use super::packaging::refuse_local_paths;
use super::render::{Rendered, Renderer, Use};
use super::schema::{Stack, StackOptions, Text};
use crate::cloud::{Marks, ObjectWork, StackWork, Template, Work, fact};

pub const MAX_INLINE_BYTES: usize = 51_200;
const MAX_TEMPLATE_BYTES: usize = 1 << 20;
pub const CAPABILITIES: [&str; 3] =
    ["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"];

/// As much of a template as can be checked here.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Outline {
    pub parameters: Option<BTreeMap<String, BTreeMap<String, IgnoredAny>>>,
    pub outputs: Option<BTreeMap<String, IgnoredAny>>,
    /// A macro can add parameters and outputs.
    pub transform: Option<IgnoredAny>,
    resources: serde_json::Value,
}

impl Outline {
    pub fn of(template: &Document) -> Rendered<Self> {
        let outline = template.parse(Dialect::Template)?.into_iter().next();
        outline.ok_or_else(|| template.mistake(1, "the template is empty; it needs `Resources`"))
    }

    /// The logical ids, unless a macro or a nested stack can add others.
    fn all_members(&self) -> Option<Vec<&str>> {
        let resources = self.resources.as_object().filter(|_| self.transform.is_none())?;
        let nests = resources.values().any(|it| it["Type"] == kind::STACK);
        (!nests).then(|| resources.keys().map(String::as_str).collect())
    }

    pub fn declares(&self, parameter: &str) -> bool {
        self.parameters.as_ref().is_some_and(|declared| declared.contains_key(parameter))
    }
}

impl Renderer<'_> {
    pub(super) fn stack(&mut self, stack: &Stack) -> Rendered<Work> {
        let options = stack.options();
        let name = self.name(&stack.name)?;
        let address = Address::new(kind::STACK, &Place::Region(self.region(options.region)?), name);
        let mut work = self.stack_work(address, options, &stack.name)?;
        if let Some(path) = self.input(&stack.template)? {
            let template = self.read(&path, &stack.template)?;
            let outline = Outline::of(&template)?;
            refuse_local_paths(&template)?;
            if let Some(members) = outline.all_members() {
                // An earlier template may have had it, so this is no reason to refuse.
                let unmatched = options.keep.iter().filter(|it| !members.contains(&&*it.value));
                self.touched.notes.extend(unmatched.map(|Text { value, .. }| {
                    let choices = suggest(value, members.iter().copied());
                    format!("`keep` names {value}, which is not in the template; {choices}")
                }));
            }
            let unknown = options.parameters.iter().find(|(name, _)| !outline.declares(name));
            if let Some((name, at)) = unknown.filter(|_| outline.transform.is_none()) {
                let declared = outline.parameters.iter().flatten().map(|(name, _)| name.as_str());
                return Err(self.mistake(
                    at,
                    format!("the template has no parameter `{name}`; {}", suggest(name, declared)),
                ));
            }
            self.attach(&mut work, template, &outline, options, &stack.template)?;
        }
        Ok(Work::Stacks {
            stacks: vec![Arc::new(work)],
            publish: None,
            assets: Vec::new(),
            pins: Evidence::new(),
        })
    }

    /// All but the template.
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
        if let Some((mark, at)) =
            options.tags.iter().find(|(key, _)| Marks::TAGS.contains(&key.as_str()))
        {
            return Err(
                self.mistake(at, format!("the tag {mark} is the run's own mark; remove it"))
            );
        }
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
        let paths = (!paths.is_empty()).then(|| (fact::SSM_PATHS, paths.join("\n")));
        Ok(StackWork {
            address,
            output_prefix: String::new(),
            after: Vec::new(),
            template: Template::Inline(String::new()),
            template_digest: String::new(),
            parameters: self.map(options.parameters, Use::Value)?,
            tags: self.map(options.tags, Use::Name)?,
            capabilities: self.list(capabilities, Use::Name)?,
            facts: evidence(
                paths.into_iter().chain(execution_role.clone().map(|role| (fact::USES, role))),
            ),
            execution_role,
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
                Template::Staged(ObjectWork {
                    address: Address::new("AWS::S3::Object", &work.address.place, name),
                    body: Arc::new(text.into()),
                    facts: evidence([(fact::USES, bucket)]),
                    source: self.blueprint.document.at(at.line),
                    turn: Default::default(),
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

/// The template as it is written, without what an editor adds and CloudFormation would count or refuse.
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
