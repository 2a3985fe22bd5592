//! A step's progress.

use quittance_ledger::{
    Evidence, Outcome, ResourceId, Rules, StepId, StepKind, StepOptions, StepSpec, Time,
};

use super::Stamp;

/// This is one step's definition, and how far the step has got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// Events name the step by this number.
    pub id: StepId,
    /// The opening, or a `StepAdded` event, defined the step in this way.
    pub spec: StepSpec,
    /// A `StepConfigured` event set these, or they are at their defaults.
    pub options: StepOptions,
    /// This resource stands for the processes of the step's latest cleanup, if it has had one.
    pub cleanup: Option<ResourceId>,
    /// Attempts count from 1, so this is 0 until the step starts.
    pub attempt: u32,
    /// This event started the latest attempt.
    pub started: Stamp,
    /// This says how the latest attempt ended, and is `None` until it has.
    pub finish: Option<Finish>,
    /// The latest attempt to finish left these values for later steps.
    pub outputs: Evidence,
    /// This has the digests of the inputs that the step could only read once it ran.
    pub pinned_inputs: Evidence,
    /// Every attempt's resources are listed here, oldest first.
    pub resources: Vec<ResourceId>,
    /// One of its resources was last settled at this time.
    pub last_settled: Time,
    /// This is true once a teardown includes the step.
    pub dismantled: bool,
    /// This event started the first teardown that included the step.
    pub dismantled_since: Option<Stamp>,
    /// These steps name this one in their `needs`.
    pub dependants: Vec<StepId>,
    /// The latest attempt started under these rules.
    pub rules: Rules,
    /// For each step by position, this says whether this one needs it, directly or not.
    pub(super) ancestors: Vec<bool>,
    pub(super) failures: u32,
}

/// This says how one attempt of a step ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finish {
    /// Only a failed attempt uses up one of the step's retries.
    pub outcome: Outcome,
    /// This says why the attempt did not pass, and may be empty.
    pub reason: String,
    /// This event ended the attempt.
    pub stamp: Stamp,
    /// This is true if the attempt was aborted because the whole run was given up, so that no
    /// writer may go on with the steps.
    pub given_up: bool,
}

impl Finish {
    /// An aborted attempt has this key among its outputs if the run was given up.
    pub const GIVEN_UP: &str = "given_up";
    /// Journals from before that key existed have only this reason to say that the run was given
    /// up.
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
            options: StepOptions::new(id),
            cleanup: None,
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

    /// Returns the outcome of the latest attempt, once that has finished.
    pub fn outcome(&self) -> Option<Outcome> {
        self.finish.as_ref().map(|finish| finish.outcome)
    }

    /// Tells whether an attempt has started and not finished. Its writer may have died since.
    pub fn is_running(&self) -> bool {
        self.attempt > 0 && self.finish.is_none()
    }

    /// Tells whether the step has passed, after which it never runs again.
    pub fn passed(&self) -> bool {
        self.outcome() == Some(Outcome::Passed)
    }

    /// Tells whether the step has failed with no attempt left. That is never so for an external
    /// step, since its engine decides on retries.
    pub fn failed_for_good(&self) -> bool {
        self.spec.kind != StepKind::External && self.failures > self.spec.retries
    }
}
