//! What a teardown or a pruning would delete: it is gone through, and the fates are read off the state.

use std::collections::BTreeMap;

use quittance_ledger::{ResourceId, Tie, fact};
use quittance_replay::{Resource, Standing, State};

use super::{Action, Forecast};
use crate::context::{Goal, Planner, Progress, all, at_rest};
use crate::teardown::dry_run::{SUPPOSED_GONE, suppose_gone};
use crate::teardown::{self, cleanup, order, removal, stacks};
use crate::world::members;
use crate::world::volumes::CLAIM_TEMPLATES;

pub(super) fn rehearse(p: &mut Planner, goal: Goal, displaced: &[ResourceId]) -> Progress {
    match goal {
        _ if p.state.is_torn_down() => {}
        Goal::Teardown => teardown::start(p, None)?,
        Goal::TeardownStep(step) => teardown::start_at_step(p, step)?,
        _ => {}
    }
    past_orders(p, |p| {
        let (state, deadline) = (p.state, p.now + p.teardown_timeout());
        all(displaced.iter().map(|id| at_rest(removal::remove(p, state.resource(*id), deadline))))?;
        order::take_down_steps(p)
    })
}

/// Applies a rule that deletes, and supposes gone whatever it sends a request for.
pub(super) fn past_orders(
    p: &mut Planner,
    rule: impl FnOnce(&mut Planner) -> Progress,
) -> Progress {
    let progress = rule(p);
    let supposed = all(std::mem::take(&mut p.plan.orders).into_iter().map(|order| {
        p.handled.remove(&order.resource);
        suppose_gone(p, p.state.resource(order.resource))
    }));
    all([progress, supposed])
}

/// Adds each resource that was due to go, unless it was settled by the event `since`.
pub(super) fn add_fates(state: &State, since: u64, forecast: &mut Forecast) {
    let mut staying = BTreeMap::<_, Vec<_>>::new();
    for step in state.steps.iter().filter(|step| !step.pruned) {
        if step.dismantled && !step.dropped && cleanup::cleanup_is_due(state, step) {
            let id = &step.spec.id;
            forecast
                .notes
                .push(format!("step {id}: its `cleanup` would run first, and may delete more"));
        }
        let was_open = |it: &&Resource| it.settled.is_none_or(|settled| settled.seq > since);
        let is_due = |it: &&Resource| {
            order::is_going(state, it)
                || SUPPOSED_GONE.of(it)
                || state.current_problem(it).is_some()
        };
        let going = state.resources_of(step).filter(is_due).filter(was_open);
        let mut fates = Vec::new();
        for (action, resource) in going.filter_map(|it| Some((fate(state, it)?, it))) {
            fates.push((action, resource.address.clone()));
            match (action, &resource.reason) {
                (Action::Delete, _) => forecast.notes.extend(notes_on_claims(state, resource)),
                (Action::Blocked | Action::Spare | Action::Keep, Some(why)) => {
                    staying.entry(why).or_default().push(&resource.address)
                }
                _ => {}
            }
        }
        if step.dismantled || !fates.is_empty() {
            forecast.steps.entry(step.id).or_default().extend(fates);
        }
    }
    forecast.notes.extend(staying.into_iter().map(|(why, addresses)| match addresses.len() - 1 {
        0 => format!("{} would stay: {why}", addresses[0]),
        more => format!("{} and {more} more would stay: {why}", addresses[0]),
    }));
}

/// `None` if it has turned out to be gone already, or never to have been the run's.
fn fate(state: &State, resource: &Resource) -> Option<Action> {
    let parent = resource.parent().map(|it| state.resource(it));
    Some(match resource.standing {
        Standing::Absent if SUPPOSED_GONE.of(resource) => Action::Delete,
        Standing::Absent | Standing::Released => return None,
        Standing::Claimed => Action::Resolve,
        Standing::Residue if fact::EXCEPTION.of(resource).is_none() => Action::Report,
        Standing::Residue | Standing::Excepted | Standing::Waived => Action::Keep,
        Standing::Owned if state.is_spared(resource) => Action::Spare,
        Standing::Owned => match parent {
            Some(parent) if parent.standing == Standing::Owned => fate(state, parent)?,
            Some(_) if outlives_its_stack(state, resource) => Action::Retain,
            _ => Action::Blocked,
        },
    })
}

fn outlives_its_stack(state: &State, member: &Resource) -> bool {
    member.tie() == Some(Tie::Member)
        && members::living_stack_of(state, member).is_none()
        && (members::is_retained(member) || fact::MOVED.of(member))
        && !stacks::may_purge(state, member)
}

/// A StatefulSet may yet make claims that are not there to be listed.
fn notes_on_claims(state: &State, set: &Resource) -> Vec<String> {
    let (owner, name) = (&set.address, set.address.local_name());
    let fate = match state.is_pruning() {
        true => "would stay until the run ends, unless they are discarded",
        false => "would be deleted after it, with their data",
    };
    let note =
        |template| format!("the volume claims {template}-{name}-N that {owner} has made {fate}");
    CLAIM_TEMPLATES.of(set).map(note).collect()
}
