//! A `stack` step: claim, prepare a change set, check and record it, execute that ARN, and wait.

use std::sync::Arc;

use quittance_ledger::fact::{self, List, Parsed};
use quittance_ledger::{Address, Answer, Change, ChangeSet, Event, Evidence, Operation};
use quittance_replay::{Preparation, Request as Sent, Resource, Standing, Step};

use super::approval::{self, Details, HIDDEN, detail, each};
use super::step_attempt::StepAttempt;
use super::{StepRules, reuse, stack_update};
use crate::context::requests::{self, not_refused, send, sent_since, target};
use crate::context::{Freshness, Halt, Planner, Progress, all};
use crate::keep_and_shared::keep;
use crate::kinds::stack;
use crate::ownership::{attachments, claims, is_ours, settling, stacks};
use crate::world::stack::{
    Detail, NOTIFIES, SSM_PATHS, is_bare_placeholder, is_placeholder, never_came_up,
};
use crate::world::{
    ChangeSetPhase, ChangeSetView, Creation, Phase, ReadChangeSet, Request, Sighting, StackWork,
    Template, members,
};

/// The attempt whose turn it is to change the stack.
const PREPARING: Parsed<StepAttempt> = Parsed::new("preparing");
/// The intent for the change set of a step that a later one had to wait for.
const TURN_AFTER: Parsed<u64> = Parsed::new("turn_after");
/// The lists that an update adds to. It replaces every other setting.
const CUMULATIVE: [List; 3] = [SSM_PATHS, fact::USES, fact::ARTIFACT];

impl StepRules for Arc<StackWork> {
    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
        let outputs = deploy(p, step, self)?;
        keep::require_members(p, step, std::slice::from_ref(self)).map(|()| outputs)
    }

    fn details(&self) -> Details {
        let mut parameters = self.parameters.clone();
        let hidden = parameters.iter_mut().filter(|(name, _)| self.no_echo.contains(name));
        hidden.for_each(|(_, value)| *value = HIDDEN.into());
        let Address { name, place, .. } = &self.address;
        let mut details = vec![detail("stack", format!("{name} in {place}"))];
        details.extend([each("parameter", &parameters), each("tag", &self.tags)].concat());
        details.extend(self.capabilities.iter().map(|it| detail("capability", it)));
        details.extend(self.execution_role.iter().map(|it| detail("role", it)));
        details.extend(self.policy.iter().map(|it| detail("stack policy", it)));
        details
    }
}

/// Takes one stack a move further, and returns its outputs once it is deployed.
pub(super) fn deploy<'a>(
    p: &mut Planner<'a>,
    step: &'a Step,
    work: &'a Arc<StackWork>,
) -> Progress<Evidence> {
    if let Template::Staged(Creation { address, body, facts }) = &work.template {
        let staged = claims::claim(p, step, address, facts)?;
        claims::create(p, step, staged, body)?;
    }
    reuse::finish_replacing(p, step, &work.address)?;
    let stack = claims::claim(p, step, &work.address, &work.facts)?;
    let deployment = Deployment { step, stack, work };
    let current = |it: &&Preparation| it.change_set.step == step.id && it.prepared > step.started;
    match stack.preparations.iter().rfind(current) {
        Some(Preparation { outputs: Some(outputs), .. }) => {
            stack_update::set_policy(p, step, stack, work)?;
            let prefix = &work.output_prefix;
            Ok(outputs.iter().map(|(name, it)| (format!("{prefix}{name}"), it.clone())).collect())
        }
        Some(preparation) => deployment.execute(p, preparation),
        None => deployment.prepare(p),
    }
}

/// One attempt's deployment of one stack.
#[derive(Clone, Copy)]
struct Deployment<'a> {
    step: &'a Step,
    stack: &'a Resource,
    work: &'a Arc<StackWork>,
}

/// How a deployment stands while its change set is not yet on record.
enum Preparing<'a> {
    /// Our request has made a placeholder, which is not bound yet.
    PlaceholderMade(&'a Sighting),
    Visible(&'a ChangeSetView),
    /// Our request has been accepted, and its change set does not show yet.
    Invisible,
    StackBusy(&'a Sighting),
    NameTaken,
    TakenOver,
    /// Nothing has come of any request so far, and nothing is in the way of one.
    Due,
}

impl<'a> Deployment<'a> {
    fn prepare<T>(self, p: &mut Planner<'a>) -> Progress<T> {
        let Self { step, stack, work } = self;
        self.await_turn(p)?;
        let name = stack::token(p, stack, format_args!("{}-{}", step.id.0, step.attempt));
        let our_turn = PREPARING.of(stack) == Some(StepAttempt::latest(step));
        if !our_turn && stack.standing == Standing::Owned && reuse::applies(p.state) {
            self.make_usable(p)?;
        }
        let since = step.started.seq.max(TURN_AFTER.of(stack).unwrap_or_default());
        let sent = sent_since(stack, Operation::Prepare, since).filter(|_| our_turn);
        let id = sent.and_then(|it| fact::CHANGE_SET.of(&it.evidence)).unwrap_or(&name);
        let creates = stack.standing == Standing::Claimed
            || stack.claim.is_some() && stack.preparations.iter().all(|it| it.executed.is_none());
        match self.preparing(p, sent, id)? {
            Preparing::PlaceholderMade(sighting) => claims::bind(p, stack, sighting),
            Preparing::Visible(view) => self.record(p, view, creates),
            Preparing::Invisible => self.watch(p, id, "its change set to become visible"),
            Preparing::StackBusy(sighting) => self.await_rest(p, sighting),
            Preparing::NameTaken => Err(claims::name_taken(p, stack)),
            Preparing::TakenOver => Err(self.taken_over()),
            Preparing::Due => {
                self.note_settings(p)?;
                if !our_turn {
                    let waited = sent_since(stack, Operation::Prepare, step.started.seq);
                    let turn = [PREPARING.is(StepAttempt::latest(step))].into_iter();
                    p.note(stack, turn.chain(waited.map(|it| TURN_AFTER.is(it.sent.seq))))?;
                }
                let marks = requests::marks(p, stack);
                send(p, stack, Request::Prepare { stack: work.clone(), name, creates, marks })
            }
        }
    }

    fn preparing(
        self,
        p: &mut Planner<'a>,
        sent: Option<&Sent>,
        id: &str,
    ) -> Progress<Preparing<'a>> {
        let stack = self.stack;
        let (view, sighting) = match sent {
            None => (None, p.presence(stack, p.current(stack))?.sighting()),
            Some(_) => not_refused(stack, self.step.started.seq).and_then(|()| self.read(p, id))?,
        };
        let accepted = sent.is_some_and(|it| it.answer == Some(Answer::Accepted));
        if stack.identity.is_none() {
            return Ok(match sighting {
                Some(_) if sent.is_none() => Preparing::NameTaken,
                Some(it) if is_ours(p, stack, it) => Preparing::PlaceholderMade(it),
                Some(it) if !is_bare_placeholder(it) => Preparing::NameTaken,
                _ if accepted || view.is_some() => Preparing::Invisible,
                _ => Preparing::Due,
            });
        }
        Ok(match (view, sighting.filter(|it| is_ours(p, stack, it))) {
            (Some(view), _) => Preparing::Visible(view),
            _ if accepted => Preparing::Invisible,
            (_, None) => Preparing::TakenOver,
            (_, Some(it)) if it.phase == Phase::Busy => Preparing::StackBusy(it),
            _ => Preparing::Due,
        })
    }

    /// An earlier attempt may have left a creation or a rollback that has failed, and a pruning a
    /// deletion.
    fn make_usable(self, p: &mut Planner<'a>) -> Progress {
        let Self { step, stack, work } = self;
        let sighting = reuse::look(p, step, stack)?;
        match sighting.detail::<Detail>().is_some_and(|it| it.creation_failed) {
            true if never_came_up(stack) => reuse::replace(p, step, stack),
            _ if sighting.phase == Phase::DeleteFailed => Err(stack_update::half_deleted(stack)),
            _ if sighting.detail::<Detail>().is_some_and(|it| it.rollback_failed) => {
                stack_update::continue_rollback(p, step, stack)
            }
            // Whatever it is doing may end in one of those states.
            _ if sighting.phase == Phase::Busy => self.await_rest(p, sighting),
            _ => stack_update::refuse_dropped_role(p, step, stack, work),
        }
    }

    fn await_rest<T>(self, p: &mut Planner<'a>, sighting: &Sighting) -> Progress<T> {
        let Self { step, stack, .. } = self;
        // An update that an earlier attempt gave up on can hang for hours.
        let given_up = |last: &Preparation| {
            let by = p.state.step(last.change_set.step);
            (by.id == step.id || !by.is_running())
                && last.executed.is_some()
                && last.outputs.is_none()
        };
        if stack.preparations.last().is_some_and(given_up) {
            stack::cancel_update(p, stack, sighting, step.started.seq)?;
        }
        p.watch(stack, format!("{}: {}", stack.address, sighting.note))
    }

    /// Executing a change set deletes all others, so a running step that came first is waited for.
    fn await_turn(self, p: &Planner) -> Progress {
        let latest = PREPARING.of(self.stack).and_then(|it| p.state.step_named(&it.step));
        match latest.or(self.stack.step.map(|maker| p.state.step(maker))) {
            Some(other) if other.id != self.step.id && other.is_running() => {
                let (other, address) = (&other.spec.id, &self.stack.address);
                Err(Halt::Waiting(format!("step {other} to finish with {address}")))
            }
            _ => Ok(()),
        }
    }

    fn note_settings(self, p: &mut Planner) -> Progress {
        p.note(self.stack, p.state.environment.as_ref().map(|_| self.work.settings()))?;
        p.note(self.stack, (!self.work.notification_arns.is_empty()).then(|| NOTIFIES.set()))?;
        all(self.work.facts.iter().map(|(name, value)| {
            let setting = match CUMULATIVE.into_iter().find(|list| list.name == name) {
                Some(list) => {
                    let known = list.of(self.stack);
                    let is_new = |name: &&str| known.clone().all(|it| it != *name);
                    list.is(known.clone().chain(list.of(&self.work.facts).filter(is_new)))
                }
                None => (name.clone(), value.clone()),
            };
            p.note(self.stack, [setting])
        }))
    }

    /// Records the change set once it is ready to be judged.
    fn record<T>(self, p: &mut Planner, view: &ChangeSetView, creates: bool) -> Progress<T> {
        let (stack, address) = (self.stack, &self.stack.address);
        if stack.identity.as_ref() != Some(&view.stack_arn) {
            return Err(self.taken_over());
        }
        if let Some(Change { logical_id, .. }) =
            view.changes.iter().find(|it| it.action == "Import")
        {
            return Err(Halt::Failed(format!(
                "the change set of {address} imports {logical_id}, and a run adopts nothing"
            )));
        }
        match view.phase {
            ChangeSetPhase::Preparing => self.watch(p, &view.arn, "its change set to be prepared"),
            ChangeSetPhase::Available | ChangeSetPhase::NoChanges => {
                let change_set = Box::new(ChangeSet {
                    step: self.step.id,
                    arn: view.arn.clone(),
                    stack_arn: view.stack_arn.clone(),
                    creates,
                    template_digest: self.work.template_digest.clone(),
                    changes: view.changes.clone(),
                });
                p.record_on(stack, Event::Prepared { resource: stack.id, change_set })
            }
            _ => {
                let reason = &view.reason;
                Err(Halt::Failed(format!("the change set of {address} cannot be used: {reason}")))
            }
        }
    }

    fn execute<T>(self, p: &mut Planner<'a>, preparation: &Preparation) -> Progress<T> {
        use ChangeSetPhase::{Available, Executed, Executing, ExecutionFailed, NoChanges};

        let (stack, arn, prepared) =
            (self.stack, &preparation.change_set.arn, preparation.prepared);
        not_refused(stack, prepared.seq)?;
        let (view, sighting) = self.read(p, arn)?;
        let sighting =
            sighting.filter(|it| is_ours(p, stack, it)).ok_or_else(|| self.taken_over())?;
        let accepted =
            sent_since(stack, Operation::Execute, prepared.seq).is_some_and(|it| it.accepted > 0);
        let last_executed = sighting.detail::<Detail>().and_then(|it| it.last_change_set.as_ref());
        let under_way =
            matches!(sighting.phase, Phase::Busy | Phase::Deleting) || is_placeholder(sighting);
        let interfered = || {
            Halt::Failed(format!("someone else deleted, executed or outdated the change set {arn}"))
        };
        match view.map(|it| it.phase).or((last_executed == Some(arn)).then_some(Executed)) {
            Some(NoChanges) if preparation.change_set.changes.is_empty() => {
                self.complete(p, sighting)
            }
            Some(Available) if p.state.awaits_approval(preparation) => {
                approval::before_executing(p, preparation, self.work)
            }
            Some(Available) if !accepted => {
                let outside = view.map_or(&[][..], |it| &it.attachments);
                attachments::require_leave(
                    p,
                    self.step,
                    stack,
                    outside,
                    Freshness::after(prepared),
                )?;
                if let Some(view) =
                    view.filter(|_| !preparation.change_set.creates || !is_placeholder(sighting))
                {
                    self.clear_for_update(p, preparation, view)?;
                }
                let token = stack::token(p, stack, prepared.seq);
                send(p, stack, Request::Execute { change_set: arn.clone(), token })
            }
            _ if preparation.executed.is_none() => Err(interfered()),
            Some(Available | Executing) => self.watch(p, arn, &sighting.note.to_string()),
            Some(Executed | ExecutionFailed) if under_way => {
                self.watch(p, arn, &sighting.note.to_string())
            }
            Some(Executed) if sighting.phase == Phase::Ready => self.complete(p, sighting),
            Some(Executed | ExecutionFailed) => {
                let cause = stack::root_cause(p, stack)?;
                Err(Halt::Failed(format!("{} is {}: {cause}", stack.address, sighting.note.code)))
            }
            _ => Err(interfered()),
        }
    }

    fn clear_for_update(
        self,
        p: &mut Planner<'a>,
        preparation: &Preparation,
        view: &ChangeSetView,
    ) -> Progress {
        let Self { step, stack, work } = self;
        let (changes, fresh) = (&preparation.change_set.changes, p.recent(preparation.prepared));
        stack_update::spare_strangers_from_update(p, stack, changes, fresh)?;
        let ChangeSetView { changes, policy_actions, unexplained, .. } = view;
        stack_update::refuse_losses(
            p,
            stack,
            stack_update::Changes { changes, policy_actions, unexplained },
        )?;
        stack_update::remove_dropped_importers(p, step, stack, work)?;
        stack_update::set_policy(p, step, stack, work)
    }

    /// Members are recorded while the stack lives, so that each can be judged once it is gone.
    fn complete<T>(self, p: &mut Planner<'a>, sighting: &Sighting) -> Progress<T> {
        let Self { step, stack, .. } = self;
        let settled = p.asked_at::<ReadChangeSet>(&(stack.id, step.id));
        let fresh = Freshness::after(stack.touched).asked_from(settled.at);
        stacks::record_members(p, stack, fresh)?;
        if p.state.revision() > 1 {
            self.record_comings_and_goings(p, fresh)?;
        }
        let outputs = sighting.detail::<Detail>().map(|it| it.outputs.clone()).unwrap_or_default();
        p.record_on(stack, Event::Applied { resource: stack.id, step: step.id, outputs })
    }

    /// An environment lives long, so its status follows the members that updates remove.
    fn record_comings_and_goings(self, p: &mut Planner<'a>, fresh: Freshness) -> Progress {
        let (state, Self { step, stack, .. }) = (p.state, self);
        let seen = p.relatives(stack, fresh)?.iter().map(|it| &it.sighting);
        let back = seen
            .filter(members::is_identified)
            .filter_map(|it| state.known(&it.address, &it.identity));
        let back = back.filter(|member| {
            member.parent() == Some(stack.id)
                && member.standing == Standing::Absent
                && member.settled < Some(step.started)
        });
        all(back.map(|member| settling::reappeared(p, member)))?;
        let changes = stack.preparations.last().into_iter().flat_map(|it| &it.change_set.changes);
        let losses = changes.filter(|change| {
            change.action == "Remove" || matches!(&*change.replacement, "True" | "Conditional")
        });
        let touched = |member: &&Resource| {
            member.recorded < step.started
                && losses.clone().any(|it| Some(&*it.logical_id) == fact::LOGICAL_ID.of(member))
        };
        reuse::record_departures(p, members::of(state, stack).filter(touched), fresh)
    }

    fn read(
        self,
        p: &mut Planner<'a>,
        id: &str,
    ) -> Progress<(Option<&'a ChangeSetView>, Option<&'a Sighting>)> {
        let Self { step, stack, .. } = self;
        // Binding changes nothing in the cloud, so the answer that led to it still stands.
        let since = stack.request.as_ref().map_or(stack.touched, |request| request.sent);
        let query = |p: &Planner| ReadChangeSet { stack: target(p, stack), id: id.into() };
        let (view, presence) = p.observe((stack.id, step.id), Freshness::after(since), query)?;
        Ok((view.as_ref(), presence.sighting()))
    }

    fn watch<T>(self, p: &mut Planner, id: &str, what: &str) -> Progress<T> {
        let Self { step, stack, .. } = self;
        let query = |p: &Planner| ReadChangeSet { stack: target(p, stack), id: id.into() };
        p.poll((stack.id, step.id), stack.touched.at, query, format!("{}: {what}", stack.address))
    }

    fn taken_over(self) -> Halt {
        Halt::Failed(format!("someone else deleted {} or built in it", self.stack.address))
    }
}
