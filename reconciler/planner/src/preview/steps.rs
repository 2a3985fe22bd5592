//! What the steps of a new run or a revision would create and change, and what its pruning would drop.

use std::collections::{BTreeMap, BTreeSet};

use quittance_ledger::fact::Policy;
use quittance_ledger::{Address, Evidence, Origin, Place, ResourceId, StepId, When};
use quittance_replay::{Resource, Standing, State, Step};

use super::{Action, Forecast, in_order, objects, stacks};
use crate::context::{Freshness, Halt, Planner, Progress, all, attempt};
use crate::keep_and_shared::shared;
use crate::ownership::{self, claims};
use crate::pruning::{self, Decision};
use crate::steps::{queue, shared_objects};
use crate::teardown::dry_run::SUPPOSED_GONE;
use crate::world::{Fault, Phase, ReadAddress, Sighting, Target, UNKNOWN, Work, object};

#[derive(Default)]
pub(super) struct Deployment {
    pub forecast: Forecast,
    /// What the steps' files would change.
    pub written: BTreeSet<ResourceId>,
    /// What their commands may change.
    pub of_commands: Vec<ResourceId>,
    replaced: BTreeSet<ResourceId>,
    /// By stack and logical id, the deletion policies that the steps so far would have set.
    pub policies: BTreeMap<ResourceId, BTreeMap<String, Policy>>,
    pub dropped: Vec<ResourceId>,
    /// Those of the dropped that go with something replaced, and so before the pruning.
    pub displaced: Vec<ResourceId>,
    pub moved: Vec<(ResourceId, StepId)>,
}

/// One step's part of a [`Deployment`].
pub(super) struct Turn<'a, 'd> {
    pub step: &'a Step,
    pub work: &'a Work,
    pub deployment: &'d mut Deployment,
}

pub(super) fn foresee(p: &mut Planner, is_offline: bool) -> Progress<Deployment> {
    let (state, mut deployment) = (p.state, Deployment::default());
    let order = in_order(state.steps.iter().map(|step| &step.spec));
    let steps = order.into_iter().map(|index| &state.steps[index]).filter(|step| !step.pruned);
    all(steps.map(|step| {
        deployment.forecast.steps.insert(step.id, Vec::new());
        let why_not = why_it_would_not_run(state, step);
        deployment
            .forecast
            .notes
            .extend(why_not.map(|why| format!("step {}: {why}", step.spec.id)));
        if why_not.is_some() {
            return Ok(());
        }
        let work = attempt::next_work(p, step, Freshness::default())?;
        Turn { step, work, deployment: &mut deployment }.foresee(p, is_offline)
    }))?;
    for (id, decision) in pruning::look_ahead(p)?.0 {
        let resource = state.resource(id);
        let Decision::MoveTo(step) = decision else {
            let source = match resource.origin {
                Some(Origin::Marked { claim }) => Some(claim),
                _ => resource.parent(),
            };
            let is_displaced = source.is_some_and(|it| deployment.replaced.contains(&it));
            deployment.displaced.extend(is_displaced.then_some(id));
            deployment.dropped.push(id);
            continue;
        };
        deployment.moved.push((id, step));
        let stays = !resource.standing.is_settled() && !deployment.replaced.contains(&id);
        if let Some(from) = resource.step.filter(|from| *from != step && stays) {
            deployment.forecast.add(from, Action::Move, &resource.address);
        }
    }
    Ok(deployment)
}

fn why_it_would_not_run(state: &State, step: &Step) -> Option<&'static str> {
    Some(match step.spec.when {
        _ if state.revision() == 1 => return None,
        _ if step.dropped && step.spec.cleanup => {
            "it is dropped, and its `cleanup` would not run; `teardown --step` runs that while the old files are there"
        }
        _ if step.dropped => "it is dropped",
        When::Failure => "it only runs after a failure",
        _ if step.can_be_carried() => "it is `once`, and would not run again",
        _ if pruning::sits_out(state, step) => {
            "it is `once` and cannot run again, so it would fail"
        }
        _ => return None,
    })
}

impl<'a> Turn<'a, '_> {
    fn foresee(&mut self, p: &mut Planner<'a>, is_offline: bool) -> Progress {
        all(self.work.claims().into_iter().enumerate().map(|(index, (address, facts))| {
            let there = if is_offline { None } else { read(p, address, facts)? };
            let there = there.filter(|it| {
                !p.state.known(address, &it.identity).is_some_and(|it| SUPPOSED_GONE.of(it))
            });
            let action = self.action(p, index, address, there);
            let action = self
                .blocked_if_it_fails(action)
                .map_err(|halt| in_vain(halt, "cannot try the change of", address))?;
            self.list(action, address);
            if let (Action::Create, Some(stack)) = (action, self.work.stacks().get(index)) {
                stacks::list_what_would_outlive(self, stack);
            }
            Ok(())
        }))?;
        match self.work {
            _ if p.state.revision() == 1 => {}
            Work::Command(_) => {
                self.note("its command would run, and what that makes, deletes or takes over is not shown");
                let owned =
                    p.state.resources_of(self.step).filter(|it| it.standing == Standing::Owned);
                self.deployment.of_commands.extend(owned.map(|it| it.id));
            }
            Work::Stack(_) | Work::Cdk(_) => self
                .note("only a change set can say what would change or be replaced within a stack"),
            _ => {}
        }
        Ok(())
    }

    /// What would become of `address`, which the step's claim at `index` names.
    fn action(
        &mut self,
        p: &mut Planner<'a>,
        index: usize,
        address: &Address,
        there: Option<&'a Sighting>,
    ) -> Progress<Action> {
        if shared::covers(p, self.step, address) {
            let is_there = there.is_some_and(|it| it.phase != Phase::Deleting);
            if let (Work::Kubernetes(work), true) = (self.work, is_there) {
                shared_objects::require_as_in_manifest(p, self.step, &work.objects[index])?;
            }
            return Ok(Action::Share);
        }
        let Some(sighting) = there else {
            let is_new = p.foreseen.insert(address.clone()) && !object::is_provided(address);
            return Ok(if is_new { Action::Create } else { Action::Update });
        };
        let records = || p.state.at(address).filter(|it| ownership::is_ours(p, it, sighting));
        let Some(resource) =
            records().find(|it| it.standing == Standing::Owned || it.is_waived_object())
        else {
            // An interrupted attempt has made it, and the revision would bind it first.
            if records().any(|it| it.standing == Standing::Claimed) {
                return Ok(Action::Resolve);
            }
            return claims::take_in(p, self.step, sighting).map(|()| Action::Collides);
        };
        let action = match self.change(p, index, resource, sighting)? {
            // This step would undo what an earlier one has done.
            Action::Unchanged if self.deployment.written.contains(&resource.id) => Action::Update,
            action => action,
        };
        self.deployment.written.extend((action != Action::Unchanged).then_some(resource.id));
        self.deployment.replaced.extend((action == Action::Replace).then_some(resource.id));
        Ok(action)
    }

    fn change(
        &mut self,
        p: &mut Planner<'a>,
        index: usize,
        resource: &'a Resource,
        sighting: &Sighting,
    ) -> Progress<Action> {
        match self.work {
            _ if sighting.phase == Phase::Deleting => Ok(Action::Replace),
            Work::Kubernetes(work) => {
                objects::change(p, self, resource, sighting, &work.objects[index])
            }
            Work::Queue(_) => queue::require_replaceable(p, resource).map(|()| Action::Replace),
            _ => stacks::change(p, self, resource, sighting, &self.work.stacks()[index]),
        }
    }

    pub fn blocked_if_it_fails(&mut self, action: Progress<Action>) -> Progress<Action> {
        let Err(Halt::Failed(why)) = action else { return action };
        self.note(&why);
        Ok(Action::Blocked)
    }

    pub fn list(&mut self, action: Action, address: &Address) {
        self.deployment.forecast.add(self.step.id, action, address);
    }

    pub fn note(&mut self, text: &str) {
        self.deployment.forecast.notes.push(format!("step {}: {text}", self.step.spec.id));
    }
}

/// What is at `address`, as far as that can be known before any step has run.
fn read<'a>(
    p: &mut Planner<'a>,
    address: &Address,
    facts: &Evidence,
) -> Progress<Option<&'a Sighting>> {
    let is_unmade =
        matches!(address.place, Place::Cluster(_)) && !p.state.places().contains(&address.place);
    if is_unmade || address.name.contains(UNKNOWN) {
        return Ok(None);
    }
    let query =
        |_: &Planner| ReadAddress(Target { facts: facts.clone(), ..Target::at(address.clone()) });
    let presence = p.observe(address.clone(), Freshness::default(), query);
    Ok(presence
        .map_err(|halt| in_vain(halt, "cannot check for collisions with", address))?
        .sighting())
}

fn in_vain(halt: Halt, what: &str, address: &Address) -> Halt {
    match halt {
        Halt::Unreadable(fault) => {
            Halt::Unreadable(Fault::invalid(format!("{what} {address}: {fault}")))
        }
        other => other,
    }
}
