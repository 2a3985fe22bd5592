//! Takes out of a report what would tell an outsider where the run took place.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::State;

/// Fields that are removed whole, because no pattern could find every endpoint in them.
const FREE_TEXT: [&str; 11] = [
    "account", "ci_job", "ci_link", "details", "evidence", "host", "identity", "log_end", "reason",
    "saw", "vars",
];

static LOCATORS: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r#"arn:[^\s"']*"#,
        r#"[a-z][a-z0-9+]*://[^\s"']*"#,
        r"\b([a-z0-9-]+\.)+(com|net|org|io|cn|dev|aws|cloud|internal|local)\b(:\d+)?",
        r"\b\d{1,3}(\.\d{1,3}){3}\b(:\d+)?",
        r"\b\d{12}\b",
    ];
    Regex::new(&patterns.join("|")).expect("the patterns are constant")
});

pub fn scrub(model: &mut Value, state: &State) {
    let account = state.opening.scope.aws.as_ref().map(|aws| aws.account.as_str());
    let hosts =
        model["writers"].as_array().into_iter().flatten().filter_map(|it| it["host"].as_str());
    let hosts: Vec<_> = hosts.map(|host| format!("host {host}")).collect();
    let literals: Vec<_> = account.into_iter().chain(hosts.iter().map(String::as_str)).collect();
    scrub_value(model, &literals);
}

fn scrub_value(value: &mut Value, literals: &[&str]) {
    match value {
        Value::String(text) => {
            let scrubbed = LOCATORS.replace_all(text, "(withheld)").into_owned();
            *text =
                literals.iter().fold(scrubbed, |text, literal| text.replace(literal, "(withheld)"));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| scrub_value(item, literals)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match name.as_str() {
                    name if FREE_TEXT.contains(&name) => *field = Value::Null,
                    // Paths can hold account ids too, as in a CDK stage's name.
                    "inputs" => *field = Value::Null,
                    // A kind is left alone, because its API group would be mistaken for a host
                    // name.
                    "kind" => {}
                    _ => scrub_value(field, literals),
                }
            }
        }
        _ => {}
    }
}
