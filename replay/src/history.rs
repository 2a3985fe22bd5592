//! How a run got to where it is: its revisions, failed attempts, retries and extensions.

use std::io::{self, Write};

use quittance_ledger::{Evidence, Outcome, Time};
use serde::Serialize;

use crate::narrate::expiry;
use crate::text::{or_empty, printable, table};
use crate::{Discard, Extension, Retry, State};

/// The text form leaves the earlier revisions of a long life to the JSON and the report.
const MOST_REVISIONS_SHOWN: usize = 10;

/// The status and the report both have these fields.
#[derive(Clone, Debug, Serialize)]
pub struct History {
    /// `up` opened the run under this name.
    pub environment: Option<String>,
    /// This is the number of the latest revision, which is 1 for a run that was never revised.
    pub revision: u32,
    /// An environment's revisions are listed here, oldest first.
    pub revisions: Vec<RevisionStatus>,
    /// Every attempt that failed or was aborted is listed here, step by step.
    pub failed_attempts: Vec<FailedAttempt>,
    /// These steps count as passed now, and did not pass at their first attempt.
    pub passed_late: Vec<LatePass>,
    /// People asked for these retries.
    pub retries: Vec<Retry>,
    /// People moved the expiry in these ways.
    pub extensions: Vec<Extension>,
    /// Each use of `--discard`.
    pub discards: Vec<Discard>,
}

/// This is one revision as a [`History`] shows it.
#[derive(Clone, Debug, Serialize)]
pub struct RevisionStatus {
    /// Revisions count from 1.
    pub number: u32,
    /// It began at this time.
    pub began: Time,
    /// This names the writer that began it.
    pub who: String,
    /// That writer saw this git commit, or none if it is empty.
    pub commit: String,
    /// It had these variables.
    pub vars: Evidence,
    /// This is `None` while its steps may still run.
    pub outcome: Option<Outcome>,
    /// Once its pruning has started, this says whether all that it dropped is settled.
    pub pruned: Option<bool>,
}

/// This attempt did not pass.
#[derive(Clone, Debug, Serialize)]
pub struct FailedAttempt {
    /// It belongs to the step with this id.
    pub step: String,
    /// A step's attempts count from 1, through all revisions.
    pub attempt: u32,
    /// It belongs to this revision.
    pub revision: u32,
    /// It failed or was aborted.
    pub outcome: Outcome,
    /// This says why.
    pub reason: String,
}

/// A step needed more than one attempt in the revision that it passed in.
#[derive(Clone, Debug, Serialize)]
pub struct LatePass {
    /// This is the step's id.
    pub step: String,
    /// It needed this many.
    pub attempts: usize,
}

impl std::fmt::Display for LatePass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "step {} passed only on the last of {} attempts", self.step, self.attempts)
    }
}

impl History {
    /// Gathers the history of `state`.
    pub fn of(state: &State) -> Self {
        let revisions = (1..).zip(&state.revisions).map(|(number, it)| RevisionStatus {
            number,
            began: it.began.at,
            who: it.who.clone(),
            commit: it.commit.clone(),
            vars: it.vars.clone(),
            outcome: it.outcome.or_else(|| state.outcome()),
            pruned: it.pruning.map(|_| it.pruned.is_some()),
        });
        let failed_attempts = state.steps.iter().flat_map(|step| {
            (1..).zip(&step.history).filter_map(|(attempt, it)| {
                let finish = it.finish.as_ref().filter(|it| it.outcome != Outcome::Passed)?;
                let (step, reason) = (step.spec.id.clone(), finish.reason.clone());
                let (revision, outcome) = (it.revision, finish.outcome);
                Some(FailedAttempt { step, attempt, revision, outcome, reason })
            })
        });
        let passed_late = state.steps.iter().filter_map(|step| {
            Some(LatePass { attempts: state.tries_to_pass(step)?, step: step.spec.id.clone() })
        });
        Self {
            environment: state.environment.clone(),
            revision: state.revision(),
            revisions: revisions.collect(),
            failed_attempts: failed_attempts.collect(),
            passed_late: passed_late.collect(),
            retries: state.retries.clone(),
            extensions: state.extensions.clone(),
            discards: state.discards.clone(),
        }
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let shown = &self.revisions[self.revisions.len().saturating_sub(MOST_REVISIONS_SHOWN)..];
        let mut rows = vec![["REVISION", "BEGAN", "OUTCOME", "COMMIT", "WHO"].map(String::from)];
        rows.extend(shown.iter().map(|it| {
            let pruning = if it.pruned == Some(false) { ", not pruned" } else { "" };
            let outcome = or_empty(it.outcome) + pruning;
            [
                it.number.to_string(),
                it.began.to_string(),
                outcome,
                it.commit.clone(),
                it.who.clone(),
            ]
        }));
        if rows.len() > 1 {
            table(out, &rows)?;
        }
        let retries = self.retries.iter().map(|Retry { at, who, steps, revision }| {
            let of = self.environment.as_ref().map(|_| format!(" in revision {revision}"));
            format!("{at} {who} retried {}{}", steps.join(", "), or_empty(of))
        });
        let extensions = self.extensions.iter().map(|Extension { at, who, expires }| {
            format!("{at} {who} extended the run, to expire {}", expiry(*expires))
        });
        let late = self.passed_late.iter().map(LatePass::to_string);
        let discards = self.discards.iter().map(|Discard { at, who, patterns }| {
            format!("{at} {who} allowed {} to go", patterns.join(", "))
        });
        retries
            .chain(extensions)
            .chain(discards)
            .chain(late)
            .try_for_each(|it| writeln!(out, "{}", printable(&it)))
    }
}
