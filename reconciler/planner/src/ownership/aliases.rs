//! Finding the record of something that a scan lists under another type or name.

use quittance_ledger::{Address, Place, fact};
use quittance_replay::{Resource, Standing, State};

use crate::evidence::indexed::is_arn_of;
use crate::world::{Phase, Sighting};

/// Pairs a member's type with the type under which a scan lists the same thing.
const ALIASES: [(&str, &str); 3] = [
    (GLOBAL_TABLE, "AWS::DynamoDB::Table"),
    ("AWS::IAM::ServiceLinkedRole", "AWS::IAM::Role"),
    ("AWS::KMS::ReplicaKey", "AWS::KMS::Key"),
];
/// Its replicas in other regions have the same name.
const GLOBAL_TABLE: &str = "AWS::DynamoDB::GlobalTable";

/// Says whether what a scan lists at `listed` is the stack's member at `member`.
pub fn is_alias(member: &Address, listed: &Address) -> bool {
    ALIASES.contains(&(&member.kind, &listed.kind))
        && member.name == listed.name
        && (member.place == listed.place || member.kind == GLOBAL_TABLE)
}

/// Says whether `listed` can be the member at `member`, whose name may be no more than a physical id.
pub fn may_be_member(member: &Address, listed: &Sighting) -> bool {
    let address = &listed.address;
    // DocumentDB and Neptune share RDS's API, and so its ARNs.
    let is_alike = member.kind.rsplit("::").next() == address.kind.rsplit("::").next();
    let has_the_id = address.name == member.name
        || address.name.split(['|', '/']).next_back() == Some(&member.name);
    let by_arn = |arn: &str| is_arn_of(&Address { name: arn.into(), ..address.clone() }, member);
    // A member's name is all there is to it if its type has a row that is certain of it.
    let is_exact = quittance_catalog::traits(&member.kind).is_some_and(|it| it.name_is_certain);
    *member == *address
        || is_alias(member, address)
        || is_arn_of(address, member)
        || is_alike
            && !is_exact
            && (has_the_id
                || fact::ARN.of(listed).is_some_and(by_arn)
                || fact::DETAIL.of(listed) == Some(&member.name))
}

/// Returns the record that was made of `listed` when no row could identify it.
pub(crate) fn record_without_a_row<'a>(
    state: &'a State,
    listed: &Sighting,
) -> Option<&'a Resource> {
    if !matches!(listed.address.place, Place::Region(_)) || fact::INDEXED.of(listed) {
        return None;
    }
    let is_global = quittance_catalog::checked(&listed.address.kind).is_some_and(|it| it.global);
    let mut near = state
        .resources
        .iter()
        .rev()
        .filter(|it| is_global || it.address.place == listed.address.place);
    near.find(|record| match fact::UNIDENTIFIED.of(record) {
        None => {
            fact::INDEXED.of(record)
                && record.standing != Standing::Absent
                && record.identity.as_deref() == fact::ARN.of(listed)
        }
        Some(_) => may_be_of_its_stack(record, listed) && may_be_member(&record.address, listed),
    })
}

/// Says whether `listed` is of the member's stack, or shows none while the member may be there.
pub(super) fn may_be_of_its_stack(member: &Resource, listed: &Sighting) -> bool {
    let stack = super::binding::stack_of(listed);
    fact::STACK.of(member) == stack || stack.is_none() && member.standing != Standing::Absent
}

/// Returns the record of what a call has made, where a scan has another name or identity for it: a
/// generated row's resource goes by its ARN there, and a command can put another of our marks on.
pub(super) fn made_by_a_call<'a>(state: &'a State, listed: &Sighting) -> Option<&'a Resource> {
    let arn = fact::ARN.of(listed).filter(|_| listed.marks.run == state.opening.uid)?;
    let is_it = |it: &&Resource| {
        it.is_made_by_a_call() && it.standing == Standing::Owned && fact::ARN.of(it) == Some(arn)
    };
    match fact::BY_ROW.of(listed) {
        true => state.resources.iter().rfind(is_it),
        false => state.at(&listed.address).find(is_it).filter(|_| listed.created.is_none()),
    }
}

/// Returns the living member that a scan has listed under its other type.
pub(super) fn member_listed_as<'a>(state: &'a State, listed: &Address) -> Option<&'a Resource> {
    if ALIASES.iter().all(|(_, scanned)| *scanned != listed.kind) {
        return None;
    }
    state.resources.iter().rfind(|member| {
        member.standing != Standing::Absent
            && fact::LOGICAL_ID.of(member).is_some()
            && is_alias(&member.address, listed)
    })
}

/// Returns the record of what an index has listed, if there is one under another name or type.
pub(super) fn record_of_indexed<'a>(state: &'a State, listed: &Sighting) -> Option<&'a Resource> {
    if !fact::INDEXED.of(listed) {
        return None;
    }
    let mut here =
        state.resources.iter().rev().filter(|it| it.address.place == listed.address.place);
    here.find(|record| match fact::UNIDENTIFIED.of(record) {
        None => {
            // The index goes on listing what its own service has shown to be gone.
            let may_be_it =
                record.standing != Standing::Absent || listed.phase == Phase::Unconfirmed;
            record.identity.as_ref() == Some(&listed.identity)
                || may_be_it && fact::ARN.of(record) == Some(&listed.identity)
        }
        Some(_) => match fact::PHYSICAL_ID.of(listed) {
            Some(id) => {
                record.address.name == id && fact::STACK.of(record) == fact::TAGGED_STACK.of(listed)
            }
            None => is_arn_of(&listed.address, &record.address),
        },
    })
}
