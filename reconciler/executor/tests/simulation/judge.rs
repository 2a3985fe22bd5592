//! The guarantees that concern a whole writer, each judged by the model's own truth.

use std::time::Duration;

use quittance_ledger::{Address, Operation, Outcome, RunState, StepId, kind};
use quittance_planner::Goal;
use quittance_replay::State;
use tokio::time::{sleep, timeout};

use crate::cloud::Bounds;
use crate::scenario::{Files, Step};
use crate::world::{REQUEST_TIMEOUT, SETTLE};
use crate::writer::{Simulation, Writer};

/// Longer than all the timeouts of a scenario together.
const BOUND: Duration = Duration::from_secs(4 * 3600);

fn needs(files: &Files, step: usize, other: usize) -> bool {
    let mut direct = files[step].spec.needs.iter().map(|it| it.0 as usize);
    direct.any(|it| it == other || needs(files, it, other))
}

/// Returns the position of the first step that names the address, which is the one that makes it.
fn maker(files: &Files, address: &Address) -> Option<usize> {
    files.iter().position(|step| [step.names(), step.declares()].concat().contains(address))
}

impl Simulation {
    /// A proof changes nothing. Outside an environment, where things move between steps, a partial
    /// teardown keeps to its steps, and nothing goes before what needs it.
    pub fn bounds(&self, goal: Goal, state: &State) -> Bounds {
        let files = Some(self.files().clone()).filter(|_| !self.scenario.is_environment);
        let only = match goal {
            Goal::TeardownStep(StepId(step)) if state.teardown.is_none() => Some(step as usize),
            _ => None,
        };
        Box::new(move |world, address, operation| {
            if goal == Goal::Prove {
                return Some(format!("a proof asked to {operation} {address}"));
            }
            let files = files.as_ref().filter(|_| operation == Operation::Delete)?;
            let step = maker(files, address)?;
            if only.is_some_and(|only| step != only && !needs(files, step, only)) {
                return Some(format!("a partial teardown reached {address}"));
            }
            let mut ours = world.leftovers().filter(|it| !it.foreign);
            let user =
                ours.find(|it| maker(files, &it.address).is_some_and(|it| needs(files, it, step)))?;
            Some(format!("{address} was deleted before {}, which needs it", user.address))
        })
    }

    /// Waits for the writer's stop, which the model must then bear out.
    pub async fn judge(&self, writer: Writer) -> Result<State, String> {
        let ended = timeout(BOUND, writer.task).await.map_err(|_| "a wait has no bound")?;
        let state = ended.map_err(|it| it.to_string())?.map_err(|it| it.to_string())?;
        match state.run_state(false) {
            RunState::Closed => self.judge_clean().await?,
            RunState::Held => {
                self.world.get().was_in_use = true;
                if !self.was_damaged {
                    self.judge_held(&state)?;
                }
            }
            _ => {}
        }
        Ok(state)
    }

    async fn judge_clean(&self) -> Result<(), String> {
        for pause in [Duration::ZERO, REQUEST_TIMEOUT + SETTLE] {
            sleep(pause).await;
            if let Some(thing) = self.world.get().leftovers().next() {
                return Err(format!(
                    "`clean` was said while {} remains or is on its way",
                    thing.address
                ));
            }
        }
        Ok(())
    }

    /// A run that has passed and is held has all that its files declare, and of what they dropped only data.
    fn judge_held(&self, state: &State) -> Result<(), String> {
        let is_pruned = state.revisions.len() < 2
            || state.revisions.iter().next_back().is_some_and(|it| it.pruned.is_some());
        if state.outcome() != Some(Outcome::Passed) || state.teardown.is_some() || !is_pruned {
            return Ok(());
        }
        let world = self.world.get();
        let wanted = Vec::from_iter(self.files().iter().flat_map(Step::declares));
        let ever = self.revisions.iter().flatten().flat_map(Step::declares);
        for address in
            ever.filter(|it| !world.meddled.contains(it) && it.kind != kind::QUEUE_RECORD)
        {
            match (wanted.contains(&address), world.at(&address)) {
                (true, there) if there.is_none_or(|it| it.gone.is_some()) => {
                    return Err(format!("the run has passed, and lacks {address}"));
                }
                (false, Some(thing)) if !thing.spared && !world.guards_data(thing) => {
                    return Err(format!("the pruning has ended, and left {address}"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A process that lacks the secret cannot mask the names that it is first to find.
    pub fn judge_secrecy(&self) -> Result<(), String> {
        let journal = String::from_utf8_lossy(&self.disk.0.lock().unwrap().bytes).into_owned();
        match self.scenario.secret.filter(|it| !self.lacked_the_secret && journal.contains(it)) {
            Some(secret) => Err(format!("the journal holds the secret {secret}")),
            None => Ok(()),
        }
    }
}
