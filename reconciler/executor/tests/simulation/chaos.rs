//! The first part of each seed: writers come for any reason, and end in any way.

use std::time::Duration;

use quittance_executor::cloud::Marks;
use quittance_ledger::{Event, Outcome, RunState, StepId};
use quittance_planner::world::volumes;
use quittance_planner::{Goal, resumption};
use quittance_replay::{Resource, Standing, State, pattern_of};
use tokio::time::{Instant, sleep};

use crate::aws::{Sort, WINDOW};
use crate::scenario::{Step, strangers_object};
use crate::world::World;
use crate::world::data::Consent;
use crate::world::stacks::{log_group_of, member_address};
use crate::writer::{Arrival, Simulation, Writer};

const WRITERS: usize = 7;

impl Simulation {
    /// Returns a writer that is still paused, if the last one is.
    pub async fn endure_faults(&mut self) -> Result<Option<Writer>, String> {
        self.add_older_strangers().await;
        let starts_calmly = self.world.get().rng.u8(..5) == 0;
        if starts_calmly {
            self.world.get().faults = false;
            self.plan_and_run().await?;
            self.revise_and_take_down().await?;
            self.world.get().faults = true;
        }
        let mut paused: Option<Writer> = None;
        for turn in 0..WRITERS {
            let (goal, arrival) = match turn {
                0 if !starts_calmly => (Goal::Run, Arrival::default()),
                _ => self.draw_command(),
            };
            let takeover_skew = paused.as_ref().map(|_| self.draw_skew());
            let writer = self.start(goal, Arrival { takeover_skew, ..arrival }).await;
            self.meddle(&writer).await;
            paused.take().inspect(|it| it.task.abort());
            if writer.task.is_finished() {
                self.judge(writer).await?;
            } else if self.world.get().chance(25) {
                paused = Some(writer);
                continue;
            } else {
                self.crash(writer).await;
            }
            self.world.get().meddle_between_writers();
            self.meddle_in_aws_between_writers().await;
            self.maybe_waive().await;
        }
        Ok(paused)
    }

    async fn meddle_in_aws_between_writers(&self) {
        if self.scenario.calls_aws && self.world.get().chance(40) {
            sleep(WINDOW).await;
            self.world.get().take_a_name_in_aws(true);
        }
    }

    pub fn draw_skew(&self) -> i64 {
        self.world.get().rng.i64(-3_600_000..3_600_000)
    }

    /// Named as if they came with the run's things, and only told apart by their age.
    async fn add_older_strangers(&self) {
        for address in self.files().iter().flat_map(Step::names).chain([strangers_object()]) {
            let older = match &*address.kind {
                volumes::STATEFUL_SET => World::claim_of(&address),
                quittance_ledger::kind::STACK => {
                    log_group_of(&member_address(&address, "Function"))
                }
                _ => address.clone(),
            };
            let mut world = self.world.get();
            let wanted = address == strangers_object() || older != address && world.chance(20);
            if wanted && world.at(&older).is_none() {
                world.add_strangers(&older, &Marks::default());
            }
        }
        self.world.get().add_older_strangers_in_aws();
        sleep(if self.scenario.calls_aws { WINDOW } else { Duration::from_secs(2) }).await;
    }

    fn draw_command(&mut self) -> (Goal, Arrival) {
        let state = self.replay().state;
        let mut rng = self.world.get().rng.fork();
        let is_open = !state.is_torn_down();
        let goal = match rng.u8(..12) {
            0 => Goal::Teardown,
            1 => Goal::Prove,
            3..7 if state.can_prune_again() => {
                let pruning = Event::PruningStarted { revision: state.revision() };
                let events = [pruning].into_iter().chain(self.discard(&mut rng)).collect();
                return (Goal::Run, Arrival { events, ..Arrival::default() });
            }
            2 if is_open => Goal::TeardownStep(StepId(rng.u32(..state.steps.len() as u32))),
            draw if is_open
                && self.scenario.is_environment
                && (draw < 5 || state.run_state(false) == RunState::Held) =>
            {
                return (Goal::Run, self.revise(&state, &mut rng));
            }
            _ => resumption(&state).map_or(Goal::Prove, |(_, goal)| goal),
        };
        let lacks_the_secret = goal != Goal::Run && self.scenario.secret.is_some() && rng.bool();
        (goal, Arrival { lacks_the_secret, ..Arrival::default() })
    }

    pub fn revise(&mut self, state: &State, rng: &mut fastrand::Rng) -> Arrival {
        self.revisions.push(self.scenario.files(rng));
        let running = state.steps.iter().filter(|step| step.is_running());
        let superseded = running.map(|step| Event::StepFinished {
            step: step.id,
            outcome: Outcome::Aborted,
            reason: "a new revision superseded it".into(),
            outputs: Default::default(),
        });
        let revision = self.scenario.revision(self.files(), state);
        self.world.get().consent = Consent::default();
        self.world.get().was_in_use = true;
        let discard = rng.bool().then(|| self.discard(rng)).flatten();
        Arrival {
            events: superseded.chain([revision]).chain(discard).collect(),
            ..Arrival::default()
        }
    }

    /// A person lets one of the run's holders go.
    fn discard(&self, rng: &mut fastrand::Rng) -> Option<Event> {
        let mut world = self.world.get();
        let holders = world.living().filter(|it| it.holds_data() && !it.foreign);
        let holder = rng.choice(Vec::from_iter(holders))?.address.clone();
        let patterns = vec![pattern_of(&holder)];
        world.consent.discarded.push(holder);
        Some(Event::Discarded { patterns })
    }

    /// Lets strangers act for a while. Returns early if the writer ends.
    async fn meddle(&self, writer: &Writer) {
        let longest = if self.world.get().rng.bool() { 25 } else { 150 };
        let end = Instant::now() + self.world.get().up_to(Duration::from_secs(longest));
        let names = Vec::from_iter(self.files().iter().flat_map(Step::names));
        while Instant::now() < end && !writer.task.is_finished() {
            let pause = self.world.get().up_to(Duration::from_millis(1500));
            sleep(pause).await;
            let mut world = self.world.get();
            match world.rng.u16(..4000) {
                0 => world.cluster_is_lost = true,
                1..12 => {
                    self.narrator.note("a signal");
                    writer.signal.send_replace(Some(2));
                }
                12..72 => world.meddle(&names),
                72..400 => world.take_a_name_in_aws(false),
                _ => {}
            }
        }
    }

    /// A person may decide at any time that something of the run's is to stay.
    async fn maybe_waive(&mut self) {
        let state = self.replay().state;
        let waiver = {
            let mut world = self.world.get();
            let owned = state.resources.iter().filter(|it| it.standing == Standing::Owned);
            let is_whole = |it: &&Resource| {
                let thing = it.identity.as_ref().and_then(|id| world.known(id));
                let is_its_own_thing =
                    it.claim.is_some() || thing.is_some_and(|it| it.holds_data());
                is_its_own_thing
                    && Sort::of(&it.address).and_then(Sort::lies_in).is_none()
                    && it.created.is_some()
                    && thing.is_some_and(|it| it.gone.is_none())
            };
            let whole = Vec::from_iter(owned.filter(is_whole));
            let may = !world.has_late_requests() && world.chance(8);
            world.rng.choice(whole).filter(|_| may).map(|it| self.waive(&mut world, it))
        };
        if let Some(waiver) = waiver {
            self.attest(vec![waiver]).await;
        }
    }
}
