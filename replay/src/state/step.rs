//! A step's progress.

use quittance_ledger::stored::{StepOptions, StepSpec};
use quittance_ledger::{
    Evidence, Outcome, ResourceId, Rules, StepDefinition, StepId, StepKind, Time, When, fact,
};

use super::{Resource, Stamp};

#[derive(Clone, Debug)]
pub struct Step {
    pub id: StepId,
    /// As of the latest revision.
    pub spec: StepDefinition,
    /// The latest revision does not have the step.
    pub dropped: bool,
    /// The step was dropped, and all that it made is settled.
    pub pruned: bool,
    /// The step is `once`, and its pass in an earlier revision stands for this one.
    pub carried: bool,
    /// A teardown has included the step since its latest attempt, and was not called off in time.
    pub undone: bool,
    pub history: Vec<AttemptRecord>,
    /// The processes of its latest cleanup.
    pub cleanup: Option<ResourceId>,
    /// Counted from 1, so 0 until the step starts.
    pub attempt: u32,
    /// The start of the latest attempt.
    pub started: Stamp,
    /// How the latest attempt ended. `None` until it has, and while a revision or a retry makes the
    /// step due again.
    pub finish: Option<Finish>,
    /// From the latest attempt that passed.
    pub outputs: Evidence,
    /// Digests of the inputs that the step could only read once it ran.
    pub pinned_inputs: Evidence,
    /// Of every attempt, oldest first.
    pub resources: Vec<ResourceId>,
    /// When one of its resources was last settled.
    pub last_settled: Time,
    /// A teardown includes the step.
    pub dismantled: bool,
    /// The start of the first teardown that included it.
    pub dismantled_since: Option<Stamp>,
    /// The steps that name it in their `needs`, or did until it was dropped.
    pub dependants: Vec<StepId>,
    /// The rules under which the latest attempt started.
    pub rules: Rules,
    /// Indexed by step: whether this one needs it, directly or not.
    pub(super) ancestors: Vec<bool>,
    pub(super) failures: u32,
    /// Earlier definitions, each with the stamp at which a revision replaced it, oldest first.
    pub(super) former: Vec<(Stamp, StepDefinition)>,
}

#[derive(Clone, Debug)]
pub struct AttemptRecord {
    /// 1 in a run that is never revised.
    pub revision: u32,
    pub started: Stamp,
    pub finish: Option<Finish>,
}

impl AttemptRecord {
    pub fn outcome(&self) -> Option<Outcome> {
        self.finish.as_ref().map(|finish| finish.outcome)
    }
}

#[derive(Clone, Debug)]
pub struct Finish {
    /// Only a failed attempt uses up one of the step's retries.
    pub outcome: Outcome,
    /// Why the attempt did not pass. May be empty.
    pub reason: String,
    pub stamp: Stamp,
    /// Aborted because the whole run was given up, so no writer may go on with the steps.
    pub given_up: bool,
}

impl Finish {
    /// Journals from before [`fact::GIVEN_UP`] have only this reason to say that the run was given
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
            && (outputs.remove(fact::GIVEN_UP.0).is_some() || reason == Self::GIVEN_UP_REASON);
        Self { outcome, reason, stamp, given_up }
    }
}

impl Step {
    pub(super) fn new(id: StepId, spec: StepSpec) -> Self {
        Self {
            id,
            spec: StepDefinition::merge(spec, StepOptions::new(id), When::Success),
            dropped: false,
            pruned: false,
            carried: false,
            undone: false,
            history: Vec::new(),
            former: Vec::new(),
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

    pub fn outcome(&self) -> Option<Outcome> {
        self.finish.as_ref().map(|finish| finish.outcome)
    }

    /// Whether one of its records comes from an attempt, and not from its cleanup.
    pub fn is_of_an_attempt(&self, record: &Resource) -> bool {
        self.dismantled_since.is_none_or(|since| record.recorded < since)
    }

    /// An attempt has started and not finished. Its writer may have died since.
    pub fn is_running(&self) -> bool {
        self.history.last().is_some_and(|attempt| attempt.finish.is_none())
    }

    /// How the latest attempt ended, even if the step has since become due again.
    pub fn last_finish(&self) -> Option<&Finish> {
        self.finish.as_ref().or(self.history.last()?.finish.as_ref())
    }

    pub fn has_ever_passed(&self) -> bool {
        self.history.iter().rev().any(|attempt| attempt.outcome() == Some(Outcome::Passed))
    }

    /// The step is `once`, and what its one attempt achieved still stands.
    pub fn can_be_carried(&self) -> bool {
        let passed = self.history.last().and_then(AttemptRecord::outcome) == Some(Outcome::Passed);
        self.spec.once && passed && !self.undone
    }

    /// Yields the definition that the step had at `stamp`, and each later one.
    pub fn definitions_since(&self, stamp: Stamp) -> impl Iterator<Item = &StepDefinition> + Clone {
        let former = &self.former[self.former.partition_point(|(until, ..)| *until <= stamp)..];
        former.iter().map(|(_, spec)| spec).chain([&self.spec])
    }

    pub fn definition_at(&self, stamp: Stamp) -> &StepDefinition {
        self.definitions_since(stamp).next().unwrap_or(&self.spec)
    }

    /// Yields the definition under which each attempt ran. A revision cannot undo what one did.
    pub fn definitions_run(&self) -> impl Iterator<Item = &StepDefinition> {
        self.history.iter().map(|attempt| self.definition_at(attempt.started))
    }

    pub fn had_an_open_claim(&self) -> bool {
        self.definitions_run().any(|spec| spec.open_claim)
    }

    /// A step that has passed does not run again in this revision.
    pub fn passed(&self) -> bool {
        self.outcome() == Some(Outcome::Passed)
    }

    /// Failed with no attempt left. Never true of an external step, whose engine decides on
    /// retries.
    pub fn failed_for_good(&self) -> bool {
        self.spec.kind != StepKind::External && self.failures > self.spec.retries
    }

    /// The step has approvers, and no change set for them to approve.
    pub fn needs_approval_to_start(&self) -> bool {
        !self.spec.approvers.is_empty() && !has_change_sets(&self.spec)
    }

    pub fn is_over(&self) -> bool {
        self.passed() || self.failed_for_good()
    }

    pub(super) fn make_due(&mut self) {
        (self.finish, self.failures, self.carried) = (None, 0, false);
        if !self.spec.once {
            self.pinned_inputs.clear();
        }
    }
}

pub(crate) fn has_change_sets(spec: &StepDefinition) -> bool {
    matches!(spec.kind, StepKind::Stack | StepKind::Cdk)
}
