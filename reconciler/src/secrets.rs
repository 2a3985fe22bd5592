//! Keeps secrets out of the ledger and the output. A chain cannot be scrubbed later.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::cloud::Cause;

/// A Secret also holds ports and flags. Masking or refusing those would spoil every name.
const MIN_DISTINCT_BYTES: usize = 6;
/// Tools wrap base64 at 64 or 76 columns, so it is also looked for in short pieces.
const PIECE_BYTES: usize = 12;
const MASK: &str = "<secret>";
const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Default)]
pub struct Secrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// By name, for putting a secret back into an output that was masked.
    values: BTreeMap<String, String>,
    /// Each form that a secret may be echoed in, and what replaces it.
    forms: BTreeMap<String, String>,
    finder: Option<AhoCorasick>,
    /// The run has a secret that this process lacks.
    blind: bool,
}

impl Secrets {
    pub fn learn_from_environment(&self, name: &str) -> Option<String> {
        let value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
        self.lock().learn(name, value.as_bytes());
        Some(value)
    }

    pub fn learn_from_object(&self, name: &str, value: &[u8]) {
        if value.len() >= MIN_DISTINCT_BYTES {
            self.lock().learn(name, value);
        }
    }

    /// From now on, free text from outside is dropped and only its code is kept.
    pub fn go_blind(&self) {
        self.lock().blind = true;
    }

    pub fn mask(&self, text: &str) -> String {
        let mut known = self.lock();
        if known.forms.is_empty() {
            return text.into();
        }
        let Known { forms, finder, .. } = &mut *known;
        if finder.is_none() {
            *finder = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(forms.keys())
                .ok();
        }
        let Some(finder) = finder else { return MASK.into() };
        let mut masked = String::new();
        finder.replace_all_with(text, &mut masked, |_, form, masked| {
            masked.push_str(&forms[form]);
            true
        });
        masked
    }

    /// For names and facts, which must stay usable unless they really hold a secret.
    pub fn mask_name(&self, name: &str) -> String {
        if self.within(name) { self.mask(name) } else { name.into() }
    }

    pub fn mask_cause(&self, cause: &mut Cause) {
        let blind = self.lock().blind && !cause.message.is_empty();
        cause.message = if blind {
            "(text withheld: a secret of the run is not set)".into()
        } else {
            self.mask(&cause.message)
        };
        cause.code = self.mask_name(&cause.code);
    }

    pub fn unmask(&self, text: &str) -> String {
        self.lock()
            .values
            .iter()
            .fold(text.into(), |text, (name, value)| text.replace(&named_mask(name), value))
    }

    /// Whether `text` holds a secret from the environment that is too long to be there by chance.
    pub fn within(&self, text: &str) -> bool {
        let known = self.lock();
        let mut from_environment = known.values.iter().filter(|(name, _)| !name.contains('/'));
        from_environment.any(|(_, value)| value.len() >= MIN_DISTINCT_BYTES && text.contains(value))
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Known {
    fn learn(&mut self, name: &str, value: &[u8]) {
        let text = String::from_utf8_lossy(value);
        if self.values.get(name).is_some_and(|known| *known == text) {
            return;
        }
        let quoted = serde_json::Value::from(&*text).to_string();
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
        for form in forms.into_iter().filter(|form| form.len() >= MIN_DISTINCT_BYTES) {
            self.forms.entry(form).or_insert(MASK.into());
        }
        if self.forms.get(&*text).is_none_or(|mask| mask == MASK) {
            self.forms.insert(text.to_string(), named_mask(name));
        }
        self.values.insert(name.into(), text.into());
        self.finder = None;
    }
}

fn named_mask(name: &str) -> String {
    format!("<secret:{name}>")
}

pub fn is_masked(text: &str) -> bool {
    text.contains(MASK.trim_end_matches('>'))
}
