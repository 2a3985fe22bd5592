//! The end of a revision that has passed: tearing down what its files dropped, and proving it gone.

mod decision;

use std::collections::BTreeMap;

use foldhash::HashSet;
use quittance_ledger::{Event, Place};
use quittance_replay::Resource;

pub(crate) use self::decision::left_by_dropped_commands;
pub use self::decision::{Decision, Wanted, decide, declares, sits_out};
use crate::context::{Freshness, Halt, Planner, Progress, all, at_rest, attempt};
use crate::ownership::{claims, open_claims};
use crate::proof::comeback;
use crate::scans::{self, findings};
use crate::teardown::order::is_going;
use crate::teardown::removal;
use crate::world::{Inventory, Sighting};
use quittance_ledger::{ResourceId, StepId};

/// Records what goes and what moves. From then on, the pruning needs no run file.
pub(crate) fn start<T>(p: &mut Planner) -> Progress<T> {
    let (state, mut wanted) = (p.state, Wanted::default());
    all(state.current_steps().filter(|step| declares(step)).map(|step| {
        match attempt::work(p, step, open_claims::latest(state, step), step.started) {
            // Its files may be ones that an earlier revision produced. Its receipts then count.
            Err(Halt::Unreadable(_)) if sits_out(state, step) => {}
            work => wanted.add(step.id, work?),
        }
        Ok(())
    }))?;
    let decisions = decide(state, &wanted);
    let dropped = decisions.iter().filter(|(_, decision)| *decision == Decision::Drop);
    await_approval(p, dropped.map(|(id, _)| state.resource(*id)))?;
    for (resource, decision) in decisions {
        _ = p.record::<()>(match decision {
            Decision::Drop => Event::Dropped { resource },
            Decision::MoveTo(step) => Event::Reassigned { resource, step },
        });
    }
    p.record(Event::PruningStarted { revision: state.revision() })
}

/// Says whether the revision that is under way will prune `resource` if it passes. Something that
/// is in a step's way cannot wait for that, but it does wait for any approval that it needs.
pub(crate) fn will_drop(p: &mut Planner, resource: &Resource) -> Progress<bool> {
    let (decisions, unknown) = look_ahead(p)?;
    let is_dropped = resource.step.is_none_or(|step| !unknown.contains(&step))
        && decisions.contains(&(resource.id, Decision::Drop));
    let is_gated = is_dropped && !p.is_dry_run;
    await_approval(p, is_gated.then_some(resource).into_iter()).map(|()| is_dropped)
}

/// What the revision that is under way will drop and move if it passes, and the steps whose files
/// cannot be read yet, since they need what an earlier step has yet to give.
pub(crate) fn look_ahead(p: &mut Planner) -> Progress<(Decisions, Vec<StepId>)> {
    let (state, mut wanted, mut unknown) = (p.state, Wanted::default(), Vec::new());
    let Some(revision) = state.revisions.last().filter(|_| state.revision() > 1) else {
        return Ok(Default::default());
    };
    for step in state.current_steps().filter(|step| declares(step) || !sits_out(state, step)) {
        let work = match step.started > revision.began {
            true => attempt::work(p, step, open_claims::latest(state, step), step.started),
            false => attempt::next_work(p, step, Freshness::after(state.attached)),
        };
        match work {
            Err(Halt::Unreadable(_)) => unknown.push(step.id),
            work => wanted.add(step.id, work?),
        }
    }
    Ok((decide(state, &wanted), unknown))
}

type Decisions = Vec<(ResourceId, Decision)>;

/// Takes the last look, once the dropped things have gone or are stuck.
pub(crate) fn conclude(p: &mut Planner) -> Progress {
    let (state, deadline) = (p.state, p.now + p.teardown_timeout());
    comeback::await_among(p, |it| is_going(state, it), |_| {})?;
    report_marked_residue(p)?;
    // A search may since have found a dependant of what an earlier pruning finished with.
    let roots = state.unpruned().filter_map(|it| state.lineage(it).last());
    let left = roots.filter(|it| it.is_sighted() || !is_going(state, it));
    all(left.map(|resource| at_rest(removal::remove(p, resource, deadline))))?;
    match state.unpruned().next().is_none() && p.doubts.is_empty() {
        true => p.record(Event::Pruned { revision: state.revision() }),
        false => Ok(()),
    }
}

/// What has the mark of a dropped step and could not be bound is residue of the pruning.
fn report_marked_residue(p: &mut Planner) -> Progress {
    let state = p.state;
    let handed_out = state.resources.iter().filter(|it| claims::is_open(it) && is_going(state, it));
    let nonces = HashSet::from_iter(handed_out.filter_map(|it| Some(&it.claim.as_ref()?.nonce)));
    all(state.places().into_iter().filter(|_| !nonces.is_empty()).map(|place| {
        match scan_for_marks(p, &place, |it| nonces.contains(&it.marks.claim)) {
            Err(Halt::Unreadable(fault)) => _ = p.doubts.insert(place, fault.to_string()),
            other => other?,
        }
        Ok(())
    }))
}

fn scan_for_marks(
    p: &mut Planner,
    place: &Place,
    is_marked: impl Fn(&&Sighting) -> bool,
) -> Progress {
    let fresh = scans::await_index(p, place)?;
    let inventory = scans::survey(p, place, fresh)?;
    let sightings = inventory.sightings.iter().filter(is_marked).cloned().collect();
    findings::take_in(p, &Inventory { sightings, ..Inventory::default() }).map(drop)
}

/// Halts until the approvers under whom any of these was deployed have agreed that it goes.
fn await_approval<'a>(p: &mut Planner, going: impl Iterator<Item = &'a Resource>) -> Progress {
    let (state, mut unasked, mut progress) = (p.state, BTreeMap::<_, Vec<_>>::new(), Ok(()));
    for (resource, gate) in going.filter_map(|it| Some((it, state.gate_to_pruning(it)?))) {
        match state.pruning_review(resource) {
            Some(_) => progress = Err(Halt::Approval),
            None => unasked.entry(gate).or_default().push(resource.id),
        }
    }
    // Two steps may be waiting for one resource, so a plan proposes once.
    match unasked.pop_first() {
        Some(_) if !p.plan.appends.is_empty() => Err(Halt::Pending),
        Some((gate, resources)) => p.record(Event::PruningProposed { step: gate.step, resources }),
        None => progress,
    }
}
