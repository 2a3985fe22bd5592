//! Telling the run's things from strangers', and putting what is found on record.

pub mod aliases;
pub(crate) mod claims;
pub(crate) mod dependants;
pub(crate) mod derivation;
pub(crate) mod members;
pub mod snapshots;

use foldhash::HashMap;
use quittance_ledger::{Address, Event, Origin, Place, Time, fact};
use quittance_replay::{Resource, Standing, State};

use crate::context::{Halt, Planner, Progress, masks};
use crate::data;
use crate::kinds::Kinds;
use crate::world::{Presence, Sighting};

/// Few plans need these lookups, so they are built on first use.
#[derive(Default)]
pub(crate) struct Index<'a> {
    /// This holds what the run owns or once owned.
    pub by_identity: HashMap<&'a str, &'a Resource>,
    pub by_nonce: HashMap<&'a str, &'a Resource>,
    /// This holds the unsettled resources under each name that they depend on.
    pub by_use: HashMap<&'a str, Vec<&'a Resource>>,
    /// The owned Kubernetes objects that hold data or have been spared.
    pub holders: Vec<&'a Resource>,
    /// The run's own resources that a waiver or an exception lets stay.
    pub exceptions: Vec<&'a Resource>,
    /// These have a secret in their name or identity that this process lacks.
    pub masked: Vec<&'a Resource>,
}

impl<'a> Index<'a> {
    pub fn of(state: &'a State, kinds: &Kinds) -> Self {
        let (mut index, has_secrets) = (Self::default(), !state.opening.secrets.is_empty());
        for resource in &state.resources {
            if has_secrets && resource.names().any(masks::is_masked) {
                index.masked.push(resource);
            }
            if let Some(identity) = resource.identity.as_deref().filter(|_| resource.was_owned()) {
                index.by_identity.insert(identity, resource);
            }
            let holds = || resource.spared || data::is_holder(kinds, &resource.address, resource);
            if resource.standing == Standing::Owned
                && matches!(resource.address.place, Place::Cluster(_))
                && holds()
            {
                index.holders.push(resource);
            }
            if resource.standing.is_exception() && resource.was_owned() {
                index.exceptions.push(resource);
            }
            if let Some(claim) = &resource.claim {
                index.by_nonce.insert(&claim.nonce, resource);
            }
            if !resource.standing.is_settled() {
                for name in fact::USES.of(resource) {
                    index.by_use.entry(name).or_default().push(resource);
                }
            }
        }
        index
    }
}

/// Returns the resource with this identity, if the run owns it or once did.
pub(crate) fn owned<'a>(p: &Planner<'a>, identity: &str) -> Option<&'a Resource> {
    p.index().by_identity.get(identity).copied()
}

/// Names the run or stack that `sighting` is marked for, unless that is ours. This is the one
/// guard: whatever the ledger or a kind's rules say, such a thing is never emptied or deleted.
pub(crate) fn marked_for_another(p: &Planner, sighting: &Sighting) -> Option<String> {
    let marks = &sighting.marks;
    let for_this_run = match marks.claim_only {
        true => p.index().by_nonce.contains_key(&*marks.claim),
        false => marks.run == p.state.opening.uid,
    };
    if marks.show_a_run() && !for_this_run {
        return Some(marks.describe_run());
    }
    let stack = fact::TAGGED_STACK.of(sighting)?;
    owned(p, stack).is_none().then(|| format!("the stack {stack}"))
}

/// Says whether `sighting` names an owner that is not the run's.
pub(crate) fn has_foreign_owner(p: &Planner, sighting: &Sighting) -> bool {
    sighting.owners.iter().any(|owner| owned(p, owner).is_none())
}

/// Returns what is at the resource's address, if it has the resource's identity.
pub(crate) fn same<'s>(resource: &Resource, presence: &'s Presence) -> Option<&'s Sighting> {
    presence.sighting().filter(|sighting| resource.identity.as_ref() == Some(&sighting.identity))
}

/// Says whether `sighting` is what the resource's claim or binding stands for. A kind's rules are
/// only asked about the right identity, or about an address that the run has sent a request for.
pub(crate) fn is_ours(p: &Planner, resource: &Resource, sighting: &Sighting) -> bool {
    let rules = p.rules(resource);
    match (&resource.identity, &resource.claim) {
        (Some(identity), _) => {
            *identity == sighting.identity && rules.is_still_ours(p.state, resource, sighting)
        }
        (None, Some(claim)) => {
            resource.request.is_some()
                && sighting.address == resource.address
                && (rules.carries_mark(sighting, &claim.nonce)
                    || rules.is_shown_without_a_mark(resource, sighting))
        }
        (None, None) => false,
    }
}

/// Returns the container of `address`, if the ledger says that the run owns it.
pub(crate) fn owned_container<'a>(p: &Planner<'a>, address: &Address) -> Option<&'a Resource> {
    let container = p.kinds.of(address).container(address)?;
    p.state.at(&container).find(|it| it.standing == Standing::Owned)
}

/// Says whether `address` lies in a container that a current read shows to be the run's.
pub(crate) fn is_in_our_container(p: &mut Planner, address: &Address) -> Progress<bool> {
    is_in_our_container_as_of(p, address, Time::default())
}

/// Does the same by a read that left no earlier than `time`.
pub(crate) fn is_in_our_container_as_of(
    p: &mut Planner,
    address: &Address,
    time: Time,
) -> Progress<bool> {
    let Some(container) = owned_container(p, address) else { return Ok(false) };
    let sighting = p.presence(container, p.current(container).asked_from(time))?.sighting();
    Ok(sighting.is_some_and(|it| is_ours(p, container, it)))
}

/// Records `sighting`, unless it is on record.
pub(crate) fn found(p: &mut Planner, origin: Origin, sighting: &Sighting) -> Progress {
    let Sighting { address, identity, created, facts, .. } = sighting;
    if p.state.known(address, identity).is_some()
        || p.state.waived_places.contains(&address.place)
        || masks::may_be_masked(p, sighting)
    {
        return Ok(());
    }
    if !p.added.insert((address.clone(), identity.clone())) {
        return Err(Halt::Pending);
    }
    let (address, identity, created, facts) =
        (address.clone(), identity.clone(), *created, facts.clone());
    p.record(Event::Found { origin, address, identity, created, facts })
}

/// Records something that the run will report and never delete, under the step of `near`.
pub(crate) fn report(
    p: &mut Planner,
    near: Option<&Resource>,
    sighting: &Sighting,
    why: &str,
) -> Progress {
    let origin = Origin::Sighted { step: near.and_then(|resource| resource.step) };
    found(p, origin, &sighting.clone().with([fact::WHY.is(why)]))
}
