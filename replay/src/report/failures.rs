//! Why each failed step failed, with the end of its log.

use std::path::Path;
use std::sync::LazyLock;

use quittance_ledger::{Outcome, kind};
use regex::Regex;
use serde::Serialize;

use crate::trust::logs::{self, Log};
use crate::{State, Step};

const LOG_LINES: usize = 20;
const LOG_LINE_CHARS: usize = 300;

#[derive(Serialize)]
pub struct Failure {
    step: String,
    reason: String,
    log: Option<String>,
    /// The log's last lines, if it is at hand and has its recorded digest.
    log_end: Option<Vec<String>>,
    log_is_altered: bool,
}

pub fn failed_steps(state: &State) -> impl Iterator<Item = &Step> {
    state.steps.iter().filter(|step| step.outcome() == Some(Outcome::Failed))
}

/// `root` is the folder that has `logs` in it.
pub fn failures(state: &State, root: &Path) -> Vec<Failure> {
    let failure = |step: &Step| {
        let own = state
            .resources_of(step)
            .filter(|it| it.is(kind::PROCESSES) && it.attempt == step.attempt);
        // A cleanup's processes come later under the same attempt.
        let named = { own }.next().and_then(logs::of);
        let log = named.map(|(name, digest)| logs::read(root, name, digest));
        Failure {
            step: step.spec.id.clone(),
            reason: step.finish.as_ref().map(|it| it.reason.clone()).unwrap_or_default(),
            log: named.map(|(name, _)| name.into()),
            log_is_altered: matches!(log, Some(Log::Altered)),
            log_end: if let Some(Log::Intact(bytes)) = log { Some(end_of(&bytes)) } else { None },
        }
    };
    failed_steps(state).map(failure).collect()
}

fn end_of(log: &[u8]) -> Vec<String> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("it is constant"));
    let text = String::from_utf8_lossy(log);
    let lines = Vec::from_iter(text.trim_end().lines());
    let last = lines[lines.len().saturating_sub(LOG_LINES)..].iter();
    last.map(|line| COLOUR.replace_all(line, "").chars().take(LOG_LINE_CHARS).collect()).collect()
}
