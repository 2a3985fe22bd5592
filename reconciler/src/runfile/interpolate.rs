//! Fills in `${{ … }}` in parsed strings. What it inserts is never searched for references.

pub const OPEN: &str = "${{";

/// The expression between `${{` and `}}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference<'a> {
    /// `run.id`.
    RunId,
    /// `step.labels`: the marks of the step's attempt, as Kubernetes labels.
    Labels,
    /// `vars.NAME`.
    Var(&'a str),
    /// `secrets.NAME`: an environment variable, whose value is then masked.
    Secret(&'a str),
    /// `steps.STEP.outputs.NAME` or `steps.STEP.stacks.STACK.outputs.NAME`.
    Output {
        /// `STEP`.
        step: &'a str,
        /// `STACK`, for a `cdk` step.
        stack: Option<&'a str>,
        /// `NAME`.
        name: &'a str,
    },
}

impl<'a> Reference<'a> {
    fn parse(expression: &'a str) -> Option<Self> {
        Some(match expression.split_once('.').filter(|(_, rest)| !rest.is_empty())? {
            ("run", "id") => Self::RunId,
            ("step", "labels") => Self::Labels,
            ("vars", name) => Self::Var(name),
            ("secrets", name) => Self::Secret(name),
            ("steps", path) => match path.split_once('.')? {
                (step, path) if path.starts_with("stacks.") => {
                    let (stack, name) = path["stacks.".len()..].split_once(".outputs.")?;
                    Self::Output { step, stack: Some(stack), name }
                }
                (step, path) => {
                    Self::Output { step, stack: None, name: path.strip_prefix("outputs.")? }
                }
            },
            _ => return None,
        })
    }
}

/// A reference that cannot be filled in.
#[derive(Debug, PartialEq, Eq)]
pub struct Unfilled {
    /// The reference as written.
    pub reference: String,
    /// Why it has no value, and what the user can do.
    pub why: String,
}

/// Replaces each reference in `text` by what `resolve` gives. `$${{` stands for `${{`.
pub fn interpolate(
    mut text: &str,
    mut resolve: impl FnMut(Reference) -> Result<String, String>,
) -> Result<String, Unfilled> {
    let mut filled = String::new();
    while let Some((before, after)) = text.split_once(OPEN) {
        if let Some(before) = before.strip_suffix('$') {
            filled.extend([before, OPEN]);
            text = after;
            continue;
        }
        let Some((expression, rest)) = after.split_once("}}") else {
            return Err(Unfilled {
                reference: OPEN.into(),
                why: "it has no closing `}}`; write `$${{` for the text itself".into(),
            });
        };
        let unknown = "the references are run.id, vars.X, secrets.X, step.labels and steps.ID.outputs.X; write `$${{` for the text itself";
        let value = Reference::parse(expression.trim())
            .ok_or_else(|| unknown.to_owned())
            .and_then(&mut resolve);
        let value =
            value.map_err(|why| Unfilled { reference: format!("{OPEN}{expression}}}}}"), why })?;
        filled.extend([before, &value]);
        text = rest;
    }
    Ok(filled + text)
}
