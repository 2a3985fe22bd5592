//! `quittance types`: what the catalog knows, and the permissions that it takes.

use std::collections::{BTreeMap, BTreeSet};

use quittance_catalog::{Row, Scan};
use quittance_replay::table;
use serde::Serialize;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::output::Output;
use crate::Error;

#[derive(Serialize)]
struct Description<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    row: &'a str,
    found_by: Vec<&'a str>,
    read_by: &'a str,
    deleted_by: &'a str,
    unlinked_by: BTreeSet<&'a str>,
    emptied_by: Option<&'a str>,
    holds_data: bool,
}

fn describe(row: &Row) -> Description<'_> {
    let is_dated_or_noted =
        row.created.is_some() || matches!(row.scan, Scan::Always | Scan::Baseline);
    let has_tags = row.tags.is_some() && !row.arn.is_empty();
    let ways = [
        ("stack", true),
        ("call", quittance_catalog::can_track_creation_of(&row.kind)),
        ("mark", has_tags && is_dated_or_noted),
        ("kinds", row.can_be_listed() && !is_dated_or_noted),
    ];
    Description {
        kind: &row.kind,
        row: if row.is_checked { "checked" } else { "generated" },
        found_by: ways.iter().filter(|(_, applies)| *applies).map(|(way, _)| *way).collect(),
        read_by: &row.read.name,
        deleted_by: &row.delete.name,
        unlinked_by: row.links.iter().filter_map(|it| Some(&*it.undo.as_ref()?.name)).collect(),
        emptied_by: row.contents.as_ref().map(|it| it.remove.name.as_str()),
        holds_data: row.traits().holds_data,
    }
}

/// A policy with two statements for each service, so that a user can leave out either.
fn policy(rows: &[&Row]) -> Value {
    let mut statements = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows {
        let service = row.kind.split("::").nth(1).unwrap_or_default();
        statements.entry((service, "Read")).or_default().extend(row.actions_to_read());
        statements.entry((service, "Delete")).or_default().extend(row.actions_to_delete());
    }
    let statements = statements.iter().filter(|(_, actions)| !actions.is_empty());
    let statements = statements.map(|((service, purpose), actions)| {
        json!({"Sid": format!("{purpose}{service}"), "Effect": "Allow", "Action": actions, "Resource": "*"})
    });
    json!({"Version": "2012-10-17", "Statement": Vec::from_iter(statements)})
}

pub fn list(
    patterns: &[String],
    only_checked: bool,
    as_policy: bool,
    out: &Output,
) -> Result<u8, Error> {
    let generated =
        quittance_catalog::generated_rows().take(if only_checked { 0 } else { usize::MAX });
    let mut rows = Vec::from_iter(quittance_catalog::checked_rows().chain(generated));
    let matches = |pattern: &String, row: &Row| {
        let pattern =
            if pattern.contains(['*', '?']) { pattern.clone() } else { format!("*{pattern}*") };
        WildMatch::new_case_insensitive(&pattern).matches(&row.kind)
    };
    if let Some(idle) = patterns.iter().find(|it| !rows.iter().any(|row| matches(it, row))) {
        return Err(Error::Input(format!("no type in the catalog matches `{idle}`")));
    }
    rows.retain(|row| patterns.is_empty() || patterns.iter().any(|it| matches(it, row)));
    rows.sort_by_key(|row| &row.kind);
    if as_policy {
        return out.json(&policy(&rows));
    }
    let described = Vec::from_iter(rows.iter().map(|row| describe(row)));
    if out.is_json() {
        return out.json(&described);
    }
    let lines = described.iter().map(|it| {
        let data = if it.holds_data { "yes" } else { "" };
        [it.kind, it.row, &it.found_by.join(", "), data, it.read_by, it.deleted_by]
            .map(String::from)
    });
    let head = ["TYPE", "ROW", "FOUND BY", "DATA", "READ BY", "DELETED BY"].map(String::from);
    out.print(|stream| Ok(table(stream, &Vec::from_iter([head].into_iter().chain(lines)))?))
}
