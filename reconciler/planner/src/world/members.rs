//! What a record says of a stack's member.

use quittance_ledger::Tie;
use quittance_ledger::fact::{self, HasFacts, Policy};
use quittance_replay::{Resource, Standing, State};

use super::Sighting;

pub(crate) fn of<'a>(state: &'a State, stack: &'a Resource) -> impl Iterator<Item = &'a Resource> {
    state.children(stack).filter(|it| it.tie() == Some(Tie::Member))
}

/// Returns the stack that a member is in, unless that has gone.
pub(crate) fn living_stack_of<'a>(state: &'a State, resource: &Resource) -> Option<&'a Resource> {
    let stack = resource.parent().filter(|_| resource.tie() == Some(Tie::Member));
    stack.map(|it| state.resource(it)).filter(|it| it.standing != Standing::Absent)
}

/// Returns the outermost stack that the resource goes with, or else the resource itself.
pub(crate) fn root_of<'a>(state: &'a State, resource: &'a Resource) -> &'a Resource {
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

fn physical_id<'a>(member: &'a impl HasFacts, name: &'a str) -> &'a str {
    fact::PHYSICAL_ID.of(member).unwrap_or(name)
}

/// Says whether a stack lists the same member again, although a row has identified it only now or
/// only then. Such a member has one record, under the identity that it was first given.
pub(crate) fn is_listed_again(record: &Resource, listed: &Sighting) -> bool {
    let by_a_row = fact::PHYSICAL_ID.of(record).or(fact::PHYSICAL_ID.of(listed)).is_some();
    by_a_row
        && is_identified(record) != is_identified(listed)
        && (record.standing != Standing::Absent || !is_identified(listed))
        && fact::LOGICAL_ID.of(record) == fact::LOGICAL_ID.of(listed)
        && physical_id(record, &record.address.name) == physical_id(listed, &listed.address.name)
}
