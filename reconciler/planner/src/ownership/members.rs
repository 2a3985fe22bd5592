//! What holds for a resource of any kind while it is a member of a stack.

use std::time::Duration;

use quittance_ledger::fact::{self, HasFacts, Millis, Policy};
use quittance_ledger::{Change, Origin, Tie, Time};
use quittance_replay::{Resource, Standing, State};

use super::derivation::{Deletion, make_way, record_relatives};
use super::{marked_for_another, report};
use crate::context::{Freshness, Halt, Planner, Progress, all, masks};
use crate::keeping::keep::is_kept;
use crate::kinds::stack::ABANDONED;
use crate::teardown::removal::{empty, remove};
use crate::world::{Contents, Phase, Relation, Sighting};
use crate::{data, ownership};

/// A stack can report a member this long before the member's own service dates it.
const REPORT_SLACK: Duration = Duration::from_secs(5);

pub(crate) fn of<'a>(state: &'a State, stack: &'a Resource) -> impl Iterator<Item = &'a Resource> {
    state.children(stack).filter(|it| it.tie() == Some(Tie::Member))
}

/// Returns the members that have members of their own, and are still there.
pub(crate) fn nested<'a>(
    p: &Planner<'a>,
    stack: &'a Resource,
) -> impl Iterator<Item = &'a Resource> + use<'a> {
    let kinds = p.kinds;
    of(p.state, stack)
        .filter(|it| it.standing == Standing::Owned && kinds.of(&it.address).has_members())
}

/// Returns the stack that a member is in, unless that has gone.
pub(crate) fn living_stack_of<'a>(state: &'a State, resource: &Resource) -> Option<&'a Resource> {
    let stack = resource.parent().filter(|_| resource.tie() == Some(Tie::Member));
    stack.map(|it| state.resource(it)).filter(|it| it.standing != Standing::Absent)
}

/// Returns the outermost stack that the resource goes with, or else the resource itself.
pub(super) fn root_of<'a>(state: &'a State, resource: &'a Resource) -> &'a Resource {
    living_stack_of(state, resource).map_or(resource, |stack| root_of(state, stack))
}

/// Says whether the member's stack leaves it behind when it is deleted.
pub(crate) fn is_retained(member: &impl HasFacts) -> bool {
    fact::DELETION_POLICY.of(member).is_some_and(Policy::retains)
}

pub(crate) fn is_identified(member: &impl HasFacts) -> bool {
    fact::UNIDENTIFIED.of(member).is_none()
}

/// Says whether a read can tell the member from a namesake.
pub(crate) fn is_recognisable(member: &Resource) -> bool {
    let fenced = fact::GENERATED_ID.of(member) || fact::MARK.of(member).is_some();
    is_identified(member) || fenced && fact::RESOLVED.of(member).is_some()
}

/// Says whether the run may itself delete a member that its stack leaves.
pub(crate) fn may_purge(state: &State, member: &Resource) -> bool {
    state.purges(member) && is_recognisable(member) && !fact::MOVED.of(member)
}

/// Records the identifier under which Cloud Control first found the resource, and what it showed.
pub(crate) fn note_resolution(
    p: &mut Planner,
    resource: &Resource,
    sighting: &Sighting,
) -> Progress {
    let is_news = fact::RESOLVED.of(resource).is_none() && fact::RESOLVED.of(sighting).is_some();
    if !is_news || resource.standing.is_settled() || marked_for_another(p, sighting).is_some() {
        return Ok(());
    }
    let names = [fact::RESOLVED.0, fact::GENERATED_ID.0, fact::MARK.0];
    p.note(resource, sighting.facts.clone().into_iter().filter(|it| names.contains(&&*it.0)))
}

/// Records a stack's members, and those of its nested stacks.
pub(crate) fn record_all<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    fresh: Freshness,
) -> Progress {
    record_relatives(p, stack, fresh)?;
    all(nested(p, stack).map(|nested| record_all(p, nested, fresh)))
}

pub(super) fn record<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    sighting: &Sighting,
) -> Progress {
    let same = |it: &&Resource| {
        it.parent() == Some(stack.id)
            && (!is_identified(sighting) || it.identity.as_ref() == Some(&sighting.identity))
    };
    // A process that lacks the secret sees the name in plain text, and must not record that.
    let masked = |it: &&Resource| {
        masks::is_masked(&it.address.name)
            && fact::LOGICAL_ID.of(it) == fact::LOGICAL_ID.of(sighting)
    };
    let recorded = p.state.at(&sighting.address).find(same);
    if let Some(member) = recorded.or_else(|| of(p.state, stack).find(masked)) {
        if !member.standing.is_settled() {
            let departures = [fact::MOVED, fact::FORMER].into_iter().filter(|it| it.of(sighting));
            p.note(member, departures.map(fact::Flag::set))?;
        }
        note_resolution(p, member, sighting)?;
        return update_policies(p, member, sighting);
    }
    if is_strangers(p, stack, sighting) {
        return Ok(());
    }
    let dated = Sighting { created: sighting.created.or(stack.created), ..sighting.clone() };
    ownership::found(p, Origin::Derived { parent: stack.id, tie: Tie::Member }, &dated)
}

/// An update can change a member's policies, and the latest ones decide what it leaves.
fn update_policies(p: &mut Planner, member: &Resource, sighting: &Sighting) -> Progress {
    let Some(deletion) = fact::DELETION_POLICY.of(sighting) else { return Ok(()) };
    let replacement = fact::REPLACE_POLICY.of(sighting).unwrap_or_default();
    let recorded = [fact::DELETION_POLICY, fact::REPLACE_POLICY].map(|it| it.of(member));
    if member.standing.is_settled()
        || recorded.map(Option::unwrap_or_default) == [deletion, replacement]
    {
        return Ok(());
    }
    p.note(member, [fact::DELETION_POLICY.is(deletion), fact::REPLACE_POLICY.is(replacement)])
}

/// Says whether what now has a member's name is not, or is no longer, the stack's.
fn is_strangers(p: &Planner, stack: &Resource, sighting: &Sighting) -> bool {
    if marked_for_another(p, sighting).is_some() {
        return true;
    }
    // Reporting a thing does not make it the stack's.
    if p.state.known(&sighting.address, &sighting.identity).is_some_and(|it| !it.is_sighted()) {
        return false;
    }
    if !is_identified(sighting) {
        let is_ours = |it: &Resource| it.standing == Standing::Owned;
        return fact::IMPORTED.of(sighting) && !p.state.at(&sighting.address).any(is_ours);
    }
    if fact::IMPORTED.of(sighting) {
        return true;
    }
    let (created, reported) = (sighting.created, fact::REPORTED.of(sighting));
    let older = created.zip(stack.created).is_some_and(|(it, stack)| !it.no_earlier_than(stack));
    let younger = created.zip(reported).is_some_and(|(it, Millis(last))| it > last + REPORT_SLACK);
    let replaced_unreported = |it: &Resource| {
        let unreported = fact::REPORTED.of(it) == reported || stack.standing == Standing::Absent;
        it.parent() == Some(stack.id) && is_identified(it) && unreported
    };
    match fact::TAGGED_STACK.of(sighting) {
        Some(tagged) => older || Some(tagged) != stack.identity.as_deref(),
        None => older || younger || p.state.at(&sighting.address).any(replaced_unreported),
    }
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

/// An update also goes by name, so it would change, tag or delete a stranger's thing. Only letting
/// go of a retained member leaves it alone.
pub(crate) fn spare_strangers_from_update<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    changes: &[Change],
    fresh: Freshness,
) -> Progress {
    let members =
        record_relatives(p, stack, fresh)?.iter().filter(|it| it.relation == Relation::Member);
    let is_let_go = |member: &Sighting| {
        let removes = |it: &Change| {
            it.action == "Remove" && Some(&*it.logical_id) == fact::LOGICAL_ID.of(member)
        };
        fact::FORMER.of(member)
            || fact::MOVED.of(member)
            || is_retained(member) && changes.iter().any(removes)
    };
    let mut held = members.map(|it| &it.sighting).filter(|it| !is_let_go(it));
    if let Some(stranger) = held.find(|it| is_strangers(p, stack, it)) {
        return Err(Halt::Failed(format!(
            "updating {} could change or delete {}, which the stack did not create or is marked for another",
            stack.address, stranger.address
        )));
    }
    all(nested(p, stack).map(|nested| spare_strangers_from_update(p, nested, &[], fresh)))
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
pub(crate) fn clear<'a>(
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
        Standing::Owned => clear_one(p, member, deletion, failed),
        Standing::Absent if failed => remove(p, member, deletion.deadline),
        _ => Ok(()),
    }))
}

fn clear_one<'a>(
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
    let has_its_own_turn = is_retained(member) && !data::is_at_its_end(p.state, member);
    match sighting.filter(|it| it.phase != Phase::DeletionScheduled).map(|it| it.contents) {
        Some(Contents::Data) if has_its_own_turn => Ok(()),
        Some(_) if has_its_own_turn && p.rules(member).has_members() => Ok(()),
        Some(_) if p.rules(member).has_members() => clear(p, member, deletion, failed),
        Some(Contents::Data) => empty(p, member, deletion.deadline),
        _ if !failed => Ok(()),
        None => remove(p, member, deletion.deadline),
        Some(Contents::Links) => empty(p, member, deletion.deadline),
        Some(Contents::Nothing) => make_way(p, member, deletion, fresh),
    }
}

/// Says why a member that has outlived its stack must be left, once that is certain.
pub(crate) fn why_left(
    p: &mut Planner,
    member: &Resource,
    sighting: &Sighting,
) -> Progress<String> {
    if fact::MOVED.of(member) {
        return Ok(
            "a refactor has moved it to another stack; delete it there, or `waive` it".into()
        );
    }
    let stack = member.parent().map(|it| p.state.resource(it));
    let stack_gone = stack.and_then(|it| it.settled).unwrap_or_default();
    // A service can show a deleted resource for a little longer.
    if !is_retained(member) && p.now < stack_gone.at + p.policy().settle {
        return p.watch(member, "its service to confirm the deletion".into());
    }
    if fact::REPORTED_DELETED.of(sighting) {
        let doubt = "its stack reports it deleted, and Cloud Control still finds it";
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
pub(crate) fn report_retained(p: &mut Planner, stack: &Resource) -> Progress {
    let relatives = p.relatives(stack, Freshness::after(p.state.attached))?;
    let retained = relatives.iter().map(|it| &it.sighting).filter(is_retained);
    all(retained.map(|member| report(p, None, member, &format!("{} retains it", stack.address))))
}
