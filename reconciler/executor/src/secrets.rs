//! Keeps secrets out of the ledger and the output. A chain cannot be scrubbed later.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use quittance_planner::world::masks::is_masked;
use serde_json::Value;

use crate::cloud::Cause;

/// A shorter value can occur by chance. A Secret also holds ports and flags, and masking or
/// refusing those would spoil every name.
const MIN_DISTINCT_BYTES: usize = 6;
/// A shorter credential, such as a test database's password, can be a name or a setting by chance.
const MIN_TELLING_BYTES: usize = 16;
/// Tools wrap base64 at 64 or 76 columns, so it is also looked for in short pieces.
const PIECE_BYTES: usize = 12;
const MASK: &str = "<secret>";
const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Default)]
pub struct Secrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Each secret by its name. A value from a Kubernetes Secret has a `/` in its name.
    values: BTreeMap<String, String>,
    /// The names of those that no file asks for. They are masked in text, and never in names.
    credentials: BTreeSet<String>,
    /// Each form that a secret may be echoed in, with the mask that replaces it.
    forms: BTreeMap<String, String>,
    finder: Option<AhoCorasick>,
    /// The run has a secret that this process lacks, and so cannot mask.
    lacks_a_secret: bool,
}

impl Secrets {
    pub fn learn_from_environment(&self, name: &str) -> Option<String> {
        let value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
        let mut known = self.lock();
        known.credentials.remove(name);
        known.learn(name, value.as_bytes());
        Some(value)
    }

    /// Learns a value that a command can print, and that a later writer need not have.
    pub fn learn_credential(&self, name: &str, value: &str) {
        let mut known = self.lock();
        if value.len() >= MIN_DISTINCT_BYTES
            && (!known.values.contains_key(name) || known.credentials.contains(name))
        {
            known.credentials.insert(name.into());
            known.learn(name, value.as_bytes());
        }
    }

    /// Names a credential that is in `text`, and cannot be there by chance.
    pub fn credential_in(&self, text: &str) -> Option<String> {
        let known = self.lock();
        let found = known.telling_credentials().find(|(_, value)| text.contains(*value));
        found.map(|(name, _)| name.clone())
    }

    /// Lists the secrets and credentials that cannot be in a document by chance.
    pub fn telling_values(&self) -> Vec<String> {
        let known = self.lock();
        known
            .distinct_values()
            .chain(known.telling_credentials())
            .map(|(_, it)| it.clone())
            .collect()
    }

    pub fn learn_from_object(&self, name: &str, value: &[u8]) {
        if value.len() >= MIN_DISTINCT_BYTES {
            self.lock().learn(name, value);
        }
    }

    /// From now on, free text from outside is dropped and only its code is kept.
    pub fn withhold_free_text(&self) {
        self.lock().lacks_a_secret = true;
    }

    /// Says whether there is nothing but credentials.
    pub fn is_empty(&self) -> bool {
        let known = self.lock();
        known.values.len() == known.credentials.len()
    }

    /// Lists the name and value of each secret from the environment that is too long
    /// to occur by chance.
    pub fn distinct_values(&self) -> Vec<(String, String)> {
        let known = self.lock();
        known.distinct_values().map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Returns how many bytes of `text` can be masked now, whatever is appended to it later.
    pub fn maskable_prefix(&self, text: &[u8]) -> usize {
        let mut known = self.lock();
        known.prepare();
        let Some(finder) = &known.finder else { return text.len() };
        let cut = text.len().saturating_sub(finder.max_pattern_len());
        let straddling = finder.find_iter(text).find(|it| it.start() < cut && cut < it.end());
        straddling.map_or(cut, |found| found.end())
    }

    pub fn mask(&self, text: &str) -> String {
        let mut known = self.lock();
        if known.forms.is_empty() {
            return text.into();
        }
        known.prepare();
        let Known { forms, finder, .. } = &*known;
        let Some(finder) = finder else { return MASK.into() };
        let mut masked = String::new();
        finder.replace_all_with(text, &mut masked, |_, form, masked| {
            masked.push_str(&forms[form]);
            true
        });
        masked
    }

    /// Masks a name or a code only if it holds a whole, distinct secret, so that
    /// others stay legible.
    pub fn mask_name(&self, name: &str) -> String {
        if self.occurs_in(name) { self.mask(name) } else { name.into() }
    }

    pub fn mask_cause(&self, cause: &mut Cause) {
        let lacks_a_secret = self.lock().lacks_a_secret && !cause.message.is_empty();
        cause.message = if lacks_a_secret {
            "(text withheld: a secret of the run is not set)".into()
        } else {
            self.mask(&cause.message)
        };
        cause.code = self.mask_name(&cause.code);
    }

    pub fn unmask(&self, text: &str) -> String {
        if !is_masked(text) {
            return text.into();
        }
        let known = self.lock();
        let used = known.forms.iter().filter(|(_, mask)| text.contains(*mask));
        used.fold(text.into(), |text, (form, mask)| text.replace(mask, form))
    }

    /// Says whether `text` holds a secret from the environment that is too long to occur by chance.
    fn occurs_in(&self, text: &str) -> bool {
        self.lock().distinct_values().any(|(_, value)| text.contains(value))
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Yields each key of a Kubernetes Secret with its value, decoded.
pub fn values_in(secret: &Value) -> impl Iterator<Item = (&String, Vec<u8>)> {
    let entries = |field| {
        let entries = secret[field].as_object().into_iter().flatten();
        entries.filter_map(|(key, it)| Some((key, it.as_str()?)))
    };
    let decoded = entries("data")
        .map(|(key, value)| (key, BASE64_STANDARD.decode(value.trim()).unwrap_or(value.into())));
    decoded.chain(entries("stringData").map(|(key, value)| (key, value.into())))
}

impl Known {
    fn distinct_values(&self) -> impl Iterator<Item = (&String, &String)> {
        let from_environment = self
            .values
            .iter()
            .filter(|(name, _)| !name.contains('/') && !self.credentials.contains(*name));
        from_environment.filter(|(_, value)| value.len() >= MIN_DISTINCT_BYTES)
    }

    fn telling_credentials(&self) -> impl Iterator<Item = (&String, &String)> {
        let credentials =
            self.credentials.iter().filter_map(|name| self.values.get_key_value(name));
        credentials.filter(|(_, value)| value.len() >= MIN_TELLING_BYTES)
    }

    fn prepare(&mut self) {
        if self.finder.is_none() && !self.forms.is_empty() {
            let mut builder = AhoCorasick::builder();
            self.finder =
                builder.match_kind(MatchKind::LeftmostLongest).build(self.forms.keys()).ok();
        }
    }
    fn learn(&mut self, name: &str, value: &[u8]) {
        let text = String::from_utf8_lossy(value);
        if self.values.get(name).is_some_and(|known| *known == text) {
            return;
        }
        let quoted = Value::from(&*text).to_string();
        let escaped = percent_encode(value, URL_RESERVED).to_string();
        let mut forms = vec![
            quoted[1..quoted.len() - 1].into(),
            escaped.replace("%20", "+"),
            escaped,
            BASE64_STANDARD.encode(value),
        ];
        forms.extend(text.lines().map(|line| line.trim().to_owned()));
        // Inside longer base64, a secret can start at any of three offsets within a group.
        for shifted in (0..3).filter_map(|offset| value.get(offset..)) {
            let groups = &shifted[..shifted.len() / 3 * 3];
            for piece in groups.chunks(PIECE_BYTES).chain([groups]) {
                forms.extend([
                    BASE64_STANDARD_NO_PAD.encode(piece),
                    BASE64_URL_SAFE_NO_PAD.encode(piece),
                ]);
            }
        }
        forms.retain(|form| form.len() >= MIN_DISTINCT_BYTES && *form != text);
        for (number, form) in forms.into_iter().enumerate() {
            self.forms.entry(form).or_insert_with(|| format!("<secret:{name}~{number}>"));
        }
        if self.forms.get(&*text).is_none_or(|mask| mask.contains('~')) {
            self.forms.insert(text.to_string(), format!("<secret:{name}>"));
        }
        self.values.insert(name.into(), text.into());
        self.finder = None;
    }
}
