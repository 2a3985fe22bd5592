//! What a run owns now: the answer of `status`, and of every command that drives a run.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quittance_ledger::{Evidence, Head, Outcome, RunState, Time, Verdict, fact, kind};
use serde::Serialize;

use crate::coverage::{limits_of_the_verdict, taken_on_trust, untracked};
use crate::narrate::scan_line;
use crate::pending::PendingChange;
use crate::text::{json, or_empty, printable, table};
use crate::{Cleanup, History, Resource, RunStanding, Standing, State, advice};

/// By step id.
pub type Outputs = BTreeMap<String, Evidence>;

/// Returns what each step gave when it last passed. A secret in a value is masked.
pub(crate) fn outputs(state: &State) -> Outputs {
    let giving = state.current_steps().filter(|it| it.has_ever_passed() && !it.outputs.is_empty());
    giving.map(|step| (step.spec.id.clone(), step.outputs.clone())).collect()
}

/// Where a run stands and what it owns. `--json` prints exactly these fields.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub run: String,
    pub state: RunState,
    #[serde(skip)]
    pub standing: RunStanding,
    /// `None` while steps may still run.
    pub outcome: Option<Outcome>,
    /// `None` unless the run last stopped with a verdict.
    pub verdict: Option<Verdict>,
    pub head: Head,
    /// Settled or not.
    pub resources: Vec<ResourceStatus>,
    /// When `reap` may take the run down.
    pub expires: Option<Time>,
    /// One line for each step whose latest attempt failed, with the reason.
    pub failures: Vec<String>,
    /// One line for each scan behind the verdict.
    pub scope: Vec<String>,
    /// What the verdict did not see, beyond what lies outside its scans.
    pub not_seen: Vec<String>,
    /// Command and engine steps that ran against a place without tracking.
    pub untracked: Vec<String>,
    pub cleanups: Vec<Cleanup>,
    /// By type, the members whose absence rests on CloudFormation's word alone.
    pub taken_on_trust: BTreeMap<String, usize>,
    pub awaiting_approval: Vec<PendingChange>,
    pub outputs: Outputs,
    #[serde(flatten)]
    pub history: History,
    /// The command that moves the run on, unless it is running or closed.
    pub next: Option<String>,
    #[serde(skip)]
    hints: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ResourceStatus {
    pub step: String,
    /// A CloudFormation type, a Kubernetes `Kind.group`, or one of Quittance's own kinds.
    pub kind: String,
    /// `namespace/name` for a namespaced Kubernetes object.
    pub name: String,
    /// `None` for a claim that was never bound.
    pub identity: Option<String>,
    pub state: Standing,
    /// Why it was settled in that way, or why it could not be.
    pub reason: Option<String>,
    pub place: String,
    /// It or its step is being, or has been, taken down.
    pub dismantled: bool,
    /// The files no longer have it, and it stays until the end of the run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discard: Option<String>,
    /// In an environment, the revision in which it was claimed or found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// What a surviving volume costs, such as `0.64 USD`, or `unknown` with the reason in brackets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub monthly_price: Option<String>,
}

impl ResourceStatus {
    pub(crate) fn of(state: &State, resource: &Resource) -> Self {
        Self {
            step: state.step_name(resource).into(),
            kind: resource.address.kind.clone(),
            name: resource.address.name.clone(),
            identity: resource.identity.clone(),
            state: resource.standing,
            reason: resource.reason.clone(),
            place: resource.address.place.to_string(),
            dismantled: (resource.step.is_some() || resource.dropped)
                && state.is_to_go(resource)
                && !state.is_spared(resource),
            spared: state.is_spared(resource),
            discard: advice::discard(state, resource),
            revision: state.environment.as_ref().map(|_| state.revision_at(resource.recorded)),
            monthly_price: monthly_price(resource).map(String::from),
        }
    }
}

pub(crate) fn monthly_price(resource: &Resource) -> Option<&str> {
    fact::MONTHLY_PRICE.of(resource).filter(|_| resource.standing != Standing::Absent)
}

impl Status {
    /// The journal cannot say whether its writer is alive, so the caller gives `run_state`.
    pub fn of(state: &State, run_state: RunState) -> Self {
        let run = &state.opening.run;
        let failures = state.steps.iter().filter_map(|step| {
            let finish = step.finish.as_ref().filter(|finish| finish.outcome == Outcome::Failed)?;
            Some(format!("step {} failed: {}", step.spec.id, finish.reason))
        });
        let awaiting_approval = PendingChange::all(state);
        let standing = state.standing_in(run_state);
        let next = advice::next(state, standing, &awaiting_approval);
        Self {
            run: run.clone(),
            state: run_state,
            standing,
            outcome: state.outcome(),
            verdict: state.verdict,
            head: state.head,
            resources: state.resources.iter().map(|it| ResourceStatus::of(state, it)).collect(),
            expires: state.opening.policy.expires,
            failures: failures.collect(),
            scope: state
                .scans
                .iter()
                .map(|(at, scan)| format!("{at} {}", scan_line(scan)))
                .collect(),
            not_seen: limits_of_the_verdict(state),
            untracked: untracked(state),
            cleanups: Cleanup::all(state),
            taken_on_trust: taken_on_trust(state),
            awaiting_approval,
            outputs: outputs(state),
            history: History::of(state),
            hints: next.as_ref().map(|_| advice::hints(state, standing)).unwrap_or_default(),
            next,
        }
    }

    pub fn write(&self, out: &mut dyn Write, as_json: bool) -> io::Result<()> {
        if as_json {
            return json(out, self);
        }
        let words = [or_empty(Some(self.state)), or_empty(self.outcome), or_empty(self.verdict)];
        let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
        writeln!(out, "run {}: {}", self.run, words.join(", "))?;
        for limit in &self.not_seen {
            writeln!(out, "not seen: {}", printable(limit))?;
        }
        for failure in &self.failures {
            writeln!(out, "{}", printable(failure))?;
        }
        for cleanup in &self.cleanups {
            writeln!(out, "{}", printable(&cleanup.to_string()))?;
        }
        write_resources(out, &self.resources)?;
        for command in self.resources.iter().filter_map(|it| it.discard.as_deref()) {
            writeln!(out, "to discard: {}", printable(command))?;
        }
        self.history.write(out)?;
        for pending in &self.awaiting_approval {
            pending.write(out)?;
        }
        for scan in &self.scope {
            writeln!(out, "{}", printable(scan))?;
        }
        writeln!(out, "head: {} {}", self.head.seq, self.head.hash)?;
        if let (RunState::Held, Some(expires)) = (self.state, self.expires) {
            writeln!(out, "due for `quittance reap` at {expires}")?;
        }
        self.hints.iter().try_for_each(|hint| writeln!(out, "hint: {}", printable(hint)))?;
        self.next.iter().try_for_each(|next| writeln!(out, "next: {}", printable(next)))
    }
}

/// Whether a resource of this kind only records how the run itself works.
pub(crate) fn is_bookkeeping(kind: &str) -> bool {
    [kind::PROCESSES, kind::OPEN_CLAIM, kind::CALL].contains(&kind)
}

/// Lists what needs attention, and counts the rest.
pub(crate) fn write_resources(out: &mut dyn Write, resources: &[ResourceStatus]) -> io::Result<()> {
    let mut rows = vec![["STEP", "KIND", "NAME", "STATE", "REASON"].map(String::from)];
    let plainly_gone = |resource: &&ResourceStatus| match resource.state {
        // Each revision of a command adds one, and a long life would bury all else under them.
        Standing::Claimed if resource.revision.is_some() && is_bookkeeping(&resource.kind) => {
            resource.reason.is_none()
        }
        Standing::Absent => resource.reason.is_none(),
        state => state == Standing::Released && resource.identity.is_none(),
    };
    rows.extend(resources.iter().filter(|it| !plainly_gone(it)).map(|resource| {
        let price =
            resource.monthly_price.as_ref().map(|price| format!("price per month: {price}"));
        let reason = Vec::from_iter(resource.reason.clone().into_iter().chain(price)).join("; ");
        let state = if resource.spared { "spared".into() } else { resource.state.to_string() };
        [resource.step.clone(), resource.kind.clone(), resource.name.clone(), state, reason]
    }));
    if rows.len() > 1 {
        table(out, &rows)?;
    }
    let count = |state| resources.iter().filter(|it| it.state == state).count();
    let exceptions = count(Standing::Excepted) + count(Standing::Waived);
    let real = resources.iter().filter(|it| !is_bookkeeping(&it.kind));
    let [owned, absent] = [Standing::Owned, Standing::Absent]
        .map(|state| real.clone().filter(|it| it.state == state).count());
    let spared = match resources.iter().filter(|it| it.spared).count() {
        0 => String::new(),
        spared => format!(" ({spared} spared until the run ends)"),
    };
    writeln!(out, "resources: {owned} owned{spared}, {absent} proven absent, {exceptions} excepted")
}
