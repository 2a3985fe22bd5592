//! Commands: one that marks a Job by itself, and a tracked one that asks the gateway.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use quittance_executor::cloud::{Class, Hints, Marks, Receipt, Request, Target, ToolRequest, Verb};
use quittance_ledger::{Address, evidence, fact, kind};
use quittance_planner::kinds::job;
use quittance_planner::world::processes::{CUT_SHORT, CutShort};
use quittance_planner::world::{CommandWork, volumes};
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;

use crate::aws::Deed;
use crate::cloud::Model;
use crate::scenario::{shared_object, strangers_object};
use crate::world::{Happening, SETTLE, cluster};

/// The names of what a call to AWS has made, or the class of the failure.
pub type Reply = Result<Vec<String>, Class>;

struct Ticket {
    deed: Option<Arc<Deed>>,
    sender: Mutex<Option<oneshot::Sender<Reply>>>,
}

#[derive(Default)]
pub struct Gateway {
    pub signal: Notify,
    requests: Mutex<Vec<ToolRequest>>,
    arrived: Notify,
}

impl Gateway {
    pub async fn take_requests(&self) -> Vec<ToolRequest> {
        self.arrived.notified().await;
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub async fn ask(
        &self,
        processes: &Address,
        verb: Verb,
        address: &Address,
        hints: Hints,
        deed: Option<Arc<Deed>>,
    ) -> Reply {
        let (sender, replied) = oneshot::channel();
        let (processes, address) = (processes.clone(), address.clone());
        let ticket = Box::new(Ticket { deed, sender: Mutex::new(Some(sender)) });
        self.requests.lock().unwrap().push(ToolRequest { processes, address, verb, hints, ticket });
        self.arrived.notify_one();
        replied.await.unwrap_or(Err(Class::Unavailable))
    }
}

pub fn deed_of(request: &ToolRequest) -> Option<&Arc<Deed>> {
    request.ticket.downcast_ref::<Ticket>().unwrap().deed.as_ref()
}

pub fn reply(request: &ToolRequest, reply: Reply) {
    let sender = request.ticket.downcast_ref::<Ticket>().unwrap().sender.lock().unwrap().take();
    _ = sender.expect("a tool's request is decided once").send(reply);
}

/// A tracked command works on these, which its second word names.
pub fn tracked_objects(command: &CommandWork) -> [Address; 3] {
    ["ConfigMap", job::KIND, volumes::VOLUME_CLAIM]
        .map(|kind| Address::new(kind, &cluster(), &command.argv[1]))
}

impl Model {
    /// Its processes outlive a writer that is killed, and so can the request that they send.
    pub async fn run(&self, target: &Target, command: &CommandWork, marks: &Marks) -> Receipt {
        let lasts = {
            let mut world = self.world.get();
            let step = |address: &Address| address.name.split('#').next().map(String::from);
            if world.living().any(|it| {
                it.address.kind == kind::PROCESSES && step(&it.address) == step(&target.address)
            }) {
                world.violations.push(format!("{} overlaps an earlier attempt", target.address));
            }
            let lasts = world.up_to(Duration::from_secs(60));
            let processes = world.add(&target.address, &Marks::default());
            (processes.id, processes.gone) = (target.id().into(), Some(processes.created + lasts));
            if !command.track {
                let name = format!("ns/{}", marks.claim);
                let job = Target::at(Address::new(job::KIND, &cluster(), name));
                let request = Request::Create { body: Arc::default(), marks: marks.clone() };
                let delay = world.up_to(SETTLE).min(lasts);
                world.schedule(delay, Happening::Arrival((job, request).into()));
            }
            lasts
        };
        let work = async {
            match command.track {
                true if command.tracks_aws => self.call_aws(&target.address, command).await,
                true => self.use_the_gateway(&target.address, command).await,
                false => sleep(lasts).await,
            }
        };
        let cut_short = tokio::select! {
            biased;
            () = self.gateway.signal.notified() => Some(CUT_SHORT.is(CutShort::Signal)),
            () = work => None,
        };
        self.kill(target.id());
        let failure = self.world.get().chance(20).then(|| fact::FAILURE.is("it failed"));
        let ending = cut_short.or(failure).unwrap_or(("exit_code".into(), "0".into()));
        Receipt { evidence: evidence([ending]), made: None }
    }

    /// It asks for anything, right or wrong, and goes on whatever the reply.
    async fn use_the_gateway(&self, processes: &Address, command: &CommandWork) {
        let [config_map, job, claim] = tracked_objects(command);
        let objects =
            [config_map.clone(), config_map, job, claim, shared_object(), strangers_object()];
        let [apply, upgrade] = [true, false].map(|expects_none| Verb::Put { expects_none });
        let verbs = [Verb::Create, apply, upgrade, Verb::Change, Verb::Delete];
        for _ in 0..6 {
            let (verb, object) = {
                let rng = &mut self.world.get().rng;
                (rng.choice(verbs).unwrap(), rng.choice(&objects).unwrap())
            };
            _ = self.gateway.ask(processes, verb, object, Hints::default(), None).await;
            self.travel().await;
        }
    }

    pub fn kill(&self, processes: &str) {
        let mut world = self.world.get();
        let now = world.now;
        world.with_id(processes).into_iter().for_each(|it| it.gone = Some(now));
    }
}
