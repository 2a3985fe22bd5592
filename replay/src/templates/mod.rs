//! Renders the report, the list and the workpaper, with every value escaped.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Value, escape_formatter};
use serde::Serialize;

use crate::{Error, printable};

const TEMPLATES: [(&str, &str); 6] = [
    ("junit.xml", include_str!("junit.xml")),
    ("list.html", include_str!("list.html")),
    ("page.html", include_str!("page.html")),
    ("report.html", include_str!("report.html")),
    ("report.md", include_str!("report.md")),
    ("workpaper.html", include_str!("workpaper.html")),
];

pub fn render(name: &str, model: &impl Serialize) -> Result<String, Error> {
    static ENGINE: LazyLock<Environment> = LazyLock::new(|| engine().expect("it is constant"));
    let rendered = ENGINE.get_template(name).and_then(|it| it.render(Serde(model)));
    Ok(rendered.map_err(std::io::Error::other)?)
}

/// Builds an engine that escapes every value for the sort of file that it lands in.
fn engine() -> Result<Environment<'static>, minijinja::Error> {
    let mut engine = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    engine.set_syntax(
        syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?,
    );
    engine.set_loader(|name| {
        Ok(TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, text)| text.to_string()))
    });
    // The model only calls an address a link if none of its characters means anything in Markdown.
    engine.add_filter("link", |address: String| Value::from_safe_string(format!("<{address}>")));
    // An indented block of Markdown shows its lines as they are, so escapes would show too.
    engine.add_filter("code", |line: String| Value::from_safe_string(printable(&line).into()));
    engine.set_formatter(|out, state, value| {
        // Only our own macros and filters make such a value.
        if value.is_safe() {
            return escape_formatter(out, state, value);
        }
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
    // Markdown would also turn a bare address into a link.
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}
