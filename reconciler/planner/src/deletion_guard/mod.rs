//! The guard before every deletion: only the end of a run destroys data, and what was promised to
//! stay is never taken along by something else.
//!
//! Holding data is a property of a kind, and the one function that deletes asks for it. So a new
//! reason to delete something cannot forget the rule.

mod along;
pub(crate) mod blockers;
pub mod contents;
mod finalizer_needs;
pub(crate) mod finalizers;
mod needs;
pub(crate) mod promises;
pub(crate) mod volume_claims;

use quittance_ledger::fact::{Flag, Text};
use quittance_ledger::{Address, Event, Outcome, Place, Tie};
use quittance_replay::{Resource, Standing, State};

pub(crate) use self::along::{Along, Scope, members_along, taken_along};
pub(crate) use self::needs::kept_user;
use crate::context::{Halt, Planner, Progress, is_holder, records};
use crate::keep_and_shared::discard::{discard_flag, discarding};
use crate::ownership::{dependants, settling, stacks};
use crate::world::{Cause, Query, Sighting, Target, members, stack};

/// The pattern of `--discard` under which its deletion began.
const DISCARDED: Text = Text("discarded");
/// The stack was deleted before its creation had succeeded, so its members have served nobody.
const NEVER_BUILT: Flag = Flag("never_built");

/// Asks whether an exact read shows the target to be empty. An approximate count shows nothing.
#[derive(Debug)]
pub struct IsEmpty(pub Target);

impl Query for IsEmpty {
    type Subject = Address;
    type Answer = bool;

    fn messages(_: &mut bool) -> Vec<&mut Cause> {
        Vec::new()
    }
}

/// Why a resource is not deleted now. Each text is a reason for people to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// It would take along something that was promised to stay, or that such a thing needs.
    Promise(String),
    /// It would take along another run's resource, or someone else's data.
    Foreign(String),
    /// It holds data, would take some along, or is needed by a holder that stays.
    Data(String),
}

/// Halts unless `resource` may be deleted now, and records what becomes of it otherwise.
pub(crate) fn guard<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    sighting: &Sighting,
) -> Progress {
    let is_early = !is_at_its_end(p.state, resource);
    if p.rules(resource).is_stack() {
        stacks::record_members(p, resource, p.current(resource))?;
        let is_unbuilt = is_early && stack::is_unbuilt(resource, sighting);
        p.note(resource, is_unbuilt.then(|| NEVER_BUILT.set()))?;
    } else if is_early {
        let fresh = p.recent(dependants::traced_since(p, resource));
        dependants::record_place(p, &resource.address.place, fresh)?;
    }
    let along = taken_along(p, resource, sighting, Scope::of(p.state))?;
    if let Some(obstacle) = obstacle(p, resource, sighting, &along)? {
        return leave(p, resource, obstacle);
    }
    let pattern = discarding(p.state, &resource.address, resource).filter(|_| is_early);
    p.note(resource, pattern.map(|pattern| DISCARDED.is(pattern)))?;
    contents::record_holders(p, resource, &along)
}

/// Says what forbids the deletion of `resource`, with which `along` would go. It records nothing,
/// so the dry runs ask here too.
pub(crate) fn obstacle<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    sighting: &Sighting,
    along: &[Along<'a>],
) -> Progress<Option<Obstacle>> {
    if let Some(why) = promises::broken_promise(p, resource, along) {
        return Ok(Some(Obstacle::Promise(why)));
    }
    if let Some(user) = kept_user(p, resource)? {
        return Ok(Some(Obstacle::Promise(format!("{} stays, and needs it", user.address))));
    }
    if let Some(why) = contents::foreign(p, resource, along) {
        return Ok(Some(Obstacle::Foreign(why)));
    }
    if is_at_its_end(p.state, resource) {
        // One step's end is not the end of what is another's, or of what has been spared.
        let mut records = along.iter().filter_map(|it| it.record);
        let stays = records.find(|record| {
            record.standing == Standing::Owned
                && !is_at_its_end(p.state, record)
                && !is_discarded(p, record)
        });
        return Ok(stays.map(|it| Obstacle::Data(format!("{} would go with it", it.address))));
    }
    Ok(why_spared(p, resource, sighting, along)?.map(Obstacle::Data))
}

fn why_spared<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    sighting: &Sighting,
    along: &[Along<'a>],
) -> Progress<Option<String>> {
    let state = p.state;
    let is_pruned = state.is_to_go(resource);
    let stays = |other: &&Resource| {
        let is_wanted =
            if is_pruned { !state.is_to_go(other) } else { other.step != resource.step };
        other.standing == Standing::Owned && is_wanted
    };
    if let Some(wanted) = along.iter().filter_map(|it| it.record).find(stays) {
        return Ok(Some(format!("{} would go with it", wanted.address)));
    }
    if is_discarded(p, resource) || stack::is_unbuilt(resource, sighting) {
        return Ok(None);
    }
    if let Some(annotation) = sighting.do_not_prune.filter(|_| is_pruned) {
        return Ok(Some(format!("it has `{annotation}`")));
    }
    if !is_pruned && p.replacing.is_none() && needs::is_a_renewed_secret(state, resource) {
        return Ok(Some("it has taken the place of an earlier one".into()));
    }
    if would_lose_data(p, Some(resource), sighting)? {
        return Ok(Some("it holds data".into()));
    }
    for &Along { record, sighting: other, .. } in along {
        let is_annotated = is_pruned && other.do_not_prune.is_some() && !other.controlled;
        let is_kept =
            (is_annotated || record.is_some_and(|it| it.spared)) && !may_go(p, record, other);
        if would_lose_data(p, record, other)? {
            return Ok(Some(format!("{}, which holds data, would go with it", other.address)));
        } else if is_kept {
            return Ok(Some(format!("{} would go with it", other.address)));
        }
    }
    if let Some(unseen) = contents::unseen(p, resource)? {
        return Ok(Some(format!("it may hold data, since {unseen} cannot be listed")));
    }
    let user = needs::spared_user(p, resource)?;
    Ok(user.map(|user| format!("{} stays, and may need it", user.address)))
}

/// Records that `resource` stays because of `obstacle`, or fails if a step needs it gone.
pub(crate) fn leave(p: &mut Planner, resource: &Resource, obstacle: Obstacle) -> Progress {
    let (is_replaced, is_torn_down) = (p.replacing == Some(resource.id), p.state.is_torn_down());
    match obstacle {
        Obstacle::Data(why) if is_replaced => Err(Halt::Failed(format!(
            "it is in the way, and is not deleted because {why}; {} lets it go",
            discard_flag(&resource.address)
        ))),
        Obstacle::Promise(why) | Obstacle::Foreign(why) if is_replaced => Err(Halt::Failed(why)),
        Obstacle::Foreign(why) if is_at_its_end(p.state, resource) => Err(Halt::Failed(why)),
        Obstacle::Promise(why) | Obstacle::Data(why) if is_torn_down => {
            settling::except(p, resource, &why)
        }
        Obstacle::Promise(reason) | Obstacle::Foreign(reason) | Obstacle::Data(reason) => {
            p.record_on(resource, Event::Spared { resource: resource.id, reason })
        }
    }
}

/// Says whether it has been decided that the resource stays for now.
pub(crate) fn is_passed_over(p: &Planner, resource: &Resource) -> bool {
    let is_undisputed = resource.spared && !p.state.is_pruning() && p.state.discarding.is_empty();
    p.replacing != Some(resource.id) && (resource.passed_over > p.phase_began() || is_undisputed)
}

/// Says whether a person has ended the whole run, or by name the step that uses `resource`.
pub(crate) fn is_at_its_end(state: &State, resource: &Resource) -> bool {
    let step = resource.step.map(|step| state.step(step));
    let is_taken_down = step.is_some_and(|it| it.dismantled && !(it.dropped && state.is_pruning()));
    state.is_torn_down()
        || is_taken_down && !state.lineage(resource).any(|it| it.dropped || it.spared)
}

/// Says whether deleting `sighting` would destroy data that nobody has let go.
pub(crate) fn would_lose_data(
    p: &mut Planner,
    record: Option<&Resource>,
    sighting: &Sighting,
) -> Progress<bool> {
    let Sighting { address, identity, .. } = sighting;
    if !is_holder(p.kinds, address, sighting) || may_go(p, record, sighting) {
        return Ok(false);
    }
    if matches!(address.place, Place::Cluster(_)) || !members::is_identified(sighting) {
        return Ok(true);
    }
    let query = |_: &Planner| {
        IsEmpty(Target { identity: Some(identity.clone()), ..Target::at(address.clone()) })
    };
    match p.observe(address.clone(), p.recent(p.phase_began()), query) {
        Err(Halt::Unreadable(_)) => Ok(true),
        is_empty => is_empty.map(|is_empty| !is_empty),
    }
}

fn may_go(p: &Planner, record: Option<&Resource>, sighting: &Sighting) -> bool {
    discarding(p.state, &sighting.address, sighting).is_some()
        || record.is_some_and(|it| is_discarded(p, it) || has_served_nobody(p.state, it))
}

/// An automatic retry starts afresh, unless people have had the run to use.
fn has_served_nobody(state: &State, resource: &Resource) -> bool {
    let step = resource.step.map(|step| state.step(step));
    let is_of_a_failed_attempt = step.is_some_and(|step| {
        step.attempt == resource.attempt && step.outcome() == Some(Outcome::Failed)
    });
    is_of_a_failed_attempt && !state.was_held && state.teardown.is_none()
        || state.lineage(resource).any(|it| NEVER_BUILT.of(it))
}

/// Says whether `--discard` names the resource, or something that is going and takes it along.
fn is_discarded(p: &Planner, resource: &Resource) -> bool {
    let state = p.state;
    if state.discarding.is_empty() {
        return false;
    }
    let takes_it_along = |other: &&Resource| {
        let is_going = state.is_to_go(other) || DISCARDED.of(other).is_some();
        is_going && is_discarded(p, other)
    };
    let parent = resource.parent().filter(|_| resource.tie() != Some(Tie::Named));
    let container = records::owned_container(p, &resource.address);
    discarding(state, &resource.address, resource).is_some()
        || parent.map(|it| state.resource(it)).iter().chain(&container).any(takes_it_along)
}
