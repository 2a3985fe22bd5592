//! What an audit found. The JSON is this model, and the other forms are made from it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use quittance_ledger::{Head, Outcome, PublicKey, RunState, Time, Verdict};
use serde::Serialize;

use super::Engagement;
use super::approvals::changers;
use super::controls::Control;
use super::decisions::Decision;
use super::policy::{Acceptance, Policy};
use super::reconcile::{LogSummary, Reconciliation};
use crate::coverage::limits_of_the_verdict;
use crate::period::Period;
use crate::text::counted;
use crate::{Archive, Error, State};

#[derive(Serialize)]
pub struct Workpaper<'a> {
    pub headline: String,
    /// Nothing failed, or the policy accepts all that did.
    pub passed: bool,
    pub intact: bool,
    ledger: String,
    register: Option<Head>,
    audited: Time,
    pub is_gate: bool,
    period: Period,
    policy: &'a Policy,
    pub controls: Vec<Tally>,
    pub runs: Vec<RunRow>,
    pub findings: Vec<Finding>,
    pub unused_acceptances: Vec<&'a Acceptance>,
    pub decisions: Vec<Decision>,
    pub checkpoints: Vec<CheckpointRow>,
    pub logs: Vec<LogSummary>,
    pub sample: Option<Sample>,
    pub notes: Vec<String>,
    pub not_ruled_out: Vec<String>,
}

/// How one run did under one control. Ordered from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Pass,
    /// The run is open, and still has time.
    NotJudged,
    NotCovered,
    Accepted,
    Fail,
}

impl std::fmt::Display for Standing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Default, Serialize)]
pub struct RunRow {
    pub run: String,
    pub name: String,
    /// `None`, like the times, if the journal cannot be read.
    pub state: Option<RunState>,
    pub outcome: Option<Outcome>,
    pub verdict: Option<Verdict>,
    pub opened: Option<Time>,
    pub last_event: Option<Time>,
    pub commit: String,
    /// The policy's names, or the keys that it lacks.
    pub signed_by: String,
    pub has_requirements: bool,
    /// A step with no approvers changed something.
    #[serde(skip)]
    pub has_ungated_changes: bool,
    pub not_seen: Vec<String>,
    /// A control that does not apply is left out.
    pub controls: BTreeMap<Control, Standing>,
}

#[derive(Serialize)]
pub struct Finding {
    pub control: Control,
    pub run: Option<String>,
    /// Its id in a journal or in a cloud's log.
    pub request: Option<String>,
    pub detail: String,
    /// The policy's reason for accepting it.
    pub accepted: Option<String>,
}

/// Counts of runs, except `findings`, which counts the findings that are not accepted.
#[derive(Serialize)]
pub struct Tally {
    pub control: Control,
    wording: &'static str,
    pub pass: usize,
    pub fail: usize,
    pub accepted: usize,
    pub not_covered: usize,
    pub not_judged: usize,
    pub findings: usize,
}

#[derive(Serialize)]
pub struct CheckpointRow {
    pub file: String,
    pub time: Time,
    pub who: Option<String>,
    pub key: PublicKey,
    pub authority: Option<String>,
    pub digest: String,
    pub after: Option<String>,
}

#[derive(Serialize)]
pub struct Sample {
    pub seed: String,
    pub runs: Vec<String>,
}

impl RunRow {
    pub fn unreadable(id: &str) -> Self {
        Self { run: id.into(), ..Self::default() }
    }

    pub fn of(state: &State, archive: &Archive, policy: &Policy, has_requirements: bool) -> Self {
        let summary = state.summary();
        let name = |key: &PublicKey| {
            policy.name_of(key).map_or(format!("key {}", key.short()), String::from)
        };
        let signers =
            BTreeSet::from_iter(state.signers().filter_map(|(_, key)| key.ok()).map(name));
        let may_be_live = summary.state == RunState::Interrupted;
        Self {
            run: summary.run,
            name: summary.name,
            state: Some(if may_be_live { archive.run_state(state) } else { summary.state }),
            outcome: summary.outcome,
            verdict: summary.verdict,
            opened: Some(summary.opened),
            last_event: Some(summary.last_event),
            commit: summary.commit,
            signed_by: Vec::from_iter(signers).join(", "),
            has_requirements,
            has_ungated_changes: changers(state).any(|step| step.spec.approvers.is_empty()),
            not_seen: limits_of_the_verdict(state),
            controls: BTreeMap::new(),
        }
    }
}

impl Acceptance {
    fn covers(&self, finding: &Finding) -> bool {
        let same = |one: &Option<String>, other: &Option<String>| one.is_some() && one == other;
        self.control == finding.control
            && (self.control == Control::Population
                || same(&self.run, &finding.run)
                || same(&self.request, &finding.request))
    }
}

impl<'a> Workpaper<'a> {
    pub(super) fn new(
        archive: &Archive,
        asked: &Engagement<'a>,
        now: Time,
        register: Option<Head>,
    ) -> Self {
        Self {
            headline: String::new(),
            passed: false,
            intact: false,
            ledger: archive.folder.root().display().to_string(),
            register,
            audited: now,
            is_gate: asked.run.is_some(),
            period: asked.period,
            policy: asked.policy,
            controls: Vec::new(),
            runs: Vec::new(),
            findings: Vec::new(),
            unused_acceptances: Vec::new(),
            decisions: Vec::new(),
            checkpoints: Vec::new(),
            logs: Vec::new(),
            sample: None,
            notes: Vec::new(),
            not_ruled_out: Vec::new(),
        }
    }

    /// Records the test of a control on the run at `position`, or on the ledger as a whole.
    pub(super) fn record(
        &mut self,
        control: Control,
        position: Option<usize>,
        faults: Vec<String>,
    ) {
        self.mark(control, position, Standing::Pass);
        for detail in faults {
            let run = position.map(|it| self.runs[it].run.clone());
            self.add(Finding { control, run, request: None, detail, accepted: None }, position);
        }
    }

    fn add(&mut self, mut finding: Finding, position: Option<usize>) {
        let acceptance = self.policy.accepted.iter().find(|it| it.covers(&finding));
        finding.accepted = acceptance.map(|it| it.reason.clone());
        let standing = acceptance.map_or(Standing::Fail, |_| Standing::Accepted);
        self.mark(finding.control, position, standing);
        self.findings.push(finding);
    }

    pub(super) fn mark(&mut self, control: Control, position: Option<usize>, standing: Standing) {
        if !self.controls.iter().any(|it| it.control == control) {
            let (wording, [pass, fail, accepted, not_covered, not_judged, findings]) =
                (control.wording(), [0; 6]);
            self.controls.push(Tally {
                control,
                wording,
                pass,
                fail,
                accepted,
                not_covered,
                not_judged,
                findings,
            });
        }
        if let Some(position) = position {
            let worst = self.runs[position].controls.entry(control).or_insert(standing);
            *worst = standing.max(*worst);
        }
    }

    pub(super) fn take_in(&mut self, found: Reconciliation) {
        let control = found.summary.control;
        let positions = self.runs.iter().enumerate().map(|(at, row)| (row.run.clone(), at));
        let positions = HashMap::<_, _>::from_iter(positions);
        self.mark(control, None, Standing::Pass);
        for (run, is_covered) in found.coverage {
            let Some(position) = positions.get(&run).copied() else { continue };
            self.mark(
                control,
                Some(position),
                if is_covered { Standing::Pass } else { Standing::NotCovered },
            );
            if self.is_gate && !is_covered {
                self.record(
                    control,
                    Some(position),
                    vec!["the log does not cover all of its time and places".into()],
                );
            }
        }
        for (finding, is_the_runs_own) in found.findings {
            let position = finding.run.as_ref().and_then(|run| positions.get(run)).copied();
            if position.is_some() || !is_the_runs_own {
                self.add(finding, position);
            }
        }
        self.logs.push(found.summary);
    }

    pub(super) fn finish(mut self) -> Self {
        self.controls.sort_by_key(|tally| tally.control);
        for tally in &mut self.controls {
            for standing in self.runs.iter().filter_map(|row| row.controls.get(&tally.control)) {
                *match standing {
                    Standing::Pass => &mut tally.pass,
                    Standing::NotJudged => &mut tally.not_judged,
                    Standing::NotCovered => &mut tally.not_covered,
                    Standing::Accepted => &mut tally.accepted,
                    Standing::Fail => &mut tally.fail,
                } += 1;
            }
            let open = self.findings.iter().filter(|it| it.accepted.is_none());
            tally.findings = open.filter(|it| it.control == tally.control).count();
        }
        let is_unused = |it: &&Acceptance| !self.findings.iter().any(|finding| it.covers(finding));
        self.unused_acceptances =
            self.policy.accepted.iter().filter(|_| !self.is_gate).filter(is_unused).collect();
        let open = Vec::from_iter(self.findings.iter().filter(|it| it.accepted.is_none()));
        (self.passed, self.intact) =
            (open.is_empty(), open.iter().all(|it| it.control != Control::Intact));
        let subject = match &self.runs[..] {
            [only] if self.is_gate => format!("run {}", only.run),
            runs => counted(runs.len(), "run"),
        };
        let accepted = self.findings.len() - open.len();
        let accepted =
            if accepted == 0 { String::new() } else { format!(", and {accepted} accepted") };
        let lead = match (self.passed, self.intact) {
            (true, _) if self.runs.is_empty() => "No run was open in the period",
            (true, _) => "The policy is met",
            (false, true) => "The policy is not met",
            (false, false) => "The ledger is not intact",
        };
        self.headline = format!(
            "{lead}: {subject} tested, with {}{accepted}",
            counted(open.len(), "open finding")
        );
        self
    }

    /// Fails with exit 4 if the record is not intact, and otherwise with 7 if a control failed.
    pub fn conclusion(&self) -> Result<(), Error> {
        match (self.passed, self.intact) {
            (true, _) => Ok(()),
            (false, true) => Err(Error::Policy(self.headline.clone())),
            (false, false) => Err(Error::Broken(self.headline.clone())),
        }
    }
}
