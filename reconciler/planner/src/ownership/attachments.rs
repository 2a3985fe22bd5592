//! A stack's member may only change what lies outside the stack if that is the run's, or is shared.

use std::collections::BTreeSet;

use quittance_ledger::{Address, fact};
use quittance_replay::{Resource, Standing, Step, pattern_of};

use super::marked_for_another;
use crate::context::{Freshness, Halt, Planner, Progress};
use crate::keep_and_shared::shared;
use crate::world::calls::{ANY_STORE, Sought};

/// Fails unless each of `attachments` may be changed. The shared ones are noted on `record`.
pub(crate) fn require_leave(
    p: &mut Planner,
    step: &Step,
    record: &Resource,
    attachments: &[Address],
    fresh: Freshness,
) -> Progress {
    let known = BTreeSet::from_iter(fact::ATTACHED_TO.of(record).map(String::from));
    let mut all = known.clone();
    for address in attachments {
        if !is_someone_elses(p, address, fresh)? {
            continue;
        }
        if !shared::covers(p, step, address) {
            let what = match address.name == ANY_STORE {
                true => format!(
                    "some {} that is in another account, or whose name cannot be worked out",
                    address.kind
                ),
                false => format!("{address}, which is not this run's"),
            };
            return Err(Halt::Failed(format!(
                "a member of the stack would overwrite a policy, a setting or data of {what}; to allow that, {}",
                shared::how_to_share(p.state, address)
            )));
        }
        all.insert(pattern_of(address));
    }
    p.note(record, (all != known).then(|| fact::ATTACHED_TO.is(all.iter().map(String::as_str))))
}

/// What is missing may be a member that the stack is about to make.
fn is_someone_elses(p: &mut Planner, address: &Address, fresh: Freshness) -> Progress<bool> {
    let (state, sought) = (p.state, Sought::named(address.clone()));
    let is_owned = |it: &Resource| it.standing == Standing::Owned;
    if address.name == ANY_STORE {
        return Ok(true);
    }
    let found = match p.observe(sought.clone(), fresh, |_| sought) {
        Err(Halt::Unreadable(fault)) if fault.is_lasting() => {
            return Ok(!state.at(address).any(is_owned));
        }
        found => found?.first(),
    };
    let Some(it) = found else { return Ok(false) };
    if state.known(&it.address, &it.identity).is_some_and(is_owned)
        || it.marks.run == state.opening.uid
    {
        return Ok(false);
    }
    match marked_for_another(p, it).filter(|_| it.marks.show_a_run()) {
        Some(other) => Err(Halt::Failed(format!(
            "a member of the stack would change {address}, which is marked for {other}"
        ))),
        None => Ok(true),
    }
}
