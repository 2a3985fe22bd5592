//! Stacks: claim, prepare a change set, check and record it, execute that ARN, wait.

use std::sync::Arc;

use quittance_ledger::{Answer, ChangeSet, Event, Evidence, Operation, StepId};
use quittance_replay::{Preparation, Resource, Standing, Step};

use super::looks::{Fresh, finding};
use super::progress::all;
use super::requests::{name_taken, sent_since};
use super::{Halt, Planner, Progress, Topic};
use crate::cloud::{
    ChangeSetPhase, ChangeSetView, Phase, Presence, Question, Request, Sighting, StackWork,
    Template, fact,
};

/// Every change set of a claim starts with this. It is the mark on a placeholder.
pub(super) fn change_set_prefix(nonce: &str) -> String {
    format!("quittance-{nonce}-")
}

/// One attempt's dealings with one stack.
#[derive(Clone, Copy)]
struct Deployment<'a> {
    step: &'a Step,
    stack: &'a Resource,
    work: &'a Arc<StackWork>,
}

impl<'a> Planner<'a> {
    pub(super) fn deploy_stacks(
        &mut self,
        step: &'a Step,
        stacks: &'a [Arc<StackWork>],
    ) -> Progress<Evidence> {
        let mut outputs = Evidence::new();
        let mut deployed = vec![false; stacks.len()];
        all(stacks.iter().enumerate().map(|(index, work)| {
            if work.after.iter().all(|earlier| deployed[*earlier]) {
                let named = |(name, value): (&String, &String)| {
                    (format!("{}{name}", work.output_prefix), value.clone())
                };
                outputs.extend(self.deploy(step, work)?.iter().map(named));
                deployed[index] = true;
            }
            Ok(())
        }))?;
        Ok(outputs)
    }

    fn deploy(&mut self, step: &'a Step, work: &'a Arc<StackWork>) -> Progress<&'a Evidence> {
        if let Template::Staged(object) = &work.template {
            let staged = self.claim(step, &object.address, &object.facts, Vec::new())?;
            self.create(step, staged, object)?;
        }
        let stack = self.claim(step, &work.address, &work.facts, Vec::new())?;
        let deployment = Deployment { step, stack, work };
        let current =
            |it: &&Preparation| it.change_set.step == step.id && it.prepared > step.started;
        match stack.preparations.iter().rfind(current) {
            Some(Preparation { outputs: Some(outputs), .. }) => Ok(outputs),
            Some(preparation) => self.execute(deployment, preparation),
            None => self.prepare(deployment),
        }
    }

    fn prepare<T>(&mut self, deployment: Deployment<'a>) -> Progress<T> {
        let Deployment { step, stack, work } = deployment;
        if let Some(other) = self.changed_by_another(deployment) {
            return Err(Halt::Waiting(format!(
                "step {} to finish with {}",
                other.spec.id, stack.address
            )));
        }
        let marks = self.marks(stack);
        let name = format!("{}{}-{}", change_set_prefix(&marks.claim), step.id.0, step.attempt);
        let turn = format!("{}/{}", step.spec.id, step.attempt);
        let our_turn = stack.fact(PREPARING) == Some(&turn);
        let sent = sent_since(stack, Operation::Prepare, step.started.seq).filter(|_| our_turn);
        let creates = stack.standing == Standing::Claimed
            || stack.claim.is_some() && stack.preparations.iter().all(|it| it.executed.is_none());
        let presence = match sent {
            None => self.presence(stack, self.current(stack))?,
            Some(sent) => {
                Self::not_refused(stack, step.started.seq)?;
                let id = sent.evidence.get("change_set").unwrap_or(&name);
                let (view, presence) = self.change_set(deployment, id)?;
                match (view, presence.sighting()) {
                    (_, Some(sighting))
                        if stack.identity.is_none() && self.is_ours(stack, sighting) =>
                    {
                        return self.bind(stack, sighting);
                    }
                    (Some(view), _) if stack.identity.is_some() => {
                        return self.accept(deployment, view, creates);
                    }
                    (_, Some(sighting))
                        if stack.identity.is_none() && !is_bare_placeholder(sighting) =>
                    {
                        return Err(Halt::Failed(name_taken(&stack.address)));
                    }
                    _ if view.is_some() || sent.answer == Some(Answer::Accepted) => {
                        return self.watch_change_set(
                            deployment,
                            id,
                            "its change set to become visible",
                        );
                    }
                    _ => presence,
                }
            }
        };
        match (presence.sighting(), &stack.identity) {
            (Some(_), None) if sent.is_none() => {
                return Err(Halt::Failed(name_taken(&stack.address)));
            }
            (Some(sighting), Some(_)) if !self.is_ours(stack, sighting) => {
                return Err(taken_over(stack));
            }
            (Some(sighting), Some(_)) if sighting.phase == Phase::Busy => {
                return self.watch(stack, format!("{}: {}", stack.address, sighting.note));
            }
            (None, Some(_)) => return Err(taken_over(stack)),
            _ => {}
        }
        self.note_settings(stack, work)?;
        self.note(stack, [(PREPARING, &turn)])?;
        self.send(stack, Request::Prepare { stack: work.clone(), name, creates, marks })
    }

    /// An update's settings count beside those that the stack was made with.
    fn note_settings(&mut self, stack: &Resource, work: &StackWork) -> Progress {
        all(work.facts.iter().map(|(name, value)| {
            let adds_up = [fact::SSM_PATHS, fact::USES, fact::ARTIFACT].contains(&name.as_str());
            let known = stack.fact(name).filter(|_| adds_up).unwrap_or_default();
            let fresh = value.lines().filter(|line| !known.lines().any(|it| it == *line));
            self.note(stack, [(name, &known.lines().chain(fresh).collect::<Vec<_>>().join("\n"))])
        }))
    }

    /// A running step that got to the stack first. Executing a change set deletes all others.
    fn changed_by_another(&self, Deployment { step, stack, .. }: Deployment) -> Option<&'a Step> {
        let turn = stack.fact(PREPARING).and_then(|turn| turn.split_once('/'));
        let holder = turn.and_then(|(name, _)| self.state.step_named(name));
        let holder = holder.or(stack.step.map(|maker: StepId| self.state.step(maker)))?;
        (holder.id != step.id && holder.is_running()).then_some(holder)
    }

    /// Records a change set that is ready to be judged.
    fn accept<T>(
        &mut self,
        deployment: Deployment<'a>,
        view: &ChangeSetView,
        creates: bool,
    ) -> Progress<T> {
        let Deployment { step, stack, work } = deployment;
        let address = &stack.address;
        if stack.identity.as_ref() != Some(&view.stack_arn) {
            return Err(taken_over(stack));
        }
        if let Some(import) = view.changes.iter().find(|change| change.action == "Import") {
            let imported = &import.logical_id;
            return Err(Halt::Failed(format!(
                "the change set of {address} imports {imported}, and a run adopts nothing"
            )));
        }
        match view.phase {
            ChangeSetPhase::Preparing => {
                self.watch_change_set(deployment, &view.arn, "its change set to be prepared")
            }
            ChangeSetPhase::Available | ChangeSetPhase::NoChanges => {
                let change_set = Box::new(ChangeSet {
                    step: step.id,
                    arn: view.arn.clone(),
                    stack_arn: view.stack_arn.clone(),
                    creates,
                    template_digest: work.template_digest.clone(),
                    changes: view.changes.clone(),
                });
                self.record_on(stack, Event::Prepared { resource: stack.id, change_set })
            }
            _ => Err(Halt::Failed(format!(
                "the change set of {address} cannot be used: {}",
                view.reason
            ))),
        }
    }

    fn execute<T>(&mut self, deployment: Deployment<'a>, preparation: &Preparation) -> Progress<T> {
        let Deployment { step, stack, .. } = deployment;
        let (address, arn) = (&stack.address, &preparation.change_set.arn);
        Self::not_refused(stack, preparation.prepared.seq)?;
        let (view, presence) = self.change_set(deployment, arn)?;
        let sighting = presence.sighting().filter(|sighting| self.is_ours(stack, sighting));
        let sighting = sighting.ok_or_else(|| taken_over(stack))?;
        let accepted = sent_since(stack, Operation::Execute, preparation.prepared.seq)
            .is_some_and(|it| it.accepted > 0);
        let stack_ran_it =
            sighting.stack().is_some_and(|it| it.last_change_set.as_ref() == Some(arn));
        let phase = view
            .as_ref()
            .map(|view| view.phase)
            .or(stack_ran_it.then_some(ChangeSetPhase::Executed));
        let under_way =
            matches!(sighting.phase, Phase::Busy | Phase::Deleting) || is_placeholder(sighting);
        match (phase, preparation.executed.is_some()) {
            (Some(ChangeSetPhase::NoChanges), _) if preparation.change_set.changes.is_empty() => {
                self.complete(step, stack, sighting)
            }
            (Some(ChangeSetPhase::Available), _) if self.state.awaits_approval(preparation) => {
                Err(Halt::Approval)
            }
            (Some(ChangeSetPhase::Available), _) if !accepted => {
                let token = format!(
                    "{}{}",
                    change_set_prefix(&self.marks(stack).claim),
                    preparation.prepared.seq
                );
                self.send(stack, Request::Execute { change_set: arn.clone(), token })
            }
            (Some(ChangeSetPhase::Available | ChangeSetPhase::Executing), true) => {
                self.watch_change_set(deployment, arn, &sighting.note.to_string())
            }
            (Some(ChangeSetPhase::Executed | ChangeSetPhase::ExecutionFailed), true)
                if under_way =>
            {
                self.watch_change_set(deployment, arn, &sighting.note.to_string())
            }
            (Some(ChangeSetPhase::Executed), true) if sighting.phase == Phase::Ready => {
                self.complete(step, stack, sighting)
            }
            (Some(ChangeSetPhase::Executed | ChangeSetPhase::ExecutionFailed), true) => {
                Err(Halt::Failed(format!(
                    "{address} is {}: {}",
                    sighting.note.code,
                    self.root_cause(stack)?
                )))
            }
            _ => Err(Halt::Failed(format!(
                "someone else deleted, executed or outdated the change set {arn}"
            ))),
        }
    }

    /// Members are recorded while the stack lives, so that each can be judged once it is gone.
    fn complete<T>(
        &mut self,
        step: &Step,
        stack: &'a Resource,
        sighting: &Sighting,
    ) -> Progress<T> {
        let settled = self.asked_at(&Topic::ChangeSet(stack.id, step.id));
        self.record_members(stack, Fresh::after(stack.touched).asked_from(settled.at))?;
        let outputs = sighting.stack().map(|detail| detail.outputs.clone()).unwrap_or_default();
        self.record_on(stack, Event::Applied { resource: stack.id, step: step.id, outputs })
    }

    /// The failure that started it, not the cascade. A failed look only loses the explanation.
    pub(super) fn root_cause(&mut self, stack: &Resource) -> Progress<String> {
        let question = |it: &Self| Question::Diagnosis(vec![it.target(stack)]);
        let look = match self.look(Topic::Cause(stack.id), Fresh::after(stack.touched), question) {
            Err(Halt::Blind(fault)) => return Ok(format!("its events cannot be read: {fault}")),
            look => look,
        };
        Ok(finding!(look, Diagnosis).to_string())
    }

    fn change_set(
        &mut self,
        deployment: Deployment,
        id: &str,
    ) -> Progress<&'a (Option<ChangeSetView>, Presence)> {
        let Deployment { step, stack, .. } = deployment;
        let question = |it: &Self| Question::ChangeSet { stack: it.target(stack), id: id.into() };
        let topic = Topic::ChangeSet(stack.id, step.id);
        // Binding changes nothing in the cloud, so the look that led to it still stands.
        let since = stack.request.as_ref().map_or(stack.touched, |request| request.sent);
        Ok(finding!(self.look(topic, Fresh::after(since), question), ChangeSet))
    }

    fn watch_change_set<T>(
        &mut self,
        Deployment { step, stack, .. }: Deployment,
        id: &str,
        what: &str,
    ) -> Progress<T> {
        let question = |it: &Self| Question::ChangeSet { stack: it.target(stack), id: id.into() };
        let reason = format!("{}: {what}", stack.address);
        self.poll(Topic::ChangeSet(stack.id, step.id), stack.touched.at, question, reason)
    }
}

/// The fact that names the step and attempt whose turn it is to change a stack.
const PREPARING: &str = "preparing";

pub(super) fn is_placeholder(sighting: &Sighting) -> bool {
    sighting.stack().is_some_and(|stack| stack.in_review.is_some())
}

/// It says nothing of whose it is, since a new change set can be invisible for a while.
pub(super) fn is_bare_placeholder(sighting: &Sighting) -> bool {
    sighting.stack().and_then(|stack| stack.in_review.as_ref()).is_some_and(Vec::is_empty)
}

fn taken_over(stack: &Resource) -> Halt {
    Halt::Failed(format!("someone else deleted {} or built in it", stack.address))
}
