//! The step graph going backwards: a barrier between steps, and an order within each.

use quittance_ledger::{Event, Evidence, Outcome, StepId, Time, kind};
use quittance_replay::{Resource, Standing, Step};

use super::progress::{all, at_rest};
use super::requests::role;
use super::{Halt, Planner, Progress, Stop};
use crate::cloud::{Role, fact};

/// Why a step was aborted. It also tells a later writer that the run is to go no further.
pub(super) const GIVEN_UP: &str = "it was given up";

/// The order of deletion within a step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Processes,
    OpenClaim,
    ChildRun,
    QueueRecord,
    /// An aggregated role goes before its parts, or its controller would make it again.
    Object(std::cmp::Reverse<(Role, bool)>),
    Stack,
    Other,
}

impl Rank {
    fn of(resource: &Resource) -> Self {
        match resource.address.kind.as_str() {
            kind::PROCESSES => Self::Processes,
            kind::OPEN_CLAIM => Self::OpenClaim,
            kind::CHILD_RUN => Self::ChildRun,
            kind::QUEUE_RECORD => Self::QueueRecord,
            kind::STACK => Self::Stack,
            _ => role(&resource.address).map_or(Self::Other, |role| {
                Self::Object(std::cmp::Reverse((role, resource.fact(fact::AGGREGATED).is_some())))
            }),
        }
    }
}

impl<'a> Planner<'a> {
    pub(super) fn start_teardown<T>(&mut self, only: Option<Vec<StepId>>) -> Progress<T> {
        let running = self.state.steps.iter().filter(|step| step.is_running());
        all(running
            .map(|step| self.finish(step, Outcome::Aborted, GIVEN_UP.into(), Evidence::new())))?;
        self.record(Event::TeardownStarted { only })
    }

    pub(super) fn tear_down_step(&mut self, id: StepId) -> Progress<Stop> {
        let affected = self
            .state
            .steps
            .iter()
            .filter(|step| step.id == id || self.state.depends_on(step.id, id));
        if affected.clone().all(|step| step.dismantled) {
            return self.tear_down_partly();
        }
        self.start_teardown(Some(affected.map(|step| step.id).collect()))
    }

    pub(super) fn tear_down_partly(&mut self) -> Progress<Stop> {
        self.dismantle_steps()?;
        if self.state.scans.is_empty() {
            let doubts = std::mem::take(&mut self.doubts).into_iter();
            all(doubts.map(|(place, doubt)| {
                self.record(Event::Scanned(super::unfinished(place, doubt).into()))
            }))?;
        }
        Ok(Stop::HELD)
    }

    /// Done when every step that is to go has gone, or is stuck.
    pub(super) fn dismantle_steps(&mut self) -> Progress {
        let doomed = self.state.steps.iter().filter(|step| step.dismantled || !self.may_delete());
        let doomed: Vec<_> = doomed.collect();
        all(doomed.into_iter().rev().map(|step| at_rest(self.dismantle(step))))
    }

    fn dependants(&self, id: StepId) -> impl Iterator<Item = &'a Step> + use<'a> {
        let state = self.state;
        state.steps.iter().filter(move |step| state.depends_on(step.id, id))
    }

    fn dismantle(&mut self, step: &'a Step) -> Progress {
        let (state, index) = (self.state, step.id.0 as usize);
        self.dismantlings.resize(state.steps.len(), None);
        if let Some((known, _)) = &self.dismantlings[index] {
            return known.clone();
        }
        // Where live use overrides `needs`, the walk can come back here.
        self.dismantlings[index] = Some((Err(Halt::Pending), step.last_settled));
        // Each direct dependant answers for its own, so a plan visits each need once.
        let barrier = all(step.dependants.iter().map(|it| self.dismantle(state.step(*it))));
        let settled = step.dependants.iter().flat_map(|it| &self.dismantlings[it.0 as usize]);
        let unblocked = settled.map(|(_, time)| *time).fold(self.phase_began().at, Time::max);
        // Each step's time starts when those that depend on it have gone.
        self.limit = unblocked + state.opening.policy.teardown_timeout;

        let own = |it: &&Resource| it.parent().is_none() && !is_sighted(it);
        let resources = || state.resources_of(step).filter(own).collect::<Vec<_>>();
        let progress = match barrier {
            Err(Halt::Pending) if self.may_delete() => Err(Halt::Pending),
            Err(halt) if self.may_delete() => self.hold_back(&resources(), halt),
            _ => self.clear(step, resources),
        };
        let progress = self.report(&step.spec.id, progress);
        // Those who wait behind the barrier have no reason of their own to show.
        let passed_on =
            progress.map_err(|halt| if halt.is_transient() { Halt::Pending } else { halt });
        self.dismantlings[index] = Some((passed_on.clone(), unblocked.max(step.last_settled)));
        passed_on
    }

    /// Going through each finished step in every plan would square the cost of a long teardown.
    /// So an unchanged one is passed over until all are finished, and then gone through again.
    fn clear(&mut self, step: &'a Step, resources: impl Fn() -> Vec<&'a Resource>) -> Progress {
        let changes = self.state.resources_of(step).map(|it| it.touched);
        let (changed, cleared) = (changes.max().unwrap_or_default(), &self.looks.cleared);
        if cleared.len() < self.state.steps.len() && cleared.get(&step.id) == Some(&changed) {
            return Ok(());
        }
        self.remove_in_order(resources())?;
        // A doubt lives for one plan, so a step that may have raised one is never passed over.
        if self.doubts.is_empty() {
            self.plan.cleared.push((step.id, changed));
        }
        Ok(())
    }

    pub(super) fn remove_in_order(&mut self, mut resources: Vec<&'a Resource>) -> Progress {
        if !self.may_delete() {
            return all(resources.into_iter().map(|resource| self.remove(resource)));
        }
        resources.sort_by_cached_key(|resource| Rank::of(resource));
        let (mut done, mut doubt) = (0, Ok(()));
        for peers in resources.chunk_by(|one, other| Rank::of(one) == Rank::of(other)) {
            done += peers.len();
            match all(peers.iter().map(|resource| self.remove(resource))) {
                Ok(()) => {}
                // What a sweep did find can go, even if it could not see everything.
                Err(halt) if !halt.is_transient() && Rank::of(peers[0]) == Rank::OpenClaim => {
                    doubt = Err(halt)
                }
                Err(halt) => return self.hold_back(&resources[done..], halt),
            }
        }
        doubt
    }

    /// Records why resources behind a stuck one were not touched.
    fn hold_back(&mut self, resources: &[&'a Resource], halt: Halt) -> Progress {
        let Halt::Stuck { what, remains } = &halt else { return Err(halt) };
        if self.state.teardown.is_some() {
            let untouched = resources
                .iter()
                .filter(|it| !it.standing.is_settled() && self.given_up(it).is_ok());
            let untouched: Vec<_> = untouched.collect();
            all(untouched.into_iter().map(|resource| {
                // One that is removed early, against `needs`, is not held back.
                if let Some(progress) = self.removals.get(&resource.id) {
                    return progress.clone();
                }
                let (remains, reason) = (
                    *remains && resource.standing == Standing::Owned,
                    format!("held back by {what}"),
                );
                self.idle(resource)?;
                self.record_on(
                    resource,
                    Event::Unresolved { resource: resource.id, remains, reason },
                )
            }))?;
        }
        Err(halt)
    }

    /// Removes `user` before `used`, whatever `needs` says about their steps.
    pub(super) fn remove_early(&mut self, user: &'a Resource, used: &'a Resource) -> Progress {
        if let Some((step, blocked)) =
            user.step.zip(used.step).filter(|(step, blocked)| step != blocked)
        {
            if !self.state.step(step).dismantled && !user.standing.is_settled() {
                return Err(Halt::Failed(format!(
                    "{} of step {} still uses it",
                    user.address,
                    self.state.step_name(user)
                )));
            }
            let state = self.state;
            let free = |it: &&Step| it.id != blocked && !state.depends_on(blocked, it.id);
            let limit = self.limit;
            let cleared =
                all(self.dependants(step).filter(free).map(|dependant| self.dismantle(dependant)));
            self.limit = limit;
            cleared?;
        }
        self.remove(user)
    }
}

pub(super) fn is_sighted(resource: &Resource) -> bool {
    matches!(resource.origin, Some(quittance_ledger::Origin::Sighted { .. }))
}
