//! How a secret is masked in a recorded name.

use quittance_ledger::fact::MASK_START as START;

/// Returns the mask for a secret in a name. `check` tells a later process whether its own value of
/// the secret is still the same.
pub fn checked_mask(name: &str, check: &str) -> String {
    format!("{START}:{name}#{check}>")
}

pub fn is_masked(text: &str) -> bool {
    text.contains(START)
}

/// Returns the name of the first secret that `text` has a [`checked_mask`] for.
pub fn masked_secret(text: &str) -> Option<&str> {
    let mut masks = text.split(START).skip(1).filter_map(|rest| rest.strip_prefix(':'));
    masks.find_map(|rest| Some(rest.split_once('>')?.0.split_once('#')?.0))
}

/// Says whether `masked` could be `text` with some parts masked.
pub(crate) fn could_be(masked: &str, text: &str) -> bool {
    let mut parts = masked.split(START);
    let start = parts.next().unwrap_or_default().to_owned();
    let pattern = parts.fold(start, |pattern, part| {
        format!("{pattern}*{}", part.split_once('>').map_or("", |(_, rest)| rest))
    });
    wildmatch::WildMatch::new(&pattern).matches(text)
}
