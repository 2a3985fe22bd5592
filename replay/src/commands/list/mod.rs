//! `list` shows every run that was open in a period.

mod columns;
mod metrics;
mod page;
mod row;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use quittance_ledger::{Home, Register, RunState, Time};

use self::row::Row;
use super::{Needs, ReadOptions, fail_on, write_output};
use crate::archive::{is_salvaged, visit_file};
use crate::files::Readers;
use crate::index::{Extract, Listing};
use crate::period::Period;
use crate::text::{csv, json, table};
use crate::{Archive, Error};

#[derive(Args, Clone, Debug)]
pub struct Options {
    #[command(flatten)]
    period: Period,
    /// Only runs in this state; may be repeated
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', value_parser = parse_state)]
    states: Vec<RunState>,
    /// [default: text, or html for a FILE that ends in .html]
    #[arg(long)]
    format: Option<Format>,
    /// Write to a file instead of standard output. A page's reports go in a folder beside it
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Html,
    Prometheus,
}

const STATES: [RunState; 6] = {
    use RunState::{Closed, Held, Interrupted, Running, Unresolved, Waiting};
    [Running, Interrupted, Waiting, Held, Unresolved, Closed]
};

fn parse_state(text: &str) -> Result<RunState, String> {
    let known = STATES.into_iter().find(|state| state.to_string() == text);
    known.ok_or_else(|| format!("the states are {}", STATES.map(|it| it.to_string()).join(", ")))
}

impl Options {
    fn format(&self) -> Option<Format> {
        let implied = self.output.as_deref().and_then(crate::Format::from_extension);
        self.format.or((implied == Some(crate::Format::Html)).then_some(Format::Html))
    }

    pub fn needs(&self) -> Needs<'static> {
        if self.format() == Some(Format::Html) { Needs::Everything } else { Needs::OpenRuns }
    }

    pub fn run(
        &self,
        archive: &Archive,
        options: &ReadOptions,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        archive.require_folder()?;
        let is_file = archive.folder.root().is_file();
        let (register, damage) = if is_file { (None, None) } else { archive.sound_register()? };
        let (mut runs, unreadable) = match is_file {
            true => (
                vec![Row::new(
                    Listing::of(&visit_file(archive.folder.root(), |_, _| {})?.state),
                    false,
                )],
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
        let format =
            self.format().unwrap_or(if options.json { Format::Json } else { Format::Text });
        if matches!(format, Format::Text | Format::Html) {
            runs.reverse();
            runs.sort_by_key(Row::urgency);
        }
        let (mut text, now) = (Vec::new(), Time::now());
        let faults = Vec::from_iter(damage.iter().chain(&unreadable).map(Error::to_string));
        match format {
            Format::Json => json(&mut text, &runs)?,
            Format::Text if options.verbose => {
                table(&mut text, &columns::all(&runs, str::to_uppercase))?
            }
            Format::Text => table(&mut text, &columns::brief(&runs, now))?,
            Format::Csv => csv(&mut text, &columns::all(&runs, str::to_owned))?,
            Format::Html => {
                text = page::render(archive, &runs, &faults, self.output.as_deref())?.into()
            }
            Format::Prometheus => {
                metrics::write(archive, register.as_ref(), &runs, faults.len(), &mut text)?
            }
        }
        let readers = if format == Format::Prometheus { Readers::Anyone } else { Readers::Owner };
        write_output(&text, self.output.as_deref(), readers, out)?;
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
        let row = |listing: Listing| {
            let is_live = listing.summary.state == RunState::Interrupted && archive.is_live(&id);
            Row::new(listing, is_live)
        };
        let summary = match (listings.remove(&id), registered.and_then(|it| it.summary.as_deref()))
        {
            (Some(Ok(listing)), _) if whole && listing.head.seq >= stopped_at => Ok(row(listing)),
            // Listing a table pulls few closed runs, so the register's summary stands in.
            (None | Some(Ok(_)), Some(summary)) if whole && is_copy => {
                Ok(Row::from_register(summary))
            }
            _ => archive
                .visit_registered(&id, register, |_, _| {})
                .map(|run| row(Listing::of(&run.state))),
        };
        match summary {
            Ok(row) => runs.push(row),
            // A salvaged run is left out, because the run that took it over has a row.
            Err(_) if is_salvaged(register, &id) => {}
            Err(error) => unreadable.push(error),
        }
    }
    Ok((runs, unreadable))
}
