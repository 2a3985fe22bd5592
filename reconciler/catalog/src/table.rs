//! A JSON object whose entries are parsed when they are first asked for.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

const WRITTEN_BY_US: &str = "a test parses all that the generator has written";

struct Entry<T> {
    text: &'static str,
    value: OnceLock<T>,
}

impl<T: DeserializeOwned> Entry<T> {
    fn value(&self) -> &T {
        self.value.get_or_init(|| serde_json::from_str(self.text).expect(WRITTEN_BY_US))
    }
}

pub struct Table<T> {
    text: &'static str,
    entries: OnceLock<BTreeMap<&'static str, Entry<T>>>,
}

impl<T: DeserializeOwned> Table<T> {
    pub const fn new(text: &'static str) -> Self {
        Self { text, entries: OnceLock::new() }
    }

    fn entries(&self) -> &BTreeMap<&'static str, Entry<T>> {
        self.entries.get_or_init(|| {
            let raw: BTreeMap<&str, &RawValue> =
                serde_json::from_str(self.text).expect(WRITTEN_BY_US);
            let entry = |raw: &'static RawValue| Entry { text: raw.get(), value: OnceLock::new() };
            raw.into_iter().map(|(key, raw)| (key, entry(raw))).collect()
        })
    }

    pub fn get(&self, key: &str) -> Option<&T> {
        self.entries().get(key).map(Entry::value)
    }

    /// The entries whose JSON has `text` in it. The others are not parsed.
    pub fn mentioning(&self, text: &str) -> impl Iterator<Item = &T> + Clone {
        self.entries().values().filter(move |it| it.text.contains(text)).map(Entry::value)
    }

    pub fn starting_with(&self, prefix: String) -> impl Iterator<Item = &T> {
        let entries = self.entries().iter().filter(move |(key, _)| key.starts_with(&prefix));
        entries.map(|(_, entry)| entry.value())
    }
}
