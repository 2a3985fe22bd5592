//! The transitions of a run that lives on: revisions, their pruning, retries and extensions.

use quittance_ledger::stored::RevisedStep;
use quittance_ledger::{
    Event, Operation, Outcome, Policy, ResourceId, Revision, StepDefinition, StepId, Time, When,
};

use super::fold::{Checked, MAX_STEPS, require};
use super::verdict::commit_of;
use super::{Extension, Resource, Retry, RevisionRecord, Stamp, Standing, State, Step, Teardown};

impl State {
    #[inline(always)]
    pub(super) fn apply_to_held_run(&mut self, event: Event, stamp: Stamp) -> Checked {
        match event {
            Event::EnvironmentOpened { name } => {
                let policy = &self.opening.policy;
                let fits = policy.keep && !policy.engine_driven && self.environment.is_none();
                require(fits && !self.has_run_a_step(), "the run cannot be an environment")?;
                self.environment = Some(name);
                self.begin_revision(self.opening.secrets.clone(), stamp);
                Ok(())
            }
            Event::Revised(revision) => self.revise(*revision, stamp),
            Event::Retried { steps } => self.retry(&steps, stamp.at),
            Event::Extended { expires } => {
                require(!self.is_torn_down(), "a run is extended after its teardown has started")?;
                self.opening.policy.expires = expires;
                self.extensions.push(Extension { at: stamp.at, who: self.writer(), expires });
                Ok(())
            }
            Event::StepCarried { step } => self.carry(step),
            Event::Reassigned { resource, step } => self.reassign(resource, step),
            Event::Dropped { resource } => {
                self.require_undecided(resource)?;
                let gate = self.gate_to_pruning(self.resource(resource));
                require(gate.is_none(), "something is pruned without its approval")?;
                self.resource_mut(resource).map(|it| it.dropped = true)
            }
            Event::PruningProposed { step, resources } => {
                self.propose_pruning(step, resources, stamp)
            }
            Event::PruningStarted { revision } => self.start_pruning(revision, stamp),
            Event::Pruned { revision } => self.end_pruning(revision, stamp),
            other => self.apply_to_resource(other, stamp),
        }
    }

    pub(super) fn writer(&self) -> String {
        self.actor.as_ref().map(|actor| actor.who().into()).unwrap_or_default()
    }

    fn begin_revision(&mut self, secrets: Vec<String>, began: Stamp) {
        self.revisions.push(RevisionRecord {
            began,
            who: self.writer(),
            commit: self.actor.as_ref().map(commit_of).unwrap_or_default(),
            vars: self.opening.vars.clone(),
            secrets,
            ..RevisionRecord::default()
        });
    }

    fn require_steps_can_go_on(&self) -> Checked {
        require(!self.is_torn_down(), "steps become due after teardown has started")?;
        require(self.waived_places.is_empty(), "steps become due after a place was waived")?;
        require(!self.steps.iter().any(Step::is_running), "steps become due while one runs")
    }

    fn revise(&mut self, revision: Revision, stamp: Stamp) -> Checked {
        require(self.environment.is_some(), "a run is revised that is no environment")?;
        self.require_steps_can_go_on()?;
        let outcome = if self.has_failed() { Some(Outcome::Failed) } else { self.outcome() };
        if let Some(superseded) = self.revisions.last_mut() {
            superseded.outcome = outcome.or(Some(Outcome::Aborted));
        }
        let Revision { name, run_file, inputs, vars, secrets, policy, steps, .. } = revision;
        let fixed_options =
            |it: &Policy| (it.keep, it.keep_on_failure, it.engine_driven, it.account_wide);
        require(
            fixed_options(&policy) == fixed_options(&self.opening.policy),
            "a revision changes the run's sort",
        )?;
        self.was_held = true;
        self.discarding.clear();
        self.call_off_teardown();
        self.redefine_steps(steps, stamp)?;

        let opening = &mut self.opening;
        (opening.name, opening.run_file, opening.policy) = (name, run_file, policy);
        (opening.inputs, opening.vars) = (inputs, vars);
        opening.steps = self.steps.iter().map(|step| step.spec.stored_spec()).collect();
        opening.secrets.extend_from_slice(&secrets);
        opening.secrets.sort();
        opening.secrets.dedup();
        self.begin_revision(secrets, stamp);
        Ok(())
    }

    /// The new files may want what an unfinished teardown or pruning has left, so that stays until
    /// they have passed.
    fn call_off_teardown(&mut self) {
        self.teardown = None;
        for step in self.steps.iter_mut().filter(|step| !step.pruned) {
            let finished = step.last_finish().map(|it| it.stamp).unwrap_or_default();
            let was_reached = |id: &ResourceId| {
                let Resource { settled, request, .. } = &self.resources[id.0 as usize];
                let removal = request.as_ref().filter(|it| it.operation != Operation::Update);
                removal.map(|it| it.sent).max(*settled) > Some(finished)
            };
            step.undone &= step.resources.iter().any(was_reached);
            (step.dismantled, step.dismantled_since) = (false, None);
        }
        for resource in self.resources.iter_mut().filter(|it| !it.pruned) {
            resource.dropped &= resource.is_sighted();
            if resource.standing == Standing::Owned && resource.problem.take().is_some() {
                resource.reason = None;
            }
        }
    }

    fn redefine_steps(&mut self, revised: Vec<RevisedStep>, stamp: Stamp) -> Checked {
        self.steps.iter_mut().for_each(|step| step.dropped = true);
        for RevisedStep { spec, options, when } in revised {
            let id = options.step;
            if id.0 as usize == self.steps.len() && self.step_named(&spec.id).is_none() {
                require(self.steps.len() < MAX_STEPS, "there are too many steps")?;
                self.steps.push(Step { dropped: true, ..Step::new(id, spec.clone()) });
            }
            let step = self.step_mut(id)?;
            require(step.dropped && step.spec.id == spec.id, "a step has another's number")?;
            let former =
                std::mem::replace(&mut step.spec, StepDefinition::merge(spec, options, when));
            if step.attempt > 0 && former != step.spec {
                step.former.push((stamp, former));
            }
            (step.dropped, step.pruned) = (false, false);
            (step.dismantled, step.dismantled_since) = (false, None);
        }
        self.steps.iter_mut().for_each(Step::make_due);
        self.trace_graph_again()
    }

    /// Until a dropped step is pruned, what used to need it may still use it, and so goes first.
    fn trace_graph_again(&mut self) -> Checked {
        let before =
            Vec::from_iter(self.steps.iter_mut().map(|it| std::mem::take(&mut it.dependants)));
        (0..self.steps.len()).try_for_each(|index| self.trace_ancestors(index))?;
        let mut needs = self.current_steps().flat_map(|step| &step.spec.needs);
        require(needs.all(|it| !self.step(*it).dropped), "a step needs one that is dropped")?;
        drop(needs);
        for (index, dependants) in before.into_iter().enumerate() {
            let Step { id, dropped, pruned, .. } = self.steps[index];
            for dependant in dependants.into_iter().filter(|_| dropped && !pruned) {
                if !self.step(id).dependants.contains(&dependant)
                    && !self.is_torn_down_after(dependant, id)
                {
                    self.steps[index].dependants.push(dependant);
                }
            }
        }
        Ok(())
    }

    /// Tells whether a teardown only comes to `step` once `other` has gone, or they are the same.
    pub fn is_torn_down_after(&self, step: StepId, other: StepId) -> bool {
        let (mut seen, mut unvisited) = (vec![false; self.steps.len()], vec![step]);
        while let Some(next) = unvisited.pop() {
            if !std::mem::replace(&mut seen[next.0 as usize], true) {
                unvisited.extend_from_slice(&self.step(next).dependants);
            }
        }
        seen[other.0 as usize]
    }

    fn retry(&mut self, steps: &[StepId], at: Time) -> Checked {
        self.require_steps_can_go_on()?;
        let whole = !self.is_pruning() && !self.current_steps().any(|step| step.dismantled);
        require(whole, "steps are retried after a part of the run was taken down")?;
        let mut names = Vec::new();
        for id in steps {
            let step = self.step_mut(*id)?;
            let repeatable = !step.dropped && (!step.passed() || step.spec.when != When::Success);
            require(repeatable, "a step is retried that has passed or is dropped")?;
            step.make_due();
            names.push(step.spec.id.clone());
        }
        self.teardown = None;
        self.discarding.clear();
        self.retries.push(Retry {
            at,
            who: self.writer(),
            revision: self.revision(),
            steps: names,
        });
        Ok(())
    }

    fn carry(&mut self, id: StepId) -> Checked {
        self.step_mut(id)?;
        let step = self.step(id);
        let due = self.teardown.is_none() && step.finish.is_none() && self.may_start(step);
        require(due && step.can_be_carried(), "a step counts as passed that has not")?;
        let finish = step.last_finish().cloned();
        self.step_mut(id).map(|step| (step.finish, step.carried) = (finish, true))
    }

    fn require_undecided(&mut self, id: ResourceId) -> Checked {
        require(self.awaits_pruning(), "something is pruned or moved before its revision passed")?;
        let resource = self.resource_mut(id)?;
        let by_itself = resource.parent().is_none() && !resource.is_sighted() && !resource.dropped;
        require(by_itself, "something is pruned or moved that is derived, sighted or dropped")
    }

    fn reassign(&mut self, id: ResourceId, to: StepId) -> Checked {
        self.require_undecided(id)?;
        let Step { attempt, dropped, .. } = *self.step_mut(to)?;
        require(attempt > 0 && !dropped, "something moves to a step that has not run")?;
        self.move_to_step(id, to)
    }

    pub(super) fn move_to_step(&mut self, id: ResourceId, to: StepId) -> Checked {
        let attempt = self.step_mut(to)?.attempt;
        let mut moving = vec![id];
        while let Some(id) = moving.pop() {
            let resource = self.resource_mut(id)?;
            moving.extend_from_slice(&resource.children);
            (resource.attempt, resource.reassigned) = (attempt, true);
            if let Some(from) = resource.step.replace(to) {
                self.step_mut(from)?.resources.retain(|it| *it != id);
            }
            let resources = &mut self.step_mut(to)?.resources;
            resources.insert(resources.partition_point(|it| *it < id), id);
        }
        Ok(())
    }

    fn start_pruning(&mut self, revision: u32, stamp: Stamp) -> Checked {
        let due = self.awaits_pruning() || self.can_prune_again();
        require(due && revision == self.revision(), "a revision is pruned that has not passed")?;
        if self.can_prune_again() {
            self.set_spared_roots_dropped(true);
        }
        self.begin_pruning(stamp)
    }

    pub(super) fn begin_pruning(&mut self, stamp: Stamp) -> Checked {
        self.resources.iter_mut().for_each(Resource::stop_sparing);
        let dropped = self.steps.iter().filter(|step| step.dropped).map(|step| step.id);
        self.start_teardown(Some(dropped.collect()), stamp)?;
        if let Some(latest) = self.revisions.last_mut() {
            (latest.pruning, latest.pruned) = (Some(stamp), None);
        }
        Ok(())
    }

    fn end_pruning(&mut self, revision: u32, stamp: Stamp) -> Checked {
        require(self.is_pruning() && revision == self.revision(), "no pruning is under way")?;
        require(self.unpruned().next().is_none(), "a pruning ends while something is left")?;
        self.set_spared_roots_dropped(false);
        for step in self.steps.iter_mut() {
            let has_spared = step.resources.iter().any(|id| self.resources[id.0 as usize].spared);
            step.pruned = step.dropped && !has_spared;
            if step.dropped && has_spared {
                (step.dismantled, step.dismantled_since) = (false, None);
            }
        }
        self.resources.iter_mut().for_each(|resource| resource.pruned = resource.dropped);
        let latest = &mut self.revisions[revision as usize - 1];
        latest.pruned = Some(stamp);
        // A teardown that someone has started since is not over with this.
        self.teardown.take_if(|it| Some(*it) == latest.pruning.map(|at| (Teardown::Partial, at)));
        Ok(())
    }
}
