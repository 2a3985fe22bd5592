//! Whose a thing is that stands in a deletion's way.

use quittance_replay::Resource;

use crate::context::{Blocker, Halt, Planner, Progress, records};
use crate::ownership::{self, aliases};
use crate::world::Sighting;

/// Returns the blocker's record if it is ours. Fails if it is a stranger's, unless it lies in a
/// container of ours.
pub(crate) fn spare_blocker<'a>(
    p: &mut Planner<'a>,
    sighting: &Sighting,
    blocker: Blocker,
) -> Progress<Option<&'a Resource>> {
    let unidentified =
        || aliases::record_without_a_row(p.state, sighting).filter(|it| it.was_owned());
    let (ours, address) =
        (records::owned(p, &sighting.identity).or_else(unidentified), &sighting.address);
    if ours.is_some() || ownership::is_in_our_container(p, address)? {
        return Ok(ours);
    }
    let relation = match blocker {
        Blocker::User => "depends on it",
        Blocker::Occupant => "is inside it",
        Blocker::OlderVolume => "would go with it; give that the reclaim policy `Retain`",
    };
    Err(Halt::Failed(format!("{address}, which is not this run's, {relation}")))
}
