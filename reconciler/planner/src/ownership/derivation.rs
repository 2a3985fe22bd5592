//! Recording what an owned resource holds or has caused.

use std::time::Duration;

use quittance_ledger::{Operation, Origin, Place, Proof, Tie, Time, fact};
use quittance_replay::{Resource, Stamp, Standing, Step};

use super::settling::{self, overlook_refusal};
use super::{aliases, claims, dependants, found, marked_for_another, report, snapshots, stacks};
use crate::context::{
    Blocker, Freshness, Halt, Meaning, Planner, Progress, all, records, stays_up,
};
use crate::ownership;
use crate::world::stack;
use crate::world::{Relation, Relative, Sighting};

/// Some servers count whole seconds, or stamp a resource a moment after they report it.
pub(crate) const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// Returns the latest time at which something can have been made for a parent that has `ended`.
fn last_moment(p: &Planner, ended: Time) -> Time {
    ended + p.policy().settle + CLOCK_SLACK
}

/// Records each relative of `parent` as the parent's rules say, and returns them all.
pub(crate) fn record_relatives<'a>(
    p: &mut Planner<'a>,
    parent: &'a Resource,
    fresh: Freshness,
) -> Progress<&'a [Relative]> {
    let (rules, relatives) = (p.rules(parent), p.relatives(parent, fresh)?);
    // A successor of our own takes over what is named after it, so that stays the run's.
    let has_successor = relatives
        .iter()
        .any(|it| rules.meaning(it) == Meaning::Successor && !is_the_runs(p, &it.sighting));
    // If someone else deleted it, it may have gone on making claims long after it was last seen.
    let deleted = parent.request.as_ref().is_some_and(|it| it.operation == Operation::Delete);
    let ended = parent.absence.filter(|_| deleted || !rules.has_namesakes(parent));
    let last = ended.map(|(_, ended)| last_moment(p, ended));
    let is_of_a_successor = |relative: &&Relative| {
        let is_late = relative.sighting.created.zip(last).is_some_and(|(made, last)| made > last);
        relative.relation == Relation::ProvisionedIn && is_late
    };
    all(relatives
        .iter()
        .filter(|it| !is_of_a_successor(it) && !is_of_a_predecessor(parent, it))
        .map(|relative| {
            let (sighting, derived) =
                (&relative.sighting, |tie| Origin::Derived { parent: parent.id, tie });
            match rules.meaning(relative) {
                Meaning::Own(Tie::Member) => stacks::record_member(p, parent, sighting),
                Meaning::Own(Tie::Named) => record_namesake(p, parent, sighting, has_successor),
                Meaning::Own(Tie::Dependant) => dependants::record(p, parent, sighting),
                Meaning::Own(Tie::Follower) => found(p, derived(Tie::Follower), sighting),
                Meaning::Own(Tie::Inside) | Meaning::Block(Blocker::Occupant)
                    if marked_for_another(p, sighting).is_some() =>
                {
                    Ok(())
                }
                Meaning::Own(Tie::Inside) => found(p, derived(Tie::Inside), sighting),
                Meaning::Block(Blocker::Occupant)
                    if sighting.marks.run == p.state.opening.uid
                        && aliases::record_without_a_row(p.state, sighting)
                            .is_none_or(Resource::is_sighted) =>
                {
                    found(p, derived(Tie::Inside), sighting)
                }
                Meaning::Report => {
                    report(p, Some(parent), sighting, &format!("it outlives {}", parent.address))
                }
                Meaning::Successor => {
                    rules.as_stack().map_or(Ok(()), |it| it.record_successor(p, parent, sighting))
                }
                Meaning::Block(_) | Meaning::Wait | Meaning::Ignore => Ok(()),
            }
        }))?;
    Ok(relatives)
}

/// A crash can leave something of the run's off the record, and its stack or claim then shows it.
fn is_the_runs(p: &Planner, sighting: &Sighting) -> bool {
    let mut identities = fact::TAGGED_STACK.of(sighting).into_iter().chain([&*sighting.identity]);
    identities.any(|it| records::owned(p, it).is_some())
        || p.state
            .at(&sighting.address)
            .any(|it| ownership::is_ours(p, it, sighting) && it.identity.is_none())
}

fn is_disowned(p: &Planner, parent: &Resource, namesake: &Sighting) -> bool {
    p.rules(parent).as_object().is_some_and(|rules| rules.disowns(parent, namesake))
}

/// A volume that only has the name of its claim to go by may be from an earlier one of that name.
pub(crate) fn is_of_a_predecessor(parent: &Resource, relative: &Relative) -> bool {
    relative.relation == Relation::ProvisionedIn && relative.sighting.created < parent.created
}

/// What is derived by name is ours only if it dates from the parent's lifetime plus `settle`.
fn record_namesake(
    p: &mut Planner,
    parent: &Resource,
    sighting: &Sighting,
    has_successor: bool,
) -> Progress {
    let Some((_, ended)) = parent.absence else { return Ok(()) };
    if let Some(known) = p.state.known(&sighting.address, &sighting.identity) {
        let derived = known.standing == Standing::Owned && known.tie() == Some(Tie::Named);
        return match derived && has_successor {
            true => claims::release(p, known, "a successor of its parent uses it"),
            false => Ok(()),
        };
    }
    let has_a_stack = fact::TAGGED_STACK.of(sighting).is_some();
    if has_successor || has_a_stack || marked_for_another(p, sighting).is_some() {
        return Ok(());
    }
    let (state, rules) = (p.state, p.rules(parent));
    let stays_and_uses_it = |other: &Resource| {
        other.standing == Standing::Owned
            && (other.address == parent.address
                || rules.is_stack() && stack::writes_below(other, &sighting.address))
            && !state.is_to_go(other)
    };
    if state.is_pruning() && state.resources.iter().any(stays_and_uses_it) {
        return Ok(());
    }
    let is_successor_by = |other: &Resource, created: Time| {
        other.id > parent.id
            && other.was_owned()
            && other.created.is_none_or(|born| created.no_earlier_than(born))
    };
    let why = match sighting.created.zip(parent.created) {
        Some((created, born)) if !created.no_earlier_than(born) => return Ok(()),
        Some(_) if is_disowned(p, parent, sighting) => {
            format!(
                "it is named after {}, whose controller does not seem to have made it",
                parent.address
            )
        }
        Some((created, _)) if created <= last_moment(p, ended) => {
            return found(p, Origin::Derived { parent: parent.id, tie: Tie::Named }, sighting);
        }
        Some((created, _)) if state.at(&parent.address).any(|it| is_successor_by(it, created)) => {
            return Ok(());
        }
        Some(_) => format!("it was created after {} had gone", parent.address),
        None => format!("it is named after {}, and of unknown age", parent.address),
    };
    report(p, Some(parent), sighting, &why)
}

/// Records `sighting` if it is named after `parent`, which is still there, and is no older.
fn record_living_namesake(
    p: &mut Planner,
    parent: &Resource,
    sighting: &Sighting,
    fresh: Freshness,
) -> Progress {
    let no_older =
        sighting.created.zip(parent.created).is_some_and(|(it, of)| it.no_earlier_than(of));
    if !no_older || ownership::same(parent, p.presence(parent, fresh)?).is_none() {
        return Ok(());
    }
    let (rules, relatives) = (p.rules(parent), p.relatives(parent, fresh)?);
    let is_this_namesake = |relative: &Relative| {
        relative.sighting.identity == sighting.identity
            && !is_disowned(p, parent, &relative.sighting)
            && rules.meaning(relative) == Meaning::Own(Tie::Named)
    };
    match relatives.iter().any(is_this_namesake) {
        true => found(p, Origin::Derived { parent: parent.id, tie: Tie::Named }, sighting),
        false => Ok(()),
    }
}

/// In a run that stays up, a person may want to see or waive what is named after the step's
/// objects long before those go.
pub(crate) fn record_living_namesakes<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress {
    let state = p.state;
    let owned =
        state.resources_of(step).filter(|it| it.standing == Standing::Owned && stays_up(state));
    let parents = Vec::from_iter(owned.filter(|object| {
        matches!(object.address.place, Place::Cluster(_)) && p.rules(object).has_namesakes(object)
    }));
    all(parents.into_iter().map(|parent| {
        let fresh = Freshness::after(
            state.resources_of(step).map(|it| it.touched).fold(step.started, Ord::max),
        );
        record_living_namesakes_of(p, parent, fresh)
    }))
}

pub(crate) fn record_living_namesakes_of(
    p: &mut Planner,
    parent: &Resource,
    fresh: Freshness,
) -> Progress {
    let relatives = p.relatives(parent, fresh)?;
    all(relatives.iter().map(|it| record_living_namesake(p, parent, &it.sighting, fresh)))
}

/// Records what an absent resource has left behind, by a query that left no earlier than `from`.
pub(crate) fn record_remains<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    from: Time,
) -> Progress {
    let went_with_its_place = resource.absence.is_none_or(|(proof, _)| proof == Proof::Container);
    if went_with_its_place || resource.identity.is_none() || resource.is_sighted() {
        return Ok(());
    }
    snapshots::report_all(p, resource)?;
    let fresh = Freshness::after(resource.settled.unwrap_or_default()).asked_from(from);
    match record_relatives(p, resource, fresh) {
        Err(Halt::Unreadable(fault)) if p.rules(resource).namesakes_need_purge() => {
            overlook_refusal(p, resource, "log groups", fault)
        }
        recorded => recorded.map(drop),
    }
}

/// Records `sighting` if an object of the run's owns or made it, by reads from after `since`.
pub(crate) fn derive_from_objects(p: &mut Planner, sighting: &Sighting, since: Stamp) -> Progress {
    let address = &sighting.address;
    let fresh = |after: Stamp| Freshness::after(after.max(since)).asked_from(since.at);
    if !sighting.owners.is_empty() {
        return dependants::record_place(p, &address.place, fresh(since)).map(drop);
    }
    let (state, kinds) = (p.state, p.kinds);
    let neighbours = state.resources.iter().filter(|object| {
        (&object.address.place, object.address.namespace()) == (&address.place, address.namespace())
            && kinds.of(&object.address).has_namesakes(object)
            && address.local_name().contains(object.address.local_name())
    });
    all(neighbours.map(|neighbour| {
        let fresh = fresh(neighbour.touched);
        settling::confirm_deletion(p, neighbour, fresh)?;
        match neighbour.standing {
            Standing::Owned => record_living_namesake(p, neighbour, sighting, fresh),
            _ => record_remains(p, neighbour, since.at),
        }
    }))
}
