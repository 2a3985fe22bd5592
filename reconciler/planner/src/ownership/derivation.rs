//! Recording what an owned resource holds or has caused, and clearing what is in its way.

use std::time::Duration;

use quittance_ledger::{Operation, Origin, Place, Tie, Time, fact};
use quittance_replay::{Resource, Standing, Step};

use super::{claims, dependants, found, marked_for_another, members, report};
use crate::context::{Blocker, Freshness, Halt, Meaning, Planner, Progress, all};
use crate::data::{self, Obstacle};
use crate::teardown::removal::remove;
use crate::teardown::remove_early;
use crate::world::{Relation, Relative, Sighting};
use crate::{ownership, plan};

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
    let for_a_later_one = |it: &&Relative| {
        let is_late = it.sighting.created.zip(last).is_some_and(|(made, last)| made > last);
        it.relation == Relation::ProvisionedIn && is_late
    };
    all(relatives.iter().filter(|it| !for_a_later_one(it)).map(|relative| {
        let (sighting, derived) =
            (&relative.sighting, |tie| Origin::Derived { parent: parent.id, tie });
        match rules.meaning(relative) {
            Meaning::Own(Tie::Member) => members::record(p, parent, sighting),
            Meaning::Own(Tie::Named) => record_namesake(p, parent, sighting, has_successor),
            Meaning::Own(Tie::Dependant) => dependants::record(p, parent, sighting),
            Meaning::Own(Tie::Follower) => found(p, derived(Tie::Follower), sighting),
            Meaning::Own(Tie::Inside) | Meaning::Block(Blocker::Occupant)
                if marked_for_another(p, sighting).is_some() =>
            {
                Ok(())
            }
            Meaning::Own(Tie::Inside) => found(p, derived(Tie::Inside), sighting),
            Meaning::Block(Blocker::Occupant) if sighting.marks.run == p.state.opening.uid => {
                found(p, derived(Tie::Inside), sighting)
            }
            Meaning::Report => {
                report(p, Some(parent), sighting, &format!("it outlives {}", parent.address))
            }
            Meaning::Successor => rules.record_successor(p, parent, sighting),
            Meaning::Block(_) | Meaning::Wait | Meaning::Ignore => Ok(()),
        }
    }))?;
    Ok(relatives)
}

/// A crash can leave something of the run's off the record, and its stack or claim then shows it.
fn is_the_runs(p: &Planner, sighting: &Sighting) -> bool {
    let mut identities = fact::TAGGED_STACK.of(sighting).into_iter().chain([&*sighting.identity]);
    identities.any(|it| ownership::owned(p, it).is_some())
        || p.state
            .at(&sighting.address)
            .any(|it| ownership::is_ours(p, it, sighting) && it.identity.is_none())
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
    let stays_and_uses_it = |it: &Resource| {
        it.standing == Standing::Owned
            && (it.address == parent.address || rules.shares_a_namesake(parent, it, sighting))
            && !state.is_to_go(it)
    };
    if state.is_pruning() && state.resources.iter().any(stays_and_uses_it) {
        return Ok(());
    }
    let of_a_later_one = |it: &Resource, created: Time| {
        it.id > parent.id
            && it.was_owned()
            && it.created.is_none_or(|born| created.no_earlier_than(born))
    };
    let why = match sighting.created.zip(parent.created) {
        Some((created, born)) if !created.no_earlier_than(born) => return Ok(()),
        Some(_) if fact::LOOKS_HAND_MADE.of(sighting) => {
            format!(
                "it is named after {}, whose controller does not seem to have made it",
                parent.address
            )
        }
        Some((created, _)) if created <= last_moment(p, ended) => {
            return found(p, Origin::Derived { parent: parent.id, tie: Tie::Named }, sighting);
        }
        Some((created, _)) if state.at(&parent.address).any(|it| of_a_later_one(it, created)) => {
            return Ok(());
        }
        Some(_) => format!("it was created after {} had gone", parent.address),
        None => format!("it is named after {}, and of unknown age", parent.address),
    };
    report(p, Some(parent), sighting, &why)
}

/// Records `sighting` if it is named after `parent`, which is still there, and is no older.
pub(crate) fn record_living_namesake(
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
    let is_it = |it: &Relative| {
        it.sighting.identity == sighting.identity
            && !fact::LOOKS_HAND_MADE.of(&it.sighting)
            && rules.meaning(it) == Meaning::Own(Tie::Named)
    };
    match relatives.iter().any(is_it) {
        true => found(p, Origin::Derived { parent: parent.id, tie: Tie::Named }, sighting),
        false => Ok(()),
    }
}

/// This is the deletion that way is being made for.
#[derive(Clone, Copy)]
pub(crate) struct Deletion<'a> {
    /// The request goes to this resource, which takes its members along.
    pub root: &'a Resource,
    pub deadline: Time,
}

/// Brings about all that must hold just before `resource` is deleted, by itself or with its stack.
pub(crate) fn make_way<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    deletion: Deletion<'a>,
    fresh: Freshness,
) -> Progress {
    let root = deletion.root;
    let traced = dependants::trace(p, resource);
    let (rules, relatives) = (p.rules(resource), record_relatives(p, resource, fresh)?);
    traced?;
    all(relatives.iter().map(|relative| {
        let sighting = &relative.sighting;
        match rules.meaning(relative) {
            Meaning::Own(Tie::Member) => members::spare_stranger(p, resource, sighting),
            Meaning::Own(Tie::Inside) => clear_blocker(p, deletion, sighting, Blocker::Occupant),
            Meaning::Block(blocker) => clear_blocker(p, deletion, sighting, blocker),
            Meaning::Wait => {
                let Sighting { address, note, .. } = sighting;
                let reason = format!("{address} to be removed by its service ({note})");
                p.watch_relatives(resource, root.touched.at, reason)
            }
            _ => Ok(()),
        }
    }))?;
    let inside = p.state.children(resource).filter(|it| it.tie() == Some(Tie::Inside));
    all(inside.map(|child| remove_first(p, child, deletion)))?;

    let going = std::iter::once(resource).chain(members::of(p.state, resource));
    let users = going.flat_map(Resource::names).filter_map(|name| p.index().by_use.get(name));
    let users: Vec<_> = users.flatten().copied().filter(|user| user.id != root.id).collect();
    all(users.into_iter().map(|user| remove_early(p, user, deletion)))?;
    all(members::nested(p, resource).map(|nested| make_way(p, nested, deletion, fresh)))
}

/// Removes `user`, which must go before the deletion can. If it is spared, so is what it uses.
pub(crate) fn remove_first<'a>(
    p: &mut Planner<'a>,
    user: &'a Resource,
    deletion: Deletion<'a>,
) -> Progress {
    remove(p, user, deletion.deadline)?;
    match user.standing {
        Standing::Owned => data::leave(
            p,
            deletion.root,
            Obstacle::Data(format!("{} stays, and needs it", user.address)),
        ),
        _ => Ok(()),
    }
}

/// Returns the blocker's record if it is ours. Fails if it is a stranger's, unless it lies in a
/// container of ours.
pub(crate) fn spare_blocker<'a>(
    p: &mut Planner<'a>,
    sighting: &Sighting,
    blocker: Blocker,
) -> Progress<Option<&'a Resource>> {
    let (ours, address) = (ownership::owned(p, &sighting.identity), &sighting.address);
    if ours.is_some() || ownership::is_in_our_container(p, address)? {
        return Ok(ours);
    }
    let relation = match blocker {
        Blocker::User => "depends on it",
        Blocker::Occupant => "is inside it",
    };
    Err(Halt::Failed(format!("{address}, which is not this run's, {relation}")))
}

/// Removes a blocker first if it is ours, and stops at once if it is not.
fn clear_blocker<'a>(
    p: &mut Planner<'a>,
    deletion: Deletion<'a>,
    sighting: &Sighting,
    blocker: Blocker,
) -> Progress {
    let Some(ours) = spare_blocker(p, sighting, blocker)? else { return Ok(()) };
    let its_root = members::root_of(p.state, ours);
    match ours.tie() {
        Some(Tie::Member) if its_root.id == deletion.root.id => {
            members::clear_retained(p, ours, deletion.deadline)
        }
        _ if ours.standing.is_exception() => {
            let why = format!("{} stays, and needs it", ours.address);
            // A stack whose deletion has begun cannot be kept whole any more.
            match deletion.root.request.as_ref().is_some_and(|it| it.operation == Operation::Delete)
            {
                true => Err(Halt::Failed(why)),
                false => data::leave(p, deletion.root, Obstacle::Promise(why)),
            }
        }
        Some(Tie::Inside) => remove_first(p, ours, deletion),
        _ => remove_early(p, its_root, deletion),
    }
}

/// In a run that stays up, a person may want to see or waive what is named after the step's
/// objects long before those go.
pub(crate) fn record_living_namesakes<'a>(p: &mut Planner<'a>, step: &'a Step) -> Progress {
    let state = p.state;
    let owned = state
        .resources_of(step)
        .filter(|it| it.standing == Standing::Owned && plan::stays_up(state));
    let parents = Vec::from_iter(owned.filter(|it| {
        matches!(it.address.place, Place::Cluster(_)) && p.rules(it).has_namesakes(it)
    }));
    all(parents.into_iter().map(|parent| {
        let fresh = Freshness::after(
            state.resources_of(step).map(|it| it.touched).fold(step.started, Ord::max),
        );
        let relatives = p.relatives(parent, fresh)?;
        all(relatives.iter().map(|it| record_living_namesake(p, parent, &it.sighting, fresh)))
    }))
}
