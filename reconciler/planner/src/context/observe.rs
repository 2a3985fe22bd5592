//! When an answer is good enough to decide on, and when to ask again.

use std::time::Duration;

use quittance_ledger::{Address, Place, Time};
use quittance_replay::{Resource, Stamp};

use super::{Failures, Halt, Observation, Planner, Progress, requests, secrets};
use crate::world::Target;
use crate::world::{
    Class, ListRelatives, Presence, Query, ReadAddress, ReadClock, ReadPresence, Relative,
};

/// No decision rests on a quick answer that is older than this.
const MAX_AGE: Duration = Duration::from_secs(15);
/// An answer that took long counts for longer, or two slow ones would outdate each other for ever.
const SLOW_ANSWER_FACTOR: u32 = 5;
const MIN_POLL: Duration = Duration::from_millis(50);
const MAX_POLL: Duration = Duration::from_secs(5);
const MIN_RATIONED_POLL: Duration = Duration::from_millis(250);
const MAX_RATIONED_POLL: Duration = Duration::from_secs(10);
const MIN_TRIES: u32 = 3;
const MAX_THROTTLED_TRIES: u32 = 30;

/// How recent an observation must be to count.
#[derive(Clone, Copy, Default)]
pub(crate) struct Freshness {
    seq: u64,
    asked: Time,
    answered: Time,
}

impl Freshness {
    /// Demands a query that left after the event at `stamp`.
    pub fn after(stamp: Stamp) -> Self {
        Self { seq: stamp.seq, ..Self::default() }
    }

    /// Also demands a query that left no earlier than `asked`.
    pub fn asked_from(self, asked: Time) -> Self {
        Self { asked, ..self }
    }
}

impl<'a> Planner<'a> {
    /// Returns a fresh answer on `subject`, or else adds the query to the plan and halts.
    pub(crate) fn observe<Q: Query>(
        &mut self,
        subject: Q::Subject,
        fresh: Freshness,
        query: impl FnOnce(&Self) -> Q,
    ) -> Progress<&'a Q::Answer> {
        let recent = |it: &&Observation<Q>| it.asked.seq >= fresh.seq && it.asked.at >= fresh.asked;
        if let Some(latest) = self.observations.latest(&subject).filter(recent) {
            let good_until =
                latest.answered + latest.answered.since(latest.asked.at) * SLOW_ANSWER_FACTOR;
            match &latest.result {
                Ok(answer) if good_until >= fresh.answered => return Ok(answer),
                Ok(_) => {}
                Err(failures) if self.out_of_patience(failures, latest.answered) => {
                    return Err(Halt::Unreadable(failures.latest.clone()));
                }
                Err(failures) => {
                    self.pause_until(latest.answered + self.backoff(failures.count))?
                }
            }
        }
        self.ask(subject, query);
        Err(Halt::Pending)
    }

    fn ask<Q: Query>(&mut self, subject: Q::Subject, query: impl FnOnce(&Self) -> Q) {
        if !self.observations.is_under_way::<Q>(&subject) && !self.plan.queries.has::<Q>(&subject) {
            let query = query(self);
            self.plan.queries.add(subject, query);
        }
    }

    /// Waits, and asks again after a pause that grows with the time since `began`.
    pub(crate) fn poll<Q: Query, T>(
        &mut self,
        subject: Q::Subject,
        began: Time,
        query: impl FnOnce(&Self) -> Q,
        reason: String,
    ) -> Progress<T> {
        let latest = self.observations.latest::<Q>(&subject);
        let last = latest.map_or(self.now, |it| it.answered);
        let pause = match latest.map(|it| &it.result) {
            _ if self.observations.is_outdated::<Q>(&subject) => MIN_POLL / 2,
            // A watch can stall without failing, so polling never quite stops.
            Some(Ok(answer)) if Q::is_watched(answer) => MAX_POLL,
            Some(Ok(answer)) if Q::is_rationed(answer) => {
                (last.since(began) / 2).clamp(MIN_RATIONED_POLL, MAX_RATIONED_POLL)
            }
            _ => (last.since(began) / 5).clamp(MIN_POLL, MAX_POLL),
        };
        if self.pause_until(last + pause).is_ok() {
            self.ask(subject, query);
        }
        Err(Halt::Waiting(reason))
    }

    fn out_of_patience(&self, failures: &Failures, last: Time) -> bool {
        let timeout = self.policy().request_timeout;
        let tried_for = |span| failures.count >= MIN_TRIES && last.since(failures.since) >= span;
        match failures.latest.class {
            Class::Invalid | Class::OutOfScope => true,
            Class::Throttled => failures.count >= MAX_THROTTLED_TRIES || tried_for(timeout * 10),
            // A new permission takes some seconds to reach every server.
            Class::Denied => tried_for(timeout / 3),
            Class::Expired | Class::Unavailable | Class::Conflict => tried_for(timeout * 2),
        }
    }

    pub(crate) fn backoff(&self, tries: u32) -> Duration {
        let longest = (self.policy().request_timeout / 4).clamp(MIN_POLL, MAX_POLL);
        (MIN_POLL * (1 << tries.min(10))).min(longest)
    }

    /// A change to a resource may only rest on a recent answer from after its last change.
    pub(crate) fn current(&self, resource: &Resource) -> Freshness {
        self.recent(resource.touched.max(self.teardown_began()))
    }

    /// A last look must come after every change. A writer that only reads leaves `changed` alone,
    /// and its own queries all come later.
    pub(crate) fn after_all_changes(&self) -> Freshness {
        Freshness::after(self.state.changed.max(self.teardown_began()))
    }

    /// Demands a query that left after `since`, and was answered not long ago.
    pub(crate) fn recent(&self, since: Stamp) -> Freshness {
        let answered = Time(self.now.0 - MAX_AGE.as_millis() as i64);
        Freshness { answered, ..Freshness::after(since) }
    }

    /// Returns when the latest query on `subject` that has been answered left.
    pub(crate) fn asked_at<Q: Query>(&self, subject: &Q::Subject) -> Stamp {
        self.observations.latest::<Q>(subject).map(|it| it.asked).unwrap_or_default()
    }

    pub(crate) fn presence(
        &mut self,
        resource: &Resource,
        fresh: Freshness,
    ) -> Progress<&'a Presence> {
        secrets::require_secrets_of(self, resource)?;
        self.observe(resource.id, fresh, |p| ReadPresence(requests::target(p, resource)))
    }

    pub(crate) fn presence_at(
        &mut self,
        address: &Address,
        fresh: Freshness,
    ) -> Progress<&'a Presence> {
        self.observe(address.clone(), fresh, |_| ReadAddress(Target::at(address.clone())))
    }

    pub(crate) fn relatives(
        &mut self,
        resource: &Resource,
        fresh: Freshness,
    ) -> Progress<&'a Vec<Relative>> {
        secrets::require_secrets_of(self, resource)?;
        self.observe(resource.id, fresh, |p| ListRelatives(requests::target(p, resource)))
    }

    /// Waits for the resource to change.
    pub(crate) fn watch<T>(&mut self, resource: &Resource, reason: String) -> Progress<T> {
        let query = |p: &Self| ReadPresence(requests::target(p, resource));
        self.poll(resource.id, resource.touched.at.max(self.state.attached.at), query, reason)
    }

    /// Waits for the resource's relatives to change.
    pub(crate) fn watch_relatives<T>(
        &mut self,
        resource: &Resource,
        began: Time,
        reason: String,
    ) -> Progress<T> {
        self.poll(resource.id, began, |p| ListRelatives(requests::target(p, resource)), reason)
    }

    /// Converts a time of ours to the clock of `place`, by the difference that one reading showed.
    pub(crate) fn server_time(&mut self, place: &Place, ours: Time) -> Progress<Time> {
        let theirs =
            self.observe(place.clone(), Freshness::default(), |_| ReadClock(place.clone()))?;
        let read = self.observations.latest::<ReadClock>(place).map_or(self.now, |it| it.answered);
        Ok(Time(ours.0 + theirs.0 - read.0))
    }
}
