//! Objects that are not one run's alone. A write to one is on record, and ends as an exception.
//!
//! Such a record is a claim that is never bound, so the fold itself forbids the object's deletion.

use std::fmt;

use quittance_ledger::{Address, Answer, Origin, evidence};
use quittance_replay::{Resource, Stamp, Standing, State, Step};
use wildmatch::WildMatch;

use crate::fact::Text;
use crate::kinds::object;
use crate::observe::Freshness;
use crate::requests::{not_refused, send};
use crate::steps::kubernetes::ObjectWork;
use crate::world::{Marks, Phase, ReadAddress, Request, Sighting};
use crate::{Halt, Planner, Progress, claims, ownership, removal};

/// The record is of this [`Write`].
const SHARED: Text = Text(quittance_replay::SHARED);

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
    any(kind, [&address.kind, short_kind(address)])
        && any(name, [&address.name, address.local_name()])
}

/// Returns the pattern that names this object alone.
pub(crate) fn pattern_for(address: &Address) -> String {
    format!("{}/{}", short_kind(address), address.name)
}

fn short_kind(address: &Address) -> &str {
    address.kind.split('.').next().unwrap_or_default()
}

/// Says whether the step shares the object. One in a container of the run's cannot outlive that, so
/// it is the run's alone whatever the patterns say.
pub(crate) fn covers(p: &Planner, step: &Step, address: &Address) -> bool {
    step.options.shared.iter().any(|pattern| matches(pattern, address))
        && ownership::owned_container(p, address).is_none()
}

/// Says whether the resource is shared although it has the run's marks: a command put them on, or
/// a later revision began to share it.
pub(crate) fn spares(state: &State, resource: &Resource) -> bool {
    let listed = |it: &Resource| {
        let since =
            it.step.iter().flat_map(|step| state.step(*step).definitions_since(it.recorded));
        let mut patterns = since.flat_map(|(_, options)| &options.shared);
        let predates = it.claim.is_some() && state.revision_at(it.recorded) < state.revision();
        (matches!(it.origin, Some(Origin::Marked { .. })) || predates)
            && patterns.any(|pattern| matches(pattern, &it.address))
    };
    let stays = |container: &Address| {
        state.at(container).all(|it| it.standing != Standing::Owned || listed(it))
    };
    listed(resource) && object::namespace_of(&resource.address).iter().all(stays)
}

pub(crate) fn is_record(resource: &Resource) -> bool {
    SHARED.of(resource).is_some()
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
        (it.step, SHARED.of(it)) == (Some(step.id), Some(&word))
            && (it.standing == Standing::Claimed || listed)
    };
    match p.state.at(address).find(usable) {
        Some(record) => p.idle(record).map(|()| record),
        None => claims::add(p, step, address, &evidence([SHARED.is(word)]), Vec::new()),
    }
}

/// Lists the write as an exception if it took effect or may have, and otherwise releases it.
pub(crate) fn settle(p: &mut Planner, record: &Resource) -> Progress {
    let (request, write) = (record.request.as_ref(), SHARED.of(record).unwrap_or_default());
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
        Some(sighting) => settle_at(p, address).map(|()| sighting),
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
