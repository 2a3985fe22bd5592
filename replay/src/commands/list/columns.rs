//! The runs of `list`, as rows of text.

use std::time::Duration;

use quittance_ledger::Time;

use super::Row;
use crate::text::{or_empty, with_key};

/// The columns that say what is leaking, and whose it is.
pub(super) fn brief(rows: &[Row], now: Time) -> Vec<[String; 10]> {
    let headings = [
        "RUN",
        "NAME",
        "ATTENTION",
        "STATE",
        "OWNED",
        "AGE",
        "EXPIRES",
        "NOT_SEEN",
        "ACTOR",
        "LINK",
    ];
    let cells = |row: &Row| {
        [
            row.run.run.clone(),
            row.run.name.clone(),
            or_empty(row.attention),
            state(row),
            row.owned.to_string(),
            roughly(now.since(row.run.opened)),
            expiry(row, now),
            not_seen(row),
            row.owner.actor.clone(),
            or_empty(row.owner.link.as_ref()),
        ]
    };
    std::iter::once(headings.map(String::from)).chain(rows.iter().map(cells)).collect()
}

pub(super) fn all(rows: &[Row], heading: fn(&str) -> String) -> Vec<[String; 17]> {
    let headings = [
        "run",
        "name",
        "state",
        "outcome",
        "verdict",
        "opened",
        "due",
        "commit",
        "approvals",
        "exceptions",
        "who",
        "expires",
        "not_seen",
        "owned",
        "attention",
        "actor",
        "link",
    ];
    let now = Time::now();
    let cells = |row: &Row| {
        let run = &row.run;
        let approvals = run.approvals.iter().enumerate();
        let approvals = approvals.map(|(at, name)| match row.approval_keys.get(at) {
            None => format!("{name} (key not in this copy)"),
            key => with_key(name, key),
        });
        [
            run.run.clone(),
            run.name.clone(),
            run.state.to_string(),
            or_empty(run.outcome),
            or_empty(run.verdict),
            run.opened.to_string(),
            or_empty(row.is_due(now).then_some("due")),
            run.commit.clone(),
            Vec::from_iter(approvals).join("; "),
            run.exceptions.to_string(),
            run.who.clone(),
            or_empty(row.expires()),
            not_seen(row),
            row.owned.to_string(),
            or_empty(row.attention),
            row.owner.actor.clone(),
            or_empty(row.owner.link.as_ref()),
        ]
    };
    std::iter::once(headings.map(heading)).chain(rows.iter().map(cells)).collect()
}

pub(super) fn state(Row { run, is_a_scan, .. }: &Row) -> String {
    let words = match is_a_scan {
        true => [Some("account scan".into()), None],
        false => [Some(run.state.to_string()), run.outcome.map(|it| it.to_string())],
    };
    Vec::from_iter(words.into_iter().flatten().chain(run.verdict.map(|it| it.to_string())))
        .join(", ")
}

pub(super) fn expiry(row: &Row, now: Time) -> String {
    match row.expires() {
        Some(expires) if expires > now => format!("in {}", roughly(expires.since(now))),
        Some(expires) => format!("{} ago", roughly(now.since(expires))),
        None => or_empty(row.is_open().then_some("never")),
    }
}

fn not_seen(row: &Row) -> String {
    row.not_seen.as_ref().map_or("?".into(), |lines| lines.len().to_string())
}

/// In the largest unit of which there are at least two.
pub(super) fn roughly(span: Duration) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (length, unit) =
        units.into_iter().find(|it| span.as_secs() >= 2 * it.0).unwrap_or((1, 's'));
    format!("{}{unit}", span.as_secs() / length)
}
