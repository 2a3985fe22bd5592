//! What a tool's deletion of one of the run's objects needs before it, and what follows it.

use quittance_ledger::Tie;
use quittance_replay::Resource;

use super::Case;
use crate::context::requests::quiet_from;
use crate::context::{Halt, Meaning, Planner, Progress, all};
use crate::deletion_guard::{Scope, blockers, contents, promises, taken_along, volume_claims};
use crate::keep_and_shared::{keep, shared};
use crate::ownership::{dependants, derivation};
use crate::teardown::removal;
use crate::world::Sighting;
use crate::world::object::may_have_lasting_dependants;

/// Applies the guards that our own deletions have, and records the object's dependants while they
/// still name it. The tool may ask for them to be orphaned.
pub(super) fn prepare<'a>(
    p: &mut Planner<'a>,
    case: &Case,
    object: &'a Resource,
    sighting: &Sighting,
) -> Progress {
    guard(p, case, object, sighting).map_err(|halt| match halt {
        Halt::Failed(why) => Halt::Failed(format!(
            "{} is not deleted: {why}; {} if it is not for this run alone",
            object.address,
            shared::how_to_share(p.state, &object.address)
        )),
        other => other,
    })
}

fn guard<'a>(
    p: &mut Planner<'a>,
    case: &Case,
    object: &'a Resource,
    sighting: &Sighting,
) -> Progress {
    let follows = (object.tie() == Some(Tie::Follower)).then(|| "it goes by itself".into());
    let kept = keep::kept_by(p, object).map(|key| format!("it is kept by `{key}`"));
    if let Some(why) = follows.or(kept).or_else(|| removal::refusal(p, object, sighting)) {
        return Err(Halt::Failed(why));
    }
    // While ours is there, a late copy of its creation fails harmlessly.
    p.pause_until(quiet_from(p, object))?;
    // A write to a shared object may have made this one its owner.
    let since = p.phase_began().max(shared::last_write(p.state));
    // Other dependants go with the object, and the last search finds any that do not. So a suite
    // that makes and deletes objects in turn does not pay for a search each time.
    let can_lose_track =
        case.request.hints.orphans || may_have_lasting_dependants(object, sighting);
    let since = if can_lose_track { since.max(object.touched) } else { since };
    let (orphans, fresh) = (case.request.hints.orphans, case.fresh(object.touched));
    let traced = match orphans {
        true => dependants::record_place(p, &object.address.place, p.recent(since)).map(drop),
        false => dependants::trace_since(p, object, since),
    };
    let relatives = derivation::record_relatives(p, object, fresh)?;
    traced?;
    // The tool may go on to delete their namespace, or to make a successor that adopts them.
    volume_claims::record(p, object, fresh)?;
    if !orphans {
        volume_claims::spare_older_volumes(p, object, sighting, since, fresh)?;
    }
    // What a tool deletes of the run's own data is its user's decision, but a promise is not.
    let along = taken_along(p, object, sighting, Scope::Promises)?;
    if let Some(why) =
        promises::broken_promise(p, object, &along).or_else(|| contents::foreign(p, object, &along))
    {
        return Err(Halt::Failed(why));
    }
    all(relatives.iter().map(|relative| match p.rules(object).meaning(relative) {
        Meaning::Block(blocker) => {
            blockers::spare_blocker(p, &relative.sighting, blocker).map(drop)
        }
        _ => Ok(()),
    }))
}
