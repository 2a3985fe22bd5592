//! Results on standard output. A reader that has gone away never changes an exit code.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use quittance_replay::{Status, Style, printable, table, write_json};
use serde::Serialize;
use serde_json::json;

use super::progress::Progress;
use crate::Error;
use crate::session::{Outcomes, Preview};

pub struct Output {
    style: Style,
    /// Standard output is left to a command.
    is_one_line: bool,
    progress: Arc<Progress>,
}

impl Output {
    pub fn new(style: Style, is_one_line: bool, progress: Arc<Progress>) -> Self {
        Self { style, is_one_line, progress }
    }

    pub fn is_json(&self) -> bool {
        self.style == Style::Json
    }

    /// Prints for a command whose only effect is its output, so a failed write fails the command.
    pub fn print(
        &self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), quittance_replay::Error>,
    ) -> Result<u8, Error> {
        self.progress.clear();
        let mut stream = BufWriter::new(io::stdout());
        match write(&mut stream).and(stream.flush().map_err(Into::into)) {
            Err(error) if error.exit_code() != 0 => Err(error.into()),
            _ => Ok(0),
        }
    }

    /// Prints for a command that has already done its work, so a failed write is only reported.
    fn announce(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        if let Err(error) = self.print(|stream| Ok(write(stream)?)) {
            self.progress.line(&format!("error: {error}"));
        }
    }

    pub fn json(&self, value: &impl Serialize) -> Result<u8, Error> {
        self.print(|stream| Ok(write_json(stream, value)?))
    }

    pub fn result(&self, value: &impl Serialize, text: &str) -> Result<u8, Error> {
        if self.is_json() {
            self.json(value)
        } else {
            self.print(|stream| Ok(writeln!(stream, "{text}")?))
        }
    }

    pub fn status(&self, status: &Status, exit_code: impl Fn(&Status) -> u8) -> Result<u8, Error> {
        if self.is_one_line && !self.is_json() {
            let mut text = Vec::new();
            _ = status.write(&mut text, self.style);
            self.progress.screen.last_line(String::from_utf8_lossy(&text).trim_end());
        } else {
            self.announce(|stream| status.write(stream, self.style));
        }
        Ok(exit_code(status))
    }

    /// Prints each run's result, and returns the most serious of their exit codes.
    pub fn outcomes(
        &self,
        outcomes: Outcomes,
        if_none: &str,
        exit_code: impl Fn(&Status) -> u8,
    ) -> Result<u8, Error> {
        self.announce(|stream| {
            if self.is_json() {
                let each = |(run, result): &(String, Result<Status, Error>)| match result {
                    Ok(status) => json!(status),
                    Err(error) => json!({"run": run, "error": error.to_string()}),
                };
                return write_json(stream, &outcomes.iter().map(each).collect::<Vec<_>>());
            }
            outcomes.iter().try_for_each(|(run, result)| match result {
                Ok(status) => status.write(stream, self.style),
                Err(error) => {
                    writeln!(stream, "run {run}: error: {}", printable(&error.to_string()))
                }
            })?;
            if outcomes.is_empty() { writeln!(stream, "{if_none}") } else { Ok(()) }
        });
        let codes: Vec<_> = outcomes
            .iter()
            .map(|(_, result)| result.as_ref().map_or_else(Error::exit_code, &exit_code))
            .collect();
        Ok([4, 3, 2, 1, 6, super::INTERRUPTED]
            .into_iter()
            .find(|code| codes.contains(code))
            .unwrap_or(0))
    }

    pub fn plan(&self, preview: &Preview) -> Result<u8, Error> {
        self.preview(preview)?;
        preview.obstacle().map_or(Ok(0), |obstacle| Err(Error::Input(obstacle)))
    }

    pub fn preview(&self, preview: &Preview) -> Result<u8, Error> {
        if self.is_json() {
            return self.json(preview);
        }
        self.print(|stream| {
            writeln!(stream, "run {}", preview.run)?;
            preview
                .scope
                .iter()
                .try_for_each(|pin| writeln!(stream, "scope: {}", printable(pin)))?;
            for step in &preview.steps {
                let needs = if step.needs.is_empty() {
                    String::new()
                } else {
                    format!(", needs {}", step.needs.join(", "))
                };
                writeln!(stream, "step {} ({}{needs})", step.id, step.kind)?;
                let rows = step.resources.iter().map(|resource| {
                    [
                        format!("  {}", resource.action),
                        resource.kind.clone(),
                        resource.name.clone(),
                        resource.place.clone(),
                    ]
                });
                table(stream, &rows.collect::<Vec<_>>())?;
            }
            preview
                .notes
                .iter()
                .try_for_each(|note| writeln!(stream, "note: {}", printable(note)))?;
            Ok(())
        })
    }
}
