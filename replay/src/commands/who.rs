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
    /// This is `None` while the resource is still there.
    until: Option<Time>,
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
        let mut rows = vec![
            ["RUN", "STEP", "KIND", "NAME", "STATE", "FROM", "UNTIL", "IDENTITY"].map(String::from),
        ];
        rows.extend(holdings.into_iter().map(|Holding { run, resource: it, from, until }| {
            let (state, identity) = (it.state.to_string(), or_empty(it.identity));
            [run, it.step, it.kind, it.name, state, from.to_string(), or_empty(until), identity]
        }));
        table(out, &rows)?;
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
            Holding {
                run: state.opening.run.clone(),
                resource: ResourceStatus::of(state, resource),
                from: resource.recorded.at,
                until: resource.settled.filter(|_| gone).map(|stamp| stamp.at),
            }
        })
        .collect()
}
