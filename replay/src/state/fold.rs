//! The only transition function, so live appends and replayed events pass the same checks.

use quittance_ledger::stored::StepSpec;
use quittance_ledger::{
    Actor, Entry, Event, Head, Opening, Outcome, Place, Purpose, Rules, RunState, Statement,
    StepId, StepKind, Time, Verdict, kind,
};

use super::{AttemptRecord, Finish, Stamp, Standing, State, Step, Teardown};

pub(super) const MAX_STEPS: usize = 1000;

/// An event cannot follow the ones before it. The text names the rule that it breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the story is impossible: {0}")]
pub struct Impossible(pub &'static str);

pub(super) type Checked<T = ()> = Result<T, Impossible>;

pub(super) fn require(holds: bool, otherwise: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(Impossible(otherwise)) }
}

impl State {
    /// Folds in the entry whose place in the chain is `head`. After an error the state may be half
    /// changed, and must not be used again.
    pub fn apply(&mut self, head: Head, entry: Entry) -> Result<(), Impossible> {
        let stamp = Stamp { seq: head.seq, at: entry.at };
        let opens = matches!(entry.event, Event::Opened(_));
        require(opens == (self.head.seq == 0), "a run opens once, with its first event")?;
        let follows_stop = std::mem::take(&mut self.just_stopped);
        self.follow_writer(&entry.event, stamp);
        match entry.event {
            Event::Opened(opening) => self.open(*opening, stamp)?,
            Event::Attached(actor) => self.attach(*actor, stamp)?,
            Event::Salvaged(salvage) => {
                require(self.actor.is_none(), "a run takes another over after it has begun")?;
                self.salvaged.push(*salvage);
            }
            Event::Signed(signature) => {
                require(follows_stop, "a head is signed only when the run stops")?;
                let genuine = signature.vouches_for(&Statement::head(&self.head.hash));
                require(genuine, "the signature does not match the head")?;
            }
            Event::Sealed { .. } => {
                let has_key = self.actor.as_ref().is_some_and(|actor| actor.key.is_some());
                require(self.writing && has_key, "a commit is sealed by no writer with a key")?;
            }
            event => {
                self.require_writer(&event)?;
                self.apply_written(event, stamp)?;
            }
        }
        (self.head, self.last_event) = (head, entry.at);
        Ok(())
    }

    fn open(&mut self, opening: Opening, stamp: Stamp) -> Checked {
        require(quittance_ledger::is_run_id(&opening.run), "the run's id is not valid")?;
        require(opening.steps.len() <= MAX_STEPS, "there are too many steps")?;
        self.opened = stamp.at;
        let specs = opening.steps.iter().cloned();
        self.steps = (0..).zip(specs).map(|(index, spec)| Step::new(StepId(index), spec)).collect();
        self.opening = opening;
        for cluster in self.opening.scope.clusters.values() {
            let known = cluster.after.iter().all(|step| (step.0 as usize) < self.steps.len());
            require(known, "a cluster waits for a step that does not exist")?;
        }
        (0..self.steps.len()).try_for_each(|index| self.trace_ancestors(index))
    }

    pub(super) fn trace_ancestors(&mut self, index: usize) -> Checked {
        let mut unvisited = self.steps[index].spec.needs.clone();
        for need in &unvisited {
            self.step_mut(*need)?.dependants.push(StepId(index as u32));
        }
        let mut ancestors = vec![false; self.steps.len()];
        while let Some(need) = unvisited.pop() {
            require(need.0 as usize != index, "the steps form a cycle")?;
            let step = self.step_mut(need)?;
            if !std::mem::replace(&mut ancestors[need.0 as usize], true) {
                unvisited.extend_from_slice(&step.spec.needs);
            }
        }
        self.steps[index].ancestors = ancestors;
        Ok(())
    }

    fn attach(&mut self, actor: Actor, stamp: Stamp) -> Checked {
        if self.writing {
            self.rest = Some(RunState::Interrupted);
        }
        if !actor.purpose.is_clerical() {
            let runner = self.writers.last().and_then(|writer| writer.runner.as_ref());
            if let Some(key) = runner.or(actor.key.as_ref()) {
                let approved = self.approvals().any(|approval| approval.key == *key);
                require(!approved, "the run signs with a key that approved one of its changes")?;
                self.run_keys.push(key.clone());
            }
            if self.first_actor.is_some() && self.last_host != actor.host {
                self.restart_deadlines(stamp);
            }
            self.last_host.clone_from(&actor.host);
            (self.attached, self.verdict) = (stamp, None);
            self.scans.clear();
        }
        self.writing = true;
        self.first_actor.get_or_insert_with(|| actor.clone());
        self.actor = Some(actor);
        Ok(())
    }

    fn require_writer(&self, event: &Event) -> Checked {
        let actor = self.actor.as_ref().filter(|_| self.writing);
        let purpose = actor.ok_or(Impossible("no writer is attached"))?.purpose;
        let allowed = match event {
            Event::TailSetAside { .. } | Event::TakenOver { .. } | Event::Stopped { .. } => true,
            Event::RulesAdopted(_) => true,
            Event::Approved { .. } | Event::StepApproved { .. } | Event::SignedOff(_) => {
                purpose == Purpose::Approve
            }
            Event::Waived { .. } | Event::PlaceWaived(_) => purpose == Purpose::Waive,
            Event::Intended { .. } => matches!(purpose, Purpose::Run | Purpose::Teardown),
            Event::Revised(_) | Event::Retried { .. } | Event::Extended { .. } => {
                purpose == Purpose::Run
            }
            _ => !purpose.is_clerical(),
        };
        require(allowed, "the writer attached for another purpose")
    }

    /// An event is large, so each call that it is moved through costs a copy unless it is inlined.
    #[inline(always)]
    fn apply_written(&mut self, event: Event, stamp: Stamp) -> Checked {
        match event {
            Event::RulesAdopted(rules) => {
                require(rules > self.rules, "the rules go back, or are adopted twice")?;
                self.rules = rules;
            }
            Event::TailSetAside { .. } if self.rules == Rules::default() => {}
            Event::TailSetAside { .. } => self.assume_events_lost(stamp),
            Event::PlaceWaived(waiver) => self.waive_place(*waiver, stamp)?,
            Event::Proposed(proposal) => self.propose(*proposal, stamp)?,
            Event::StepApproved { digest, consent } => {
                self.approve_step(&digest, *consent, stamp)?
            }
            Event::SignedOff(consent) => self.sign_off(*consent, stamp)?,
            Event::TakenOver { .. } => self.take_over(stamp),
            Event::ClusterPinned { cluster, pin } => {
                let cluster = self.opening.scope.clusters.get_mut(&cluster);
                let unpinned = cluster.filter(|cluster| cluster.pin.is_none());
                unpinned.ok_or(Impossible("the cluster is unknown or already pinned"))?.pin =
                    Some(pin);
            }
            Event::ClusterJoined { name, cluster, time } => {
                self.join_cluster(name, *cluster, time, stamp)?
            }
            Event::RegionJoined { partition, account, region, time } => {
                self.join_region([partition, account], region, time, stamp)?
            }
            Event::ListingsLag { lag } => {
                self.require_options_open()?;
                self.listing_lag = lag;
            }
            Event::Baselined { identities } => {
                self.require_no_step_started()?;
                self.baseline.extend(identities);
            }
            Event::StepConfigured(options) => self.configure_step(*options)?,
            Event::StepConditioned { step, when } => {
                self.require_options_open()?;
                self.step_mut(step)?.spec.when = when;
            }
            Event::ClusterExclusive(exclusive) => self.make_exclusive(*exclusive)?,
            Event::Protected { address, fingerprint } => {
                self.require_no_step_started()?;
                self.protected.insert(address, fingerprint);
            }
            Event::Scanned(scan) if scan.baseline => {
                self.require_no_step_started()?;
                self.baselined.extend(scan.failure.is_none().then_some(scan.place));
            }
            Event::Scanned(scan) => self.scans.push((stamp.at, *scan)),
            Event::StepAdded(spec) => self.add_step(*spec)?,
            Event::StepStarted { step } => self.start_step(step, stamp)?,
            Event::InputsPinned { step, digests } => {
                self.running_step(step)?.pinned_inputs.extend(digests);
            }
            Event::Checked { step, .. } => _ = self.running_step(step)?,
            Event::StepFinished { step, outcome, reason, mut outputs } => {
                let finish = Finish::read(outcome, reason, &mut outputs, stamp);
                let step = self.finish_step(step, finish)?;
                // What an earlier revision deployed is still there after an attempt that fails.
                if step.passed() || !step.has_ever_passed() {
                    step.outputs = outputs;
                }
            }
            Event::TeardownStarted { only } => self.start_teardown(only, stamp)?,
            Event::Stopped { state, outcome, verdict } => {
                self.stop(state, outcome, verdict)?;
                self.closed = match verdict {
                    Some(Verdict::Residue) => None,
                    _ => self.closed.or((state == RunState::Closed).then_some(stamp.at)),
                };
            }
            other => self.apply_to_held_run(other, stamp)?,
        }
        Ok(())
    }

    fn take_over(&mut self, stamp: Stamp) {
        let deadline = self.restart_deadlines(stamp);
        let mut requests = self.resources.iter().filter_map(|resource| resource.request.as_ref());
        if requests.any(|request| request.answer.is_none()) {
            self.predecessor_deadline = deadline;
        }
    }

    /// Starts every deadline again by this writer's clock, because a time from another machine's
    /// clock cannot be compared with it.
    fn restart_deadlines(&mut self, stamp: Stamp) -> Time {
        self.clock_changed = stamp.at;
        self.clock_changes.push(stamp.seq);
        let deadline = stamp.at + self.opening.policy.request_timeout;
        self.resources.iter_mut().for_each(|resource| resource.deadline = deadline);
        deadline
    }

    pub(super) fn require_options_open(&self) -> Checked {
        require(!self.has_run_a_step(), "an option is set after a step has started")
    }

    fn require_no_step_started(&self) -> Checked {
        require(!self.has_run_a_step(), "a baseline is taken after a step has started")
    }

    fn add_step(&mut self, spec: StepSpec) -> Checked {
        require(self.opening.policy.engine_driven, "only an engine's run gains steps")?;
        require(self.step_named(&spec.id).is_none(), "two steps have the same id")?;
        require(self.steps.len() < MAX_STEPS, "there are too many steps")?;
        self.steps.push(Step::new(StepId(self.steps.len() as u32), spec));
        self.trace_ancestors(self.steps.len() - 1)
    }

    fn start_step(&mut self, id: StepId, stamp: Stamp) -> Checked {
        require(self.teardown.is_none(), "a step starts after teardown has")?;
        self.step_mut(id)?;
        let step = self.step(id);
        require(!step.is_running(), "two attempts of a step overlap")?;
        require(!step.is_over(), "a finished step runs again")?;
        require(!step.spec.once || step.attempt == 0, "a `once` step runs again")?;
        require(
            self.may_start(step) || step.spec.kind == StepKind::External,
            "a step starts before what it needs",
        )?;
        require(!self.awaits_review(step), "a step starts without its approval")?;
        let alive = |resource: &super::Resource| resource.standing == Standing::Owned;
        let processes_gone = !self.resources_of(step).any(|it| it.is(kind::PROCESSES) && alive(it));
        require(processes_gone, "an attempt starts while the last one's processes may be alive")?;
        let (rules, revision) = (self.rules, self.revision());
        let step = self.step_mut(id)?;
        (step.attempt, step.started, step.finish) = (step.attempt + 1, stamp, None);
        (step.rules, step.undone, step.cleanup) = (rules, false, None);
        step.history.push(AttemptRecord { revision, started: stamp, finish: None });
        Ok(())
    }

    fn finish_step(&mut self, id: StepId, finish: Finish) -> Checked<&mut Step> {
        let step = self.step_mut(id)?;
        let is_gated = step.needs_approval_to_start();
        if let Some(running) = step.history.last_mut().filter(|it| it.finish.is_none()) {
            running.finish = Some(finish.clone());
            step.failures =
                step.failures.saturating_add(u32::from(finish.outcome == Outcome::Failed));
        } else {
            // A step fails between attempts if what the last attempt left could not be removed, or
            // if it cannot say what is to be approved. No retry helps, so the failure is final.
            let between = (step.attempt > 0 || is_gated)
                && !step.passed()
                && finish.outcome == Outcome::Failed;
            require(between, "a step finishes that is not running")?;
            step.failures = step.spec.retries.saturating_add(1);
        }
        step.finish = Some(finish);
        Ok(step)
    }

    pub(super) fn start_teardown(&mut self, only: Option<Vec<StepId>>, stamp: Stamp) -> Checked {
        require(!self.steps.iter().any(Step::is_running), "teardown starts while a step runs")?;
        require(!self.is_torn_down(), "teardown starts twice")?;
        let extent = if only.is_some() { Teardown::Partial } else { Teardown::Full };
        for id in only.unwrap_or_else(|| self.steps.iter().map(|step| step.id).collect()) {
            let step = self.step_mut(id)?;
            (step.dismantled, step.undone) = (true, true);
            step.dismantled_since.get_or_insert(stamp);
        }
        if extent == Teardown::Full {
            self.resources.iter_mut().for_each(super::Resource::stop_sparing);
        }
        self.teardown = Some((extent, stamp));
        Ok(())
    }

    fn stop(
        &mut self,
        state: RunState,
        outcome: Option<Outcome>,
        verdict: Option<Verdict>,
    ) -> Checked {
        require(outcome == self.outcome(), "the outcome does not follow from the steps")?;
        let follows = verdict.is_none_or(|verdict| verdict == self.computed_verdict());
        require(follows, "the verdict does not follow from the observations")?;
        let fits = match self.ending(verdict) {
            Some(ending) => state == ending,
            None => matches!(state, RunState::Interrupted | RunState::Waiting | RunState::Held),
        };
        require(fits, "the run's state does not follow from its verdict")?;
        let stalled = state == RunState::Interrupted && verdict.is_some();
        match self.actor.as_ref().map(|actor| actor.purpose) {
            Some(Purpose::Run) if stalled => self.stalls += 1,
            Some(Purpose::Prove) => {}
            _ => self.stalls = 0,
        }
        self.was_held |= state == RunState::Held;
        if !matches!(state, RunState::Interrupted | RunState::Waiting) {
            self.discarding.clear();
        }
        (self.rest, self.verdict) = (Some(state), verdict);
        (self.writing, self.just_stopped) = (false, true);
        Ok(())
    }

    pub(super) fn step_mut(&mut self, id: StepId) -> Checked<&mut Step> {
        self.steps.get_mut(id.0 as usize).ok_or(Impossible("there is no such step"))
    }

    pub(super) fn running_step(&mut self, id: StepId) -> Checked<&mut Step> {
        let step = self.step_mut(id)?;
        require(step.is_running(), "the step is not running")?;
        Ok(step)
    }

    pub(super) fn require_pinned(&self, place: &Place) -> Checked {
        let scope = &self.opening.scope;
        let pinned = match place {
            Place::Region(region) => scope.aws.iter().any(|aws| aws.regions.contains(region)),
            Place::Cluster(name) => scope.clusters.get(name).is_some_and(|it| it.pin.is_some()),
            Place::Host(_) | Place::Ledger => true,
        };
        require(!self.waived_places.contains(place), "the place has been waived")?;
        require(pinned, "the resource lies outside the pinned scope")
    }
}
