//! The step graph going forward: starting, timing, fencing and finishing attempts.

use quittance_ledger::{Event, Evidence, Outcome, Place, RunState, StepKind, Time, kind};
use quittance_replay::{Resource, Standing, State, Step};

use super::looks::{Fresh, finding};
use super::progress::all;
use super::requests::{is_workload, role};
use super::{Halt, Planner, Progress, Stop, Topic};
use crate::cloud::{Attempt, Class, Marks, Outputs, Question, Role, Work};

const UNREPEATABLE: &str = "its outcome is unknown, and `once` forbids another try";
const MAX_DIAGNOSED: usize = 20;

impl<'a> Planner<'a> {
    pub(super) fn run_steps(&mut self) -> Progress<Stop> {
        let state = self.state;
        let policy = &state.opening.policy;
        let failed = state.steps.iter().any(Step::failed_for_good);
        match all(state.steps.iter().map(|step| self.advance(step, failed))) {
            Ok(()) if policy.keep || failed && policy.keep_on_failure => Ok(Stop::HELD),
            Ok(()) => self.start_teardown(None),
            Err(Halt::Approval) if failed => {
                self.start_teardown((policy.keep || policy.keep_on_failure).then(Vec::new))
            }
            Err(Halt::Approval) => Ok(Stop { state: RunState::Waiting, with_verdict: false }),
            Err(Halt::Blind(fault)) => self.stop_blind(&fault.to_string()),
            Err(halt) => Err(halt),
        }
    }

    /// Once a step has failed for good, those that are running finish and no other starts.
    fn advance(&mut self, step: &'a Step, run_failed: bool) -> Progress {
        if step.is_running() {
            let progress = self.attempt(step);
            let progress = self.judge(step, progress);
            return self.report(&step.spec.id, progress);
        }
        let ready = step.spec.needs.iter().all(|need| self.state.step(*need).passed());
        if step.passed() || run_failed || !ready { Ok(()) } else { self.start(step) }
    }

    pub(super) fn start(&mut self, step: &'a Step) -> Progress {
        if step.spec.once && step.attempt > 0 {
            return self.finish(step, Outcome::Failed, UNREPEATABLE.into(), Evidence::new());
        }
        let fenced = self.fence(step);
        match self.report(&step.spec.id, fenced) {
            Ok(()) => self.record(Event::StepStarted { step: step.id }),
            Err(Halt::Stuck { what, remains: true }) => {
                let reason = format!("attempt {} could not be fenced off: {what}", step.attempt);
                self.finish(step, Outcome::Failed, reason, Evidence::new())
            }
            Err(Halt::Stuck { what, .. }) => Err(Halt::Blind(crate::cloud::Fault::invalid(what))),
            Err(halt) => Err(halt),
        }
    }

    /// Proves that nothing of the last attempt can still do work.
    fn fence(&mut self, step: &'a Step) -> Progress {
        let Some(finish) = &step.finish else { return Ok(()) };
        self.limit = finish.stamp.at.max(self.state.attached.at) + step.spec.timeout;
        let declared = step.spec.kind == StepKind::Kubernetes;
        let runs_on = |resource: &&Resource| match resource.address.kind.as_str() {
            _ if resource.parent().is_some() => false,
            _ if resource.standing == Standing::Claimed => true,
            kind::PROCESSES | kind::CHILD_RUN | kind::QUEUE_RECORD | "Job.batch" | "Pod" => true,
            // A stack whose creation failed cannot be updated.
            kind::STACK => {
                resource.claim.is_some()
                    && resource.preparations.iter().all(|it| it.outputs.is_none())
            }
            _ => !declared && is_workload(&resource.address),
        };
        self.remove_in_order(self.state.resources_of(step).filter(runs_on).collect())
    }

    fn attempt(&mut self, step: &'a Step) -> Progress<Evidence> {
        self.pin_clusters(step)?;
        if step.spec.kind == StepKind::Command {
            return self.run_command(step);
        }
        let marks = match step.spec.open_claim {
            true => self.open_claim(step).map(|claim| self.marks(claim))?,
            false => Marks { run: self.state.opening.uid.clone(), claim: String::new() },
        };
        match self.work(step, marks)? {
            Work::Stacks { stacks, publish, assets, pins } => {
                self.pin_inputs(step, pins.clone())?;
                publish.iter().try_for_each(|command| self.publish(step, command, assets))?;
                self.deploy_stacks(step, stacks)
            }
            Work::Objects { objects, wait } => {
                self.apply_objects(step, objects, *wait).map(|()| Evidence::new())
            }
            Work::Queue { record, wait, worker_copies_marks } => {
                self.submit(step, record, *wait, *worker_copies_marks)
            }
            Work::Check(check) => self.check(step, check).map(|()| Evidence::new()),
            Work::Command(_) => {
                Err(Halt::Failed("the step is not what the run opened with".into()))
            }
        }
    }

    pub(super) fn work(&mut self, step: &Step, marks: Marks) -> Progress<&'a Work> {
        let question = |it: &Self| Question::Work(Attempt { marks, ..attempt_of(it.state, step) });
        Ok(finding!(self.look(Topic::Work(step.id), Fresh::after(step.started), question), Work))
    }

    pub(super) fn pin_inputs(&mut self, step: &Step, digests: Evidence) -> Progress {
        let earlier = |name: &String| step.pinned_inputs.get(name);
        if digests.iter().all(|(name, digest)| earlier(name) == Some(digest)) {
            return Ok(());
        }
        self.record(Event::InputsPinned { step: step.id, digests })
    }

    /// Pins the clusters that earlier steps made, if this step can reach into them.
    fn pin_clusters(&mut self, step: &Step) -> Progress {
        for (name, cluster) in &self.state.opening.scope.clusters {
            let reachable =
                cluster.after.iter().all(|maker| self.state.depends_on(step.id, *maker));
            let used = step.spec.open_claim || step.spec.cluster.as_ref() == Some(name);
            if cluster.pin.is_none() && reachable && used {
                let question =
                    |it: &Self| Question::Pin { cluster: name.clone(), outputs: outputs(it.state) };
                let pin = finding!(
                    self.look(Topic::Pin(name.clone()), Fresh::after(step.started), question),
                    Pin
                );
                let place = quittance_ledger::Address::new("", &Place::Cluster(name.clone()), "");
                return match self.added.insert((place, String::new())) {
                    true => self
                        .record(Event::ClusterPinned { cluster: name.clone(), pin: pin.clone() }),
                    false => Err(Halt::Pending),
                };
            }
        }
        Ok(())
    }

    /// A resumed step gets its whole time again.
    pub(super) fn deadline(&self, step: &Step) -> Time {
        step.started.at.max(self.state.attached.at) + step.spec.timeout
    }

    /// Turns an attempt's progress into its end, if it has come to one.
    fn judge(&mut self, step: &'a Step, progress: Progress<Evidence>) -> Progress {
        let reason = match progress {
            Ok(outputs) => return self.finish(step, Outcome::Passed, String::new(), outputs),
            Err(Halt::Failed(reason) | Halt::Stuck { what: reason, remains: true }) => reason,
            Err(Halt::Stuck { what, .. }) => {
                return Err(Halt::Blind(crate::cloud::Fault::invalid(what)));
            }
            Err(Halt::Blind(fault)) if fault.class == Class::Invalid => fault.to_string(),
            Err(Halt::Waiting(what)) if self.pause_until(self.deadline(step)).is_ok() => {
                format!(
                    "after {} it is still waiting for {what}",
                    humantime::format_duration(step.spec.timeout)
                )
            }
            Err(halt) => return Err(halt),
        };
        let reason = match self.diagnose(step) {
            Ok(diagnosis) if !diagnosis.is_empty() => format!("{reason}; {diagnosis}"),
            Err(Halt::Pending) => return Err(Halt::Pending),
            _ => reason,
        };
        self.finish(step, Outcome::Failed, reason, Evidence::new())
    }

    /// The conditions and warnings of the step's objects, read before teardown removes them.
    fn diagnose(&mut self, step: &'a Step) -> Progress<String> {
        let telling = |resource: &&Resource| {
            let active = role(&resource.address).is_some_and(|role| role >= Role::Workload);
            let updated = resource.facts.contains_key(&super::objects::applied_by(step));
            active
                && resource.standing == Standing::Owned
                && (resource.step == Some(step.id) || updated)
        };
        let suspects = self.state.resources.iter().rev().filter(telling).take(MAX_DIAGNOSED);
        let targets: Vec<_> = suspects.map(|resource| self.target(resource)).collect();
        if targets.is_empty() {
            return Ok(String::new());
        }
        let look = self.look(Topic::Diagnosis(step.id), Fresh::after(step.started), |_| {
            Question::Diagnosis(targets)
        });
        Ok(finding!(look, Diagnosis).to_string())
    }

    pub(super) fn finish<T>(
        &mut self,
        step: &Step,
        outcome: Outcome,
        reason: String,
        outputs: Evidence,
    ) -> Progress<T> {
        self.state.resources_of(step).try_for_each(|resource| self.idle(resource))?;
        self.record(Event::StepFinished { step: step.id, outcome, reason, outputs })
    }
}

fn outputs(state: &State) -> Outputs {
    let passed = state.steps.iter().filter(|step| step.passed());
    passed.map(|step| (step.spec.id.clone(), step.outputs.clone())).collect()
}

/// The step's latest attempt, as far as the journal alone describes it.
pub(crate) fn attempt_of(state: &State, step: &Step) -> Attempt {
    let pins = state.steps.iter().flat_map(|step| &step.pinned_inputs).chain(&state.opening.inputs);
    Attempt {
        step: step.id,
        number: step.attempt,
        rules: step.rules,
        outputs: outputs(state),
        marks: Marks { run: state.opening.uid.clone(), claim: String::new() },
        pins: pins.map(|(name, digest)| (name.clone(), digest.clone())).collect(),
    }
}
