//! What a step would do to a stack, as far as that shows without a change set.

use quittance_ledger::fact::Policy;
use quittance_ledger::{Address, Change, evidence, fact};
use quittance_replay::{Resource, Standing, is_custom_resource};

use super::Action;
use super::steps::Turn;
use crate::context::{Planner, Progress, all};
use crate::keep_and_shared::keep;
use crate::ownership::stacks::record_members;
use crate::steps::stack_update;
use crate::world::stack::{Detail, never_came_up};
use crate::world::{Phase, Sighting, StackWork, members};

pub(super) fn change<'a>(
    p: &mut Planner<'a>,
    turn: &mut Turn,
    stack: &'a Resource,
    sighting: &Sighting,
    work: &StackWork,
) -> Progress<Action> {
    let Some(detail) = sighting.detail::<Detail>() else { return Ok(Action::Update) };
    if detail.creation_failed && never_came_up(stack) {
        return Ok(Action::Replace);
    } else if sighting.phase == Phase::DeleteFailed {
        return Err(stack_update::half_deleted(stack));
    } else if detail.rollback_failed {
        turn.note(&format!("the failed rollback of {} would be continued first", stack.address));
    }
    stack_update::refuse_dropped_role(p, turn.step, stack, work)?;
    list_lost_members(p, turn, stack, work)?;
    let policies = work.declared.members.iter().map(|(id, it)| (id.clone(), it.deletion_policy));
    turn.deployment.policies.entry(stack.id).or_default().extend(policies);
    let applied = stack.preparations.last().filter(|it| it.outputs.is_some());
    let (key, settings) = work.settings();
    let is_same = applied.is_some_and(|it| it.change_set.template_digest == work.template_digest)
        && work.parameters.iter().all(|(name, it)| detail.parameters.get(name) == Some(it))
        && stack.facts.get(&key) == Some(&settings)
        && !stack_update::changes_policy(p, turn.step, stack, work);
    Ok(if is_same { Action::Unchanged } else { Action::Update })
}

/// Lists the members that the new template no longer has.
fn list_lost_members<'a>(
    p: &mut Planner<'a>,
    turn: &mut Turn,
    stack: &'a Resource,
    work: &StackWork,
) -> Progress {
    // An attempt that was cut short has not recorded them.
    record_members(p, stack, p.current(stack))?;
    let held = members::of(p.state, stack)
        .filter(|it| it.standing == Standing::Owned && !fact::FORMER.of(it));
    let held = held.filter_map(|member| Some((member, fact::LOGICAL_ID.of(member)?)));
    all(held.filter(|(_, id)| work.declared.certainly_lacks(id)).map(|(member, id)| {
        let (resource_type, replacement) = (member.address.kind.clone(), String::new());
        let changes =
            [Change { action: "Remove".into(), logical_id: id.into(), resource_type, replacement }];
        let stated = turn.deployment.policies.get(&stack.id).and_then(|it| it.get(id)).copied();
        let policy = stated.or(fact::DELETION_POLICY.of(member)).unwrap_or_default();
        let word = if policy.retains() { "Retain".into() } else { policy.to_string() };
        let action = match policy {
            Policy::Delete => Action::Delete,
            Policy::Snapshot => Action::Snapshot,
            _ if keep::kept_by(p, member).is_some() => Action::Keep,
            _ => Action::Retain,
        };
        let policy_actions = &evidence([(id, word)]);
        let removal = stack_update::Changes { changes: &changes, policy_actions, unexplained: &[] };
        let action = turn
            .blocked_if_it_fails(stack_update::refuse_losses(p, stack, removal).map(|()| action))?;
        turn.list(action, &member.address);
        Ok(())
    }))
}

/// Lists the members that a new stack would leave behind when it goes.
pub(super) fn list_what_would_outlive(turn: &mut Turn, stack: &StackWork) {
    let spec = &turn.step.spec;
    for (id, member) in &stack.declared.members {
        let mut kept = spec.keep.iter().flat_map(|entry| keep::declared_members(entry, stack));
        let action = match member.deletion_policy {
            Policy::Delete => continue,
            _ if kept.any(|(kept, _)| kept == id) => Action::Keep,
            Policy::Snapshot => Action::Snapshot,
            _ if spec.purge && !is_custom_resource(&member.kind) => Action::Purge,
            _ => Action::Retain,
        };
        let Address { place, name, .. } = &stack.address;
        turn.list(action, &Address::new(&member.kind, place, format!("{name}/{id}")));
    }
}
