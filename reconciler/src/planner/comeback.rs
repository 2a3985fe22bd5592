//! What comes back just after it was deleted: a last look at each name that the run cleared.

use std::time::Duration;

use quittance_ledger::{Address, Answer, Operation, Place, Proof, Time, kind};
use quittance_replay::{Resource, Standing};

use super::kin::CLOCK_SLACK;
use super::looks::Fresh;
use super::progress::{all, at_rest};
use super::{Halt, Planner, Progress};
use crate::cloud::{Phase, fact};

/// Long enough for a controller that watches, and short enough for every run to pay.
const MOMENT: Duration = Duration::from_secs(1);
/// The fact that someone else also applied the object, so that the whole of `settle` is waited.
pub(super) const CONTESTED: &str = "contested";

impl<'a> Planner<'a> {
    /// The wait is paid once, for all steps together.
    pub(super) fn await_comebacks(&mut self) -> Progress {
        let looked_at = |it: &&Resource| {
            it.standing == Standing::Absent && !self.state.waived_places.contains(&it.address.place)
        };
        let absent: Vec<_> = self.state.resources.iter().filter(looked_at).collect();
        let late = |it: &Resource| it.facts.contains_key(fact::LATE_KIN);
        let cleared: Vec<_> = absent.iter().filter(|it| self.could_come_back(it)).collect();
        let awaited = absent.iter().filter(|it| late(it)).chain(cleared.iter().copied());
        let Some(quiet) = awaited.map(|it| self.quiet_after(it)).max() else { return Ok(()) };
        if self.pause_until(quiet).is_err() {
            let waiting = Halt::waiting("`settle` to pass, in case something comes back");
            return self.report("run", Err(waiting));
        }
        // What derives from a resource is the run's to delete, so that is looked for first.
        all(absent.iter().filter(|it| late(it)).map(|resource| {
            let looked = self.look_for_remains(resource, quiet);
            at_rest(self.tolerate(&resource.address, looked))
        }))?;
        all(cleared.into_iter().map(|resource| {
            let looked = self.look_for_comeback(resource, quiet);
            at_rest(self.tolerate(&resource.address, looked))
        }))
    }

    fn quiet_after(&self, resource: &Resource) -> Time {
        let settle = self.state.opening.policy.settle;
        let expected = [fact::LATE_KIN, CONTESTED].iter().any(|it| resource.fact(it).is_some());
        let settled = resource.settled.unwrap_or_default().at.max(self.state.clock_changed);
        settled + if expected { settle } else { settle.min(MOMENT) }
    }

    fn could_come_back(&self, resource: &Resource) -> bool {
        let namespace_is_gone = resource.address.namespace().is_some_and(|name| {
            let namespace = Address::new("Namespace", &resource.address.place, name);
            self.state.at(&namespace).next().is_some_and(|it| it.standing == Standing::Absent)
        });
        is_cleared_name(resource)
            && resource.absence.is_some_and(|(proof, _)| proof != Proof::Container)
            && !namespace_is_gone
    }

    fn look_for_comeback(&mut self, resource: &'a Resource, from: Time) -> Progress {
        let settled = resource.settled.unwrap_or_default();
        let presence = self.presence(resource, Fresh::after(settled).asked_from(from))?;
        let Some(namesake) = presence.sighting().filter(|it| it.phase != Phase::Ended) else {
            return Ok(());
        };
        let (_, ended) = resource.absence.unwrap_or((Proof::Read, Time::default()));
        let just_after = match namesake.created {
            Some(created) => created <= ended + self.state.opening.policy.settle + CLOCK_SLACK,
            None => settled > self.state.attached,
        };
        if !just_after || self.marked_for_another(namesake).is_some() {
            return Ok(());
        }
        let why = "it came back just after it was deleted, so something makes it again";
        self.sighted(Some(resource), namesake, why)
    }
}

/// Whether the run itself deleted something that is read by a name which can be used again.
pub(super) fn is_cleared_name(resource: &Resource) -> bool {
    let deleted = resource.request.as_ref().is_some_and(|request| {
        let unanswered = matches!(request.answer, None | Some(Answer::Lost(_)));
        request.operation == Operation::Delete && (request.accepted > 0 || unanswered)
    });
    let by_name = matches!(resource.address.place, Place::Region(_) | Place::Cluster(_))
        && !resource.is(kind::STACK)
        && !resource.is(kind::CHANGE_SET);
    deleted && by_name
}
