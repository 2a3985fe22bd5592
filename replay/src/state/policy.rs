//! Which steps have a say in a resource's fate: the one that made it, and those that updated it.
//!
//! A revision can change a step's `keep` and `purge`. Until it has been applied to a stack, only
//! the more careful of the old and the new counts there.

use quittance_ledger::{Rules, StepDefinition, StepId, fact};

use super::{Preparation, Resource, State};

impl State {
    /// Whether the resource may be emptied, and deleted although its stack retained it.
    pub fn purges(&self, resource: &Resource) -> bool {
        let since = self.last_complete_revision();
        let took_effect = |it: &&Preparation| it.executed.is_some() || it.outputs.is_some();
        let updates = self.updates_of(resource).filter(took_effect);
        let updaters = updates.filter(|it| it.prepared > since && self.rules > Rules::default());
        let mut steps = resource.step.into_iter().chain(updaters.map(|it| it.change_set.step));
        steps.any(|id| {
            let step = self.step(id);
            // A stack that never came up has served nobody, so a later `purge` counts.
            let came_up = self.updates_by(resource, id).any(|it| it.outputs.is_some());
            let latest =
                self.updates_by(resource, id).filter(took_effect).last().filter(|_| came_up);
            step.spec.purge && latest.is_none_or(|it| step.definition_at(it.prepared).purge)
        })
    }

    /// Yields the steps whose `keep`, `keep_volumes` and `keep_record` count for the resource.
    pub fn keepers<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = &'a StepDefinition> {
        let updaters = self.updates_of(resource).map(|update| update.change_set.step);
        // Where events were lost, any step that is not known to have passed may have been an update.
        let suspects = if self.lost_events { &self.steps[..] } else { &[] };
        let suspects = suspects.iter().filter(|step| !step.passed()).map(|step| step.id);
        let mut steps = Vec::from_iter(resource.step.into_iter().chain(updaters).chain(suspects));
        steps.dedup();
        let born = self.lineage(resource).last().unwrap_or(resource).recorded;
        // Whoever takes a member out of the template takes it out of `keep` too, and means no harm.
        let has_left = self.lineage(resource).any(|it| fact::FORMER.of(it));
        steps.into_iter().flat_map(move |id| {
            let applied = self.updates_by(resource, id).filter(|it| it.outputs.is_some()).last();
            let since = applied.filter(|_| !has_left).map_or(born, |it| it.prepared);
            self.step(id).definitions_since(since)
        })
    }

    /// Yields the change sets on the resource, and on all that it derives from.
    fn updates_of<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Preparation> {
        self.lineage(resource).flat_map(|it| &it.preparations)
    }

    fn updates_by<'a>(
        &'a self,
        resource: &'a Resource,
        step: StepId,
    ) -> impl Iterator<Item = &'a Preparation> {
        self.updates_of(resource).filter(move |it| it.change_set.step == step)
    }
}
