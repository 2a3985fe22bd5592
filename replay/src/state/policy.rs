//! Which steps have a say in a resource's fate: the one that made it, and those that updated it.

use quittance_ledger::{Rules, StepSpec};

use super::{Preparation, Resource, State};

impl State {
    /// Tells whether the resource may be emptied, and deleted although its stack retained it.
    pub fn purges(&self, resource: &Resource) -> bool {
        let took_effect = |it: &&Preparation| it.executed.is_some() || it.outputs.is_some();
        let mut updates = self.updates_of(resource).filter(took_effect);
        resource.step.is_some_and(|step| self.step(step).spec.purge)
            || self.rules > Rules::default()
                && updates.any(|update| self.step(update.change_set.step).spec.purge)
    }

    /// Yields the steps whose `keep`, `keep_volumes` and `keep_record` count for the resource.
    pub fn keepers<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a StepSpec> {
        let updaters = self.updates_of(resource).map(|update| update.change_set.step);
        // Where events were lost, any step that is not known to have passed may have been an update.
        let suspects = if self.lost_events { &self.steps[..] } else { &[] };
        let suspects = suspects.iter().filter(|step| !step.passed()).map(|step| step.id);
        resource.step.into_iter().chain(updaters).chain(suspects).map(|step| &self.step(step).spec)
    }

    /// Yields the change sets on the resource, and on all that it derives from.
    fn updates_of<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Preparation> {
        std::iter::successors(Some(resource), |it| it.parent().map(|parent| self.resource(parent)))
            .flat_map(|it| &it.preparations)
    }
}
