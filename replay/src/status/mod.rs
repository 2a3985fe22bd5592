//! What a run owns now: the answer of `status`, and of every command that drives a run.

mod tally;
mod writing;

use std::collections::BTreeMap;

use quittance_ledger::{Evidence, Head, Outcome, Place, RunState, Time, Verdict, fact, kind};
use serde::Serialize;

use self::tally::Tally;
pub use self::writing::Style;
pub(crate) use self::writing::write_resources;
use crate::coverage::{limits_of_the_verdict, taken_on_trust, untracked};
use crate::narrate::scan_line;
use crate::pending::PendingChange;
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
    /// That of a one-line run's command, once it has ended.
    pub exit_code: Option<u8>,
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
    #[serde(skip)]
    tally: Tally,
    /// The regions and clusters whose scans have finished.
    #[serde(skip)]
    searched: Vec<String>,
    #[serde(skip)]
    unfinished_scans: Vec<String>,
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
    #[serde(skip)]
    is_repeated: bool,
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
            is_repeated: state.repeats_an_exception(resource),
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
        let scans = state.scans.iter().map(|(_, scan)| scan);
        let searched = scans.clone().filter(|it| it.failure.is_none() && it.place != Place::Ledger);
        Self {
            run: run.clone(),
            state: run_state,
            standing,
            outcome: state.outcome(),
            verdict: state.verdict,
            exit_code: exit_code(state),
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
            tally: Tally::of(state),
            searched: searched.map(|scan| scan.place.to_string()).collect(),
            unfinished_scans: scans.filter(|it| it.failure.is_some()).map(scan_line).collect(),
        }
    }

    pub(crate) fn withdraw_verdict(&mut self) {
        (self.verdict, self.next) = (None, None);
        (self.scope, self.searched, self.unfinished_scans) = Default::default();
    }
}

/// Returns the code with which a one-line run's command last ended, as a shell would give it.
fn exit_code(state: &State) -> Option<u8> {
    let step = state.steps.last().filter(|_| state.opening.is_one_line())?;
    let mut processes = state.resources_of(step).filter(|it| it.is(kind::PROCESSES));
    let latest = processes.find(|it| it.attempt == step.attempt && it.request.is_some())?;
    fact::SIGNAL
        .of(latest)
        .map(|it| it.saturating_add(128))
        .or(fact::EXIT_CODE.of(latest)?.parse().ok())
}
