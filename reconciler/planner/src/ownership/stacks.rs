//! Recording a stack's members, and telling them from strangers' things of the same name.

use std::time::Duration;

use quittance_ledger::fact::{self, Millis};
use quittance_ledger::{Origin, Tie};
use quittance_replay::{Resource, Standing};

use super::derivation::record_relatives;
use super::marked_for_another;
use crate::context::{Freshness, Planner, Progress, all};
use crate::ownership;
use crate::world::calls::LOGS_TO;
use crate::world::members::{is_identified, is_listed_again, of};
use crate::world::{Sighting, masks};

/// A stack can report a member this long before the member's own service dates it.
const REPORT_SLACK: Duration = Duration::from_secs(5);

/// Returns the members that have members of their own, and are still there.
pub(crate) fn nested_stacks<'a>(
    p: &Planner<'a>,
    stack: &'a Resource,
) -> impl Iterator<Item = &'a Resource> + use<'a> {
    let kinds = p.kinds;
    of(p.state, stack)
        .filter(|it| it.standing == Standing::Owned && kinds.of(&it.address).is_stack())
}

/// Records the identifier under which the resource was first found, and what that read showed.
pub(crate) fn note_resolution(
    p: &mut Planner,
    resource: &Resource,
    sighting: &Sighting,
) -> Progress {
    let is_news = fact::RESOLVED.of(resource).is_none() && fact::RESOLVED.of(sighting).is_some();
    let has_a_row = is_identified(resource) && !fact::INDEXED.of(resource);
    if !is_news
        || has_a_row
        || resource.standing.is_settled()
        || marked_for_another(p, sighting).is_some()
    {
        return Ok(());
    }
    let names = [fact::RESOLVED.0, fact::BY_ROW.0, fact::GENERATED_ID.0, fact::MARK.0];
    p.note(resource, sighting.facts.clone().into_iter().filter(|it| names.contains(&&*it.0)))
}

/// Records a stack's members, and those of its nested stacks.
pub(crate) fn record_members<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    fresh: Freshness,
) -> Progress {
    record_relatives(p, stack, fresh)?;
    all(nested_stacks(p, stack).map(|nested| record_members(p, nested, fresh)))
}

pub(super) fn record_member<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    sighting: &Sighting,
) -> Progress {
    let is_same_member = |record: &&Resource| {
        record.parent() == Some(stack.id)
            && (!is_identified(sighting) || record.identity.as_ref() == Some(&sighting.identity))
    };
    // A process that lacks the secret sees the name in plain text, and must not record that.
    let is_masked_member = |record: &&Resource| {
        masks::is_masked(&record.address.name)
            && fact::LOGICAL_ID.of(record) == fact::LOGICAL_ID.of(sighting)
    };
    let recorded = p.state.at(&sighting.address).find(is_same_member);
    let is_known = |it: &&Resource| is_masked_member(it) || is_listed_again(it, sighting);
    if let Some(member) = recorded.or_else(|| of(p.state, stack).find(is_known)) {
        if !member.standing.is_settled() {
            let news = [fact::MOVED, fact::FORMER, fact::SERVES_THE_ACCOUNT]
                .into_iter()
                .filter(|it| it.of(sighting));
            p.note(member, news.map(fact::Flag::set))?;
            let known = LOGS_TO.of(member);
            let new = LOGS_TO.of(sighting).find(|new| known.clone().all(|it| it != *new));
            p.note(member, new.map(|it| LOGS_TO.is(known.chain([it]))))?;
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
pub(crate) fn is_strangers(p: &Planner, stack: &Resource, sighting: &Sighting) -> bool {
    if marked_for_another(p, sighting).is_some() {
        return true;
    }
    // Reporting a thing does not make it the stack's.
    if p.state.known(&sighting.address, &sighting.identity).is_some_and(|it| !it.is_sighted()) {
        return false;
    }
    if of(p.state, stack).any(|it| it.standing == Standing::Owned && is_listed_again(it, sighting))
    {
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
    let replaced_unreported = |member: &Resource| {
        let unreported =
            fact::REPORTED.of(member) == reported || stack.standing == Standing::Absent;
        member.parent() == Some(stack.id) && is_identified(member) && unreported
    };
    match fact::TAGGED_STACK.of(sighting) {
        Some(tagged) => older || Some(tagged) != stack.identity.as_deref(),
        None => older || younger || p.state.at(&sighting.address).any(replaced_unreported),
    }
}
