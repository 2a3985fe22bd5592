//! The step graph going backwards: a barrier between steps, and an order within each.

use std::collections::BTreeMap;

use quittance_ledger::{Event, Time};
use quittance_replay::{Resource, Standing, State, Step};

use super::removal::{not_given_up, remove};
use super::{cleanup, references, users};
use crate::context::{Halt, Planner, Progress, all, at_rest};
use crate::deletion_guard::finalizers;

/// Is done when every step that is to go has gone, or is stuck. A proof goes through them all.
pub(crate) fn take_down_steps(p: &mut Planner) -> Progress {
    let every_step = !p.may_delete() || p.state.is_pruning();
    let steps = p.state.steps.iter().filter(|step| step.dismantled || every_step);
    all(steps.rev().map(|step| at_rest(take_down(p, step))))
}

pub(super) fn take_down<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress {
    let (state, index) = (p.state, step.id.0 as usize);
    p.teardowns.resize(state.steps.len(), None);
    if let Some((known, _)) = &p.teardowns[index] {
        return known.clone();
    }
    // Where live use overrides `needs`, the walk can come back here.
    p.teardowns[index] = Some((Err(Halt::Pending), step.last_settled));
    p.steps_under_way.push(step.id);
    // Each step that needs this one answers for its own dependants, so each need is visited once.
    let barrier = all(step.dependants.iter().map(|it| take_down(p, state.step(*it))));
    let settled = step.dependants.iter().flat_map(|it| &p.teardowns[it.0 as usize]);
    // Each step's time starts when those that need it have gone.
    let unblocked = settled.map(|(_, time)| *time).fold(p.phase_began().at, Time::max);

    let progress = match barrier {
        Err(Halt::Pending) if p.may_delete() => Err(Halt::Pending),
        Err(halt) if p.may_delete() => block(p, &own_resources(p, step), halt),
        _ => clear(p, step, unblocked + p.teardown_timeout()),
    };
    p.steps_under_way.pop();
    let progress = p.report(&step.spec.id, progress);
    // The steps behind the barrier have no reason of their own to show.
    let passed_on = progress.map_err(|halt| if halt.is_transient() { Halt::Pending } else { halt });
    p.teardowns[index] = Some((passed_on.clone(), unblocked.max(step.last_settled)));
    passed_on
}

/// Lists what is to go of the step's resources, without those that follow a parent and those that
/// are only reported.
fn own_resources<'a>(p: &Planner<'a>, step: &'a Step) -> Vec<&'a Resource> {
    let roots = p.state.resources_of(step).filter(|it| it.parent().is_none() && !it.is_sighted());
    roots.filter(|it| !p.may_delete() || is_going(p.state, it)).collect()
}

/// Going through each finished step in every plan would square the cost of a long teardown. So an
/// unchanged one is passed over until all are finished, and then gone through again.
fn clear<'a>(p: &mut Planner<'a>, step: &'a Step, deadline: Time) -> Progress {
    let changed = p.state.resources_of(step).map(|it| it.touched).max().unwrap_or_default();
    let cleared = &p.observations.cleared;
    if cleared.len() < p.state.steps.len() && cleared.get(&step.id) == Some(&changed) {
        return Ok(());
    }
    let deadline = cleanup::run(p, step, deadline)?;
    remove_in_order(p, own_resources(p, step), deadline)?;
    // A doubt lives for one plan, so a step that may have raised one is never passed over.
    if p.doubts.is_empty() {
        p.plan.cleared.push((step.id, changed));
    }
    Ok(())
}

/// Removes the resources rank by rank. One that is stuck blocks all later ranks, but a finalizer
/// only blocks what might be needed to finish it.
pub(crate) fn remove_in_order<'a>(
    p: &mut Planner<'a>,
    resources: Vec<&'a Resource>,
    deadline: Time,
) -> Progress {
    if !p.may_delete() {
        return all(resources.into_iter().map(|resource| remove(p, resource, deadline)));
    }
    let depths = references::depths(p, &resources)?;
    let rank = |it: &Resource| (p.rules(it).rank(it), depths.get(&it.id).copied().unwrap_or(0));
    let mut ranked = Vec::from_iter(resources.into_iter().map(|it| (rank(it), it)));
    ranked.sort_by_key(|(rank, _)| *rank);
    let (mut done, mut doubt) = (0, Ok(()));
    let (mut held, mut delay) = (BTreeMap::new(), Ok(()));
    for rank in ranked.chunk_by(|one, other| one.0 == other.0) {
        done += rank.len();
        let peers =
            Vec::from_iter(rank.iter().map(|it| it.1).filter(|it| !held.contains_key(&it.id)));
        all(peers.iter().map(|resource| at_rest(users::note_uses(p, resource))))?;
        let halt = match all(peers.iter().map(|resource| remove(p, resource, deadline))) {
            Ok(()) => continue,
            Err(halt) if !halt.is_transient() && !rank[0].0.0.blocks_later_ranks() => {
                doubt = Err(halt);
                continue;
            }
            Err(halt @ (Halt::Stuck { .. } | Halt::Waiting(_))) => halt,
            Err(halt) => return all([delay, Err(halt)]),
        };
        let later = Vec::from_iter(ranked[done..].iter().map(|it| it.1));
        let needed = finalizers::held_back(p, &peers, &later).map_err(|pending| match &halt {
            Halt::Waiting(_) => halt.clone(),
            _ => pending,
        })?;
        for resource in needed {
            held.entry(resource.id).or_insert((resource, halt.clone()));
        }
        delay = all([delay, Err(halt)]);
    }
    if matches!(delay, Err(Halt::Stuck { .. })) {
        all(held.into_values().map(|(resource, halt)| at_rest(block(p, &[resource], halt))))?;
    }
    delay.and(doubt)
}

/// Records why the resources behind a stuck one were not touched.
fn block(p: &mut Planner, resources: &[&Resource], halt: Halt) -> Progress {
    let (Halt::Stuck { what, remains }, Some(_)) = (&halt, p.state.teardown) else {
        return Err(halt);
    };
    all(resources.iter().map(|resource| {
        if resource.standing.is_settled()
            || p.state.is_spared(resource)
            || not_given_up(p, resource).is_err()
        {
            return Ok(());
        }
        // One that is removed early, against `needs`, is not blocked.
        if let Some(progress) = p.removals.get(&resource.id) {
            return progress.clone();
        }
        p.idle(resource)?;
        let remains = *remains && resource.standing == Standing::Owned;
        let reason = format!("held back by {what}");
        p.record_on(resource, Event::Unresolved { resource: resource.id, remains, reason })
    }))?;
    Err(halt)
}

/// Says whether a teardown includes the resource, and no earlier pruning has finished with it.
pub(crate) fn is_going(state: &State, resource: &Resource) -> bool {
    let step = resource.step.map(|step| state.step(step));
    state.is_torn_down()
        || step.is_some_and(|step| step.dismantled && !step.pruned)
        || state.lineage(resource).any(|it| it.dropped && !it.pruned)
}
