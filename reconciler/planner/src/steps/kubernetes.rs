//! A `kubernetes` step: create or update each object, wave by wave, and wait until it is ready.

use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::fact::{self, Parsed};
use quittance_ledger::{Address, Answer, Evidence, Operation, StepKind};
use quittance_replay::{Resource, Standing, Step};
use serde_json::Value;

use super::approval::{Details, detail};
use super::object_update::{self, Update};
use super::step_attempt::StepAttempt;
use super::{StepRules, reuse, shared_objects, slots};
use crate::context::requests::{self, not_refused, send, sent_since};
use crate::context::{Freshness, Halt, Planner, Progress, all};
use crate::keep_and_shared::shared;
use crate::ownership::claims::{self, still_there};
use crate::world::object;
use crate::world::object::Role;
use crate::world::{KubernetesWork, ObjectWork, Phase, Presence, ReadPresence, Request, Sighting};

/// How long a custom resource's controller gets to say that the resource is not ready.
const FIRST_STATUS_WAIT: Duration = Duration::from_secs(5);
/// The attempt for which a Job or a Pod was seen to succeed.
const SUCCEEDED: Parsed<StepAttempt> = Parsed::new("succeeded_for");

impl StepRules for KubernetesWork {
    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
        let (mut applied, mut borrowed) = (Vec::new(), Vec::new());
        for wave in self.objects.chunk_by(|one, other| one.turn.wave == other.turn.wave) {
            if self.wait && wave[0].turn.is_test {
                all_ready(p, step, &applied, &borrowed)?;
            }
            let mut fresh = Vec::new();
            all(wave.iter().map(|object| {
                if self.wait {
                    await_webhooks(p, step, object, &applied)?;
                }
                if !shared::covers(p, step, &object.address) {
                    return apply(p, step, object, wave).map(|resource| fresh.push(resource));
                }
                let sighting = shared_objects::provide(p, step, object)?;
                match Role::of(&object.address.kind) {
                    Role::Definition => shared_objects::ready(p, step, sighting)?,
                    role => borrowed.extend((role >= Role::Workload).then_some(sighting)),
                }
                Ok(())
            }))?;
            let definitions =
                fresh.iter().filter(|it| Role::of(&it.address.kind) == Role::Definition);
            all(definitions.map(|resource| ready(p, step, resource)))?;
            applied.extend(fresh);
        }
        if self.wait {
            all_ready(p, step, &applied, &borrowed)?;
        }
        Ok(Evidence::new())
    }

    fn details(&self) -> Details {
        self.objects.iter().map(|it| detail("object", &it.address)).collect()
    }
}

/// Waits for the objects that the step has applied, and for the shared ones that it uses.
fn all_ready(
    p: &mut Planner,
    step: &Step,
    applied: &[&Resource],
    shared: &[&Sighting],
) -> Progress {
    let own = all(applied.iter().map(|object| match object::reports_readiness(&object.address) {
        true => ready(p, step, object),
        false => Ok(()),
    }));
    all([own, all(shared.iter().map(|object| shared_objects::ready(p, step, object)))])
}

/// A webhook with no server behind it yet would refuse the object, or be passed over.
fn await_webhooks(
    p: &mut Planner,
    step: &Step,
    object: &ObjectWork,
    applied: &[&Resource],
) -> Progress {
    let turn = &object.turn;
    if turn.servers.is_empty() && turn.possible_servers.is_empty() {
        return Ok(());
    }
    let request = p.state.at(&object.address).next().and_then(|it| it.request.as_ref());
    let refused = request.is_some_and(|it| matches!(it.answer, Some(Answer::Deferred(_))));
    let names = turn.servers.iter().chain(turn.possible_servers.iter().filter(|_| refused));
    let servers = applied.iter().filter(|object| {
        object.is("Deployment.apps")
            && names.clone().any(|name| name == object.address.local_name())
    });
    all(servers.map(|server| ready(p, step, server)))
}

fn apply<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    object: &ObjectWork,
    wave: &[ObjectWork],
) -> Progress<&'a Resource> {
    reuse::finish_replacing(p, step, &object.address)?;
    let resource = claims::claim(p, step, &object.address, &Evidence::new())?;
    let ours_to_make = resource.step == Some(step.id) && resource.attempt == step.attempt;
    if ours_to_make && resource.claim.is_some() {
        if resource.request.is_none() {
            slots::make_room(p, step, object, wave)?;
        }
        return claims::create(p, step, resource, &object.body).map(|()| resource);
    }
    let receipt = fact::UPDATED_BY.is(&step.spec.id, step.attempt);
    if resource.facts.get(&receipt.0) == Some(&receipt.1) {
        return Ok(resource);
    }
    settle_other_claims(p, step, &object.address)?;
    let mut body = object.body.clone();
    if reuse::applies(p.state) {
        let Some(due) = update_due(p, step, resource, object)? else {
            // A pruning must know that the step uses another's object, even once it no longer runs.
            let is_anothers = resource.step != Some(step.id) && step.spec.once;
            return p.note(resource, is_anothers.then_some(receipt)).map(|()| resource);
        };
        body = due;
    }
    if sent_since(resource, Operation::Update, step.started.seq).is_some() {
        not_refused(resource, step.started.seq)?;
        still_there(p, resource, p.current(resource))?;
    }
    slots::make_room(p, step, object, wave)?;
    let maker = resource.step.map(|maker| p.state.step(maker));
    let takes_over = maker.is_some_and(|it| it.dropped || it.spec.kind == StepKind::Kubernetes);
    let marks = requests::marks(p, resource);
    send(
        p,
        resource,
        Request::Update { body, marks, receipt, takes_over, step: step.spec.id.clone() },
    )
}

/// Waits for a step that is creating the object too. Any other unbound claim on it will come to
/// nothing by itself.
fn settle_other_claims(p: &mut Planner, step: &Step, address: &Address) -> Progress {
    let state = p.state;
    let mut unbound =
        state.at(address).filter(|it| it.standing == Standing::Claimed && !shared::is_record(it));
    unbound.try_for_each(|claim| match claim.step.map(|maker| state.step(maker)) {
        Some(maker) if maker.id != step.id && maker.is_running() => {
            Err(Halt::Waiting(format!("step {} to create {address}", maker.spec.id)))
        }
        _ => p.idle(claim).and_then(|()| claims::resolve(p, claim)),
    })
}

/// Returns what to apply to an object from before this attempt, unless it needs no write. One that
/// no write can bring up to date is replaced.
fn update_due<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    resource: &'a Resource,
    object: &ObjectWork,
) -> Progress<Option<Arc<Value>>> {
    if SUCCEEDED.of(resource) == Some(StepAttempt::latest(step)) {
        return Ok(None);
    }
    let sighting = reuse::look(p, step, resource)?;
    let update = match object_update::due(p, step, resource, object, sighting)? {
        Update::Apply(body) if not_refused(resource, step.started.seq).is_err() => {
            let way = object_update::try_change(p, resource, &body)?;
            object_update::after_trying(p, resource, body, way)?
        }
        update => update,
    };
    match update {
        Update::Unneeded => Ok(None),
        Update::Apply(body) => Ok(Some(body)),
        Update::Replace => reuse::replace(p, step, resource),
    }
}

/// Once an object has been seen ready, it stays so for this attempt.
fn ready(p: &mut Planner, step: &Step, object: &Resource) -> Progress {
    let (attempt, address) = (StepAttempt::latest(step), &object.address);
    if SUCCEEDED.of(object).as_ref() == Some(&attempt) {
        return Ok(());
    }
    let changed = object.touched.max(step.started);
    let fresh = Freshness::after(changed);
    let ending = match p.presence(object, fresh)? {
        Presence::Absent(absence) => &absence.ending,
        Presence::Present(_) => &still_there(p, object, fresh)?.ending,
    };
    let failed = |why| Err(Halt::Failed(format!("{address} failed: {why}")));
    match ending {
        // It may be cleaned away at any moment, and a resumed step must still know.
        Some(Ok(())) => return p.note(object, [SUCCEEDED.is(attempt)]),
        Some(Err(why)) => return failed(why),
        None => {}
    }
    let sighting = still_there(p, object, fresh)?;
    let patience = changed.at + FIRST_STATUS_WAIT.min(step.spec.timeout / 3);
    match sighting.phase {
        Phase::Ready if sighting.silent && p.asked_at::<ReadPresence>(&object.id).at < patience => {
            if p.pause_until(patience).is_ok() {
                p.presence(object, fresh.asked_from(patience))?;
            }
            p.watch(object, format!("{address}: a word from its controller"))
        }
        Phase::Ready => Ok(()),
        Phase::Failed => failed(&sighting.note),
        _ => p.watch(object, format!("{address}: {}", sighting.note)),
    }
}
