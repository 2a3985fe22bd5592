//! The report's first lines: whether the release can ship, and what its manager should know.

use std::path::Path;

use quittance_ledger::{Outcome, RunState, Verdict, fact, kind};
use serde::Serialize;

use super::failures::failed_steps;
use crate::RunStanding;
use crate::text::counted;
use crate::trust::logs::{self, Log};
use crate::trust::times::Times;
use crate::{Cleanup, History, PendingChange, Standing, State, coverage};

const MOST_NAMED: usize = 10;

/// None of these texts has a reason or a name that a person typed, so a public report keeps them.
#[derive(Serialize)]
pub struct Decision {
    /// `yes`, `no`, or `if` when someone has to accept the concerns.
    ship: &'static str,
    headline: String,
    concerns: Vec<Concern>,
}

#[derive(Serialize)]
struct Concern {
    topic: &'static str,
    text: String,
    reason: Option<String>,
}

/// `root` is the folder that has `logs` in it.
pub fn decide(state: &State, times: &Times, root: &Path) -> Decision {
    let concerns = concerns(state, times);
    let mut topics = Vec::from_iter(concerns.iter().map(|it| it.topic));
    topics.dedup();
    let (ship, headline) = match obstacle(state).or_else(|| reason_to_distrust(state, times, root))
    {
        Some(obstacle) => ("no", obstacle),
        None if topics.is_empty() => {
            ("yes", "Can ship: every step passed, and nothing is left".into())
        }
        None => ("if", format!("Can ship only if you accept what is {}", listed(&topics))),
    };
    Decision { ship, headline, concerns }
}

fn listed(words: &[&str]) -> String {
    match words {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => words.concat(),
    }
}

fn obstacle(state: &State) -> Option<String> {
    let failed = Vec::from_iter(failed_steps(state).map(|step| step.spec.id.as_str()));
    let left = state.resources.iter().filter(|it| !it.standing.is_settled()).count();
    let why = match (state.standing(), state.outcome()) {
        (_, Some(Outcome::Failed)) if failed.len() > 1 => {
            format!("steps {} failed", listed(&failed))
        }
        (_, Some(Outcome::Failed)) => format!("step {} failed", failed.concat()),
        (_, Some(Outcome::Aborted)) => "the run was given up before its steps ended".into(),
        (RunStanding::AwaitingApproval, _) => {
            let step = PendingChange::all(state).swap_remove(0).step;
            return Some(format!("Cannot ship yet: step {step} waits for approval"));
        }
        (_, Some(Outcome::Passed)) if !state.has_run_a_step() => {
            let verdict = state.verdict.map(|it| format!(", and the verdict is {it}"));
            return Some(format!("Nothing to ship: no step ran{}", verdict.unwrap_or_default()));
        }
        (RunStanding::Unresolved(Some(Verdict::Residue)), _) => {
            format!("the steps passed, but teardown left {} behind", counted(left, "resource"))
        }
        (RunStanding::Unresolved(_), _) => {
            "the steps passed, but it is not proven that nothing is left".into()
        }
        (standing, _) if standing.has_passed() => {
            return None;
        }
        _ => return Some("Cannot ship yet: the run has not finished".into()),
    };
    Some(format!("Cannot ship: {why}"))
}

/// Says why a run that reads as passed cannot be believed. One that no key ever signed is only a
/// concern, since its users have chosen to go without.
fn reason_to_distrust(state: &State, times: &Times, root: &Path) -> Option<String> {
    let is_altered = |(name, digest)| matches!(logs::read(root, name, digest), Log::Altered);
    let is_signed = !state.run_keys.is_empty();
    let doubts = [
        (state.waivers.iter().any(|it| it.key.is_none()), "a waiver is unsigned"),
        (!state.salvaged.is_empty(), "part of the run's record was lost"),
        (is_signed && state.gaps().next().is_some(), "part of the run's record is unsigned"),
        (times.all().next().is_some(), "the run's times cannot be right"),
        (logs::listed(state).into_iter().any(is_altered), "a command's log has been altered"),
    ];
    doubts.into_iter().find_map(|(holds, why)| holds.then(|| format!("Cannot ship: {why}")))
}

fn concerns(state: &State, times: &Times) -> Vec<Concern> {
    let mut all = Vec::new();
    let mut add =
        |topic, text: String, reason: Option<String>| all.push(Concern { topic, text, reason });
    for waiver in state.waivers.iter().take(MOST_NAMED) {
        let how = waiver
            .key
            .as_ref()
            .map_or("in an unsigned waiver".into(), |key| format!("with key {}", key.short()));
        add(
            "waived",
            format!("{} was waived {how}.", waiver.of),
            Some(format!("{}: {}", waiver.name, waiver.reason)),
        );
    }
    if let Some(more @ 1..) = state.waivers.len().checked_sub(MOST_NAMED) {
        let unsigned = state.waivers[MOST_NAMED..].iter().filter(|it| it.key.is_none()).count();
        add("waived", format!("There are {more} more waivers, {unsigned} of them unsigned."), None);
    }
    match state.gaps().next() {
        Some(_) if state.run_keys.is_empty() => {
            add("unsigned", "No key signed the run.".into(), None)
        }
        Some(gap) => add(
            "unsigned",
            format!("Events {} to {} are unsigned.", gap.first, gap.writer.last.seq),
            None,
        ),
        None => {}
    }
    let dirty = state.writers.iter().rfind(|it| it.used_the_files).map(|it| &it.actor.details);
    if let Some(details) = dirty.filter(|it| fact::DIRTY.of(it) == Some(true)) {
        let untracked =
            fact::UNTRACKED_INPUTS.of(details).map(|files| format!("git does not track {files}"));
        add("uncommitted", "The files differ from the commit.".into(), untracked);
    }
    for unseen in coverage::unwatched_steps(state) {
        add("untracked", format!("Not seen: {unseen}."), None);
    }
    let children = state.resources.iter().filter(|it| it.is(kind::CHILD_RUN)).count();
    if children > 0 {
        let runs = counted(children, "child run");
        add(
            "unchecked",
            format!("The run started {runs}, whose outcome only a child's own report has."),
            None,
        );
    }
    for text in unproven(state) {
        add("unproven", text, None);
    }
    let kept = state.resources.iter().filter(|it| it.standing == Standing::Excepted).count();
    if kept > 0 {
        add(
            "kept",
            format!(
                "The run leaves {} on purpose, as listed under Exceptions.",
                counted(kept, "resource")
            ),
            None,
        );
    }
    for late in History::of(state).passed_late {
        add(
            "retried",
            format!("Step {} passed only on the last of {} attempts.", late.step, late.attempts),
            None,
        );
    }
    for misdating in times.all() {
        add("misdated", format!("In the journal, {}.", misdating.text), None);
    }
    all
}

fn unproven(state: &State) -> Vec<String> {
    let mut texts = Vec::new();
    if state.run_state(false) == RunState::Held {
        texts.push("The run is still up, so its teardown is not proven.".into());
    }
    if state.verdict == Some(Verdict::Unproven) {
        texts.push("Not everything could be checked, so something may be left.".into());
    }
    let on_trust: usize = coverage::taken_on_trust(state).values().sum();
    if on_trust > 0 {
        texts.push(format!(
            "For {}, absence rests on CloudFormation's word alone.",
            counted(on_trust, "member")
        ));
    }
    let blind = state.scans.iter().filter(|(_, scan)| !scan.blind_spots.is_empty());
    texts.extend(
        blind.map(|(_, scan)| format!("Some kinds could not be searched in {}.", scan.place)),
    );
    if state.lost_events {
        texts.push("Some events were lost, so what they made without marks was not seen.".into());
    }
    let cleanups = Cleanup::all(state).into_iter().filter(|it| it.outcome != Outcome::Passed);
    texts.extend(cleanups.map(|it| format!("The cleanup of step {} did not pass.", it.step)));
    texts
}
