//! The second part of each seed: the faults have stopped, and a person does as `status` says.
//!
//! The person only mends or waives what the status names and the model knows to need a person. So
//! the run does not close if the product is stuck on anything else, or does not say on what.

use std::time::Duration;

use quittance_ledger::{Address, Event, Operation, PlaceWaiver, RunState, evidence, fact, kind};
use quittance_planner::world::stack::MAY_ABANDON;
use quittance_planner::{Goal, resumption};
use quittance_replay::{Resource, State, Status};
use tokio::time::sleep;

use crate::world::stacks::CUSTOM;
use crate::world::{Thing, World, cluster};
use crate::writer::{Arrival, Simulation, Writer};

const MAX_COMMANDS: usize = 30;

impl Simulation {
    pub async fn follow_advice(&mut self, mut paused: Option<Writer>) -> Result<(), String> {
        self.world.get().faults = false;
        let calm = self.world.get().throttled_until;
        if paused.is_none() && self.world.get().rng.u8(..4) == 0 {
            self.revise_and_take_down().await?;
        }
        let mut fruitless = 0;
        for _ in 0..MAX_COMMANDS {
            let state = self.replay().state;
            let Some(next) = Status::of(&state, state.run_state(false)).next else { return Ok(()) };
            self.narrator.say(|| format!("next: {next}"));
            let (before, command) = next.split_once("quittance ").ok_or("`next` has no command")?;
            let words = Vec::from_iter(command.split('`').next().unwrap().split(' '));
            let takeover_skew = paused.as_ref().map(|_| self.draw_skew());
            let mut arrival = Arrival { takeover_skew, ..Arrival::default() };
            arrival.events.extend(abandonments(&state, &words));
            let gives_up = next.contains("or give up with") && self.world.get().cluster_is_lost;
            if !before.is_empty() && paused.is_none() {
                let moves_on = self.mend(&state, &next).await || gives_up;
                fruitless = if moves_on { 0 } else { fruitless + 1 };
            }
            // Once, the cause may have been a fault, or a secret that was not set.
            if fruitless > 1 + usize::from(calm > self.narrator.began) {
                return Err(format!("nothing that a person could do stands behind: {next}"));
            }
            let goal = match words[0] {
                _ if gives_up => Goal::Teardown,
                "resume" => resumption(&self.replay().state).ok_or("`resume` does nothing")?.1,
                "teardown" | "down" => Goal::Teardown,
                other => return Err(format!("`next` is to {other}")),
            };
            let is_plain = goal == Goal::Teardown && paused.is_none() && arrival.events.is_empty();
            let foretold = if is_plain { Some(self.foretell_teardown(None).await?) } else { None };
            let writer = self.start(goal, arrival).await;
            sleep(Duration::from_secs(1)).await;
            paused.take().inspect(|it| it.task.abort());
            match foretold {
                Some(foretold) => self.judge_teardown(writer, foretold).await?,
                None => _ = self.judge(writer).await?,
            }
            tokio::time::sleep_until(calm).await;
        }
        match self.replay().state.run_state(false) {
            RunState::Closed => Ok(()),
            state => Err(format!("after {MAX_COMMANDS} commands the run is still {state}")),
        }
    }

    /// Says whether there was anything to do.
    async fn mend(&mut self, state: &State, next: &str) -> bool {
        let (mut waivers, mut removed) = (Vec::new(), false);
        {
            let mut world = self.world.get();
            let deleted = state.resources.iter().filter(|it| {
                it.request.as_ref().is_some_and(|it| it.operation == Operation::Delete)
            });
            let unmasked = |it: &Resource| Address {
                name: self.unmasked(&it.address.name),
                ..it.address.clone()
            };
            world.cleared.extend(deleted.map(unmasked));
            if next.contains("--place main") && world.cluster_is_lost {
                self.narrator.note("a waived place");
                world.cluster_is_waived = true;
                waivers
                    .push(Event::PlaceWaived(PlaceWaiver::new(cluster(), "lost", "", "").into()));
            }
            world.find_users_of_dropped_things(state);
            waivers.extend(self.look_into_calls(&mut world));
            let unsettled = state.resources.iter().filter(|it| !it.standing.is_settled());
            for resource in
                Vec::from_iter(unsettled.filter(|it| it.reason.is_some() && waivers.is_empty()))
            {
                let name = self.unmasked(&resource.address.name);
                let reason = self.unmasked(resource.reason.as_deref().unwrap());
                let troubles = world.living().filter(|it| world.is_for_a_person(it));
                for thing in
                    Vec::from_iter(troubles.filter(|it| !it.spared || it.record.is_some()).cloned())
                {
                    let is_it =
                        thing.address.kind == resource.address.kind && thing.address.name == name;
                    let unreadable = [CUSTOM, kind::QUEUE_RECORD].contains(&&*thing.address.kind);
                    let blocked = reason.starts_with("held back");
                    let blocks_a_pruning = state.is_pruning()
                        && unreadable
                        && !blocked
                        && reason.contains(&thing.address.name);
                    if blocks_a_pruning
                        || is_it
                            && !blocked
                            && (unreadable || reason.contains("outlive") && world.rng.bool())
                    {
                        waivers.push(self.waive(&mut world, resource));
                        break;
                    } else if !unreadable && (is_it || reason.contains(&thing.address.name)) {
                        world.remove_by_hand(&thing);
                        removed = true;
                    }
                }
            }
        }
        let acted = removed || !waivers.is_empty();
        if !waivers.is_empty() {
            self.attest(waivers).await;
        }
        // What goes with the things that the person has deleted takes its time.
        sleep(Duration::from_secs(if acted { 45 } else { 0 })).await;
        acted
    }

    /// Returns the waiver, and lets the thing stay from now on.
    pub fn waive(&self, world: &mut World, resource: &Resource) -> Event {
        self.narrator.note("a waiver");
        let name = self.unmasked(&resource.address.name);
        world.drop_late_requests_for(&Address { name: name.clone(), ..resource.address.clone() });
        let is_it = |it: &Thing| match resource.address.kind == CUSTOM {
            true => it.address.name == name,
            false => resource.identity.as_ref() == Some(&it.id),
        };
        for thing in &mut world.things {
            thing.spared |= is_it(thing);
            // Whoever waives a record accepts what its worker may yet do.
            thing.shelters |= is_it(thing) && thing.record.is_some();
        }
        let containers = world.living().filter(|it| world.contents(it).iter().any(|it| it.spared));
        for id in Vec::from_iter(containers.map(|it| it.id.clone())) {
            world.with_id(&id).unwrap().shelters = true;
        }
        // The advice for a record is to look for its Jobs first.
        let jobs = world
            .living()
            .filter(|it| it.worked_for.is_some() && it.worked_for == resource.identity);
        for job in Vec::from_iter(jobs.cloned()) {
            world.remove_by_hand(&job);
        }
        let (reason, name, ticket) = ("it may stay".into(), "someone".into(), String::new());
        Event::Waived { resource: resource.id, reason, name, ticket, signature: None }
    }

    /// The person knows the secret, and can read a name that has its mask.
    fn unmasked(&self, text: &str) -> String {
        let mut parts = text.split(fact::MASK_START);
        let (start, secret) =
            (parts.next().unwrap().into(), self.scenario.secret.unwrap_or_default());
        parts.fold(start, |text, part| format!("{text}{secret}{}", part.split_once('>').unwrap().1))
    }
}

fn abandonments(state: &State, words: &[&str]) -> Vec<Event> {
    let names = words.windows(2).filter(|it| it[0] == "--abandon").map(|it| it[1]);
    let stacks = names.flat_map(|name| {
        state
            .resources
            .iter()
            .filter(move |it| it.address.name == name && !it.standing.is_settled())
    });
    stacks
        .map(|it| Event::Noted { resource: it.id, facts: evidence([MAY_ABANDON.set()]) })
        .collect()
}
