//! Bringing one resource, and all that derives from it, to where nothing more is owed.

use quittance_ledger::{Answer, Event, Operation, Proof, Tie, Time, fact};
use quittance_replay::{Resource, Standing, Step};

use super::blockers::{Deletion, make_way};
use super::dry_run;
use super::stacks::{clear_members, may_purge, report_retained, why_left};
use super::{links, protection, recheck, users};
use crate::context::requests::{not_refused, quiet_from, send, sent_since};
use crate::context::{Halt, Planner, Progress, all, attempt};
use crate::deletion_guard;
use crate::deletion_guard::volume_claims::spare_older_volumes;
use crate::keep_and_shared::keep;
use crate::ownership::settling::{self, absent, except, gone};
use crate::ownership::{self, claims, dependants, stacks};
use crate::world::calls::LOGS_TO;
use crate::world::{Absence, Phase, Request, Sighting, members};

const MAX_ACCEPTED_DELETES: u32 = 3;

/// Ends in `Ok` once the resource is settled or spared, or in `Stuck` with the reason on record. At
/// `deadline`, waiting turns into giving up.
pub(crate) fn remove<'a>(p: &mut Planner<'a>, resource: &'a Resource, deadline: Time) -> Progress {
    if let Some(known) = p.removals.get(&resource.id) {
        return known.clone();
    }
    let circular = format!("{} and what uses it wait for each other", resource.address);
    p.removals.insert(resource.id, Err(Halt::Stuck { what: circular, remains: true }));
    let progress = p.idle(resource).and_then(|()| match resource.standing.is_settled() {
        true => recheck::follow_up(p, resource, deadline),
        false => settle(p, resource, deadline),
    });
    p.removals.insert(resource.id, progress.clone());
    progress
}

/// Removes what is in the step's way, and fails if that would have to be spared.
pub(crate) fn remove_for<'a>(p: &mut Planner<'a>, step: &Step, old: &'a Resource) -> Progress {
    let outer = p.replacing.replace(old.id);
    let removed = remove(p, old, attempt::deadline(p, step));
    p.replacing = outer;
    removed
}

/// Halts if this writer has given up on the resource since its teardown started.
pub(super) fn not_given_up(p: &Planner, resource: &Resource) -> Progress {
    let Some(problem) =
        p.state.current_problem(resource).filter(|it| it.seq > p.teardown_began().seq)
    else {
        return Ok(());
    };
    let reason = resource.reason.as_deref().unwrap_or_default();
    Err(Halt::Stuck { what: format!("{}: {reason}", resource.address), remains: problem.remains })
}

/// Lets the kind's rules settle the resource, and records why if they cannot.
fn settle<'a>(p: &mut Planner<'a>, resource: &'a Resource, deadline: Time) -> Progress {
    not_given_up(p, resource)?;
    if p.may_delete() && deletion_guard::is_passed_over(p, resource) {
        return Ok(());
    }
    let unread = p.rules(resource).settle_unread(p, resource);
    let (remains, reason) = match unread.unwrap_or_else(|| settle_by_reading(p, resource, deadline))
    {
        Err(Halt::Unreadable(fault)) if settling::place_is_gone(p, &resource.address.place)? => {
            let mut absence = Absence::by(Proof::Container);
            absence.evidence.insert("last_read".into(), fault.cause.code);
            return absent(p, resource, &absence, p.now);
        }
        Err(Halt::Unreadable(fault)) => (false, format!("it cannot be read: {fault}")),
        Err(Halt::Failed(reason)) => (true, reason),
        Err(Halt::Stuck { what, remains }) => (remains, what),
        Err(Halt::Waiting(_)) if p.is_dry_run && resource.standing == Standing::Owned => {
            return dry_run::suppose_gone(p, resource);
        }
        Err(Halt::Waiting(what)) if p.pause_until(deadline).is_ok() => {
            (resource.identity.is_some(), format!("time ran out waiting for {what}"))
        }
        Err(Halt::Waiting(what)) => return Err(Halt::Waiting(with_address(resource, what))),
        other => return other,
    };
    p.record_on(resource, Event::Unresolved { resource: resource.id, remains, reason })
}

/// Makes `text` name the resource once.
fn with_address(resource: &Resource, text: String) -> String {
    let address = &resource.address;
    if text.contains(&address.name) { text } else { format!("{address}: {text}") }
}

/// Settles a resource by reading its address, which is how nearly every kind is settled.
fn settle_by_reading<'a>(p: &mut Planner<'a>, resource: &'a Resource, deadline: Time) -> Progress {
    if resource.standing == Standing::Claimed {
        return claims::resolve(p, resource);
    }
    if let Some(reason) = fact::EXCEPTION.of(resource) {
        return except(p, resource, reason);
    }
    // While ours is there, a late copy of its creation fails harmlessly.
    let quiet = quiet_from(p, resource);
    p.await_late_arrivals(quiet)?;
    let parent_gone = resource.parent().and_then(|parent| p.state.resource(parent).settled);
    let fresh = p.current(resource).asked_from(quiet.max(parent_gone.unwrap_or_default().at));
    let (rules, presence) = (p.rules(resource), p.presence(resource, fresh)?);
    let same = ownership::same(resource, presence);
    rules.before_settling(p, resource, same, deadline)?;
    let Some(sighting) = same else { return gone(p, resource, presence) };
    stacks::note_resolution(p, resource, sighting)?;
    if dry_run::went_with_its_stack(p, resource) && refusal(p, resource, sighting).is_none() {
        return dry_run::suppose_gone(p, resource);
    }
    if let Some(reason) = exception(p, resource, sighting) {
        return except(p, resource, &reason);
    }
    if resource.standing == Standing::Residue {
        return leave_residue(p, resource, sighting);
    }
    if sighting.phase != Phase::Deleting {
        protection::lift(p, resource, sighting)?;
    }
    if p.may_delete() && rules.protection(sighting).is_some() {
        users::await_release(p, resource, deadline)?;
    }
    match why_it_stays(p, resource, sighting)? {
        Some(why) => {
            // Data that is retained or protected is spared like any other, which is no failure.
            let is_guarded = members::is_retained(resource) || rules.protection(sighting).is_some();
            if is_guarded && p.may_delete() && !p.state.is_torn_down() {
                deletion_guard::guard(p, resource, sighting)?;
            }
            Err(Halt::Failed(with_detail(&why, sighting)))
        }
        None => delete(p, resource, sighting, deadline),
    }
}

/// Why the resource may stay: by its service's schedule, by the run file, or by its kind's rules.
pub(super) fn exception(p: &Planner, resource: &Resource, sighting: &Sighting) -> Option<String> {
    let usual = match sighting.phase {
        Phase::DeletionScheduled => Some(sighting.note.to_string()),
        _ => {
            keep::kept_by(p, resource).map(|key| with_detail(&format!("kept by `{key}`"), sighting))
        }
    };
    p.rules(resource).exception(p, resource, sighting, usual)
}

fn leave_residue(p: &mut Planner, resource: &Resource, sighting: &Sighting) -> Progress {
    if p.rules(resource).is_stack() && p.state.lost_events {
        report_retained(p, resource)?;
    }
    let remains = sighting.phase != Phase::Unconfirmed || fact::LOGICAL_ID.of(resource).is_some();
    let mut what = with_detail(fact::WHY.of(resource).unwrap_or_default(), sighting);
    if !remains {
        what += "; only the tagging index lists it, which keeps the dead for hours, so `prove` again later, or check it yourself and `waive` it";
    } else if fact::INDEXED.of(resource) {
        what += "; delete it yourself";
    }
    Err(Halt::Stuck { what, remains })
}

/// Says why something of the run's that is there must be left there.
fn why_it_stays(
    p: &mut Planner,
    resource: &Resource,
    sighting: &Sighting,
) -> Progress<Option<String>> {
    if !p.may_delete() {
        return Ok(Some("it is still there".into()));
    }
    if sighting.phase == Phase::Deleting {
        return Ok(None);
    }
    match (refusal(p, resource, sighting), resource.tie()) {
        (Some(why), _) => Ok(Some(why)),
        (_, Some(Tie::Follower)) => p.watch(resource, "its own service to remove it".into()),
        (_, Some(Tie::Member))
            if !may_purge(p.state, resource) || fact::REPORTED_DELETED.of(sighting) =>
        {
            why_left(p, resource, sighting).map(Some)
        }
        (_, Some(Tie::Named)) if is_a_chosen_group(p, resource) => Ok(Some(
            "one of the run's resources was set to write to it, as others may be; delete it yourself, and have the next run create it"
                .into(),
        )),
        (_, Some(Tie::Named)) if !p.state.purges(resource) => {
            let parent = resource.parent().map(|it| p.state.resource(it));
            Ok(parent.filter(|it| p.rules(it).namesakes_need_purge()).map(|parent| {
                format!(
                    "its service made it for {}; delete it yourself; in a new run, `purge: true` on the step deletes it",
                    parent.address
                )
            }))
        }
        _ => Ok(None),
    }
}

/// Unlike a name that a service derives from the resource's own, a chosen one can be anyone's.
fn is_a_chosen_group(p: &Planner, group: &Resource) -> bool {
    let is_chosen_by = |parent: &Resource| {
        let traits = quittance_catalog::traits(&parent.address.kind);
        let mut usual = traits.into_iter().flat_map(|it| it.log_groups_of(&parent.address.name));
        LOGS_TO.of(parent).any(|it| it == group.address.name)
            && usual.all(|it| it != group.address.name)
    };
    // A late log line brings back a group that the run itself had made.
    group.parent().is_some_and(|it| is_chosen_by(p.state.resource(it)))
        && !p.state.at(&group.address).any(|it| it.was_owned() && it.id != group.id)
}

/// Says what forbids the deletion of `sighting`. The guards for every kind come before its own.
pub(crate) fn refusal(p: &Planner, resource: &Resource, sighting: &Sighting) -> Option<String> {
    let goes_by_itself = resource.tie() == Some(Tie::Follower);
    if let Some(other) = ownership::marked_for_another(p, sighting).filter(|_| !goes_by_itself) {
        return Some(format!("it is marked for {other}"));
    }
    if sighting.phase == Phase::Unconfirmed {
        return Some("nothing can confirm that it is there".into());
    }
    if sighting.identity_in_doubt {
        return Some(
            "neither a creation time nor a mark shows that it is still the same one".into(),
        );
    }
    let shared =
        resource.tie() == Some(Tie::Dependant) && ownership::has_foreign_owner(p, sighting);
    let shared = shared.then(|| "it now has an owner that is not this run's".into());
    let is_lifted = p.is_dry_run && protection::will_be_lifted(p, resource);
    p.rules(resource).protection(sighting).filter(|_| !is_lifted).or(shared)
}

fn delete<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    sighting: &Sighting,
    deadline: Time,
) -> Progress {
    let (stack, object) = (p.rules(resource).as_stack(), p.rules(resource).as_object());
    // A dry run goes on to what would be decided once the stack is at rest.
    let waits = sighting.phase == Phase::Busy && p.rules(resource).properties().waits_while_busy;
    let is_busy = !p.is_dry_run && (waits || stack.is_some_and(|it| it.is_too_busy(sighting)));
    if sighting.phase == Phase::Deleting || is_busy {
        stack.map_or(Ok(()), |it| it.cut_short(p, resource, sighting))?;
        return await_change(p, resource, sighting, deadline);
    }
    if resource.recorded.at > deadline {
        return Err(Halt::Failed("something still creates these after `teardown_timeout`".into()));
    }
    deletion_guard::guard(p, resource, sighting)?;
    let deletion = Deletion { root: resource, deadline };
    make_way(p, resource, deletion, p.current(resource))?;
    let traced = dependants::traced_since(p, resource);
    spare_older_volumes(p, resource, sighting, traced, p.current(resource))?;
    if stack.is_some() {
        clear_members(p, resource, deletion, sighting.phase == Phase::DeleteFailed)?;
    } else if sighting.holds_contents {
        return empty(p, resource, deadline);
    }
    links::undo_all(p, resource, deletion)?;
    judge_last_deletion(p, resource, sighting)?;
    if sighting.appliers > usize::from(fact::APPLIED_BY_TOOL.of(resource))
        && resource.claim.is_some()
    {
        p.note(resource, [fact::CONTESTED.set()])?;
    }
    object.map_or(Ok(()), |it| it.before_deletion(p, resource, sighting))?;
    let request = match stack {
        Some(rules) => rules.deletion(p, resource, sighting)?,
        None => Request::Delete { token: None, abandon: Vec::new() },
    };
    send(p, resource, request)
}

/// A controller that is going makes no new dependants, and an old one may be what it waits for.
fn await_change<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    sighting: &Sighting,
    deadline: Time,
) -> Progress {
    let dependants = p.state.children(resource).filter(|it| it.tie() == Some(Tie::Dependant));
    let watched = p.watch(resource, sighting.note.to_string());
    match all(dependants.map(|child| remove(p, child, deadline))) {
        Err(Halt::Pending) if p.now >= deadline => Err(Halt::Pending),
        removed => all([removed, watched]),
    }
}

/// Halts unless it is right to send a deletion, given what came of this phase's last one.
fn judge_last_deletion(p: &mut Planner, resource: &Resource, sighting: &Sighting) -> Progress {
    let since = p.phase_began().seq;
    let Some(sent) = sent_since(resource, Operation::Delete, since) else { return Ok(()) };
    not_refused(resource, since)?;
    let exhausted = sent.accepted >= MAX_ACCEPTED_DELETES;
    match sighting.phase {
        Phase::DeleteFailed if exhausted => {
            let why = match p.rules(resource).as_stack() {
                Some(rules) => rules.why_deletion_failed(p, resource)?,
                None => sighting.note.to_string(),
            };
            Err(Halt::Failed(format!("its deletion failed: {why}")))
        }
        // What is in its way may be going at the same time.
        Phase::DeleteFailed if fact::RESOLVED.of(resource).is_some() => {
            p.pause_until(resource.touched.at + p.backoff(u32::MAX))
        }
        Phase::DeleteFailed => Ok(()),
        _ if sent.answer == Some(Answer::Accepted) && (exhausted || p.now < sent.deadline) => {
            p.watch(resource, "its deletion to show".into())
        }
        _ => Ok(()),
    }
}

/// Removes one batch of what the resource holds.
pub(super) fn empty(p: &mut Planner, resource: &Resource, deadline: Time) -> Progress {
    not_refused(resource, p.state.attached.seq)?;
    if p.now >= deadline {
        let address = &resource.address;
        return Err(Halt::Failed(format!("{address} is still not empty after `teardown_timeout`")));
    }
    send(p, resource, Request::Empty)
}

fn with_detail(why: &str, sighting: &Sighting) -> String {
    fact::DETAIL.of(sighting).map_or(why.into(), |detail| format!("{why} ({detail})"))
}
