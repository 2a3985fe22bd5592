//! `replay` shows a run's events in order, then what it owned at that point.

use std::io::Write;

use clap::{Args, ValueEnum};
use quittance_ledger::{Event, Record, Time};
use serde_json::json;

use crate::status::write_resources;
use crate::text::{csv, or_empty, printable};
use crate::{Archive, Error, History, ResourceStatus, State, narrate};

#[derive(Args, Clone, Debug)]
pub struct Options {
    /// A run's id, an environment's name, or the path of a journal
    pub(super) run: String,
    /// Stop after this event number, or at this time, such as 2026-12-01T14:05:00Z
    #[arg(long, value_name = "SEQ|TIME", value_parser = parse_limit)]
    until: Option<Limit>,
    /// [default: text]
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    Text,
    Jsonl,
    Csv,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Seq(u64),
    Time(Time),
}

fn parse_limit(text: &str) -> Result<Limit, &'static str> {
    (text.parse().map(Limit::Seq).ok())
        .or_else(|| text.parse().map(Limit::Time).ok())
        .ok_or("give an event number, or a time with its zone such as 2026-12-01T14:05:00Z")
}

impl Options {
    pub fn run(&self, archive: &Archive, as_json: bool, out: &mut dyn Write) -> Result<(), Error> {
        let format = self.format.unwrap_or(if as_json { Format::Jsonl } else { Format::Text });
        // Nothing is shown until it is known how much of the journal verifies.
        let (end, damage) = match archive.load(&self.run) {
            Ok(run) => (run.state, None),
            Err(error) => match archive.sound_part(&self.run, &error) {
                Some(sound) => (sound.state, Some((sound.records, error))),
                None => return Err(error),
            },
        };
        let mut written = match format {
            Format::Csv => csv(out, &[["seq", "time", "event", "hash"].map(String::from)]),
            _ => Ok(()),
        };
        let mut at_limit = None;
        let mut visit = |record: &Record, state: &State| {
            if at_limit.is_none() && (self.excludes(record) || record.head.seq > end.head.seq) {
                at_limit = Some(snapshot(state));
            }
            if at_limit.is_none() && written.is_ok() {
                written = write_event(out, format, record, state);
            }
        };
        match &damage {
            None => _ = archive.visit(&self.run, visit)?,
            Some((records, _)) => {
                let mut state = State::default();
                for record in records {
                    visit(record, &state);
                    let folded = state.apply(record.head, record.entry.clone());
                    folded.map_err(|impossible| Error::Broken(impossible.to_string()))?;
                }
            }
        }
        written?;
        let ends_in_time = at_limit.is_some() || self.until == Some(Limit::Seq(end.head.seq));
        let (seq, resources, history) = at_limit.unwrap_or_else(|| snapshot(&end));
        match format {
            Format::Jsonl => writeln!(
                out,
                "{}",
                json!({"after": seq, "resources": resources, "history": history})
            )?,
            Format::Text => {
                writeln!(out, "\nafter event {seq}:")?;
                write_resources(out, &resources)?;
                history.write_revisions(out)?;
                history.write_interventions(out)?;
            }
            Format::Csv => {
                let left = resources.iter().filter(|it| !it.state.is_settled()).map(|resource| {
                    let identity = or_empty(resource.identity.as_ref());
                    let line = format!(
                        "{} after event {seq}: {} {} {identity}",
                        resource.state, resource.kind, resource.name
                    );
                    [String::new(), String::new(), line, String::new()]
                });
                csv(out, &left.collect::<Vec<_>>())?;
            }
        }
        match damage {
            Some((_, error)) if ends_in_time => Ok(writeln!(
                std::io::stderr(),
                "note: later on, {}",
                printable(&error.to_string())
            )?),
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }

    fn excludes(&self, record: &Record) -> bool {
        self.until.is_some_and(|limit| match limit {
            Limit::Seq(seq) => record.head.seq > seq,
            Limit::Time(time) => record.entry.at > time,
        })
    }
}

fn snapshot(state: &State) -> (u64, Vec<ResourceStatus>, History) {
    let resources = state.resources.iter().map(|it| ResourceStatus::of(state, it));
    (state.head.seq, resources.collect(), History::of(state))
}

fn write_event(
    out: &mut dyn Write,
    format: Format,
    record: &Record,
    state: &State,
) -> std::io::Result<()> {
    let (head, at, event) = (record.head, record.entry.at, &record.entry.event);
    let text = narrate(event, state);
    match format {
        // Every other line would be one of these.
        Format::Text if matches!(event, Event::Sealed { .. }) => Ok(()),
        Format::Text => writeln!(out, "{:>5}  {at}  {}", head.seq, printable(&text)),
        Format::Csv => {
            csv(out, &[[head.seq.to_string(), at.to_string(), text, head.hash.to_string()]])
        }
        Format::Jsonl => {
            let mut line = json!({"seq": head.seq, "time": at, "hash": head.hash, "text": text, "event": event});
            // With these two, another program can check the signature.
            if let Some((statement, signature)) = state.signed_in(event) {
                line["statement"] = statement.as_str().into();
                line["signature"] = json!(signature);
            }
            writeln!(out, "{line}")
        }
    }
}
