//! A file that starts with `{` is JSON objects, one after another, for as long as they parse.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::{Size, Unreadable, grow, scalars};

/// Adds the leading JSON objects to `documents`. Returns the line on which the rest starts, and
/// that rest, which can only be YAML.
pub(super) fn read_stream<'a>(
    mut text: &'a str,
    size: &mut Size,
    documents: &mut Vec<(u64, Value)>,
) -> Result<(u64, &'a str), Unreadable> {
    let lines = |text: &str| text.matches('\n').count() as u64;
    let mut line = 0;
    while text.trim_start().starts_with('{') {
        // The first pass builds nothing, so a huge document is refused before it takes memory.
        let mut stream = Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let Some(Ok(_)) = stream.next() else { break };
        let (document, rest) = text.split_at(stream.byte_offset());
        let start = line + lines(document) - lines(document.trim_start());
        let unreadable = |why| Unreadable { line: start, why };
        let (more, depth) = measure(document);
        grow(size, more, depth).map_err(unreadable)?;
        let mut value = serde_json::from_str(document).map_err(|it| unreadable(it.to_string()))?;
        round_numbers(&mut value);
        documents.push((start, value));
        (line, text) = (line + lines(document), rest);
    }
    Ok((line, text))
}

/// Measures the size and the depth of a valid document without building it.
fn measure(document: &str) -> (Size, usize) {
    let (mut values, mut depth, mut deepest) = (1, 0, 0);
    let (mut quoted, mut escaped) = (false, false);
    for byte in document.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'{' | b'[' => (values, depth) = (values + 1, depth + 1),
            b'}' | b']' => depth -= 1,
            b',' | b':' => values += 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    (Size { values, bytes: document.len() }, deepest)
}

fn round_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(round_numbers),
        Value::Object(fields) => fields.values_mut().for_each(round_numbers),
        Value::Number(number) if !number.is_i64() => {
            *value = scalars::float(number.as_f64().unwrap_or_default());
        }
        _ => {}
    }
}
