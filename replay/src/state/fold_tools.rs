//! The transitions for other people's tools: options, cleanups, and objects that are shared.

use quittance_ledger::stored::{ExclusiveCluster, StepOptions};
use quittance_ledger::{
    Address, AwsScope, Cluster, Place, ResourceId, StepDefinition, StepId, Time, fact, kind,
};

use super::fold::{Checked, require};
use super::{Resource, Stamp, Standing, State, Step};

impl State {
    pub(super) fn configure_step(&mut self, options: StepOptions) -> Checked {
        self.require_options_open()?;
        let step = self.step_mut(options.step)?;
        let is_unset = step.spec.stored_options(step.id) == StepOptions::new(step.id);
        require(is_unset, "a step's options are set twice")?;
        step.spec = StepDefinition::merge(step.spec.stored_spec(), options, step.spec.when);
        Ok(())
    }

    pub(super) fn make_exclusive(&mut self, exclusive: ExclusiveCluster) -> Checked {
        self.require_options_open()?;
        let known = self.opening.scope.clusters.contains_key(&exclusive.cluster);
        let earlier = self.exclusive_clusters.insert(exclusive.cluster, exclusive.ignore);
        require(known && earlier.is_none(), "the cluster is unknown or already exclusive")
    }

    pub(super) fn join_cluster(
        &mut self,
        name: String,
        cluster: Cluster,
        time: Time,
        stamp: Stamp,
    ) -> Checked {
        require(cluster.pin.is_some() && cluster.after.is_empty(), "a cluster joins unpinned")?;
        let earlier = self.opening.scope.clusters.insert(name.clone(), cluster);
        require(earlier.is_none(), "a cluster joins under a name that is taken")?;
        self.joined_clusters.insert(name.clone());
        self.extend_open_claims(Place::Cluster(name), time, stamp);
        Ok(())
    }

    pub(super) fn join_region(
        &mut self,
        [partition, account]: [String; 2],
        region: String,
        time: Time,
        stamp: Stamp,
    ) -> Checked {
        self.joined_aws |= self.opening.scope.aws.is_none();
        let first = AwsScope { partition, account, ..AwsScope::default() };
        let scope = self.opening.scope.aws.get_or_insert_with(|| first.clone());
        let is_pinned = (&scope.partition, &scope.account) == (&first.partition, &first.account);
        require(is_pinned && !first.account.is_empty(), "a region of another account joins")?;
        require(!scope.exclusive, "a region without a baseline joins an exclusive account")?;
        require(!scope.regions.contains(&region), "a region joins twice")?;
        scope.regions.push(region.clone());
        self.extend_open_claims(Place::Region(region), time, stamp);
        Ok(())
    }

    /// The claims that are open count in a new place from when they were made.
    fn extend_open_claims(&mut self, place: Place, time: Time, stamp: Stamp) {
        for resource in self.resources.iter_mut().filter(|it| !it.standing.is_settled()) {
            let age = stamp.at.since(resource.recorded.at).as_millis() as i64;
            if let Some(claim) = resource.claim.as_mut().filter(|it| !it.open_since.is_empty()) {
                claim.open_since.push((place.clone(), Time(time.0.saturating_sub(age))));
            }
        }
        self.note_change(stamp);
    }

    /// Whether the step's cleanup has been given its processes, and they may be alive.
    pub fn is_cleaning_up(&self, step: &Step) -> bool {
        step.cleanup.is_some_and(|it| self.resource(it).standing == Standing::Owned)
    }

    /// Checks that the step may claim `address` now, and returns the attempt that the claim is of.
    /// Outside an attempt, only a cleanup claims: first its processes, then what it creates.
    pub(super) fn admit_claim(&mut self, id: StepId, address: &Address) -> Checked<u32> {
        let next = ResourceId(self.resources.len() as u32);
        self.step_mut(id)?;
        let step = self.step(id);
        let (attempt, cleaning_up) = (step.attempt, self.is_cleaning_up(step));
        if !step.dismantled || !step.spec.cleanup || attempt == 0 {
            return self.running_step(id).map(|_| attempt);
        }
        if address.kind == kind::PROCESSES {
            let alive = |it: &Resource| it.is(kind::PROCESSES) && it.standing == Standing::Owned;
            let alone = !self.resources_of(step).any(alive);
            require(alone, "a cleanup starts while its step's processes may be alive")?;
            self.step_mut(id)?.cleanup = Some(next);
        } else {
            require(cleaning_up && step.spec.track, "the step is not running")?;
        }
        Ok(attempt)
    }

    pub(super) fn is_shared_write(&self, resource: &Resource) -> bool {
        fact::SHARED.of(resource).is_some()
            && matches!(resource.standing, Standing::Claimed | Standing::Excepted)
            && (fact::SHARED_BY_DEFAULT.of(resource)
                || resource.step.is_some_and(|step| !self.step(step).spec.shared.is_empty()))
    }
}
