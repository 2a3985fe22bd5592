//! What each scan covers, and what the things that it finds mean for the run.

use std::collections::BTreeSet;

use quittance_ledger::{Origin, Place, Time};
use quittance_replay::{Resource, Standing, State};
use wildmatch::WildMatch;

use crate::derivation::CLOCK_SLACK;
use crate::kinds::Reach;
use crate::observe::Freshness;
use crate::ownership::{self, is_sighted, owned};
use crate::progress::all;
use crate::world::{Class, Fault, Inventory, Phase, Select, Sighting, Survey, name_token};
use crate::{Halt, Planner, Progress, claims, dependants, fact, masks, recheck};

/// A scan covers what the run claimed or declared, so that a narrow role can finish it.
fn survey_of(p: &Planner, place: &Place) -> Survey {
    let (state, scope) = (p.state, &p.state.opening.scope);
    let (declared, exclusive) = match place {
        Place::Region(_) => scope.aws.as_ref().map(|aws| (&aws.kinds[..], aws.exclusive)),
        Place::Cluster(name) => scope.clusters.get(name).map(|cluster| (&cluster.kinds[..], false)),
        Place::Host(_) | Place::Ledger => None,
    }
    .unwrap_or_default();
    let mut kinds = BTreeSet::from_iter(declared.iter().map(|kind| (kind.as_str(), None)));
    let mut open = p.policy().account_wide || exclusive;
    for resource in state.resources.iter().filter(|resource| resource.claim.is_some()) {
        let address = &resource.address;
        if address.place == *place {
            kinds.insert((address.kind.as_str(), address.namespace()));
        }
        match p.rules(resource).reach_of_mark(resource, place) {
            Reach::Nothing => {}
            Reach::Kind(kind) => _ = kinds.insert((kind, None)),
            Reach::Anything => open = true,
        }
    }
    if exclusive {
        // What has members can bring things of any type into the account.
        let groups = p.kinds.registered().filter(|(_, rules)| rules.has_members());
        kinds.extend(groups.map(|(kind, _)| (kind, None)));
    }
    // A lost event may have claimed anything.
    let everything = open && declared.is_empty() || state.lost_events;
    let kinds =
        kinds.into_iter().map(|(kind, namespace)| (kind.to_owned(), namespace.map(String::from)));
    let select = match (exclusive, p.policy().account_wide) {
        (true, false) => Select::Everything,
        (_, true) => Select::AnyRun,
        _ => Select::Run(state.opening.uid.clone()),
    };
    Survey { place: place.clone(), kinds: (!everything).then(|| kinds.collect()), select }
}

/// Names a resource in the baseline of an exclusive account.
pub fn baseline_key(sighting: &Sighting) -> String {
    format!("{} {}", sighting.address.kind, sighting.identity)
}

/// Lists what a scan could not list. An API group that the run itself registered goes with the run.
pub(crate) fn unlisted(state: &State, inventory: &Inventory) -> Vec<String> {
    inventory
        .unlisted(|address| state.at(address).any(|it| it.identity.is_some() && !is_sighted(it)))
}

pub(crate) fn survey<'a>(
    p: &mut Planner<'a>,
    place: &Place,
    fresh: Freshness,
) -> Progress<&'a Inventory> {
    masks::require_secrets_in(p, place)?;
    p.observe(place.clone(), fresh, |p| survey_of(p, place))
}

/// Binds whatever carries the mark of an open claim, anywhere in the scope.
pub(crate) fn sweep(p: &mut Planner, fresh: Freshness) -> Progress {
    all(p.state.places().iter().map(|place| match survey(p, place, fresh) {
        Ok(inventory) => {
            all(inventory.sightings.iter().map(|sighting| account_for(p, sighting).map(drop)))?;
            Inventory::failure(&unlisted(p.state, inventory)).map_or(Ok(()), |gaps| {
                Err(Halt::Unreadable(Fault::new(Class::Unavailable, gaps, "")))
            })
        }
        Err(Halt::Unreadable(_)) if recheck::place_is_gone(p, place)? => Ok(()),
        Err(halt) => Err(halt),
    }))
}

/// Takes in a scan for a verdict, and counts what concerns the run and is still there.
pub(crate) fn take_in(p: &mut Planner, inventory: &Inventory) -> Progress<u64> {
    let mut found = 0;
    all(inventory.sightings.iter().filter(|it| it.phase != Phase::Ended).map(|sighting| {
        if let Some(known) = account_for(p, sighting)? {
            found += u64::from(!known.standing.is_settled());
            let back = known.standing == Standing::Absent && sighting.phase != Phase::Unconfirmed;
            return if back { resolve_contradiction(p, known) } else { Ok(()) };
        }
        let within =
            sighting.owners.iter().map(String::as_str).chain(fact::TAGGED_STACK.of(sighting));
        let goes_with_its_owner =
            within.filter_map(|it| owned(p, it)).any(|owner| owner.standing != Standing::Absent);
        match why_residue(p.state, sighting) {
            Some(why) if !goes_with_its_owner && sighting.phase != Phase::DeletionScheduled => {
                ownership::report(p, None, sighting, &why)
            }
            _ => Ok(()),
        }
    }))?;
    Ok(found)
}

/// Returns the record of `sighting`. If there is none and a claim or an owner explains it, makes one.
fn account_for<'a>(p: &mut Planner<'a>, sighting: &Sighting) -> Progress<Option<&'a Resource>> {
    let tagged_stack = fact::TAGGED_STACK.of(sighting);
    let unidentified =
        |it: &&Resource| fact::UNIDENTIFIED.of(it).is_some() && fact::STACK.of(it) == tagged_stack;
    let known = p.state.known(&sighting.address, &sighting.identity);
    if let Some(known) = known.or_else(|| p.state.at(&sighting.address).find(unidentified)) {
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
    let inherited = tagged_stack.is_some() || !sighting.owners.is_empty();
    let created = sighting.created.or_else(|| dated_by_baseline(claim, sighting));
    let covered =
        claim.claim.as_ref().is_some_and(|it| it.covers(&sighting.address.place, created));
    if covered && !inherited && sighting.phase != Phase::Unconfirmed && !is_copy(p, claim, sighting)
    {
        let dated = Sighting { created, ..sighting.clone() };
        ownership::found(p, Origin::Marked { claim: claim.id }, &dated)?;
    }
    Ok(None)
}

/// Returns when the claim was opened, by the clock of `place`.
fn opened_in(claim: &Resource, place: &Place) -> Option<Time> {
    let open_since = &claim.claim.as_ref()?.open_since;
    open_since.iter().find(|(open, _)| open == place).map(|(_, time)| *time)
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
        step.finish.as_ref().is_some_and(|finish| later_than(finish.stamp.at).unwrap_or(true));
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
    let doubt = match sighting.phase {
        Phase::Unconfirmed => {
            "; only the tagging index lists it, so check it yourself and `waive` it"
        }
        _ => "",
    };
    if sighting.marks.run == opening.uid {
        return Some(format!(
            "it carries the run's mark, but no claim explains it: a copy, or older than the claim{doubt}"
        ));
    }
    if opening.policy.account_wide {
        return Some(format!("it carries the mark of {}{doubt}", sighting.marks.describe_run()));
    }
    let aws = opening.scope.aws.as_ref().filter(|aws| aws.exclusive)?;
    let names = [&sighting.address.name, &sighting.address.kind, &sighting.identity];
    let names = names.into_iter().map(String::as_str).chain(fact::ARN.of(sighting));
    let ignored =
        |pattern: &String| names.clone().any(|name| WildMatch::new(pattern).matches(name));
    let new = !aws.ignore.iter().any(ignored) && !state.baseline.contains(&baseline_key(sighting));
    new.then(|| {
        format!("it is new in an exclusive account; list it in `ignore` if it may stay{doubt}")
    })
}
