//! What the things that a scan finds mean for the run.

use quittance_ledger::{Origin, Place, Proof, Time, fact};
use quittance_replay::{Resource, Standing, State};

use super::churn::Listed;
use super::exclusive::{self, is_ignored};
use super::survey_of;
use crate::context::{Freshness, Planner, Progress, all, at_rest};
use crate::evidence::indexed;
use crate::ownership::claims::{self, opened_in};
use crate::ownership::derivation::CLOCK_SLACK;
use crate::ownership::{self, aliases, dependants, members, owned};
use crate::teardown::recheck;
use crate::world::{Inventory, Phase, Sighting, name_token};

/// Binds what a claim or an owner explains.
pub(super) fn bind_marked(p: &mut Planner, inventory: &Inventory) -> Progress {
    bind_stacks(p, inventory)?;
    let there = inventory.sightings.iter();
    all(there.map(|sighting| match account_for(p, sighting)? {
        Some(known) => note_new_mark(p, known, sighting),
        None => Ok(()),
    }))
}

/// A command that puts its own mark on another step's resource uses it, so a pruning must leave it.
fn note_new_mark(p: &mut Planner, known: &Resource, sighting: &Sighting) -> Progress {
    if p.state.revision() == 1 || known.standing != Standing::Owned {
        return Ok(());
    }
    match p.index().by_nonce.get(sighting.marks.claim.as_str()).copied() {
        Some(claim) if claims::is_open(claim) && claim.step != known.step => {
            p.note(known, [fact::UPDATED_BY.is(p.state.step_name(claim), claim.attempt)])
        }
        _ => Ok(()),
    }
}

/// A stack passes its marks on to its members, so those are put on record before anything else can
/// be taken for a command's own work.
fn bind_stacks(p: &mut Planner, inventory: &Inventory) -> Progress {
    let kinds = p.kinds;
    let stacks = inventory.sightings.iter().filter(|it| kinds.of(&it.address).has_members());
    all(stacks.map(|sighting| match account_for(p, sighting)? {
        Some(stack) if stack.standing == Standing::Owned && is_marked(stack) => {
            at_rest(members::record_all(p, stack, Freshness::after(stack.recorded)))
        }
        _ => Ok(()),
    }))
}

fn is_marked(resource: &Resource) -> bool {
    matches!(resource.origin, Some(Origin::Marked { .. }))
}

/// Returns the stack that made `sighting`, as far as its tags or the stack's own list show.
fn stack_of(sighting: &Sighting) -> Option<&str> {
    fact::TAGGED_STACK.of(sighting).or(fact::LISTING_STACK.of(sighting))
}

/// Says whether `sighting` came with something of the run's that is still there.
fn goes_with_its_owner(p: &Planner, sighting: &Sighting) -> bool {
    let named = sighting.owners.iter().map(String::as_str).chain(stack_of(sighting));
    let marking = p.index().by_nonce.get(sighting.marks.claim.as_str()).copied();
    let marking = marking.filter(|it| p.rules(it).has_members() && it.was_owned());
    let marking = marking.filter(|_| !p.kinds.of(&sighting.address).has_members());
    named.filter_map(|it| owned(p, it)).chain(marking).any(|it| it.standing != Standing::Absent)
}

/// Something new that cannot be read may be the run's, so it stands in the way of a clean verdict.
fn report_unreadable(p: &mut Planner, sighting: &Sighting) -> Progress {
    let state = p.state;
    let gone = |it: &&Resource| it.absence.is_some_and(|(proof, _)| proof != Proof::Replaced);
    if let Some(known) = state.known(&sighting.address, &sighting.identity) {
        return Some(known).filter(gone).map_or(Ok(()), |it| resolve_contradiction(p, it));
    }
    let accounts_for_it =
        |it: &Resource| !matches!(it.standing, Standing::Absent | Standing::Released);
    if state.at(&sighting.address).any(accounts_for_it) || is_ignored(state, sighting) {
        return Ok(());
    }
    ownership::report(p, None, sighting, "a scan could not read its marks")
}

/// Takes in a scan for a verdict, and counts what concerns the run and is still there.
pub(crate) fn take_in(p: &mut Planner, inventory: &Inventory) -> Progress<u64> {
    bind_stacks(p, inventory)?;
    let (mut found, listed) = (0, Listed::of(inventory));
    all(inventory.sightings.iter().filter(|it| it.phase != Phase::Ended).map(|sighting| {
        if let Some(known) = account_for(p, sighting)? {
            found += u64::from(!known.standing.is_settled());
            let back = known.standing == Standing::Absent && sighting.phase != Phase::Unconfirmed;
            return if back { resolve_contradiction(p, known) } else { Ok(()) };
        }
        match why_residue(p.state, sighting).or_else(|| exclusive::why_new(p, sighting, &listed)) {
            Some(why)
                if !goes_with_its_owner(p, sighting)
                    && sighting.phase != Phase::DeletionScheduled =>
            {
                // A teardown that was held back has yet to ask what an absent stack has left.
                if let Some(stack) = stack_of(sighting).and_then(|it| owned(p, it)) {
                    at_rest(recheck::record_remains(p, stack, Time::default()))?;
                }
                ownership::report(p, None, sighting, &why)
            }
            _ => Ok(()),
        }
    }))?;
    all(inventory.unreadable.iter().map(|sighting| report_unreadable(p, sighting)))?;
    Ok(found)
}

/// Returns the record of `sighting`. If there is none and a claim or an owner explains it, makes one.
pub(crate) fn account_for<'a>(
    p: &mut Planner<'a>,
    sighting: &Sighting,
) -> Progress<Option<&'a Resource>> {
    let (state, stack) = (p.state, stack_of(sighting));
    let unidentified = |it: &&Resource| {
        let untagged_and_there = stack.is_none() && it.standing != Standing::Absent;
        fact::UNIDENTIFIED.of(it).is_some() && (fact::STACK.of(it) == stack || untagged_and_there)
    };
    let known = (state.known(&sighting.address, &sighting.identity))
        .or_else(|| state.at(&sighting.address).find(unidentified))
        .or_else(|| aliases::member_listed_as(state, &sighting.address))
        .or_else(|| indexed::record_of(state, sighting));
    if let Some(known) = known {
        return Ok(Some(known));
    }
    let owner = sighting.owners.first().and_then(|identity| owned(p, identity));
    if let Some(owner) = owner.filter(|it| !p.rules(it).has_members())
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
    if covered && !inherited && identified && !is_copy(p, claim, sighting) {
        let dated = Sighting { created, ..sighting.clone() };
        ownership::found(p, Origin::Marked { claim: claim.id }, &dated)?;
    }
    Ok(None)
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
    // Our times are carried over to the server's clock, which was read when the claim was made.
    let later_than = |ours: Time| {
        let latest = opened + ours.since(claim.recorded.at) + p.policy().settle + CLOCK_SLACK;
        sighting.created.map(|created| created > latest)
    };
    let replaces =
        state.at(&sighting.address).any(|it| it.origin == Some(Origin::Marked { claim: claim.id }));
    let after_the_step =
        step.last_finish().is_some_and(|finish| later_than(finish.stamp.at).unwrap_or(true));
    let closed = p.rules(claim).holder_done(state, step).into_iter().chain(claim.settled).min();
    let after_closing = closed.is_some_and(|it| later_than(it.at).unwrap_or(it < state.attached));
    after_closing || replaces && after_the_step
}

/// A scan lists what a direct read found absent. It is read again once, and then the scan gets
/// `settle` to catch up before it counts as unfinished.
fn resolve_contradiction(p: &mut Planner, known: &Resource) -> Progress {
    if known.reappeared < p.state.attached {
        return recheck::reappeared(p, known);
    }
    let (place, absent) = (&known.address.place, known.settled.unwrap_or_default().at);
    let doubt = format!("{} to leave the scan, since a direct read finds it absent", known.address);
    if p.now < absent + p.policy().settle {
        return p.poll(place.clone(), absent, |p| survey_of(p, place), doubt);
    }
    p.doubts.insert(place.clone(), format!("time ran out waiting for {doubt}"));
    Ok(())
}

fn why_residue(state: &State, sighting: &Sighting) -> Option<String> {
    let opening = &state.opening;
    if sighting.marks.run == opening.uid {
        return Some(match stack_of(sighting) {
            _ if fact::INDEXED.of(sighting) => {
                "it carries the run's mark, and no reader covers its type".into()
            }
            Some(stack) => format!("it has the run's mark from the stack {stack}; delete it yourself"),
            None => "it carries the run's mark, but no claim explains it: a copy, or older than the claim".into(),
        });
    }
    let named = || fact::RUN_ID.of(sighting).map(|id| format!("the run {id}"));
    let run = || named().unwrap_or_else(|| sighting.marks.describe_run());
    opening.policy.account_wide.then(|| format!("it carries the mark of {}", run()))
}
