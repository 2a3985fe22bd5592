//! `outputs` shows what a run's steps gave, for people, scripts and later CI jobs.

use std::collections::BTreeMap;
use std::io::{Write, stderr};

use clap::{Args, ValueEnum};
use quittance_ledger::{digest, fact};

use crate::status::outputs;
use crate::text::{json, printable};
use crate::{Archive, Error};

#[derive(Args, Clone, Debug)]
pub struct Options {
    /// A run's id, an environment's name, or the path of a journal
    pub(super) run: String,
    /// Only this output. As text, its bare value
    #[arg(value_name = "STEP.NAME")]
    name: Option<String>,
    /// [default: text]
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    /// STEP_NAME=VALUE on one line, quoted where a shell needs it
    Env,
    /// The same names for $GITHUB_OUTPUT, with each value exactly as it is
    Github,
}

impl Options {
    pub fn run(&self, archive: &Archive, as_json: bool, out: &mut dyn Write) -> Result<(), Error> {
        let state = archive.load(&self.run)?.state;
        let by_step = outputs(&state);
        let mut named = BTreeMap::from_iter(by_step.iter().flat_map(|(step, outputs)| {
            outputs.iter().map(move |(name, value)| (format!("{step}.{name}"), value.as_str()))
        }));
        if state.is_torn_down() {
            note(&format!("run {} has been torn down", state.opening.run));
        }
        if let Some(name) = &self.name {
            let value = one(&named, name, &state.opening.run)?;
            named = BTreeMap::from([(name.clone(), value)]);
        }
        let bare = named.values().next().filter(|_| self.name.is_some());
        match (self.format.unwrap_or(if as_json { Format::Json } else { Format::Text }), bare) {
            (Format::Json, Some(value)) => json(out, value)?,
            (Format::Json, None) => json(out, &by_step)?,
            (Format::Text, Some(value)) => writeln!(out, "{value}")?,
            (Format::Text, None) => {
                for (name, value) in named {
                    writeln!(out, "{}", printable(&format!("{name} = {value}")))?;
                }
            }
            (format, _) => {
                for (variable, value) in variables(&named)? {
                    writeln!(out, "{}", assignment(format, &variable, value))?;
                }
            }
        }
        Ok(())
    }
}

fn note(text: &str) {
    _ = writeln!(stderr(), "note: {}", printable(text));
}

fn one<'a>(named: &BTreeMap<String, &'a str>, name: &str, run: &str) -> Result<&'a str, Error> {
    match named.get(name) {
        Some(value) if value.contains(fact::MASK_START) => {
            Err(Error::Input(format!("the output {name} holds a secret, which is not recorded")))
        }
        Some(value) => Ok(value),
        None => {
            let names = Vec::from_iter(named.keys().map(String::as_str)).join(", ");
            let has =
                if names.is_empty() { "none, since no step has passed with one" } else { &names };
            Err(Error::Input(format!("run {run} has no output {name}; it has {has}")))
        }
    }
}

/// Names each output as a variable. The case is kept, so that a step `aws` cannot set `AWS_REGION`.
fn variables<'a>(named: &BTreeMap<String, &'a str>) -> Result<Vec<(String, &'a str)>, Error> {
    let (mut taken, mut variables) = (BTreeMap::new(), Vec::new());
    for (name, value) in named {
        if value.contains(fact::MASK_START) {
            note(&format!("the output {name} holds a secret, and is left out"));
            continue;
        }
        let lead = if name.starts_with(|it: char| it.is_ascii_digit()) { "_" } else { "" };
        let variable = lead.to_owned() + &name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        // GitHub does not tell names apart by their case.
        if let Some(other) = taken.insert(variable.to_lowercase(), name) {
            return Err(Error::Input(format!(
                "the outputs {other} and {name} would both be {variable}; ask for one by its name"
            )));
        }
        variables.push((variable, *value));
    }
    Ok(variables)
}

/// A value never spans lines in the `env` form, where its second line would be another assignment.
fn assignment(format: Format, variable: &str, value: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-.,/:@%+=".contains(it);
    let escaped = |byte: u8| match is_plain(byte.into()) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    match (format, value.contains(char::is_control)) {
        (Format::Github, true) => {
            // No text contains its own digest, so the value cannot end the block.
            let end = digest(value);
            format!("{variable}<<{end}\n{value}\n{end}")
        }
        _ if format == Format::Github || value.chars().all(is_plain) => {
            format!("{variable}={value}")
        }
        (_, false) => format!("{variable}='{}'", value.replace('\'', r"'\''")),
        (_, true) => format!("{variable}=$'{}'", String::from_iter(value.bytes().map(escaped))),
    }
}
