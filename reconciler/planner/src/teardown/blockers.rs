//! What is in a deletion's way. The run's own goes first, and a stranger's stops the deletion.

use quittance_ledger::{Operation, Place, Tie, Time};
use quittance_replay::{Resource, Standing, Step};

use super::dry_run;
use super::order::take_down;
use super::removal::remove;
use super::{stacks, users};
use crate::context::{Blocker, Freshness, Halt, Meaning, Planner, Progress, all};
use crate::deletion_guard::blockers::spare_blocker;
use crate::deletion_guard::{self, Obstacle};
use crate::ownership::derivation::record_relatives;
use crate::ownership::stacks::nested_stacks;
use crate::ownership::{self, dependants};
use crate::world::{Sighting, members};

/// The deletion that blockers are cleared for.
#[derive(Clone, Copy)]
pub(crate) struct Deletion<'a> {
    /// The resource that gets the request, and takes its members along.
    pub root: &'a Resource,
    pub deadline: Time,
}

/// Brings about all that must hold just before `resource` is deleted, by itself or with its stack.
pub(super) fn make_way<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    deletion: Deletion<'a>,
    fresh: Freshness,
) -> Progress {
    let root = deletion.root;
    let state = p.state;
    let going = || std::iter::once(resource).chain(members::of(state, resource));
    let in_aws = going().filter(|it| matches!(it.address.place, Place::Region(_)));
    all(in_aws.map(|used| users::clear(p, &used.address, deletion)))?;
    let traced = dependants::trace(p, resource);
    let (rules, relatives) = (p.rules(resource), record_relatives(p, resource, fresh)?);
    traced?;
    all(relatives.iter().map(|relative| {
        let sighting = &relative.sighting;
        match rules.meaning(relative) {
            Meaning::Own(Tie::Member) => stacks::spare_stranger(p, resource, sighting),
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

    let users = going().flat_map(Resource::names).filter_map(|name| p.index().by_use.get(name));
    let users: Vec<_> = users.flatten().copied().filter(|user| user.id != root.id).collect();
    all(users.into_iter().map(|user| {
        let stays =
            user.is_made_by_a_call() && user.standing == Standing::Owned && !p.state.is_to_go(user);
        match stays && ownership::same(user, p.presence(user, p.current(user))?).is_none() {
            true => Ok(()),
            false => remove_early(p, user, deletion),
        }
    }))?;
    all(nested_stacks(p, resource).map(|nested| make_way(p, nested, deletion, fresh)))
}

/// Removes `user`, which must go before the deletion can. If it is spared, so is what it uses.
fn remove_first<'a>(p: &mut Planner<'a>, user: &'a Resource, deletion: Deletion<'a>) -> Progress {
    remove(p, user, deletion.deadline)?;
    match user.standing {
        Standing::Owned => deletion_guard::leave(
            p,
            deletion.root,
            Obstacle::Data(format!("{} stays, and needs it", user.address)),
        ),
        _ => Ok(()),
    }
}

/// Removes a blocker first if it is ours, and stops at once if it is not.
fn clear_blocker<'a>(
    p: &mut Planner<'a>,
    deletion: Deletion<'a>,
    sighting: &Sighting,
    blocker: Blocker,
) -> Progress {
    let ours = spare_blocker(p, sighting, blocker)?.filter(|_| blocker != Blocker::OlderVolume);
    let Some(ours) = ours else { return Ok(()) };
    let its_root = members::root_of(p.state, ours);
    match ours.tie() {
        Some(Tie::Member) if its_root.id == deletion.root.id => {
            stacks::clear_retained(p, ours, deletion.deadline)
        }
        _ if ours.standing.is_exception() => {
            let why = format!("{} stays, and needs it", ours.address);
            // A stack whose deletion has begun cannot be kept whole any more.
            match deletion.root.request.as_ref().is_some_and(|it| it.operation == Operation::Delete)
            {
                true => Err(Halt::Failed(why)),
                false => deletion_guard::leave(p, deletion.root, Obstacle::Promise(why)),
            }
        }
        Some(Tie::Inside) => remove_first(p, ours, deletion),
        _ => remove_early(p, its_root, deletion),
    }
}

/// Removes `user` before what it uses, whatever `needs` says about their steps.
pub(super) fn remove_early<'a>(
    p: &mut Planner<'a>,
    user: &'a Resource,
    deletion: Deletion<'a>,
) -> Progress {
    let (state, used) = (p.state, deletion.root);
    let steps = user.step.zip(used.step).filter(|(one, other)| one != other);
    let stays = !state.is_to_go(user) && !user.standing.is_settled();
    if stays && !dry_run::goes_on_using(p, user) {
        return Ok(());
    }
    // Another step has built on what an interrupted attempt made.
    let is_fencing = state.teardown.is_none() && !state.is_pruning() && p.replacing.is_none();
    if stays && steps.is_some() && is_fencing && used.is_made_by_a_call() {
        let why = format!("{} stays, and needs it", user.address);
        return deletion_guard::leave(p, used, Obstacle::Data(why));
    }
    if stays && (steps.is_some() || state.is_pruning() || p.replacing.is_some()) {
        let (address, step) = (&user.address, state.step_name(user));
        return Err(Halt::Failed(format!("{address} of step {step} still uses it")));
    }
    if let Some((step, blocked)) = steps {
        // No step can come first that is itself waiting for this removal.
        let waiting = [&p.steps_under_way[..], &[blocked]].concat();
        let comes_first = |other: &&Step| {
            state.depends_on(other.id, step)
                && waiting.iter().all(|it| !state.is_torn_down_after(other.id, *it))
        };
        all(state.steps.iter().filter(comes_first).map(|later| take_down(p, later)))?;
    }
    remove_first(p, user, deletion)
}
