//! The controls, and the test of each one that a journal alone can answer.

use std::collections::BTreeSet;
use std::fmt;

use quittance_ledger::{Outcome, PublicKey, RunState, Time};
use serde::{Deserialize, Serialize};

use super::decisions::{self, Decision};
use super::policy::{Policy, Requirement, Role};
use crate::state::has_change_sets;
use crate::trust::{Inspection, Inspector, children};
use crate::{Approval, State, Step, Writer, commit_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Intact,
    Signed,
    Roles,
    Separation,
    Times,
    Approval,
    Committed,
    Signoff,
    ClosedWithin,
    Passed,
    KubeAudit,
    Cloudtrail,
    Checkpoints,
}

impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Control {
    pub fn wording(self) -> &'static str {
        match self {
            Self::Intact => {
                "The journal and its logs are whole, and extend the register and each checkpoint."
            }
            Self::Signed => "Each writer signed its own events, with a key that had the role run.",
            Self::Roles => {
                "Each approval, waiver and sign-off is signed by a key that had that role."
            }
            Self::Separation => "Nobody approved a run that they signed.",
            Self::Times => "Times are in order, and agree with the servers' and the checkpoints'.",
            Self::Approval => {
                "The steps that the policy names exist, and were approved before they acted."
            }
            Self::Committed => "Every input was tracked, and unchanged in the recorded commit.",
            Self::Signoff => {
                "A run that passed clean is signed off, and no later look has superseded that."
            }
            Self::ClosedWithin => "The run closed within the policy's time.",
            Self::Passed => "The run has passed, and is clean or held.",
            Self::KubeAudit => "The journals and the Kubernetes audit log have the same changes.",
            Self::Cloudtrail => "The journals and CloudTrail have the same changes.",
            Self::Checkpoints => {
                "The checkpoints form one chain, and have the signers and timestamps that the policy asks for."
            }
        }
    }
}

/// A control that applies fails in each of these ways. One that does not apply has `None`.
type Faults = Option<Vec<String>>;

pub struct Tester<'a> {
    pub policy: &'a Policy,
    pub inspector: &'a Inspector<'a>,
    /// The run is to be released, so what is merely not done yet fails too.
    pub is_gate: bool,
    pub now: Time,
}

impl Tester<'_> {
    /// Returns the faults under each control that applies to the run.
    pub fn test(&self, found: &Inspection, decisions: &[Decision]) -> Vec<(Control, Vec<String>)> {
        let state = &found.run.state;
        let required = self.requirements(state);
        let misdatings = found.misdatings().map(|it| it.text.clone());
        let results = [
            (Control::Intact, Some([&found.contradictions[..], &found.alterations].concat())),
            (Control::Signed, Some(self.signed(state))),
            (Control::Roles, decisions::faults(decisions)),
            (Control::Separation, self.separation(state)),
            (Control::Times, Some(misdatings.collect())),
            (Control::Approval, self.approval(state, &required)),
            (Control::Committed, required.iter().any(|it| it.committed).then(|| committed(state))),
            (
                Control::Signoff,
                required.iter().find(|it| it.signoff).and_then(|_| self.signoff(state)),
            ),
            (Control::ClosedWithin, self.closed_within(state, &required)),
            (Control::Passed, self.is_gate.then(|| Vec::from_iter(not_passed(state)))),
        ];
        results.into_iter().filter_map(|(control, faults)| Some((control, faults?))).collect()
    }

    /// The proof of an account has a run file's name, but releases nothing.
    pub fn requirements(&self, state: &State) -> Vec<&Requirement> {
        let all = self.policy.requirements(&state.opening.name);
        all.filter(|_| !state.opening.policy.account_wide || state.has_run_a_step()).collect()
    }

    fn signed(&self, state: &State) -> Vec<String> {
        let of_writers = state.signers().filter_map(|(writer, signer)| match signer {
            Err(gap) => Some(format!("{gap}, are unsigned")),
            Ok(key) => {
                let times = [writer.attached.at, writer.last.at];
                let why = times.iter().find_map(|at| self.policy.objection(key, Role::Run, *at))?;
                Some(format!(
                    "events {} to {} are signed by {why}",
                    writer.attached.seq, writer.last.seq
                ))
            }
        });
        let copies = state.salvaged.first().map(|salvage| {
            format!(
                "its {} events from the damaged run {} are unsigned",
                salvage.copied, salvage.run
            )
        });
        let unwritten = state.writers.is_empty().then(|| "its opening is unsigned".into());
        copies.into_iter().chain(unwritten).chain(of_writers).collect()
    }

    /// The fold keeps one key from doing both, so this is about one person's two keys.
    fn separation(&self, state: &State) -> Faults {
        state.approvals().next()?;
        let holder = |key: &PublicKey| Some(self.policy.name_of(key)?.trim().to_lowercase());
        let signers = state.signers().filter_map(|(_, key)| key.ok());
        let signers = BTreeSet::from_iter(signers.chain(&state.run_keys).filter_map(holder));
        let own = state.approvals_by_step().filter_map(|(step, approval)| {
            signers.get(&holder(&approval.key)?)?;
            let (name, step) = (self.policy.name_of(&approval.key)?, &state.step(step).spec.id);
            Some(format!("{name} signed the run and approved its step {step}"))
        });
        Some(own.collect())
    }

    fn approval(&self, state: &State, required: &[&Requirement]) -> Faults {
        let ids = BTreeSet::from_iter(required.iter().flat_map(|it| &it.approval));
        let faults = ids.iter().filter_map(|id| match state.step_named(id) {
            Some(step) if !step.dropped => match self.unapproved_act(state, step) {
                Some(at) => {
                    Some(format!("step {id} acted at {at} with no approval that the policy counts"))
                }
                None if step.spec.approvers.is_empty() => {
                    Some(format!("step {id} has no `approvers`"))
                }
                None => (state.outcome() == Some(Outcome::Passed) && !step.passed())
                    .then(|| format!("the run passed without step {id}")),
            },
            _ => Some(format!("it has no step {id}")),
        });
        (!ids.is_empty()).then(|| faults.collect())
    }

    /// Returns when the step first acted with no approval by someone who had that role.
    fn unapproved_act(&self, state: &State, step: &Step) -> Option<Time> {
        let counts = |approvals: &[Approval], acted: Time| {
            let has_role =
                |it: &Approval| self.policy.objection(&it.key, Role::Approve, it.at).is_none();
            approvals.iter().any(|it| it.at <= acted && has_role(it))
        };
        let own = state.preparations().filter(|it| it.change_set.step == step.id);
        let executions = own.filter_map(|it| Some((it.executed?.at, &it.approvals[..])));
        let starts = step.history.iter().map(|attempt| attempt.started);
        let starts = starts.filter(|started| !has_change_sets(step.definition_at(*started).0));
        let starts = starts.map(|started| {
            let review = state.reviews.iter().rfind(|it| {
                (it.step, &it.change_set) == (step.id, &None)
                    && it.proposed < started
                    && state.revision_at(it.proposed) == state.revision_at(started)
            });
            (started.at, review.map_or(&[][..], |it| &it.approvals))
        });
        executions
            .chain(starts)
            .filter(|(at, approvals)| !counts(approvals, *at))
            .map(|(at, _)| at)
            .min()
    }

    fn signoff(&self, state: &State) -> Faults {
        // A run that failed or is still open cannot be signed off, unless it once could be.
        (self.is_gate || state.has_passed_clean() || !state.sign_offs.is_empty()).then_some(())?;
        let latest = (state.sign_offs.iter())
            .rfind(|it| self.policy.objection(&it.key, Role::Signoff, it.stamp.at).is_none());
        Some(match latest {
            None => vec!["it has no sign-off on the record that the policy counts".into()],
            Some(it) if state.has_looked_since(it.stamp.seq) => {
                vec![format!("a later look at {} has superseded its sign-off", state.attached.at)]
            }
            Some(it) => Vec::from_iter(self.superseding_child(state, it.stamp.at)),
        })
    }

    /// A sign-off is also of the run's descendants, so a later look at one supersedes it.
    fn superseding_child(&self, state: &State, signed: Time) -> Option<String> {
        let Inspector { archive, register, .. } = self.inspector;
        let (mut unread, mut seen) =
            (Vec::from_iter(children(state).map(String::from)), BTreeSet::new());
        while let Some(id) = unread.pop() {
            match archive.visit_registered(&id, register.as_ref(), |_, _| {}).map(|run| run.state) {
                Err(error) => return Some(format!("its sign-off is also of run {id}: {error}")),
                Ok(child) if child.attached.at > signed => {
                    return Some(format!(
                        "a later look at its child {id} has superseded its sign-off"
                    ));
                }
                Ok(child) => unread.extend(
                    children(&child).map(String::from).filter(|it| seen.insert(it.clone())),
                ),
            }
        }
        None
    }

    fn closed_within(&self, state: &State, required: &[&Requirement]) -> Faults {
        let limits = required.iter().filter_map(|it| it.closed_within.as_ref());
        let limit = limits.min_by_key(|limit| limit.duration)?;
        let (due, allowed) = (state.opened + limit.duration, &limit.text);
        match state.closed {
            Some(closed) if closed <= due => Some(Vec::new()),
            Some(closed) => {
                Some(vec![format!("it closed at {closed}, more than {allowed} after it opened")])
            }
            None => (self.now > due)
                .then(|| vec![format!("it is still open, more than {allowed} after it opened")]),
        }
    }
}

fn committed(state: &State) -> Vec<String> {
    let fault = |writer: &Writer| {
        let (commit, seq) = (commit_of(&writer.actor), writer.attached.seq);
        // A revision begins just after its writer has attached.
        let revision = state.revisions.get(state.revision_at(writer.last) as usize - 1);
        let recorded =
            revision.map(|it| it.commit.clone()).or(state.first_actor.as_ref().map(commit_of));
        let why = match writer.actor.details.get("untracked_inputs") {
            Some(files) => format!("read files that git does not track: {files}"),
            None if commit.is_empty() => "recorded no commit".into(),
            None if commit.ends_with("+dirty") => "had changes that were not committed".into(),
            None if !writer.is_thorough() => {
                "did not record whether git tracked its inputs, as later versions do".into()
            }
            None if recorded.as_ref() != Some(&commit) => {
                format!("ran steps at another commit, {commit}")
            }
            None => return None,
        };
        Some(format!("the writer at event {seq} {why}"))
    };
    state.writers.iter().filter(|writer| writer.used_the_files).filter_map(fault).collect()
}

fn not_passed(state: &State) -> Option<String> {
    let (rest, outcome) = (state.run_state(false), state.outcome());
    let is_settled = matches!(rest, RunState::Closed | RunState::Held) && !state.is_pruning();
    let words = [
        Some(rest.to_string()),
        outcome.map(|it| it.to_string()),
        state.verdict.map(|it| it.to_string()),
    ];
    match is_settled && outcome == Some(Outcome::Passed) {
        true => (!state.has_run_a_step()).then(|| "it ran no step, and so released nothing".into()),
        false => Some(format!("it is {}", Vec::from_iter(words.into_iter().flatten()).join(", "))),
    }
}
