//! An open claim, which is released once all that carries its mark is accounted for.

use quittance_ledger::{Place, Time};
use quittance_replay::{Resource, Stamp, State, Step};

use crate::context::{Freshness, Halt, Kind, Planner, Progress, Rank, Reach};
use crate::ownership::claims;
use crate::ownership::open_claims::HOLDER_ENDED;
use crate::scans;
use crate::teardown::cleanup;
use crate::world::processes;

pub(crate) struct OpenClaim;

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
