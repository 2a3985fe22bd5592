//! Fills in references. A trial, with stand-ins for outputs, finds mistakes before any change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use quittance_ledger::{Address, AwsScope, Evidence};
use quittance_planner::world::Attempt;
use quittance_planner::world::masks::is_masked;
use serde_json::Value;

use super::Blueprint;
use super::files::{Document, Mistake, suggest, tidy};
use super::interpolate::{OPEN, Reference, Unfilled, interpolate};
use super::limits::Size;
use super::schema::{Text, Texts};
use super::secrets::undeclared_advice;
use crate::cloud::Marks;
pub use crate::cloud::UNKNOWN;

/// A name ends up in the ledger or a listing, so it may not hold a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Name,
    Value,
}

/// What a step was found to use while it was rendered.
#[derive(Default)]
pub struct Touched {
    pub steps: BTreeSet<usize>,
    /// Each secret, paired with each file that asks for it.
    pub secrets: BTreeSet<(String, PathBuf)>,
    /// Notes for the user on how the step's files were interpreted.
    pub notes: Vec<String>,
    /// Mistakes that keep a run or a revision from starting, and do not stop one under way.
    pub objections: Vec<Mistake>,
    /// All that has been read and filled in, from the run's first step on.
    pub size: Size,
    pub vars: BTreeSet<String>,
    pub labels: bool,
    pub inputs: Evidence,
    /// The `produces` paths that the step reads from.
    pub produced: BTreeSet<PathBuf>,
    /// The bootstrap stacks that the step needs, each with its minimum version.
    pub bootstraps: BTreeMap<Address, u64>,
}

pub struct Renderer<'a> {
    pub(super) blueprint: &'a Blueprint,
    pub(super) aws: Option<&'a AwsScope>,
    /// `None` in a trial.
    pub(super) attempt: Option<&'a Attempt>,
    pub(super) touched: Touched,
    /// The file whose references are being filled in.
    pub(super) file: PathBuf,
}

pub(super) type Rendered<T> = Result<T, Mistake>;

impl Renderer<'_> {
    pub(super) fn mistake(&self, at: &Text, what: impl std::fmt::Display) -> Mistake {
        self.blueprint.document.mistake(at.line, what)
    }

    pub(super) fn fill(&mut self, text: &str, purpose: Use) -> Result<String, Unfilled> {
        interpolate(text, |reference| {
            if purpose == Use::Name && matches!(reference, Reference::Secret(_)) {
                return Err(
                    "a secret cannot go in a name, tag, label or path, since anyone can list those"
                        .into(),
                );
            }
            let value = self.resolve(reference)?;
            self.touched.size.spend(Size::of_text(value.len())).map(|()| value)
        })
    }

    pub(super) fn resolve(&mut self, reference: Reference) -> Result<String, String> {
        let blueprint = self.blueprint;
        match reference {
            Reference::RunId => Ok(blueprint.run.clone()),
            Reference::Labels => {
                self.touched.labels = true;
                match self.attempt {
                    None => Ok(UNKNOWN.into()),
                    Some(attempt) if attempt.marks.claim.is_empty() => {
                        Err("a produced file cannot use it".into())
                    }
                    Some(attempt) => Ok(attempt.marks.joined(Marks::LABELS)),
                }
            }
            Reference::Var(name) => {
                self.touched.vars.insert(name.into());
                let known = blueprint.vars.keys().map(String::as_str);
                let missing = || {
                    format!(
                        "give it under `vars`, or with `--var {name}=VALUE`; {}",
                        suggest(name, known)
                    )
                };
                blueprint.vars.get(name).cloned().ok_or_else(missing)
            }
            Reference::Secret(name)
                if self.attempt.is_some() && !blueprint.secret_names.contains(name) =>
            {
                Err("a produced file can only use secrets that the run file names too".into())
            }
            Reference::Secret(name) => {
                self.touched.secrets.insert((name.into(), self.file.clone()));
                blueprint.secrets.learn_from_environment(name).ok_or_else(|| {
                    let is_named = self.file == blueprint.document.path
                        || blueprint.document.text.contains(name);
                    if is_named {
                        format!("set the environment variable {name}")
                    } else {
                        undeclared_advice(name)
                    }
                })
            }
            Reference::Output { step, stack, name } => {
                let ids = blueprint.file.steps.iter().map(|step| step.id.value.as_str());
                let index = ids.clone().position(|id| id == step);
                let index = index
                    .ok_or_else(|| format!("there is no step `{step}`; {}", suggest(step, ids)))?;
                self.touched.steps.insert(index);
                let name = stack.map_or(name.into(), |stack| format!("{stack}/{name}"));
                let Some(attempt) = self.attempt else {
                    let mut kinds = blueprint.file.steps[index].kinds();
                    return kinds
                        .try_for_each(|it| it.check_output(blueprint, &name))
                        .map(|()| UNKNOWN.into());
                };
                let outputs = attempt
                    .outputs
                    .get(step)
                    .ok_or_else(|| format!("step {step} has not passed; add it to `needs`"))?;
                let missing = || {
                    format!(
                        "step {step} has no such output; {}",
                        suggest(&name, outputs.keys().map(String::as_str))
                    )
                };
                let value = blueprint.secrets.unmask(outputs.get(&name).ok_or_else(missing)?);
                // A `once` step's output outlives the revision that had its secret.
                match attempt.revisable && is_masked(&value) {
                    true => Err(format!(
                        "the output holds a secret that is not set: {}",
                        blueprint.secrets.mask(&value)
                    )),
                    false => Ok(value),
                }
            }
        }
    }

    pub(super) fn text(&mut self, text: &Text, purpose: Use) -> Rendered<String> {
        self.fill(&text.value, purpose)
            .map_err(|it| unfilled(&self.blueprint.document, text.line, it))
    }

    /// Renders a name. An empty one would select a default, which an unset variable must not do.
    pub(super) fn name(&mut self, text: &Text) -> Rendered<String> {
        let name = self.text(text, Use::Name)?;
        if name.trim().is_empty() {
            let what = format!("`{}` is empty; give it a value, or leave the key out", text.value);
            self.object_to(self.mistake(text, what))?;
        }
        Ok(name)
    }

    /// Fails for a mistake that only shows now, in an output or a produced file. Any other is
    /// recorded as an objection to starting a run.
    pub(super) fn object_to(&mut self, mistake: Mistake) -> Rendered<()> {
        if self.attempt.is_some() && !self.blueprint.objections.contains(&mistake) {
            return Err(mistake);
        }
        self.touched.objections.push(mistake);
        Ok(())
    }

    pub(super) fn optional(&mut self, text: Option<&Text>) -> Rendered<Option<String>> {
        text.map(|text| self.name(text)).transpose()
    }

    pub(super) fn list(&mut self, texts: &[Text], purpose: Use) -> Rendered<Vec<String>> {
        texts.iter().map(|text| self.text(text, purpose)).collect()
    }

    pub(super) fn map(&mut self, texts: &Texts, purpose: Use) -> Rendered<Evidence> {
        texts.iter().map(|(name, text)| Ok((name.clone(), self.text(text, purpose)?))).collect()
    }

    /// Fills in every string within `value`. Names and labels at any depth count as [`Use::Name`].
    pub(super) fn tree(
        &mut self,
        value: &mut Value,
        parent: &str,
        purpose: Use,
    ) -> Result<(), Unfilled> {
        match value {
            Value::String(text) if text.contains(OPEN) => *text = self.fill(text, purpose)?,
            Value::Array(items) => {
                items.iter_mut().try_for_each(|item| self.tree(item, parent, purpose))?
            }
            Value::Object(fields) => fields.iter_mut().try_for_each(|(key, field)| {
                let named = matches!(
                    (parent, key.as_str()),
                    ("", "kind" | "apiVersion")
                        | ("metadata", "name" | "generateName" | "namespace" | "labels")
                );
                self.tree(field, key, if named { Use::Name } else { purpose })
            })?,
            // YAML's `1.0` and `1e3` are whole numbers.
            Value::Number(number) => match number
                .as_f64()
                .filter(|it| number.is_f64() && it.fract() == 0.0 && it.abs() < 1e15)
            {
                Some(whole) => *number = (whole as i64).into(),
                None => return Ok(()),
            },
            _ => {}
        }
        Ok(())
    }

    pub(super) fn region(&mut self, text: Option<&Text>) -> Rendered<String> {
        let regions = self.aws.map_or(&[][..], |aws| &aws.regions);
        match (text, self.optional(text)?) {
            (Some(text), Some(region)) if !regions.contains(&region) && region != UNKNOWN => {
                Err(self.mistake(
                    text,
                    format!("the region {region} is not pinned; add it to `aws.regions`"),
                ))
            }
            (_, region) => Ok(region.or(regions.first().cloned()).unwrap_or(UNKNOWN.into())),
        }
    }

    /// Renders a path relative to the run file's folder.
    /// Returns `None` in a trial if a command has yet to produce it.
    pub(super) fn input(&mut self, text: &Text) -> Rendered<Option<PathBuf>> {
        let path = tidy(self.name(text)?);
        if path.to_string_lossy().contains(UNKNOWN) {
            return Err(self.mistake(
                text,
                "a path cannot come from an output; name it under the command's `produces`",
            ));
        }
        let overlaps = |(_, produced): &&(usize, PathBuf)| {
            path.starts_with(produced) || produced.starts_with(&path)
        };
        let producers: Vec<_> = self.blueprint.produced.iter().filter(overlaps).collect();
        self.touched.steps.extend(producers.iter().map(|(step, _)| step));
        self.touched.produced.extend(producers.iter().map(|(_, path)| path.clone()));
        Ok((producers.is_empty() || self.attempt.is_some()).then_some(path))
    }

    pub(super) fn read(&mut self, path: &Path, at: &Text) -> Rendered<Document> {
        let document = Document::read(&self.blueprint.folder.join(path))
            .map_err(|why| self.mistake(at, why))?;
        self.touched
            .size
            .spend(Size::of_text(document.text.len()))
            .map_err(|why| self.mistake(at, why))?;
        self.touched.inputs.insert(path.to_string_lossy().into(), document.digest.clone());
        Ok(document)
    }
}

pub(super) fn unfilled(
    document: &Document,
    from_line: u64,
    Unfilled { reference, why }: Unfilled,
) -> Mistake {
    document.mistake(document.line_of(&reference, from_line), format!("`{reference}`: {why}"))
}
