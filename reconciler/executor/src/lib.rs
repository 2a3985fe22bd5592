//! The one loop: plan, append the intent, sync, call a driver, append what came back.
//!
//! It knows the world only as a [`cloud::Cloud`], so the simulation runs it with no SDK or server.

pub mod cloud;
mod dry_run;
mod error;
mod masking;
mod recorder;
mod router;
pub mod secret_places;
pub mod secrets;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use quittance_ledger::{Answer, Event, Evidence, ResourceId, Time, evidence};
use quittance_planner::context::Kinds;
use quittance_planner::world::processes::{OUTPUT, PRODUCED};
use quittance_planner::{Append, Goal, Observations, Order, Plan, Queries, Situation, Stop, plan};
use quittance_replay::Stamp;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::cloud::{
    Class, Cloud, Fault, Intent, ReadPresence, Receipt, Refusal, Request, ToolRequest, fact,
};
pub use dry_run::foresee;
pub use error::Error;
pub use masking::Masking;
use recorder::Durable;
pub use recorder::{Log, Observer, Recorder};
pub use router::Router;

const MAX_REQUESTS: usize = 64;
/// Running commands count as requests, so those that they make have room of their own.
const ROOM_FOR_TOOLS: usize = 16;
/// Orders rest on observations, so those that are still unsent after this are planned again.
const PLAN_LIFETIME: Duration = Duration::from_secs(2);

/// Drives a run towards `goal`, and records the stop.
/// `signal` carries the first signal's number.
pub async fn drive(
    recorder: &mut Recorder,
    cloud: Arc<dyn Cloud>,
    goal: Goal,
    signal: watch::Receiver<Option<i32>>,
) -> Result<(), Error> {
    let (observations, busy, tasks) = Default::default();
    let kinds = quittance_planner::kinds::built_in();
    let mut executor = Executor { recorder, cloud, kinds, goal, signal, observations, busy, tasks };
    let stop = executor.run().await?;
    executor.recorder.stop(stop.state, stop.with_verdict)
}

struct Executor<'a> {
    recorder: &'a mut Recorder,
    cloud: Arc<dyn Cloud>,
    goal: Goal,
    signal: watch::Receiver<Option<i32>>,
    kinds: Kinds,
    observations: Observations,
    busy: HashSet<ResourceId>,
    tasks: JoinSet<Completion>,
}

enum Completion {
    Sent(ResourceId, Request, Box<Result<Receipt, Fault>>),
    Answered(FileAnswers),
}

/// Files a batch's answers among the observations, as of the given time.
type FileAnswers = Box<dyn FnOnce(&mut Observations, Time) + Send>;

impl Executor<'_> {
    async fn run(&mut self) -> Result<Stop, Error> {
        loop {
            self.heed_signal();
            let (state, now) = (self.recorder.state(), self.recorder.now());
            let (observations, kinds, busy) = (&self.observations, &self.kinds, &self.busy);
            let situation = Situation { state, observations, kinds, busy, goal: self.goal, now };
            let Plan { appends, orders, refusals, queries, wake, waits, notices, stop, cleared } =
                plan(situation);
            self.observations.cleared.extend(cleared);
            if !appends.is_empty() {
                appends.into_iter().try_for_each(|append| self.append(append))?;
                continue;
            }
            self.take_decided(refusals.iter().map(|(request, _)| request));
            if refusals.iter().any(|(_, why)| *why == Refusal::Unwatched) {
                self.recorder.flush().await?;
            }
            refusals.into_iter().for_each(|(request, why)| self.cloud.refuse(&request, why));
            if let Some(stop) = stop {
                return Ok(stop);
            }
            self.recorder.show(waits, notices);
            let mut orders = VecDeque::from(orders);
            self.dispatch(&mut orders).await?;
            if orders.is_empty() {
                self.ask(queries)?;
                self.await_news(wake.map(|wake| wake.since(self.recorder.now()))).await?;
                continue;
            }
            // Changes go before queries, so that one listing can then confirm them all.
            let (outdated, unsent) = (Instant::now() + PLAN_LIFETIME, orders.len());
            while !orders.is_empty()
                && Instant::now() < outdated
                && !self.signal.has_changed().unwrap_or(false)
            {
                self.await_news(Some(PLAN_LIFETIME)).await?;
                self.dispatch(&mut orders).await?;
            }
            // Commands have all the room, and a tracked one may be waiting for these reads.
            if orders.len() == unsent {
                self.ask(queries)?;
            }
        }
    }

    /// Takes the requests of tracked commands out of those that wait for a decision.
    fn take_decided<'r>(&mut self, decided: impl Iterator<Item = &'r Arc<ToolRequest>>) {
        let decided: HashSet<_> = decided.map(Arc::as_ptr).collect();
        if !decided.is_empty() {
            self.observations.tool_requests.retain(|(_, it)| !decided.contains(&Arc::as_ptr(it)));
        }
    }

    fn stamp(&self) -> Stamp {
        Stamp { seq: self.recorder.state().head.seq, at: self.recorder.now() }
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

    fn append(&mut self, append: Append) -> Result<(), Error> {
        let event = match append {
            Append::Event(event) => event,
            Append::Claim { step, address, open_since, facts } => {
                Event::Claimed { step, address, nonce: self.recorder.nonce(), open_since, facts }
            }
        };
        self.recorder.append(event)
    }

    /// Sends as many orders as there is room for. All that is appended becomes durable first.
    async fn dispatch(&mut self, orders: &mut VecDeque<Order>) -> Result<(), Error> {
        let fits = |(order, taken): &(&Order, usize)| match order.request {
            Request::Relay(_) => *taken < MAX_REQUESTS + ROOM_FOR_TOOLS,
            _ => *taken < MAX_REQUESTS,
        };
        let room = orders.iter().zip(self.busy.len()..).take_while(fits).count();
        let batch: Vec<_> = orders.drain(..room).collect();
        self.take_decided(batch.iter().filter_map(|order| match &order.request {
            Request::Relay(relay) => Some(&relay.request),
            _ => None,
        }));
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
        for Order { resource, target, request, has_own_limit } in batch {
            let (cloud, intent) = (self.cloud.clone(), Intent::new(target, request, &durable));
            self.busy.insert(resource);
            self.tasks.spawn(async move {
                let result = deadline.send(&*cloud, &intent, has_own_limit).await;
                if let Err(Fault { retry_after: Some(pause), .. }) = result {
                    tokio::time::sleep(pause).await;
                }
                Completion::Sent(resource, intent.request, result.into())
            });
        }
        Ok(())
    }

    fn ask(&mut self, queries: Queries) -> Result<(), Error> {
        let asked = self.stamp();
        let (observations, tasks) = (&mut self.observations, &mut self.tasks);
        let mut router = Router { queries, asked, observations, tasks };
        self.cloud.clone().take_queries(&mut router);
        match router.queries.is_empty() {
            true => Ok(()),
            false => Err(Error::Internal("no driver answers one of the planner's queries".into())),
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
            requests = self.cloud.tool_requests() => {
                let arrived = self.stamp();
                let requests = requests.into_iter().map(|request| (arrived, Arc::new(request)));
                self.observations.tool_requests.extend(requests);
                None
            }
            changed = self.cloud.changes() => {
                let state = self.recorder.state();
                for resource in changed.iter().flat_map(|it| state.at(it)) {
                    self.observations.outdate::<ReadPresence>(resource.id);
                }
                None
            }
        };
        while let Some(done) = next {
            match done.map_err(|error| Error::Internal(error.to_string()))? {
                Completion::Sent(resource, request, result) => {
                    self.answered(resource, request, *result)?
                }
                Completion::Answered(file) => file(&mut self.observations, self.recorder.now()),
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
                let evidence = evidence(fault.request_id.map(|id| fact::REQUEST_ID.is(id)));
                return self.recorder.append(Event::Answered {
                    resource,
                    operation,
                    answer,
                    evidence,
                });
            }
        };
        // The facts are appended before the answer.
        // A commit can be torn, and the answer must not survive without them.
        if let Some(places) = grounds.remove_entry(fact::SECRET_PLACES.0) {
            self.recorder.append(Event::Noted { resource, facts: evidence([places]) })?;
        }
        match request {
            Request::Update { receipt, .. } | Request::SetPolicy { receipt, .. } => {
                self.recorder.append(Event::Noted { resource, facts: evidence([receipt]) })?
            }
            Request::Run { .. } => {
                let facts: Evidence = grounds.clone();
                grounds.retain(|name, _| !OUTPUT.has(name) && !PRODUCED.has(name));
                self.recorder.append(Event::Noted { resource, facts })?;
            }
            _ => {
                let token =
                    fact::DELETION_REQUEST.of(&grounds).map(|it| fact::DELETION_REQUEST.is(it));
                let facts =
                    evidence(token.into_iter().chain(grounds.remove_entry(fact::MADE.name)));
                if !facts.is_empty() {
                    self.recorder.append(Event::Noted { resource, facts })?;
                }
            }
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

/// A deadline has passed once either clock says so. A suspended machine stops the steady clock, and
/// the wall clock can be set back.
#[derive(Clone, Copy)]
struct Deadline {
    steady: Instant,
    wall: SystemTime,
}

impl Deadline {
    fn passed(self) -> bool {
        Instant::now() >= self.steady || SystemTime::now() >= self.wall
    }

    /// Reads the clocks each time before the driver goes on, so a paused writer sends nothing late.
    async fn send(
        self,
        cloud: &dyn Cloud,
        intent: &Intent,
        has_own_limit: bool,
    ) -> Result<Receipt, Fault> {
        if self.passed() {
            return Err(Fault::new(
                Class::Throttled,
                "the intent expired before it could be sent",
                "",
            ));
        }
        let mut sending = pin!(cloud.send(intent));
        if has_own_limit {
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
