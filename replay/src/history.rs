//! How a run got to where it is: its revisions, failed attempts, retries and extensions.

use std::io::{self, Write};

use quittance_ledger::{Evidence, Outcome, Time};
use serde::Serialize;

use crate::narrate::expiry;
use crate::text::{or_empty, printable, table};
use crate::{Discard, Extension, Retry, State};

/// The text form leaves the earlier revisions of a long life to the JSON and the report.
const MOST_REVISIONS_SHOWN: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub struct History {
    /// The name under which `up` opened the run.
    pub environment: Option<String>,
    /// The latest, which is 1 for a run that was never revised.
    pub revision: u32,
    pub revisions: Vec<RevisionStatus>,
    /// Failed or aborted, step by step.
    pub failed_attempts: Vec<FailedAttempt>,
    pub passed_late: Vec<LatePass>,
    pub retries: Vec<Retry>,
    pub extensions: Vec<Extension>,
    pub discards: Vec<Discard>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RevisionStatus {
    /// Counted from 1.
    pub number: u32,
    pub began: Time,
    pub who: String,
    /// The git commit that the writer saw, or empty.
    pub commit: String,
    pub vars: Evidence,
    /// `None` while its steps may still run.
    pub outcome: Option<Outcome>,
    /// Once its pruning has started, whether all that it dropped is settled.
    pub pruned: Option<bool>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FailedAttempt {
    pub step: String,
    /// Counted from 1, through all revisions.
    pub attempt: u32,
    pub revision: u32,
    pub outcome: Outcome,
    pub reason: String,
}

/// A step that needed more than one attempt in the revision that it passed in.
#[derive(Clone, Debug, Serialize)]
pub struct LatePass {
    pub step: String,
    pub attempts: usize,
}

impl std::fmt::Display for LatePass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "step {} passed only on the last of {} attempts", self.step, self.attempts)
    }
}

impl History {
    pub fn of(state: &State) -> Self {
        let revisions = (1..).zip(&state.revisions).map(|(number, revision)| RevisionStatus {
            number,
            began: revision.began.at,
            who: revision.who.clone(),
            commit: revision.commit.clone(),
            vars: revision.vars.clone(),
            outcome: revision.outcome.or_else(|| state.outcome()),
            pruned: revision.pruning.map(|_| revision.pruned.is_some()),
        });
        let failed_attempts = state.steps.iter().flat_map(|step| {
            (1..).zip(&step.history).filter_map(|(attempt, record)| {
                let finish =
                    record.finish.as_ref().filter(|finish| finish.outcome != Outcome::Passed)?;
                let (step, reason) = (step.spec.id.clone(), finish.reason.clone());
                let (revision, outcome) = (record.revision, finish.outcome);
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

    pub(crate) fn write_revisions(&self, out: &mut dyn Write) -> io::Result<()> {
        let shown = &self.revisions[self.revisions.len().saturating_sub(MOST_REVISIONS_SHOWN)..];
        let mut rows = vec![["REVISION", "BEGAN", "OUTCOME", "COMMIT", "WHO"].map(String::from)];
        rows.extend(shown.iter().map(|revision| {
            let pruning = if revision.pruned == Some(false) { ", not pruned" } else { "" };
            let outcome = or_empty(revision.outcome) + pruning;
            [
                revision.number.to_string(),
                revision.began.to_string(),
                outcome,
                revision.commit.clone(),
                revision.who.clone(),
            ]
        }));
        if rows.len() > 1 { table(out, &rows) } else { Ok(()) }
    }

    pub(crate) fn write_interventions(&self, out: &mut dyn Write) -> io::Result<()> {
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
