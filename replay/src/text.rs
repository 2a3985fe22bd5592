//! Keeps names and error texts from the cloud as text, wherever they are shown.

use std::borrow::Cow;
use std::io::{self, Write};

use quittance_ledger::PublicKey;

/// Returns `text` on one line, with nothing that a terminal would obey or that reorders what is
/// shown.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let shown = |c| match c {
        '\n' | '\r' | '\t' => " ".to_owned(),
        c if is_unsafe(c) => c.escape_unicode().to_string(),
        c => c.to_string(),
    };
    text.chars().map(shown).collect::<String>().into()
}

pub fn table<const N: usize>(out: &mut dyn Write, rows: &[[String; N]]) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    // One long name should not push every other row off the screen.
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0).min(60));
    for row in &rows {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

/// Writes `rows` as CSV in which a spreadsheet finds no formula.
pub(crate) fn csv(out: &mut dyn Write, rows: &[impl AsRef<[String]>]) -> io::Result<()> {
    let without_formula = |cell: &String| {
        let cell = printable(cell);
        let formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
        format!("{}{cell}", if formula { "'" } else { "" })
    };
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.as_ref().iter().map(without_formula))?;
    }
    out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
}

pub fn json(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub(crate) fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Anyone can give any name, so the key that was used always stands beside it.
pub(crate) fn with_key(name: &str, key: Option<&PublicKey>) -> String {
    key.map_or(format!("{name} (unsigned)"), |key| format!("{name} (key {})", key.short()))
}

/// Such as `1 run` or `2 runs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether `text` is a web address with no character that HTML or Markdown would interpret.
pub(crate) fn is_link(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/?#&=%+".contains(c);
    (text.starts_with("https://") || text.starts_with("http://")) && text.chars().all(is_plain)
}
