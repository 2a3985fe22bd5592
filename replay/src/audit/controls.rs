//! The controls, and the test of each one that a journal alone can answer.

use std::collections::BTreeSet;
use std::fmt;

use quittance_ledger::{Outcome, PublicKey, RunState, Time, fact};
use serde::{Deserialize, Serialize};

use super::approvals;
use super::decisions::{self, Decision};
use super::policy::{Policy, Requirement, Role};
use crate::RunStanding;
use crate::trust::{Inspection, Inspector, children};
use crate::{State, Writer, commit_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Intact,
    Signed,
    Roles,
    Separation,
    Times,
    Clean,
    Require,
    Approval,
    Committed,
    Signoff,
    ClosedWithin,
    Passed,
    KubeAudit,
    Cloudtrail,
    Checkpoints,
    Population,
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
            Self::Separation => {
                "Nobody approved, waived or signed off anything in a run that they signed."
            }
            Self::Clean => "The run has not stayed with residue, or unproven.",
            Self::Require => "An entry of the policy's `require` names the release.",
            Self::Population => "The period has at least one run.",
            Self::Times => "Times are in order, and agree with the servers' and the checkpoints'.",
            Self::Approval => {
                "The steps that the policy names exist, and no change by them or to their work was unapproved."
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

pub enum Judgement {
    Faults(Vec<String>),
    /// The run is open, and still has time.
    NotYet,
}

impl Judgement {
    const PASS: Self = Self::Faults(Vec::new());

    fn fault(why: impl Into<String>) -> Self {
        Self::Faults(vec![why.into()])
    }
}

pub struct Tester<'a> {
    pub policy: &'a Policy,
    pub inspector: &'a Inspector<'a>,
    /// The run is to be released, so what is merely not done yet fails too.
    pub is_gate: bool,
    pub now: Time,
}

impl Tester<'_> {
    pub fn test(&self, found: &Inspection, decisions: &[Decision]) -> Vec<(Control, Judgement)> {
        let state = &found.run.state;
        let required = self.requirements(state);
        let misdatings = found.misdatings().map(|it| it.text.clone());
        let faults = [
            (Control::Intact, Some([&found.contradictions[..], &found.alterations].concat())),
            (Control::Signed, Some(self.signed(state))),
            (Control::Roles, decisions::faults(decisions)),
            (Control::Separation, self.separation(state, decisions)),
            (Control::Times, Some(misdatings.collect())),
            (Control::Require, self.unlisted_release(state, &required)),
            (Control::Approval, approvals::faults(state, self.policy, &required)),
            (Control::Committed, required.iter().any(|it| it.committed).then(|| committed(state))),
            (Control::Passed, self.is_gate.then(|| Vec::from_iter(not_passed(state)))),
        ];
        let over_time = [
            (Control::Clean, self.clean(state)),
            (
                Control::Signoff,
                required.iter().find(|it| it.signoff).and_then(|_| self.signoff(state)),
            ),
            (Control::ClosedWithin, self.closed_within(state, &required)),
        ];
        let all =
            faults.into_iter().map(|(control, faults)| (control, faults.map(Judgement::Faults)));
        all.chain(over_time)
            .filter_map(|(control, judgement)| Some((control, judgement?)))
            .collect()
    }

    pub fn requirements(&self, state: &State) -> Vec<&Requirement> {
        let all = self.policy.requirements(&state.opening.name);
        all.filter(|_| is_a_release(state)).collect()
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

    fn separation(&self, state: &State, decisions: &[Decision]) -> Option<Vec<String>> {
        decisions.iter().find(|it| it.key.is_some())?;
        let holder = |key: &PublicKey| Some(self.policy.name_of(key)?.trim().to_lowercase());
        let signers = state.signers().filter_map(|(_, key)| key.ok());
        let signers = BTreeSet::from_iter(signers.chain(&state.run_keys).filter_map(holder));
        let own = decisions.iter().filter_map(|Decision { key, who, kind, of, .. }| {
            signers.get(&holder(key.as_ref()?)?)?;
            Some(format!("{} signed both the run and the {kind} of {of}", who.as_ref()?))
        });
        Some(own.collect())
    }

    /// A release must not escape its requirements by being renamed.
    fn unlisted_release(&self, state: &State, required: &[&Requirement]) -> Option<Vec<String>> {
        let name = &state.opening.name;
        let unnamed =
            || format!("no entry of `require` names the release `{name}`; one for \"*\" names all");
        let applies = self.policy.has_requirements() && is_a_release(state);
        applies.then(|| Vec::from_iter(required.is_empty().then(unnamed)))
    }

    /// The proof of an account reports on other runs, which are judged by themselves.
    fn clean(&self, state: &State) -> Option<Judgement> {
        let why = match state.standing_in(self.inspector.archive.run_state(state)) {
            _ if !is_a_release(state) => return None,
            RunStanding::Closed(_) => return Some(Judgement::PASS),
            RunStanding::Unresolved(Some(verdict)) => format!("its verdict is {verdict}"),
            RunStanding::StuckPruning => "what its last revision dropped is still there".into(),
            RunStanding::HalfTornDown => "its teardown was never finished".into(),
            RunStanding::Stalled(verdict) => format!("it stopped {verdict}"),
            RunStanding::Interrupted if state.is_expired(self.now) => {
                "it was interrupted, and has expired without a teardown".into()
            }
            _ => return Some(Judgement::NotYet),
        };
        Some(Judgement::fault(why))
    }

    fn signoff(&self, state: &State) -> Option<Judgement> {
        let is_due = state.has_passed_clean() && !state.has_released_nothing();
        if !is_due && !self.is_gate && state.sign_offs.is_empty() {
            let may_yet_pass = state.rest != Some(RunState::Closed)
                && state.outcome().is_none_or(|it| it == Outcome::Passed);
            return may_yet_pass.then_some(Judgement::NotYet);
        }
        let latest = (state.sign_offs.iter())
            .rfind(|it| self.policy.objection(&it.key, Role::Signoff, it.stamp.at).is_none());
        Some(match latest {
            None => Judgement::fault("it has no sign-off on the record that the policy counts"),
            Some(_) if state.has_released_nothing() => {
                Judgement::fault("it is signed off, and ran no step")
            }
            Some(sign_off) if state.has_looked_since(sign_off.stamp.seq) => Judgement::fault(
                format!("a later look at {} has superseded its sign-off", state.attached.at),
            ),
            Some(sign_off) => {
                Judgement::Faults(Vec::from_iter(self.superseding_child(state, sign_off.stamp.at)))
            }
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

    fn closed_within(&self, state: &State, required: &[&Requirement]) -> Option<Judgement> {
        let limits = required.iter().filter_map(|it| it.closed_within.as_ref());
        let limit = limits.min_by_key(|limit| limit.duration)?;
        let (due, allowed) = (state.opened + limit.duration, &limit.text);
        Some(match state.closed {
            Some(closed) if closed <= due => Judgement::PASS,
            Some(closed) => Judgement::fault(format!(
                "it closed at {closed}, more than {allowed} after it opened"
            )),
            None if self.now <= due => Judgement::NotYet,
            None => {
                Judgement::fault(format!("it is still open, more than {allowed} after it opened"))
            }
        })
    }
}

/// The proof of an account has a run file's name, but releases nothing.
fn is_a_release(state: &State) -> bool {
    !state.is_a_scan() || state.has_run_a_step()
}

fn committed(state: &State) -> Vec<String> {
    let fault = |writer: &Writer| {
        let (commit, seq) = (commit_of(&writer.actor), writer.attached.seq);
        // A revision begins just after its writer has attached.
        let revision = state.revisions.get(state.revision_at(writer.last) as usize - 1);
        let recorded =
            revision.map(|it| it.commit.clone()).or(state.first_actor.as_ref().map(commit_of));
        let why = match fact::UNTRACKED_INPUTS.of(&writer.actor) {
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

    let words = [
        Some(rest.to_string()),
        outcome.map(|it| it.to_string()),
        state.verdict.map(|it| it.to_string()),
    ];
    match state.standing().has_passed() {
        true => (!state.has_run_a_step()).then(|| "it ran no step, and so released nothing".into()),
        false => Some(format!("it is {}", Vec::from_iter(words.into_iter().flatten()).join(", "))),
    }
}
