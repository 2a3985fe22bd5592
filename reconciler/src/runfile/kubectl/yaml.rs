//! YAML documents, through a parser of the same lineage as kubectl's.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libyaml_safer::{Event, EventData, Parser, ScalarStyle};
use serde_json::{Map, Value};

use super::scalars::Scalar;
use super::{MAX_DEPTH, MAX_FILE_BYTES, MAX_FILE_VALUES, Size, Unreadable, grow};

/// A noncharacter that stands in for a `:` which kubectl reads as text and libyaml refuses.
const COLON: &str = "\u{fdd0}";
/// Per file. Each repair of something that only kubectl's parser allows means parsing again.
const MAX_REPARSED_BYTES: usize = 4 * MAX_FILE_BYTES;

/// Like kubectl, cuts the text at each `---` line before anything is parsed.
pub(super) fn read_stream(
    text: &str,
    first_line: u64,
    size: &mut Size,
    documents: &mut Vec<(u64, Value)>,
) -> Result<(), Unreadable> {
    let is_blank = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
    let (mut chunk, mut start, mut reparsed) = (String::new(), first_line, 0);
    for (number, line) in (first_line..).zip(text.split_terminator('\n').chain(["---"])) {
        if !line.strip_prefix("---").is_some_and(is_blank) {
            let line = if chunk.is_empty() { line.trim_start_matches('\u{feff}') } else { line };
            chunk.extend([line, "\n"]);
            continue;
        }
        let chunk = std::mem::take(&mut chunk);
        if !chunk.lines().all(|line| is_blank(line) || line.starts_with("%YAML")) {
            let read = read_chunk(chunk, size, &mut reparsed);
            let read = read.map_err(|it| Unreadable { line: it.line + start, ..it })?;
            documents.extend(read.into_iter().map(|(line, value)| (line + start, value)));
        }
        start = number + 1;
    }
    Ok(())
}

/// Parses the text between two `---` lines. kubectl allows two things that libyaml refuses, so each
/// is repaired at the position of the error, and the text is parsed again.
fn read_chunk(
    mut text: String,
    size: &mut Size,
    reparsed: &mut usize,
) -> Result<Vec<(u64, Value)>, Unreadable> {
    let before = *size;
    let values = count_if_long(&text);
    grow(size, Size { values, bytes: 0 }, 0).map_err(|why| Unreadable { line: 0, why })?;
    loop {
        *size = before;
        let (events, anchors) = (Events::of(&text), HashMap::new());
        let mut composer = Composer { events, anchors, size, anchored: Size::default() };
        let error = match composer.documents() {
            Ok(documents) => return Ok(documents),
            Err(Failure::Meaning(unreadable)) => return Err(unreadable),
            Err(Failure::Syntax(error)) => error,
        };
        let mark = error.problem_mark().unwrap_or_default();
        let (at, rest) = (mark.index as usize, text.get(mark.index as usize..).unwrap_or_default());
        *reparsed += at;
        let replacement = match error.problem() {
            _ if *reparsed > MAX_REPARSED_BYTES => None,
            "found unknown escape character" if rest.starts_with("\\'") => Some(""),
            "found unexpected ':'" if rest.starts_with(':') => Some(COLON),
            _ => None,
        };
        let Some(replacement) = replacement else {
            let context = error.context().map(|it| format!("{it}, ")).unwrap_or_default();
            return Err(Unreadable {
                line: mark.line,
                why: format!("{context}{}", error.problem()),
            });
        };
        text.replace_range(at..=at, replacement);
    }
}

/// Counts the values of a long text without building them, so that a huge document is refused
/// before it takes the memory. Returns 0 for a short one.
fn count_if_long(text: &str) -> usize {
    if text.len() < 2 * MAX_FILE_VALUES {
        return 0;
    }
    let (mut events, mut count, mut depth) = (Events::of(text), 0, 0);
    // The parser slows down with depth, and the next pass refuses what is too deep.
    while count <= MAX_FILE_VALUES && depth <= MAX_DEPTH {
        match events.next().map(|event| event.data) {
            Ok(EventData::Scalar { .. }) => count += 1,
            Ok(EventData::SequenceStart { .. } | EventData::MappingStart { .. }) => {
                (count, depth) = (count + 1, depth + 1);
            }
            Ok(EventData::SequenceEnd | EventData::MappingEnd) => depth -= 1,
            Ok(EventData::StreamEnd) | Err(_) => break,
            Ok(_) => {}
        }
    }
    count
}

enum Failure {
    Syntax(libyaml_safer::Error),
    Meaning(Unreadable),
}

struct Events<'a> {
    parser: Parser<&'a [u8]>,
    /// Where the last event ended.
    line: u64,
}

impl<'a> Events<'a> {
    fn of(text: &'a str) -> Self {
        let mut parser = Parser::new();
        parser.set_input(text.as_bytes());
        Self { parser, line: 0 }
    }

    /// Returns the next event, and turns a panic into an error. The parser panics on a comma
    /// straight after a tag, as in `[!a, b]`, which kubectl refuses.
    fn next(&mut self) -> Result<Event, Failure> {
        let parsed = catch_unwind(AssertUnwindSafe(|| self.parser.parse()));
        let advice = "this cannot be parsed; put quotes around a value that starts with `!`";
        let event =
            parsed.map_err(|_| failure_at(self.line)(advice.into()))?.map_err(Failure::Syntax)?;
        self.line = event.end_mark.line;
        Ok(event)
    }
}

#[derive(Clone)]
enum Node {
    Scalar { text: String, tag: Option<String>, plain: bool },
    Collection(Value),
}

struct Composer<'a> {
    events: Events<'a>,
    anchors: HashMap<String, (Node, Size)>,
    size: &'a mut Size,
    /// The size of the anchors' copies, which take memory even if no alias uses them.
    anchored: Size,
}

fn failure_at(line: u64) -> impl Fn(String) -> Failure {
    move |why| Failure::Meaning(Unreadable { line, why })
}

impl Composer<'_> {
    fn documents(&mut self) -> Result<Vec<(u64, Value)>, Failure> {
        let mut documents = Vec::new();
        loop {
            let event = self.events.next()?;
            match event.data {
                EventData::StreamEnd => return Ok(documents),
                EventData::StreamStart { .. }
                | EventData::DocumentStart { .. }
                | EventData::DocumentEnd { .. } => {}
                _ => documents.push((event.start_mark.line, self.value(event, 0)?)),
            }
        }
    }

    fn value(&mut self, event: Event, depth: usize) -> Result<Value, Failure> {
        let line = event.start_mark.line;
        match self.node(event, depth)? {
            Node::Collection(value) => Ok(value),
            Node::Scalar { text, tag, plain } => Scalar::of(text, tag.as_deref(), plain)
                .and_then(Scalar::into_value)
                .map_err(failure_at(line)),
        }
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Node, Failure> {
        let (before, fail) = (*self.size, failure_at(event.start_mark.line));
        grow(self.size, Size { values: 1, bytes: 0 }, depth).map_err(&fail)?;
        let (node, anchor) = match event.data {
            EventData::Alias { anchor } => {
                let unknown = || fail(format!("no anchor `{anchor}` comes before this alias"));
                let (node, size) = self.anchors.get(&anchor).ok_or_else(unknown)?;
                grow(self.size, *size, depth).map_err(&fail)?;
                (node.clone(), None)
            }
            EventData::Scalar { anchor, tag, value, style, .. } => {
                grow(self.size, Size { values: 0, bytes: value.len() }, depth).map_err(&fail)?;
                let plain = style == ScalarStyle::Plain;
                let text = if plain { value.replace(COLON, ":") } else { value };
                (Node::Scalar { text, tag, plain }, anchor)
            }
            EventData::SequenceStart { anchor, .. } => {
                (Node::Collection(self.sequence(depth)?), anchor)
            }
            EventData::MappingStart { anchor, .. } => {
                (Node::Collection(self.mapping(depth)?), anchor)
            }
            _ => return Err(fail("a value is missing".into())),
        };
        if let Some(anchor) = anchor {
            let size = *self.size - before;
            grow(&mut self.anchored, size, depth).map_err(&fail)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut items = Vec::new();
        loop {
            match self.events.next()? {
                Event { data: EventData::SequenceEnd, .. } => return Ok(items.into()),
                event => items.push(self.value(event, depth + 1)?),
            }
        }
    }

    /// Entries count in the order written, so what `<<` brings in replaces the keys before it.
    fn mapping(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut fields = Map::new();
        loop {
            let event = match self.events.next()? {
                Event { data: EventData::MappingEnd, .. } => return Ok(fields.into()),
                event => event,
            };
            let fail = failure_at(event.start_mark.line);
            let Node::Scalar { text, tag, plain } = self.node(event, depth + 1)? else {
                return Err(fail(
                    "a key is a list or a map; if the file is a template, render it first".into(),
                ));
            };
            let value = self.events.next().and_then(|event| self.value(event, depth + 1))?;
            if text == "<<" && tag.as_ref().map_or(plain, |tag| tag.ends_with(":merge")) {
                merge(&mut fields, value).map_err(fail)?;
            } else {
                let key = Scalar::of(text, tag.as_deref(), plain).and_then(Scalar::into_key);
                fields.insert(key.map_err(fail)?, value);
            }
        }
    }
}

/// Adds what `<<` brings in to `fields`. If it lists several maps, the first wins.
fn merge(fields: &mut Map<String, Value>, merged: Value) -> Result<(), String> {
    let maps = if let Value::Array(maps) = merged { maps } else { vec![merged] };
    for map in maps.into_iter().rev() {
        let Value::Object(map) = map else {
            return Err("`<<` takes a map or a list of maps".into());
        };
        fields.extend(map);
    }
    Ok(())
}
