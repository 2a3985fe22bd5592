//! Stopping a step until a person has approved what it is about to do.

use std::sync::Arc;

use quittance_ledger::{Event, Evidence, Proposal, StepKind};
use quittance_replay::{Preparation, Step};

use super::StepRules;
use crate::context::{Freshness, Halt, Planner, Progress, attempt};
use crate::world::StackWork;

/// The names and values that an approver is shown.
pub type Details = Vec<(String, String)>;

/// Stands for a value that may be a secret of which the run knows nothing.
pub(super) const HIDDEN: &str = "(hidden)";
/// The prefix of a detail's name if its value is the digest of a script.
pub(super) const SCRIPT_DETAIL: &str = "script";

pub(super) fn detail(name: &str, value: impl ToString) -> (String, String) {
    (name.into(), value.to_string())
}

/// Lists the entries of `map`, each with `what` before its name.
pub(super) fn each(what: &str, map: &Evidence) -> Details {
    map.iter().map(|(name, value)| detail(&format!("{what} {name}"), value)).collect()
}

/// Headers mostly carry credentials, so only their names are shown.
pub(super) fn headers(headers: &Evidence) -> Details {
    headers.keys().map(|name| detail(&format!("header {name}"), HIDDEN)).collect()
}

/// Halts a step that has no change set and no approval. It has no attempt yet, so the wait uses up
/// neither its time nor its `once`.
pub(super) fn before_start<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress {
    let state = p.state;
    let standing = state.standing_review(step);
    let halt_if_unreviewed =
        || if state.awaits_review(step) { Err(Halt::Approval) } else { Ok(()) };
    let can_name_scripts = step.spec.kind == StepKind::Command;
    if standing.is_some() && !can_name_scripts || state.has_failed() && state.awaits_review(step) {
        return halt_if_unreviewed();
    }
    let needs = step.spec.needs.iter().map(|need| state.step(*need));
    let ends = needs.clone().filter_map(Step::last_finish).map(|finish| finish.stamp);
    let fresh = Freshness::after(ends.fold(state.attached, Ord::max));
    let work = attempt::next_work(p, step, fresh)?;
    let mut details = Details::from_iter(step.spec.cluster.iter().map(|it| detail("cluster", it)));
    details.extend(needs.flat_map(|it| each(&format!("output of {}:", it.spec.id), &it.outputs)));
    details.extend(super::rules(work).details());
    match standing.filter(|review| scripts(&review.details).eq(scripts(&details))) {
        Some(_) => halt_if_unreviewed(),
        None if state.has_failed() => Err(Halt::Approval),
        None => p.record(Event::Proposed(Proposal::new(step.id, None, details).into())),
    }
}

/// No input pins these, and git may not have them.
fn scripts(details: &Details) -> impl Iterator<Item = &(String, String)> {
    details.iter().filter(|(name, _)| name.starts_with(SCRIPT_DETAIL))
}

/// Halts at a change set that has no approval yet.
pub(super) fn before_executing<T>(
    p: &mut Planner,
    preparation: &Preparation,
    work: &Arc<StackWork>,
) -> Progress<T> {
    if p.state.review_of(preparation).is_some() {
        return Err(Halt::Approval);
    }
    let (step, arn) = (preparation.change_set.step, preparation.change_set.arn.clone());
    p.record(Event::Proposed(Proposal::new(step, Some(arn), StepRules::details(work)).into()))
}
