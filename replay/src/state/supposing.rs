//! A state as it would be. Nothing here reaches a journal.

use quittance_ledger::{Actor, Entry, Event, Head, ResourceId, Rules, StepId, Time};

use super::{Impossible, Stamp, State};

impl State {
    /// The events by which `actor` becomes the writer. An older run adopts the current rules.
    pub fn arrival(&self, actor: Actor) -> Vec<Event> {
        let adoption = (self.rules < Rules::CURRENT).then_some(Event::RulesAdopted(Rules::CURRENT));
        [Event::Attached(actor.into())].into_iter().chain(adoption).collect()
    }

    /// Folds in `event` as the next one, with no hash of its own.
    pub fn suppose(&mut self, event: Event, at: Time) -> Result<(), Impossible> {
        self.apply(Head { seq: self.head.seq + 1, ..self.head }, Entry { at, event })
    }

    /// Starts the latest revision's pruning as if its steps had passed, and any approval had come.
    pub fn suppose_pruning(
        &mut self,
        dropped: &[ResourceId],
        moved: &[(ResourceId, StepId)],
        at: Time,
    ) -> Result<(), Impossible> {
        dropped.iter().try_for_each(|id| self.resource_mut(*id).map(|it| it.dropped = true))?;
        moved.iter().try_for_each(|(id, step)| self.move_to_step(*id, *step))?;
        self.head.seq += 1;
        self.begin_pruning(Stamp { seq: self.head.seq, at })
    }
}
