//! Steps that hand a mark to someone else: commands, and the steps of a workflow engine.

use std::sync::Arc;

use quittance_ledger::{Address, Answer, Evidence, Origin, Outcome, Place, Time, evidence, kind};
use quittance_replay::{Resource, Standing, Step};

use super::looks::{Fresh, finding};
use super::progress::{all, at_rest};
use super::{Halt, Planner, Progress, Stop, Topic};
use crate::cloud::{CommandWork, Marks, Question, Request, Sighting, Work, fact};

/// The holder of an open claim ended by itself, so none of its requests is still on its way.
const ENDED: &str = "holder_ended";
/// With a region and a kind: the names that were there before an open claim.
pub(super) const BEFORE: &str = "before";

fn attempt_name(step: &Step) -> String {
    format!("{}#{}", step.spec.id, step.attempt)
}

impl<'a> Planner<'a> {
    pub(super) fn run_command(&mut self, step: &'a Step) -> Progress<Evidence> {
        let claim = self.open_claim(step)?;
        let marks = self.marks(claim);
        let Work::Command(command) = self.work(step, marks.clone())? else {
            return Err(Halt::Failed("the step is not what the run opened with".into()));
        };
        let (processes, ran) = self.run_processes(step, command, marks)?;
        if !ran.contains_key(fact::CUT_SHORT) {
            self.note(claim, [(ENDED, "true")])?;
        }
        // Teardown sweeps again, so a failure here need not hold up the steps.
        at_rest(self.sweep(Fresh::after(processes.settled.unwrap_or_default())))?;
        if let Some(failure) = ran.get(fact::FAILURE) {
            return Err(Halt::Failed(failure.clone()));
        }
        let under = |prefix| {
            evidence(
                ran.iter().filter_map(|(name, value)| Some((name.strip_prefix(prefix)?, value))),
            )
        };
        self.pin_inputs(step, under(fact::PRODUCED))?;
        Ok(under(fact::OUTPUT))
    }

    /// Lets the CDK CLI upload assets, which stay in the bootstrap bucket and repository.
    pub(super) fn publish(
        &mut self,
        step: &'a Step,
        command: &Arc<CommandWork>,
        assets: &[Address],
    ) -> Progress {
        all(assets.iter().map(|address| match self.state.known(address, &address.name) {
            Some(asset) => self.remove(asset),
            None => {
                let why = "a published CDK asset, shared by content with other deployments";
                let asset = Sighting::new(address.clone(), &address.name, None)
                    .with_fact(fact::EXCEPTION, why);
                self.found(Origin::Sighted { step: Some(step.id) }, &asset)
            }
        }))?;
        let marks = Marks { run: self.state.opening.uid.clone(), claim: String::new() };
        let (_, ran) = self.run_processes(step, command, marks)?;
        ran.get(fact::FAILURE)
            .map_or(Ok(()), |why| Err(Halt::Failed(format!("publishing assets: {why}"))))
    }

    /// Runs the command once in this attempt, and proves its processes gone.
    fn run_processes(
        &mut self,
        step: &'a Step,
        command: &Arc<CommandWork>,
        marks: Marks,
    ) -> Progress<(&'a Resource, &'a Evidence)> {
        let started = |it: &&Resource| {
            it.is(kind::PROCESSES) && it.attempt == step.attempt && it.request.is_some()
        };
        let started = self.state.resources_of(step).find(started);
        if started.is_none_or(|processes| self.busy.contains(&processes.id)) {
            self.plan.waits.insert(step.spec.id.clone(), format!("{} to end", command.argv[0]));
        }
        let Some(processes) = started else {
            let host =
                self.state.actor.as_ref().map(|actor| actor.host.clone()).unwrap_or_default();
            let address = Address::new(kind::PROCESSES, &Place::Host(host), attempt_name(step));
            let processes = self.claim(step, &address, &Evidence::new(), Vec::new())?;
            if processes.standing == Standing::Claimed {
                return self
                    .bind(processes, &Sighting::new(address, self.marks(processes).claim, None));
            }
            let log_name = format!("{}-{}-{}", self.state.opening.run, step.spec.id, step.attempt);
            return self
                .send(processes, Request::Run { command: command.clone(), marks, log_name });
        };
        self.idle(processes)?;
        let ran = &processes.facts;
        match processes.request.as_ref().and_then(|request| request.answer.as_ref()) {
            Some(Answer::Refused(cause)) if ran.is_empty() => Err(Halt::Failed(cause.clone())),
            _ if ran.is_empty() || ran.get(fact::CUT_SHORT).is_some_and(|by| by == "signal") => {
                self.finish(step, Outcome::Aborted, "it was interrupted".into(), Evidence::new())
            }
            _ => {
                self.limit = processes.touched.at.max(self.state.attached.at) + step.spec.timeout;
                self.remove(processes).map(|()| (processes, ran))
            }
        }
    }

    pub(super) fn open_claim(&mut self, step: &'a Step) -> Progress<&'a Resource> {
        let address = Address::new(kind::OPEN_CLAIM, &Place::Ledger, attempt_name(step));
        self.claim_openly(step, &address, Evidence::new())
    }

    /// Claims `address` with a mark that others may use, from now by each server's own clock.
    pub(super) fn claim_openly(
        &mut self,
        step: &'a Step,
        address: &Address,
        mut facts: Evidence,
    ) -> Progress<&'a Resource> {
        let mut open_since = Vec::new();
        if self.state.at(address).all(|resource| resource.standing.is_settled()) {
            all(self.state.places().into_iter().map(|place| {
                let question =
                    |_: &Self| Question::Contact { place: place.clone(), with_names: true };
                let contact = finding!(
                    self.look(Topic::Contact(place.clone()), Fresh::after(step.started), question),
                    Contact
                );
                let before = |(kind, names): (&String, &String)| {
                    (format!("{BEFORE}/{place}/{kind}"), names.clone())
                };
                facts.extend(contact.undated.iter().map(before));
                open_since.push((place, contact.time));
                Ok(())
            }))?;
        }
        self.claim(step, address, &facts, open_since)
    }

    /// Binds what carries the claim's mark, once nothing more can arrive, and releases the claim.
    pub(super) fn close_open_claim(&mut self, claim: &'a Resource) -> Progress {
        let step = claim.step.map(|step| self.state.step(step));
        let Some(step) = step.filter(|step| !step.is_running()) else {
            return Err(Halt::Stuck { what: "its step has not finished".into(), remains: false });
        };
        let processes = self.state.resources_of(step).filter(|it| it.is(kind::PROCESSES));
        let ends =
            processes.filter_map(|it| it.settled).chain(step.finish.as_ref().map(|it| it.stamp));
        let ended = ends.max().unwrap_or_default();
        let quiet = match claim.fact(ENDED) {
            Some(_) => Time::default(),
            None => ended.at + self.state.opening.policy.settle,
        };
        self.pause_until(quiet)?;
        let teardown = self.state.teardown.map(|(_, stamp)| stamp).unwrap_or_default();
        self.sweep(Fresh::after(ended.max(teardown)).asked_from(quiet))?;
        self.release(claim, "all that carries its mark is accounted for")
    }

    pub(super) fn start_external(&mut self, step: &'a Step) -> Progress<Stop> {
        let started_here = step.started > self.state.attached;
        let progress = match (step.is_running(), started_here) {
            (true, true) => self.open_claim(step).map(drop),
            (true, false) => self.finish(
                step,
                Outcome::Aborted,
                "the engine claimed it again".into(),
                Evidence::new(),
            ),
            // The fence has failed.
            _ if step.finish.as_ref().is_some_and(|it| {
                it.outcome == Outcome::Failed && it.stamp > self.state.attached
            }) =>
            {
                Ok(())
            }
            _ => self.start(step),
        };
        self.hold_after(progress)
    }

    pub(super) fn finish_external(&mut self, step: &'a Step, outcome: Outcome) -> Progress<Stop> {
        if !step.is_running() {
            return Ok(Stop::HELD);
        }
        let progress = self.open_claim(step).and_then(|claim| {
            self.note(claim, [(ENDED, "true")])?;
            at_rest(self.sweep(Fresh::after(self.state.attached)))?;
            let reason = if outcome == Outcome::Passed { "" } else { "the engine said so" };
            self.finish(step, outcome, reason.into(), Evidence::new())
        });
        self.hold_after(progress)
    }

    fn hold_after(&mut self, progress: Progress) -> Progress<Stop> {
        match progress {
            Ok(()) => Ok(Stop::HELD),
            Err(Halt::Blind(fault)) => self.stop_blind(&fault.to_string()),
            Err(halt) => Err(halt),
        }
    }
}
