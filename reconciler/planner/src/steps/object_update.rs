//! How an object from before this attempt comes to look like its manifest.

use std::sync::Arc;

use quittance_ledger::ResourceId;
use quittance_replay::{Resource, Step};
use serde_json::Value;

use super::{drift, reuse};
use crate::context::{Freshness, Halt, Planner, Progress, requests};
use crate::deletion_guard::volume_claims::spare_from_change;
use crate::world::volumes::deletes_when_scaled;
use crate::world::{Cause, Marks, ObjectWork, Query, Sighting, Target};

/// Asks the server, by dry runs, how an object can come to look like a manifest.
#[derive(Debug)]
pub struct TryChange {
    pub target: Target,
    pub body: Arc<Value>,
    pub marks: Marks,
}

/// The answer to [`TryChange`].
#[derive(Debug)]
pub enum Way {
    /// The server takes the change.
    InPlace,
    /// It refuses the change for this reason, and would take the manifest for a new object.
    Anew(Cause),
    /// It refuses the change, and a new object would not get its port or address.
    Taken {
        /// The identity of the object that has it, if that can be seen.
        holder: Option<String>,
        /// What is taken.
        cause: Cause,
    },
    /// It refuses the manifest for this reason.
    None(Cause),
}

impl Query for TryChange {
    type Subject = ResourceId;
    type Answer = Way;

    fn messages(way: &mut Way) -> Vec<&mut Cause> {
        match way {
            Way::InPlace => Vec::new(),
            Way::Anew(cause) | Way::Taken { cause, .. } | Way::None(cause) => vec![cause],
        }
    }
}

pub(crate) enum Update {
    Unneeded,
    Apply(Arc<Value>),
    Replace,
}

/// What is due as far as a read of the object shows. Fails if that would lose data.
pub(crate) fn due(
    p: &mut Planner,
    step: &Step,
    resource: &Resource,
    object: &ObjectWork,
    sighting: &Sighting,
) -> Progress<Update> {
    let has_failed = matches!(sighting.ending, Some(Err(_)));
    if has_failed && reuse::obstacle_to_replacing(p.state, p.kinds, resource).is_none() {
        return Ok(Update::Replace);
    }
    let body = drift::to_apply(p, step, resource, object, sighting)?;
    if drift::is_applied(&body, sighting) {
        return Ok(Update::Unneeded);
    }
    if let Some(why) = drift::obstacle_to_scaling(p.state, resource, &body, sighting) {
        return Err(Halt::Failed(why));
    }
    let (workload, sets_policy) = (p.state.resource(resource.id), deletes_when_scaled(&body));
    spare_from_change(p, workload, sighting, sets_policy, step.started)?;
    Ok(Update::Apply(body))
}

pub(crate) fn try_change<'a>(
    p: &mut Planner<'a>,
    resource: &Resource,
    body: &Arc<Value>,
) -> Progress<&'a Way> {
    p.observe(resource.id, Freshness::after(resource.touched), |p| TryChange {
        target: requests::target(p, resource),
        body: body.clone(),
        marks: requests::marks(p, resource),
    })
}

/// What is due once the server has shown the `way`.
pub(crate) fn after_trying(
    p: &Planner,
    resource: &Resource,
    body: Arc<Value>,
    way: &Way,
) -> Progress<Update> {
    let address = &resource.address;
    match (way, reuse::obstacle_to_replacing(p.state, p.kinds, resource)) {
        (Way::Anew(_), None) => Ok(Update::Replace),
        (Way::Anew(cause), Some(obstacle)) => Err(Halt::Failed(format!(
            "{address} cannot be changed in place ({cause}), and is not made again because {obstacle}"
        ))),
        (Way::Taken { cause, .. }, _) => Err(Halt::Failed(format!(
            "{address} cannot be changed in place, and a new one would be refused: {cause}"
        ))),
        (Way::InPlace | Way::None(_), _) => Ok(Update::Apply(body)),
    }
}
