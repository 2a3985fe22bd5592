//! Which resources a revision has no use for. The loop and `up --dry-run` both ask here.
//!
//! A manifest or a template says all that it wants. A command does not, so what one made stays for
//! as long as its step does.

use std::collections::BTreeMap;

use foldhash::HashMap;
use quittance_ledger::{Address, Operation, Place, ResourceId, StepId, StepKind, When, fact};
use quittance_replay::{AttemptRecord, Resource, Standing, State, Step};

use crate::keep_and_shared::shared;
use crate::world::Work;
use crate::world::eks;
use crate::world::object;
use crate::world::processes::{self, READ_FROM, WRITTEN};

/// What becomes of a resource that its own step has no more use for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Drop,
    /// To the step that uses it.
    MoveTo(StepId),
}

/// What a revision's files ask for.
#[derive(Default)]
pub struct Wanted<'a> {
    /// Each address that they name, with the steps that name it.
    addresses: HashMap<&'a Address, Vec<StepId>>,
    /// The digest of each command that has yet to run.
    commands: HashMap<StepId, &'a str>,
}

impl<'a> Wanted<'a> {
    pub fn add(&mut self, step: StepId, work: &'a Work) {
        let staged = work.stacks().iter().filter_map(|stack| stack.template.staged());
        for address in work.claims().into_iter().map(|(it, _)| it).chain(staged) {
            self.addresses.entry(address).or_default().push(step);
        }
        if let Work::Command(command) = work {
            self.commands.insert(step, &command.written);
        }
    }
}

/// Says whether the step takes no part in a revision that passes, and so keeps all that it has.
pub fn sits_out(state: &State, step: &Step) -> bool {
    let ran_before = step.history.last().is_some_and(|it| it.revision < state.revision());
    !step.dropped && (step.spec.when == When::Failure || step.spec.once && ran_before)
}

/// Says whether the step's files name what it uses, and it has run and so can take things over.
pub fn declares(step: &Step) -> bool {
    !matches!(step.spec.kind, StepKind::Command | StepKind::Check) && step.attempt > 0
}

/// Lists the objects of the dropped commands, each with the key under which a read of it is noted.
/// A tool that finds an object as it should be only reads it.
///
/// The key is the step's id if `reader` is newer than that step, and may be its successor.
pub(crate) fn left_by_dropped_commands(state: &State, reader: &Step) -> BTreeMap<Address, String> {
    let left = dropped_commands(state).flat_map(|step| {
        let owned = state.resources_of(step).filter(|it| it.standing == Standing::Owned);
        owned.map(move |object| match is_newer(reader, step) {
            true => (object.address.clone(), step.spec.id.clone()),
            false => (object.address.clone(), read_key(object)),
        })
    });
    left.collect()
}

fn is_newer(step: &Step, than: &Step) -> bool {
    step.history.first().is_none_or(|first| first.started > than.started)
}

/// No step's id has this form.
fn read_key(object: &Resource) -> String {
    format!("#{}", object.id.0)
}

fn has_read(state: &State, reader: &Step, key: &str) -> bool {
    processes::of(state, reader).flat_map(|it| READ_FROM.of(it)).any(|it| it == key)
}

/// Says whether the command of `step` is written as the last one of `dropped` was.
fn runs_the_same(state: &State, wanted: &Wanted, step: &Step, dropped: &Step) -> bool {
    let last = |step| processes::of(state, step).filter_map(|it| WRITTEN.of(it)).last();
    let next = wanted.commands.get(&step.id).copied().or_else(|| last(step));
    next.is_some() && next == last(dropped)
}

fn dropped_commands(state: &State) -> impl Iterator<Item = &Step> {
    state.steps.iter().filter(|it| it.dropped && !it.pruned && is_command(it))
}

/// Lists the resources that go or move. What derives from one shares its fate, and is not listed.
pub fn decide(state: &State, wanted: &Wanted) -> Vec<(ResourceId, Decision)> {
    let mut users = Users { state, by_root: HashMap::default() };
    let on_record = || state.resources.iter().filter(|it| is_pruning_candidate(state, it));
    for resource in on_record() {
        let naming = wanted.addresses.get(&resource.address).into_iter().flatten();
        naming.for_each(|step| users.add(resource, *step));
        match (is_in_question(state, users.root(resource)), resource.step) {
            (false, Some(own)) => users.add(resource, own),
            _ if users.of(resource).is_some() => {}
            _ => changers(state, resource).for_each(|step| users.add(resource, step)),
        }
    }
    users.add_heirs_of_commands(wanted);
    for stays in on_record().filter(|it| it.standing == Standing::Owned) {
        let Some(user) = users.of(stays) else { continue };
        // A container would take it along, and a predecessor's namesakes are its own by now.
        let container = object::namespace_of(&stays.address);
        let predecessors = state.at(&stays.address).filter(|it| it.parent().is_none());
        let holders = container.iter().flat_map(|it| state.at(it)).chain(predecessors);
        holders
            .filter(|it| is_pruning_candidate(state, it))
            .for_each(|holder| users.add(holder, user));
    }
    users.add_hosts();

    let in_question = on_record().filter(|it| it.parent().is_none() && is_in_question(state, it));
    let decisions = in_question.filter_map(|resource| {
        let decision = match users.of(resource).map(|user| state.step(user)) {
            None => Decision::Drop,
            Some(own) if Some(own.id) == resource.step && !is_command(own) => return None,
            Some(user) => Decision::MoveTo(user.id),
        };
        Some((resource.id, decision))
    });
    decisions.collect()
}

/// The step that each root resource, from which others derive, should belong to.
struct Users<'a> {
    state: &'a State,
    by_root: HashMap<ResourceId, StepId>,
}

impl<'a> Users<'a> {
    fn root(&self, resource: &'a Resource) -> &'a Resource {
        self.state.lineage(resource).last().unwrap_or(resource)
    }

    fn of(&self, resource: &'a Resource) -> Option<StepId> {
        self.by_root.get(&self.root(resource).id).copied()
    }

    /// Its own step comes first, and then the one that a teardown reaches last.
    fn add(&mut self, resource: &'a Resource, step: StepId) {
        let (state, root) = (self.state, self.root(resource));
        let chosen = self.by_root.entry(root.id).or_insert(step);
        if root.step != Some(*chosen)
            && (root.step == Some(step) || state.depends_on(*chosen, step))
        {
            *chosen = step;
        }
    }

    /// A command that goes on with a dropped command's work, as after a change of its id, relies on
    /// more than it changes: Helm's records and namespace, for example.
    fn add_heirs_of_commands(&mut self, wanted: &Wanted) {
        let state = self.state;
        for step in dropped_commands(state) {
            let made = || state.resources_of(step).filter(|it| is_pruning_candidate(state, it));
            let changer = made()
                .find_map(|object| changers(state, object).find(|it| is_command(state.step(*it))));
            let succeeds_it = |other: &&Step| {
                has_read(state, other, &step.spec.id)
                    || is_newer(other, step) && runs_the_same(state, wanted, other, step)
            };
            let heir = changer.or(state.current_steps().find(succeeds_it).map(|it| it.id));
            heir.into_iter().for_each(|heir| made().for_each(|it| self.add(it, heir)));
        }
    }

    /// The scope never changes, so a cluster that a step made stays for as long as the run.
    fn add_hosts(&mut self) {
        let state = self.state;
        for (name, cluster) in &state.opening.scope.clusters {
            let host = eks::host_of(state, &Place::Cluster(name.clone()));
            let ran = state.current_steps().find(|it| it.attempt > 0).map(|it| it.id);
            let Some((host, step)) = host.zip(cluster.after.first().copied().or(ran)) else {
                continue;
            };
            state
                .at(&host)
                .filter(|it| is_pruning_candidate(state, it))
                .for_each(|it| self.add(it, step));
        }
    }
}

/// Leaves out the run's own bookkeeping, what was never the run's, and what is already decided.
fn is_pruning_candidate(state: &State, resource: &Resource) -> bool {
    matches!(resource.address.place, Place::Region(_) | Place::Cluster(_))
        && resource.standing != Standing::Released
        && !resource.is_sighted()
        && !shared::is_record(resource)
        && !resource.is_a_call()
        && !state.lineage(resource).any(|it| it.dropped)
        && resource.step.is_some_and(|step| !state.step(step).pruned)
}

fn is_command(step: &Step) -> bool {
    step.spec.kind == StepKind::Command
}

/// Says whether the resource goes unless some step is found to use it.
fn is_in_question(state: &State, root: &Resource) -> bool {
    let Some(step) = root.step.map(|step| state.step(step)) else { return false };
    let attempt = (root.attempt as usize).checked_sub(1).and_then(|it| step.history.get(it));
    let by_a_command =
        attempt.is_some_and(|it| step.definition_at(it.started).kind == StepKind::Command);
    let declared = (root.claim.is_some() || root.reassigned) && !by_a_command;
    step.dropped || !sits_out(state, step) && (declared || by_a_command && !is_command(step))
}

/// Yields the steps that have used the resource and have no work to name it: commands since the
/// last revision that passed, and steps that sit this one out.
fn changers<'a>(state: &'a State, resource: &'a Resource) -> impl Iterator<Item = StepId> {
    let relayed =
        resource.request.as_ref().filter(|it| it.by_tool && it.operation == Operation::Update);
    let changed = move |step: &&Step| {
        // A tool may have made its change in a revision that failed, and have nothing left to do.
        let recent = |attempt: &&AttemptRecord| {
            attempt.started == step.started
                || attempt.revision > state.last_passed_revision().max(1)
        };
        let during = |stamp| {
            let mut attempts = step.history.iter().rev().take_while(recent);
            attempts.any(|attempt| {
                attempt.started < stamp
                    && attempt.finish.as_ref().is_none_or(|end| stamp < end.stamp)
            })
        };
        let updated =
            fact::UPDATED_BY.of(resource, &step.spec.id) == Some(&step.attempt.to_string());
        // A creation that finds the name taken leaves a claim of its own there.
        let tried = state.at(&resource.address).any(|claim| {
            claim.step == Some(step.id)
                && claim.id > resource.id
                && claim.identity.is_none()
                && during(claim.recorded)
        });
        updated
            || tried
            || has_read(state, step, &read_key(resource))
            || step.spec.track && relayed.is_some_and(|it| during(it.sent))
            || resource
                .preparations
                .iter()
                .any(|it| it.change_set.step == step.id && during(it.prepared))
    };
    let has_no_declared_work = move |step: &&Step| {
        let ran_now = step.history.last().is_some_and(|it| it.revision == state.revision());
        is_command(step) && ran_now || sits_out(state, step) && step.attempt > 0
    };
    state.current_steps().filter(has_no_declared_work).filter(changed).map(|step| step.id)
}
