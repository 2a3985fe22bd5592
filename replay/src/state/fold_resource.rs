//! The transitions that concern one resource: the rules of ownership.

use quittance_ledger::{
    Address, Answer, ChangeSet, Event, Evidence, Operation, Origin, Place, Purpose, ResourceId,
    Statement, StepId, Tie, Time, fact, kind,
};

use super::fold::{Checked, require};
use super::{
    Act, Claim, Impossible, Preparation, Problem, Request, Resource, Stamp, Standing, State, Step,
    Waiver,
};

impl State {
    #[inline(always)]
    pub(super) fn apply_to_resource(&mut self, event: Event, stamp: Stamp) -> Checked {
        match event {
            Event::Claimed { step, address, nonce, open_since, facts } => {
                let attempt = self.admit_claim(step, &address)?;
                let resource = self.add(Some(step), attempt, address, facts, stamp)?;
                resource.claim = Some(Claim { nonce, open_since });
                let call = resource.is_a_call().then_some(resource.id);
                self.open_calls.extend(call);
                self.note_change(stamp);
            }
            Event::Found { origin, address, identity, created, facts } => {
                require(self.known(&address, &identity).is_none(), "a resource is found twice")?;
                let (step, attempt) = self.check_origin(origin, &address.place, created)?;
                let left_by_pruning = self.is_pruning() && matches!(origin, Origin::Sighted { .. });
                let approved = match origin {
                    Origin::Created { call } => self.resource(call).approved,
                    _ => None,
                };
                let resource = self.add(step, attempt, address, facts, stamp)?;
                resource.approved = approved.map(|act| Act { resource: resource.id, ..act });
                resource.dropped = left_by_pruning;
                (resource.origin, resource.identity) = (Some(origin), Some(identity));
                (resource.created, resource.standing) = (created, Standing::Residue);
                if !matches!(origin, Origin::Sighted { .. }) {
                    resource.standing = Standing::Owned;
                    if let (id, Some(parent)) = (resource.id, resource.parent()) {
                        self.resource_mut(parent)?.children.push(id);
                    }
                    self.note_change(stamp);
                }
            }
            Event::Intended { resource, operation, deadline, evidence } => {
                self.admit_intent(resource, operation, &evidence, stamp)?;
                self.note_act(resource, operation, &evidence, stamp);
                self.intend(resource, operation, &evidence, deadline, stamp)?;
            }
            Event::Answered { resource, operation, answer, evidence } => {
                let had_no_effect = matches!(answer, Answer::Refused(_) | Answer::Deferred(_));
                self.resource_mut(resource)?.answer(operation, answer, evidence, stamp)?;
                if had_no_effect {
                    self.retract_act(resource);
                }
                self.note_change(stamp);
            }
            Event::Bound { resource, identity, created, facts } => {
                self.resource_mut(resource)?.bind(identity, created, facts, stamp)?;
                self.resource_mut(resource)?.bound = stamp;
                self.note_change(stamp);
            }
            Event::Noted { resource, facts } => self.resource_mut(resource)?.facts.extend(facts),
            Event::Prepared { resource, change_set } => {
                self.prepare(resource, *change_set, stamp)?
            }
            Event::Approved { change_set, name, ticket, signature } => {
                self.approve(&change_set, name, ticket, signature, stamp)?;
            }
            Event::Applied { resource, step, outputs } => {
                self.running_step(step)?;
                self.resource_mut(resource)?.complete_change(step, outputs, stamp)?;
            }
            Event::Reappeared { resource } => {
                self.resource_mut(resource)?.reappear(stamp)?;
                self.note_change(stamp);
            }
            Event::Unresolved { resource, remains, reason } => {
                // A proof finds a spared resource still there, which decides nothing about it.
                let is_a_proof = self.actor.as_ref().is_some_and(|it| it.purpose == Purpose::Prove);
                let resource = self.resource_mut(resource)?;
                require(!resource.standing.is_settled(), "a settled resource is unresolved")?;
                resource.problem = Some(Problem { remains, seq: stamp.seq });
                if !(is_a_proof && resource.spared) {
                    (resource.spared, resource.reason) = (false, Some(reason));
                }
            }
            Event::Spared { resource, reason } => self.spare(resource, reason, stamp)?,
            Event::Discarded { patterns } => self.discard(patterns, stamp.at),
            other => self.apply_settlement(other, stamp)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn apply_settlement(&mut self, event: Event, stamp: Stamp) -> Checked {
        match event {
            Event::Released { resource, reason } => {
                let settle = self.opening.policy.settle;
                let released = self.resource_mut(resource)?;
                let allowed = match released.standing {
                    Standing::Claimed => {
                        released.unanswered == 0 || stamp.at >= released.deadline + settle
                    }
                    // Only two owned things can turn out to be someone else's: a placeholder stack
                    // that a stranger built in, and a log group that belongs to a namesake.
                    Standing::Owned => {
                        released.is(kind::STACK) || released.tie() == Some(Tie::Named)
                    }
                    _ => false,
                };
                require(allowed, "a resource is released while it is owned or could still arrive")?;
                self.settle(resource, Standing::Released, Some(reason), stamp)
            }
            Event::Absent { resource, proof, ended, mut evidence } => {
                let absent = self.resource_mut(resource)?;
                let was_there = !matches!(absent.standing, Standing::Absent | Standing::Released);
                require(was_there, "a resource is proven absent twice")?;
                absent.absence = Some((proof, ended));
                self.settle(resource, Standing::Absent, evidence.remove(fact::NOTE.0), stamp)
            }
            Event::Excepted { resource, reason } => {
                self.require_unsettled(resource)?;
                self.settle(resource, Standing::Excepted, Some(reason), stamp)
            }
            Event::Waived { resource, reason, name, ticket, signature } => {
                self.require_unsettled(resource)?;
                let statement =
                    Statement::waiver(&self.opening.uid, resource, &reason, &name, &ticket);
                let genuine = signature.as_ref().is_none_or(|it| it.vouches_for(&statement));
                require(genuine, "the signature does not match the waiver")?;
                let of = self.resource(resource).address.to_string();
                let key = signature.map(|it| it.key);
                let reason =
                    self.add_waiver(Waiver { at: stamp.at, of, reason, name, ticket, key });
                self.settle(resource, Standing::Waived, Some(reason), stamp)
            }
            _ => Err(Impossible("this version has no rule for the event")),
        }
    }

    pub(super) fn add(
        &mut self,
        step: Option<StepId>,
        attempt: u32,
        address: Address,
        facts: Evidence,
        stamp: Stamp,
    ) -> Checked<&mut Resource> {
        self.require_pinned(&address.place)?;
        let id = ResourceId(self.resources.len() as u32);
        if let Some(step) = step {
            self.step_mut(step)?.resources.push(id);
        }
        let previous_at_address = self.latest_by_address.insert(self.address_key(&address), id);
        self.resources.push(Resource {
            id,
            step,
            attempt,
            address,
            claim: None,
            origin: None,
            identity: None,
            created: None,
            facts,
            standing: Standing::Claimed,
            reason: None,
            problem: None,
            recorded: stamp,
            bound: Stamp::default(),
            touched: stamp,
            settled: None,
            reappeared: Stamp::default(),
            absence: None,
            children: Vec::new(),
            request: None,
            unanswered: 0,
            deadline: Time::default(),
            preparations: Vec::new(),
            reassigned: false,
            dropped: false,
            pruned: false,
            spared: false,
            passed_over: Stamp::default(),
            approved: None,
            previous_at_address,
        });
        self.resource_mut(id)
    }

    /// Checks the grounds for a find, and names the step and attempt that it belongs to.
    fn check_origin(
        &mut self,
        origin: Origin,
        place: &Place,
        created: Option<Time>,
    ) -> Checked<(Option<StepId>, u32)> {
        let source = match origin {
            Origin::Sighted { step } => return Ok((step, 0)),
            Origin::Marked { claim } => {
                let source = self.resource_mut(claim)?;
                // A stack's claim counts although it is not open, because a change set that landed
                // on a stranger's placeholder is named after that claim.
                let covered = source
                    .claim
                    .as_ref()
                    .is_some_and(|claim| claim.covers(place, created) || source.is(kind::STACK));
                require(covered, "something is bound to a claim that is not open, or is younger")?;
                source
            }
            Origin::Created { call } => {
                let source = self.resource_mut(call)?;
                let may_have_arrived = source.unanswered > 0
                    || source.request.as_ref().is_some_and(Request::may_have_arrived);
                let is_its_work = source.is_a_call() && may_have_arrived;
                require(is_its_work, "something is made by a call that was not applied")?;
                source.infer_arrival(Operation::Create);
                source
            }
            Origin::Derived { parent, tie } => {
                let source = self.resource_mut(parent)?;
                let owned = source.identity.is_some() && !source.is_sighted();
                require(owned, "something is derived from what was never owned")?;
                let no_older =
                    created.zip(source.created).is_some_and(|(it, of)| it.no_earlier_than(of));
                require(tie != Tie::Named || no_older, "a namesake is older than its parent")?;
                source
            }
        };
        Ok((source.step, source.attempt))
    }

    fn admit_intent(
        &mut self,
        id: ResourceId,
        operation: Operation,
        evidence: &Evidence,
        stamp: Stamp,
    ) -> Checked {
        self.resource_mut(id)?;
        let resource = self.resource(id);
        let owned = resource.standing == Standing::Owned;
        if operation.removes() {
            require(owned, "something is deleted that the run does not own")?;
            let needs_purge = operation == Operation::Empty || resource.tie() == Some(Tie::Member);
            require(!needs_purge || self.purges(resource), "data is deleted without `purge`")?;
            return require(resource.tie() != Some(Tie::Follower), "a follower is deleted");
        }
        let at_work = |step: &Step| step.is_running() || self.is_cleaning_up(step);
        require(self.steps.iter().any(at_work), "something is changed outside a step")?;
        let claimed = resource.standing == Standing::Claimed;
        let allowed = match operation {
            Operation::Create => claimed,
            Operation::Prepare => claimed || owned,
            Operation::Update => {
                owned || resource.is_waived_object() || self.is_shared_write(resource)
            }
            _ => owned,
        };
        require(allowed, "something is changed that the run has not claimed")?;
        if operation == Operation::Execute {
            let arn = fact::CHANGE_SET.of(&evidence);
            let index =
                resource.preparations.iter().position(|it| Some(&*it.change_set.arn) == arn);
            let index =
                index.ok_or(Impossible("a change set is executed that was not prepared"))?;
            let approved = !self.awaits_approval(&resource.preparations[index]);
            require(approved, "a change set is executed without its approval")?;
            self.resource_mut(id)?.preparations[index].executed.get_or_insert(stamp);
        }
        Ok(())
    }

    fn intend(
        &mut self,
        id: ResourceId,
        operation: Operation,
        evidence: &Evidence,
        deadline: Time,
        stamp: Stamp,
    ) -> Checked {
        let (attached, by_tool) = (self.attached.seq, fact::BY_TOOL.of(evidence));
        let link = fact::LINK.of(evidence).map(String::from);
        let resource = self.resource_mut(id)?;
        let repeated = resource.request.take();
        let repeated = repeated.filter(|last| {
            (last.operation, last.by_tool) == (operation, by_tool) && last.sent.seq > attached
        });
        let (tries, accepted) = repeated.map_or((1, 0), |last| (last.tries + 1, last.accepted));
        let (answer, evidence) = (None, Evidence::new());
        resource.request = Some(Request {
            operation,
            by_tool,
            link,
            sent: stamp,
            deadline,
            answer,
            evidence,
            tries,
            accepted,
        });
        if operation.removes() {
            resource.stop_sparing();
        }
        if operation.creates() {
            resource.unanswered += 1;
            resource.deadline = resource.deadline.max(deadline);
        }
        resource.touched = stamp;
        self.note_change(stamp);
        Ok(())
    }

    fn prepare(&mut self, id: ResourceId, change_set: ChangeSet, stamp: Stamp) -> Checked {
        self.running_step(change_set.step)?;
        self.resource_mut(id)?;
        let approvers = self.approvers_of_a_change(self.resource(id), self.step(change_set.step));
        let stack = self.resource_mut(id)?;
        let ours = stack.standing == Standing::Owned
            && stack.identity.as_ref() == Some(&change_set.stack_arn);
        require(ours, "a change set is prepared on a stack that the run does not own")?;
        stack.infer_arrival(Operation::Prepare);
        let (approvals, executed, outputs) = (Vec::new(), None, None);
        stack.preparations.push(Preparation {
            change_set,
            prepared: stamp,
            approvers,
            approvals,
            executed,
            outputs,
        });
        Ok(())
    }

    pub(super) fn settle(
        &mut self,
        id: ResourceId,
        standing: Standing,
        reason: Option<String>,
        stamp: Stamp,
    ) -> Checked {
        self.open_calls.remove(&id);
        let resource = self.resource_mut(id)?;
        resource.stop_sparing();
        (resource.standing, resource.reason) = (standing, reason);
        (resource.settled, resource.problem) = (Some(stamp), None);
        if let Some(step) = resource.step {
            self.step_mut(step)?.last_settled = stamp.at;
        }
        if standing == Standing::Absent {
            self.note_change(stamp);
        }
        Ok(())
    }

    pub(super) fn note_change(&mut self, stamp: Stamp) {
        self.changed = stamp;
        self.scans.clear();
    }

    fn require_unsettled(&mut self, id: ResourceId) -> Checked {
        require(!self.resource_mut(id)?.standing.is_settled(), "a resource is settled twice")
    }

    pub(super) fn resource_mut(&mut self, id: ResourceId) -> Checked<&mut Resource> {
        self.resources.get_mut(id.0 as usize).ok_or(Impossible("there is no such resource"))
    }
}

impl Resource {
    fn answer(
        &mut self,
        operation: Operation,
        answer: Answer,
        evidence: Evidence,
        stamp: Stamp,
    ) -> Checked {
        let request = self.request.as_mut();
        let request = request.filter(|it| it.operation == operation && it.answer.is_none());
        let request = request.ok_or(Impossible("an answer is recorded without its intent"))?;
        if operation.creates() && !matches!(answer, Answer::Lost(_)) {
            self.unanswered = self.unanswered.saturating_sub(1);
        }
        if matches!(operation, Operation::Run | Operation::Prepare) {
            request.evidence = evidence;
        }
        request.accepted += u32::from(answer == Answer::Accepted);
        (request.answer, self.touched) = (Some(answer), stamp);
        Ok(())
    }

    fn bind(
        &mut self,
        identity: String,
        created: Option<Time>,
        facts: Evidence,
        stamp: Stamp,
    ) -> Checked {
        require(self.claim.is_some() && self.identity.is_none(), "a claim binds twice")?;
        require(!self.is_a_call(), "a call is bound, in place of what it made")?;
        require(fact::SHARED.of(self).is_none(), "a shared object becomes the run's")?;
        let asked_for = self.request.is_some() || self.is(kind::PROCESSES);
        require(asked_for, "something is adopted that the run never asked for")?;
        (self.identity, self.created) = (Some(identity), created);
        self.facts.extend(facts);
        self.reopen(Standing::Owned, stamp);
        self.infer_arrival(Operation::Create);
        self.infer_arrival(Operation::Prepare);
        Ok(())
    }

    fn complete_change(&mut self, step: StepId, outputs: Evidence, stamp: Stamp) -> Checked {
        let latest = self.preparations.iter_mut().rfind(|it| it.change_set.step == step);
        let latest = latest.filter(|it| it.executed.is_some() || it.change_set.changes.is_empty());
        latest.ok_or(Impossible("a change is applied that was not executed"))?.outputs =
            Some(outputs);
        self.infer_arrival(Operation::Execute);
        self.touched = stamp;
        Ok(())
    }

    /// Treats the latest request as accepted because its effect was seen. That accounts for one
    /// request that had no answer.
    fn infer_arrival(&mut self, operation: Operation) {
        let request = self.request.as_mut().filter(|request| request.operation == operation);
        if let Some(request) = request.filter(|request| request.accepted == 0) {
            (request.answer, request.accepted) = (Some(Answer::Accepted), 1);
            self.unanswered = self.unanswered.saturating_sub(1);
        }
    }

    fn reappear(&mut self, stamp: Stamp) -> Checked {
        let gone = matches!(self.standing, Standing::Absent | Standing::Excepted);
        require(gone && self.identity.is_some(), "something reappears that was never gone")?;
        self.reappeared = stamp;
        self.reopen(if self.is_sighted() { Standing::Residue } else { Standing::Owned }, stamp);
        Ok(())
    }

    fn reopen(&mut self, standing: Standing, stamp: Stamp) {
        (self.standing, self.touched) = (standing, stamp);
        (self.reason, self.problem, self.settled, self.absence) = (None, None, None, None);
    }
}
