//! Commands that are given while nothing else goes on, each just after its dry run. The model must
//! then bear out what that foretold.

use std::sync::Arc;
use std::time::Duration;

use quittance_executor::cloud::Work;
use quittance_executor::foresee;
use quittance_ledger::{Address, Event, Outcome, Place, Purpose, StepId, kind};
use quittance_planner::Goal;
use quittance_planner::preview::{Action, DryRun};
use quittance_replay::{RunStanding, Standing, State};
use tokio::time::sleep;

use crate::scenario::Step;
use crate::world::stacks::{CUSTOM, LOG_GROUP};
use crate::world::{Thing, World};
use crate::writer::{Arrival, Simulation, Writer, actor};

/// All that is under way in the model has ended after this.
const QUIET: Duration = Duration::from_secs(200);

pub struct Foretold {
    /// Each with the id of what was at its address.
    actions: Vec<(Action, Address, Option<String>)>,
    /// What the run had on record, and that was there.
    owned: Vec<Thing>,
    is_a_revision: bool,
    runs_a_command: bool,
}

impl Simulation {
    /// `plan` and the first run, where a stranger may have taken a name.
    pub async fn plan_and_run(&mut self) -> Result<(), String> {
        let names = Vec::from_iter(self.files().iter().flat_map(Step::declares));
        let taken = { self.world.get().rng.choice(&names) }
            .filter(|it| self.files().iter().any(|step| step.names().contains(it)));
        if let Some(name) = taken.filter(|_| self.world.get().rng.u8(..4) == 0) {
            self.world.get().usurp(name);
        }
        let mut state = State::default();
        state
            .suppose(Event::Opened(self.scenario.opening(self.files()).into()), self.now())
            .unwrap();
        self.deploy(state, self.scenario.settings(self.files()), Arrival::default()).await
    }

    /// `up` and `teardown --step`, as far as the run allows them.
    pub async fn revise_and_take_down(&mut self) -> Result<(), String> {
        let mut rng = self.world.get().rng.fork();
        while self.scenario.is_environment && rng.u8(..3) > 0 && self.can_foretell().await {
            let state = self.replay().state;
            let arrival = self.revise(&state, &mut rng);
            self.deploy(self.unmasked_state(), arrival.events.clone(), arrival).await?;
        }
        if rng.bool() && self.can_foretell().await {
            let step = StepId(rng.u32(..self.replay().state.steps.len() as u32));
            let foretold = self.foretell_teardown(Some(step)).await?;
            let writer = self.start(Goal::TeardownStep(step), Arrival::default()).await;
            self.judge_teardown(writer, foretold).await?;
        }
        Ok(())
    }

    async fn can_foretell(&self) -> bool {
        sleep(QUIET).await;
        let state = self.replay().state;
        !state.is_torn_down() && !self.world.get().cluster_is_lost && state.waived_places.is_empty()
    }

    async fn deploy(
        &mut self,
        mut state: State,
        events: Vec<Event>,
        arrival: Arrival,
    ) -> Result<(), String> {
        for event in state.arrival(actor(Purpose::Run)).into_iter().chain(events) {
            state.suppose(event, self.now().max(state.last_event)).unwrap();
        }
        let work = |it: &Step| (state.step_named(&it.spec.id).unwrap().id, it.work.clone());
        let works = self.files().iter().map(work).collect();
        let foretold = self.foretell(&state, DryRun::of_steps(state.clone(), works, false)).await?;
        let runs_a_command = self.files().iter().any(|it| matches!(*it.work, Work::Command(_)));
        let foretold = Foretold { is_a_revision: true, runs_a_command, ..foretold };
        let writer = self.start(Goal::Run, arrival).await;
        let state = self.judge(writer).await?;
        let fails = foretold.any(&[Action::Collides, Action::Blocked]);
        match state.outcome() {
            Some(Outcome::Passed) if foretold.any(&[Action::Collides]) => {
                Err("a collision was foretold, and the run passed".into())
            }
            Some(Outcome::Passed) if state.is_torn_down() => Ok(()),
            Some(Outcome::Passed) => {
                self.narrator.note(if state.revision() == 1 { "a plan" } else { "a dry revision" });
                self.compare(&foretold, state.standing() == RunStanding::StuckPruning).await
            }
            _ if fails => {
                self.narrator.note("a foretold failure");
                Ok(())
            }
            _ if self.failure_was_unforeseeable(&state) => Ok(()),
            outcome => Err(format!("no failure was foretold, and the outcome is {outcome:?}")),
        }
    }

    /// Only a change set shows what a stack's update does, and only running it what a command, a
    /// worker or a Job does.
    fn failure_was_unforeseeable(&self, state: &State) -> bool {
        let has_failed =
            |it: &&Step| state.step_named(&it.spec.id).unwrap().outcome() == Some(Outcome::Failed);
        let world = self.world.get();
        let is_in_trouble = |it: &Thing| world.is_for_a_person(it) || it.failed;
        state.outcome().is_none()
            || world.living().any(is_in_trouble)
            || world.things.iter().any(|it| it.failed && it.address.kind == kind::STACK)
            || self
                .files()
                .iter()
                .filter(has_failed)
                .any(|it| matches!(*it.work, Work::Command(_) | Work::Queue(_)))
    }

    pub async fn foretell_teardown(&mut self, only: Option<StepId>) -> Result<Foretold, String> {
        sleep(QUIET).await;
        let state = self.unmasked_state();
        let now = self.now().max(state.last_event);
        let dry_run =
            DryRun::of_teardown(state.clone(), actor(Purpose::Teardown), only, Vec::new(), now);
        self.foretell(&state, dry_run.map_err(|why| why.0)?).await
    }

    pub async fn judge_teardown(&self, writer: Writer, foretold: Foretold) -> Result<(), String> {
        let state = self.judge(writer).await?;
        self.narrator.note(if state.is_torn_down() {
            "a dry teardown"
        } else {
            "a dry partial teardown"
        });
        let is_stuck = state.scans.iter().any(|(_, scan)| scan.failure.is_some())
            || state
                .resources
                .iter()
                .any(|it| state.current_problem(it).is_some() && !it.standing.is_settled());
        self.compare(&foretold, is_stuck).await
    }

    async fn foretell(&self, state: &State, dry_run: DryRun) -> Result<Foretold, String> {
        let model = Arc::new(self.model(Goal::Prove, state));
        let forecast = foresee(model, dry_run, self.now())
            .await
            .map_err(|it| format!("the dry run failed: {it}"))?;
        let lines = forecast
            .steps
            .values()
            .flatten()
            .map(|(action, address)| format!("{action} {address}"));
        lines
            .chain(forecast.notes.clone())
            .for_each(|line| self.narrator.say(|| format!("foretold: {line}")));
        let world = self.world.get();
        let is_in_a_cloud = |it: &Address| matches!(it.place, Place::Region(_) | Place::Cluster(_));
        let actions = forecast
            .steps
            .into_values()
            .flatten()
            .filter(|(_, it)| is_in_a_cloud(it) && it.kind != CUSTOM);
        let actions = actions.map(|(action, address)| {
            let id = world.at(&address).map(|it| it.id.clone());
            (action, address, id)
        });
        let is_owned = |it: &&Thing| {
            state.known(&it.address, &it.id).is_some_and(|it| it.standing == Standing::Owned)
        };
        let owned = world.living().filter(is_owned).filter(|it| is_in_a_cloud(&it.address));
        Ok(Foretold {
            actions: actions.collect(),
            owned: owned.cloned().collect(),
            is_a_revision: false,
            runs_a_command: false,
        })
    }

    /// `is_stuck` says whether the command has left something that it meant to delete.
    async fn compare(&self, foretold: &Foretold, is_stuck: bool) -> Result<(), String> {
        sleep(QUIET).await;
        let state = self.replay().state;
        // A scan may come upon a log group before its function is on record, and then only reports it.
        let was_reported = |address: &Address| {
            address.kind == LOG_GROUP
                && state.at(address).any(|it| it.standing == Standing::Residue)
        };
        let world = self.world.get();
        let was_refused = has_refused_a_deletion(&world);
        // What a command deletes, or takes over from another that was written differently, only shows when it runs.
        let is_up_to_a_command =
            |thing: &Thing| foretold.runs_a_command && is_a_commands(&world, thing);
        for (action, address, before) in &foretold.actions {
            if before.as_ref().and_then(|id| world.known(id)).is_some_and(is_up_to_a_command) {
                continue;
            }
            // A command takes over whatever the run has on record under a name that it asks for.
            if foretold.runs_a_command
                && *action == Action::Blocked
                && state.at(address).any(|it| it.is_made_by_a_call() && it.reassigned)
            {
                continue;
            }
            let now = world.at(address);
            let is_remade =
                || foretold.actions.iter().any(|it| it.0 == Action::Create && it.1 == *address);
            if *action == Action::Blocked {
                self.narrator.note("a foretold refusal");
                if !is_stuck {
                    return Err("`blocked` was foretold, and nothing is stuck".into());
                }
            }

            let is_same = now.is_some_and(|it| Some(&it.id) == before.as_ref());
            let holds = match action {
                Action::Create => !is_same && now.is_some_and(|it| !it.foreign),
                Action::Update => now.is_some() && (is_same || before.is_none() || is_remade()),
                Action::Replace => now.is_some() && !is_same,
                Action::Share => now.is_some_and(|it| !it.marks.show_a_run()),
                // An update that cannot delete a full bucket leaves it, and passes.
                Action::Delete => {
                    !is_same
                        || was_refused
                        || was_reported(address)
                        || now.is_some_and(|it| it.has_data && foretold.is_a_revision)
                }
                Action::Unchanged
                | Action::Move
                | Action::Keep
                | Action::Spare
                | Action::Retain
                | Action::Blocked => is_same || before.is_none(),
                Action::Collides
                | Action::Resolve
                | Action::Report
                | Action::Purge
                | Action::Snapshot => true,
            };
            if !holds {
                return Err(format!(
                    "`{action}` was foretold for {address}, which was {before:?} and is {:?}",
                    now.map(|it| &it.id)
                ));
            }
        }
        let is_listed = |thing: &Thing| {
            foretold.actions.iter().any(|(_, _, id)| id.as_ref() == Some(&thing.id))
        };
        let is_foretold = |thing: &Thing| {
            std::iter::successors(Some(thing), |it| {
                world.known(it.cause.as_ref().or(it.worked_for.as_ref())?)
            })
            .any(is_listed)
        };
        let gone = foretold
            .owned
            .iter()
            .filter(|it| world.known(&it.id).is_some_and(|it| !world.is_living(it)));
        match { gone }.find(|it| {
            !is_foretold(it) && !is_up_to_a_command(it) && it.address.kind != kind::CHANGE_SET
        }) {
            Some(thing) => Err(format!("nothing foretold that {} would go", thing.address)),
            None => Ok(()),
        }
    }
}

impl Foretold {
    fn any(&self, actions: &[Action]) -> bool {
        self.actions.iter().any(|(action, ..)| actions.contains(action))
    }
}

/// No read shows beforehand that a service will fail a deletion.
fn has_refused_a_deletion(world: &World) -> bool {
    world.living().any(|it| it.stack.undeleted.is_some())
}

/// An untracked command puts its claim's nonce in the names of its things.
fn is_a_commands(world: &World, thing: &Thing) -> bool {
    let mut causes = std::iter::successors(Some(thing), |it| world.known(it.cause.as_ref()?));
    causes.any(|it| {
        it.is_a_tools || it.marks.show_a_run() && it.address.name.contains(&it.marks.claim)
    })
}
