//! The sign-off report. It follows from the journal alone, so its bytes never vary.

mod model;
mod public;

use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Value, escape_formatter};

use crate::{Archive, Error, printable};

/// A report can be rendered in each of these forms.
// Each variant sets `help = None`, or clap would add its doc comment to `--help`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    /// Markdown suits a pull request or a job's summary.
    #[value(help = None)]
    Md,
    /// HTML gives one self-contained page with a timeline.
    #[value(help = None)]
    Html,
    /// JSON gives the model from which the other forms are rendered.
    #[value(help = None)]
    Json,
    /// JUnit XML lets a CI system show the run as test results.
    #[value(help = None)]
    Junit,
}

impl Format {
    pub(crate) fn from_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "html" => Some(Self::Html),
            "json" => Some(Self::Json),
            "xml" => Some(Self::Junit),
            _ => None,
        }
    }
}

/// Renders the report of `run`. A `public` one has no account ids, ARNs or endpoints.
pub fn report(archive: &Archive, run: &str, format: Format, public: bool) -> Result<String, Error> {
    let mut gathered = model::Gathered::default();
    let state = archive.visit(run, |record, state| gathered.follow(record, state))?.state;
    let mut model = gathered.into_model(&state);
    if public {
        public::scrub(&mut model, &state);
    }
    let (name, template) = match format {
        Format::Json => return Ok(format!("{model:#}\n")),
        Format::Md => ("report.md", include_str!("templates/report.md")),
        Format::Html => ("report.html", include_str!("templates/report.html")),
        Format::Junit => ("junit.xml", include_str!("templates/junit.xml")),
    };
    let rendered =
        engine().and_then(|engine| engine.render_named_str(name, template, Serde(&model)));
    Ok(rendered.map_err(std::io::Error::other)?)
}

/// Builds an engine that escapes every value for the sort of file that it lands in.
fn engine() -> Result<Environment<'static>, minijinja::Error> {
    let mut engine = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    engine.set_syntax(
        syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?,
    );
    engine.set_formatter(|out, state, value| {
        let text = if value.is_none() { String::new() } else { value.to_string() };
        let text = printable(&text);
        match state.auto_escape() {
            AutoEscape::None => Ok(out.write_str(&markdown(&text))?),
            _ => escape_formatter(out, state, &Value::from(text.into_owned())),
        }
    });
    Ok(engine)
}

fn markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if "\\`*_[]<>|&~#!$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    // These are escaped too, because Markdown would turn a bare address into a link.
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}
