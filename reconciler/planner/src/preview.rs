//! What would become of a resource, for `plan` and `teardown --dry-run`. The loop's own rules say.

use std::collections::BTreeMap;
use std::fmt;

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::{Address, Place, ResourceId, StepDefinition, Tie};
use quittance_replay::{Resource, Standing, State};

use crate::context::{
    Freshness, Kinds, Plan, Planner, Progress, Situation, all, at_rest, is_holder,
};
use crate::data::{self, Obstacle, Scope, taken_along};
use crate::keeping::keep;
use crate::ownership;
use crate::teardown::removal;
use crate::world::object;
use crate::world::{Phase, ReadPresence, StackWork, members};

/// A run, or its teardown, would do this to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A step would create it.
    Create,
    /// A step would update it.
    Update,
    /// A step would leave it as it is.
    Unchanged,
    /// A step would delete it and make it again.
    Replace,
    /// Another step would take it over.
    Move,
    /// A step would use it as it is, or create it if it is missing, and it would stay.
    Share,
    /// A step would fail, since a stranger has its name.
    Collides,
    /// It would be deleted, by the run or by its stack.
    Delete,
    /// Its stack would leave it, and the run would then delete it.
    Purge,
    /// Its stack would leave a snapshot of it as residue.
    Snapshot,
    /// Its stack would leave it as residue.
    Retain,
    /// It would stay as an exception.
    Keep,
    /// The files no longer have it, and it would stay until the end of the run.
    Spare,
    /// Its change or deletion would be refused, since it is protected, holds data, or someone else
    /// has a share in it.
    Blocked,
    /// It is a claim, which would be bound or released.
    Resolve,
    /// It is not the run's, and would be reported as residue.
    Report,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Says what the first step to name `address` would do there, if no stranger has the name.
pub fn first_action(address: &Address) -> Action {
    if object::is_provided(address) { Action::Update } else { Action::Create }
}

/// A template declares this member.
pub struct DeclaredMember<'a> {
    /// The template knows it by this name.
    pub logical_id: &'a str,
    /// It has this deletion policy.
    pub policy: Policy,
    /// A reader or Cloud Control may be able to read its identity.
    pub identifiable: bool,
}

/// Says what would become of a member of a stack that is yet to be deployed. Returns `None` if the
/// stack would simply delete it.
pub fn declared_fate(
    step: &StepDefinition,
    stack: &StackWork,
    member: &DeclaredMember,
) -> Option<Action> {
    let stack_names = Vec::from_iter(fact::ARTIFACT.of(&stack.facts));
    let kept = step.keep.iter().any(|it| keep::names_member(it, member.logical_id, &stack_names));
    match member.policy {
        Policy::Delete => None,
        Policy::Snapshot if !kept => Some(Action::Snapshot),
        _ => Some(fate_after_stack(kept, step.purge && member.identifiable)),
    }
}

/// Says what an update would do to each member of `stack` whose logical id the new template `lacks`.
/// Those that are [`Action::Blocked`] hold data, unless a read shows them to be empty.
pub fn lost_members<'a>(
    state: &'a State,
    kinds: &Kinds,
    stack: &'a Resource,
    lacks: impl Fn(&str) -> bool,
) -> Vec<(Action, &'a Resource)> {
    let owned = members::of(state, stack)
        .filter(|it| it.standing == Standing::Owned && !fact::FORMER.of(*it));
    let lost = owned.filter(|it| fact::LOGICAL_ID.of(it).is_some_and(&lacks));
    let is_discarded = |it: &Resource| data::discarding(state, &it.address, it).is_some();
    let fate = |member: &Resource| match is_holder(kinds, &member.address, member) {
        _ if members::is_retained(member) => Action::Retain,
        true if !is_discarded(member) && !is_discarded(stack) => Action::Blocked,
        _ => Action::Delete,
    };
    lost.map(|member| (fate(member), member)).collect()
}

/// What the guard before each deletion would find.
#[derive(Default)]
pub struct Forecast {
    /// Why these would not be deleted.
    pub obstacles: BTreeMap<ResourceId, Obstacle>,
    /// The holders of data that would go with these containers, and that the run has no record of.
    pub contents: Vec<(ResourceId, Address)>,
}

/// Asks the guard about all that is to go. Until every read is in, this returns no forecast, and a
/// plan with the queries to ask.
pub fn forecast(situation: Situation) -> (Option<Forecast>, Plan) {
    let mut planner = Planner::new(situation);
    let (p, mut forecast) = (&mut planner, Forecast::default());
    let state = p.state;
    let going = state.resources.iter().filter(|it| {
        let has_own_deletion = match it.tie() {
            Some(Tie::Member) => members::is_retained(*it),
            tie => !matches!(tie, Some(Tie::Dependant | Tie::Follower)),
        };
        it.standing == Standing::Owned
            && state.is_to_go(it)
            && has_own_deletion
            && it.address.place != Place::Ledger
            && keep::kept_by(p, it).is_none()
    });
    let done = all(Vec::from_iter(going)
        .into_iter()
        .map(|resource| at_rest(ask_the_guard(p, resource, &mut forecast))));
    (done.is_ok().then_some(forecast), planner.plan)
}

fn ask_the_guard<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    forecast: &mut Forecast,
) -> Progress {
    let presence = p.presence(resource, Freshness::after(p.state.attached))?;
    let Some(sighting) =
        ownership::same(resource, presence).filter(|it| it.phase != Phase::Deleting)
    else {
        return Ok(());
    };
    let along = taken_along(p, resource, sighting, Scope::of(p.state))?;
    let obstacle = data::obstacle(p, resource, sighting, &along)?;
    let unrecorded =
        along.iter().filter(|it| it.is_contained && it.record.is_none()).map(|it| it.sighting);
    let holders =
        unrecorded.filter(|it| obstacle.is_none() && is_holder(p.kinds, &it.address, *it));
    forecast.contents.extend(holders.map(|holder| (resource.id, holder.address.clone())));
    forecast.obstacles.extend(obstacle.map(|obstacle| (resource.id, obstacle)));
    Ok(())
}

/// Says what a teardown or a pruning would do to each resource, in the order of their ids.
pub fn fates(situation: Situation, forecast: &Forecast) -> Vec<Action> {
    let p = &Planner::new(situation);
    p.state.resources.iter().map(|resource| fate(p, forecast, resource)).collect()
}

fn fate(p: &Planner, forecast: &Forecast, resource: &Resource) -> Action {
    let stack = members::living_stack_of(p.state, resource).map(|stack| fate(p, forecast, stack));
    let kept = keep::kept_by(p, resource).is_some();
    let stays_with_it =
        |it: &&Resource| it.id == resource.id || resource.tie() != Some(Tie::Inside);
    let obstacle = p
        .state
        .lineage(resource)
        .filter(stays_with_it)
        .find_map(|it| forecast.obstacles.get(&it.id));
    let fate = match (resource.standing, obstacle, stack) {
        (Standing::Claimed, ..) => return Action::Resolve,
        (Standing::Residue, ..) => return Action::Report,
        (Standing::Excepted | Standing::Waived, ..) => return Action::Keep,
        (_, Some(_), _) if !p.state.is_torn_down() => return Action::Spare,
        (_, Some(Obstacle::Foreign(_)), _) => return Action::Blocked,
        (_, Some(_), _) => return Action::Keep,
        (.., Some(stays @ (Action::Keep | Action::Retain | Action::Blocked))) => return stays,
        (.., Some(_)) if !members::is_retained(resource) => return Action::Delete,
        _ if resource.tie() == Some(Tie::Member) => {
            fate_after_stack(kept, members::may_purge(p.state, resource))
        }
        _ if kept => Action::Keep,
        _ => Action::Delete,
    };
    match fate {
        Action::Delete | Action::Purge if is_refused(p, resource) => Action::Blocked,
        Action::Purge => Action::Delete,
        stays => stays,
    }
}

fn fate_after_stack(kept: bool, may_purge: bool) -> Action {
    match (kept, may_purge) {
        (true, _) => Action::Keep,
        (false, true) => Action::Purge,
        (false, false) => Action::Retain,
    }
}

/// Says whether the latest read of the resource shows something that forbids its deletion.
fn is_refused(p: &Planner, resource: &Resource) -> bool {
    let read = p.observations.latest::<ReadPresence>(&resource.id);
    let sighting = read.and_then(|it| ownership::same(resource, it.result.as_ref().ok()?));
    sighting.is_some_and(|it| {
        it.phase != Phase::Deleting && removal::refusal(p, resource, it).is_some()
    })
}
