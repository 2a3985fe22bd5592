//! Text with named parts.
//!
//! `{Name}` stands for one segment, which has no `/`, `:` or `|`. `{Name+}` stands for any text
//! that is not empty, but ends at the first `|` if one follows it. `*` stands for any text at all.

use crate::Parts;

/// Returns the parts, if the whole of `text` has the pattern's form.
pub fn parse(pattern: &str, text: &str) -> Option<Parts> {
    let Some(start) = pattern.find(['{', '*']) else {
        return (pattern == text).then(Parts::new);
    };
    let text = text.strip_prefix(&pattern[..start])?;
    let (part, rest) = match pattern[start..].strip_prefix('*') {
        Some(rest) => (None, rest),
        None => pattern[start + 1..].split_once('}').map(|(part, rest)| (Some(part), rest))?,
    };
    let longest = match part {
        Some(part) if !part.ends_with('+') => text.find(['/', ':', '|']).unwrap_or(text.len()),
        Some(_) if rest.starts_with('|') => text.find('|')?,
        _ => text.len(),
    };
    let ends = (usize::from(part.is_some())..=longest).rev();
    ends.filter(|end| text.is_char_boundary(*end)).find_map(|end| {
        let mut parts = parse(rest, &text[end..])?;
        parts.extend(part.map(|it| (it.trim_end_matches('+').into(), text[..end].into())));
        Some(parts)
    })
}

pub fn names(pattern: &str) -> impl Iterator<Item = &str> {
    let placeholders = pattern.split('{').skip(1).filter_map(|it| it.split_once('}'));
    placeholders.map(|(name, _)| name.trim_end_matches('+'))
}

/// `None` if a part is missing, or if the pattern has a `*`.
pub fn render(pattern: &str, parts: &Parts) -> Option<String> {
    let mut pieces = pattern.split('{');
    let mut text = pieces.next().filter(|_| !pattern.contains('*'))?.to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}')?;
        text += parts.get(name.trim_end_matches('+'))?;
        text += rest;
    }
    Some(text)
}
