//! `up --dry-run`: what a revision would create, change, replace and delete. It writes nothing.

use std::collections::BTreeMap;

use quittance_ledger::{Address, ResourceId, Time, When};
use quittance_planner::kinds::stateful_set::CLAIM_TEMPLATES;
use quittance_planner::kinds::{Kinds, stack};
use quittance_planner::preview::{self, Action};
use quittance_planner::pruning::{self, Decision, Wanted};
use quittance_planner::steps::kubernetes::{ObjectWork, TryChange, Way};
use quittance_planner::steps::stack::StackWork;
use quittance_planner::steps::{Attempt, Work};
use quittance_planner::{Goal, Situation, reuse, shared};
use quittance_replay::{Resource, Standing, State, Step};

use super::environment::options_for;
use super::opening::Mode;
use super::preview::{Preview, ResourcePreview, declarations, order, read_claimed, step_preview};
use super::revision::Prepared;
use super::{Quittance, RunOptions};
use crate::Error;
use crate::cloud::{Sighting, Target, ask};
use crate::drivers::Drivers;
use crate::runfile::UNKNOWN;

/// By the position of each step, this says what would become of which address.
type Actions = BTreeMap<usize, Vec<(Action, Address)>>;

impl Quittance {
    pub(crate) async fn preview_up(
        &self,
        name: &str,
        options: &RunOptions,
    ) -> Result<Preview, Error> {
        let lookup = self.look_up(name).await?;
        let Some(open) = lookup.open().filter(|state| !state.is_torn_down()) else {
            let mut preview = self.plan(&options_for(&lookup.free, options), false).await?;
            let unfinished = lookup.open().map(|it| &it.opening.run);
            preview.notes.extend(
                unfinished.map(|run| format!("the teardown of run {run} would come first")),
            );
            return Ok(preview);
        };
        let run = &open.opening.run;
        let (blueprint, files) = self.draft(&options_for(run, options), Mode::Environment)?;
        let Prepared { drivers, state, notes, .. } =
            self.prepare_revision(open, blueprint, files).await?;
        let mut rehearsal =
            Rehearsal { drivers: &drivers, state: &state, kinds: Kinds::built_in(), notes };
        let actions = rehearsal.actions().await?;

        let Rehearsal { kinds, notes, .. } = rehearsal;
        let specs = Vec::from_iter(state.steps.iter().map(|step| step.spec.clone()));
        let shown = |(action, address): &(Action, Address)| {
            let name = drivers.secrets.mask_name(&address.name);
            ResourcePreview::of(&kinds, *action, &Address { name, ..address.clone() })
        };
        let steps =
            order(&specs).into_iter().filter(|index| !state.steps[*index].pruned).map(|index| {
                step_preview(
                    &specs,
                    index,
                    actions.get(&index).into_iter().flatten().map(shown).collect(),
                )
            });
        Ok(Preview {
            run: run.clone(),
            scope: vec![format!(
                "revision {}, in the run's own account and clusters",
                state.revision()
            )],
            steps: steps.collect(),
            notes: notes.iter().map(|note| drivers.secrets.mask(note)).collect(),
        })
    }
}

struct Rehearsal<'a> {
    drivers: &'a Drivers,
    /// The revision has begun in this state, and none of its steps has.
    state: &'a State,
    kinds: Kinds,
    notes: Vec<String>,
}

impl Rehearsal<'_> {
    async fn actions(&mut self) -> Result<Actions, Error> {
        let (state, mut works, mut sitting_out) = (self.state, Vec::new(), Vec::new());
        for step in state.steps.iter().filter(|step| !step.pruned) {
            match why_it_would_not_run(state, step) {
                Some(why) => self.note(step, why),
                None => works.push((step, self.work(step).await?)),
            }
            if pruning::sits_out(state, step) && pruning::declares(step) {
                let work = self.drivers.work(&next_attempt(state, step)).await;
                sitting_out.extend(work.map(|work| (step.id, work)));
            }
        }
        let present = read_claimed(self.drivers, works.iter().map(|(_, work)| work)).await?;
        let (mut actions, mut wanted) = (Actions::new(), Wanted::default());
        for (step, work) in &works {
            wanted.add(step.id, work.rules());
            actions.insert(step.id.0 as usize, self.changes(step, work, &present).await?);
        }
        sitting_out.iter().for_each(|(step, work)| wanted.add(*step, work.rules()));
        self.add_pruning(&wanted, &mut actions);
        Ok(actions)
    }

    fn note(&mut self, step: &Step, text: &str) {
        self.notes.push(format!("step {}: {text}", step.spec.id));
    }

    /// Renders the step with the outputs that the others last gave, or else with stand-ins.
    async fn work(&mut self, step: &Step) -> Result<Work, Error> {
        if let Ok(work) = self.drivers.work(&next_attempt(self.state, step)).await {
            return Ok(work);
        }
        self.note(step, "it needs what an earlier step has yet to give, so its list is a guess");
        let blueprint =
            self.drivers.blueprint.as_ref().ok_or_else(|| Error::Internal("no files".into()))?;
        let aws = self.state.opening.scope.aws.as_ref();
        let (mut work, _) = blueprint.trial(blueprint.position(&step.spec.id)?, aws)?;
        if let (Work::Kubernetes(work), Some(name)) = (&mut work, &step.spec.cluster) {
            _ = async {
                self.drivers.cluster(name)?.resolve_namespaces(&mut work.objects, &[]).await
            }
            .await;
        }
        Ok(work)
    }

    async fn changes(
        &mut self,
        step: &Step,
        work: &Work,
        present: &BTreeMap<Address, Sighting>,
    ) -> Result<Vec<(Action, Address)>, Error> {
        let (state, mut changes) = (self.state, Vec::new());
        for (index, (address, _)) in work.rules().claims().into_iter().enumerate() {
            let ours = present.get(address).map(|it| (state.known(address, &it.identity), it));
            let is_shared = step.options.shared.iter().any(|it| shared::matches(it, address));
            let action = match ours {
                Some((Some(resource), sighting)) if resource.standing == Standing::Owned => {
                    match work {
                        Work::Kubernetes(work) => {
                            self.change_object(step, resource, sighting, &work.objects[index])
                                .await?
                        }
                        Work::Queue(_) if state.keepers(resource).any(|it| it.keep_record) => {
                            Action::Blocked
                        }
                        Work::Queue(_) => Action::Replace,
                        _ => {
                            let stack = &work.rules().stacks()[index];
                            let declared = declarations(stack);
                            let lacks = |id: &str| declared.certainly_lacks(id);
                            changes.extend(preview::lost_members(state, resource, lacks));
                            change_stack(resource, sighting, stack)
                        }
                    }
                }
                _ if is_shared => Action::Share,
                // An interrupted attempt may have made it, and the revision would bind it first.
                Some((_, it)) if it.marks.run == state.opening.uid => Action::Resolve,
                Some(_) if preview::first_action(&self.kinds, address) == Action::Create => {
                    Action::Collides
                }
                _ => preview::first_action(&self.kinds, address),
            };
            changes.push((action, address.clone()));
        }
        match work {
            Work::Command(_) => self.note(
                step,
                "its command would run, and what that makes, deletes or takes over is not shown",
            ),
            Work::Stack(_) | Work::Cdk(_) => self.note(
                step,
                "only a change set can say what would change or be replaced within a stack",
            ),
            _ => {}
        }
        Ok(changes)
    }

    async fn change_object(
        &mut self,
        step: &Step,
        resource: &Resource,
        sighting: &Sighting,
        object: &ObjectWork,
    ) -> Result<Action, Error> {
        let obstacle = reuse::obstacle_to_replacing(self.state, &self.kinds, resource);
        if matches!(sighting.ending, Some(Err(_))) && obstacle.is_none() {
            return Ok(Action::Replace);
        }
        if object.is_applied_to(sighting) {
            return Ok(Action::Unchanged);
        }
        let address = &object.address;
        let target = Target { identity: resource.identity.clone(), ..Target::at(address.clone()) };
        let marks = sighting.marks.clone();
        let way = ask(self.drivers, vec![TryChange { target, body: object.body.clone(), marks }])
            .await
            .remove(0);
        let way = way.map_err(|fault| {
            Error::Input(format!("cannot try the change of {address}: {fault}"))
        })?;
        let why = match (way, obstacle) {
            (Way::InPlace, _) => return Ok(Action::Update),
            (Way::Anew(_), None) => return Ok(Action::Replace),
            (Way::Anew(cause), Some(obstacle)) => {
                format!("cannot be changed in place, and {obstacle} ({cause})")
            }
            (Way::None(cause), _) => format!("would be refused: {cause}"),
        };
        self.note(step, &format!("{address} {why}"));
        Ok(Action::Blocked)
    }

    fn add_pruning(&mut self, wanted: &Wanted, actions: &mut Actions) {
        let (state, kinds) = (self.state, &self.kinds);
        let decisions = BTreeMap::<ResourceId, _>::from_iter(pruning::decide(state, kinds, wanted));
        let (observations, busy) = (&Default::default(), &Default::default());
        let (goal, now) = (Goal::Teardown, Time::now());
        let fates = preview::fates(Situation { state, observations, kinds, busy, goal, now });
        for resource in state.resources.iter().filter(|it| !it.standing.is_settled()) {
            let decision = state.lineage(resource).find_map(|it| decisions.get(&it.id));
            let action = match decision {
                Some(Decision::Drop) => fates[resource.id.0 as usize],
                Some(Decision::MoveTo(step))
                    if Some(*step) != resource.step && resource.parent().is_none() =>
                {
                    Action::Move
                }
                _ => continue,
            };
            let step = resource.step.map_or(0, |step| step.0 as usize);
            actions.entry(step).or_default().push((action, resource.address.clone()));
            if action == Action::Delete && CLAIM_TEMPLATES.of(resource).next().is_some() {
                self.notes
                    .push(format!("the volume claims of {} would go with it", resource.address));
            }
        }
    }
}

fn next_attempt(state: &State, step: &Step) -> Attempt {
    let mut attempt = Attempt::next(state, step);
    attempt.marks.claim = UNKNOWN.into();
    attempt
}

fn why_it_would_not_run(state: &State, step: &Step) -> Option<&'static str> {
    Some(match step.when {
        _ if step.dropped && step.options.cleanup => {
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

fn change_stack(stack: &Resource, sighting: &Sighting, work: &StackWork) -> Action {
    let Some(detail) = sighting.detail::<stack::Detail>() else { return Action::Update };
    let applied = stack.preparations.last().filter(|it| it.outputs.is_some());
    let same_template =
        applied.is_some_and(|it| it.change_set.template_digest == work.template_digest);
    let same_parameters =
        work.parameters.iter().all(|(name, it)| detail.parameters.get(name) == Some(it));
    let (key, settings) = work.settings();
    let same_settings = stack.facts.get(&key) == Some(&settings);
    match (detail.creation_failed, same_template && same_parameters && same_settings) {
        (true, _) => Action::Replace,
        (_, true) => Action::Unchanged,
        (_, false) => Action::Update,
    }
}
