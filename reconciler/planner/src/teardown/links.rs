//! Undoing an AWS resource's links, one intent for each, before it is deleted.

use quittance_ledger::{Address, Answer, Operation};
use quittance_replay::{Resource, Standing, State};

use super::blockers::Deletion;
use super::dry_run::SUPPOSED_GONE;
use super::users;
use crate::context::requests::{not_refused, send, sent_since, target};
use crate::context::{Halt, Planner, Progress, all};
use crate::deletion_guard::{self, Obstacle};
use crate::keep_and_shared::keep;
use crate::ownership;
use crate::world::aws::{Link, ListLinks, is_an_ec2_id};
use crate::world::calls::PURGES_BY_DEFAULT;
use crate::world::{Request, members, processes};

/// Is done once the resource has no links. None is undone while any of them has to stay.
pub(super) fn undo_all<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    deletion: Deletion<'a>,
) -> Progress {
    let links = list(p, resource)?;
    links.iter().try_for_each(|link| may_undo(p, resource, link))?;
    let used = links.iter().filter(|it| it.after_its_users).filter_map(|it| it.other.as_ref());
    all(used.map(|used| users::clear(p, used, deletion)))?;
    undo_next(p, resource, links.iter().filter(|it| !it.takes_other_along).collect(), deletion)
}

/// A stack undoes its own links to a member, and fails on anyone else's.
pub(super) fn undo_strangers<'a>(
    p: &mut Planner<'a>,
    member: &'a Resource,
    deletion: Deletion<'a>,
) -> Progress {
    let state = p.state;
    let is_strangers = |link: &&Link| {
        !link.takes_other_along
            && link.other.as_ref().is_some_and(|it| ours_at(state, it).is_none())
    };
    let links = if may_change_strangers(state, member) { list(p, member)? } else { &[] };
    undo_next(p, member, links.iter().filter(is_strangers).collect(), deletion)
}

/// That takes a `purge` that someone has written down.
fn may_change_strangers(state: &State, resource: &Resource) -> bool {
    let latest = resource.step.and_then(|it| processes::of(state, state.step(it)).last());
    state.purges(resource) && !latest.is_some_and(|it| PURGES_BY_DEFAULT.of(it))
}

fn list<'a>(p: &mut Planner<'a>, resource: &Resource) -> Progress<&'a [Link]> {
    if !p.rules(resource).properties().has_links || !members::is_identified(resource) {
        return Ok(&[]);
    }
    Ok(p.observe(resource.id, p.current(resource), |p| ListLinks(target(p, resource)))?)
}

fn ours_at<'a>(state: &'a State, address: &Address) -> Option<&'a Resource> {
    state.at(address).find(|it| it.was_owned() && it.standing != Standing::Absent)
}

fn may_undo<'a>(p: &mut Planner<'a>, resource: &Resource, link: &Link) -> Progress {
    let (state, Some(address)) = (p.state, &link.other) else { return Ok(()) };
    let Some(other) = ours_at(state, address) else {
        // A link can show for a while after its other end has gone.
        let was_ours = state
            .at(address)
            .any(|it| SUPPOSED_GONE.of(it) || it.was_owned() && is_an_ec2_id(&address.name));
        return match may_change_strangers(state, resource) || link.takes_other_along || was_ours {
            true => Ok(()),
            false => Err(Halt::Failed(format!(
                "it is linked to {address}, which is not this run's (`purge: true` on the step undoes the link)"
            ))),
        };
    };
    let why = format!("{address} stays, and needs it");
    let is_wanted = !state.is_to_go(other) && (state.is_pruning() || other.step != resource.step);
    let is_kept = other.standing.is_exception() || keep::kept_by(p, other).is_some();
    if is_kept || deletion_guard::kept_user(p, other)?.is_some() {
        deletion_guard::leave(p, resource, Obstacle::Promise(why))
    } else if other.spared || is_wanted {
        deletion_guard::leave(p, resource, Obstacle::Data(why))
    } else if link.takes_other_along && !state.is_torn_down() {
        p.idle(other)?;
        let sighting = ownership::same(other, p.presence(other, p.current(other))?);
        sighting.map_or(Ok(()), |it| deletion_guard::guard(p, other, it))
    } else {
        Ok(())
    }
}

fn undo_next(
    p: &mut Planner,
    resource: &Resource,
    links: Vec<&Link>,
    deletion: Deletion,
) -> Progress {
    let Some(first) = links.first() else { return Ok(()) };
    not_refused(resource, p.phase_began().seq)?;
    if p.now >= deletion.deadline {
        return Err(Halt::Failed(format!(
            "it still has its {} after `teardown_timeout`",
            first.name
        )));
    }
    // A list can show a link for a while after it was undone.
    let sent = sent_since(resource, Operation::Unlink, p.phase_began().seq);
    let sent = sent.filter(|it| it.answer == Some(Answer::Accepted) && p.now < it.deadline);
    let is_going =
        |link: &Link| link.is_going || sent.is_some_and(|it| it.link.as_ref() == Some(&link.name));
    match links.iter().find(|it| !is_going(it)) {
        Some(link) => send(p, resource, Request::Unlink((*link).clone())),
        None => {
            let (query, reason) =
                (|p: &Planner| ListLinks(target(p, resource)), format!("its {} to go", first.name));
            p.poll(resource.id, resource.touched.at, query, reason)
        }
    }
}
