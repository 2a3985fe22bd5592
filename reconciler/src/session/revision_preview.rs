//! `up --dry-run`: what a revision would create, change, replace and delete. It writes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use quittance_ledger::{Address, ResourceId, When};
use quittance_planner::context::Kinds;
use quittance_planner::data::IsEmpty;
use quittance_planner::keeping::shared;
use quittance_planner::preview::{self, Action};
use quittance_planner::pruning::{Decision, Wanted, decide, declares, sits_out};
use quittance_planner::steps::drift::{self, ListAutoscalers};
use quittance_planner::steps::kubernetes::{TryChange, Way};
use quittance_planner::steps::{reuse, shared_objects};
use quittance_planner::world::object::namespace_of;
use quittance_planner::world::{Attempt, ObjectWork, StackWork, Work, stack, volumes};
use quittance_replay::{Resource, Standing, State, Step, pattern_of, shell_word};

use super::environment::options_for;
use super::forecast::{Fates, foretell};
use super::opening::Mode;
use super::preview::{Preview, ResourcePreview, declarations, order, read_claimed, step_preview};
use super::revision::Prepared;
use super::writer::unmasked;
use super::{Quittance, RunOptions};
use crate::Error;
use crate::cloud::{Fault, Sighting, Target, ask};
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
        let (blueprint, files) =
            self.draft_for(&options_for(run, options), Mode::Environment, lookup.open())?;
        let goes_on = self.is_unfinished_work_on(open, &blueprint, &files);
        let Prepared { drivers, mut state, notes, .. } =
            self.prepare_revision(open, blueprint, files).await?;
        state.discarding = self.discards_for(open, &drivers).await?;
        if goes_on {
            state.discarding.extend_from_slice(&unmasked(open, &drivers.secrets).discarding);
        }
        let (drivers, kinds) = (Arc::new(drivers), quittance_planner::kinds::built_in());
        let mut rehearsal = Rehearsal {
            drivers: &drivers,
            state: &state,
            kinds,
            decisions: BTreeMap::new(),
            notes,
        };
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
            notes: notes.iter().map(|note| drivers.secrets.mask_name(note)).collect(),
        })
    }
}

struct Rehearsal<'a> {
    drivers: &'a Arc<Drivers>,
    /// The revision has begun in this state, and none of its steps has.
    state: &'a State,
    kinds: Kinds,
    /// What the pruning would drop or move.
    decisions: BTreeMap<ResourceId, Decision>,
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
            if sits_out(state, step) && declares(step) {
                let work = self.drivers.work(&next_attempt(state, step)).await;
                sitting_out.extend(work.map(|work| (step.id, work)));
            }
        }
        let present = read_claimed(self.drivers, works.iter().map(|(_, work)| work)).await?;
        let (mut actions, mut wanted) = (Actions::new(), Wanted::default());
        works.iter().for_each(|(step, work)| wanted.add(step.id, work.rules()));
        sitting_out.iter().for_each(|(step, work)| wanted.add(*step, work.rules()));
        self.decisions.extend(decide(state, &wanted));
        for (step, work) in &works {
            actions.insert(step.id.0 as usize, self.changes(step, work, &present).await?);
        }
        self.add_pruning(&mut actions).await?;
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
            let is_in_own_namespace = namespace_of(address).is_some_and(|namespace| {
                state.at(&namespace).any(|it| it.standing == Standing::Owned)
            });
            let is_shared = shared::is_listed(&step.spec.shared, address, is_in_own_namespace);
            let action = match ours {
                Some((Some(resource), sighting))
                    if resource.standing == Standing::Owned || resource.is_waived_object() =>
                {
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
                            changes.extend(self.lose_members(step, resource, stack).await);
                            if sighting
                                .detail::<stack::Detail>()
                                .is_some_and(|it| it.rollback_failed)
                            {
                                self.note(
                                    step,
                                    &format!(
                                        "the failed rollback of {address} would be continued first"
                                    ),
                                );
                            }
                            change_stack(resource, sighting, stack)
                        }
                    }
                }
                _ if is_shared => match work {
                    Work::Kubernetes(work) if ours.is_some() => {
                        self.share(step, &work.objects[index]).await?
                    }
                    _ => Action::Share,
                },
                // An interrupted attempt may have made it, and the revision would bind it first.
                Some((_, it)) if it.marks.run == state.opening.uid => Action::Resolve,
                Some((_, it)) if is_a_claim_of_ours(state, it) => Action::Update,
                Some(_) if preview::first_action(address) == Action::Create => Action::Collides,
                _ => preview::first_action(address),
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

    /// Says what would become of the members that the new template no longer has.
    async fn lose_members(
        &mut self,
        step: &Step,
        stack: &Resource,
        work: &StackWork,
    ) -> Vec<(Action, Address)> {
        let (declared, mut fates) = (declarations(work), Vec::new());
        for (mut action, member) in
            preview::lost_members(self.state, &self.kinds, stack, |id| declared.certainly_lacks(id))
        {
            let address = member.address.clone();
            if action == Action::Blocked {
                let target =
                    Target { identity: member.identity.clone(), ..Target::at(address.clone()) };
                match ask(&**self.drivers, vec![IsEmpty(target)]).await.remove(0) {
                    Ok(true) => action = Action::Delete,
                    _ => self.note(
                        step,
                        &format!(
                            "{address} holds data; `--discard {}` lets it go",
                            shell_word(&pattern_of(&address))
                        ),
                    ),
                }
            }
            fates.push((action, address));
        }
        fates
    }

    async fn share(
        &mut self,
        step: &Step,
        ObjectWork { address, body, .. }: &ObjectWork,
    ) -> Result<Action, Error> {
        let fields =
            ask(&**self.drivers, vec![shared_objects::Compare(address.clone(), body.clone())])
                .await
                .remove(0);
        let staleness = shared_objects::staleness(
            address,
            &fields.map_err(|fault| cannot_try(address, fault))?,
        );
        staleness.iter().for_each(|why| self.note(step, why));
        Ok(staleness.map_or(Action::Share, |_| Action::Blocked))
    }

    fn is_dropped(&self, resource: &Resource) -> bool {
        self.state.lineage(resource).any(|it| self.decisions.get(&it.id) == Some(&Decision::Drop))
    }

    /// Returns the manifest, less the `replicas` that an autoscaler has taken over.
    async fn to_apply(
        &self,
        object: &ObjectWork,
        sighting: &Sighting,
    ) -> Result<Arc<serde_json::Value>, Error> {
        if !drift::is_rescaled(&object.body, sighting) {
            return Ok(object.body.clone());
        }
        let autoscalers =
            ask(&**self.drivers, vec![ListAutoscalers(object.address.clone())]).await.remove(0);
        let autoscalers = autoscalers.map_err(|fault| cannot_try(&object.address, fault))?;
        let stays = |it: &Sighting| {
            self.state.known(&it.address, &it.identity).is_none_or(|it| !self.is_dropped(it))
        };
        Ok(drift::for_rescaled(self.state, &object.body, sighting, autoscalers.iter().any(stays)))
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
        let body = self.to_apply(object, sighting).await?;
        if drift::is_applied(&body, sighting) {
            return Ok(Action::Unchanged);
        }
        if let Some(why) = drift::obstacle_to_scaling(self.state, resource, &body, sighting) {
            self.note(step, &why);
            return Ok(Action::Blocked);
        }
        let address = &object.address;
        let target = Target { identity: resource.identity.clone(), ..Target::at(address.clone()) };
        let marks = sighting.marks.clone();
        let way = ask(&**self.drivers, vec![TryChange { target, body, marks }]).await.remove(0);
        let way = way.map_err(|fault| cannot_try(address, fault))?;
        let is_freed = |holder: &Option<String>| {
            self.state
                .resources
                .iter()
                .any(|it| holder.is_some() && it.identity == *holder && self.is_dropped(it))
        };
        let why = match (way, obstacle) {
            (Way::InPlace, _) => return Ok(Action::Update),
            (Way::Anew(_), None) => return Ok(Action::Replace),
            (Way::Anew(cause), Some(obstacle)) => {
                format!("cannot be changed in place, and {obstacle} ({cause})")
            }
            (Way::Taken { holder, .. }, _) if is_freed(&holder) => return Ok(Action::Update),
            (Way::None(cause) | Way::Taken { cause, .. }, _) => {
                format!("would be refused: {cause}")
            }
        };
        self.note(step, &format!("{address} {why}"));
        Ok(Action::Blocked)
    }

    async fn add_pruning(&mut self, actions: &mut Actions) -> Result<(), Error> {
        let (state, mut pruned) = (self.state, self.state.clone());
        for resource in &mut pruned.resources {
            resource.spared = false;
            resource.dropped |= self.decisions.get(&resource.id) == Some(&Decision::Drop);
        }
        let Fates { actions: fates, contents, notes } =
            foretell(self.drivers.clone(), pruned, Default::default()).await?;
        let position = |resource: &Resource| resource.step.map_or(0, |step| step.0 as usize);
        for resource in state.resources.iter().filter(|it| !it.standing.is_settled()) {
            let action = match state.lineage(resource).find_map(|it| self.decisions.get(&it.id)) {
                Some(Decision::Drop) => fates[resource.id.0 as usize],
                Some(Decision::MoveTo(step))
                    if Some(*step) != resource.step && resource.parent().is_none() =>
                {
                    Action::Move
                }
                _ => continue,
            };
            actions.entry(position(resource)).or_default().push((action, resource.address.clone()));
        }
        for (container, holder) in contents {
            actions
                .entry(position(state.resource(container)))
                .or_default()
                .push((Action::Delete, holder));
        }
        self.notes.extend(notes);
        Ok(())
    }
}

/// A StatefulSet's claims are only recorded once they matter. One that is older is a stranger's.
fn is_a_claim_of_ours(state: &State, claim: &Sighting) -> bool {
    let ordinal = claim.address.name.rsplit('-').next().unwrap_or_default();
    state.resources.iter().any(|set| {
        set.created <= claim.created && volumes::claims_of(set, ordinal).contains(&claim.address)
    })
}

fn cannot_try(address: &Address, fault: Fault) -> Error {
    Error::Input(format!("cannot try the change of {address}: {fault}"))
}

fn next_attempt(state: &State, step: &Step) -> Attempt {
    let mut attempt = Attempt::next(state, step);
    attempt.marks.claim = UNKNOWN.into();
    attempt
}

fn why_it_would_not_run(state: &State, step: &Step) -> Option<&'static str> {
    Some(match step.spec.when {
        _ if step.dropped && step.spec.cleanup => {
            "it is dropped, and its `cleanup` would not run; `teardown --step` runs that while the old files are there"
        }
        _ if step.dropped => "it is dropped",
        When::Failure => "it only runs after a failure",
        _ if step.can_be_carried() => "it is `once`, and would not run again",
        _ if sits_out(state, step) => "it is `once` and cannot run again, so it would fail",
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
