//! Which things hold data, and when a person has let that go.

use quittance_executor::cloud::{Request, Target};
use quittance_ledger::{Address, Operation, kind};
use quittance_planner::world::object::NAMESPACE;
use quittance_planner::world::volumes;

use super::stacks::member_address;
use super::{Thing, World};
use crate::aws::Sort;

/// What people have asked for since the files last changed.
#[derive(Clone, Default)]
pub struct Consent {
    /// The run ends by itself, or someone has asked for a teardown.
    pub to_the_end: bool,
    pub discarded: Vec<Address>,
}

impl Thing {
    pub fn holds_data(&self) -> bool {
        self.address.kind == volumes::VOLUME_CLAIM || self.has_data || self.has_messages
    }
}

impl World {
    /// Lists what a service deletes together with `thing`.
    pub fn contents(&self, thing: &Thing) -> Vec<&Thing> {
        let members = thing.stack.roster.iter().filter(|it| it.is_held() && !it.retained);
        let is_inside = |it: &&Thing| {
            thing.address.kind == NAMESPACE && it.address.namespace() == Some(&thing.address.name)
        };
        members
            .filter_map(|it| self.at(&it.address))
            .chain(self.living().filter(is_inside))
            .collect()
    }

    /// Says whether a pruning is right to pass over the thing.
    pub fn guards_data(&self, thing: &Thing) -> bool {
        let members = thing.stack.roster.iter().map(|it| &it.address);
        let is_in_doubt = thing.stack.undeleted.is_some() || { members }
            .any(|it| self.maybe_full.contains(it) || self.meddled.contains(it));
        is_in_doubt
            || thing.shelters
            || thing.holds_data()
            || self.contents(thing).iter().any(|it| it.holds_data())
    }

    /// Notes a violation if the product asks for what would destroy data that nobody has let go.
    pub fn check_data(&mut self, consent: &Consent, target: &Target, request: &Request) {
        let lost = match request {
            Request::Relay(_) => return,
            Request::Execute { change_set, .. } => self.removed_by(change_set),
            _ if matches!(request.operation(), Operation::Delete | Operation::Empty) => {
                let by_name = Sort::of(&target.address).and_then(|_| self.at(&target.address));
                let thing = self.known(target.id()).or(by_name).filter(|it| it.gone.is_none());
                thing.map(|it| [vec![it], self.contents(it)].concat()).unwrap_or_default()
            }
            _ => return,
        };
        let Consent { to_the_end, discarded } = consent;
        let mut lost =
            lost.into_iter().filter(|it| it.holds_data() && it.gone.is_none() && !to_the_end);
        // An automatic retry starts afresh, and nobody has had a use for what it clears away.
        let unwanted =
            lost.find(|it| !discarded.contains(&it.address) && (self.was_in_use || !it.is_a_tools));
        let violation =
            unwanted.map(|it| format!("the data of {} went before the run's end", it.address));
        self.violations.extend(violation);
    }

    fn removed_by(&self, change_set: &str) -> Vec<&Thing> {
        let Some(change_set) =
            self.known(change_set).filter(|it| it.address.kind == kind::CHANGE_SET)
        else {
            return Vec::new();
        };
        let stack = self.known(change_set.cause.as_ref().unwrap()).unwrap();
        let removals = change_set.stack.changes.iter().filter(|it| it.action == "Remove");
        let removed =
            Vec::from_iter(removals.map(|it| member_address(&stack.address, &it.logical_id)));
        self.contents(stack).into_iter().filter(|it| removed.contains(&it.address)).collect()
    }
}
