//! The questions that the planner asks of a kind. Each has a default that suits most kinds.

use std::collections::BTreeMap;

use quittance_ledger::fact::HasFacts;
use quittance_ledger::{Address, Place, Tie, Time, kind};
use quittance_replay::{Resource, Stamp, State, Step};

use super::{Planner, Progress};
use crate::kinds::object::AnyObject;
use crate::kinds::{
    change_set, child_run, cluster_role, database, dynamodb_table, ebs_volume, eks_cluster,
    helm_release, job, lambda_function, log_group, log_writer, lost_claim, network_interface,
    open_claim, processes, protected_stack, queue_record, scheduled_deletion, security_group,
    service, stack, stateful_set, unseen, volume_claim, vpc,
};
use crate::teardown::removal;
use crate::world::object::{self, OF_A_POD};
use crate::world::{Relation, Relative, Request, Sighting, holders, volumes};

/// These are the rules of one kind of resource. The guards that every kind has come before them,
/// so no rule can get something deleted that is marked for another run or stack.
#[allow(unused_variables)]
pub trait Kind: Send + Sync {
    // These say whether a sighting is ours.

    /// Says whether what is at an unbound claim's address was made for the claim with `nonce`.
    fn carries_mark(&self, sighting: &Sighting, nonce: &str) -> bool {
        sighting.marks.claim == nonce
    }

    /// Says whether what is at an unbound claim's address was made for it, although it has no mark.
    fn is_shown_without_a_mark(&self, claim: &Resource, sighting: &Sighting) -> bool {
        false
    }

    /// Says whether something that still has the resource's identity is still the run's.
    fn is_still_ours(&self, state: &State, resource: &Resource, sighting: &Sighting) -> bool {
        true
    }

    /// Says what to wait for if a claim may have taken effect although a read shows only `other`.
    fn may_be_hidden(
        &self,
        claim: &Resource,
        other: Option<&Sighting>,
        just_accepted: bool,
    ) -> Option<&'static str> {
        (just_accepted && other.is_none()).then_some("it to become visible")
    }

    /// Records what a claim has left on the stranger's resource that has its name.
    fn leave_to_stranger(&self, p: &mut Planner, claim: &Resource, other: &Sighting) -> Progress {
        Ok(())
    }

    /// Says whether its service puts such a resource into every container.
    fn is_provided(&self, address: &Address) -> bool {
        false
    }

    /// Tells the user what to do if a stranger has the name.
    fn name_advice(&self, address: &Address) -> &'static str {
        PUT_THE_RUN_ID_IN
    }

    // These say how it is read.

    /// Says whether a read goes by a name, which something else can take once it is free.
    fn is_read_by_name(&self) -> bool {
        true
    }

    /// Says whether a later writer reads it again after it was settled.
    fn is_read_again(&self) -> bool {
        true
    }

    /// Says whether the claim's nonce is all that is needed to find it, so that no secret is.
    fn is_found_by_nonce(&self) -> bool {
        false
    }

    /// Names the facts of its own without which it cannot be addressed or judged.
    fn decisive_facts(&self) -> &'static [&'static str] {
        &[]
    }

    /// Says whether its status shows how far it is from being ready.
    fn reports_readiness(&self, resource: &Resource) -> bool {
        false
    }

    // These say what it has to do with other resources.

    /// Says what a relative means for the run.
    fn meaning(&self, relative: &Relative) -> Meaning {
        Meaning::by_default(relative.relation)
    }

    /// Records what the run may have left on the resource that now has this one's name.
    fn record_successor(
        &self,
        p: &mut Planner,
        resource: &Resource,
        successor: &Sighting,
    ) -> Progress {
        Ok(())
    }

    /// Says whether things named after it are compared with the time of its end.
    fn has_namesakes(&self, resource: &Resource) -> bool {
        false
    }

    /// Says whether `namesake` is also named after `other`, which has another address.
    fn shares_a_namesake(
        &self,
        resource: &Resource,
        other: &Resource,
        namesake: &Sighting,
    ) -> bool {
        false
    }

    /// Says whether what is named after it is only deleted with `purge`.
    fn namesakes_need_purge(&self) -> bool {
        false
    }

    /// Says whether services make one of its name again whenever they miss it.
    fn is_made_on_demand(&self) -> bool {
        false
    }

    /// Says whether it creates other resources as its members, and deletes them when it goes.
    fn has_members(&self) -> bool {
        false
    }

    /// Says whether a stack can leave a snapshot of it.
    fn can_be_snapshotted(&self) -> bool {
        false
    }

    /// Says whether what it made can outlive it and still name it, if someone else deletes it.
    fn can_leave_orphans(&self) -> bool {
        false
    }

    /// Says whether a program that we know nothing of acts on it, and may make anything for it.
    fn has_operator(&self, resource: &Resource) -> bool {
        false
    }

    /// Returns the address of the resource that it lies in and goes with.
    fn container(&self, address: &Address) -> Option<Address> {
        None
    }

    /// Returns the address of the resource of this kind that `place` is, if it is one.
    fn host_of(&self, state: &State, place: &Place) -> Option<Address> {
        None
    }

    /// Says what else in `place` may carry the mark of this claim, so that a scan covers it.
    fn reach_of_mark(&self, claim: &Resource, place: &Place) -> Reach {
        Reach::Nothing
    }

    /// Returns when those who hold the open mark of `step` were known to make nothing more, if that
    /// can be before the claim is settled.
    fn holder_done(&self, state: &State, step: &Step) -> Option<Stamp> {
        None
    }

    // These say when and how it goes.

    /// Places it in the teardown of its step.
    fn rank(&self, resource: &Resource) -> Rank {
        Rank::Other
    }

    /// Says whether it does work, which `once` forbids to be done twice.
    fn is_workload(&self, resource: &Resource) -> bool {
        false
    }

    /// Says whether it must be gone before its step is tried again.
    fn goes_before_a_retry(&self, step: &Step, resource: &Resource) -> bool {
        false
    }

    /// Says whether that holds before a revision too, which otherwise builds on what is there.
    fn is_of_no_use_later(&self) -> bool {
        false
    }

    /// Says what else would be lost or left stale, if it were deleted in order to be made again.
    fn why_not_replaced(&self, resource: &Resource) -> Option<&'static str> {
        None
    }

    /// Says whether it holds data itself, so that only the end of the run or `--discard` deletes it.
    fn holds_data(&self, address: &Address) -> bool {
        holders::in_aws(&address.kind)
    }

    /// Takes an unsettled resource one move further. Only a kind that no read can show needs its own.
    fn settle<'a>(&self, p: &mut Planner<'a>, resource: &'a Resource, deadline: Time) -> Progress {
        removal::settle_by_reading(p, resource, deadline)
    }

    /// Does what must precede its deletion, its exception, or the record that it is gone.
    fn before_settling<'a>(
        &self,
        p: &mut Planner<'a>,
        resource: &'a Resource,
        sighting: Option<&'a Sighting>,
        deadline: Time,
    ) -> Progress {
        Ok(())
    }

    /// Names the run-file key, other than `keep`, that lets it stay.
    fn kept_by(&self, state: &State, resource: &Resource) -> Option<&'static str> {
        None
    }

    /// Says why it may stay as an exception.
    fn exception(&self, p: &Planner, resource: &Resource, sighting: &Sighting) -> Option<String> {
        removal::common_exception(p, resource, sighting)
    }

    /// Says whether its scheduled deletion can be cancelled.
    fn can_be_restored(&self) -> bool {
        false
    }

    /// Says what about the resource itself forbids its deletion, and what a person can do about it.
    fn protection(&self, sighting: &Sighting) -> Option<String> {
        None
    }

    /// Says whether its deletion must wait until it has finished what it is doing.
    fn is_too_busy(&self, sighting: &Sighting) -> bool {
        false
    }

    /// Stops what keeps it too busy to be deleted, if that can be stopped.
    fn cut_short(&self, p: &mut Planner, resource: &Resource, sighting: &Sighting) -> Progress {
        Ok(())
    }

    /// Returns the request that deletes it, once all that the request rests on is recorded.
    fn deletion(
        &self,
        p: &mut Planner,
        resource: &Resource,
        sighting: &Sighting,
    ) -> Progress<Request> {
        Ok(Request::Delete { token: None, abandon: Vec::new() })
    }

    /// Explains a deletion that was accepted and then failed.
    fn why_deletion_failed(
        &self,
        p: &mut Planner,
        resource: &Resource,
        sighting: &Sighting,
    ) -> Progress<String> {
        Ok(sighting.note.to_string())
    }

    /// Says whether the request has a time limit of its own, in place of `request_timeout`.
    fn has_own_limit(&self, request: &Request) -> bool {
        false
    }

    /// Adds to the final scans what no listing shows.
    fn final_check(&self, p: &mut Planner) -> Progress {
        Ok(())
    }
}

pub(crate) const PUT_THE_RUN_ID_IN: &str = "put ${{ run.id }} in its name";

/// A relative of a resource means this for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// It is the run's by this tie, provided that the tie's own checks pass.
    Own(Tie),
    /// It must go first if it is the run's. If it is a stranger's, the resource is not deleted.
    Block(Blocker),
    /// Its own service will remove it, and the resource's deletion waits for that.
    Wait,
    /// It outlives the resource, and is reported as residue.
    Report,
    /// It has taken over the resource's name, and with that whatever is named after it.
    Successor,
    /// It is none of the run's business.
    Ignore,
}

impl Meaning {
    /// Returns what a relation means unless a kind says otherwise. That is never a right to delete.
    pub fn by_default(relation: Relation) -> Self {
        match relation {
            Relation::User => Self::Block(Blocker::User),
            Relation::Inside => Self::Block(Blocker::Occupant),
            Relation::SameName => Self::Successor,
            Relation::Member
            | Relation::Dependant
            | Relation::ProvisionedFor
            | Relation::ProvisionedIn
            | Relation::NamedAfter
            | Relation::Orphan => Self::Report,
        }
    }
}

/// A relative is in the way of a deletion in one of these ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// The deletion would break it, or take it along.
    User,
    /// It is inside the resource. It is the run's if it carries the run's mark.
    Occupant,
}

/// The resources of a step are deleted in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Local processes can make anything, so they go first.
    Processes,
    /// All that carries an open claim's mark must be on record before the rest can be ordered.
    OpenClaim,
    /// A child run may use anything that its parent's step made.
    ChildRun,
    /// A worker can make objects for a record.
    QueueRecord,
    /// Kubernetes objects go by this number, lowest first.
    Object(u8),
    /// A stack goes after the objects, which may run on what it provides.
    Stack,
    /// Nothing is known to depend on the order of the rest.
    Other,
}

impl Rank {
    /// What a sweep did find can go, even if the sweep could not see everything.
    pub(crate) fn blocks_later_ranks(self) -> bool {
        self != Self::OpenClaim
    }
}

/// A claim's mark can end up on these, besides the claimed resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Nobody else is given the mark.
    Nothing,
    /// It can be on resources of this kind.
    Kind(&'static str),
    /// It can be on resources of any kind.
    Anything,
}

/// This holds the rules of every kind, by its name in an address.
pub struct Kinds(BTreeMap<String, Box<dyn Kind>>);

impl Kinds {
    /// Registers the kinds that Quittance comes with.
    pub fn built_in() -> Self {
        let mut kinds = Self(BTreeMap::new());
        kinds.register(kind::CHILD_RUN, child_run::ChildRun);
        kinds.register(kind::LOST_CLAIM, lost_claim::LostClaim);
        kinds.register(kind::OPEN_CLAIM, open_claim::OpenClaim);
        kinds.register(kind::PROCESSES, processes::Processes);
        kinds.register(kind::PROTECTED_STACK, protected_stack::ProtectedStack);

        kinds.register(kind::UNSEEN, unseen::Unseen);
        kinds.register(kind::STACK, stack::Stack);
        kinds.register(kind::CHANGE_SET, change_set::ChangeSet);
        kinds.register(kind::QUEUE_RECORD, queue_record::QueueRecord);
        kinds.register(dynamodb_table::KIND, dynamodb_table::Table);
        kinds.register(ebs_volume::KIND, ebs_volume::Volume);
        kinds.register(eks_cluster::KIND, eks_cluster::Cluster);
        kinds.register(lambda_function::KIND, lambda_function::Function);
        kinds.register(network_interface::KIND, network_interface::Interface);
        kinds.register(security_group::KIND, security_group::SecurityGroup);
        kinds.register(vpc::KIND, vpc::Vpc);
        kinds.register(log_group::KIND, log_group::Group);
        for (kind, _) in log_writer::GROUPS {
            kinds.register(kind, log_writer::LogWriter);
        }
        for kind in database::KINDS {
            kinds.register(kind, database::Database);
        }
        for kind in scheduled_deletion::KINDS {
            kinds.register(kind, scheduled_deletion::ScheduledDeletion);
        }

        kinds.register(cluster_role::KIND, cluster_role::ClusterRole);
        kinds.register(service::KIND, service::Service);
        kinds.register(volumes::STATEFUL_SET, stateful_set::StatefulSet);
        for kind in [volumes::VOLUME_CLAIM, object::NAMESPACE] {
            kinds.register(kind, volume_claim::HasVolumes);
        }
        for kind in helm_release::KINDS {
            kinds.register(kind, helm_release::MaybeRecord);
        }
        for kind in job::KINDS {
            kinds.register(kind, job::Job);
        }
        kinds
    }

    /// Gives `kind` these rules, in place of any that it had.
    pub fn register(&mut self, kind: &str, rules: impl Kind + 'static) {
        self.0.insert(kind.into(), Box::new(rules));
    }

    /// Returns the rules for what is at `address`.
    pub fn of(&self, address: &Address) -> &dyn Kind {
        match (self.0.get(&address.kind), &address.place) {
            (Some(rules), _) => &**rules,
            (None, Place::Cluster(_)) => &AnyObject,
            (None, _) => &NoRulesOfItsOwn,
        }
    }

    /// Returns the address of the resource that `place` is, if a kind's rules know of one.
    pub(crate) fn host_of(&self, state: &State, place: &Place) -> Option<Address> {
        self.0.values().find_map(|rules| rules.host_of(state, place))
    }

    /// Lists the registered kinds by name.
    pub fn registered(&self) -> impl Iterator<Item = (&str, &dyn Kind)> {
        self.0.iter().map(|(kind, rules)| (kind.as_str(), &**rules))
    }
}

pub(crate) struct NoRulesOfItsOwn;

/// Says whether what is at `address` holds data itself.
pub fn is_holder(kinds: &Kinds, address: &Address, facts: &impl HasFacts) -> bool {
    kinds.of(address).holds_data(address) && !OF_A_POD.of(facts)
}
