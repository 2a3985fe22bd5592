//! What would become of a resource, for `plan` and `teardown --dry-run`. The loop's own rules say.

use std::fmt;

use quittance_ledger::{Address, StepSpec, Tie};
use quittance_replay::{Resource, Standing, State};

use crate::fact::Policy;
use crate::kinds::Kinds;
use crate::steps::stack::StackWork;
use crate::world::{Phase, ReadPresence};
use crate::{Planner, Situation, fact, keep, members, ownership, removal};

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
pub fn first_action(kinds: &Kinds, address: &Address) -> Action {
    if kinds.of(address).is_provided(address) { Action::Update } else { Action::Create }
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
    step: &StepSpec,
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
pub fn lost_members(
    state: &State,
    stack: &Resource,
    lacks: impl Fn(&str) -> bool,
) -> Vec<(Action, Address)> {
    let owned = members::of(state, stack).filter(|it| it.standing == Standing::Owned);
    let lost = owned.filter(|it| fact::LOGICAL_ID.of(it).is_some_and(&lacks));
    let fate = |it| if members::is_retained(it) { Action::Retain } else { Action::Delete };
    lost.map(|member| (fate(member), member.address.clone())).collect()
}

/// Says what a teardown would do to each resource, in the order of their ids.
pub fn fates(situation: Situation) -> Vec<Action> {
    let p = &Planner::new(situation);
    p.state.resources.iter().map(|resource| fate(p, resource)).collect()
}

fn fate(p: &Planner, resource: &Resource) -> Action {
    let stack = members::living_stack_of(p.state, resource).map(|stack| fate(p, stack));
    let kept = keep::kept_by(p, resource).is_some();
    let fate = match (resource.standing, stack) {
        (Standing::Claimed, _) => return Action::Resolve,
        (Standing::Residue, _) => return Action::Report,
        (Standing::Excepted | Standing::Waived, _) => return Action::Keep,
        (_, Some(stays @ (Action::Keep | Action::Retain | Action::Blocked))) => return stays,
        // `keep` does not stop a stack from deleting what its template does not retain.
        (_, Some(_)) if !members::is_retained(resource) => return Action::Delete,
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
