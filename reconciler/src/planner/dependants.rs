//! Dependants of any kind. One search of a cluster serves all of the run's objects in it.

use quittance_ledger::{Origin, Place, Scan, Tie};
use quittance_replay::{Resource, Standing};

use super::looks::{Fresh, finding};
use super::progress::{all, at_rest};
use super::teardown::is_sighted;
use super::{Halt, Planner, Progress, Topic};
use crate::cloud::{Inventory, Question, Search, Sighting, fact};

impl<'a> Planner<'a> {
    /// Records dependants while they can still be traced. A search that fails holds nothing back,
    /// since the one in the final scan decides the verdict.
    pub(super) fn trace_dependants(&mut self, object: &'a Resource) -> Progress {
        let place = &object.address.place;
        if !matches!(place, Place::Cluster(_)) {
            return Ok(());
        }
        let finished = object.step.and_then(|step| self.state.step(step).finish.as_ref());
        let since = self.phase_began().max(finished.map(|it| it.stamp).unwrap_or_default());
        let inventory = match self.search(place, self.recent(since)) {
            Ok(inventory) => inventory,
            Err(halt) => return at_rest(Err(halt)),
        };
        if !self.traced.contains_key(place) {
            let recorded = self.record_dependants(inventory);
            let foreign = inventory.sightings.iter().filter(|it| self.is_anothers_dependant(it));
            self.traced.insert(place.clone(), recorded.map(|()| foreign.collect()));
        }
        let in_the_way = self.traced[place].clone()?.into_iter().find(|dependant| {
            let owners =
                dependant.owners.iter().filter_map(|it| self.index().by_identity.get(&**it));
            owners.into_iter().any(|owner| self.descends_from(owner, object))
        });
        match in_the_way {
            Some(dependant) if !self.is_in_our_namespace(&dependant.address)? => {
                Err(Halt::Failed(format!(
                    "the cluster would delete {} with it, which is marked for another run",
                    dependant.address
                )))
            }
            _ => Ok(()),
        }
    }

    /// Adds the last search to the scan of its place.
    pub(super) fn scan_for_dependants(&mut self, scan: &mut Scan, fresh: Fresh) -> Progress {
        let place = &scan.place.clone();
        if self.owners_in(place).next().is_none() {
            return Ok(());
        }
        let inventory = self.search(place, fresh)?;
        self.record_dependants(inventory)?;
        if self.state.is_torn_down() && self.owners_in(place).all(|it| it.standing.is_settled()) {
            // The search has seen more kinds than the run claimed, and a mark on any is residue.
            let marked =
                inventory.sightings.iter().filter(|it| it.marks.run == self.state.opening.uid);
            let why = "it carries the run's mark, but no claim explains it: a copy";
            all(marked.map(|copy| self.sighted(None, copy, why)))?;
        }
        scan.covered += &format!("; dependants among {}", inventory.covered);
        let unlisted = self.unlisted(place, inventory);
        let Place::Cluster(name) = place else { return Ok(()) };
        // An operator can make anything, unless the run file says what to expect. Elsewhere a
        // narrow role must be able to finish, so the verdict only names what it could not see.
        let operated = self.owners_in(place).any(|it| it.fact(fact::PLURAL).is_some());
        if operated && self.state.opening.scope.clusters[name].kinds.is_empty() {
            let failure = Inventory::failure(&unlisted);
            let failure =
                failure.map(|why| format!("a custom resource may have dependants: {why}"));
            scan.failure = scan.failure.take().or(failure);
        } else {
            scan.blind_spots = unlisted;
        }
        Ok(())
    }

    /// Records `dependant` of `owner`, unless someone else has a share in it.
    pub(super) fn record_dependant(&mut self, owner: &Resource, dependant: &Sighting) -> Progress {
        if self.foreign_owner(dependant).is_some() || self.is_anothers_dependant(dependant) {
            return Ok(());
        }
        // A controller copies labels from its template, so the marks alone do not make it another's.
        let marked = self.marked_for_another(dependant).is_some();
        let tie = if marked { Tie::Follower } else { Tie::Dependant };
        self.found(Origin::Derived { parent: owner.id, tie }, dependant)
    }

    fn is_anothers_dependant(&self, dependant: &Sighting) -> bool {
        !dependant.controlled
            && self.marked_for_another(dependant).is_some()
            && self.foreign_owner(dependant).is_none()
    }

    fn record_dependants(&mut self, inventory: &Inventory) -> Progress {
        all(inventory.sightings.iter().map(|sighting| {
            let owner = sighting.owners.first().and_then(|it| self.index().by_identity.get(&**it));
            owner.copied().map_or(Ok(()), |owner| self.record_dependant(owner, sighting))
        }))
    }

    fn descends_from(&self, resource: &Resource, ancestor: &Resource) -> bool {
        let parent = |id: &quittance_ledger::ResourceId| self.state.resource(*id).parent();
        std::iter::successors(Some(resource.id), parent).any(|id| id == ancestor.id)
    }

    fn owners_in<'p>(&self, place: &'p Place) -> impl Iterator<Item = &'a Resource> + use<'a, 'p> {
        self.state.resources.iter().filter(move |it| {
            let ours = !is_sighted(it) && it.standing != Standing::Released;
            matches!(place, Place::Cluster(_))
                && it.address.place == *place
                && it.identity.is_some()
                && ours
        })
    }

    pub(super) fn search(&mut self, place: &Place, fresh: Fresh) -> Progress<&'a Inventory> {
        self.require_secrets_in(place)?;
        let question = |it: &Self| {
            let namespace = |owner: &Resource| owner.address.namespace().map(String::from);
            Question::Dependants(Search {
                place: place.clone(),
                owners: it.owners_in(place).filter_map(|owner| owner.identity.clone()).collect(),
                namespaces: it.owners_in(place).map(namespace).collect(),
            })
        };
        Ok(finding!(self.look(Topic::Dependants(place.clone()), fresh, question), Survey))
    }
}
