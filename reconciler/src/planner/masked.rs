//! What a process cannot do when the journal has a secret in a name, and the process lacks it.

use quittance_ledger::{Place, kind};
use quittance_replay::{NEEDS_SECRET, Resource, Standing};

use super::{Halt, Planner, Progress};
use crate::cloud::{Fault, Sighting, fact};
use crate::secrets::{could_be, is_masked, masked_secret};

/// The facts that are only shown. Every other one may be needed to address or judge a resource.
const SHOWN: [&str; 3] = [fact::WHY, fact::DETAIL, fact::EXCEPTION];
/// Under the first rules these were masked with no check, and a name that was has `UNFENCED`.
const DECISIVE: [&str; 4] = [fact::LOGICAL_ID, fact::STACK, fact::SHAPE, fact::SSM_PATHS];

impl Planner<'_> {
    /// Fails if the resource cannot be told from others, or it cannot be told whether it is kept.
    pub(super) fn require_secrets_of(&self, resource: &Resource) -> Progress {
        if self.state.opening.secrets.is_empty() || resource.is(kind::PROCESSES) {
            return Ok(());
        }
        let facts = resource.facts.iter().filter(|(name, _)| !SHOWN.contains(&name.as_str()));
        let keep = self.state.keepers(resource).flat_map(|step| &step.keep);
        let mut texts = (facts.map(|(_, value)| value))
            .chain([&resource.address.name])
            .chain(&resource.identity)
            .chain(keep.filter(|_| resource.fact(fact::LOGICAL_ID).is_some()));
        match texts.find_map(|text| masked_secret(text)) {
            Some(secret) => Err(lacking(secret)),
            None if DECISIVE.iter().filter_map(|name| resource.fact(name)).any(is_masked) => {
                Err(lacking("that is masked in its facts"))
            }
            None => Ok(()),
        }
    }

    /// A scan would take the run's own masked resources for news, and record their true names.
    pub(super) fn require_secrets_in(&self, place: &Place) -> Progress {
        if self.state.opening.secrets.is_empty() {
            return Ok(());
        }
        let there = self.index().masked.iter().filter(|it| it.address.place == *place);
        let there = there.filter(|it| it.standing != Standing::Waived);
        let baseline = self.state.baseline.iter().filter(|_| matches!(place, Place::Region(_)));
        let mut texts = there.flat_map(|it| it.names()).chain(baseline.map(String::as_str));
        texts.try_for_each(require_secrets_for)
    }

    /// Whether `sighting` may be on record under a name that this process cannot unmask.
    pub(super) fn may_be_masked(&self, sighting: &Sighting) -> bool {
        !self.state.opening.secrets.is_empty()
            && self.index().masked.iter().any(|it| {
                it.address.place == sighting.address.place
                    && it.is(&sighting.address.kind)
                    && could_be(&it.address.name, &sighting.address.name)
            })
    }
}

pub(super) fn require_secrets_for(name: &str) -> Progress {
    masked_secret(name).map_or(Ok(()), |secret| Err(lacking(secret)))
}

fn lacking(secret: &str) -> Halt {
    Halt::Blind(Fault::invalid(format!(
        "{NEEDS_SECRET} {secret}; set it to the value that it had when the run started"
    )))
}
