//! One line for each run on how far it is and what it waits for, and when a log is due to get that.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use quittance_replay::{Standing, State};

/// A wait is only worth a line of a log once it has lasted this long.
const FIRST_REMINDER: Duration = Duration::from_secs(3);
const REMINDER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Waits(BTreeMap<String, Wait>);

struct Wait {
    /// The line as it stands now, or nothing.
    line: String,
    logged: String,
    since: Instant,
}

impl Waits {
    pub fn set(&mut self, run: &str, line: String) {
        let fresh = || Wait { line: String::new(), logged: String::new(), since: Instant::now() };
        let wait = self.0.entry(run.into()).or_insert_with(fresh);
        // A wait that comes and goes between reads is still one wait.
        if !line.is_empty() {
            wait.line = line;
        }
    }

    pub fn end(&mut self, run: &str) {
        self.0.remove(run);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn live_line(&self) -> String {
        let lines = self.0.values().map(|it| &*it.line).filter(|it| !it.is_empty());
        Some(Vec::from_iter(lines).join(" | "))
            .filter(|it| !it.is_empty())
            .unwrap_or("working".into())
    }

    pub fn take_due_lines(&mut self) -> Vec<String> {
        let is_due = |it: &&mut Wait| {
            let pause = if it.logged == it.line { REMINDER } else { FIRST_REMINDER };
            !it.line.is_empty() && it.since.elapsed() >= pause
        };
        let log = |wait: &mut Wait| {
            (wait.logged, wait.since) = (wait.line.clone(), Instant::now());
            wait.line.clone()
        };
        self.0.values_mut().filter(is_due).map(log).collect()
    }
}

/// `waits` are by step.
pub fn describe(waits: &BTreeMap<String, String>, state: &State) -> String {
    let is_lone = state.opening.is_one_line();
    let each = waits.iter().map(|(step, what)| match is_lone || state.step_named(step).is_none() {
        true => format!("waiting for {what}"),
        false => format!("{step} is waiting for {what}"),
    });
    Vec::from_iter(counts(state).into_iter().chain(each)).join("; ")
}

fn counts(state: &State) -> Option<String> {
    let (_, began) = state.teardown.filter(|_| state.is_torn_down() || state.is_pruning())?;
    let going = state.resources.iter().filter(|it| {
        it.was_owned()
            && !it.is_bookkeeping()
            && it.settled.is_none_or(|it| it > began)
            && state.is_to_go(it)
    });
    let (all, gone) = going.fold((0, 0), |(all, gone), it| {
        (all + 1, gone + usize::from(it.standing == Standing::Absent))
    });
    Some(format!("tearing down: {gone} of {all} gone"))
}
