//! Which driver answers each type of query.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use quittance_ledger::{ClusterPin, Evidence, Place, Time};
use quittance_planner::deletion_guard::IsEmpty;
use quittance_planner::deletion_guard::contents::ListContents;
use quittance_planner::kinds::ebs_volume::ReadPrice;
use quittance_planner::kinds::helm_release::ListReleased;
use quittance_planner::kinds::protected_stack::ReadFingerprint;
use quittance_planner::kinds::service::{Caller, ListCallers};
use quittance_planner::ownership::snapshots::ListSnapshots;
use quittance_planner::steps::check::{Assessment, ReadBack};
use quittance_planner::steps::drift::ListAutoscalers;
use quittance_planner::steps::object_update::{TryChange, Way};
use quittance_planner::steps::shared_objects::Compare;
use quittance_planner::world::aws::{Link, ListLinks};
use quittance_planner::world::calls::Sought;
use quittance_planner::world::stack::FindRootCause;
use quittance_planner::world::volumes::ListMounts;
use quittance_planner::world::{Attempt, ChangeSetView, ReadChangeSet, Work};

use super::Drivers;
use crate::cloud::{
    Answers, Cause, Class, Contact, Diagnose, Fault, Inventory, ListRelatives, MakeContact,
    PinCluster, Presence, ReadAddress, ReadClock, ReadPresence, Relative, Search, Sighting, Survey,
    Target,
};
use crate::executor::Router;
use crate::process;

pub(super) fn take_all(drivers: &Arc<Drivers>, router: &mut Router) {
    router.route::<ReadPresence>(drivers);
    router.route::<ReadAddress>(drivers);
    router.route::<ListRelatives>(drivers);
    router.route::<ListLinks>(drivers);
    router.route::<Sought>(drivers);
    router.route::<Survey>(drivers);
    router.route::<Search>(drivers);
    router.route::<ReadClock>(drivers);
    router.route::<MakeContact>(drivers);
    router.route::<PinCluster>(drivers);
    router.route::<Diagnose>(drivers);
    router.route::<Attempt>(drivers);
    router.route::<ReadBack>(drivers);
    router.route::<TryChange>(drivers);
    router.route::<ReadChangeSet>(drivers);
    router.route::<FindRootCause>(drivers);
    router.route::<ReadFingerprint>(drivers);
    router.route::<ListSnapshots>(drivers);
    router.route::<ReadPrice>(drivers);
    router.route::<ListCallers>(drivers);
    router.route::<ListReleased>(drivers);
    router.route::<ListMounts>(drivers);
    router.route::<ListContents>(drivers);
    router.route::<ListAutoscalers>(drivers);
    router.route::<Compare>(drivers);
    router.route::<IsEmpty>(drivers);
}

/// Gives each of `count` queries its own answer, or the fault of the call that they shared.
fn split_batch<T>(count: usize, call: Result<Vec<T>, Fault>) -> Vec<Result<T, Fault>> {
    match call {
        Ok(answers) => answers.into_iter().map(Ok).collect(),
        Err(fault) => (0..count).map(|_| Err(fault.clone())).collect(),
    }
}

#[async_trait]
impl Answers<ReadPresence> for Drivers {
    async fn answer(&self, query: ReadPresence) -> Result<Presence, Fault> {
        self.answer_batch(vec![query]).await.remove(0)
    }

    async fn answer_batch(&self, batch: Vec<ReadPresence>) -> Vec<Result<Presence, Fault>> {
        let targets: Vec<_> = batch.into_iter().map(|query| query.0).collect();
        match &targets[0].address.place {
            Place::Cluster(name) => split_batch(
                targets.len(),
                async { self.cluster(name)?.presence(&targets).await }.await,
            ),
            place @ Place::Region(_) => {
                let read = async { self.region(place).await?.presence(&targets).await };
                split_batch(targets.len(), read.await).into_iter().map(|it| it?).collect()
            }
            Place::Host(host) => {
                join_all(targets.iter().map(|it| process::presence(host, it))).await
            }
            Place::Ledger => join_all(targets.iter().map(|it| self.child_presence(it))).await,
        }
    }
}

#[async_trait]
impl Answers<ReadAddress> for Drivers {
    async fn answer(&self, query: ReadAddress) -> Result<Presence, Fault> {
        self.answer_batch(vec![query]).await.remove(0)
    }

    async fn answer_batch(&self, batch: Vec<ReadAddress>) -> Vec<Result<Presence, Fault>> {
        let targets = batch.into_iter().map(|query| ReadPresence(query.0));
        Answers::<ReadPresence>::answer_batch(self, targets.collect()).await
    }
}

#[async_trait]
impl Answers<ListRelatives> for Drivers {
    async fn answer(&self, query: ListRelatives) -> Result<Vec<Relative>, Fault> {
        self.answer_batch(vec![query]).await.remove(0)
    }

    async fn answer_batch(&self, batch: Vec<ListRelatives>) -> Vec<Result<Vec<Relative>, Fault>> {
        let targets: Vec<_> = batch.into_iter().map(|query| query.0).collect();
        match &targets[0].address.place {
            Place::Cluster(name) => split_batch(
                targets.len(),
                async { self.cluster(name)?.relatives(&targets).await }.await,
            ),
            place @ Place::Region(_) => {
                let read =
                    |target| async move { self.region(place).await?.relatives(target).await };
                join_all(targets.iter().map(read)).await
            }
            Place::Host(_) | Place::Ledger => vec![Ok(Vec::new()); targets.len()],
        }
    }
}

#[async_trait]
impl Answers<ListLinks> for Drivers {
    async fn answer(&self, ListLinks(target): ListLinks) -> Result<Vec<Link>, Fault> {
        self.region(&target.address.place).await?.links(&target).await
    }
}

#[async_trait]
impl Answers<Sought> for Drivers {
    async fn answer(&self, sought: Sought) -> Result<Vec<Sighting>, Fault> {
        self.region(&sought.address.place).await?.sought(&sought).await
    }
}

#[async_trait]
impl Answers<Survey> for Drivers {
    async fn answer(&self, survey: Survey) -> Result<Inventory, Fault> {
        let mut inventory = match &survey.place {
            place @ Place::Region(_) => self.region(place).await?.survey(&survey).await?,
            Place::Cluster(name) => self.cluster(name)?.survey(&survey).await?,
            Place::Host(_) | Place::Ledger => self.child_runs().await?,
        };
        if self.opening.policy.account_wide {
            self.name_runs(&mut inventory.sightings).await;
        }
        Ok(inventory)
    }
}

#[async_trait]
impl Answers<Search> for Drivers {
    async fn answer(&self, search: Search) -> Result<Inventory, Fault> {
        self.cluster_at(&search.place)?.dependants(&search).await
    }
}

#[async_trait]
impl Answers<ReadClock> for Drivers {
    async fn answer(&self, ReadClock(place): ReadClock) -> Result<Time, Fault> {
        match &place {
            Place::Region(_) => self.region(&place).await?.time().await,
            Place::Cluster(name) => self.cluster(name)?.time().await,
            // A child names its parent's nonce, so it cannot predate the claim, and needs no clock.
            Place::Host(_) | Place::Ledger => Ok(Time::default()),
        }
    }
}

#[async_trait]
impl Answers<MakeContact> for Drivers {
    async fn answer(&self, MakeContact(place): MakeContact) -> Result<Contact, Fault> {
        let time = self.answer(ReadClock(place.clone())).await?;
        let undated = match place {
            Place::Region(_) => self.region(&place).await?.undated_names().await?,
            _ => Evidence::new(),
        };
        Ok(Contact { time, undated })
    }
}

#[async_trait]
impl Answers<PinCluster> for Drivers {
    async fn answer(&self, query: PinCluster) -> Result<ClusterPin, Fault> {
        self.cluster(&query.cluster)?.pin(|name| self.cluster_name(name, &query.outputs)).await
    }
}

#[async_trait]
impl Answers<Diagnose> for Drivers {
    async fn answer(&self, Diagnose(targets): Diagnose) -> Result<Cause, Fault> {
        let each = targets.iter().map(|target| async move {
            let Place::Cluster(name) = &target.address.place else { return None };
            let logs = self.host.pod_logs.as_deref().map(|folder| (folder, &*self.secrets));
            let diagnosis = self.cluster(name).ok()?.diagnose(target, logs).await;
            // An object that has gone with its definition explains nothing.
            diagnosis.unwrap_or_else(|fault| {
                (!fault.shows(crate::cloud::Symptom::NoSuchPath))
                    .then(|| format!("{} cannot be read: {fault}", target.address))
            })
        });
        Ok(Cause::new("", Vec::from_iter(join_all(each).await.into_iter().flatten()).join("; ")))
    }
}

#[async_trait]
impl Answers<Attempt> for Drivers {
    async fn answer(&self, attempt: Attempt) -> Result<Arc<Work>, Fault> {
        self.work(&attempt).await.map(Arc::new)
    }
}

#[async_trait]
impl Answers<TryChange> for Drivers {
    async fn answer(&self, change: TryChange) -> Result<Way, Fault> {
        self.cluster_at(&change.target.address.place)?.try_change(&change).await
    }
}

#[async_trait]
impl Answers<ReadBack> for Drivers {
    async fn answer(&self, ReadBack(check): ReadBack) -> Result<Vec<Assessment>, Fault> {
        Ok(self.read_back(&check).await)
    }
}

#[async_trait]
impl Answers<ReadChangeSet> for Drivers {
    async fn answer(
        &self,
        query: ReadChangeSet,
    ) -> Result<(Option<ChangeSetView>, Presence), Fault> {
        self.region(&query.stack.address.place).await?.change_set(&query.stack, &query.id).await
    }
}

#[async_trait]
impl Answers<FindRootCause> for Drivers {
    async fn answer(&self, FindRootCause(stack): FindRootCause) -> Result<Cause, Fault> {
        self.region(&stack.address.place).await?.root_cause(stack.id()).await
    }
}

#[async_trait]
impl Answers<ReadFingerprint> for Drivers {
    async fn answer(&self, ReadFingerprint(stack): ReadFingerprint) -> Result<Evidence, Fault> {
        self.region(&stack.place).await?.fingerprint(&stack.name).await
    }
}

#[async_trait]
impl Answers<ListSnapshots> for Drivers {
    async fn answer(&self, ListSnapshots(source): ListSnapshots) -> Result<Vec<Sighting>, Fault> {
        self.region(&source.address.place).await?.snapshots_of(&source).await
    }
}

#[async_trait]
impl Answers<ReadPrice> for Drivers {
    async fn answer(&self, ReadPrice(volume): ReadPrice) -> Result<Result<String, String>, Fault> {
        let price = async {
            self.region(&volume.address.place).await?.monthly_price(&volume.address.name).await
        };
        Ok(price.await.map_err(|fault| fault.in_brief()))
    }
}

#[async_trait]
impl Answers<ListCallers> for Drivers {
    async fn answer(&self, ListCallers(place): ListCallers) -> Result<Vec<Caller>, Fault> {
        self.cluster_at(&place)?.callers().await
    }
}

#[async_trait]
impl Answers<ListReleased> for Drivers {
    async fn answer(&self, query: ListReleased) -> Result<Vec<Sighting>, Fault> {
        self.cluster_at(&query.record.place)?.released(&query).await
    }
}

#[async_trait]
impl Answers<ListMounts> for Drivers {
    async fn answer(&self, ListMounts(claim): ListMounts) -> Result<Vec<Sighting>, Fault> {
        self.cluster_at(&claim.place)?.mounts(&claim).await
    }
}

#[async_trait]
impl Answers<ListContents> for Drivers {
    async fn answer(&self, ListContents(container): ListContents) -> Result<Inventory, Fault> {
        self.cluster_at(&container.place)?.contents(&container).await
    }
}

#[async_trait]
impl Answers<ListAutoscalers> for Drivers {
    async fn answer(
        &self,
        ListAutoscalers(workload): ListAutoscalers,
    ) -> Result<Vec<Sighting>, Fault> {
        self.cluster_at(&workload.place)?.autoscalers(&workload).await
    }
}

#[async_trait]
impl Answers<Compare> for Drivers {
    async fn answer(&self, Compare(address, manifest): Compare) -> Result<Vec<String>, Fault> {
        self.cluster_at(&address.place)?.compare(&address, &manifest).await
    }
}

#[async_trait]
impl Answers<IsEmpty> for Drivers {
    async fn answer(&self, IsEmpty(Target { address, .. }): IsEmpty) -> Result<bool, Fault> {
        if address.place == Place::Ledger {
            return self.child_is_empty(&address.name).await;
        }
        match self.region(&address.place).await?.is_empty(&address).await {
            // The permission is optional, so a denial is not waited out.
            Err(fault) if fault.class == Class::Denied => Ok(false),
            is_empty => is_empty,
        }
    }
}
