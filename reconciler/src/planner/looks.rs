//! The looks taken so far, which stay in memory, and the rules for when to take another.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use quittance_ledger::{Address, Place, ResourceId, StepId, Time};
use quittance_replay::{Resource, Stamp};

use super::{Halt, Planner, Progress};
use crate::cloud::{Class, Fault, Finding, Presence, Question, Relative};

/// No decision rests on a quick look that is older than this.
const MAX_AGE: Duration = Duration::from_secs(15);
/// A look that took long counts for longer, or two slow ones would outdate each other for ever.
const SLOW_LOOK_FACTOR: u32 = 5;
const MIN_POLL: Duration = Duration::from_millis(50);
const MAX_POLL: Duration = Duration::from_secs(5);
const MIN_TRIES: u32 = 3;
const MAX_THROTTLED_TRIES: u32 = 30;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Presence(ResourceId),
    Kin(ResourceId),
    ChangeSet(ResourceId, StepId),
    Cause(ResourceId),
    Survey(Place),
    Dependants(Place),
    Clock(Place),
    Contact(Place),
    Pin(String),
    Work(StepId),
    Readback(StepId),
    Diagnosis(StepId),
    Fingerprint(Address),
}

#[derive(Default)]
pub(crate) struct Looks {
    latest: HashMap<Topic, Look>,
    under_way: HashMap<Topic, Stamp>,
    /// The resources that their server has reported a change of since they were last asked about.
    outdated: HashSet<ResourceId>,
    /// The steps that an earlier plan found nothing more owed for, and when each last changed.
    pub cleared: HashMap<StepId, Stamp>,
}

struct Look {
    /// The head and the time when the question left. It can only reflect what came before.
    asked: Stamp,
    answered: Time,
    result: Result<Finding, Box<Failures>>,
}

struct Failures {
    latest: Fault,
    count: u32,
    since: Time,
}

impl Looks {
    pub fn begin(&mut self, topic: Topic, asked: Stamp) {
        if let Topic::Presence(resource) = &topic {
            self.outdated.remove(resource);
        }
        self.under_way.insert(topic, asked);
    }

    pub fn outdate(&mut self, resource: ResourceId) {
        self.outdated.insert(resource);
    }

    pub fn end(&mut self, topic: Topic, result: Result<Finding, Fault>, answered: Time) {
        let asked = self.under_way.remove(&topic).unwrap_or_default();
        let result = result.map_err(|latest| {
            let earlier = self.latest.get(&topic).and_then(|look| look.result.as_ref().err());
            let (count, since) = earlier.map_or((0, asked.at), |it| (it.count, it.since));
            Box::new(Failures { latest, count: count + 1, since })
        });
        self.latest.insert(topic, Look { asked, answered, result });
    }
}

/// What a look must come after.
#[derive(Clone, Copy, Default)]
pub(super) struct Fresh {
    seq: u64,
    asked: Time,
    answered: Time,
}

impl Fresh {
    pub fn after(stamp: Stamp) -> Self {
        Self { seq: stamp.seq, ..Self::default() }
    }

    pub fn asked_from(self, asked: Time) -> Self {
        Self { asked, ..self }
    }
}

/// Takes a finding of the expected sort out of a look.
macro_rules! finding {
    ($look:expr, $sort:ident) => {
        match $look? {
            crate::cloud::Finding::$sort(found) => found,
            _ => {
                return Err(Halt::Blind(crate::cloud::Fault::invalid(
                    "a driver answered another question",
                )))
            }
        }
    };
}
pub(super) use finding;

impl<'a> Planner<'a> {
    /// The finding on `topic`, or the halt that gets it.
    pub(super) fn look(
        &mut self,
        topic: Topic,
        fresh: Fresh,
        question: impl FnOnce(&Self) -> Question,
    ) -> Progress<&'a Finding> {
        let recent = |look: &&Look| look.asked.seq >= fresh.seq && look.asked.at >= fresh.asked;
        match self.looks.latest.get(&topic).filter(recent).map(|look| (look, &look.result)) {
            Some((look, Ok(finding)))
                if look.answered + look.answered.since(look.asked.at) * SLOW_LOOK_FACTOR
                    >= fresh.answered =>
            {
                return Ok(finding);
            }
            Some((look, Err(failures))) => {
                if self.out_of_patience(failures, look.answered) {
                    return Err(Halt::Blind(failures.latest.clone()));
                }
                self.pause_until(look.answered + self.backoff(failures.count))?;
            }
            _ => {}
        }
        if !self.looks.under_way.contains_key(&topic) && self.asked.insert(topic.clone()) {
            let question = question(self);
            self.plan.questions.push((topic, question));
        }
        Err(Halt::Pending)
    }

    /// Waits, and looks again after a pause that grows with the time since `began`.
    pub(super) fn poll<T>(
        &mut self,
        topic: Topic,
        began: Time,
        question: impl FnOnce(&Self) -> Question,
        reason: String,
    ) -> Progress<T> {
        let latest = self.looks.latest.get(&topic);
        let last = latest.map_or(self.now, |look| look.answered);
        let pause = match (&topic, latest.map(|look| &look.result)) {
            (Topic::Presence(id), _) if self.looks.outdated.contains(id) => MIN_POLL / 2,
            // A watch can stall without failing, so polling never quite stops.
            (_, Some(Ok(Finding::Presence(Presence::Present(it))))) if it.watched => MAX_POLL,
            _ => (last.since(began) / 5).clamp(MIN_POLL, MAX_POLL),
        };
        if self.pause_until(last + pause).is_ok() {
            _ = self.look(topic, Fresh { seq: u64::MAX, ..Fresh::default() }, question);
        }
        Err(Halt::Waiting(reason))
    }

    fn out_of_patience(&self, failures: &Failures, last: Time) -> bool {
        let timeout = self.state.opening.policy.request_timeout;
        let tried_for = |span| failures.count >= MIN_TRIES && last.since(failures.since) >= span;
        match failures.latest.class {
            Class::Invalid | Class::OutOfScope => true,
            Class::Throttled => failures.count >= MAX_THROTTLED_TRIES,
            // A new permission takes some seconds to reach every server.
            Class::Denied => tried_for(timeout / 3),
            Class::Expired | Class::Unavailable | Class::Conflict => tried_for(timeout * 2),
        }
    }

    pub(super) fn backoff(&self, tries: u32) -> Duration {
        let longest = (self.state.opening.policy.request_timeout / 4).clamp(MIN_POLL, MAX_POLL);
        (MIN_POLL * (1 << tries.min(10))).min(longest)
    }

    /// Fit to act on: taken since the resource last changed, and not long ago.
    pub(super) fn current(&self, resource: &Resource) -> Fresh {
        let teardown = self.state.teardown.map(|(_, stamp)| stamp).unwrap_or_default();
        self.recent(resource.touched.max(teardown))
    }

    /// Taken after `since`, and not long ago.
    pub(super) fn recent(&self, since: Stamp) -> Fresh {
        Fresh { answered: Time(self.now.0 - MAX_AGE.as_millis() as i64), ..Fresh::after(since) }
    }

    /// When this writer attached, or its teardown started.
    pub(super) fn phase_began(&self) -> Stamp {
        self.state.teardown.map_or(self.state.attached, |(_, it)| it.max(self.state.attached))
    }

    pub(super) fn presence(&mut self, resource: &Resource, fresh: Fresh) -> Progress<&'a Presence> {
        self.require_secrets_of(resource)?;
        let question = |it: &Self| Question::Presence(it.target(resource));
        Ok(finding!(self.look(Topic::Presence(resource.id), fresh, question), Presence))
    }

    /// Waits for the resource to change.
    pub(super) fn watch<T>(&mut self, resource: &Resource, reason: String) -> Progress<T> {
        let question = |it: &Self| Question::Presence(it.target(resource));
        self.poll(Topic::Presence(resource.id), self.watched_since(resource), question, reason)
    }

    /// Waits for the resource's kin to change.
    pub(super) fn watch_kin<T>(&mut self, resource: &Resource, reason: String) -> Progress<T> {
        let question = |it: &Self| Question::Kin(it.target(resource));
        self.poll(Topic::Kin(resource.id), self.watched_since(resource), question, reason)
    }

    fn watched_since(&self, resource: &Resource) -> Time {
        resource.touched.at.max(self.state.attached.at)
    }

    pub(super) fn kin(&mut self, resource: &Resource, fresh: Fresh) -> Progress<&'a [Relative]> {
        self.require_secrets_of(resource)?;
        let question = |it: &Self| Question::Kin(it.target(resource));
        Ok(finding!(self.look(Topic::Kin(resource.id), fresh, question), Kin))
    }

    /// When the latest look on `topic` was asked for.
    pub(super) fn asked_at(&self, topic: &Topic) -> Stamp {
        self.looks.latest.get(topic).map(|look| look.asked).unwrap_or_default()
    }

    /// The time by the clock of `place`, as far as first contact showed how it differs from ours.
    pub(super) fn server_time(&mut self, place: &Place, ours: Time) -> Progress<Time> {
        let topic = Topic::Clock(place.clone());
        let look = self.look(topic.clone(), Fresh::default(), |_| Question::Contact {
            place: place.clone(),
            with_names: false,
        });
        let contact = finding!(look, Contact);
        let answered = self.looks.latest.get(&topic).map_or(self.now, |look| look.answered);
        Ok(Time(ours.0 + contact.time.0 - answered.0))
    }
}
