//! When a step may start, given its `needs` and its `when`.

use quittance_ledger::When;

use super::{State, Step};

impl State {
    pub fn current_steps(&self) -> impl Iterator<Item = &Step> + Clone {
        self.steps.iter().filter(|step| !step.dropped)
    }

    /// Whether a step has failed for good.
    pub fn has_failed(&self) -> bool {
        self.steps.iter().any(Step::failed_for_good)
    }

    /// Whether all that the step needs has passed. A step that only runs after a failure holds
    /// nobody up until then, and so stands for what it needs itself.
    pub fn has_what_it_needs(&self, step: &Step) -> bool {
        step.spec.needs.iter().map(|need| self.step(*need)).all(|need| match need.spec.when {
            When::Failure => {
                self.ancestors(need).all(|it| it.passed() || it.spec.when == When::Failure)
            }
            _ => need.passed(),
        })
    }

    /// Yields the steps that a failure still calls for.
    pub fn owed_after_failure(&self) -> impl Iterator<Item = &Step> {
        self.current_steps().filter(|step| step.spec.when != When::Success && !step.is_over())
    }

    /// Whether a step that a failure calls for has no other such step to wait for.
    pub fn is_next_after_failure(&self, step: &Step) -> bool {
        self.ancestors(step).all(|it| it.spec.when == When::Success || it.is_over())
    }

    pub(super) fn may_start(&self, step: &Step) -> bool {
        match step.spec.when {
            _ if step.dropped => false,
            When::Success => self.has_what_it_needs(step),
            _ if self.has_failed() => self.is_next_after_failure(step),
            when => when == When::Always && self.has_what_it_needs(step),
        }
    }

    fn ancestors<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Step> {
        self.steps.iter().filter(|other| self.depends_on(step.id, other.id))
    }
}
