//! Attaching to the run and driving it, as a session does, and dying half way.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use quittance_executor::secrets::Secrets;
use quittance_executor::{Error, Masking, Observer, Recorder, drive};
use quittance_ledger::{
    Actor, Chain, Event, Header, Origin, Purpose, RunState, Series, Storage, Time, digest, fact,
};
use quittance_planner::Goal;
use quittance_replay::{Run, State, narrate, replay};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::aws::Account;
use crate::cloud::{Model, Shared};
use crate::disk::{Disk, DiskLog};
use crate::scenario::{Files, SECRET, Scenario, UID};
use crate::world::World;

pub struct Simulation {
    pub world: Shared,
    pub disk: Disk,
    pub scenario: Scenario,
    /// The run has been given these, of which the last are the current ones.
    pub revisions: Vec<Files>,
    pub narrator: Arc<Narrator>,
    /// The clock of the latest writer's machine is this many ms ahead.
    skew: i64,
    pub was_damaged: bool,
    pub lacked_the_secret: bool,
}

pub struct Narrator {
    verbose: bool,
    pub began: Instant,
    /// The run has had events of these sorts.
    pub seen: Mutex<BTreeSet<String>>,
}

impl Narrator {
    pub fn note(&self, sort: impl Into<String>) {
        let sort = sort.into();
        self.say(|| format!("({sort})"));
        self.seen.lock().unwrap().insert(sort);
    }

    pub fn say(&self, text: impl FnOnce() -> String) {
        if self.verbose {
            println!("{:8.1?} {}", self.began.elapsed(), text());
        }
    }
}

impl Observer for Narrator {
    fn event(&self, event: &Event, state: &State) {
        self.say(|| narrate(event, state));
        let sort = match event {
            Event::Found { origin: Origin::Derived { tie, .. }, .. } => format!("{tie:?}"),
            Event::Found { origin: Origin::Marked { .. }, .. } => "Marked".into(),
            Event::Found { origin: Origin::Created { .. }, .. } => "a result of a call".into(),
            Event::Found { .. } => "Sighted".into(),
            Event::Intended { operation, evidence, .. } => {
                let extras = ["abandon", fact::BY_TOOL.0].into_iter();
                let extra = extras.filter(|it| evidence.contains_key(*it));
                extra.fold(format!("{operation:?}"), |sort, it| format!("{sort} {it}"))
            }
            Event::TeardownStarted { only: Some(_) } => "Partial".into(),
            Event::Excepted { .. } => "Excepted".into(),
            Event::Dropped { .. } => "Dropped".into(),
            Event::Spared { .. } => "Spared".into(),
            Event::Noted { facts, .. } if facts.contains_key("discarded") => "Discarded".into(),
            Event::Reassigned { .. } => "Reassigned".into(),
            _ => return,
        };
        self.seen.lock().unwrap().insert(sort);
    }
}

pub struct Writer {
    pub task: JoinHandle<Result<State, Error>>,
    pub signal: watch::Sender<Option<i32>>,
}

/// A writer comes to the run like this.
#[derive(Default)]
pub struct Arrival {
    /// It takes over from a paused writer, on a machine whose clock is this many ms ahead.
    pub takeover_skew: Option<i64>,
    pub lacks_the_secret: bool,
    /// It records these as soon as it has attached.
    pub events: Vec<Event>,
}

pub fn actor(purpose: Purpose) -> Actor {
    Actor { purpose, host: "host".into(), key: None, details: Default::default() }
}

impl Simulation {
    pub fn new(mut world: World, scenario: Scenario, verbose: bool) -> Self {
        world.wishes = scenario.wishes;
        if scenario.calls_aws {
            world.account = Account::new(&mut world.rng);
        }
        world.consent.to_the_end = scenario.ends_by_itself();
        Self {
            revisions: vec![scenario.files(&mut world.rng)],
            world: Shared(Arc::new(Mutex::new(world))),
            disk: Disk::default(),
            scenario,
            narrator: Arc::new(Narrator { verbose, began: Instant::now(), seen: Mutex::default() }),
            skew: 0,
            was_damaged: false,
            lacked_the_secret: false,
        }
    }

    pub fn files(&self) -> &Files {
        self.revisions.last().unwrap()
    }

    /// Replays the disk, which must verify whatever has happened.
    pub fn replay(&self) -> Run {
        let platter = self.disk.0.lock().unwrap();
        replay("journal".as_ref(), &platter.bytes[..], None, |_, _| {}).unwrap()
    }

    /// By the clock of the latest writer's machine.
    pub fn now(&self) -> Time {
        Time(1_800_000_000_000 + self.skew) + self.narrator.began.elapsed()
    }

    fn masking(&self, lacks_the_secret: bool) -> Masking {
        let secrets = Secrets::default();
        let known = self.scenario.secret.filter(|_| !lacks_the_secret);
        known.inspect(|value| secrets.learn_from_object(SECRET, value.as_bytes()));
        Masking::new(&self.scenario.opening(self.files()), secrets.into())
    }

    pub fn unmasked_state(&self) -> State {
        self.masking(false).unmask(&self.replay().state)
    }

    pub fn model(&self, goal: Goal, state: &State) -> Model {
        let (world, files) = (self.world.clone(), self.files().clone());
        let consent = world.get().consent.clone();
        Model {
            world,
            files,
            bounds: self.bounds(goal, state),
            consent,
            gateway: Default::default(),
        }
    }

    async fn attach(&mut self, purpose: Purpose, arrival: Arrival) -> Recorder {
        let bytes = self.disk.0.lock().unwrap().bytes.clone();
        let (mut opened, mut events) = (None, Vec::new());
        let opening = self.scenario.opening(self.files());
        let (state, chain) = if bytes.is_empty() {
            opened = Some(Event::Opened(opening.clone().into()));
            events.extend(self.scenario.settings(self.files()));
            (State::default(), Chain::start(&Header { series: Series::Run, uid: UID.into() }))
        } else {
            let run = self.replay();
            if let Some(torn) = run.torn {
                let tail = &bytes[torn.offset as usize..];
                self.disk.clone().set_aside(torn.offset, tail).unwrap();
                events.push(Event::TailSetAside { bytes: tail.len() as u64, digest: digest(tail) });
            }
            (run.state, run.chain)
        };
        let Arrival { takeover_skew, lacks_the_secret, events: first } = arrival;
        events.extend(takeover_skew.map(|_| Event::TakenOver { from: "a paused writer".into() }));
        self.world.get().dates_are_in_doubt |= takeover_skew.is_some();
        self.skew = takeover_skew.unwrap_or(self.skew);
        self.lacked_the_secret |= lacks_the_secret;

        let mut rng = self.world.get().rng.fork();
        let nonces = Box::new(move || format!("{:032x}", rng.u128(..)));
        let log = DiskLog::new(chain, &self.disk);
        let mut recorder = Recorder::new(state, log, self.narrator.clone(), self.now(), nonces)
            .with_masking(self.masking(lacks_the_secret));
        opened.into_iter().try_for_each(|event| recorder.append(event)).unwrap();
        recorder.attach(actor(purpose)).unwrap();
        for commit in [events, first] {
            commit.into_iter().try_for_each(|event| recorder.append(event)).unwrap();
            recorder.flush().await.unwrap();
        }
        let mut platter = self.disk.0.lock().unwrap();
        platter.attached = platter.bytes.len();
        recorder
    }

    pub async fn start(&mut self, goal: Goal, arrival: Arrival) -> Writer {
        let purpose = match goal {
            Goal::Prove => Purpose::Prove,
            Goal::Teardown | Goal::TeardownStep(_) => Purpose::Teardown,
            _ => Purpose::Run,
        };
        self.world.get().consent.to_the_end |= purpose == Purpose::Teardown;
        let mut recorder = self.attach(purpose, arrival).await;
        let model = Arc::new(self.model(goal, recorder.state()));
        let (signal, signals) = watch::channel(None);
        let task = tokio::spawn(async move {
            drive(&mut recorder, model, goal, signals).await?;
            recorder.flush().await.map(|()| recorder.into_recorded())
        });
        Writer { task, signal }
    }

    /// Records a person's word, and leaves the run as it was.
    pub async fn attest(&mut self, events: Vec<Event>) {
        let state = self.replay().state;
        let mut recorder =
            self.attach(Purpose::Waive, Arrival { events, ..Arrival::default() }).await;
        let resting = Some(state.run_state(false)).filter(|it| *it != RunState::Unresolved);
        recorder.stop(resting.unwrap_or(RunState::Interrupted), state.verdict.is_some()).unwrap();
        recorder.flush().await.unwrap();
    }

    /// Kills the writer. A power cut may take what was not synced, and damage the last commit.
    pub async fn crash(&mut self, writer: Writer) {
        writer.task.abort();
        _ = writer.task.await;
        let pause = {
            let (mut world, mut platter) = (self.world.get(), self.disk.0.lock().unwrap());
            let (synced, written) = (platter.synced, platter.bytes.len());
            if world.rng.bool() {
                platter.bytes.truncate(world.rng.usize(synced..=written));
            } else if world.chance(15)
                && platter.last_commit >= platter.attached
                && world.lose_events()
            {
                let position = world.rng.usize(platter.last_commit..written);
                platter.bytes[position] ^= 0x10;
                self.was_damaged = true;
                self.narrator.note("a damaged commit");
            }
            world.up_to(Duration::from_secs(3))
        };
        sleep(pause).await;
    }
}
