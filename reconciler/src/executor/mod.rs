//! The one loop: plan, append the intent, sync, call a driver, append what came back.

mod masking;
mod recorder;

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use quittance_ledger::{Answer, Event, Evidence, Operation, ResourceId, evidence, kind};
use quittance_replay::Stamp;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

pub(crate) use masking::Masking;
pub(crate) use recorder::Durable;
pub use recorder::{Log, Observer, Recorder};

use crate::Error;
use crate::cloud::{Class, Cloud, Fault, Finding, Intent, Question, Receipt, Request, fact};
use crate::planner::{Goal, Looks, Order, Plan, Record, Situation, Stop, Topic, plan};

const MAX_REQUESTS: usize = 64;
/// Orders rest on looks, so they are not kept waiting for longer than this.
const PLAN_LIFETIME: Duration = Duration::from_secs(2);

/// Drives a run towards `goal`, and records the stop. `signal` carries the first signal's number.
pub async fn drive(
    recorder: &mut Recorder,
    cloud: Arc<dyn Cloud>,
    goal: Goal,
    signal: watch::Receiver<Option<i32>>,
) -> Result<(), Error> {
    let (looks, busy, tasks) = (Looks::default(), HashSet::default(), JoinSet::new());
    let mut executor = Executor { recorder, cloud, goal, signal, looks, busy, tasks };
    let stop = executor.run().await?;
    executor.recorder.stop(stop.state, stop.with_verdict)
}

struct Executor<'a> {
    recorder: &'a mut Recorder,
    cloud: Arc<dyn Cloud>,
    goal: Goal,
    signal: watch::Receiver<Option<i32>>,
    looks: Looks,
    busy: HashSet<ResourceId>,
    tasks: JoinSet<Completion>,
}

enum Completion {
    Sent(ResourceId, Request, Result<Receipt, Fault>),
    Looked(Vec<Topic>, Vec<Result<Finding, Fault>>),
}

impl Executor<'_> {
    async fn run(&mut self) -> Result<Stop, Error> {
        loop {
            self.heed_signal();
            let (state, now) = (self.recorder.state(), self.recorder.now());
            let situation =
                Situation { state, looks: &self.looks, busy: &self.busy, goal: self.goal, now };
            let Plan { records, orders, questions, wake, waits, stop, cleared } = plan(situation);
            self.looks.cleared.extend(cleared);
            if !records.is_empty() {
                records.into_iter().try_for_each(|record| self.record(record))?;
                continue;
            }
            if let Some(stop) = stop {
                return Ok(stop);
            }
            self.recorder.show_waits(waits);
            let mut orders = VecDeque::from(orders);
            self.dispatch(&mut orders).await?;
            if orders.is_empty() {
                self.ask(questions);
                self.await_news(wake.map(|wake| wake.since(self.recorder.now()))).await?;
            }
            // Changes go before looks, so that one listing can then confirm them all.
            let outdated = Instant::now() + PLAN_LIFETIME;
            while !orders.is_empty()
                && Instant::now() < outdated
                && !self.signal.has_changed().unwrap_or(false)
            {
                self.await_news(Some(PLAN_LIFETIME)).await?;
                self.dispatch(&mut orders).await?;
            }
        }
    }

    fn heed_signal(&mut self) {
        let Some(signal) = *self.signal.borrow_and_update() else { return };
        let suspends = self.recorder.state().opening.policy.suspend_on_signal;
        let goal = match self.goal {
            Goal::Run if !suspends => Goal::Abort,
            Goal::Abort | Goal::Teardown | Goal::TeardownStep(_) if !suspends => self.goal,
            _ => Goal::Suspend,
        };
        if std::mem::replace(&mut self.goal, goal) != goal {
            self.cloud.interrupt(signal);
        }
    }

    fn record(&mut self, record: Record) -> Result<(), Error> {
        let event = match record {
            Record::Event(event) => event,
            Record::Claim { step, address, open_since, facts } => {
                Event::Claimed { step, address, nonce: self.recorder.nonce(), open_since, facts }
            }
        };
        self.recorder.append(event)
    }

    /// Sends as many orders as there is room for. All that is appended becomes durable first.
    async fn dispatch(&mut self, orders: &mut VecDeque<Order>) -> Result<(), Error> {
        let batch: Vec<_> = orders
            .drain(..orders.len().min(MAX_REQUESTS.saturating_sub(self.busy.len())))
            .collect();
        if !batch.is_empty() {
            self.recorder.secure_claims().await?;
        }
        let timeout = self.recorder.state().opening.policy.request_timeout;
        let deadline =
            Deadline { steady: Instant::now() + timeout, wall: SystemTime::now() + timeout };
        let recorded_deadline = self.recorder.now() + timeout;
        for Order { resource, request, .. } in &batch {
            let (operation, evidence) = (request.operation(), request.evidence());
            self.recorder.append(Event::Intended {
                resource: *resource,
                operation,
                deadline: recorded_deadline,
                evidence,
            })?;
        }
        // A crash from here on leaves intents without answers, which reads then settle.
        let durable = self.recorder.sync().await?;
        for Order { resource, target, request } in batch {
            let (cloud, intent) = (self.cloud.clone(), Intent::new(target, request, &durable));
            self.busy.insert(resource);
            self.tasks.spawn(async move {
                let result = deadline.send(&*cloud, &intent).await;
                if let Err(Fault { retry_after: Some(pause), .. }) = result {
                    tokio::time::sleep(pause).await;
                }
                Completion::Sent(resource, intent.request, result)
            });
        }
        Ok(())
    }

    fn ask(&mut self, questions: Vec<(Topic, Question)>) {
        let asked = Stamp { seq: self.recorder.state().head.seq, at: self.recorder.now() };
        let mut batches: Vec<(Vec<Topic>, Vec<Question>)> = Vec::new();
        let mut shared = BTreeMap::new();
        for (topic, question) in questions {
            self.looks.begin(topic.clone(), asked);
            let key =
                question.batch().map(|(kin, place, what)| (kin, place.clone(), what.to_owned()));
            let index =
                key.map_or(batches.len(), |key| *shared.entry(key).or_insert(batches.len()));
            batches.resize_with(batches.len().max(index + 1), Default::default);
            batches[index].0.push(topic);
            batches[index].1.push(question);
        }
        for (topics, questions) in batches {
            let cloud = self.cloud.clone();
            self.tasks.spawn(async move { Completion::Looked(topics, cloud.ask(questions).await) });
        }
    }

    /// Waits for an answer, a signal or the end of `pause`, and takes in all that has come back.
    async fn await_news(&mut self, pause: Option<Duration>) -> Result<(), Error> {
        if self.tasks.is_empty() && pause.is_none() {
            return Err(Error::Internal("the plan neither acts nor waits".into()));
        }
        let mut signal = self.signal.clone();
        let mut next = tokio::select! {
            biased;
            Some(done) = self.tasks.join_next() => Some(done),
            Ok(()) = signal.changed() => None,
            () = tokio::time::sleep(pause.unwrap_or_default().max(Duration::from_millis(1))), if pause.is_some() => None,
            error = self.recorder.lost() => return Err(error),
            changed = self.cloud.changes() => {
                let state = self.recorder.state();
                changed.iter().flat_map(|it| state.at(it)).for_each(|it| self.looks.outdate(it.id));
                None
            }
        };
        while let Some(done) = next {
            match done.map_err(|error| Error::Internal(error.to_string()))? {
                Completion::Sent(resource, request, result) => {
                    self.answered(resource, request, result)?
                }
                Completion::Looked(topics, results) => {
                    let now = self.recorder.now();
                    topics
                        .into_iter()
                        .zip(results)
                        .for_each(|(topic, result)| self.looks.end(topic, result, now));
                }
            }
            next = self.tasks.try_join_next();
        }
        Ok(())
    }

    fn answered(
        &mut self,
        resource: ResourceId,
        request: Request,
        result: Result<Receipt, Fault>,
    ) -> Result<(), Error> {
        self.busy.remove(&resource);
        let operation = request.operation();
        let Receipt { evidence: mut grounds, made } = match result {
            Ok(receipt) => receipt,
            Err(fault) => {
                let answer = match fault.class {
                    Class::Throttled | Class::Expired | Class::Conflict => {
                        Answer::Deferred(fault.to_string())
                    }
                    Class::Unavailable => Answer::Lost(fault.to_string()),
                    Class::Denied | Class::Invalid | Class::OutOfScope => {
                        Answer::Refused(fault.to_string())
                    }
                };
                let evidence = evidence(fault.request_id.map(|id| ("request_id", id)));
                return self.recorder.append(Event::Answered {
                    resource,
                    operation,
                    answer,
                    evidence,
                });
            }
        };
        // These come first: a commit can be torn, and an answer must not outlast what it implies.
        match request {
            Request::Update { receipt, .. } => {
                self.recorder.append(Event::Noted { resource, facts: evidence([receipt]) })?
            }
            Request::Run { .. } => {
                let facts: Evidence = grounds.clone();
                grounds.retain(|name, _| {
                    !name.starts_with(fact::OUTPUT) && !name.starts_with(fact::PRODUCED)
                });
                self.recorder.append(Event::Noted { resource, facts })?;
            }
            _ => {}
        }
        self.recorder.append(Event::Answered {
            resource,
            operation,
            answer: Answer::Accepted,
            evidence: grounds,
        })?;
        made.map_or(Ok(()), |made| {
            self.recorder.append(Event::Bound {
                resource,
                identity: made.identity,
                created: made.created,
                facts: made.facts,
            })
        })
    }
}

/// A suspended machine stops the steady clock, and the wall clock can be set back, so both count.
#[derive(Clone, Copy)]
struct Deadline {
    steady: Instant,
    wall: SystemTime,
}

impl Deadline {
    fn passed(self) -> bool {
        Instant::now() >= self.steady || SystemTime::now() >= self.wall
    }

    /// Looks at the clocks each time before the driver goes on, so a paused writer sends nothing late.
    async fn send(self, cloud: &dyn Cloud, intent: &Intent) -> Result<Receipt, Fault> {
        if self.passed() {
            return Err(Fault::new(
                Class::Throttled,
                "the intent expired before it could be sent",
                "",
            ));
        }
        let mut sending = pin!(cloud.send(intent));
        // A command and a child run have time limits of their own.
        if intent.request.operation() == Operation::Run
            || intent.target.address.kind == kind::CHILD_RUN
        {
            return sending.await;
        }
        let in_time = poll_fn(|context| {
            if self.passed() { Poll::Ready(None) } else { sending.as_mut().poll(context).map(Some) }
        });
        let result = tokio::time::timeout_at(self.steady, in_time).await.ok().flatten();
        result.unwrap_or_else(|| {
            Err(Fault::new(Class::Unavailable, "no reply within `request_timeout`", ""))
        })
    }
}
