//! An open claim, which is released once all that carries its mark is accounted for.

use quittance_ledger::Time;
use quittance_replay::Resource;

use crate::context::{Freshness, Halt, Kind, Planner, Progress, Properties, Rank, Reach};
use crate::ownership::claims;
use crate::ownership::open_claims::HOLDER_ENDED;
use crate::scans;
use crate::teardown::cleanup;
use crate::world::processes;

pub(crate) struct OpenClaim;

impl Kind for OpenClaim {
    fn properties(&self) -> Properties {
        Properties { rank: Rank::OpenClaim, reach: Reach::Anything, ..Properties::default() }
    }

    fn settle_unread(&self, p: &mut Planner, claim: &Resource) -> Option<Progress> {
        Some(release_once_swept(p, claim))
    }
}

/// Binds what carries the claim's mark, once nothing more can arrive, and releases the claim.
fn release_once_swept(p: &mut Planner, claim: &Resource) -> Progress {
    let Some(step) = claim.step.map(|it| p.state.step(it)).filter(|it| !it.is_running()) else {
        return Err(Halt::unaccounted("its step has not finished"));
    };
    let ends = processes::of(p.state, step).filter_map(|it| it.settled);
    let ended = ends.chain(step.last_finish().map(|it| it.stamp)).max().unwrap_or_default();
    let orderly = HOLDER_ENDED.of(claim) && !cleanup::was_cut_short(p.state, step);
    let quiet = if orderly { Time::default() } else { ended.at + p.policy().settle };
    p.await_late_arrivals(quiet)?;
    scans::sweep(p, Freshness::after(ended.max(p.teardown_began())).asked_from(quiet))?;
    claims::release(p, claim, "all that carries its mark is accounted for")
}
