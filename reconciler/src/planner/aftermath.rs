//! What is still owed once a resource is settled: a second look, and a search for what it left.

use quittance_ledger::{Address, ClusterAccess, Event, Origin, Place, Proof, Tie, Time, kind};
use quittance_replay::{Resource, Standing};

use super::looks::Fresh;
use super::progress::all;
use super::{Halt, Planner, Progress};
use crate::cloud::{Phase, fact};

impl<'a> Planner<'a> {
    /// What is owed once the resource itself is settled.
    pub(super) fn follow_up(&mut self, resource: &'a Resource) -> Progress {
        let children = self.state.children(resource);
        if self.state.waived_places.contains(&resource.address.place) {
            return all(children.map(|child| self.remove(child)));
        }
        if resource.standing.is_exception() {
            let looked = self.recheck_exception(resource);
            self.tolerate(&resource.address, looked)?;
            return all(children.map(|child| {
                match child.standing == Standing::Owned && child.tie() != Some(Tie::Inside) {
                    true => self.except(child, &format!("it stays with {}", resource.address)),
                    false => self.remove(child),
                }
            }));
        }
        let looked =
            self.recheck(resource).and_then(|()| self.look_for_remains(resource, Time::default()));
        self.tolerate(&resource.address, looked)?;
        all(children.map(|child| self.remove(child)))
    }

    /// Looks once more at what an earlier writer settled: a later look overrides an earlier one.
    fn recheck(&mut self, resource: &'a Resource) -> Progress {
        let settled_earlier = resource.settled.is_some_and(|settled| settled < self.state.attached);
        let readable = resource.fact(fact::UNFENCED).is_none()
            && !resource.is(kind::PROCESSES)
            && !resource.is(kind::LOST_CLAIM);
        let was_asked_for = resource.identity.is_some() || resource.request.is_some();
        let given_away = resource.standing == Standing::Released && resource.identity.is_some();
        if !settled_earlier
            || !readable
            || !was_asked_for
            || given_away
            || resource.is(kind::PROTECTED_STACK)
        {
            return Ok(());
        }
        let sighting = self.presence(resource, Fresh::after(self.state.attached))?.sighting();
        match sighting.filter(|it| it.phase != Phase::Ended && self.is_ours(resource, it)) {
            Some(sighting) if resource.identity.is_none() => self.bind(resource, sighting),
            Some(_) => self.record_on(resource, Event::Reappeared { resource: resource.id }),
            None => Ok(()),
        }
    }

    /// A scheduled deletion can be cancelled, and the grounds for the exception go with it.
    fn recheck_exception(&mut self, resource: &'a Resource) -> Progress {
        let earlier =
            resource.standing == Standing::Excepted && resource.settled < Some(self.state.attached);
        let stays_with_parent =
            resource.parent().is_some_and(|it| self.state.resource(it).standing.is_exception());
        let scheduled = matches!(
            resource.address.kind.as_str(),
            "AWS::KMS::Key" | "AWS::SecretsManager::Secret"
        );
        if !earlier || !scheduled || stays_with_parent {
            return Ok(());
        }
        match self.presence(resource, Fresh::after(self.state.attached))?.sighting() {
            Some(it) if self.is_ours(resource, it) && self.exception(resource, it).is_none() => {
                self.record_on(resource, Event::Reappeared { resource: resource.id })
            }
            _ => Ok(()),
        }
    }

    /// Records what an absent resource has left behind, by a look no earlier than `from`.
    pub(super) fn look_for_remains(&mut self, resource: &'a Resource, from: Time) -> Progress {
        let contained = resource.absence.is_none_or(|(proof, _)| proof == Proof::Container);
        if contained
            || resource.identity.is_none()
            || matches!(resource.origin, Some(Origin::Sighted { .. }))
        {
            return Ok(());
        }
        self.record_snapshot(resource)?;
        self.record_kin(
            resource,
            Fresh::after(resource.settled.unwrap_or_default()).asked_from(from),
        )
        .map(drop)
    }

    /// A failed look at something settled cannot unsettle it, but it does spoil the proof.
    pub(super) fn tolerate(&mut self, address: &Address, looked: Progress) -> Progress {
        let Err(Halt::Blind(fault)) = looked else { return looked };
        if self.cluster_is_gone(&address.place)? {
            return Ok(());
        }
        let what = format!("{address} cannot be read: {fault}");
        self.doubts.entry(address.place.clone()).or_insert_with(|| what.clone());
        Err(Halt::Stuck { what, remains: false })
    }

    /// Whether `place` is a cluster that the run made and that is now proven absent.
    pub(super) fn cluster_is_gone(&mut self, place: &Place) -> Progress<bool> {
        let Place::Cluster(name) = place else { return Ok(false) };
        let pin =
            self.state.opening.scope.clusters.get(name).and_then(|cluster| cluster.pin.as_ref());
        let Some(ClusterAccess::Eks { name, region }) = pin.map(|pin| &pin.access) else {
            return Ok(false);
        };
        let address = Address::new("AWS::EKS::Cluster", &Place::Region(region.clone()), name);
        let Some(cluster) = self
            .state
            .at(&address)
            .find(|it| it.parent().is_some() || it.standing != Standing::Residue)
        else {
            return Ok(false);
        };
        if cluster.standing == Standing::Absent {
            return Ok(true);
        }
        match self.presence(cluster, self.current(cluster)) {
            Ok(presence) => Ok(presence.sighting().is_none_or(|it| !self.is_ours(cluster, it))),
            Err(Halt::Blind(_)) => Ok(false),
            Err(halt) => Err(halt),
        }
    }
}
