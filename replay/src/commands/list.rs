//! `list` shows every run that was open in a period.

use std::collections::BTreeMap;
use std::io::Write;

use clap::{Args, ValueEnum};
use quittance_ledger::{Home, PublicKey, Register, RunState, Summary, Time};
use serde::Serialize;

use super::{fail_on, metrics};
use crate::archive::{is_salvaged, visit_file};
use crate::index::{Extract, Listing};
use crate::period::Period;
use crate::text::{csv, json, or_empty, table, with_key};
use crate::{Archive, Error};

#[derive(Args, Clone, Debug)]
pub struct Options {
    #[command(flatten)]
    period: Period,
    /// Only runs in this state; may be repeated
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', value_parser = parse_state)]
    states: Vec<RunState>,
    /// [default: text]
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Prometheus,
}

pub(super) const STATES: [RunState; 6] = {
    use RunState::{Closed, Held, Interrupted, Running, Unresolved, Waiting};
    [Running, Interrupted, Waiting, Held, Unresolved, Closed]
};

fn parse_state(text: &str) -> Result<RunState, String> {
    let known = STATES.into_iter().find(|state| state.to_string() == text);
    known.ok_or_else(|| format!("the states are {}", STATES.map(|it| it.to_string()).join(", ")))
}

/// A run's summary, and what the register has no field for.
#[derive(Serialize)]
pub(super) struct Row {
    #[serde(flatten)]
    pub run: Summary,
    /// Parallel to the names in `approvals`.
    approval_keys: Vec<PublicKey>,
    /// What the verdict did not see. A table's register does not say, so there it can be `None`.
    pub not_seen: Option<Vec<String>>,
}

impl From<Listing> for Row {
    fn from(listing: Listing) -> Self {
        Self {
            run: listing.summary,
            approval_keys: listing.approval_keys,
            not_seen: Some(listing.not_seen),
        }
    }
}

impl Options {
    pub fn run(&self, archive: &Archive, as_json: bool, out: &mut dyn Write) -> Result<(), Error> {
        archive.require_folder()?;
        let is_file = archive.folder.root().is_file();
        let (register, damage) = if is_file { (None, None) } else { archive.sound_register()? };
        let (mut runs, unreadable) = match is_file {
            true => (
                vec![Listing::of(&visit_file(archive.folder.root(), |_, _| {})?.state).into()],
                Vec::new(),
            ),
            false => summaries(archive, register.as_ref())?,
        };
        runs.retain(|Row { run, .. }| {
            self.period.has(run) && (self.states.is_empty() || self.states.contains(&run.state))
        });
        runs.sort_by(|Row { run: left, .. }, Row { run: right, .. }| {
            (left.opened, &left.run).cmp(&(right.opened, &right.run))
        });
        match self.format.unwrap_or(if as_json { Format::Json } else { Format::Text }) {
            Format::Json => json(out, &runs)?,
            Format::Text => table(out, &rows(&runs, str::to_uppercase))?,
            Format::Csv => csv(out, &rows(&runs, str::to_owned))?,
            Format::Prometheus => {
                let unreadable = unreadable.len() + damage.iter().count();
                metrics::write(archive, register.as_ref(), &runs, unreadable, out)?
            }
        }
        fail_on(damage.into_iter().chain(unreadable).collect())
    }
}

fn summaries(
    archive: &Archive,
    register: Option<&Register>,
) -> Result<(Vec<Row>, Vec<Error>), Error> {
    let mut listings: BTreeMap<_, _> = archive.extracts::<Listing>()?.into_iter().collect();
    let is_copy = register.is_some_and(|register| register.home != Home::Folder);
    let (mut runs, mut unreadable) = (Vec::new(), Vec::new());
    for id in archive.all_runs(register)? {
        let registered = register.and_then(|register| register.runs.get(&id));
        let stopped_at = registered.and_then(|it| it.heads.last()).map_or(0, |head| head.seq);
        let whole = !archive.is_damaged(&id);
        let summary = match (listings.remove(&id), registered.and_then(|it| it.summary.as_deref()))
        {
            (Some(Ok(listing)), _) if whole && listing.head.seq >= stopped_at => {
                Ok(Row::from(listing))
            }
            // Listing a table pulls few closed runs, so the register's summary stands in.
            (None | Some(Ok(_)), Some(summary)) if whole && is_copy => {
                Ok(Row { run: summary.clone(), approval_keys: Vec::new(), not_seen: None })
            }
            _ => archive
                .visit_registered(&id, register, |_, _| {})
                .map(|run| Listing::of(&run.state).into()),
        };
        match summary {
            Ok(mut row) => {
                if row.run.state == RunState::Interrupted && archive.is_live(&id) {
                    row.run.state = RunState::Running;
                }
                runs.push(row);
            }
            // A salvaged run is left out, because the run that took it over has a row.
            Err(_) if is_salvaged(register, &id) => {}
            Err(error) => unreadable.push(error),
        }
    }
    Ok((runs, unreadable))
}

pub(super) fn is_due(run: &Summary, now: Time) -> bool {
    !matches!(run.state, RunState::Closed | RunState::Running)
        && run.expires.is_some_and(|expires| expires <= now)
}

fn rows(runs: &[Row], heading: fn(&str) -> String) -> Vec<[String; 13]> {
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
    ];
    let now = Time::now();
    let row = |Row { run, approval_keys, not_seen }: &Row| {
        let approvals = run.approvals.iter().enumerate();
        let approvals = approvals.map(|(at, name)| match approval_keys.get(at) {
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
            or_empty(is_due(run, now).then_some("due")),
            run.commit.clone(),
            Vec::from_iter(approvals).join("; "),
            run.exceptions.to_string(),
            run.who.clone(),
            or_empty(run.expires.filter(|_| run.state != RunState::Closed)),
            not_seen.as_ref().map_or("?".into(), |lines| lines.len().to_string()),
        ]
    };
    std::iter::once(headings.map(heading)).chain(runs.iter().map(row)).collect()
}
