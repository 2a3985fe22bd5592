//! A stack's members at its deletion: clearing those that would fail it, and those that outlive it.

use quittance_ledger::{Time, fact};
use quittance_replay::{Resource, Standing, State};

use super::blockers::{Deletion, make_way};
use super::links;
use super::removal::{empty, remove};
use crate::context::{Freshness, Halt, Planner, Progress, all};
use crate::deletion_guard;
use crate::keep_and_shared::keep::is_kept;
use crate::ownership::stacks::is_strangers;
use crate::ownership::{self, marked_for_another, report};
use crate::world::members::{is_identified, is_recognisable, is_retained, of};
use crate::world::stack::ABANDONED;
use crate::world::{Phase, Sighting};

/// Says whether the run may itself delete a member that its stack leaves.
pub(crate) fn may_purge(state: &State, member: &Resource) -> bool {
    state.purges(member)
        && is_recognisable(member)
        && !fact::MOVED.of(member)
        && !fact::SERVES_THE_ACCOUNT.of(member)
}

/// A stack skips a retained member, and then fails on what that member is in.
pub(super) fn clear_retained<'a>(
    p: &mut Planner<'a>,
    member: &'a Resource,
    deadline: Time,
) -> Progress {
    let ours_to_delete =
        is_retained(member) && may_purge(p.state, member) && !is_kept(p.state, member);
    if ours_to_delete { remove(p, member, deadline) } else { Ok(()) }
}

/// With `purge`, empties the members that would fail the stack's deletion. Once a deletion has
/// `failed`, also clears whatever else of ours is in their way.
pub(super) fn clear_members<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    deletion: Deletion<'a>,
    failed: bool,
) -> Progress {
    if !failed && !p.state.purges(stack) {
        return Ok(());
    }
    let state = p.state;
    let members = of(state, stack).filter(|it| !is_kept(state, it) && !fact::MOVED.of(it));
    all(members.map(|member| match member.standing {
        Standing::Owned if failed && !is_identified(member) => {
            clear_retained(p, member, deletion.deadline)
        }
        _ if !is_identified(member) => Ok(()),
        Standing::Owned => clear_member(p, member, deletion, failed),
        Standing::Absent if failed => remove(p, member, deletion.deadline),
        _ => Ok(()),
    }))
}

fn clear_member<'a>(
    p: &mut Planner<'a>,
    member: &'a Resource,
    deletion: Deletion<'a>,
    failed: bool,
) -> Progress {
    p.idle(member)?;
    let fresh = p.current(member).asked_from(deletion.root.touched.at);
    let sighting = p.presence(member, fresh)?.sighting();
    let sighting = sighting.filter(|it| ownership::is_ours(p, member, it));
    if sighting.is_some_and(|it| marked_for_another(p, it).is_some()) {
        return Ok(());
    }
    // The stack's guard has passed over what the stack retains, and its own guard comes later.
    let has_its_own_turn = is_retained(member) && !deletion_guard::is_at_its_end(p.state, member);
    match sighting.filter(|it| it.phase != Phase::DeletionScheduled).map(|it| it.holds_contents) {
        Some(true) if has_its_own_turn => Ok(()),
        Some(_) if has_its_own_turn && p.rules(member).is_stack() => Ok(()),
        Some(_) if p.rules(member).is_stack() => clear_members(p, member, deletion, failed),
        Some(true) => empty(p, member, deletion.deadline),
        _ if !failed => Ok(()),
        None => remove(p, member, deletion.deadline),
        Some(false) => {
            links::undo_strangers(p, member, deletion)?;
            make_way(p, member, deletion, fresh)
        }
    }
}

/// Says why a member that has outlived its stack must be left, once that is certain.
pub(super) fn why_left(
    p: &mut Planner,
    member: &Resource,
    sighting: &Sighting,
) -> Progress<String> {
    if fact::MOVED.of(member) {
        return Ok(
            "a refactor has moved it to another stack; delete it there, or `waive` it".into()
        );
    }
    if fact::SERVES_THE_ACCOUNT.of(member) {
        return Ok("a setting of the whole account was pointed at it, and others may rely on that; `waive` it, or change the setting and then delete it".into());
    }
    let stack = member.parent().map(|it| p.state.resource(it));
    let stack_gone = stack.and_then(|it| it.settled).unwrap_or_default();
    // A service can show a deleted resource for a little longer.
    if !is_retained(member) && p.now < stack_gone.at + p.policy().settle {
        return p.watch(member, "its service to confirm the deletion".into());
    }
    if fact::REPORTED_DELETED.of(sighting) {
        let doubt = "its stack reports it deleted, and a read still finds it";
        return Ok(format!("{doubt}; check it yourself, then delete or `waive` it"));
    }
    let mut abandoned = stack.into_iter().flat_map(|it| ABANDONED.of(it));
    let what = match abandoned.any(|it| Some(it) == fact::LOGICAL_ID.of(member)) {
        true => "it was abandoned so that its stack could go",
        false => "it outlived its stack",
    };
    Ok(match fact::UNIDENTIFIED.of(member).filter(|_| !is_recognisable(member)) {
        None => format!(
            "{what}; delete it yourself; in a new run, `purge: true` on the step deletes it, and `keep` lets it stay"
        ),
        Some(_) if fact::RESOLVED.of(member).is_some() => format!(
            "{what}, and neither a generated id nor a mark tells it from a namesake; delete it yourself, or list it in `keep`"
        ),
        Some(why) => {
            format!("{what}, and {why}; delete it yourself and `waive` it, or list it in `keep`")
        }
    })
}

/// Someone will delete a reported stack by hand, and what it retains may carry no mark.
pub(super) fn report_retained(p: &mut Planner, stack: &Resource) -> Progress {
    let relatives = p.relatives(stack, Freshness::after(p.state.attached))?;
    let retained = relatives.iter().map(|it| &it.sighting).filter(is_retained);
    all(retained.map(|member| report(p, None, member, &format!("{} retains it", stack.address))))
}

/// A stack deletes its members by name, so it would also delete a stranger's thing of that name.
pub(super) fn spare_stranger(p: &Planner, stack: &Resource, sighting: &Sighting) -> Progress {
    if is_retained(sighting) || !is_strangers(p, stack, sighting) {
        return Ok(());
    }
    Err(Halt::Failed(format!(
        "deleting it would delete {}, which the stack did not create or is marked for another",
        sighting.address
    )))
}
