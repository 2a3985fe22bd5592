//! The claims that a cluster deletes by itself, and other people's data that would go with them.

use quittance_ledger::Place;
use quittance_replay::{Resource, Stamp, Standing};

use super::along::garbage;
use super::blockers::spare_blocker;
use crate::context::{Blocker, Freshness, Halt, Meaning, Planner, Progress, all, at_rest, records};
use crate::keep_and_shared::discard::{discard_flag, discarding};
use crate::ownership::dependants;
use crate::ownership::derivation::record_living_namesakes_of;
use crate::world::object::{Live, NAMESPACE};
use crate::world::volumes::{
    STATEFUL_SET, VOLUME_CLAIM, deletes_its_claims, deletes_when_scaled, has_ephemeral_claims,
};
use crate::world::{Relation, Sighting};

/// Records the claims of `owner`, and of each StatefulSet below it, while those still explain them.
pub(crate) fn record<'a>(p: &mut Planner<'a>, owner: &'a Resource, fresh: Freshness) -> Progress {
    if owner.is(STATEFUL_SET) {
        return record_living_namesakes_of(p, owner, fresh);
    }
    let state = p.state;
    let lies_in_it = |it: &Resource| it.address.namespace() == Some(&owner.address.name);
    let below: Vec<_> = match owner.is(NAMESPACE) {
        true => state.resources.iter().filter(|it| it.is(STATEFUL_SET) && lies_in_it(it)).collect(),
        false => state.children(owner).collect(),
    };
    all(below
        .into_iter()
        .filter(|it| it.standing == Standing::Owned)
        .map(|it| record(p, it, fresh)))
}

/// Fails if a claim that would go with `owner` has bound someone else's volume. Dependants are
/// known by a search from after `traced`.
pub(crate) fn spare_older_volumes<'a>(
    p: &mut Planner<'a>,
    owner: &'a Resource,
    sighting: &Sighting,
    traced: Stamp,
    fresh: Freshness,
) -> Progress {
    let state = p.state;
    if !matches!(owner.address.place, Place::Cluster(_)) {
        return Ok(());
    }
    let mut claims = owned_garbage(p, owner, traced)?;
    if deletes_its_claims(sighting) {
        let named = claims_of(p, owner, fresh)?;
        claims.extend(named.iter().filter_map(|it| records::owned(p, &it.identity)));
    }
    if owner.is(NAMESPACE) {
        claims.extend(state.resources.iter().filter(|it| {
            it.standing == Standing::Owned
                && it.address.place == owner.address.place
                && it.address.namespace() == Some(&owner.address.name)
        }));
    }
    all(claims.into_iter().filter(|it| it.is(VOLUME_CLAIM)).map(|it| spare_volume_of(p, it, fresh)))
}

/// Fails if the claims of the pods that a change removes would take someone else's data along. A
/// patch can remove pods in many ways, so every change counts. `sets_policy` says that it brings
/// `whenScaled: Delete` with it.
pub(crate) fn spare_from_change<'a>(
    p: &mut Planner<'a>,
    workload: &'a Resource,
    sighting: &Sighting,
    sets_policy: bool,
    since: Stamp,
) -> Progress {
    let (since, live) = (since.max(workload.touched), Live::of(sighting));
    let fresh = Freshness::after(since);
    if has_ephemeral_claims(sighting) {
        at_rest(dependants::record_place(p, &workload.address.place, p.recent(since)).map(drop))?;
        let claims = owned_garbage(p, workload, since)?.into_iter();
        all(claims.filter(|it| it.is(VOLUME_CLAIM)).map(|it| spare_volume_of(p, it, fresh)))?;
    }
    match workload.is(STATEFUL_SET) && (sets_policy || deletes_when_scaled(live)) {
        true => spare_from_scaling(p, workload, fresh),
        false => Ok(()),
    }
}

fn owned_garbage<'a>(
    p: &mut Planner<'a>,
    owner: &'a Resource,
    traced: Stamp,
) -> Progress<Vec<&'a Resource>> {
    let mut going = Vec::new();
    at_rest(garbage(p, owner, traced).map(|it| going = it))?;
    Ok(going.iter().filter_map(|it| records::owned(p, &it.identity)).collect())
}

fn spare_from_scaling<'a>(p: &mut Planner<'a>, set: &'a Resource, fresh: Freshness) -> Progress {
    record_living_namesakes_of(p, set, fresh)?;
    all(claims_of(p, set, fresh)?.into_iter().map(|claim| {
        let address = &claim.address;
        match records::owned(p, &claim.identity) {
            Some(own) => spare_volume_of(p, own, fresh),
            None if claim.created >= set.created || discarding(p.state, address, claim).is_some() => Ok(()),
            None => Err(Halt::Failed(format!(
                "with `whenScaled: Delete`, a change to {} could delete {address}, which is not this run's; {} allows that",
                set.address,
                discard_flag(address)
            ))),
        }
    }))
}

fn claims_of<'a>(
    p: &mut Planner<'a>,
    set: &Resource,
    fresh: Freshness,
) -> Progress<Vec<&'a Sighting>> {
    let named = p.relatives(set, fresh)?.iter().filter(|it| it.relation == Relation::NamedAfter);
    Ok(named.map(|it| &it.sighting).collect())
}

fn spare_volume_of(p: &mut Planner, claim: &Resource, fresh: Freshness) -> Progress {
    let (rules, volumes) = (p.rules(claim), p.relatives(claim, fresh)?);
    let mut older =
        volumes.iter().filter(|it| rules.meaning(it) == Meaning::Block(Blocker::OlderVolume));
    older.try_for_each(|it| spare_blocker(p, &it.sighting, Blocker::OlderVolume).map(drop))
}
