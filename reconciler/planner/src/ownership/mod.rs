//! Telling the run's things from strangers', and putting what is found on record.

pub mod aliases;
pub(crate) mod attachments;
pub(crate) mod binding;
pub(crate) mod calls;
pub(crate) mod claims;
pub(crate) mod dependants;
pub(crate) mod derivation;
pub(crate) mod open_claims;
pub(crate) mod settling;
pub(crate) mod shared_writes;
pub mod snapshots;
pub(crate) mod stacks;
pub(crate) mod unseen;

use quittance_ledger::{Address, Event, Origin, Time, fact};
use quittance_replay::Resource;

use crate::context::records::{owned, owned_container};
use crate::context::{Halt, Planner, Progress, secrets};
use crate::world::{Presence, Sighting};

/// Names the run or stack that `sighting` is marked for, unless that is ours. The one guard:
/// whatever the ledger or a kind's rules say, such a thing is never emptied or deleted.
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
            *identity == sighting.identity
                && rules.as_stack().is_none_or(|it| it.is_still_ours(p.state, resource, sighting))
        }
        (None, Some(claim)) => {
            resource.request.is_some()
                && sighting.address == resource.address
                && rules.was_made_for(resource, &claim.nonce, sighting)
        }
        (None, None) => false,
    }
}

/// Says whether `address` lies in a container that a current read shows to be the run's.
pub(crate) fn is_in_our_container(p: &mut Planner, address: &Address) -> Progress<bool> {
    is_in_our_container_as_of(p, address, Time::default())
}

/// Like [`is_in_our_container`], by a read that left no earlier than `time`.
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
        || secrets::may_be_masked(p, sighting)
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
