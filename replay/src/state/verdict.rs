//! Computes a run's outcome and verdict. A journal that states others does not verify.

use quittance_ledger::{Actor, Outcome, Place, RunState, Summary, Time, Verdict, When, fact};

use super::{Approval, Preparation, Problem, Resource, Standing, State, Step, Teardown};

impl State {
    /// Of the steps as a whole. `None` while steps may still run.
    pub fn outcome(&self) -> Option<Outcome> {
        let teardown_started = self.teardown.is_some();
        let failed = |step: &Step| {
            step.failed_for_good() || teardown_started && step.outcome() == Some(Outcome::Failed)
        };
        let goes_on = || {
            self.opening.policy.engine_driven
                || self.has_failed() && self.owed_after_failure().next().is_some()
        };
        if self.steps.iter().any(Step::is_running) || !teardown_started && goes_on() {
            None
        } else if self.steps.iter().any(failed) {
            Some(Outcome::Failed)
        } else if self.current_steps().all(|step| step.passed() || step.spec.when == When::Failure)
        {
            Some(Outcome::Passed)
        } else {
            teardown_started.then_some(Outcome::Aborted)
        }
    }

    pub fn computed_verdict(&self) -> Verdict {
        let scanned = |place: &Place| self.scans.iter().any(|(_, scan)| scan.place == *place);
        let complete = self.places().iter().all(scanned)
            && self.scans.iter().all(|(_, scan)| scan.failure.is_none());
        let scans = if complete { Verdict::Clean } else { Verdict::Unproven };
        self.resources.iter().map(|resource| self.verdict_on(resource)).fold(scans, Verdict::max)
    }

    fn verdict_on(&self, resource: &Resource) -> Verdict {
        match (resource.standing, self.current_problem(resource)) {
            (standing, _) if standing.is_settled() => Verdict::Clean,
            (_, Some(Problem { remains: true, .. })) | (Standing::Residue, None) => {
                Verdict::Residue
            }
            _ => Verdict::Unproven,
        }
    }

    /// Returns the resource's problem if the latest writer that looks recorded it. An earlier
    /// writer's problem does not count, since the resource is tried again.
    pub fn current_problem(&self, resource: &Resource) -> Option<Problem> {
        resource.problem.filter(|problem| problem.seq > self.attached.seq)
    }

    /// Whether the run has got so far that the register must have it. A crash can come between
    /// writing the opening and registering it, but no step can.
    pub fn has_acted(&self) -> bool {
        let acted =
            self.rest.is_some_and(|rest| rest != RunState::Interrupted) || self.has_run_a_step();
        // The copied events of a salvage are written before it is registered.
        acted && (self.salvaged.is_empty() || !self.writing)
    }

    /// Whether a teardown of the whole run has started.
    pub fn is_torn_down(&self) -> bool {
        matches!(self.teardown, Some((Teardown::Full, _)))
    }

    /// The state that a stop with `verdict` must have, once the whole run is being torn down.
    pub fn ending(&self, verdict: Option<Verdict>) -> Option<RunState> {
        let state = |verdict| match verdict {
            Verdict::Clean => RunState::Closed,
            Verdict::Residue | Verdict::Unproven => RunState::Unresolved,
        };
        verdict.filter(|_| self.is_torn_down()).map(state)
    }

    pub fn preparations(&self) -> impl Iterator<Item = &Preparation> {
        self.resources.iter().flat_map(|resource| &resource.preparations)
    }

    pub fn approvals(&self) -> impl Iterator<Item = &Approval> {
        self.approvals_by_step().map(|(_, approval)| approval)
    }

    pub fn awaits_approval(&self, preparation: &Preparation) -> bool {
        preparation.approvals.is_empty() && !preparation.approvers.is_empty()
    }

    /// Yields the change sets that running steps are stopped at.
    pub fn pending_approvals(&self) -> impl Iterator<Item = &Preparation> {
        self.preparations().filter(|preparation| {
            let step = self.step(preparation.change_set.step);
            let current = step.is_running() && preparation.prepared > step.started;
            current && preparation.outputs.is_none() && self.awaits_approval(preparation)
        })
    }

    pub fn exceptions(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|resource| resource.standing.is_exception())
    }

    /// The exceptions, with each shared resource only once.
    pub fn staying(&self) -> impl Iterator<Item = &Resource> {
        self.exceptions().filter(|resource| !self.repeats_an_exception(resource))
    }

    /// The creation of a shared resource and each step's changes to it have a record each.
    pub fn repeats_an_exception(&self, resource: &Resource) -> bool {
        let is_a_write =
            |it: &Resource| it.standing.is_exception() && fact::SHARED.of(it).is_some();
        is_a_write(resource)
            && self.at(&resource.address).any(|it| it.id < resource.id && is_a_write(it))
    }

    /// Whatever state the run is in.
    pub fn is_expired(&self, now: Time) -> bool {
        self.opening.policy.expires.is_some_and(|expires| expires <= now)
    }

    /// The run in one line, as if no process held it.
    pub fn summary(&self) -> Summary {
        let revised = self.revisions.last().map(|revision| revision.commit.clone());
        Summary {
            run: self.opening.run.clone(),
            name: self.opening.name.clone(),
            state: self.run_state(false),
            outcome: self.outcome(),
            verdict: self.verdict,
            who: self.first_actor.as_ref().map_or("", Actor::who).to_owned(),
            commit: revised.or(self.first_actor.as_ref().map(commit_of)).unwrap_or_default(),
            opened: self.opened,
            last_event: self.last_event,
            expires: self.opening.policy.expires,
            approvals: self.approvals().map(|approval| approval.name.clone()).collect(),
            exceptions: self.exceptions().count() as u64,
        }
    }
}

/// The git commit that a writer saw, with `+dirty` if files had changed.
pub fn commit_of(actor: &Actor) -> String {
    let dirty = if fact::DIRTY.of(actor) == Some(true) { "+dirty" } else { "" };
    fact::COMMIT.of(actor).map(|commit| format!("{commit}{dirty}")).unwrap_or_default()
}

/// Names a writer's commit, with the digest of any changes to it.
pub fn checkout_of(actor: &Actor) -> String {
    let changes = fact::CHANGES.of(actor).map(|digest| format!(" {digest}"));
    commit_of(actor) + &changes.unwrap_or_default()
}
