//! The patterns of `--discard`.

use quittance_ledger::Address;
use quittance_ledger::fact::{self, HasFacts};
use quittance_replay::{State, pattern_of, shell_word};

use super::shared;

/// Returns the pattern in force that names what is at `address`.
pub fn discarding<'a>(
    state: &'a State,
    address: &Address,
    facts: &impl HasFacts,
) -> Option<&'a String> {
    state.discarding.iter().find(|pattern| is_named(pattern, address, facts))
}

/// Says whether a pattern of `--discard` names what is at `address`. A member also goes by its
/// logical id.
pub fn is_named(pattern: &str, address: &Address, facts: &impl HasFacts) -> bool {
    let by_id =
        |id: &str| shared::matches(pattern, &Address { name: id.into(), ..address.clone() });
    shared::matches(pattern, address) || fact::LOGICAL_ID.of(facts).is_some_and(by_id)
}

/// The `--discard` flag that lets the holder at `address` go.
pub(crate) fn discard_flag(address: &Address) -> String {
    format!("`--discard {}`", shell_word(&pattern_of(address)))
}
