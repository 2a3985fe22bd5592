//! A step's progress.

use quittance_ledger::{Evidence, Outcome, ResourceId, Rules, StepId, StepKind, StepSpec, Time};

use super::Stamp;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    pub id: StepId,
    pub spec: StepSpec,
    /// 0 until the step starts.
    pub attempt: u32,
    pub started: Stamp,
    /// How the latest attempt ended.
    pub finish: Option<Finish>,
    pub outputs: Evidence,
    pub pinned_inputs: Evidence,
    pub resources: Vec<ResourceId>,
    /// When the last of its resources was proven gone, released or excepted.
    pub last_settled: Time,
    pub dismantled: bool,
    /// When a teardown first took the step in.
    pub dismantled_since: Option<Stamp>,
    /// The steps that name this one in their `needs`.
    pub dependants: Vec<StepId>,
    /// The rules under which the latest attempt started.
    pub rules: Rules,
    /// Whether it needs each step, directly or not, by position.
    pub(super) ancestors: Vec<bool>,
    pub(super) failures: u32,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finish {
    pub outcome: Outcome,
    pub reason: String,
    pub stamp: Stamp,
    /// Whether the attempt was aborted because the whole run was given up, so that no writer may
    /// go on with the steps.
    pub given_up: bool,
}

impl Finish {
    /// An aborted attempt has this key among its outputs if the run was given up.
    pub const GIVEN_UP: &str = "given_up";
    /// Journals from before that key say the same with this reason, and with nothing else.
    const GIVEN_UP_REASON: &str = "it was given up";

    /// Reads a `StepFinished` event, and leaves only the step's own outputs in `outputs`.
    pub(super) fn read(
        outcome: Outcome,
        reason: String,
        outputs: &mut Evidence,
        stamp: Stamp,
    ) -> Self {
        let given_up = outcome == Outcome::Aborted
            && (outputs.remove(Self::GIVEN_UP).is_some() || reason == Self::GIVEN_UP_REASON);
        Self { outcome, reason, stamp, given_up }
    }
}

impl Step {
    pub(super) fn new(id: StepId, spec: StepSpec) -> Self {
        Self {
            id,
            spec,
            attempt: 0,
            started: Stamp::default(),
            finish: None,
            outputs: Evidence::new(),
            pinned_inputs: Evidence::new(),
            resources: Vec::new(),
            last_settled: Time::default(),
            dismantled: false,
            dismantled_since: None,
            dependants: Vec::new(),
            rules: Rules::default(),
            ancestors: Vec::new(),
            failures: 0,
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.finish.as_ref().map(|finish| finish.outcome)
    }

    pub fn is_running(&self) -> bool {
        self.attempt > 0 && self.finish.is_none()
    }

    pub fn passed(&self) -> bool {
        self.outcome() == Some(Outcome::Passed)
    }

    /// Failed with no attempt left. An engine decides that for its own steps.
    pub fn failed_for_good(&self) -> bool {
        self.spec.kind != StepKind::External && self.failures > self.spec.retries
    }
}
