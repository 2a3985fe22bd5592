//! A mark that one attempt hands to someone else, who may put it on anything.

use quittance_ledger::fact::Flag;
use quittance_ledger::{Address, Evidence, Place, kind};
use quittance_replay::{Resource, State, Step};

use super::claims;
use crate::context::{Planner, Progress};
use crate::world::processes;
use crate::world::processes::attempt_name;
use quittance_replay::Stamp;

/// The holder ended by itself, so none of its requests is still on its way.
pub(crate) const HOLDER_ENDED: Flag = Flag("holder_ended");

/// Returns the open claim of the step's latest attempt, and makes it if there is none.
pub(crate) fn claim<'a>(p: &mut Planner<'a>, step: &Step) -> Progress<&'a Resource> {
    let address = Address::new(kind::OPEN_CLAIM, &Place::Ledger, attempt_name(step));
    claims::claim_openly(p, step, &address, Evidence::new())
}

/// Returns the open claim of the last attempt that got as far as making one.
pub(crate) fn latest<'a>(state: &'a State, step: &'a Step) -> Option<&'a Resource> {
    state.resources_of(step).filter(|it| it.is(kind::OPEN_CLAIM)).last()
}

/// Lists the nonces that the step's attempts were given.
pub(crate) fn nonces(state: &State, step: &Step) -> Vec<String> {
    let claims = state.resources_of(step).filter(|it| it.is(kind::OPEN_CLAIM));
    claims.filter_map(|it| Some(it.claim.as_ref()?.nonce.clone())).collect()
}

/// When the holder of an attempt's mark was known to make nothing more: once its processes were
/// gone and its step was being taken down, however long that then takes.
pub(super) fn holder_done(state: &State, claim: &Resource) -> Option<Stamp> {
    let step = state.step(claim.step.filter(|_| claim.is(kind::OPEN_CLAIM))?);
    let mut processes = processes::of(state, step);
    processes.try_fold(step.dismantled_since?, |last, it| Some(last.max(it.settled?)))
}
