//! `who` shows which run and step held something, and from when to when.

use std::io::Write;

use quittance_ledger::{Time, salvage_id};
use serde::Serialize;

use super::fail_on;
use crate::archive::visit_file;
use crate::index::Names;
use crate::text::{json, or_empty, printable, table};
use crate::{Archive, Error, ResourceStatus, Standing, State, replay};

#[derive(Serialize)]
struct Holding {
    run: String,
    #[serde(flatten)]
    resource: ResourceStatus,
    from: Time,
    /// `None` while the resource is still there.
    until: Option<Time>,
    /// The attempt of its step that brought it about or took it over.
    attempt: u32,
    /// In an environment, the last revision that had it.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_revision: Option<u32>,
    /// The run's expiry, while the run holds it.
    expires: Option<Time>,
}

const HEADINGS: [&str; 11] = [
    "RUN",
    "STEP",
    "KIND",
    "NAME",
    "STATE",
    "FROM",
    "UNTIL",
    "IDENTITY",
    "ATTEMPT",
    "REVISIONS",
    "EXPIRES",
];

impl Holding {
    fn row(self) -> [String; 11] {
        let Self { run, resource, from, until, attempt, last_revision, expires } = self;
        let revisions =
            resource.revision.zip(last_revision).map(|(first, last)| match first == last {
                true => first.to_string(),
                false => format!("{first}-{last}"),
            });
        let (state, from, until) = (resource.state.to_string(), from.to_string(), or_empty(until));
        let (attempt, expires) = (or_empty(Some(attempt).filter(|it| *it > 0)), or_empty(expires));
        [
            run,
            resource.step,
            resource.kind,
            resource.name,
            state,
            from,
            until,
            or_empty(resource.identity),
            attempt,
            or_empty(revisions),
            expires,
        ]
    }
}

pub fn run(archive: &Archive, name: &str, as_json: bool, out: &mut dyn Write) -> Result<(), Error> {
    let (mut holdings, mut unreadable) = (Vec::new(), Vec::new());
    let root = archive.folder.root();
    if root.is_file() {
        holdings.extend(holdings_in(&visit_file(root, |_, _| {})?.state, name));
    } else if !root.is_dir() {
        return Err(Error::input(root, "there is no ledger here; `--ledger` picks the folder"));
    } else {
        for (run, names) in archive.extracts::<Names>()? {
            match names
                .and_then(|names| names.may_hold(name).then(|| fold(archive, &run)).transpose())
            {
                Ok(state) => {
                    holdings.extend(state.iter().flat_map(|state| holdings_in(state, name)))
                }
                Err(_) if archive.folder.journal_path(&salvage_id(&run)).exists() => {}
                Err(error) => unreadable.push(error),
            }
        }
    }
    holdings.sort_by(|left, right| (left.from, &left.run).cmp(&(right.from, &right.run)));
    if as_json {
        json(out, &holdings)?;
    } else if holdings.is_empty() {
        writeln!(out, "no run in this ledger held {}", printable(name))?;
    } else {
        let rows = std::iter::once(HEADINGS.map(String::from));
        table(out, &Vec::from_iter(rows.chain(holdings.into_iter().map(Holding::row))))?;
    }
    fail_on(unreadable)
}

/// Folds a journal without the register, since reading that would take longer than the whole query.
/// Checking one against the other is left to `verify`.
fn fold(archive: &Archive, run: &str) -> Result<State, Error> {
    let path = archive.folder.journal_path(run);
    let file = std::fs::File::open(&path).map_err(|error| Error::broken(&path, error))?;
    Ok(replay(&path, file, None, |_, _| {})?.state)
}

fn holdings_in(state: &State, name: &str) -> Vec<Holding> {
    let named = state.resources.iter().filter(|resource| resource.names().any(|it| it == name));
    named
        .map(|resource| {
            let gone = matches!(resource.standing, Standing::Absent | Standing::Released);
            let end = resource.settled.filter(|_| gone);
            let last_revision = end.map_or(state.revision(), |end| state.revision_at(end));
            Holding {
                run: state.opening.run.clone(),
                resource: ResourceStatus::of(state, resource),
                from: resource.recorded.at,
                until: end.map(|stamp| stamp.at),
                attempt: resource.attempt,
                last_revision: state.environment.as_ref().map(|_| last_revision),
                expires: state.opening.policy.expires.filter(|_| !resource.standing.is_settled()),
            }
        })
        .collect()
}
