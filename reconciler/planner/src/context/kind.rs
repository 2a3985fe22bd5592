//! The rules that differ from one kind of resource to another, and the table that finds them.

use std::collections::BTreeMap;

use quittance_ledger::fact::{self, HasFacts};
use quittance_ledger::{Address, Place, Tie, Time};
use quittance_replay::{Resource, State, Step};

use super::properties::{Namesakes, Properties, Rank};
use super::{Planner, Progress};
use crate::world::object::{self, OF_A_POD};
use crate::world::{Relation, Relative, Request, Sighting, holders, stack};

/// The guards that every kind has come before these rules, so none of them can get something
/// deleted that is marked for another run or stack.
#[allow(unused_variables)]
pub trait Kind: Send + Sync {
    fn properties(&self) -> Properties {
        Properties::default()
    }

    fn as_stack(&self) -> Option<&dyn StackKind> {
        None
    }

    /// Only an object with rules of its own needs this.
    fn as_object(&self) -> Option<&dyn ObjectKind> {
        None
    }

    /// Says whether what is at an unbound claim's address was made for the claim with `nonce`.
    fn was_made_for(&self, claim: &Resource, nonce: &str, sighting: &Sighting) -> bool {
        sighting.marks.claim == nonce
    }

    fn meaning(&self, relative: &Relative) -> Meaning {
        Meaning::usual(self.properties().namesakes, relative)
    }

    /// The run-file key, other than `keep` and `shared`, that lets the resource stay.
    fn kept_by(&self, state: &State, resource: &Resource) -> Option<&'static str> {
        None
    }

    /// Why it may stay as an exception, given the reason that any kind would have.
    fn exception(
        &self,
        p: &Planner,
        resource: &Resource,
        sighting: &Sighting,
        usual: Option<String>,
    ) -> Option<String> {
        usual
    }

    /// What about the resource itself forbids its deletion, and what a person can do about it.
    fn protection(&self, sighting: &Sighting) -> Option<String> {
        None
    }

    /// Takes an unsettled resource one move further, where no read of its address can do that.
    fn settle_unread(&self, p: &mut Planner, resource: &Resource) -> Option<Progress> {
        None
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

    /// Adds to the final scans what no listing shows.
    fn final_check(&self, p: &mut Planner) -> Progress {
        Ok(())
    }
}

/// A kind that needs no code.
impl Kind for Properties {
    fn properties(&self) -> Properties {
        *self
    }
}

/// A resource that creates others as its members, and deletes them when it goes.
pub trait StackKind {
    /// Says whether something that still has the stack's identity is still the run's.
    fn is_still_ours(&self, state: &State, stack: &Resource, sighting: &Sighting) -> bool;

    /// Says whether a claim may have taken effect although a read only shows `other`.
    fn may_be_hidden(
        &self,
        claim: &Resource,
        other: Option<&Sighting>,
        just_accepted: bool,
    ) -> bool;

    /// Records what a claim has left on the stranger's stack that has its name.
    fn leave_to_stranger(&self, p: &mut Planner, claim: &Resource, other: &Sighting) -> Progress;

    /// Records what the run may have left on the stack that now has this one's name.
    fn record_successor(&self, p: &mut Planner, stack: &Resource, successor: &Sighting)
    -> Progress;

    fn goes_before_a_retry(&self, step: &Step, stack: &Resource) -> bool;

    /// Says whether its deletion must wait until it has finished what it is doing.
    fn is_too_busy(&self, sighting: &Sighting) -> bool;

    /// Stops what keeps it too busy, if that can be stopped.
    fn cut_short(&self, p: &mut Planner, stack: &Resource, sighting: &Sighting) -> Progress;

    /// The request that deletes it, once all that the request rests on is recorded.
    fn deletion(&self, p: &mut Planner, stack: &Resource, sighting: &Sighting)
    -> Progress<Request>;

    /// Explains a deletion that was accepted and then failed.
    fn why_deletion_failed(&self, p: &mut Planner, stack: &Resource) -> Progress<String>;
}

/// The ways in which one kind of Kubernetes object differs from the others.
#[allow(unused_variables)]
pub trait ObjectKind {
    /// Says whether it is deleted before the other objects of its role.
    fn goes_before_its_peers(&self, object: &Resource) -> bool {
        false
    }

    /// Says whether something named after the object shows that its controller did not make it.
    fn disowns(&self, object: &Resource, namesake: &Sighting) -> bool {
        false
    }

    /// Fails if something that is no relative of the object forbids its deletion.
    fn before_deletion(&self, p: &mut Planner, object: &Resource, sighting: &Sighting) -> Progress {
        Ok(())
    }
}

impl dyn Kind + '_ {
    pub(crate) fn is_stack(&self) -> bool {
        self.as_stack().is_some()
    }

    pub(crate) fn holds_data(&self, address: &Address) -> bool {
        self.properties().holds_data || holders::has(address)
    }

    pub(crate) fn has_namesakes(&self, resource: &Resource) -> bool {
        self.properties().dates_namesakes || stack::SSM_PATHS.of(resource).next().is_some()
    }

    pub(crate) fn namesakes_need_purge(&self) -> bool {
        self.properties().namesakes == Namesakes::OwnedWithPurge
    }

    pub(crate) fn rank(&self, resource: &Resource) -> Rank {
        let goes_first = self.as_object().is_some_and(|it| it.goes_before_its_peers(resource));
        match object::role(&resource.address) {
            Some(role) => Rank::Object(2 * role.turn_to_go() + u8::from(!goes_first)),
            None => self.properties().rank,
        }
    }
}

/// What a relative of a resource means for the run.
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
    Ignore,
}

impl Meaning {
    /// Only an owner reference, or a kind's own word on its `namesakes`, gives a right to delete.
    pub fn usual(namesakes: Namesakes, Relative { relation, sighting }: &Relative) -> Self {
        match relation {
            Relation::Dependant if matches!(sighting.address.place, Place::Cluster(_)) => {
                Self::Own(Tie::Dependant)
            }
            Relation::NamedAfter if namesakes != Namesakes::Reported => Self::Own(Tie::Named),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// The deletion would break it, or take it along.
    User,
    /// It is inside the resource. It is the run's if it carries the run's mark.
    Occupant,
    /// It is a volume that was there before its claim, and would go with that.
    OlderVolume,
}

/// The rules of every kind, by its name in an address.
pub struct Kinds {
    registered: BTreeMap<String, Box<dyn Kind>>,
    look_up: fn(&str) -> Option<&'static dyn Kind>,
    others: Properties,
}

impl Kinds {
    /// `look_up` is asked about the kinds that are not registered.
    pub(crate) fn new(look_up: fn(&str) -> Option<&'static dyn Kind>) -> Self {
        Self { registered: BTreeMap::new(), look_up, others: Properties::default() }
    }

    pub fn register(&mut self, kind: &str, rules: impl Kind + 'static) {
        self.registered.insert(kind.into(), Box::new(rules));
    }

    pub fn of(&self, address: &Address) -> &dyn Kind {
        let registered = self.registered.get(&address.kind).map(|rules| &**rules);
        registered.or_else(|| (self.look_up)(&address.kind)).unwrap_or(&self.others)
    }

    pub(crate) fn registered(&self) -> impl Iterator<Item = (&str, &dyn Kind)> {
        self.registered.iter().map(|(kind, rules)| (kind.as_str(), &**rules))
    }
}

/// Says whether what is at `address` holds data itself. No source says that of a generated row's
/// type, so it is presumed to, unless a template can make it again.
pub fn is_holder(kinds: &Kinds, address: &Address, facts: &impl HasFacts) -> bool {
    let is_presumed = fact::BY_ROW.of(facts) && fact::LOGICAL_ID.of(facts).is_none();
    is_presumed || kinds.of(address).holds_data(address) && !OF_A_POD.of(facts)
}
