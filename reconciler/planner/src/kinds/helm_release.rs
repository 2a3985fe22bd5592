//! A Secret or ConfigMap in which Helm keeps the record of a release.

use quittance_ledger::{Address, ResourceId};
use quittance_replay::Resource;

use crate::context::{Halt, Kind, ObjectKind, Planner, Progress, records};
use crate::ownership;
use crate::world::object::helm_release_of;
use crate::world::{Cause, Query, Sighting};

/// The kinds that Helm's storage drivers use.
pub(crate) const KINDS: [&str; 2] = ["Secret", "ConfigMap"];

/// Asks for the objects, of any kind, that say that they belong to a release.
#[derive(Debug)]
pub struct ListReleased {
    /// One of the release's records, which gives the release's namespace.
    pub record: Address,
    pub release: String,
}

impl Query for ListReleased {
    type Subject = ResourceId;
    type Answer = Vec<Sighting>;

    fn messages(objects: &mut Vec<Sighting>) -> Vec<&mut Cause> {
        objects.iter_mut().map(|object| &mut object.note).collect()
    }
}

pub(crate) struct MaybeRecord;

impl Kind for MaybeRecord {
    fn as_object(&self) -> Option<&dyn ObjectKind> {
        Some(self)
    }
}

impl ObjectKind for MaybeRecord {
    /// `helm install --labels` marks the record alone, and without that Helm can no longer remove
    /// the rest. A record with a claim of its own came through the gateway, as did its objects.
    fn before_deletion(&self, p: &mut Planner, record: &Resource, _: &Sighting) -> Progress {
        let Some(release) = helm_release_of(&record.address).filter(|_| record.claim.is_none())
        else {
            return Ok(());
        };
        let query =
            |_: &Planner| ListReleased { record: record.address.clone(), release: release.into() };
        let mut left = Vec::new();
        for object in p.observe(record.id, p.current(record), query)? {
            // What a controller made has copied the annotations, and goes with its owner.
            let goes_anyway = object.controlled
                || records::owned(p, &object.identity).is_some()
                || ownership::is_in_our_container(p, &object.address)?;
            left.extend((!goes_anyway).then_some(&object.address));
        }
        let Some((first, others)) = left.split_first() else { return Ok(()) };
        let more =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let namespace = record.address.namespace().unwrap_or_default();
        Err(Halt::Failed(format!(
            "it is Helm's record of a release that still has {first}{more} without the run's marks; run `helm uninstall {release} -n {namespace}`, and next time set `track: true`"
        )))
    }
}
