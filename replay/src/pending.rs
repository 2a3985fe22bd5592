//! What an approver is shown before signing.

use std::io::{self, Write};

use quittance_ledger::{ChangeSet, Evidence, PublicKey, StepId};
use serde::Serialize;

use crate::text::{printable, table};
use crate::{Review, State};

/// What a step is stopped at until someone approves.
#[derive(Clone, Debug, Serialize)]
pub struct PendingChange {
    pub(crate) step: String,
    /// Only a stack or CDK step has one. Its riskiest changes come first.
    change_set: Option<ChangeSet>,
    /// A change set that an older version prepared has none.
    #[serde(flatten)]
    review: Option<ShownReview>,
    #[serde(skip)]
    approvers: Vec<PublicKey>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ShownReview {
    digest: String,
    commit: String,
    vars: Evidence,
    inputs: Evidence,
    details: Vec<(String, String)>,
}

impl From<&Review> for ShownReview {
    fn from(review: &Review) -> Self {
        let Review { digest, commit, vars, inputs, details, .. } = review.clone();
        Self { digest, commit, vars, inputs, details }
    }
}

/// Sorts replacements first and removals next, since those lose data.
pub(crate) fn riskiest_first(change_set: &ChangeSet) -> ChangeSet {
    let mut sorted = change_set.clone();
    sorted.changes.sort_by_key(|change| {
        (
            change.replacement != "True",
            change.replacement != "Conditional",
            change.action != "Remove",
        )
    });
    sorted
}

impl PendingChange {
    pub(crate) fn all(state: &State) -> Vec<Self> {
        let pending =
            |step: StepId, change_set, review: Option<&Review>, approvers: &[PublicKey]| Self {
                approvers: approvers.into(),
                step: state.step(step).spec.id.clone(),
                change_set,
                review: review.map(ShownReview::from),
            };
        let change_sets = state.pending_approvals().map(|preparation| {
            pending(
                preparation.change_set.step,
                Some(riskiest_first(&preparation.change_set)),
                state.review_of(preparation),
                &preparation.approvers,
            )
        });
        change_sets
            .chain(
                state.pending_reviews().map(|it| pending(it.step, None, Some(it), &it.approvers)),
            )
            .collect()
    }

    pub fn step(&self) -> &str {
        &self.step
    }

    pub fn admits(&self, key: &PublicKey) -> bool {
        self.approvers.contains(key)
    }

    /// The digest of all that is shown, which is what an approver signs.
    pub fn digest(&self) -> Option<&str> {
        self.review.as_ref().map(|review| review.digest.as_str())
    }

    /// The command that approves just what is shown of this step.
    pub(crate) fn advice(&self, run: &str, all: &[Self]) -> String {
        let digests = all.iter().filter(|it| it.step == self.step).filter_map(Self::digest);
        let flags = String::from_iter(digests.map(|digest| format!(" --expect {digest}")));
        format!("quittance approve {run} {} --key APPROVER.pem{flags}", self.step)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let of = self.change_set.as_ref().map(|it| format!(" of {}", it.arn)).unwrap_or_default();
        writeln!(out, "{}", printable(&format!("step {} waits for approval{of}", self.step)))?;
        if let Some(ChangeSet { template_digest, changes, .. }) = &self.change_set {
            writeln!(out, "template sha256: {}", printable(template_digest))?;
            let mut rows = vec![["ACTION", "REPLACEMENT", "LOGICAL ID", "TYPE"].map(String::from)];
            rows.extend(changes.iter().map(|change| {
                [&change.action, &change.replacement, &change.logical_id, &change.resource_type]
                    .map(String::clone)
            }));
            table(out, &rows)?;
        }
        let Some(ShownReview { digest, commit, vars, inputs, details }) = &self.review else {
            return Ok(());
        };
        let commit = if commit.is_empty() { "not recorded" } else { commit };
        let rows = (details.iter().cloned())
            .chain(vars.iter().map(|(name, value)| (format!("variable {name}"), value.clone())))
            .chain([("commit".into(), commit.into())])
            .chain(inputs.iter().map(|(path, it)| (format!("input {path}"), it.clone())));
        for (name, value) in rows {
            // A script's lines stay apart, or a comment would seem to hide the command after it.
            let mut lines = value.lines().map(printable);
            writeln!(out, "  {}: {}", printable(&name), lines.next().unwrap_or_default())?;
            lines.try_for_each(|line| writeln!(out, "    | {line}"))?;
        }
        writeln!(out, "digest to approve: {digest}")
    }
}
