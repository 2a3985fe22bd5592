//! A shared object of a `kubernetes` step, which is created if it is missing and never changed.

use std::sync::Arc;

use quittance_ledger::{Address, StepId};
use quittance_replay::Step;
use serde_json::Value;

use crate::context::requests::{not_refused, send};
use crate::context::{Freshness, Halt, Planner, Progress};
use crate::keep_and_shared::shared::is_record;
use crate::ownership::shared_writes::{Write, record, settle_at};
use crate::world::Target;
use crate::world::{Cause, Marks, ObjectWork, Phase, Query, ReadAddress, Request, Sighting};

/// Returns a shared object of a `kubernetes` step as it is, and creates it first if it is missing.
pub(super) fn provide<'a>(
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

/// Others rely on a shared object, so it is not changed. Nor is a release tested on a stale one.
pub(crate) fn require_as_in_manifest(
    p: &mut Planner,
    step: &Step,
    object: &ObjectWork,
) -> Progress {
    let (address, fresh) = (&object.address, Freshness::after(step.started));
    let query = |_: &Planner| Compare(address.clone(), object.body.clone());
    staleness(address, p.observe((address.clone(), step.id), fresh, query)?)
        .map_or(Ok(()), |why| Err(Halt::Failed(why)))
}

/// The failure for a shared object that differs from its manifest in these fields, if any.
fn staleness(address: &Address, fields: &[String]) -> Option<String> {
    const MOST_NAMED: usize = 5;
    (!fields.is_empty()).then(|| format!(
        "{address} is shared, and differs from its manifest in {}; a `kubernetes` step never changes a shared object, so update it yourself or in a tracked command",
        fields[..fields.len().min(MOST_NAMED)].join(", ")
    ))
}

/// Waits until a shared object is ready.
pub(super) fn ready(p: &mut Planner, step: &Step, object: &Sighting) -> Progress {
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
    p.poll(address.clone(), began, |_| ReadAddress(Target::at(address.clone())), reason)
}
