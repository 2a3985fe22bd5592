//! What a writer that lacks a secret cannot read or judge.

use quittance_ledger::{Place, fact};
use quittance_replay::{Resource, Standing};

use super::Lookup;
use super::{Halt, Planner, Progress};
use super::{Kind, Kinds};
use crate::world::masks::{could_be, is_masked, masked_secret};
use crate::world::{Fault, Sighting};
use quittance_replay::State;

/// Facts that are only shown. Any other may be needed to address or judge a resource.
const SHOWN: [&str; 3] = [fact::WHY.0, fact::DETAIL.0, fact::EXCEPTION.0];
/// Facts that every decision needs, and that the first rules masked with no check.
const DECISIVE: [&str; 2] = [fact::LOGICAL_ID.0, fact::STACK.0];

/// Fails if the resource cannot be told from others, or it cannot be told whether it is kept.
pub(crate) fn require_secrets_of(p: &Planner, resource: &Resource) -> Progress {
    check_unmasked(p.state, p.rules(resource), resource)
}

fn check_unmasked(state: &State, rules: &dyn Kind, resource: &Resource) -> Progress {
    if state.opening.secrets.is_empty() || rules.properties().lookup == Lookup::Nonce {
        return Ok(());
    }
    let facts = resource.facts.iter().filter(|(name, _)| !SHOWN.contains(&name.as_str()));
    let keep = state.keepers(resource).flat_map(|step| &step.keep);
    (facts.map(|(_, value)| value))
        .chain([&resource.address.name])
        .chain(&resource.identity)
        .chain(keep.filter(|_| fact::LOGICAL_ID.of(resource).is_some()))
        .try_for_each(|text| require_secrets_for(text))?;
    let decisive = DECISIVE.iter().chain(rules.properties().decisive_facts);
    match decisive.filter_map(|name| fact::Text(name).of(resource)).any(is_masked) {
        true => Err(lacking("that is masked in its facts")),
        false => Ok(()),
    }
}

/// Says whether a writer that has unmasked this much of `state` will be stopped by what is left.
pub fn lacks_a_secret(state: &State, kinds: &Kinds) -> bool {
    let mut resources = state.resources.iter().filter(|it| it.standing != Standing::Waived);
    let mut names = state.baseline.iter().chain(state.protected.keys().map(|it| &it.name));
    resources.any(|it| check_unmasked(state, kinds.of(&it.address), it).is_err())
        || names.any(|it| masked_secret(it).is_some())
}

/// A scan would take the run's own masked resources for news, and record their true names.
pub(crate) fn require_secrets_in(p: &Planner, place: &Place) -> Progress {
    if p.state.opening.secrets.is_empty() {
        return Ok(());
    }
    let there = p.index().masked.iter().filter(|it| it.address.place == *place);
    let there = there.filter(|it| it.standing != Standing::Waived);
    let baseline = p.state.baseline.iter().filter(|_| matches!(place, Place::Region(_)));
    let mut texts = there.flat_map(|it| it.names()).chain(baseline.map(String::as_str));
    texts.try_for_each(require_secrets_for)
}

pub(crate) fn require_secrets_for(name: &str) -> Progress {
    masked_secret(name).map_or(Ok(()), |secret| Err(lacking(secret)))
}

/// Says whether `sighting` may be on record under a name that this process cannot unmask.
pub(crate) fn may_be_masked(p: &Planner, sighting: &Sighting) -> bool {
    !p.state.opening.secrets.is_empty()
        && p.index().masked.iter().any(|record| {
            record.address.place == sighting.address.place
                && record.is(&sighting.address.kind)
                && could_be(&record.address.name, &sighting.address.name)
        })
}

fn lacking(secret: &str) -> Halt {
    Halt::Unreadable(Fault::invalid(format!(
        "that needs the secret {secret}; set it to the value that it had when the run started"
    )))
}
