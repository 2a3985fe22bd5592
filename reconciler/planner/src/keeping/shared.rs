//! Objects that are not one run's alone. A write to one is on record, and ends as an exception.
//!
//! Such a record is a claim that is never bound, so the fold itself forbids the object's deletion.

use std::fmt;
use std::sync::Arc;

use quittance_ledger::{Address, Answer, Origin, StepId, evidence, fact};
use quittance_replay::{Resource, Stamp, Standing, State, Step};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::context::requests::{not_refused, send};
use crate::context::{Freshness, Halt, Planner, Progress};
use crate::kinds::object;
use crate::ownership::{self, claims};
use crate::steps::kubernetes::ObjectWork;
use crate::teardown::removal;
use crate::world::{Cause, Marks, Phase, Query, ReadAddress, Request, Sighting};

/// A step can do one of these to a shared object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Write {
    Creation,
    Change,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Creation => "created",
            Self::Change => "changed",
        })
    }
}

/// Says whether a pattern, `KIND` or `KIND/name`, names the object. The kind may have its group,
/// the name may have its namespace, and `*` matches anything.
pub fn matches(pattern: &str, address: &Address) -> bool {
    let (kind, name) = pattern.split_once('/').unwrap_or((pattern, "*"));
    let any =
        |pattern, texts: [&str; 2]| texts.iter().any(|it| WildMatch::new(pattern).matches(it));
    let kind_alone = address.kind.split('.').next().unwrap_or_default();
    any(kind, [&address.kind, kind_alone.rsplit("::").next().unwrap_or_default()])
        && any(name, [&address.name, address.local_name()])
}

/// Says whether a step's `patterns` share the object. One that stands for a whole kind leaves out
/// what lies in the run's own namespaces, which would otherwise never go.
pub fn is_listed(patterns: &[String], address: &Address, is_in_own_namespace: bool) -> bool {
    let has_a_name = |pattern: &str| {
        pattern.split_once('/').is_some_and(|(_, name)| !name.trim_matches(['*', '/']).is_empty())
    };
    patterns.iter().any(|it| matches(it, address) && (has_a_name(it) || !is_in_own_namespace))
}

/// Says whether the step shares the object.
pub(crate) fn covers(p: &Planner, step: &Step, address: &Address) -> bool {
    let patterns = &step.spec.shared;
    !patterns.is_empty()
        && is_listed(patterns, address, ownership::owned_container(p, address).is_some())
}

/// Says whether an object in one of the run's namespaces is shared, and so keeps that namespace.
pub(super) fn is_shared_in_place(
    p: &Planner,
    address: &Address,
    record: Option<&Resource>,
) -> bool {
    let is_the_runs = record.is_some_and(|it| it.standing == Standing::Owned);
    let mut steps = p.state.steps.iter();
    !is_the_runs
        && (was_written(p.state, address)
            || steps.any(|step| is_listed(&step.spec.shared, address, true)))
}

/// Says whether the resource is shared although it has the run's marks: a command put them on, or
/// a later revision began to share it.
pub(crate) fn spares(state: &State, resource: &Resource) -> bool {
    let is_listed_for = |it: &Resource, is_in_own_namespace| {
        let mut since =
            it.step.iter().flat_map(|step| state.step(*step).definitions_since(it.recorded));
        let predates = it.claim.is_some() && state.revision_at(it.recorded) < state.revision();
        (matches!(it.origin, Some(Origin::Marked { .. })) || predates)
            && since.any(|spec| is_listed(&spec.shared, &it.address, is_in_own_namespace))
    };
    let goes = |namespace: &Address| {
        state.at(namespace).any(|it| it.standing == Standing::Owned && !is_listed_for(it, false))
    };
    is_listed_for(resource, false)
        && is_listed_for(resource, object::namespace_of(&resource.address).iter().any(goes))
}

pub(crate) fn is_record(resource: &Resource) -> bool {
    fact::SHARED.of(resource).is_some()
}

/// Says whether the run has written to a shared object at `address`, or may have.
pub(crate) fn was_written(state: &State, address: &Address) -> bool {
    state.at(address).any(|it| is_record(it) && it.standing != Standing::Released)
}

/// Returns when the run last wrote to any shared object.
pub(crate) fn last_write(state: &State) -> Stamp {
    let records = state.resources.iter().filter(|it| is_record(it));
    records.map(|it| it.touched).max().unwrap_or_default()
}

/// Returns the record under which the step makes this write, and claims one if there is none. All
/// of a step's changes to one object have the same record.
pub(crate) fn record<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    address: &Address,
    write: Write,
) -> Progress<&'a Resource> {
    let word = write.to_string();
    let usable = |it: &&Resource| {
        let listed = it.standing == Standing::Excepted && write == Write::Change;
        (it.step, fact::SHARED.of(it)) == (Some(step.id), Some(&word))
            && (it.standing == Standing::Claimed || listed)
    };
    match p.state.at(address).find(usable) {
        Some(record) => p.idle(record).map(|()| record),
        None => claims::add(p, step, address, &evidence([fact::SHARED.is(word)]), Vec::new()),
    }
}

/// Lists the write as an exception if it took effect or may have, and otherwise releases it.
pub(crate) fn settle(p: &mut Planner, record: &Resource) -> Progress {
    let (request, write) = (record.request.as_ref(), fact::SHARED.of(record).unwrap_or_default());
    let lost = request.is_some_and(|it| matches!(it.answer, None | Some(Answer::Lost(_))));
    let certainty = match request.is_some_and(|it| it.accepted > 0) {
        true => "",
        false if lost || record.unanswered > 0 => "may have ",
        false => return claims::release(p, record, "nothing was written"),
    };
    let reason = format!("shared: this run {certainty}{write} it, and never deletes it");
    removal::except(p, record, &reason)
}

/// Settles each record at `address` for which a request has been sent.
pub(crate) fn settle_at(p: &mut Planner, address: &Address) -> Progress {
    let sent = |it: &&Resource| it.standing == Standing::Claimed && it.request.is_some();
    let mut records = p.state.at(address).filter(|it| is_record(it)).filter(sent);
    records.try_for_each(|record| p.idle(record).and_then(|()| settle(p, record)))
}

/// Returns a shared object of a `kubernetes` step as it is, and creates it first if it is missing.
pub(crate) fn provide<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    object: &ObjectWork,
) -> Progress<&'a Sighting> {
    let (state, address) = (p.state, &object.address);
    let latest = state.at(address).find(|it| is_record(it) && it.recorded > step.started);
    latest.iter().try_for_each(|record| p.idle(record))?;
    let changed = latest.map_or(step.started, |record| record.touched);
    match p.presence_at(address, Freshness::after(changed))?.sighting() {
        Some(going) if going.phase == Phase::Deleting => {
            await_change(p, step, address, format!("{address} to go, so that it can be made again"))
        }
        Some(sighting) => {
            settle_at(p, address)?;
            let is_ours =
                latest.and_then(|it| it.request.as_ref()).is_some_and(|it| it.accepted > 0);
            if !is_ours {
                require_as_in_manifest(p, step, object)?;
            }
            Ok(sighting)
        }
        None if latest.and_then(|it| it.request.as_ref()).is_some_and(|it| it.accepted > 0) => {
            Err(Halt::Failed(format!("{address} was deleted while the step ran")))
        }
        None => {
            let record = record(p, step, address, Write::Creation)?;
            not_refused(record, step.started.seq)?;
            send(p, record, Request::Create { body: object.body.clone(), marks: Marks::default() })
        }
    }
}

/// Asks in which fields the object at the address differs from what this manifest states.
#[derive(Debug)]
pub struct Compare(pub Address, pub Arc<Value>);

impl Query for Compare {
    type Subject = (Address, StepId);
    type Answer = Vec<String>;

    fn messages(_: &mut Vec<String>) -> Vec<&mut Cause> {
        Vec::new()
    }
}

/// Others rely on a shared object, so it is not changed, and the release is not tested on a stale one.
fn require_as_in_manifest(p: &mut Planner, step: &Step, object: &ObjectWork) -> Progress {
    let (address, fresh) = (&object.address, Freshness::after(step.started));
    let query = |_: &Planner| Compare(address.clone(), object.body.clone());
    staleness(address, p.observe((address.clone(), step.id), fresh, query)?)
        .map_or(Ok(()), |why| Err(Halt::Failed(why)))
}

/// Words the failure for a shared object that differs from its manifest in these fields, if any.
pub fn staleness(address: &Address, fields: &[String]) -> Option<String> {
    const MOST_NAMED: usize = 5;
    (!fields.is_empty()).then(|| format!(
        "{address} is shared, and differs from its manifest in {}; a `kubernetes` step never changes a shared object, so update it yourself or in a tracked command",
        fields[..fields.len().min(MOST_NAMED)].join(", ")
    ))
}

/// Waits until a shared object is ready.
pub(crate) fn ready(p: &mut Planner, step: &Step, object: &Sighting) -> Progress {
    let Sighting { address, note, .. } = object;
    match (&object.ending, object.phase) {
        (Some(Ok(())), _) | (None, Phase::Ready) => Ok(()),
        (Some(Err(why)), _) => Err(Halt::Failed(format!("{address} failed: {why}"))),
        (None, Phase::Failed) => Err(Halt::Failed(format!("{address} failed: {note}"))),
        _ => await_change(p, step, address, format!("{address}: {note}")),
    }
}

fn await_change<T>(p: &mut Planner, step: &Step, address: &Address, reason: String) -> Progress<T> {
    let began = step.started.at.max(p.state.attached.at);
    p.poll(address.clone(), began, |_| ReadAddress(address.clone()), reason)
}
