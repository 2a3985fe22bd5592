//! A mark that one attempt hands to someone else, who may put it on anything.

use quittance_ledger::fact::Flag;
use quittance_ledger::{Address, Evidence, Place, Time, kind};
use quittance_replay::{Resource, Stamp, State, Step};

use super::processes;
use crate::context::{Freshness, Halt, Kind, Planner, Progress, Rank, Reach};
use crate::ownership::claims;
use crate::scans;
use crate::teardown::cleanup;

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

pub(super) fn attempt_name(step: &Step) -> String {
    format!("{}#{}", step.spec.id, step.attempt)
}

pub(super) struct OpenClaim;

impl Kind for OpenClaim {
    fn reach_of_mark(&self, _: &Resource, _: &Place) -> Reach {
        Reach::Anything
    }

    /// The holder is done once its processes are gone and its step is being taken down, however
    /// long that then takes.
    fn holder_done(&self, state: &State, step: &Step) -> Option<Stamp> {
        let since = step.dismantled_since?;
        processes::of(state, step).try_fold(since, |last, it| Some(last.max(it.settled?)))
    }

    fn rank(&self, _: &Resource) -> Rank {
        Rank::OpenClaim
    }

    /// Binds what carries the claim's mark, once nothing more can arrive, and releases the claim.
    fn settle<'a>(&self, p: &mut Planner<'a>, claim: &'a Resource, _: Time) -> Progress {
        let Some(step) = claim.step.map(|it| p.state.step(it)).filter(|it| !it.is_running()) else {
            return Err(Halt::unaccounted("its step has not finished"));
        };
        let ends = processes::of(p.state, step).filter_map(|it| it.settled);
        let ended = ends.chain(step.last_finish().map(|it| it.stamp)).max().unwrap_or_default();
        let orderly = HOLDER_ENDED.of(claim) && !cleanup::was_cut_short(p.state, step);
        let quiet = if orderly { Time::default() } else { ended.at + p.policy().settle };
        p.pause_until(quiet)?;
        scans::sweep(p, Freshness::after(ended.max(p.teardown_began())).asked_from(quiet))?;
        claims::release(p, claim, "all that carries its mark is accounted for")
    }
}
