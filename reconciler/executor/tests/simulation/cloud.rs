//! The model as one writer sees it: slow, lossy, and sometimes behind.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use quittance_executor::Router;
use quittance_executor::cloud::*;
use quittance_ledger::{Address, Operation, kind};
use quittance_planner::deletion_guard::IsEmpty;
use quittance_planner::deletion_guard::contents::ListContents;
use quittance_planner::kinds::service::ListCallers;
use quittance_planner::steps::shared_objects::Compare;
use quittance_planner::world::aws::ListLinks;
use quittance_planner::world::calls::Sought;
use quittance_planner::world::stack::FindRootCause;
use quittance_planner::world::volumes::ListMounts;
use quittance_planner::world::{Attempt, ReadChangeSet};
use tokio::time::sleep;

use crate::commands::{Gateway, deed_of, reply};
use crate::reads::{Known, sight};
use crate::scenario::Files;
use crate::world::data::Consent;
use crate::world::{Happening, REQUEST_TIMEOUT, SETTLE, WARM_UP, World, cluster};
use quittance_planner::steps::object_update::TryChange;

#[derive(Clone)]
pub struct Shared(pub Arc<Mutex<World>>);

impl Shared {
    pub fn get(&self) -> MutexGuard<'_, World> {
        let mut world = self.0.lock().unwrap();
        world.catch_up();
        world
    }
}

/// A writer's goal, and the order of the steps, forbid some requests. This says why.
pub type Bounds = Box<dyn Fn(&World, &Address, Operation) -> Option<String> + Send + Sync>;

pub struct Model {
    pub world: Shared,
    pub files: Files,
    pub bounds: Bounds,
    /// As it stood when the writer came.
    pub consent: Consent,
    pub gateway: Gateway,
}

impl Model {
    pub async fn travel(&self) {
        let latency = self.world.get().up_to(Duration::from_millis(400));
        sleep(latency).await;
    }

    async fn send_to_a_server(&self, target: &Target, request: &Request) -> Result<Receipt, Fault> {
        let lost = || Err(Fault::new(Class::Unavailable, "lost", ""));
        let result = {
            let mut world = self.world.get();
            if world.now < world.throttled_until || world.chance(8) {
                return Err(Fault::new(Class::Throttled, "throttled", ""));
            } else if world.cluster_is_lost && target.address.place == cluster() || world.chance(8)
            {
                return lost();
            } else if world.chance(12) {
                // The design assumes that a request shows within its deadline plus `settle`.
                let longest = match request.operation() {
                    Operation::Prepare => REQUEST_TIMEOUT + SETTLE - WARM_UP,
                    Operation::Create => REQUEST_TIMEOUT + SETTLE,
                    _ => REQUEST_TIMEOUT,
                };
                let delay = world.up_to(longest - Duration::from_secs(1));
                world.schedule(delay, Happening::Arrival((target.clone(), request.clone()).into()));
                return lost();
            }
            world.serve(target, request).unwrap_or_else(|| {
                let made = world.apply(target, request);
                if matches!(request, Request::Delete { .. }) {
                    world.maybe_bring_back(target.id());
                }
                let made = made?.filter(|it| !it.marks.run.is_empty());
                Ok(Receipt { made: made.map(|it| sight(&world, &it).into()), ..Receipt::default() })
            })
        };
        self.travel().await;
        match self.world.get().chance(10) {
            true => lost(),
            false => result,
        }
    }
}

#[async_trait]
impl Cloud for Model {
    fn take_queries(self: Arc<Self>, router: &mut Router) {
        router.route::<Attempt>(&self);
        router.route::<ReadPresence>(&self);
        router.route::<ReadAddress>(&self);
        router.route::<ListRelatives>(&self);
        router.route::<ListMounts>(&self);
        router.route::<ListCallers>(&self);
        router.route::<ListContents>(&self);
        router.route::<IsEmpty>(&self);
        router.route::<Compare>(&self);
        router.route::<TryChange>(&self);
        router.route::<Survey>(&self);
        router.route::<Search>(&self);
        router.route::<ReadClock>(&self);
        router.route::<MakeContact>(&self);
        router.route::<ReadChangeSet>(&self);
        router.route::<FindRootCause>(&self);
        router.route::<Diagnose>(&self);
        router.route::<Sought>(&self);
        router.route::<ListLinks>(&self);
    }

    fn mask(&self, _: &mut Cause) {}

    async fn send(&self, Intent { target, request, .. }: &Intent) -> Result<Receipt, Fault> {
        {
            let mut world = self.world.get();
            let trespass = (self.bounds)(&world, &target.address, request.operation());
            world.violations.extend(trespass);
            world.check_data(&self.consent, target, request);
            if request.operation() == Operation::Delete {
                world.cleared.push(target.address.clone());
            }
        }
        match request {
            Request::Run { command, marks, .. } => Ok(self.run(target, command, marks).await),
            Request::Relay(relay) => {
                deed_of(&relay.request).inspect(|it| self.world.get().note_request(it));
                let result = self.send_to_a_server(target, request).await;
                let made = |it: &Receipt| fact::MADE.of(&it.evidence).map(String::from).collect();
                reply(&relay.request, result.as_ref().map(made).map_err(|it| it.class));
                result
            }
            _ if target.address.kind == kind::PROCESSES => {
                self.kill(target.id());
                Ok(Receipt::default())
            }
            _ => self.send_to_a_server(target, request).await,
        }
    }

    fn interrupt(&self, _: i32) {
        self.gateway.signal.notify_waiters();
    }

    async fn tool_requests(&self) -> Vec<ToolRequest> {
        self.gateway.take_requests().await
    }

    fn refuse(&self, request: &ToolRequest, _: Refusal) {
        deed_of(request).inspect(|_| self.world.get().reach("a refused call"));
        reply(request, Err(Class::Invalid));
    }
}

#[async_trait]
impl<Q: Known> Answers<Q> for Model {
    async fn answer(&self, query: Q) -> Result<Q::Answer, Fault> {
        self.travel().await;
        let result = {
            let mut world = self.world.get();
            let any = [Class::Throttled, Class::Unavailable, Class::Denied][world.rng.usize(..3)];
            let failure = match world.cluster_is_lost && query.needs_the_cluster() {
                true => Some(Class::Unavailable),
                false if world.now < world.throttled_until => Some(Class::Throttled),
                false => world.chance(12).then_some(any),
            };
            let failure = query.failure(&mut world, failure);
            failure.inspect(|_| query.note_failure(&mut world));
            match failure {
                Some(class) => Err(Fault::new(class, "injected", "")),
                None => Ok(query.answer(self, &mut world)),
            }
        };
        self.travel().await;
        result
    }
}
