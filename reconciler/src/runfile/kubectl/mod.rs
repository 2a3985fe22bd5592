//! Reads YAML and JSON to the values that kubectl gets from them.

mod json;
mod scalars;
mod yaml;

use std::path::Path;

use serde_json::Value;

use super::files::{Document, Mistake, syntax_hint};
use super::limits::{MAX_DEPTH, MAX_FILE_BYTES, MAX_FILE_VALUES, Size};

/// Why a document cannot be read, and on which line, counted from 0.
struct Unreadable {
    line: u64,
    why: String,
}

/// Returns each document of the file that is not empty, with its line, and their total size.
pub(super) fn documents(file: &Document) -> Result<(Vec<(u64, Value)>, Size), Mistake> {
    let (mut documents, mut size) = (Vec::new(), Size::default());
    let text = file.text.replace("\r\n", "\n");
    let read = json::read_stream(&text, &mut size, &mut documents)
        .and_then(|(line, rest)| yaml::read_stream(rest, line, &mut size, &mut documents));
    read.map_err(|Unreadable { line, why }| {
        // The parser often only stumbles on the line after the cause.
        let written = |line: u64| text.lines().nth(line as usize).and_then(syntax_hint);
        let hint = written(line).or_else(|| written(line.checked_sub(1)?));
        file.mistake(line + 1, format!("{why}{}", hint.unwrap_or_default()))
    })?;
    documents.retain(|(_, value)| !value.is_null());
    Ok((documents.into_iter().map(|(line, value)| (line + 1, value)).collect(), size))
}

/// Reads the documents of a file that is not an input of the run, such as a kubeconfig.
pub fn read_as_kubectl(path: &Path) -> Result<Vec<Value>, String> {
    values(&Document::read(path)?)
}

/// Reads the documents in `text`. An error calls it `name`.
pub fn parse_as_kubectl(name: &str, text: String) -> Result<Vec<Value>, String> {
    values(&Document { path: name.into(), text, digest: String::new() })
}

fn values(file: &Document) -> Result<Vec<Value>, String> {
    let (documents, _) = documents(file).map_err(|mistake| mistake.0)?;
    Ok(documents.into_iter().map(|(_, value)| value).collect())
}

/// Adds `more` to the size of a file, unless that or `depth` is over its limit.
fn grow(size: &mut Size, more: Size, depth: usize) -> Result<(), String> {
    *size += more;
    if size.values <= MAX_FILE_VALUES && size.bytes <= 2 * MAX_FILE_BYTES && depth <= MAX_DEPTH {
        return Ok(());
    }
    Err(format!(
        "it is over a limit ({MAX_FILE_VALUES} values or 32 MiB with aliases expanded, {MAX_DEPTH} levels); split it"
    ))
}
