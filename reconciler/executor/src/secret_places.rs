//! Where a document has secrets. A later writer, who was given other values, reads the old ones
//! back from there to mask them. Only the text around a secret is measured, so nothing helps a
//! guess.

use serde_json::{Value, json};

use crate::cloud::Target;
use crate::cloud::fact::{Pair, SECRET_PLACES};
use crate::secrets::Secrets;

/// An event has a limit, and a manifest can repeat a secret without end.
const MAX_PLACES: usize = 200;

/// A JSON pointer, the bytes before and after the secret, and whether that span has several.
type Place = (String, usize, usize, bool);

/// Returns the places in `document`, as the text of a fact, if there are any.
pub fn locate(document: &Value, secrets: &Secrets) -> Option<String> {
    let values = secrets.telling_values();
    let (mut places, mut unvisited) = (Vec::<Place>::new(), vec![(String::new(), document)]);
    while let Some((pointer, value)) = unvisited.pop().filter(|_| !values.is_empty()) {
        let below = |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::Object(fields) => {
                unvisited.extend(fields.iter().map(|(key, it)| (below(key), it)))
            }
            Value::Array(items) => {
                unvisited.extend((0..).zip(items).map(|(at, it)| (below(&at.to_string()), it)))
            }
            Value::String(text) => {
                let found = Vec::from_iter(values.iter().flat_map(|it| text.match_indices(it)));
                let start = found.iter().map(|(at, _)| *at).min();
                let span = start.zip(found.iter().map(|(at, it)| at + it.len()).max());
                places.extend(
                    span.map(|(start, end)| (pointer, start, text.len() - end, found.len() > 1)),
                );
            }
            _ => {}
        }
    }
    places.truncate(MAX_PLACES);
    (!places.is_empty()).then(|| json!(places).to_string())
}

/// Learns what `document` has at `places`. `name` goes into the masks.
pub fn recover(document: &Value, places: &str, name: &str, secrets: &Secrets) {
    let places: Vec<Place> = serde_json::from_str(places).unwrap_or_default();
    let values = places.iter().filter_map(|(pointer, before, after, has_several)| {
        let text = document.pointer(pointer)?.as_str()?;
        let span = text.get(*before..text.len().checked_sub(*after)?)?;
        let parts = span.split(|it: char| it.is_whitespace() || "\"':@/=&,;".contains(it));
        Some(parts.filter(|_| *has_several).chain([span]))
    });
    for (number, value) in (1..).zip(values.flatten()) {
        secrets.learn_from_object(&format!("{name}/earlier-{number}"), value.as_bytes());
    }
}

/// Returns the fact that says where `document` has secrets, unless there is nothing new to say. All
/// values of a Kubernetes Secret are read back, so it needs none.
pub fn places_fact(document: &Value, target: &Target, secrets: &Secrets) -> Option<Pair> {
    let places =
        (target.address.kind != "Secret").then(|| locate(document, secrets))?.unwrap_or_default();
    (places != SECRET_PLACES.of(target).unwrap_or_default()).then(|| SECRET_PLACES.is(places))
}
