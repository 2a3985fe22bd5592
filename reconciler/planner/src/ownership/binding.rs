//! Which record, claim or owner explains something that was seen.

use std::time::Duration;

use quittance_ledger::{Origin, Place, Time, fact};
use quittance_replay::Resource;

use super::claims::{self, opened_in};
use super::derivation::CLOCK_SLACK;
use super::open_claims;
use super::{aliases, calls, dependants};
use crate::context::records::owned;
use crate::context::{Planner, Progress};
use crate::ownership;
use crate::world::{Phase, Sighting, name_token};

/// How long after a command has ended a database that it made may still lack a date.
const TIME_TO_BE_READY: Duration = Duration::from_secs(5 * 60);

/// Returns the record of `sighting`, or makes one if a claim or an owner explains it.
pub(crate) fn account_for<'a>(
    p: &mut Planner<'a>,
    sighting: &Sighting,
) -> Progress<Option<&'a Resource>> {
    let (state, stack) = (p.state, stack_of(sighting));
    let is_unidentified_match = |record: &&Resource| {
        fact::UNIDENTIFIED.of(record).is_some() && aliases::may_be_of_its_stack(record, sighting)
    };
    let known = (state.known(&sighting.address, &sighting.identity))
        .or_else(|| state.at(&sighting.address).find(is_unidentified_match))
        .or_else(|| aliases::member_listed_as(state, &sighting.address))
        .or_else(|| aliases::record_of_indexed(state, sighting))
        .or_else(|| aliases::record_without_a_row(state, sighting))
        .or_else(|| aliases::made_by_a_call(state, sighting));
    if let Some(known) = known {
        return Ok(Some(known));
    }
    let owner = sighting.owners.first().and_then(|identity| owned(p, identity));
    if let Some(owner) = owner.filter(|it| !p.rules(it).is_stack())
        && !ownership::has_foreign_owner(p, sighting)
    {
        return dependants::record(p, owner, sighting).map(|()| None);
    }
    let claim = p.index().by_nonce.get(sighting.marks.claim.as_str()).copied();
    let Some(claim) = claim.filter(|_| sighting.marks.run == p.state.opening.uid) else {
        return Ok(None);
    };
    if claim.identity.is_none() && ownership::is_ours(p, claim, sighting) {
        return p.idle(claim).and_then(|()| claims::bind(p, claim, sighting));
    }
    // What has a stack or an owner goes by their rules, whatever marks it inherited.
    let inherited = stack.is_some() || !sighting.owners.is_empty();
    let created = sighting.created.or_else(|| dated_by_baseline(claim, sighting));
    let covered =
        claim.claim.as_ref().is_some_and(|it| it.covers(&sighting.address.place, created));
    let identified = sighting.phase != Phase::Unconfirmed && !fact::INDEXED.of(sighting);
    if inherited || !identified || fact::IMPLICIT.of(sighting) {
        return Ok(None);
    }
    if claim.is_a_call() {
        calls::record_marked(p, claim, sighting)?;
    } else if covered && !is_copy(p, claim, sighting) {
        let dated = Sighting { created, ..sighting.clone() };
        ownership::found(p, Origin::Marked { claim: claim.id }, &dated)?;
    }
    Ok(None)
}

/// Returns the stack that made `sighting`, as far as its tags or the stack's own list show.
pub(crate) fn stack_of(sighting: &Sighting) -> Option<&str> {
    fact::TAGGED_STACK.of(sighting).or(fact::LISTING_STACK.of(sighting))
}

/// Something with no creation time is younger than a claim if its name was not there then.
fn dated_by_baseline(claim: &Resource, sighting: &Sighting) -> Option<Time> {
    let address = &sighting.address;
    let before = fact::BEFORE.of(claim, &format!("{}/{}", address.place, address.kind))?;
    let token = name_token(&address.name);
    opened_in(claim, &address.place).filter(|_| before.split(' ').all(|it| it != token))
}

/// Says whether a marked thing came too late to be the work of the claim's holder.
fn is_copy(p: &Planner, claim: &Resource, sighting: &Sighting) -> bool {
    let (state, place) = (p.state, &sighting.address.place);
    let opened = opened_in(claim, place).filter(|_| *place != Place::Ledger);
    let (Some(opened), Some(step)) = (opened, claim.step.map(|step| state.step(step))) else {
        return false;
    };
    let row = quittance_catalog::checked(&sighting.address.kind);
    let is_dated_late = row.is_some_and(|it| it.dated_late);
    // Our times are carried over to the server's clock, which was read when the claim was made.
    let created_after = |ours: Time| {
        let latest = opened + ours.since(claim.recorded.at) + p.policy().settle + CLOCK_SLACK;
        let unready = is_dated_late.then(|| p.now > ours + p.policy().settle + TIME_TO_BE_READY);
        sighting.created.map(|created| created > latest).or(unready)
    };
    let replaces =
        state.at(&sighting.address).any(|it| it.origin == Some(Origin::Marked { claim: claim.id }));
    let after_the_step =
        step.last_finish().is_some_and(|finish| created_after(finish.stamp.at).unwrap_or(true));
    let closed = open_claims::holder_done(state, claim).into_iter().chain(claim.settled).min();
    let after_closing =
        closed.is_some_and(|it| created_after(it.at).unwrap_or(it < state.attached));
    after_closing || replaces && after_the_step
}
